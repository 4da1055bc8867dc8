import signal
import time

import pytest
from rich.cells import cell_len

from support import inferred, task, wait_until
from support.scenes import HOLD, kill_during, result, says, script_claude, tool_call


def tasks(box, plan="plan.md"):
    return {each["id"]: each for each in box.json("status", plan)["tasks"]}


def test_viewing_needs_no_touches_and_creates_nothing(box):
    box.plan(inferred("T1"), inferred("T2", after="T1"))
    before = box.tree(records=True), box.git_folder()
    assert "no run on record" in box.planwave("status", "plan.md").stdout
    assert [each["state"] for each in tasks(box).values()] == ["ready", "waiting"]
    box.planwave("graph", "plan.md")
    box.planwave("report", "plan.md", "-o", box.side / "report.html")
    assert "Nothing to remove" in box.planwave("clean").stdout
    for verb in ("logs", "diff"):
        assert "has not run yet" in box.planwave(verb, "plan.md", "T1", expect=2).stderr
    assert (box.tree(records=True), box.git_folder()) == before
    assert not box.exists(".planwave")


def test_a_live_run_says_why_each_task_waits(box):
    box.plan(
        task("T1", touches="t1.txt, src", conflict_group="db"),
        task("T2", after="T1"),
        task("T3", touches="t3.txt, src/a.py"),
        task("T4", conflict_group="db"),
        task("T5"),
        task("T6", status="In Progress", owner="other"),
        task("T7", status="Deferred"),
        task("T8", after="T7"),
    )
    box.script(
        "T1", says(tool_call("Edit", file_path="HERE/src/a.py")).replace("HERE", "'$PWD'") + HOLD
    )
    run = box.start_run("-j", "1")
    box.await_signal("T1")
    status = box.json("status", "plan.md")
    assert (status["run"]["state"], status["run"]["pid"]) == ("running", run.pid)
    assert [(each["state"], each["cause"]) for each in status["tasks"]] == [
        ("running", None),
        ("waiting", "dependency"),
        ("waiting", "overlap"),
        ("waiting", "conflict_group"),
        ("waiting", "slot"),
        ("waiting", "claim"),
        ("blocked", "held"),
        ("blocked", "dependency"),
    ]
    text = box.planwave("status", "plan.md").stdout
    assert "Edit: src/a.py" in text
    assert "overlaps T1 on src/a.py" in text
    box.signal("go")
    box.finish(run, expect=1)
    assert box.json("status", "plan.md")["counts"]["completed"] == 5


def test_tasks_outside_a_run_of_named_tasks_do_not_seem_to_wait_for_it(box):
    box.plan(task("T1"), task("T2", after="T1", status="Deferred"), task("T3"))
    box.script("T1", HOLD)
    run = box.start_run("T2")
    box.await_signal("T1")
    details = [each["detail"] for each in tasks(box).values()]
    box.signal("go")
    box.finish(run)
    assert details == ["working", "waits for T1", "not part of this run"]


def test_a_rate_limit_is_told_for_tasks_that_run_and_that_wait(box):
    script_claude(box)
    box.plan(task("T1"), task("T2"), task("T3", run_command="`touch t3.txt`", after="T1"))
    limit = {"status": "rejected", "resetsAt": int(time.time()) + 3000}
    refusal = result(0, "API Error: 429 rate limit", is_error=True, api_error_status=429)
    box.script("T1", says({"type": "rate_limit_event", "rate_limit_info": limit}, refusal))
    run = box.start_run("-j", "1")
    wait_until(box.calls)  # a look at the lock must not meet the run's taking it
    wait_until(lambda: [t["cause"] for t in tasks(box).values()][:2] == ["rate_limit"] * 2)
    run.send_signal(signal.SIGINT)
    box.finish(run, expect=130)
    status = box.json("status", "plan.md")
    assert (status["run"]["state"], status["tasks"][0]["state"]) == ("interrupted", "interrupted")


def test_a_killed_run_does_not_look_alive(box):
    box.plan(task("T1"), task("T2", after="T1"))
    kill_during(box, "T1")
    status = box.json("status", "plan.md")
    assert (status["run"]["state"], status["run"]["pid"]) == ("killed", None)
    assert [each["state"] for each in status["tasks"]] == ["interrupted", "waiting"]
    for arguments in (["status"], ["graph"], ["logs", "T1"], ["logs", "T1", "--follow"]):
        text = box.planwave(arguments[0], "plan.md", *arguments[1:]).stdout
        assert "interrupted" in text
        assert "running" not in text
    assert "the next run saves its diff" in box.planwave("diff", "plan.md", "T1", expect=2).stderr


def test_cost_covers_failed_attempts_too(box):
    script_claude(box)
    box.plan(task("T1", validation="`false`"), task("T2", after="T1"))
    box.script("T1", says(result(0.25)) + "work; report")
    box.run(expect=1)
    text = box.planwave("status", "plan.md").stdout
    assert "1 failed, 1 blocked. Cost: $0.50." in text
    assert "`false` exited 1" in text
    assert "planwave logs plan.md T1" in text


def test_every_view_takes_a_task_folder(bare_folder):
    box = bare_folder
    box.planwave("task", "create", "Works", "--run-command", "echo hi | tee a", "--touches", "a")
    box.planwave("task", "create", "Fails", "--run-command", "false", "--blocked-by", "1")
    box.planwave("run", ".tasks", expect=1)
    assert [each["state"] for each in tasks(box, ".tasks").values()] == ["completed", "failed"]
    assert "\nhi\n" in box.planwave("logs", ".tasks", "1").stdout
    assert "+hi" in box.planwave("diff", ".tasks", "#1").stdout
    assert "critical path" not in box.planwave("graph", ".tasks").stdout
    box.planwave("report", ".tasks", "-o", "report.html")
    assert "+hi" in box.read("report.html")
    assert "removed run 1" in box.planwave("clean", ".tasks", "--all").stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["status", "lost.md"], "lost.md: cannot be read"),
        (["graph", "plan.md"], "T1 -> T2 -> T1"),
        (["logs", "plan.md", "T9"], "no task T9; choose from T1, T2"),
        (["diff", "lost", "1"], "lost"),
        (["clean", "lost.md"], "no such plan"),
    ],
)
def test_bad_input_is_explained(box, arguments, said):
    box.plan(task("T1", after="T2"), task("T2", after="T1"))
    assert said in box.planwave(*arguments, expect=2).stderr


@pytest.mark.parametrize(("view", "word"), [("status", "waits"), ("graph", "waiting")])
def test_columns_line_up_beside_wide_characters(box, view, word):
    wide = task("T2", after="T1").replace("Do T2", "ユーザーを追加する" * 5)
    box.plan(task("T1"), wide, task("T3", after="T1"))
    lines = [line for line in box.planwave(view, "plan.md").stdout.splitlines() if word in line]
    first, second = (cell_len(line.partition(f"  {word}")[0]) for line in lines[:2])
    assert first == second < 60


def test_a_report_replaces_no_file_of_another_kind(box):
    box.plan(task("T1"))
    box.write("notes.md", "mine")
    assert "no HTML file" in box.planwave("report", "plan.md", "-o", "notes.md", expect=2).stderr
    assert box.read("notes.md") == "mine"
    assert "takes a file" in box.planwave("report", "plan.md", "-o", "-", expect=2).stderr


def test_a_task_that_is_reopened_during_a_run_is_no_longer_completed(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T2", "signal began; await go; work; report")
    run = box.start_run("-j1")
    box.await_signal("began")
    box.planwave("task", "update", "T1", "--status", "pending", "--plan", "plan.md")
    next(line for line in run.stdout if "T1 was reopened" in line)
    assert box.json("status", "plan.md")["tasks"][0]["state"] == "waiting"
    box.signal("go")
    box.finish(run)


def test_status_and_the_summary_agree_after_an_interrupted_rerun(box):
    box.plan(task("T1", check_command="false"), task("T2", check_command="false"))
    box.run("--retries", "0", expect=1)
    box.script("T1", "signal began; await never")
    run = box.start_run("-j1")
    box.await_signal("began")
    run.terminate()
    box.finish(run, 130)
    assert box.statuses() == {"T1": "Pending", "T2": "Pending"}
    states = [each["state"] for each in box.json("status", "plan.md")["tasks"]]
    assert states == ["interrupted", "ready"]
