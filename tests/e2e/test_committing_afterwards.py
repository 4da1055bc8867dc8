"""`commit PLAN` makes the commits that `--commit` would have made, or none."""

import itertools
import signal
import sys
from pathlib import Path

import pytest

from support import Sandbox, task

DYING = (sys.executable, "-P", Path(__file__).parents[1] / "support/dying.py")
LINES = "".join(f"{number}\n" for number in range(1, 21))


def planned(box):
    """Each task rewrites the line that the one before it wrote, and the last deletes a file."""
    box.write("shared", LINES)
    box.sh("git update-ref -d HEAD; git rm -qf --ignore-unmatch README.md")
    box.write(".gitignore", "built\nplan*\n")
    box.plan(
        task("T1", "t1.txt, shared, built"),
        task("T2", "t2.txt, shared", "T1", check_command="grep -qx T2 t2.txt"),
        task("T3", "t1.txt, shared", "T2"),
    )
    box.commit()
    box.script("T1", "work; touch built; sed -i '2s/$/ one/' shared; report")
    box.script("T2", "work; sed -i '2s/$/ two/' shared; report")
    box.script("T3", "rm t1.txt; sed -i '2s/$/ three/' shared; report")
    return box


def history(box):
    return box.git("log", "--format=%T %B")


def hook(box, script):
    box.write(".git/hooks/pre-commit", f"#!/bin/sh\n{script}\n").chmod(0o755)


def commit(box, **options):
    return box.planwave("commit", "plan.md", **options)


@pytest.fixture(scope="module")
def with_the_flag(tmp_path_factory):
    box = planned(Sandbox(tmp_path_factory.mktemp("flag")))
    box.run("--commit")
    return history(box)


@pytest.mark.parametrize("first", [[], ["T1", "--commit"], ["T2", "--commit"]], ids=str)
def test_the_commits_are_those_of_the_flag_and_hold_no_edit_of_the_users(box, with_the_flag, first):
    planned(box).run(*first)
    box.run()
    box.sh("sed -i 's/^18$/mine/' shared; echo x > staged; git add staged")
    before = box.tree()
    commit(box)
    assert (history(box), box.tree()) == (with_the_flag, before)
    assert box.git("status", "--short") == " M shared\nA  staged\n"
    assert "nothing to commit" in commit(box).stdout


def test_the_printed_command_takes_the_commits_back(box):
    planned(box).run()
    before = history(box), box.git("status", "--short")
    box.sh(commit(box).stdout.rpartition("take that back: ")[2])
    assert (history(box), box.git("status", "--short")) == before


def test_work_that_the_user_has_committed_or_undone_is_passed_over(box):
    planned(box).run("T1")
    box.commit()
    box.run()
    box.planwave("undo", "plan.md", "T3")
    commit(box)
    assert box.git("log", "--format=%s") == "T2: Do T2\nwork\nwork\n"
    assert box.git("status", "--short") == ""


@pytest.mark.parametrize(("line", "titles"), [(10, "T1 T2 T3"), (2, "T1 T2 T3 T1")])
def test_a_redo_joins_its_tasks_commit_unless_it_builds_on_later_ones(box, line, titles):
    planned(box).run()
    box.script("T1", f"sed -i '{line}s/$/ again/' shared; report")
    box.planwave("redo", "plan.md", "T1", "-m", "Again.", *box.agent)
    commit(box)
    made = box.git("log", "--reverse", "--format=%s").splitlines()[1:]
    assert [each[:2] for each in made] == titles.split() and box.git("status", "--short") == ""


def test_one_refusal_means_no_commit(box):
    planned(box).run()
    hook(box, "! grep -q three shared || { echo No threes.; exit 1; }")
    before = history(box), box.git("status", "--short")
    assert "No threes." in commit(box, expect=2).stderr
    assert (history(box), box.git("status", "--short")) == before


def test_what_a_hook_reformats_is_checked_committed_and_put_into_the_tree(box):
    planned(box).run()
    hook(box, "[ ! -e t2.txt ] || { echo broken > t2.txt; git add t2.txt; }")
    assert "checks of T2" in commit(box, expect=2).stderr and box.read("t2.txt") == "T2\n"
    hook(box, "sed -i 's/ /_/g' shared; git add shared")
    commit(box)
    assert "2_one_two_three" in box.read("shared") and box.git("status", "--short") == ""
    assert "2_one\n" in box.git("show", "HEAD~2:shared")
    assert "+2_one_two_three" in box.planwave("diff", "plan.md").stdout
    box.planwave("undo", "plan.md", "T3")


def test_a_repository_with_no_commit_and_a_commit_command(box):
    box.sh("git update-ref -d HEAD; git rm -rq --cached . || true")
    box.plan(task("T1"), task("T2"))
    box.run("T1")
    commit(box)
    box.run()
    box.write("planwave.toml", """commit_command = 'git add "$@" && git commit -qm own'""")
    commit(box)
    assert box.git("log", "--format=%s") == "own\nT1: Do T1\n"


def test_a_kill_at_every_durable_step_of_a_commit(tmp_path, with_the_flag):
    box = planned(Sandbox(tmp_path))
    box.run()
    start = box.git("rev-parse", "HEAD").strip()
    for number in itertools.count(1):
        box.git("reset", "-q", start)
        killed = commit(box, program=(*DYING, str(number)), expect=None)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.output
        assert box.git("rev-list", "--count", "HEAD") in ("1\n", "4\n")
        commit(box)
        assert (history(box), box.git("status", "--short")) == (with_the_flag, ""), killed.stderr
    assert number > 3


@pytest.mark.parametrize("again", [False, True])
def test_committed_work_that_is_undone_is_taken_out_of_head(box, again):
    planned(box).run("--commit")
    box.planwave("undo", "plan.md", "T3")
    box.script("T3", "sed -i '9s/$/ other/' shared; report")
    box.run() if again else None
    commit(box)
    title = "T3: Do T3\n" if again else "T3: Undo: Do T3\n"
    assert (box.git("log", "-1", "--format=%s"), box.git("status", "--short")) == (title, "")


def test_the_users_edits_beside_committed_work_are_in_nobodys_way(box):
    planned(box).run("T2", "--commit")
    box.sh("sed -i '3s/$/ mine/' shared; git commit -qam mine; sed -i '18s/$/ mine/' shared")
    box.script("T3", "rm t1.txt; report")
    box.run()
    commit(box)
    assert box.git("status", "--short") == " M shared\n"


def test_a_staged_edit_in_a_tasks_file_is_not_unstaged(box):
    planned(box).run()
    box.sh("sed -i '18s/$/ mine/' shared; git add shared")
    assert "staged edits in shared" in commit(box, expect=2).stderr
