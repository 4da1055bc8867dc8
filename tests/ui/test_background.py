"""`planwave start`, `wait` and `stop`."""

import os
import signal
import sys

import pytest

from planwave.system.state_folder import Layout

from support import alive, task, wait_until


@pytest.fixture
def layout(box):
    """A plan whose second task goes on until it gets the signal `go`."""
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T2", "signal working; await go; work; report")
    layout = Layout(box.root, box.root / "plan.md")
    yield layout
    box.signal("go")
    wait_until(lambda: layout.running_pid() is None)


def test_a_run_survives_the_killing_of_the_call_that_started_it(box, layout):
    call = 'planwave start plan.md "$@" && kill -KILL 0'
    box.planwave(*box.agent, program=("bash", "-c", call, "bash"), expect=-signal.SIGKILL)
    box.await_signal("working")
    going = box.planwave("wait", "plan.md", "--timeout", 0.2, expect=3).stdout
    assert "1 completed, 0 failed, working on T2" in going
    waiting = box.start("wait", "plan.md")
    box.signal("go")
    assert "2 of 2 tasks complete" in box.finish(waiting).stdout
    assert "2 of 2 tasks complete" in box.read(".planwave/runs/1/output.log")


def test_wait_exits_as_the_run_did_even_if_that_was_at_once(box, layout):
    box.write("planwave.toml", "json = true\n")
    box.planwave("start", "--retries", 0, "plan.md", "--agent-command", "exit 7")
    said = box.planwave("wait", "plan.md", expect=1).stdout
    assert "exited 7" in said and "waits for T1" in said


def test_a_run_that_cannot_start_says_why(box, layout):
    assert "T9" in box.planwave("start", "plan.md", "T9", *box.agent, expect=2).stderr
    assert "No such option" in box.planwave("start", "plan.md", "--json", expect=2).stderr
    assert "T2" in box.planwave("start", "plan.md", "--dry-run", *box.agent).stdout
    assert "no run on record" in box.planwave("wait", "plan.md", expect=2).stderr
    assert "not running" in box.planwave("stop", "plan.md").stdout
    assert "no such plan" in box.planwave("stop", "typo.md", expect=2).stderr
    assert box.calls() == [] and not list(layout.state.glob("*.log"))


def test_of_two_starts_at_once_one_wins(box, layout):
    both = [box.start("start", "plan.md", *box.agent) for _ in range(2)]
    assert sorted(box.finish(each, expect=None).returncode for each in both) == [0, 2]


def test_stop_also_ends_a_run_that_was_started_in_a_terminal(box, layout):
    run = box.start_run()
    box.await_signal("working")
    assert "Interrupted: 1 of 2" in box.planwave("stop", "plan.md").stdout
    box.finish(run, expect=130)
    box.planwave("wait", "plan.md", expect=130)


def test_a_killed_run_is_not_taken_for_a_finished_one(box, layout):
    box.planwave("start", "plan.md", *box.agent)
    box.await_signal("working")
    os.kill(layout.running_pid(), signal.SIGKILL)
    assert "was killed" in box.planwave("wait", "plan.md", expect=1).stdout
    box.signal("go")
    box.planwave("start", "plan.md", *box.agent)
    assert "Run 2 has ended" in box.planwave("wait", "plan.md").stdout


def test_stop_spares_a_stranger_that_has_the_runs_number(box, layout):
    """As happens when the run has process numbers of its own, in a container."""
    stranger = box.start(program=(sys.executable, "-c", "import time; time.sleep(600)"))
    layout.create_state()
    with layout.run_lock():
        (layout.state / "locks" / layout.key).write_text(f"pid {stranger.pid}\n")
        assert "cannot be reached" in box.planwave("stop", "plan.md", expect=2).stderr
    assert alive(stranger.pid)
