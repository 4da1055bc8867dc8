"""A run on a machine that has no sandbox, or that asks for none."""

import pytest

from support import alive, task, wait_until


@pytest.fixture
def refusing_bwrap(box):
    program = box.side / "bin/bwrap"
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    program.chmod(0o755)
    box.plan(task("T1"))


def test_a_sandbox_that_cannot_be_had_stops_the_run_with_a_remedy(box, refusing_bwrap):
    shown = box.run("--sandbox", "on", expect=2).output
    assert "uid map: Permission denied" in shown and "AppArmor" in shown
    assert "leave out --in-place" in box.run("--sandbox", "on", "--in-place", expect=2).output
    assert box.calls() == []


def test_auto_says_that_it_runs_without_one(box, refusing_bwrap):
    assert "agents and checks run with no sandbox" in box.run("--sandbox", "auto").output


def test_running_attempts_get_ports_of_their_own_even_across_plans(box):
    bind = "python -c \"import socket; socket.create_server(('', $PLANWAVE_PORT + 9))\""
    same = "grep -qx $PLANWAVE_PORT $SIDE/port.$PLANWAVE_TASK_ID"
    box.plan(task("T1", check_command=same), task("T2", check_command=same))
    box.write("other/plan.md", task("T3", check_command=same))
    for name in ("T1", "T2", "T3"):
        wait = "await port.T1; await port.T2; await port.T3"
        box.script(name, f"{bind}; echo $PLANWAVE_PORT > $SIDE/port.$id; {wait}; work; report")
    for run in [box.start_run(), box.start_run(plan="other/plan.md")]:
        box.finish(run)
    first, second, third = sorted(int(file.read_text()) for file in box.side.glob("port.*"))
    assert second - first >= 10 and third - second >= 10


def test_agents_end_after_a_killed_run(box):
    box.plan(task("T1"))
    box.script("T1", "trap '' TERM; setsid sleep 600 & echo $$ $! > $SIDE/pids; signal began; wait")
    run = box.start_run()
    box.await_signal("began")
    run.kill()
    box.finish(run, None)
    pids = (box.side / "pids").read_text().split()
    wait_until(lambda: not any(map(alive, pids)), "the end of the agent and its child")


def test_a_suggested_run_keeps_the_sandbox_flag(box, refusing_bwrap):
    box.script("T1", "exit 1")
    shown = box.run("--sandbox", "auto", expect=1).stdout
    assert "to try again: planwave run plan.md T1 --sandbox auto" in shown
