"""--commit: whole commits of a task's change alone, with hooks that meet nothing unfinished."""

import shutil

import pytest

from support import task, wait_until


def hook(box, text, name="pre-commit", folder=".git/hooks"):
    box.write(f"{folder}/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)


def committed(box):
    return box.git("show", "--format=", "--name-only").split()


def test_one_commit_for_each_task_and_nothing_unrelated(box):
    box.plan(task("T1", "t1.txt, README.md"), task("T2", "t1.txt", after="T1"))
    box.script("T1", "work; rm README.md; report")
    box.script("T2", "echo more >> t1.txt; report")
    box.sh("echo mine > staged; git add staged")
    hook(box, 'git diff --cached --name-only >> "$SIDE/hooked"')
    box.run("--commit")
    log = box.git("log", "-2", "--format=%s", "--name-status")
    assert log == "T2: Do T2\n\nM\tt1.txt\nT1: Do T1\n\nD\tREADME.md\nA\tt1.txt\n"
    assert box.git("status", "--short") == "A  staged\n?? plan.md\n?? plan_execution_summary.json\n"
    assert (box.side / "hooked").read_text().split() == ["README.md", "t1.txt", "t1.txt"]
    box.sh("rm -rf .planwave; git fsck --full")


def test_a_failing_hook_loses_nothing(box):
    box.plan(task("T1"))
    hook(box, "echo not today; exit 1")
    before = box.git("log"), box.git("ls-files", "--stage")
    box.run("--commit")
    assert (box.git("log"), box.git("ls-files", "--stage")) == before
    assert box.read("t1.txt") == "T1\n"
    assert "not committed, as the commit exited 1: not today" in box.task("T1").log


@pytest.mark.parametrize(("added", "last"), [("mine", "T1: Do T1"), ("mine t1.txt", "mine")])
def test_a_commit_that_the_user_makes_at_the_same_moment_stands(box, added, last):
    box.plan(task("T1"))
    mine = f"unset GIT_INDEX_FILE; touch mine; git add {added}; git commit -qm mine"
    wrapper = box.side / "bin/git"
    wrapper.write_text(
        f'#!/bin/sh\n[ "$3" != commit-tree -o -f mine ] || ({mine}) < /dev/null\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    wrapper.chmod(0o755)
    box.run("--commit")
    assert box.git("log", "-1", "--format=%s") == f"{last}\n"
    assert box.git("ls-tree", "--name-only", "HEAD") == "README.md\nmine\nt1.txt\n"
    assert box.git("status", "--short", "mine", "t1.txt") == ""


def test_commit_command_is_handed_the_files(box):
    command = 'cat > "$SIDE/list"; git add -- "$@"; git commit -qm "$PLANWAVE_COMMIT_MESSAGE"'
    box.write("planwave.toml", f"commit_command = '{command}'\n")
    box.plan(task("T1", "."))
    box.script("T1", "touch 'a b' '$(c)'; report")
    box.run("--commit")
    assert (box.side / "list").read_text() == "$(c)\na b\n"
    assert box.git("show", "--format=%s", "--name-only") == "T1: Do T1\n\n$(c)\na b\n"


def test_the_first_commit_of_a_project(bare_folder):
    bare_folder.plan(task("T1"))
    assert "needs a git repository" in bare_folder.run("--commit", expect=2).stderr
    bare_folder.git("init", "-q")
    bare_folder.run("--commit")
    assert bare_folder.git("ls-tree", "--name-only", "HEAD") == "t1.txt\n"


def test_the_users_edits_in_the_same_file_stay_out_of_the_commit(box):
    box.write("list", "".join(f"{n}\n" for n in range(9)))
    box.commit()
    box.sh("sed -i s/0/mine/ list")
    box.plan(task("T1", "t1.txt, list"))
    box.script("T1", "work; echo 'agent  ' >> list; report")
    hook(box, "sed -i 's/ *$//' list; git add list")
    box.run("--commit")
    assert box.git("show", "HEAD:list").split("\n") == [*"012345678", "agent", ""]
    assert box.read("list").split("\n") == ["mine", *"12345678", "agent", ""]
    assert box.git("status", "--short", "--untracked-files=no") == " M list\n"


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ("echo mine >> README.md", "cannot be told from it in README.md"),
        ("echo x > README.md; git add .; echo hello > README.md", "staged edits in README.md"),
    ],
)
def test_a_commit_that_cannot_be_whole_is_not_made(box, edit, why):
    box.sh(edit)
    box.plan(task("T1", "t1.txt, README.md"))
    box.script("T1", "work; echo agent >> README.md; report")
    before = box.git("log"), box.git("ls-files", "--stage")
    assert why in box.run("--commit").stdout
    assert (box.git("log"), box.git("ls-files", "--stage")) == before
    assert box.read("README.md").endswith("agent\n")


@pytest.mark.parametrize("options", [[], ["--in-place"]], ids=["isolated", "in place"])
def test_hooks_meet_no_unfinished_edit_and_not_the_users_stash(box, options):
    box.sh("echo old >> README.md; git stash -q; echo draft >> README.md; touch untracked")
    box.plan(task("T1"))
    wreck = 'cd "$(dirname "$0")/../.."; git status -s > "$SIDE/seen"; git stash clear'
    hook(box, f"{wreck}; git checkout -q .; git clean -fdq")
    box.run("--commit", *options)
    assert (box.side / "seen").read_text() == "A  t1.txt\n"
    assert box.read("README.md") == "hello\ndraft\n" and box.exists("untracked")
    assert box.git("stash", "list") and committed(box) == ["t1.txt"]


FORMATTERS = {
    "and stages": "sed -i s/T1/tidy/ t1.txt; git add t1.txt",
    "and does not stage": "sed -i s/T1/tidy/ t1.txt",
    "and fails": "grep -q tidy t1.txt || { sed -i s/T1/tidy/ t1.txt; exit 1; }",
    "only the index": "git update-index --cacheinfo "
    "100644,$(echo tidy | git hash-object -w --stdin),t1.txt",
}


@pytest.mark.parametrize(
    ("formatter", "options"),
    [*((each, []) for each in FORMATTERS), ("and fails", ["--in-place"])],
)
def test_what_a_hook_reformats_is_checked_committed_and_landed(box, formatter, options):
    box.plan(task("T1", check_command='cat t1.txt >> "$SIDE/checked"'))
    hook(box, FORMATTERS[formatter])
    box.run("--commit", *options)
    assert box.git("show", "HEAD:t1.txt") == box.read("t1.txt") == "tidy\n"
    assert (box.side / "checked").read_text().split() == ["T1", "tidy"]
    assert box.git("status", "--short", "t1.txt") == ""


def test_what_a_hook_does_to_other_files_is_named_and_left_out(box):
    box.plan(task("T1"))
    hook(box, "echo more >> README.md; git add README.md")
    assert "a hook also changed README.md, which is left out" in box.run("--commit").stdout
    assert (committed(box), box.read("README.md")) == (["t1.txt"], "hello\n")


def test_hooks_find_the_settings_the_branch_and_the_installed_tools(box):
    box.write(".gitignore", "tools/\n.husky/_/\n")
    hook(
        box,
        'echo "Branch: $(git branch --show-current) $(git config own.key)" >> "$1"',
        "x",
        "tools",
    )
    hook(
        box,
        'test -z "$(git ls-files -o --exclude-standard)" && tools/x "$1"',
        "commit-msg",
        ".husky",
    )
    hook(box, 'exec "$(dirname "$0")/../commit-msg" "$@"', "commit-msg", ".husky/_")
    box.commit()
    box.sh("git config core.hooksPath .husky/_; git config own.key set; git switch -qc topic")
    box.plan(task("T1"))
    box.run("--commit")
    assert box.git("log", "-1", "--format=%B") == "T1: Do T1\n\nDid T1.\nBranch: topic set\n\n"


def test_the_last_hook_runs_once_for_the_real_commit(box):
    box.plan(task("T1"))
    hook(box, 'touch "$SIDE/first"')
    own = "git -c core.hooksPath=/dev/null commit -qm own --allow-empty"
    hook(box, f'git rev-parse HEAD >> "$SIDE/seen"; {own}', "post-commit")
    assert "the post-commit hook's own commit is left out" in box.run("--commit").stdout
    assert (box.side / "seen").read_text() == box.git("rev-parse", "HEAD")
    assert (box.side / "first").exists()


def test_a_commit_is_signed_if_the_settings_say_so(box):
    signer = box.side / "bin/signer"
    said = "[GNUPG:] BEGIN_SIGNING\\n[GNUPG:] SIG_CREATED D\\n"
    signer.write_text(f"#!/bin/sh\ncat > /dev/null; printf '{said}' >&2; echo signed\n")
    signer.chmod(0o755)
    box.sh("git config gpg.program signer; git config commit.gpgSign true")
    box.plan(task("T1"))
    box.run("--commit")
    assert "gpgsig signed" in box.git("cat-file", "commit", "HEAD")


def test_a_slow_hook_holds_up_no_other_task(box):
    box.plan(task("T1"), task("T2"), task("T3", after="T2"))
    wait = 'for _ in $(seq 3000); do [ -e "$SIDE/third" ] && exit; sleep 0.02; done; exit 1'
    hook(box, f'[ -e t1.txt -a ! -e "$SIDE/hook" ] || exit 0; touch "$SIDE/hook"; {wait}')
    box.script("T2", "await hook; work; report")
    box.script("T3", "signal third; work; report")
    box.run("--commit")
    assert box.git("log", "--reverse", "--format=%s").split("\n")[1] == "T2: Do T2"
    assert box.git("status", "--short", "t1.txt", "t2.txt", "t3.txt") == ""


def test_an_index_that_is_locked_for_a_moment(box):
    box.plan(task("T1"))
    lock = box.write(".git/index.lock", "")
    run = box.start_run("--commit")
    wait_until(lambda: "T1" in box.git("log", "-1"))
    lock.unlink()
    box.finish(run)
    assert box.git("status", "--short", "t1.txt") == ""


@pytest.mark.parametrize("harm", ["true", "git checkout -q README.md"])
def test_unfinished_edits_are_saved_before_a_commit_command(box, harm):
    box.write("planwave.toml", f"commit_command = '{harm}; git add \"$@\"; git commit -qm own'\n")
    box.sh("echo draft >> README.md")
    box.plan(task("T1"))
    said = box.run("--commit").stdout
    saved = list(box.root.glob(".planwave/runs/1/T1/1/unfinished-*.diff"))
    assert bool(saved) == (harm != "true") == ("README.md changed during commit_command" in said)
    for patch in saved:
        box.git("apply", patch)
    assert box.read("README.md") == "hello\ndraft\n"
