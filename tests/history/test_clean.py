import json

from planwave.plans.folder.index import MIN_TASKS

from support import plan_of, task
from support.scenes import HOLD, kill_during


def runs(box):
    return sorted(path.name for path in box.root.glob(".planwave/runs/*"))


def workspaces(box):
    return list(box.home.glob("cache/planwave/*/*/*/tree"))


def objects(box):
    return list(box.root.glob(".planwave/objects/??/*"))


def test_it_keeps_the_latest_run_and_unfinished_work_until_told_otherwise(box):
    box.plan(task("T1"), task("T2", validation="`false`"), task("T3"), task("T4"))
    box.run("T1")
    box.run("T2", "--retries", "0", expect=1)
    box.run("T3")
    mine, stored = (box.tree(records=True), box.git_folder()), objects(box)

    planned = box.planwave("clean", "--dry-run").stdout
    assert (runs(box), len(workspaces(box)), objects(box)) == (["1", "2", "3"], 1, stored)
    said = box.planwave("clean").stdout
    assert said == planned.replace("would remove", "removed").replace("Would free", "Freed")
    assert "removed run 1 of plan.md" in said
    assert "kept run 2 of plan.md: it has the last attempt at T2" in said
    assert (runs(box), workspaces(box)) == (["2", "3"], [])
    assert "its run was cleaned" in box.planwave("logs", "plan.md", "T1").stdout
    for name in ("T1", "T2", "T3"):
        assert f"+{name}" in box.planwave("diff", "plan.md", name).stdout

    box.planwave("clean", "--all")
    assert (runs(box), objects(box)) == ([], [])
    assert (box.tree(records=True), box.git_folder()) == mine
    assert box.json("status", "plan.md")["counts"]["completed"] == 2
    box.run("T4")


def test_it_keeps_the_last_attempt_that_did_any_work(box):
    box.plan(task("T1", validation="`false`"))
    box.run("--retries", "0", expect=1)
    box.script("T1", "exit 1")
    box.run("--retries", "0", expect=1)
    box.planwave("clean")
    shown = box.planwave("diff", "plan.md", "T1")
    assert "+T1" in shown.stdout and "in run 1" in shown.stderr


def test_a_live_run_is_left_alone_while_another_plan_is_cleaned(box):
    box.write("other/plan.md", plan_of(task("T9")))
    box.run(plan="other/plan.md")
    box.plan(task("T1"))
    box.script("T1", HOLD)
    run = box.start_run()
    box.await_signal("T1")
    stored = objects(box)
    said = box.planwave("clean", "--all").stdout
    assert "kept everything of plan.md: it is running" in said
    assert (runs(box), len(workspaces(box)), objects(box)) == (["2"], 1, stored)
    box.signal("go")
    box.finish(run)
    assert box.calls() == ["T9", "T1"]


def test_a_plans_first_refine_keeps_its_workspace_until_it_ends(box):
    box.plan(task("T1"))
    agent = """touch "$SIDE/asked"; until test -e "$SIDE/go"; do sleep 0.05; done
    echo '{"tasks": []}' > "$PLANWAVE_PROPOSAL_FILE" """
    refine = box.start("refine", "plan.md", "--agent-command", agent)
    box.await_signal("asked")
    said = box.planwave("clean", "--all").stdout
    box.signal("go")
    box.finish(refine)
    assert "a command is using them" in said and workspaces(box)
    box.planwave("clean", "plan.md")
    assert workspaces(box) == []


def test_a_killed_run_can_still_be_recovered(box):
    box.plan(task("T1"))
    kill_during(box, "T1")
    assert "needed to recover" in box.planwave("clean", "--all").stdout
    assert "T1 was interrupted; its diff is" in box.run().stdout
    assert "+T1" in box.read(".planwave/runs/1/T1/1/change.diff")
    box.planwave("clean", "--all")
    assert (runs(box), workspaces(box)) == ([], [])


def test_work_that_only_needs_to_land_is_not_paid_for_again(box):
    check = '`touch "$SIDE/checking"; until test -e "$SIDE/go"; do sleep 0.05; done`'
    box.plan(task("T1", validation=check))
    run = box.start_run()
    box.await_signal("checking")
    run.terminate()
    box.finish(run, expect=130)
    box.planwave("clean", "--all")
    box.signal("go")
    box.run()
    assert (box.calls(), box.read("t1.txt")) == (["T1"], "T1\n")
    assert "kept run 1" in box.planwave("clean").stdout  # it holds the resumed attempt's logs


def test_workspaces_are_found_after_the_state_was_deleted(box):
    box.plan(task("T1"))
    box.run()
    box.sh("rm -r .planwave")
    box.planwave("clean")
    assert (workspaces(box), box.exists(".planwave")) == ([], False)


def validations(box):
    """What a new run's summary, `status` and the report say of T1."""
    box.run("T1")
    box.planwave("report", "plan.md", "-o", "report.html")
    in_status = box.json("status", "plan.md")["tasks"][0]["detail"]
    return box.rows()["T1"]["validation"], in_status, ">checked<" in box.read("report.html")


def test_a_task_stays_verified_until_it_asks_for_other_work(box):
    box.plan(task("T1", validation="`true`"))
    box.run()
    for _ in range(2):
        box.planwave("clean", "--all")
        assert validations(box) == ("verified", "verified", True)
    box.planwave("clean", "--all")
    box.planwave("report", "plan.md", "-o", "report.html")
    assert "<b>1 checked</b>" in box.read("report.html")
    box.write("plan.md", box.read("plan.md").replace("`true`", "`false`"))
    assert validations(box) == ("reported", "", False)


def test_a_task_that_failed_since_is_not_verified_by_marking_it_complete(box):
    box.plan(task("T1", validation="`true`"))
    box.run()
    box.planwave("task", "update", "T1", "--status", "pending", "--plan", "plan.md")
    box.script("T1", "exit 1")
    box.run("--retries", "0", expect=1)
    box.planwave("task", "update", "T1", "--status", "completed", "--plan", "plan.md")
    assert validations(box) == ("reported", "", False)
    box.planwave("clean", "--all")
    assert validations(box) == ("reported", "", False)


def test_an_old_failure_does_not_become_a_completed_tasks_last_attempt(box):
    box.plan(task("T1", validation='`test -e "$SIDE/go"`'), task("T2", validation="`false`"))
    box.run("--retries", "0", expect=1)
    box.signal("go")
    box.run("T1")
    box.run("T1")
    box.planwave("clean")
    assert runs(box) == ["1", "3"]
    assert not box.planwave("diff", "plan.md", "T1").stderr
    assert validations(box) == ("verified", "verified", True)


def test_the_indexes_of_task_folders_go(box):
    for number in range(1, MIN_TASKS + 1):
        box.write(f".tasks/task_{number}.json", json.dumps({"id": number, "subject": "A task"}))

    def indexes():
        return list(box.home.glob("cache/planwave/indexes/*"))

    box.planwave("task", "get", "1")
    assert "would remove the indexes" in box.planwave("clean", "--dry-run").stdout
    assert indexes()
    box.planwave("clean")
    assert not indexes()
