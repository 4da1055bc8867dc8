"""What is no task's fault costs no retry and no second session."""

import os
import signal

import pytest

from support import alive, task

OFFLINE = 'echo "request req_000$RANDOM$RANDOM: no network after $RANDOM ms" >&2; exit 1'
FIVE = [f"T{number}" for number in range(1, 6)]


def five_tasks(box, script):
    box.plan(*map(task, FIVE))
    for each in FIVE:
        box.script(each, script)


@pytest.mark.parametrize("jobs", ["1", "4"])
def test_the_same_error_on_three_tasks_ends_the_run_and_fails_none(box, jobs):
    five_tasks(box, OFFLINE)
    assert "looks like an outage" in box.run("-j", jobs, expect=1).stdout
    assert set(box.statuses().values()) == {"Pending"} and "Blocked" not in box.read("plan.md")
    assert not box.json("status", "plan.md")["needs_you"]


@pytest.mark.parametrize(
    "script",
    [
        'echo "no data/region$id.csv" >&2; exit 1',
        f"work; {OFFLINE}",
        "report Hard. x Failed; exit 1",
    ],
    ids=["differ", "follow work", "are reported"],
)
def test_errors_that_differ_or_follow_work_are_the_tasks_own(box, script):
    five_tasks(box, script)
    box.run("-j", "1", "--retries", "0", expect=1)
    assert set(box.statuses().values()) == {"Failed"}


def test_the_fallback_takes_over_from_a_command_in_an_outage(box):
    five_tasks(box, f'[ -n "$SPARE" ] || {{ {OFFLINE}; }}; work; report')
    box.write("planwave.toml", """[agents.spare]\ncommand = 'SPARE=1 bash "$SIDE/agent.sh"'\n""")
    box.run("-j", "1", "--retries", "0", "--fallback-agent", "spare")
    assert {row["agent"] for row in box.rows().values()} == {"spare"}
    assert "no agent named nobody" in box.run("--fallback-agent", "nobody", expect=2).stderr


@pytest.mark.parametrize("reviewer", [OFFLINE, "echo API Error: no network"], ids=["1", "0"])
def test_a_reviewer_that_stays_down_leaves_the_work_for_the_next_run(box, reviewer):
    box.plan(task("T1", validation="It reads well."))
    down = box.run("--review-command", reviewer, "--max-wait", "0", expect=1)
    assert "its work is kept" in down.stdout and "no network" in box.rows()["T1"]["error"]
    box.run("--review-command", "echo VERDICT: pass")
    assert box.calls() == ["T1"] and box.rows()["T1"]["validation"] == "reviewed"


@pytest.mark.parametrize("recovers", ["rm $SIDE/down", "true"], ids=["at once", "later"])
def test_a_setup_that_fails_after_the_agent_is_not_the_agents_fault(box, recovers):
    box.plan(task("T1", "package.json", validation="`test -f package.json`"))
    box.script("T1", "echo {} > package.json; signal down; report")
    setup = f"[ ! -e $SIDE/down ] || {{ {recovers}; exit 1; }}"
    box.run("--setup", setup, expect=int(recovers == "true"))
    box.run()
    assert box.calls() == ["T1"] and box.exists("package.json")


HANG = 'echo $$ > "$SIDE/pid"; exec sleep 600'


def test_an_idle_agent_is_stopped_and_judged_by_its_report(box):
    box.plan(task("T1"), task("T2"))
    box.script("T1", f"work; report; {HANG}")
    box.script("T2", "work; exec sleep 600")
    box.run("--idle-timeout", "2", "--retries", "0", expect=1)
    assert box.statuses()["T1"] == "Completed" and not alive((box.side / "pid").read_text())
    assert box.rows()["T2"]["error"] == "the agent was idle for 2 s"


@pytest.mark.slow
def test_an_agent_that_prints_writes_or_computes_is_not_idle(box):
    slowly = "python3 -uc 'import time\nfor _ in range(20): time.sleep(0.25); {}'; work; report"
    box.plan(task("T1"), task("T2"), task("T3"))
    box.script("T1", slowly.format("print()"))
    box.script("T2", slowly.format('open("t2.txt", "a").write("x")'))
    box.script("T3", "timeout 5 sh -c 'while :; do :; done' || true; work; report")
    assert "idle" not in box.run("--idle-timeout", "3", "--retries", "0").stdout


@pytest.mark.parametrize("killed", [False, True], ids=["ends", "is killed"])
def test_a_claim_ends_with_the_attempt_that_made_it(box, killed):
    box.plan(task("T1"), task("T2"))
    claim = "planwave task claim T2 --owner eager; signal claimed; await go"
    box.script("T1", f"[ -e $SIDE/claimed ] || {{ {claim}; }}; work; report")
    run = box.start_run("-j", "1")
    box.await_signal("claimed")
    assert box.task("T2").claimant == "eager"
    if killed:
        os.kill(run.pid, signal.SIGKILL)
        run.wait()
        run = box.start_run()
    box.signal("go")
    box.finish(run)
    assert box.task("T2").owner == ""


def test_anyone_elses_claim_stands_and_needs_the_user(box):
    box.plan(task("T1"))
    box.planwave("task", "claim", "T1", "--owner", "someone", "--plan", "plan.md")
    box.run(expect=1)
    [need] = box.json("status", "plan.md")["needs_you"]
    assert (need["kind"], box.calls()) == ("claim", [])
    box.sh(need["command"])
    box.run()
