"""kill -9, then the same command, ends in the tree of a run that was never disturbed."""

import itertools
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from planwave import TaskManager

from support import Sandbox, task

DYING = (sys.executable, "-P", Path(__file__).parents[1] / "support/dying.py")
STORM = "PLANWAVE_TEST_STORM" in os.environ
KILLS = 200 if STORM else 4
OPTIONS = {"gated": ["--commit", "--verify", "true"]} | ({"plain": []} if STORM else {})


def project(folder, *blocks):
    """Every task appends, so work that is applied twice shows."""
    box = Sandbox(folder)
    for name in ("kept", "gone", "was-file"):
        box.write(name, "start\n")
    box.commit()
    several = "kept, gone, was-file, t1.txt"
    box.plan(task("T1", several, check_command='echo >> "$SIDE/checks"'), *blocks)
    box.script(
        "T1", "work; echo T1 >> kept; rm gone was-file; mkdir was-file; touch was-file/a; report"
    )
    return box


def state(box):
    return (
        box.tree(),
        box.read("plan.md"),
        box.git("status", "--short"),
        box.git("log", "--format=%s"),
    )


def assert_plan_is_true(box):
    for each in TaskManager(box.root / "plan.md").tasks():
        assert not each.done or box.exists(f"{each.id.lower()}.txt")


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.slow
def test_a_kill_at_every_durable_step(tmp_path, options):
    blocks = [] if options else [task("T2", after="T1")]
    undisturbed = project(tmp_path / "undisturbed", *blocks)
    undisturbed.run(*options)
    for number in itertools.count(1):
        box = project(tmp_path / str(number), *blocks)
        killed = box.run(*options, program=(*DYING, str(number)), expect=None)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.output
        assert_plan_is_true(box)
        had_passed = (box.side / "checks").exists()
        box.run(*options)
        assert state(box) == state(undisturbed), killed.stderr
        assert not had_passed or box.calls().count("T1") == 1, killed.stderr
        assert not list(box.root.glob(".planwave/landing/*"))
    assert number > 15


def test_an_edit_made_after_a_half_written_landing_survives(tmp_path):
    for number in itertools.count(1):
        box = project(tmp_path / str(number))
        killed = box.run(program=(*DYING, str(number)), expect=-signal.SIGKILL)
        if killed.stderr.endswith("/t1.txt\n"):
            break
    assert box.read("kept") == "start\nT1\n"
    box.write("kept", "mine\n\n\nstart\nT1\n")
    box.run()
    assert box.read("kept") == "mine\n\n\nstart\nT1\n"
    assert (box.exists("gone"), box.read("t1.txt"), box.calls()) == (False, "T1\n", ["T1"])


def test_a_storm_of_random_kills(tmp_path):
    """Each kill follows a random event, by a random delay."""
    chance = random.Random(2026)
    blocks = [task(f"T{n}", after=f"T{n // 2}", check_command="true") for n in range(2, 9)]
    undisturbed = project(tmp_path / "undisturbed", *blocks)
    undisturbed.run()
    kills, projects = 0, itertools.count()
    while kills < KILLS:
        box = project(tmp_path / str(next(projects)), *blocks)
        while kills < KILLS:
            run = box.start_run()
            for _ in range(chance.randint(1, 8)):
                run.stdout.readline()
            try:
                run.wait(chance.uniform(0, 0.15))
            except subprocess.TimeoutExpired:
                run.kill()
            box.finish(run, None)
            assert_plan_is_true(box)
            if "Not Completed" not in (plan := box.read("plan.md")) and "In Progress" not in plan:
                break
            assert run.returncode == -signal.SIGKILL
            kills += 1
        box.run()
        assert state(box) == state(undisturbed)
