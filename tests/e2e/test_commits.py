"""--commit: whole commits of a task's change alone, with hooks that meet nothing unfinished."""

import shutil
import sys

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
    log = ".planwave/runs/1/T1/1/commit.log"
    assert f"not committed, as the commit exited 1 (see {log}): not today" in box.task("T1").log
    assert box.read(log) == "not today\n"
    assert "uncommitted edits" not in box.task("T1").log


def test_a_refusal_shows_the_error_and_not_the_end_of_its_stack(box):
    box.plan(task("T1"))
    hook(box, "seq 500; echo 'TypeError: x is no function'; seq -f '    at f (a.js:%g)' 500; false")
    box.run("--commit")
    assert "TypeError: x is no function" in box.task("T1").log


def test_a_refusal_points_to_settings_that_are_not_committed(box):
    box.write("package.json", "{}")
    box.commit()
    box.sh("echo lint-staged > package.json; echo draft >> README.md")
    box.plan(task("T1"))
    hook(box, "grep lint-staged package.json")
    assert "uncommitted edits in package.json; if they need" in box.run("--commit").stdout


NO_T1 = "! git diff --cached | grep -qx +T1"


@pytest.mark.parametrize("by", ["hook", "commit_command"])
def test_a_task_is_not_committed_without_the_work_that_it_builds_on(box, by):
    if by == "commit_command":
        command = '[ "$1" != t1.txt ] && git add "$@" && git commit -qm own'
        box.write("planwave.toml", f"commit_command = '{command}'\n")
    else:
        hook(box, NO_T1)
    box.plan(task("T1"), task("T2", "", after="T1"), task("T3", after="T2"), task("T4"))
    box.script("T2", "report")
    box.run("--commit")
    assert box.git("ls-tree", "--name-only", "HEAD") == "README.md\nt4.txt\n"
    assert "not committed, as it builds on T1, whose work is not" in box.task("T3").log


@pytest.mark.parametrize(
    ("first", "then", "is_committed"),
    [
        (["--commit"], "true", False),
        (["--commit"], "git add t1.txt; git commit -qnm mine", True),
        (["--commit"], "echo mended > t1.txt; git add t1.txt; git commit -qm mine", True),
        ([], "true", True),
    ],
    ids=["refused", "committed since", "mended and committed", "never asked for"],
)
def test_a_refusal_in_an_earlier_run_counts_until_the_user_commits(box, first, then, is_committed):
    hook(box, NO_T1)
    box.plan(task("T1"), task("T2", after="T1"))
    box.run("T1", *first)
    box.sh(then)
    box.run("--commit")
    assert (committed(box) == ["t2.txt"]) == is_committed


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


@pytest.mark.parametrize("then", ["true", "exit 1"], ids=["quietly", "and fails"])
def test_a_file_that_a_hook_creates_and_stages_is_committed_or_named(box, then):
    box.plan(task("T1", "t1.txt, api/"))
    made = "mkdir api; touch api/made api/unstaged other; git add api/made other"
    hook(box, f"[ -e api/made ] || {{ {made}; {then}; }}")
    assert "a hook also changed other, which is left out" in box.run("--commit").stdout
    assert committed(box) == ["api/made", "t1.txt"]
    assert sorted(box.tree()) == ["README.md", "api/made", "t1.txt"]


def test_of_ignored_files_hooks_get_only_copies_of_tools_and_included_files(box):
    box.write(".gitignore", "drafts/\n*.txt.bak\n.env\nnode_modules/\n")
    box.write(".worktreeinclude", ".env\n")
    box.commit()
    for name in ("drafts/a", "a.txt.bak", ".env", "node_modules/x/a", "node_modules/.cache/a"):
        box.write(name, "mine\n")
    box.plan(task("T1"), task("T2", after="T1"))
    found = "$(find -L . -name .git -prune -o -type f -exec grep -l mine {} + | sort)"
    wreck = 'for file in $found; do echo hook > "$file"; done; echo mine > node_modules/x/new'
    hook(box, f'found={found}; echo $found >> "$SIDE/seen"; {wreck}')
    before = box.tree()
    box.run("--commit")
    assert (box.side / "seen").read_text() == "./.env ./node_modules/x/a\n" * 2
    assert box.tree().items() >= before.items() and not box.exists("node_modules/x/new")


def test_the_copy_of_the_tools_follows_the_users_and_is_made_once(box):
    box.write(".gitignore", "node_modules/\n")
    box.commit()
    box.sh("mkdir node_modules; cd node_modules; echo old | tee changed gone same")
    box.plan(task("T1"), task("T2", after="T1"))
    upgrade = 'cd "$PLANWAVE_ROOT/node_modules"; rm gone; echo new > changed'
    box.script("T2", f"({upgrade}); work; report")
    same = 'ln -f node_modules/same "$SIDE/same.$(git rev-list --count HEAD)"'
    hook(box, f'echo $(cat node_modules/*) >> "$SIDE/seen"; {same}')
    box.run("--commit")
    assert (box.side / "seen").read_text() == "old old old\nnew old\n"
    first, second = box.side.glob("same.*")
    assert first.samefile(second)


@pytest.mark.parametrize("link", ["../lib", "$PWD/lib"], ids=["relative", "absolute"])
def test_a_link_among_the_packages_leads_to_the_commits_source(box, link):
    box.write(".gitignore", "node_modules/\n")
    box.write("lib/a", "done\n")
    box.commit()
    box.sh(f'mkdir node_modules; ln -s "{link}" node_modules/lib; echo half >> lib/a')
    box.plan(task("T1"))
    hook(box, 'cat node_modules/lib/a > "$SIDE/seen"')
    box.run("--commit")
    assert (box.side / "seen").read_text() == "done\n"


@pytest.mark.parametrize("place", ["in the project", "linked"])
def test_hooks_have_a_virtual_environment_of_their_own(box, place):
    box.write(".gitignore", ".venv\n" * (place == "linked"))  # or else it ignores itself
    box.write("src/lib.py", "print('done')\n")
    box.commit()
    venv = box.side / "venv" if place == "linked" else box.root / ".venv"
    box.sh(f"uv venv -q -p '{sys.executable}' {venv}; [ -e .venv ] || ln -s {venv} .venv")
    (site,) = venv.glob("lib/*/site-packages")
    (site / "lib.pth").write_text(f"{box.root}/src\n")
    (venv / "bin/tool").write_text(f"#!{venv}/bin/python -B\nimport lib\n")
    (venv / "bin/tool").chmod(0o755)
    box.write("src/lib.py", "print('half')\n")
    box.env["VIRTUAL_ENV"] = f"{box.root}/.venv"
    box.env["PATH"] = f"{box.root}/.venv/bin:{box.env['PATH']}"
    box.plan(task("T1"))
    repoint = 'for file in "$VIRTUAL_ENV"/lib/*/*/lib.pth; do echo "$PWD/src" > "$file"; done'
    hook(box, f'{{ tool; .venv/bin/tool; }} > "$SIDE/seen"; {repoint}')
    box.run("--commit")
    assert (box.side / "seen").read_text() == "done\ndone\n"
    assert box.sh("tool") == "half\n" and committed(box) == ["t1.txt"]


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
