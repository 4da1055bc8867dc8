"""Additions at one place, merge attributes and renames, wherever a change is redone."""

import itertools
import signal
import sys
from pathlib import Path

import pytest

from support import Sandbox, task

DYING = (sys.executable, "-P", Path(__file__).parents[1] / "support/dying.py")
LINES = "".join(f"line {n}\n" for n in range(1, 21))
IN_ROOT = 'cd "$PLANWAVE_ROOT"'


def with_log(box, how="always_allow"):
    box.write("log", "old\n")
    if how == "always_allow":
        box.write("planwave.toml", 'always_allow = ["log"]\n')
    else:
        box.write(".gitattributes", f"log merge={how}\n")
    box.commit()


def edited(*lines):
    return "".join(f"edit {n}\n" if n in lines else f"line {n}\n" for n in range(1, 21))


def edit(path, line):
    return f"sed '{line}s/line/edit/' {path} > {path}.new; mv {path}.new {path}"


@pytest.mark.parametrize("options", [[], ["--verify", 'cp log "$SIDE/gated"'], ["--commit"]])
def test_three_tasks_add_at_one_place_and_each_is_paid_once(box, options):
    names = ["T1", "T2", "T3"]
    box.plan(*(task(name, check_command=f"grep -q {name} log") for name in names))
    with_log(box)
    for name in names:
        together = "; ".join(f"await {other}" for other in names)
        box.script(name, f"signal {name}; {together}; work; echo {name} >> log; report")
    box.run(*options)
    assert sorted(box.read("log").split()) == [*names, "old"]
    assert sorted(box.calls()) == names
    if "--commit" in options:
        assert box.git("log", "-3", "--format=", "--numstat", "log") == "1\t0\tlog\n" * 3
    elif options:
        assert (box.side / "gated").read_text() == box.read("log")
    assert box.json("status", "plan.md")["needs_you"] == []


@pytest.mark.parametrize("how", ["always_allow", "union"])
def test_a_commit_holds_the_tasks_line_and_not_the_users_beside_it(box, how):
    box.plan(task("T1", "log"))
    with_log(box, how)
    box.script("T1", f"echo task >> log; report; {IN_ROOT}; echo user >> log")
    box.run("--commit")
    assert box.read("log") == "old\nuser\ntask\n"
    assert box.git("show", "HEAD:log") == "old\ntask\n"


def test_what_a_driver_made_for_the_checks_is_what_lands(box):
    box.git("config", "merge.stamp.driver", "echo $$ >> %A")
    box.plan(task("T1", "log", check_command='cp log "$SIDE/checked"'))
    with_log(box, "stamp")
    box.script("T1", f"echo task >> log; report; {IN_ROOT}; echo user >> log")
    box.run()
    assert len(box.read("log").split()) == 3
    assert box.read("log") == (box.side / "checked").read_text()


def test_an_edit_that_a_driver_drops_is_named(box):
    box.git("config", "--global", "merge.ours.driver", "true")
    box.plan(task("T1", "log, t1.txt"))
    with_log(box, "ours")
    box.script("T1", f"work; echo task >> log; report; {IN_ROOT}; echo user >> log")
    assert "your merge driver left these as they were: log" in box.run().stdout
    assert (box.read("log"), box.calls()) == ("old\nuser\n", ["T1"])


def test_accept_merges_kept_work_with_additions_and_renames(box):
    box.write("a", LINES)
    box.plan(task("T1", "a", check_command="test -f b"))
    with_log(box)
    box.script("T1", f"{edit('a', 1)}; echo task >> log; report")
    box.run("--retries", "0", expect=1)
    box.sh("mv a b; echo user >> log")
    box.planwave("accept", "plan.md", "T1")
    assert (box.read("b"), box.read("log")) == (edited(1), "old\nuser\ntask\n")
    assert not box.exists("a")


def test_missing_additions_can_be_landed_again_in_any_order(box):
    box.plan(task("T1", "log"), task("T2", "log"))
    with_log(box)
    for name in ("T1", "T2"):
        box.script(name, f"echo {name} >> log; report")
    box.run()
    box.git("checkout", "log")
    for name in ("T2", "T1"):
        box.planwave("accept", "plan.md", name)
    assert box.read("log") == "old\nT2\nT1\n"
    assert box.json("status", "plan.md")["needs_you"] == []


@pytest.mark.parametrize("how", ["always_allow", "union"])
@pytest.mark.slow
def test_an_addition_lands_once_wherever_the_run_is_killed(tmp_path, how):
    landed_before_the_kill = 0
    for number in itertools.count(1):
        box = Sandbox(tmp_path / str(number))
        box.plan(task("T1", "log"))
        with_log(box, how)
        box.script("T1", "echo task >> log; report")
        killed = box.run(program=(*DYING, str(number)), expect=None)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.output
        landed_before_the_kill += "task" in box.read("log") and not box.task("T1").done
        box.write("log", box.read("log").replace("old\n", "old\nabove\n") + "below\n")
        box.run()
        assert sorted(box.read("log").split()) == ["above", "below", "old", "task"], killed.stderr
    assert landed_before_the_kill


@pytest.mark.parametrize("check", [None, "grep -q 'edit 1$' b"])
@pytest.mark.parametrize("move", ["mv a b", "git mv a b; git commit -qm move"])
def test_an_edit_follows_the_users_rename(box, move, check):
    box.write("a", LINES)
    box.plan(task("T1", "a", check_command=check))
    box.commit()
    box.script("T1", f"{edit('a', 1)}; report; {IN_ROOT}; {move}; {edit('b', 20)}")
    assert "renamed meanwhile, so its edits landed in b" in box.run("--commit").stdout
    assert (box.read("b"), box.exists("a"), box.calls()) == (edited(1, 20), False, ["T1"])
    assert box.task("T1").files == "`b`"
    assert box.git("show", "HEAD:b" if "git" in move else "HEAD:a") == edited(1)
    assert box.json("status", "plan.md")["needs_you"] == []


def test_an_edit_follows_another_tasks_rename_of_a_file_that_was_never_committed(box):
    box.write("a", LINES)
    box.write("planwave.toml", 'always_allow = ["a"]\n')
    box.plan(task("T1", "b"), task("T2"))
    box.script("T1", "await began; mv a b; report")
    moved = 'wait_for test -f "$PLANWAVE_ROOT/b"'
    box.script("T2", f"signal began; {moved}; {edit('a', 1)}; report")
    box.run()
    assert (box.read("b"), box.exists("a"), len(box.calls())) == (edited(1), False, 2)


def test_a_tasks_rename_takes_the_users_edit_along_and_does_not_commit_it(box):
    box.write("a", LINES)
    box.plan(task("T1", "a, b", check_command="grep -q 'edit 20' b"))
    box.commit()
    box.script("T1", f"mv a b; {edit('b', 1)}; report; {IN_ROOT}; {edit('a', 20)}")
    box.run("--commit")
    assert (box.read("b"), box.exists("a"), box.calls()) == (edited(1, 20), False, ["T1"])
    assert box.git("show", "HEAD:b") == edited(1)


@pytest.mark.parametrize("how", ["always_allow", "union"])
def test_a_landed_line_that_is_reworded_after_a_kill_does_not_come_back(tmp_path, how):
    for number in itertools.count(1):
        box = Sandbox(tmp_path / str(number))
        box.plan(task("T1", "log"))
        with_log(box, how)
        box.script("T1", "echo task >> log; report")
        box.run(program=(*DYING, str(number)), expect=-signal.SIGKILL)
        if "task" in box.read("log"):
            break
    box.write("log", "old\nreworded\n")
    box.run()
    assert (box.read("log"), box.calls()) == ("old\nreworded\n", ["T1"])
