"""Repositories and plans that are out of the ordinary."""

import shutil

import pytest

from support import plan_of, task


def test_a_submodule_is_readable_and_edits_in_it_land(box):
    box.sh(
        """git init -q "$SIDE/lib"; (cd "$SIDE/lib"; echo one > a; echo '*.o' > .gitignore
        git add -A; git commit -qm one); git submodule add -q "$SIDE/lib" lib; git commit -qm lib
        echo two >> lib/a; touch lib/junk.o"""
    )
    box.plan(task("T1", "lib/"), task("T2", after="T1", check_command="test -f lib/b"))
    box.script("T1", "test ! -e lib/junk.o; echo three >> lib/a; touch lib/b lib/b.o; report")
    before = box.git_folder()
    box.run("--retries", "0")
    assert box.git_folder() == before
    assert box.git("-C", "lib", "status", "--short") == " M a\n?? b\n"
    assert box.read("lib/a") == "one\ntwo\nthree\n"


def test_a_repository_that_an_agent_creates_lands_as_files(box):
    box.plan(task("T1", "app"), task("T2", "app", after="T1"))
    box.script("T1", "git init -q app; echo x > app/main; report")
    box.script("T2", "echo y >> app/main; touch app/new; report")
    box.run("--retries", "0")
    assert box.read("app/main") == "x\ny\n"
    assert box.exists("app/new")
    assert not box.exists("app/.git")


@pytest.mark.parametrize(
    "rule",
    [
        "git config core.autocrlf true; git add -A; git commit -qm a",
        "git add -A; git commit -qm a; echo '* text=auto' > .gitattributes",
    ],
    ids=["autocrlf", "committed with crlf"],
)
def test_line_ends_are_kept(box, rule):
    box.write("a.txt", "one\r\n")
    box.sh(rule)
    box.plan(task("T1", "a.txt"))
    box.script("T1", r"test $(wc -c < a.txt) = 5; printf 'two\r\n' >> a.txt; report")
    box.run()
    assert (box.read("a.txt"), box.calls()) == ("one\r\ntwo\r\n", ["T1"])


def test_the_repositorys_own_filters_and_excludes_apply(box):
    box.sh(
        """for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done
        echo '*.secret filter=rot' > .git/info/attributes; echo scratch >> .git/info/exclude
        echo '*.swp' > ~/ignore; git config --global core.excludesFile '~/ignore'
        echo hello > a.secret; git add -A; git commit -qm secret"""
    )
    box.plan(task("T1", "a.secret"))
    box.script("T1", "grep hello a.secret; echo world >> a.secret; touch scratch a.swp; report")
    box.run()
    assert box.read("a.secret") == "hello\nworld\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_git_lfs(box):
    box.sh("git lfs install --local; git lfs track '*.bin'; echo large > a.bin")
    box.commit()
    box.plan(task("T1", "*.bin"))
    box.script("T1", "grep large a.bin; echo larger >> a.bin; echo new > b.bin; report")
    box.run("--commit")
    assert (box.read("a.bin"), box.read("b.bin")) == ("large\nlarger\n", "new\n")
    assert box.git("show", "HEAD:b.bin").startswith("version ")
    box.sh("git lfs fsck")


def test_a_sparse_checkout_is_refused_with_a_way_round(box):
    box.write("hidden/a", "a")
    box.commit()
    box.git("sparse-checkout", "set", "shown")
    box.plan(task("T1"))
    assert "--in-place" in box.run(expect=2).stderr
    box.run("--in-place")
    assert box.task("T1").files == "`t1.txt`"


def test_a_linked_worktree_as_the_root(box):
    linked = box.side / "linked"
    box.git("worktree", "add", "-q", linked)
    (linked / "plan.md").write_text(plan_of(task("T1")))
    before = box.git_folder()
    box.run(cwd=linked)
    assert (linked / "t1.txt").exists()
    assert (box.exists("t1.txt"), box.git_folder()) == (False, before)


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edits_hidden_from_git_are_seen_and_kept(box, flag):
    box.sh(f"git update-index {flag} README.md; echo local >> README.md")
    box.plan(task("T1", "README.md"))
    box.script("T1", "grep local README.md; echo agent >> README.md; report")
    box.run("--retries", "0")
    assert box.read("README.md") == "hello\nlocal\nagent\n"


@pytest.mark.parametrize(
    "oddity",
    [
        "git update-index --split-index",
        "git switch -q --detach",
        "git config status.showUntrackedFiles no; git config diff.renames copies",
        "touch later; git add -N later",
        "git switch -qc b; echo b > c; git add c; git commit -qm b; git switch -q main;"
        "echo m > c; git add c; git commit -qm m; git merge b || true",
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm one",
        'git commit -qm two --allow-empty; git clone -q --depth 1 "file://$PWD" "$SIDE/c";'
        'rm -rf .git; mv "$SIDE/c/.git" .',
    ],
    ids=["split index", "detached", "config", "intent to add", "mid-merge", "sha256", "shallow"],
)
def test_other_states_of_git(box, oddity):
    box.sh(oddity)
    box.plan(task("T1", "t1.txt, README.md"))
    box.script("T1", "git log > /dev/null; work; echo more >> README.md; report")
    before = box.git_folder()
    box.run("--retries", "0")
    assert (box.read("README.md"), box.git_folder()) == ("hello\nmore\n", before)


@pytest.mark.parametrize("where", ["ignored", "outside", "linked"])
def test_a_plan_that_is_not_in_the_repository(box, where):
    box.write(".gitignore", "private/\n")
    plan = box.root / "private/plan.md" if where == "ignored" else box.side / "plan.md"
    plan.parent.mkdir(exist_ok=True)
    plan.write_text(plan_of(task("T1")))
    if where == "linked":
        (box.root / "plan.md").symlink_to(plan)
    box.run(plan="plan.md" if where == "linked" else plan)
    assert "- **status**: Completed" in plan.read_text()
    assert plan.with_name("plan_execution_summary.json").exists()


def test_a_root_with_spaces_colons_and_quotes(box):
    box.root = box.root.rename(box.root.with_name("my: 'pro\"ject' é"))
    box.plan(task("T1"))
    box.script("T1", "git log > /dev/null; work; report")
    box.run("--retries", "0")
    assert box.exists("t1.txt")


def test_what_a_clean_filter_hides_is_kept(box):
    box.sh(
        "git config filter.strip.clean 'sed /LOCAL/d'; echo '*.txt filter=strip' > .gitattributes"
    )
    box.write("t1.txt", "a\nLOCAL mine\n")
    box.plan(task("T1"))
    assert "your own copies are kept" in box.run().stdout
    assert box.read(f"{box.rows()['T1']['logs']}/replaced/t1.txt") == "a\nLOCAL mine\n"


def test_a_tracked_file_with_a_caches_name_lands_if_it_is_reported(box):
    box.write("vendor/node_modules/x.js", "old")
    box.commit()
    box.plan(task("T1", "vendor/"))
    box.script("T1", "echo new > vendor/node_modules/x.js; report did vendor/node_modules/x.js")
    box.run()
    assert box.read("vendor/node_modules/x.js") == "new\n"


def test_files_that_a_task_makes_ignored_stop_counting(box):
    box.write("out/built", "old")
    box.plan(task("T1", ".gitignore"), task("T2", after="T1"))
    box.script("T1", "echo out > .gitignore; report")
    box.script("T2", "mkdir -p out; echo new > out/built; work; report")
    box.run("--retries", "0")
    assert box.read("out/built") == "old"


def test_moving_a_detached_head_away_is_a_switch(box):
    box.sh("git commit -qm two --allow-empty; git switch -q --detach")
    box.plan(task("T1"))
    box.script("T1", 'work; report; git -C "$PLANWAVE_ROOT" checkout -q HEAD~1')
    assert "HEAD has moved off it" in box.run(expect=1).stdout
    assert not box.exists("t1.txt")


def test_the_user_may_prune_objects_during_a_run(box):
    box.sh("echo staged > file; touch -t 202001010000 file; git add file")
    box.plan(task("T1", check_command="rm file"), task("T2", after="T1"))
    prune = 'cd "$PLANWAVE_ROOT"; git rm -q --cached file; git prune'
    box.script("T1", f"work; report; {prune}")
    box.script("T2", "grep -q staged file; work; report")
    box.run("--retries", "0")


def test_an_edit_in_a_tracked_cache_passes_no_check_and_is_kept(box):
    box.write("dist/node_modules/p.js", "old\n")
    box.commit()
    box.plan(task("T1", "dist/**", check_command="grep -q new dist/node_modules/p.js"))
    box.script("T1", "echo new | tee dist/a.js > dist/node_modules/p.js; report")
    box.run("--retries", "0", expect=1)
    row = box.rows()["T1"]
    assert "dist/node_modules/p.js" in row["notes"][0]
    assert box.read(f"{row['logs']}/ignored/dist/node_modules/p.js") == "new\n"


def test_a_file_that_git_refuses_does_not_lose_the_rest_of_the_diff(box):
    box.write(".gitattributes", "*.rc working-tree-encoding=UTF-16\n")
    box.plan(task("T1", "src/**"))
    box.script("T1", "mkdir src; echo odd! | tee src/a.txt src/b.rc > src/c.txt; report")
    box.run("--retries", "0", expect=1)
    assert box.rows()["T1"]["error"].startswith("git cannot record src/b.rc")
    assert box.planwave("diff", "plan.md", "T1").stdout.count("+odd!") == 2


def test_a_new_script_can_be_run_where_git_ignores_modes(box):
    box.git("config", "core.filemode", "false")
    box.plan(task("T1", "go"), task("T2", after="T1", check_command="./go"))
    box.script("T1", "echo true > go; chmod +x go; report")
    box.run("--retries", "0")
    assert box.tree()["go"] == (b"true\n", True)
