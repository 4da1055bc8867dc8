"""An agent's question stops its own task, costs no retry, and is paid for once."""

import json
import os
import signal

import pytest

from support import alive, task, wait_until

ASK = """if grep -q 'Take SQLite' "$SIDE/prompt.$id.$PLANWAVE_ATTEMPT"; then report
else work; report 'Which database?' t1.txt Blocked; fi"""


def needs(box, plan="plan.md"):
    return [(each["kind"], each["message"]) for each in box.json("status", plan)["needs_you"]]


@pytest.fixture
def asked(box):
    box.plan(task("T1", description="Store it."), task("T2", after="T1"), task("T3"))
    box.script("T1", ASK)
    box.output = box.run(expect=1).stdout
    return box


def test_people_see_a_question_and_scripts_a_failure(asked):
    assert asked.statuses() == {"T1": "Failed", "T2": "Blocked", "T3": "Completed"}
    assert asked.rows()["T1"]["question"] == "Which database?"
    assert asked.json("status", "plan.md")["tasks"][0]["state"] == "failed"
    assert needs(asked) == [("question", "Which database?")]
    for text in (asked.output, asked.planwave("status", "plan.md").stdout):
        assert "planwave answer plan.md T1" in text and "failed" not in text.lower()


def test_no_run_asks_again_until_the_answer_which_arrives_word_for_word(asked):
    asked.run(expect=1)
    asked.planwave("clean")
    asked.run("T2", expect=1)
    assert asked.calls().count("T1") == 1 and asked.rows()["T1"]["question"] == "Which database?"
    answer = "Take SQLite:\n\n### T9: no task\n```\n$(touch x)\n```"
    asked.planwave("answer", "plan.md", "t1", answer)
    assert not needs(asked)
    asked.run("--retries", "0")
    assert answer in asked.prompt("T1") and asked.read("t1.txt") == "T1\n"
    assert "Take SQLite" in asked.prompt("T2") and list(asked.rows()) == ["T1", "T2", "T3"]


EDITS = {
    "its description": ("Store it.", "Take SQLite."),
    "a line of its own": ("Store it.\n", "Store it.\n- **note**: Take SQLite.\n"),
    "its log": ("Which database?", "Which database? Take SQLite."),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_of_the_task_settles_it(asked, edit):
    asked.write("plan.md", asked.read("plan.md").replace(*edit))
    assert not needs(asked)
    asked.run()
    assert asked.read("t1.txt") == "T1\n"


def test_naming_the_task_pays_for_it_once(asked):
    asked.run("T1", expect=1)
    assert asked.calls().count("T1") == 2 and "has not answered" in asked.prompt("T1")


def test_an_answer_that_cannot_be_meant_is_refused(asked):
    for words, why in [
        (("T3", "yes"), "T3 has no open question; choose from T1"),
        (("T1", " "), "empty"),
        (("T1", "YOUR ANSWER"), "your own words"),
        (("T1", "x" * 20_001), "over the limit"),
    ]:
        assert why in asked.planwave("answer", "plan.md", *words, expect=2).stderr
    asked.env |= {"PLANWAVE_PLAN": str(asked.root / "plan.md"), "PLANWAVE_TASK_FILE": "task.md"}
    assert "an agent cannot" in asked.planwave("answer", "plan.md", "T1", "x", expect=2).stderr


def in_a_folder(box):
    for name in ("Ask", "Hold"):
        box.planwave("task", "create", name, "--touches", f"{name.lower()}.txt")
    box.script("1", ASK.replace("work;", "echo 1 >> ask.txt;"))
    box.script("2", "await go; echo 2 > hold.txt; report")
    return ".tasks", "1", "ask.txt"


def in_another_tools_plan(box):
    box.write(
        "tasks.md", "## Phase 1\n\n- [ ] T001 [P] Make t001.txt\n- [ ] T002 [P] Make t002.txt\n"
    )
    box.script("T001", ASK)
    box.script("T002", "await go; work; report")
    return "tasks.md", "T001", "t001.txt"


def in_its_own_plan(box):
    box.plan(task("T1"), task("T2"))
    box.script("T1", ASK)
    box.script("T2", "await go; work; report")
    return "plan.md", "T1", "t1.txt"


@pytest.mark.parametrize("make", [in_its_own_plan, in_a_folder, in_another_tools_plan])
@pytest.mark.parametrize("killed", [False, True], ids=["live", "after a kill"])
def test_an_answer_from_another_terminal_is_taken_up(box, make, killed):
    plan, asking, file = make(box)
    run = box.start_run("--retries", "0", plan=plan)
    wait_until(lambda: needs(box, plan))
    assert "Which database?" in box.planwave("wait", plan, "--timeout", "0", expect=3).stdout
    if killed:
        os.kill(run.pid, signal.SIGKILL)
        run.wait()
        run = box.start_run("--retries", "0", plan=plan)
        wait_until(lambda: len(box.calls()) == 3)
    assert "takes" in box.planwave("answer", plan, asking, "Take", "SQLite").stdout
    wait_until(lambda: box.exists(file))
    box.signal("go")
    box.finish(run)
    assert box.calls().count(asking) == 2 and box.read(file).count("\n") == 1


def test_a_notify_command_can_answer_at_once(box):
    in_its_own_plan(box)
    box.script("T2", "wait_for test -e $PLANWAVE_ROOT/t1.txt; work; report")
    box.run("--notify", "! grep -q answer || planwave answer plan.md T1 'Take SQLite'")
    assert box.calls().count("T1") == 2


def test_an_agent_that_edits_its_own_task_and_asks_is_not_started_again(box):
    box.plan(task("T1"))
    box.script("T1", "planwave task update T1 --description $RANDOM; report Why? none Blocked")
    box.run(expect=1)
    box.run(expect=1)
    assert box.calls() == ["T1"]


@pytest.mark.parametrize("validation", ["`test -f t1.txt`", "It is there."])
def test_a_task_that_was_done_already_needs_only_the_users_word(box, validation):
    box.write("t1.txt", "done\n")
    box.plan(task("T1", validation=validation))
    box.script("T1", "report 'It was there.' 'None (done already)'")
    box.run(expect=1)
    box.run(expect=1)
    [need] = box.json("status", "plan.md")["needs_you"]
    assert (need["kind"], need["command"]) == ("nothing_to_do", "planwave accept plan.md T1")
    box.planwave("accept", "plan.md", "T1")
    assert box.task("T1").done and box.calls() == ["T1"] and "needs you" not in box.task("T1").log


@pytest.mark.parametrize(
    ("check", "verdict", "attempts"),
    [("true", "pass", 1), ("true", "fail", 2), ("false", "pass", 2)],
)
def test_its_checks_and_the_reviewer_decide_whether_there_was_nothing_to_do(
    box, check, verdict, attempts
):
    box.plan(task("T1", validation=f"`test 1 && {check}`"))
    box.script("T1", "report 'It was there.' none")
    box.run("--review-command", f"echo VERDICT: {verdict}", expect=attempts - 1)
    assert box.rows()["T1"]["attempts"] == attempts


def test_notify_gets_each_event_as_json_and_no_text_in_any_other_way(box):
    box.write("tests/test_a.py", "def test_a():\n    assert 1\n")
    claimed = task("T4", owner="someone", status="In Progress")
    box.plan(task("T1"), task("T2"), task("T3", "tests/**"), claimed)
    box.script("T1", "report '$(touch hacked) Which?' none Blocked")
    box.script("T2", "exit 1")
    box.script("T3", "rm tests/test_a.py; report")
    box.run("--notify", 'cat >> "$SIDE/events"; env >> "$SIDE/env"', expect=1)
    events = [json.loads(line) for line in (box.side / "events").read_text().splitlines()]
    assert sorted((e["task"], e["details"].get("kind", e["kind"])) for e in events[:-1]) == [
        ("T1", "question"),
        ("T2", "task_failed"),
        ("T3", "weakened_checks"),
        ("T4", "claim"),
    ]
    last = events[-1]
    assert (last["kind"], last["plan"], last["details"]["exit_code"]) == ("run_ended", "plan.md", 1)
    assert len(last["details"]["needs_you"]) == 4
    assert "Which" not in (box.side / "env").read_text() and not box.exists("hacked")


@pytest.mark.parametrize("command", ["exit 9", "no-such-program", "exec sleep 600"])
@pytest.mark.slow
def test_a_notify_command_that_fails_or_hangs_harms_nothing(box, command):
    box.plan(task("T1"))
    done = box.run("--notify", f'echo $$ > "$SIDE/pid"; {command}')
    assert "--notify" in done.stdout and not alive((box.side / "pid").read_text())


def test_a_question_of_many_lines_outlives_a_kill(box):
    box.plan(task("T1"))
    more = "printf '\\nA: this\\n- **Or**: that\\n' >> $PLANWAVE_TASK_FILE"
    box.script("T1", f"work; report Choose. t1.txt Blocked; {more}; signal asked; sleep 600")
    run = box.start_run()
    box.await_signal("asked")
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    box.run(expect=1)
    assert (
        box.calls() == ["T1"] and box.rows()["T1"]["question"] == "Choose. A: this - **Or**: that"
    )
