"""The real command on other tools' plans."""

import json
from unittest.mock import patch

import pytest

from planwave import TaskManager
from planwave.ui.report import page

from support.formats import SAMPLES


def placed(box, name):
    path, text = SAMPLES[name]
    box.write(path, text)
    box.commit()
    return path


def tick(path, task_id):
    return f"sed -i 's/\\[.\\] {task_id} /[x] {task_id} /' {path}"


@pytest.fixture(scope="module")
def compiled_report():
    """The report's template is compiled once, and not in each process that is forked."""
    environment = page._environment()
    environment.get_template("report.html.j2")
    with patch.object(page, "_environment", lambda: environment):
        yield


@pytest.mark.usefixtures("compiled_report")
@pytest.mark.parametrize("name", SAMPLES)
def test_every_command_works_on_every_format(box, name):
    path = placed(box, name)
    options = ["--skip-manual", *["--infer-touches"] * (name == "headings")]
    checked = box.json("check", path, *options)
    assert_import_gives_the_same_graph(box, path, checked)
    wanted = [each for wave in checked["waves"] for each in wave]
    left_open = name in ("speckit", "conductor", "cursor")
    box.run(*options, "-j1", plan=path, expect=int(left_open))
    assert (checked["format"], box.calls()) == (name, wanted)
    assert f"Did {wanted[0]}." in box.json("task", "get", wanted[0], "--plan", path)["log"]
    assert box.json("task", "ready", "--plan", path) == []
    states = {task["id"]: task["state"] for task in box.json("status", path)["tasks"]}
    assert {states[each] for each in wanted} == {"completed"}
    assert wanted[0] in box.planwave("graph", path).stdout
    box.planwave("report", path, "-o", box.side / "report.html")
    assert box.json("check", path, *options)["waves"] == []


def assert_import_gives_the_same_graph(box, path, here):
    box.planwave("import", path, "-o", "own.md")
    there = box.json("check", "own.md", "--infer-touches")
    keys = ("id", "subject", "status", "dependsOn", "paths", "checks", "manual")
    assert [[task.get(key) for key in keys] for task in there["tasks"]] == [
        [task.get(key) for key in keys] for task in here["tasks"]
    ]
    assert there["format"] == "planwave"


def test_a_kiro_run_changes_only_ticks_and_briefs_the_agent(box):
    path = placed(box, "kiro")
    box.write(".kiro/specs/bakery/design.md", "Ovens.\n")
    box.write(".kiro/steering/tech.md", "Python.\n")
    said = box.run(plan=path).stdout
    assert said.startswith("Kiro: 5 tasks, 1 done, 1 optional, in sequence\n")
    ticked = SAMPLES["kiro"][1].replace("[ ] ", "[x] ").replace("[~]", "[x]")
    assert (box.read(path), box.calls()) == (ticked, ["2.1", "2.3", "3"])
    for words in ("bakery/design.md", "steering/tech.md", "close at noon", "an empty basket"):
        assert words in box.prompt("2.1")
    assert "requirements.md" not in box.prompt("2.1")
    assert "Did 2.1." in box.prompt("2.3")
    box.run("--with-optional", plan=path)
    assert box.calls()[3:] == ["2.2"]


def test_a_subset_runs_what_it_waits_for_and_the_prompt_holds_the_phase(box):
    path = placed(box, "speckit")
    box.run("T004", plan=path)
    assert sorted(box.calls()) == ["T002", "T003", "T004"]
    assert "Lay the ground." in box.prompt("T002")
    assert "Lay the ground." not in box.prompt("T004")


def test_a_persons_item_holds_up_what_follows_until_it_is_settled(box):
    path = placed(box, "speckit")
    said = box.run(plan=path, expect=1).stdout
    assert "T005" not in box.calls() and "T006" not in box.calls()
    assert "Needs you: T005: Manually order a loaf" in said
    box.sh(said.partition("when it is done: ")[2].partition("\n")[0])
    box.run(plan=path)
    assert box.calls()[-1] == "T006"


def test_a_manual_task_in_planwaves_own_format(box):
    box.write(
        "plan.md",
        "### T1: Sign\n- **manual**: true\n\n"
        "### T2: Open\n- **depends_on**: [T1]\n- **touches**: [t2.txt]\n- **scope_ok**: true\n",
    )
    box.run(expect=1)
    assert (box.calls(), box.statuses()) == ([], {"T1": "Blocked", "T2": "Blocked"})
    box.run("--skip-manual", expect=1)
    assert box.statuses() == {"T1": "Blocked", "T2": "Completed"}


def test_a_plan_that_says_to_pause_waits_for_the_manual_steps(box):
    path = placed(box, "humanlayer")
    said = box.run(plan=path, expect=1).stdout
    assert box.calls() == ["1"] and "- [ ] An order arrives" in box.read(path)
    assert "check by hand: An order arrives" in said
    box.sh(said.partition("when it is done: ")[2].partition("\n")[0])
    box.run(plan=path)
    assert box.calls() == ["1", "2"]


@pytest.mark.parametrize("where", ["", "--in-place"])
def test_an_agents_tick_is_a_report_with_its_closing_words_as_the_log(box, where):
    path = placed(box, "openspec")
    box.script("1.2.1", f"work; {tick(path, '1.2.1')}; echo Read the basket.")
    box.run("1.2.1", *where.split(), plan=path)
    task = box.task("1.2.1", path)
    assert (task.done, task.log[:16], task.files) == (True, "Read the basket.", "`1.2.1.txt`")


@pytest.mark.parametrize("where", ["", "--in-place"])
def test_a_tick_without_work_completes_nothing(box, where):
    path = placed(box, "openspec")
    box.script("1.2.1", tick(path, "1.2.1"))
    assert "no file was changed" in box.run(*where.split(), plan=path, expect=1).stdout
    assert box.read(path) == SAMPLES["openspec"][1]
    assert box.json("status", path)["counts"]["failed"] == 1


def test_a_tick_on_another_task_is_thrown_away(box):
    path = placed(box, "openspec")
    box.script("1.2.1", f"work; {tick(path, '1.2.2')}")
    box.run(plan=path, expect=1)
    assert box.read(path) == SAMPLES["openspec"][1]


def test_a_failed_check_leaves_the_task_unticked(box):
    path = placed(box, "superpowers")
    box.script("1", "rm README.md; report")
    box.run(plan=path, expect=1)
    assert (box.read(path), set(box.calls())) == (SAMPLES["superpowers"][1], {"1"})


def test_the_user_ticks_unticks_and_adds_items_during_a_run(box):
    box.write("TODO.md", "- [x] Early\n- [ ] First\n- [ ] Second\n- [ ] Third\n")
    box.script("2", "signal started; await edited; work; report")
    run = box.start_run(plan="TODO.md")
    box.await_signal("started")
    box.write("TODO.md", "- [ ] New\n- [ ] Early\n- [ ] First\n- [x] Second\n- [ ] Third\n")
    box.signal("edited")
    box.finish(run)
    assert (sorted(box.calls()), box.calls()[-1]) == (["1", "2", "4", "5"], "4")
    assert "[ ]" not in box.read("TODO.md")


def test_a_killed_run_goes_on(box):
    path = placed(box, "kiro")
    box.script("2.3", '[ -e "$SIDE/started" ] || { signal started; await never; }; work; report')
    run = box.start_run(plan=path)
    box.await_signal("started")
    run.kill()
    run.communicate()
    box.run(plan=path)
    assert box.calls() == ["2.1", "2.3", "2.3", "3"]


def test_documents_that_git_ignores_still_reach_the_agent(box):
    box.write(".gitignore", ".kiro/\n")
    path = placed(box, "kiro")
    box.write(".kiro/specs/bakery/design.md", "Ovens.\n")
    box.script("2.1", f"cp .kiro/specs/bakery/design.md read.txt; {tick(path, '2.1')}")
    box.run("2.1", plan=path)
    assert box.read("read.txt") == "Ovens.\n"


def test_an_agents_own_gsd_summary_does_not_land(box):
    path = placed(box, "gsd")
    summary = path.replace("PLAN", "SUMMARY")
    box.script("1", f"work; echo All done > {summary}")
    box.run(plan=path)
    assert box.calls() == ["1", "2"] and "All done" not in box.read(summary)


def test_a_named_format_is_remembered_by_later_commands(box):
    box.write("plan.md", "- [ ] T001 A\n- [ ] T002 B\n\n## Step 1: C\n\n## Step 2: D\n")
    assert "two ways" in box.run(expect=2).stderr
    box.run("--plan-format", "speckit")
    assert [task["id"] for task in box.json("task", "list", "--plan", "plan.md")] == box.calls()


def test_a_file_that_is_no_plan(box):
    box.write("notes.md", "# Notes\n\n- Buy flour\n")
    assert "no task found" in box.run(plan="notes.md", expect=2).stderr
    listed = box.planwave("task", "list", "--plan", "notes.md", "--json")
    assert json.loads(listed.stdout) == [] and "no task found" in listed.stderr


def test_free_form_plans_need_the_word_to_infer_their_paths(box):
    (problem,) = box.json("check", placed(box, "headings"), expect=2)["problems"]
    assert "--infer-touches" in problem["message"]


def test_planwaves_own_plan_without_an_order_runs_in_file_order(box):
    box.write("plan.md", "### T1: A\n\n### T2: B\n- **status**: Completed\n\n### T3: C\n")
    box.planwave("task", "create", "D", "--plan", "plan.md")
    assert box.json("check", "plan.md", "--infer-touches")["waves"] == [["T1"], ["T3"], ["T4"]]
    said = box.planwave("task", "update", "T1", "--touches", "a", "--plan", "plan.md").stderr
    assert "no longer runs in file order" in said


def test_an_edit_drops_no_task_of_another_series(box):
    box.write(
        "plan.md",
        "### T1: A\n\n### T2: B\n\n### R1: C\n- description: c\n- location: c\n- validation: c\n",
    )
    box.planwave("task", "update", "R1", "--touches", "c", "--plan", "plan.md")
    assert len(box.json("task", "list", "--plan", "plan.md")) == 3


@pytest.mark.parametrize("subject", ["Mark it (done)", "Show it (deferred)", "✅ Tick", "~~Old~~"])
def test_a_subject_is_no_status(tmp_path, subject):
    (path := tmp_path / "plan.md").write_text("### T1: A\n- **depends_on**: []\n")
    TaskManager(path).create(subject)
    TaskManager(path).update("T1", subject=subject)
    TaskManager(path).update("T2", "pending")
    ready = [(task.id, task.subject) for task in TaskManager(path).ready()]
    assert ready == [("T1", subject), ("T2", subject)]


def test_a_step_that_is_added_to_a_running_task_is_done_before_it_is_ticked(box):
    box.write("TODO.md", "- [ ] Bake\n")
    box.script("1", "signal started; await edited; work; report")
    run = box.start_run(plan="TODO.md")
    box.await_signal("started")
    box.write("TODO.md", "- [ ] Bake\n  - [ ] Add raisins\n")
    box.signal("edited")
    box.finish(run)
    assert "Add raisins" in box.prompt("1", 2)


def test_a_checkpoint_may_be_ticked_without_a_change(box):
    box.write("tasks.md", "# Implementation Plan\n- [ ] 1. Checkpoint - Ensure all tests pass\n")
    box.script("1", tick("tasks.md", "1."))
    box.run(plan="tasks.md")
    assert "[x]" in box.read("tasks.md")
