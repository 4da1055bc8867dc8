"""Which session an attempt resumes, what it is told, and who stands in. A script is the program."""

import os
import signal

import pytest

from support import task
from support.fake_claude import install, sessions

SECOND = "test $PLANWAVE_ATTEMPT = 2"


@pytest.fixture
def claude(box):
    return install(box)


def test_a_retry_resumes_its_own_session_and_is_counted_once(claude):
    names = [f"T{number}" for number in range(1, 6)]
    claude.plan(*(task(each, check_command=SECOND) for each in names))
    shown = claude.run("-j", "2").stdout
    assert sessions(claude) == [[each, each] for each in names]
    assert "Retries: 5 of 10 sessions ($5.00): 5 after a failed check ($5.00)" in shown
    assert "Cost: $10.00" in shown
    assert "same task again" in claude.prompt("T1", 2) and "overview" not in claude.prompt("T1", 2)


def test_a_session_waits_in_its_workspace_while_other_tasks_run(claude):
    claude.plan(task("T1"), task("T2"), task("T3"))
    claude.script("T1", "[ -e t1.txt ] && report || { work; report Why? t1.txt Blocked; }")
    claude.run("-j", "1", expect=1)
    claude.planwave("answer", "plan.md", "T1", "Because.")
    claude.run()
    assert sessions(claude) == [["T1", "T1"], ["T2"], ["T3"]]


@pytest.mark.parametrize("lost", [False, True], ids=["it resumes", "it is gone"])
def test_a_killed_runs_session(claude, lost):
    claude.plan(task("T1"))
    claude.script("T1", "[ -e t1.txt ] || { work; signal halfway; sleep 600; }; report")
    run = claude.start_run()
    claude.await_signal("halfway")
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    claude.sh("rm $SIDE/folder.*" if lost else "true")
    claude.run("--retries", "0")
    assert sessions(claude) == ([["T1"], ["T1"]] if lost else [["T1", "T1"]])
    assert claude.read("t1.txt") == "T1\n" and ("overview" in claude.prompt("T1")) == lost


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], [["T001", "T002"], ["T003"]]), (["--fresh-sessions"], [["T001"], ["T002"], ["T003"]])],
)
def test_the_tasks_of_a_phase_share_a_session(claude, options, expected):
    phases = "## Phase 1\n\n- [ ] T001 One\n- [ ] T002 Two\n\n## Phase 2\n\n- [ ] T003 Three\n"
    claude.write("plan.md", f"# Tasks\n\n{phases}")
    assert "Cost: $3.00" in claude.run(*options).stdout
    assert sessions(claude) == expected and claude.rows()["T002"]["files_changed"] == ["t002.txt"]


def test_after_an_outage_the_session_is_only_told_to_carry_on(claude):
    claude.plan(task("T1"))
    claude.script("T1", "[ -e t1.txt ] || { work; refuse 500; }; report")
    assert "cannot reach its service" in claude.run("--retries", "0").stdout
    assert sessions(claude) == [["T1", "T1"]]
    assert claude.prompt("T1").startswith("## You were interrupted")


@pytest.mark.parametrize("status", [429, 402, 404, 500])
def test_the_fallback_takes_over_the_work(claude, status):
    claude.plan(task("T1"))
    claude.script("T1", f'[ -n "$SPARE" ] || {{ work; refuse {status}; }}; report')
    claude.write("planwave.toml", """[agents.spare]\ncommand = 'SPARE=1 bash "$SIDE/agent.sh"'""")
    shown = claude.run("--fallback-agent", "spare", "--max-wait", "0", "--retries", "0").stdout
    assert "spare takes over" in shown
    assert (claude.read("t1.txt"), claude.rows()["T1"]["agent"]) == ("T1\n", "spare")


def test_the_run_ends_when_the_fallback_is_refused_too(claude):
    claude.plan(task("T1"))
    claude.script("T1", "refuse 402")
    claude.write("planwave.toml", '[agents.spare]\nbased_on = "claude"')
    shown = claude.run("--fallback-agent", "spare", expect=1).stdout
    assert "spare has no credit" in shown and claude.statuses() == {"T1": "Pending"}
