"""Time in which the machine is suspended counts towards no timeout."""

import os
import signal
import subprocess
import time

import pytest

from planwave.system.timeouts import run_within, short_waits

from support import alive, task


def test_a_wait_that_ends_hours_late_uses_little_of_the_timeout(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    waited = 0
    for wait in short_waits(60):
        now[0] += wait if waited else 8 * 3600
        waited += wait
    assert 58 <= waited <= 60


@pytest.mark.slow
def test_an_attempt_outlasts_a_suspension_that_is_longer_than_its_timeout(box):
    box.plan(task("T1"))
    box.script("T1", 'echo $$ > "$SIDE/pid"; signal started; await woke; sleep 0.7; work; report')
    run = box.start_run("--timeout", "6", "--retries", "0")
    box.await_signal("started")
    both = run.pid, int((box.side / "pid").read_text())

    for pid in both:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(6.5)
    for pid in both:
        os.kill(pid, signal.SIGCONT)
    box.signal("woke")

    box.finish(run)
    assert box.task("T1").done


def test_a_slow_program_gets_all_its_input_and_one_that_hangs_is_ended(tmp_path):
    given = b"x" * 1_000_000
    slow = run_within(60, ["sh", "-c", "sleep 0.7; cat"], given, stdout=subprocess.PIPE)
    assert (slow.returncode, slow.stdout) == (0, given)
    with pytest.raises(subprocess.TimeoutExpired):
        run_within(1.5, ["sh", "-c", "echo $$ > pid; exec sleep 600"], cwd=tmp_path)
    assert not alive((tmp_path / "pid").read_text())
