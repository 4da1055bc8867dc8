"""--branch: one commit for each task on a branch, while the user's own tree stays theirs."""

import itertools
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support import Sandbox, task, wait_until
from support.formats import KIRO
from support.scenes import HOLD

DYING = (sys.executable, "-P", Path(__file__).parents[1] / "support/dying.py")
ON = ("--branch", "feature")
SPY = """
import os, sys
from planwave.ui.cli import main

log, fsync = open(os.environ["SIDE"] + "/flushed", "a", buffering=1), os.fsync
os.fsync = lambda file: (fsync(file), print(os.fstat(file).st_ino, file=log))
sys.addaudithook(
    lambda event, words: event == "subprocess.Popen"
    and "update-ref" in words[1]
    and print("update-ref", file=log)
)
main()
"""


def titles(box, revisions="main..feature"):
    return box.git("log", "--reverse", "--format=%s", revisions).splitlines()


def files(box, branch="feature"):
    return box.git("ls-tree", "-r", "--name-only", branch).split()


def needs(box):
    return box.json("status", "plan.md")["needs_you"]


def hook(box, text, name="pre-commit"):
    box.write(f".git/hooks/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)


def users_own(box):
    refs = [e for e in box.git("for-each-ref").splitlines() if not e.endswith("/feature")]
    return box.tree(), refs, box.read(".git/HEAD"), (box.root / ".git/index").read_bytes()


def before_git(box, word, script):
    """Runs the script once, just before planwave's first git command with this word."""
    wrapper = box.side / "bin/git"
    wrapper.write_text(
        f'#!/bin/sh\ncase " $* " in *" {word} "*) if [ ! -e "$SIDE/once" ]; then\n'
        f'touch "$SIDE/once"; ({script}) < /dev/null >&2; fi;; esac\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    wrapper.chmod(0o755)


def commit_on_feature(path):
    return (
        f'git worktree add -q "$SIDE/theirs" feature && (cd "$SIDE/theirs" && echo theirs >> {path}'
        f' && git add -A && git commit -qm theirs) && git worktree remove "$SIDE/theirs"'
    )


def test_each_task_is_one_commit_and_the_users_tree_stays(box):
    box.sh("echo a >> README.md; git stash -q; echo mine >> README.md; touch new; git add new")
    seen = 'test ! -e new && ! grep -q mine README.md && grep -q "Do T2" plan.md'
    box.plan(task("T1"), task("T2", "t1.txt", after="T1", check_command=f"`{seen}`"))
    box.script("T2", "echo more >> t1.txt; report")
    hook(box, 'git branch --show-current >> "$SIDE/hooked"')
    hook(box, 'git log -1 --format=%s >> "$SIDE/hooked"', "post-commit")
    before = users_own(box)
    done = box.run(*ON, "--verify", "test ! -e new")
    assert users_own(box) == before
    assert titles(box) == ["T1: Do T1", "T2: Do T2"]
    assert files(box) == ["README.md", "t1.txt"]
    assert box.git("show", "feature:t1.txt") == "T1\nmore\n"
    hooked = sorted((box.side / "hooked").read_text().splitlines())
    assert hooked == ["T1: Do T1", "T2: Do T2", "feature", "feature"]
    assert "do not see your uncommitted changes in README.md, new" in done.stderr
    assert "on the branch feature, 2 commits ahead" in done.stdout
    assert "git merge feature" in done.stdout
    assert needs(box) == []
    box.sh("rm -rf .planwave; git fsck --full")


def test_a_repository_with_no_commit_and_the_setting(tmp_path):
    box = Sandbox(tmp_path)
    box.write("planwave.toml", 'branch = "feature"\n')
    box.plan(task("T1"), task("T2", after="T1"))
    box.run()
    assert (titles(box, "feature"), files(box)) == (
        ["T1: Do T1", "T2: Do T2"],
        ["t1.txt", "t2.txt"],
    )
    assert box.git("branch", "--format=%(refname:short)") == "feature\n"
    assert needs(box) == []


@pytest.mark.parametrize(
    ("prepare", "options", "said"),
    [
        ("true", ["--branch", "a..b"], "not a valid name"),
        ("true", ["--branch=-x"], "not a valid name"),
        ("true", ["--branch", "HEAD"], "not a valid name"),
        ("true", ["--branch", "main/x"], "beside the branch main"),
        ("true", ["--branch", "main"], "main is checked out"),
        ("true", [*ON, "--in-place"], "--in-place would change"),
        ("git symbolic-ref refs/heads/feature refs/heads/main", ON, "another name for"),
        ("git worktree add -qb feature ../other", ON, "/other\n"),
        ("echo 'commit_command = \"true\"' > planwave.toml", ON, "`commit_command` commits"),
        ("git switch -qc feature; git rebase -q --root -x false || true", ON, "being rebased"),
        ("git switch -qc feature; git bisect start; git checkout -q --detach", ON, "bisected"),
        ("git config user.name ''", ON, "who makes the commits"),
        ("echo t1.txt > .gitignore", ON, "git ignores t1.txt"),
        ("rm -rf .git", ON, "needs a git repository"),
    ],
)
def test_refusals(box, prepare, options, said):
    box.plan(task("T1"))
    box.sh(prepare)
    before = box.git_folder()
    assert said in box.run(*options, expect=2).stderr
    assert (box.calls(), box.git_folder()) == ([], before)


def test_a_hook_reformats_and_its_refusal_fails_the_attempt(box):
    box.plan(task("T1"), task("T2"))
    hook(box, "if [ -e t2.txt ]; then echo not today; exit 1; fi; echo neat > t1.txt; git add -u")
    box.run(*ON, "-j", "1", expect=1)
    assert box.statuses() == {"T1": "Completed", "T2": "Failed"}
    assert "not today" in box.rows()["T2"]["error"]
    assert "not today" in box.prompt("T2", 2)
    assert (titles(box), box.git("show", "feature:t1.txt")) == (["T1: Do T1"], "neat\n")
    assert needs(box)[0]["command"] == "planwave run plan.md T2 --branch feature"
    box.sh("rm .git/hooks/pre-commit")
    box.planwave("accept", "plan.md", "T2")
    assert (titles(box), box.exists("t2.txt")) == (["T1: Do T1", "T2: Do T2"], False)


def test_work_is_kept_when_the_commit_cannot_be_signed(box):
    box.plan(task("T1"))
    box.sh("git config commit.gpgsign true; git config gpg.program false")
    assert "its commit cannot be made" in box.run(*ON, expect=1).stdout
    box.sh("git config commit.gpgsign false")
    box.run(*ON)
    assert (titles(box), box.calls()) == (["T1: Do T1"], ["T1"])


def test_ignored_files_never_land_and_no_check_leans_on_them(box):
    box.write(".gitignore", "*.local\n")
    box.commit()
    box.sh("echo .env >> .gitignore; echo secret > .env; echo .env > .worktreeinclude")
    box.plan(task("T1", "t1.txt, a.local", check_command="test ! -e a.local -a -e .env"))
    box.script("T1", "work; echo private > a.local; report")
    assert "git ignores a.local" in box.run(*ON).stderr
    assert files(box) == [".gitignore", "README.md", "t1.txt"]
    assert not box.exists("a.local")
    assert box.read(f"{box.rows()['T1']['logs']}/uncommitted/a.local") == "private\n"


def test_documents_are_laid_over_the_tip_and_only_a_tasks_edits_are_committed(box):
    lines = "".join(f"{n}\n" for n in range(9))
    box.write("spec/design.md", lines)
    box.commit()
    box.write("spec/design.md", f"mine\n{lines}")
    box.write("spec/requirements.md", "wanted\n")
    box.write("spec/tasks.md", KIRO)
    step = 'cat spec/requirements.md spec/design.md > "$SIDE/seen"; echo $id >> spec/design.md'
    (box.side / "agent.sh").write_text(
        (box.side / "agent.sh").read_text().replace("else work;", f"else {step};")
    )
    box.run(*ON, "-j", "1", plan="spec/tasks.md", expect=None)
    first, *_, last = (f"{each}\n" for each in box.calls())
    done = "".join(f"{each}\n" for each in box.calls())
    assert box.git("show", "feature:spec/design.md") == lines + done
    assert (box.side / "seen").read_text() == f"wanted\nmine\n{lines}{done.removesuffix(last)}"
    assert first != last and files(box) == ["README.md", "spec/design.md"]


def test_a_submodule_is_seen_and_stays_a_submodule(box):
    box.sh('git clone -q . "$SIDE/lib"; git submodule -q add "$SIDE/lib" lib; git commit -qm lib')
    box.plan(task("T1", check_command="test -s lib/README.md"))
    box.run(*ON)
    assert box.git("diff", "--name-only", "main", "feature") == "t1.txt\n"


def test_a_commit_added_at_the_last_moment_stays_and_the_checks_run_again(box):
    box.plan(task("T1", check_command='ls >> "$SIDE/checked"'))
    before_git(box, "commit-tree", commit_on_feature("theirs.txt"))
    box.run(*ON)
    assert titles(box) == ["theirs", "T1: Do T1"]
    assert files(box) == ["README.md", "t1.txt", "theirs.txt"]
    assert (box.side / "checked").read_text().split().count("theirs.txt") == 1
    assert box.calls() == ["T1"]


def test_a_file_in_the_way_of_a_new_folder_is_not_dropped(box):
    box.plan(task("T1", "docs/a"))
    box.script("T1", "mkdir docs; touch docs/a; report")
    before_git(box, "commit-tree", commit_on_feature("docs"))
    box.run(*ON, "--retries", "0", expect=1)
    assert titles(box) == ["theirs"]


def test_a_branch_that_is_checked_out_at_the_last_moment_is_not_moved(box):
    box.plan(task("T1"))
    before_git(box, "commit-tree", "git worktree add -q ../other feature")
    assert "feature is checked out in" in box.run(*ON, expect=1).stdout
    assert titles(box) == []
    assert "is checked out" in box.planwave("accept", "plan.md", "T1", expect=None).stderr
    box.sh("git worktree remove ../other")
    box.run(*ON)
    assert (titles(box), box.calls()) == (["T1: Do T1"], ["T1"])


def test_kept_work_lands_in_the_same_run_once_the_branch_is_free(box):
    box.plan(task("T1"), task("T2"))
    box.script("T1", HOLD)
    box.script("T2", "signal T2; await free; work; report")
    run = box.start_run(*ON, "--events", box.side / "events")
    box.await_signal("T1")
    box.await_signal("T2")
    box.sh("git switch -q feature")
    box.signal("go")
    wait_until(lambda: "its work is kept" in (box.side / "events").read_text())
    box.sh("git commit -qm theirs --allow-empty; git switch -q main")
    wait_until(lambda: titles(box) == ["theirs", "T1: Do T1"])
    box.signal("free")
    box.finish(run)
    assert sorted(box.calls()) == ["T1", "T2"]


def three_in_a_row(box):
    """Starts a run of a tracked plan, and returns once T1 has landed and T2 is at work."""
    box.sh("git branch without")
    box.plan(task("T1"), task("T2", after="T1"), task("T3", after="T2", check_command="ls plan.md"))
    box.commit()
    box.script("T2", HOLD)
    run = box.start_run(*ON, "--events", box.side / "events")
    box.await_signal("T2")
    return run


LEAVING = {
    "stash": ("git stash -q", "git stash pop -q"),
    "no plan there": ("git commit -qam wip; git switch -q without", "git switch -q main"),
    "older plan": ("git commit -qam wip; git switch -qc old HEAD^", "git switch -q main"),
    "thrown away": ("git checkout -qf without", "git switch -q main"),
}


@pytest.mark.parametrize(("leave", "back"), LEAVING.values(), ids=LEAVING)
def test_the_run_goes_on_while_git_has_the_plan_put_away(box, leave, back):
    run = three_in_a_row(box)
    box.sh(leave)
    box.signal("go")
    assert "the next run records" in box.finish(run).stdout
    assert titles(box) == ["T1: Do T1", "T2: Do T2", "T3: Do T3"]
    assert box.git("status", "--short", "--untracked-files=no") == ""
    box.sh(back)
    box.run(*ON)
    assert box.calls() == ["T1", "T2", "T3"]
    assert [box.task(each).log for each in box.calls()] == ["Did T1.", "Did T2.", "Did T3."]
    assert (len(titles(box)), needs(box)) == (3, [])


@pytest.mark.parametrize("plan", ["spec/tasks.md", "spec/folder"])
def test_other_formats_go_on_without_their_plan_too(box, plan):
    if plan.endswith(".md"):
        box.write(plan, KIRO)
    else:
        box.planwave("task", "create", "One", "--plan", plan)
        box.planwave("task", "create", "Two", "--plan", plan)
    options = (*ON, "-j", "1", "--infer-touches")
    agent = box.side / "agent.sh"
    agent.write_text(agent.read_text().replace("else work;", "else signal began; await go; work;"))
    run = box.start_run(*options, plan=plan)
    box.await_signal("began")
    box.sh("git stash -qu")
    box.signal("go")
    box.finish(run)
    paid = box.calls()
    assert len(paid) == len(titles(box)) > 1
    box.sh("git stash pop -q")
    box.run(*options, plan=plan)
    assert box.calls() == paid


def test_the_plan_is_brought_up_to_date_when_it_comes_back(box):
    box.script("T3", "signal T3; await back; work; report")
    run = three_in_a_row(box)
    box.sh("git commit -qam wip; git switch -q without")
    box.signal("go")
    box.await_signal("T3")
    box.sh("git switch -q main")
    wait_until(lambda: box.task("T2").done)
    box.signal("back")
    box.finish(run)
    assert (box.calls(), box.task("T3").done, needs(box)) == (["T1", "T2", "T3"], True, [])


def test_the_user_works_on_and_takes_the_plan_along(box):
    run = three_in_a_row(box)
    box.sh("git switch -qc mine; echo mine > t2.txt; git add t2.txt; git commit -qm mine")
    box.signal("go")
    box.finish(run)
    assert (box.read("t2.txt"), box.git("show", "feature:t2.txt")) == ("mine\n", "T2\n")
    assert (titles(box, "main..mine"), box.task("T3").done) == (["mine"], True)


def test_one_box_that_git_has_unticked_is_not_paid_for_again(box):
    box.write("plan.md", "# Plan\n\n- [ ] Write the file\n")
    box.commit()
    box.run(*ON)
    box.sh("git checkout -q plan.md")
    assert "lost the record" in box.run(*ON, expect=1).stdout
    assert len(box.calls()) == 1


@pytest.mark.parametrize(
    "lose",
    [
        "git branch -f feature main",
        "git branch -D feature",
        "git branch -D feature; echo other > README.md; git commit -qam other",
    ],
)
def test_a_deleted_or_rewound_branch_is_missing_work(box, lose):
    box.plan(task("T1", "README.md"), task("T2", after="T1"))
    box.script("T1", "echo more >> README.md; report")
    box.run("T1", *ON)
    box.sh(lose)
    (need,) = needs(box)
    assert need["kind"] == "missing_work" and "no longer on the branch feature" in need["message"]
    box.run(*ON, expect=1)
    assert box.calls() == ["T1"]
    if "other" not in lose:
        box.planwave("accept", "plan.md", "T1")
        assert (titles(box), needs(box)) == (["T1: Do T1"], [])


@pytest.mark.parametrize("options", [(), ("--branch", "second")])
def test_a_run_elsewhere_says_where_the_work_is(box, options):
    box.plan(task("T1", "README.md"), task("T2", after="T1"))
    untouched = box.read("plan.md")
    box.script("T1", "echo more >> README.md; report")
    box.run("T1", *ON)
    box.sh("echo rewritten > README.md; git commit -qam mine")
    assert "its work landed on the branch feature" in box.run(*options, expect=1).stdout
    box.write("plan.md", untouched)
    assert "its work landed on the branch feature" in box.run(*options, expect=1).stdout
    assert box.calls() == ["T1"]


def test_work_in_the_tree_is_not_taken_to_be_on_the_branch(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.run("T1")
    assert "its work landed in your working tree" in box.run(*ON, expect=1).stdout
    box.planwave("accept", "plan.md", "T1")
    box.run(*ON)
    assert (titles(box), box.calls()) == (["T1: Do T1", "T2: Do T2"], ["T1", "T2"])


@pytest.mark.parametrize(
    "merge", ["git merge -q feature", "git merge -q --squash feature; git commit -qm all"]
)
def test_merged_work_counts_even_after_edits(box, merge):
    box.plan(task("T1"), task("T2", "t1.txt", after="T1"), task("T3", after="T2"))
    box.script("T2", "echo second > t1.txt; report")
    box.run("T2", *ON)
    box.sh(f"{merge}; git branch -D feature; echo mine > t1.txt; git commit -qam mine")
    assert needs(box) == []
    box.run()
    assert (box.read("t3.txt"), box.calls()) == ("T3\n", ["T1", "T2", "T3"])


def test_accept_brings_work_from_the_branch_into_the_tree(box):
    box.plan(task("T1"))
    box.run(*ON)
    box.planwave("accept", "plan.md", "T1", "--branch", "")
    assert box.read("t1.txt") == "T1\n"


def test_later_commands_use_the_branch(box):
    box.plan(task("T1"), task("T2", check_command="test -e t2.txt"))
    box.run(*ON, "-j", "1")
    before = users_own(box)
    assert "+++ b/t1.txt" in box.planwave("diff", "plan.md").stdout
    box.planwave("undo", "plan.md", "T1")
    assert (files(box), box.task("T1").done) == (["README.md", "t2.txt"], False)
    box.planwave("accept", "plan.md", "T1")
    box.planwave("redo", "plan.md", "T2", "-m", "Once more.", *box.agent)
    assert titles(box)[2:] == ["Undo T1", "T1: Do T1", "T2: Do T2"]
    assert box.git("show", "feature:t2.txt") == "T2\nT2\n"
    assert (users_own(box), needs(box)) == (before, [])


def test_a_commit_is_on_the_disk_before_the_branch_moves(box):
    box.plan(task("T1", "a/b"))
    box.script("T1", "mkdir a; echo new > a/b; report")
    box.sh("git branch feature")
    spy = box.side / "spy.py"
    spy.write_text(SPY)
    box.run(*ON, program=(sys.executable, spy))
    flushed, _ = (box.side / "flushed").read_text().split("update-ref")
    new = box.git("rev-list", "--objects", "--no-object-names", "main..feature").split()
    paths = [box.root / ".git/objects" / oid[:2] / oid[2:] for oid in new]
    assert len(paths) == 4
    assert {str(e.stat().st_ino) for p in paths for e in (p, p.parent)} <= {*flushed.split()}


@pytest.mark.slow
def test_a_kill_at_every_durable_step(tmp_path):
    for number in itertools.count(1):
        box = Sandbox(tmp_path / str(number))
        box.write("t1.txt", "start\n")
        box.commit()
        box.plan(task("T1", check_command='echo >> "$SIDE/checks"'))
        before = users_own(box)
        killed = box.run(*ON, program=(*DYING, str(number)), expect=None)
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.output
        assert not box.task("T1").done or titles(box)
        had_passed = (box.side / "checks").exists()
        box.run(*ON)
        assert titles(box) == ["T1: Do T1"], killed.stderr
        assert box.git("show", "feature:t1.txt") == "start\nT1\n", killed.stderr
        assert (users_own(box), box.task("T1").log) == (before, "Did T1."), killed.stderr
        assert not had_passed or box.calls() == ["T1"], killed.stderr
        assert "+T1" in box.planwave("diff", "plan.md").stdout, killed.stderr
        assert not list(box.root.glob(".planwave/landing/*"))
    assert number > 12


@pytest.mark.slow
def test_a_kill_at_every_durable_step_of_an_undo(tmp_path):
    for number in itertools.count(1):
        box = Sandbox(tmp_path / str(number))
        box.commit()
        box.plan(task("T1"))
        box.run(*ON)
        undo = ("undo", "plan.md", "T1")
        killed = box.planwave(*undo, program=(*DYING, str(number)), expect=None)
        if killed.returncode == 0:
            break
        box.planwave(*undo, expect=None)
        assert (titles(box), box.task("T1").done) == (["T1: Do T1", "Undo T1"], False), (
            killed.stderr
        )
    assert number > 5
