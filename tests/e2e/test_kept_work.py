"""A retry goes on from the last attempt's work, and hears of every fault in it."""

import os
import signal

import pytest

from support import task

KEEP = "--keep-work"
FIRST = '[ ! -e "$SIDE/tried" ]'


def twice(box, first, second="report"):
    """The agent does one thing when it is first started, in whichever run, and then the other."""
    box.script("T1", f"if {FIRST}; then signal tried; {first}; else {second}; fi")


ENDINGS = {
    "no report": ("work", "no_report"),
    "a crash": ("work; exit 3", "agent_error"),
    "a stray file": ("work; echo x > stray; report", "outside_touches"),
    "its own word": ("work; report tired x Failed", "no_report"),
}


@pytest.mark.parametrize(("script", "why"), ENDINGS.values(), ids=ENDINGS)
@pytest.mark.parametrize("next_run", [False, True], ids=["in this run", "in the next"])
def test_a_retry_has_the_work_whatever_the_failure(box, script, why, next_run):
    box.plan(task("T1"))
    twice(box, script, "git status --short > $SIDE/seen; report")
    if next_run:
        box.run(KEEP, "--retries", "0", expect=1)
    done = box.run(KEEP)
    assert (box.read("t1.txt"), (box.side / "seen").read_text()) == ("T1\n", "?? t1.txt\n")
    retry = {"attempt": 2 - next_run, "why": why, "work_kept": True, "cost_usd": None}
    assert box.rows()["T1"]["retries"] == [retry]
    assert f"Retries: 1 of {'1 session' if next_run else '2 sessions'}: 1 after" in done.stdout


def test_a_command_starts_clean_unless_it_asks_and_a_run_command_always(box):
    box.plan(task("T1"), task("T2", run_command="`echo T2 >> t2.txt; [ $PLANWAVE_ATTEMPT = 2 ]`"))
    twice(box, "work", "work; report")
    box.run("T1")
    box.run(KEEP)
    assert (box.read("t1.txt"), box.read("t2.txt")) == ("T1\n", "T2\n")


def test_a_stray_file_is_named_and_comes_back_once_it_is_allowed(box):
    box.plan(task("T1"))
    twice(box, "work; echo x > stray; report")
    box.run(KEEP, "--retries", "0", expect=1)
    assert "stray" in box.read(box.rows()["T1"]["diff"])
    box.run(KEEP, "--retries", "0", "--verify", "[ ! -e t1.txt ]", expect=1)
    box.write("plan.md", box.read("plan.md").replace("[t1.txt]\n", "[t1.txt, stray]\n"))
    box.run(KEEP)
    assert box.exists("stray") and "edited since" in box.prompt("T1")


def test_another_task_under_the_same_id_gets_none_of_the_work(box):
    box.plan(task("T1"))
    twice(box, "work", "work; report")
    box.run(KEEP, "--retries", "0", expect=1)
    box.plan(task("T1").replace("Do T1", "Something else"))
    box.run(KEEP)
    assert box.read("t1.txt") == "T1\n" and "previous attempt" not in box.prompt("T1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_next_run_goes_on_after_an_interrupt_or_a_kill(box, number):
    box.plan(task("T1"))
    twice(box, "work; signal halfway; sleep 600")
    run = box.start_run(KEEP)
    box.await_signal("halfway")
    os.kill(run.pid, number)
    run.wait()
    box.run(KEEP, "--retries", "0")
    assert box.read("t1.txt") == "T1\n" and "cut short" in box.prompt("T1")


def test_the_work_outlives_an_attempt_whose_setup_fails(box):
    box.plan(task("T1", validation="`test -f $SIDE/mended`"))
    twice(box, "work; report 'Named it Store.'", "signal mended; report 'Mended it.'")
    box.run(KEEP, "--retries", "0", expect=1)
    box.run(KEEP, "--setup", "false", expect=1)
    box.run(KEEP)
    assert box.read("t1.txt") == "T1\n" and "`test -f $SIDE/mended` exited 1" in box.prompt("T1")
    assert box.task("T1").log == "Named it Store. Then: Mended it."


def test_after_a_conflict_the_rest_is_in_place_and_the_prompt_has_the_diff(box):
    box.write("port.txt", "1\n")
    box.plan(task("T1", "t1.txt, port.txt"))
    twice(box, "work; echo 2 > port.txt; signal working; await saved; report")
    run = box.start_run(KEEP, "--retries", "0")
    box.await_signal("working")
    box.write("port.txt", "3\n")
    box.signal("saved")
    box.finish(run)
    assert (box.read("t1.txt"), box.read("port.txt")) == ("T1\n", "3\n")
    assert "-1\n+2\n" in box.prompt("T1", 2)


def test_one_retry_hears_of_the_report_every_check_the_reviewer_and_the_gate(box):
    box.write("check.sh", 'grep -qs mended t1.txt || { echo "$1 is red"; exit 1; }')
    checks = "\n  - `sh check.sh first`\n  - `sh check.sh second`\n  - It reads well."
    box.plan(task("T1", validation=checks))
    twice(box, "work; echo x > stray", "echo mended > t1.txt; report")
    reviewer = "sh check.sh reviewer && echo VERDICT: pass || echo VERDICT: fail"
    gate = "[ ! -e stray ] && { [ ! -e t1.txt ] || sh check.sh gate; }"
    box.run(KEEP, "--review-command", reviewer, "--verify", gate)
    told = box.prompt("T1", 2)
    assert all(f"{each} is red" in told for each in ("first", "second", "reviewer", "gate"))
    assert "did not set its task's status" in told and "may not change stray" in told


def test_an_agent_can_mend_the_manifest_with_which_it_broke_the_setup(box):
    box.write("package.json", "{}")
    box.plan(task("T1", "package.json", validation="`true`"))
    twice(box, "echo '{' > package.json; report", "echo '{\"a\": 1}' > package.json; report")
    box.run("--setup", "python3 -m json.tool package.json")
    assert box.rows()["T1"]["retries"][0]["why"] == "setup"


def test_a_move_beyond_touches_is_taken_out_whole(box):
    box.write("src/a", "text\n")
    box.plan(task("T1", "t1.txt, src/"))
    twice(box, "work; mv src/a b; report")
    box.run(KEEP)
    assert box.exists("src/a") and not box.exists("b")
