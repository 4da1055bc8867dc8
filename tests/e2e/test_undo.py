"""`undo` takes work out, all or nothing, and `accept` brings it back."""

import itertools
import signal
import sys
from pathlib import Path

import pytest

from support import Sandbox, task
from support.formats import SAMPLES

DYING = (sys.executable, "-P", Path(__file__).parents[1] / "support/dying.py")
LINES = "".join(f"{number}\n" for number in range(1, 21))


def landed(box, *options, second=""):
    """Two tasks have each made a file, and changed one line of a file that they share."""
    box.write("shared", LINES)
    box.write("old", "old\n")
    box.plan(task("T1", "t1.txt, shared, old"), task("T2", "t2.txt, shared", second))
    box.commit()
    box.script("T1", "work; rm old; sed -i 's/^2$/T1/' shared; report")
    box.script("T2", "work; sed -i 's/^10$/T2/' shared; report")
    box.run(*options)
    return box


def undo(box, *words, plan="plan.md", **options):
    return box.planwave("undo", plan, *words, **options)


@pytest.mark.parametrize("options", [[], ["--in-place"], ["--commit"]], ids=str)
def test_undo_spares_later_edits_and_accept_brings_the_change_back(box, options):
    landed(box, *options)
    box.sh("sed -i 's/^18$/mine/' shared")
    before, git = box.tree(), box.git("log", "--format=%H") + box.git("ls-files", "--stage")
    box.planwave("clean")
    undo(box, "T1")
    assert box.read("shared") == LINES.replace("10\n", "T2\n").replace("18\n", "mine\n")
    assert (box.exists("t1.txt"), box.read("old"), box.task("T1").done) == (False, "old\n", False)
    assert not box.json("status", "plan.md")["needs_you"]
    assert "no landed work" in undo(box, "T1", expect=2).stderr
    box.planwave("clean")
    box.planwave("accept", "plan.md", "T1")
    assert box.tree() == before and box.task("T1").done and len(box.calls()) == 2
    assert git == box.git("log", "--format=%H") + box.git("ls-files", "--stage")


def test_an_undone_task_is_done_afresh(box):
    undo(landed(box, "--keep-work"), "T1")
    box.run("--keep-work")
    assert box.read("t1.txt") == "T1\n" and "previous attempt" not in box.prompt("T1")


def test_a_conflict_or_a_dependent_refuses_all_of_it(box):
    landed(box, second="T1")
    assert "--with-dependents" in undo(box, "T1", expect=2).stderr
    box.sh("sed -i 's/^T1$/reworded/' shared")
    before = box.tree(records=True)
    assert "shared" in undo(box, "T1", "--with-dependents", expect=2).stderr
    assert box.tree(records=True) == before
    box.sh("sed -i 's/^reworded$/T1/' shared")
    undo(box, "T1", "--with-dependents")
    assert box.git("status", "--short", "--", ".", ":!plan*") == ""


@pytest.mark.parametrize("judge", ["check", "gate"])
def test_only_what_would_newly_fail_refuses_it(box, judge):
    leans = "[ ! -e t2.txt ] || [ -e t1.txt ]"
    own = task("T1", check_command="test -e t1.txt")
    box.plan(
        own,
        task("T2", check_command=leans if judge == "check" else None),
        task("T3", check_command="test ! -e broken"),
    )
    box.run("-j", "1", *["--verify", leans] * (judge == "gate"))
    box.write("broken", "")
    refusal = undo(box, "T1", expect=2).stderr
    assert ("checks of T2" if judge == "check" else "the gate") in refusal and "T3" not in refusal
    assert "failing already" in undo(box, "T2").stdout
    box.planwave("accept", "plan.md", "T2")
    undo(box, "T1", "--no-check")
    assert not box.exists("t1.txt")


def test_last_run_is_only_the_latest(box):
    box.plan(task("T1"), task("T2"), task("T3", after="T2"))
    box.run("T1")
    box.run()
    undo(box, "--last-run")
    assert [box.task(each).done for each in ("T1", "T2", "T3")] == [True, False, False]
    assert "nothing" in undo(box, "--last-run", expect=2).stderr and box.exists("t1.txt")


def test_what_cannot_be_undone_says_why(box):
    box.plan(task("T1"), task("T2"))
    assert "no run is on record" in undo(box, "T1", expect=2).stderr
    box.script("T2", "signal working; await go; work; report")
    run = box.start_run("-j", "1")
    box.await_signal("working")
    assert "planwave stop" in undo(box, "T1", expect=2).stderr
    box.signal("go")
    box.finish(run)
    box.planwave("clean", "--all")
    assert "clean --all" in undo(box, "T1", expect=2).stderr and box.exists("t1.txt")


def test_undo_outside_git(tmp_path):
    box = Sandbox(tmp_path, git=False)
    box.plan(task("T1"), task("T2", check_command="test -e t2.txt"))
    box.run()
    undo(box, "T1")
    assert list(box.tree()) == ["t2.txt"]


@pytest.mark.parametrize("name", SAMPLES)
def test_undo_in_another_tools_plan(box, name):
    path, text = SAMPLES[name]
    box.write(path, text)
    before = [(each["id"], each["status"]) for each in box.json("task", "list", "--plan", path)]
    box.run("--infer-touches", "--skip-manual", "--retries", "0", plan=path, expect=None)
    assert box.tree().keys() - {path, str(Path(path).with_name("plan_execution_summary.json"))}
    undo(box, "--last-run", "--no-check", plan=path)
    assert [(e["id"], e["status"]) for e in box.json("task", "list", "--plan", path)] == before
    assert not list(box.root.glob("*.txt"))


@pytest.mark.parametrize("then", ["undo", "run"])
@pytest.mark.slow
def test_a_kill_at_every_durable_step_of_an_undo(tmp_path, then):
    for number in itertools.count(1):
        box = landed(Sandbox(tmp_path / str(number)))
        whole = box.tree()
        killed = undo(box, "T1", "T2", program=(*DYING, str(number)), expect=None)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.output
        if then == "run":
            box.run()
            assert box.tree() == whole and len(box.calls()) in (2, 4), killed.stderr
        else:
            undo(box, "T1", "T2")
            assert box.git("status", "--short", "--", ".", ":!plan*") == "", killed.stderr
            assert not (box.task("T1").done or box.task("T2").done)
    assert number > 6


def test_a_dependent_that_was_done_by_hand_is_only_reopened(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.run("T1")
    box.planwave("task", "update", "T2", "--status", "completed", "--plan", "plan.md")
    assert "only reopened" in undo(box, "T1", "--with-dependents").stdout
    assert not box.task("T2").done


@pytest.mark.parametrize("where", ["1a", "$a"], ids=["at the top", "at the end"])
def test_an_entry_of_a_changelog_is_taken_out_from_among_the_others(box, where):
    box.write("planwave.toml", 'always_allow = ["CHANGES"]')
    box.write("CHANGES", "# Changes\n- old\n")
    box.plan(task("T1"), task("T2"), task("T3"))
    box.commit()
    for name in ("T1", "T2", "T3"):
        box.script(name, f"work; sed -i '{where} - {name}' CHANGES; report")
    box.run("-j", "1")
    whole = box.read("CHANGES")
    undo(box, "T2")
    assert box.read("CHANGES") == whole.replace("- T2\n", "")
    box.planwave("commit", "plan.md")
    assert box.git("show", "HEAD:CHANGES") == box.read("CHANGES")
    box.planwave("accept", "plan.md", "T2")
    assert sorted(box.read("CHANGES").split("\n")) == sorted(whole.split("\n"))
