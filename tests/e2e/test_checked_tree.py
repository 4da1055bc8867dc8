"""What is checked is what lands."""

import os

import pytest

from support import task

LEANINGS = {
    "an ignored file": ("mkdir out; touch out/x", "test -f out/x"),
    "a fixture named like a cache": (
        "mkdir -p src/node_modules; touch src/node_modules/x",
        "test -f src/node_modules/x",
    ),
    "the plan's copy": ("echo Decided >> plan.md", "grep -qx Decided plan.md"),
    "a new file's mode": ("chmod 600 src/new", "find src/new -perm 600 | grep ."),
    "an old file's mode": ("chmod 600 src/old", "find src/old -perm 600 | grep ."),
    "its own index": ("git rm -q --cached src/old", "! git ls-files src/old | grep ."),
    "a repository inside": ("git init -q src", "test -d src/.git"),
    "an empty folder": ("mkdir src/empty", "test -d src/empty"),
}


@pytest.fixture
def box(box):
    box.write(".gitignore", "out/\n")
    box.write("src/old", "old  \n")
    box.commit()
    return box


def test_a_check_cannot_lean_on_what_does_not_land(box):
    names = {f"T{number}": name for number, name in enumerate(LEANINGS, 1)}
    box.plan(*(task(key, "src/", check_command=LEANINGS[name][1]) for key, name in names.items()))
    for key, name in names.items():
        box.script(key, f"touch src/new; {LEANINGS[name][0]}; {LEANINGS[name][1]}; report")
    box.run("--retries", "0", expect=1)
    errors = {names[key]: row.get("error", "") for key, row in box.rows().items()}
    assert [name for name, error in errors.items() if "` exited 1" not in error] == []
    assert "so they were removed: out/x" in errors["an ignored file"]


@pytest.mark.parametrize(("kept", "code"), [("[]", 1), ('["out/"]', 0)])
def test_a_check_finds_what_an_earlier_check_built_only_if_the_settings_keep_it(box, kept, code):
    box.write("planwave.toml", f"keep_ignored = {kept}")
    box.plan(task("T1", check_command="test -e out/x || { mkdir out; touch out/x; exit 1; }"))
    box.run(expect=code)
    assert box.rows()["T1"]["attempts"] == 2


@pytest.mark.parametrize(("edit", "installs"), [("true", 1), ("echo x > deps/a", 3)])
def test_what_setup_installed_stays_unless_it_was_changed(box, edit, installs):
    box.write(".gitignore", "deps/\n")
    box.plan(task("T1", check_command="test ! -s deps/a -a ! -e deps/b"), task("T2", after="T1"))
    box.script("T1", f"touch deps/b; {edit}; work; report")
    setup = '[ -d deps ] || { mkdir deps; touch deps/a; echo >> "$SIDE/installs"; }'
    box.run("--setup", setup, "--retries", "0")
    assert (box.side / "installs").read_text() == "\n" * installs


def installer(box, name, script):
    """Stand in for a package manager, and count its runs."""
    program = box.side / "bin" / name
    program.write_text(f'#!/bin/sh\necho >> "$SIDE/setups"\n{script}\n')
    program.chmod(0o755)


@pytest.mark.parametrize(
    ("setup", "manifest", "changed", "runs"),
    [
        ("npm ci", "{}", "src/new", 1),
        ("(cd . && npm install --no-audit)", '{"scripts": {"prepare": "husky"}}', "src/new", 1),
        ("npm ci", "{}", "src/fix.patch", 2),
        ("npm ci", '{"scripts": {"postinstall": "generate"}}', "src/new", 2),
        ("npm ci", '{"dependencies": {"own": "file:src"}}', "src/new", 2),
        ("npm run generate", "{}", "src/new", 2),
    ],
)
def test_setup_runs_again_only_when_it_may_give_something_else(box, setup, manifest, changed, runs):
    box.write(".gitignore", "node_modules/\n")
    box.write("package.json", manifest)
    installer(box, "npm", "mkdir -p node_modules; touch node_modules/a")
    box.plan(task("T1", "src/", check_command="true"))
    box.script("T1", f"mkdir node_modules/.cache; touch node_modules/.cache/a {changed}; report")
    box.run("--setup", setup)
    assert (box.side / "setups").read_text() == "\n" * runs


@pytest.mark.parametrize(("recorded", "runs"), [("own.pth", 1), ("own.py", 2)])
def test_a_package_that_was_copied_from_the_source_is_installed_again(box, recorded, runs):
    box.write(".gitignore", ".venv/\n")
    info = ".venv/lib/python3/site-packages/own-1.dist-info"
    installer(
        box,
        "pip",
        f"""mkdir -p {info}; touch .venv/pyvenv.cfg; echo {recorded},, > {info}/RECORD
        echo '{{"url": "file:///own"}}' > {info}/direct_url.json""",
    )
    box.plan(task("T1", check_command="true"))
    box.run("--setup", "pip install .")
    assert (box.side / "setups").read_text() == "\n" * runs


INSTALL = "[ -d node_modules ] || { mkdir node_modules; echo sound > node_modules/a; }"


@pytest.mark.parametrize(
    "edit", ["echo patched >> node_modules/a", "echo patched > node_modules/b"]
)
def test_a_check_cannot_lean_on_changes_to_installed_packages(box, edit):
    box.write(".gitignore", "node_modules/\n")
    box.plan(task("T1", check_command="grep -r patched node_modules"))
    box.script("T1", f"{edit}; work; report")
    box.run("--setup", INSTALL, "--retries", "0", expect=1)
    assert "removed: the changes in node_modules" in box.rows()["T1"]["error"]
    box.write("planwave.toml", 'keep_ignored = ["node_modules/**"]')
    box.run("--setup", INSTALL, "--retries", "0")


def test_a_later_run_does_not_get_the_packages_that_an_agent_changed(box):
    box.write(".gitignore", "node_modules/\n")
    box.plan(task("T1"), task("T2", check_command="grep sound node_modules/a"))
    box.script("T1", "echo patched > node_modules/a; work; report")
    box.run("T1", "--setup", INSTALL)
    box.run("--setup", INSTALL, "--retries", "0")


def test_generated_code_follows_the_change(box):
    box.plan(task("T1", "src/old", check_command="cmp src/old out/client"))
    box.script("T1", "echo new > src/old; report")
    box.run("--setup", "mkdir -p out; cp src/old out/client", "--retries", "0")


@pytest.mark.parametrize("then", ["true", "exit 1"], ids=["quietly", "and fails"])
def test_what_a_check_reformats_is_checked_again_and_lands(box, then):
    formatter = f"""! grep -q ' $' src/* || {{ sed -i 's/ *$//' src/*; {then}; }}"""
    box.plan(task("T1", "src/", check_command=f'echo >> "$SIDE/checks"; {formatter}'))
    box.script("T1", "echo 'new  ' > src/new; report")
    box.run("--retries", "0")
    assert (box.read("src/new"), box.read("src/old")) == ("new\n", "old\n")
    assert (box.side / "checks").read_text() == "\n\n"
    assert box.task("T1").files == "`src/new`, `src/old`"


@pytest.mark.parametrize(
    ("touches", "error"),
    [("t1.txt", "rewrote src/old, which this task may not change"), (".", "src/old each time")],
)
def test_a_rewrite_that_cannot_land_fails_the_check(box, touches, error):
    box.plan(task("T1", touches, check_command="echo again >> src/old"))
    box.run("--retries", "0", expect=1)
    assert error in box.rows()["T1"]["error"]
    assert "again" not in box.planwave("diff", "plan.md", "T1").stdout


def test_a_check_may_write_to_untracked_files(box):
    box.write("dev.db", "mine\n")
    box.plan(task("T1", ".", check_command="echo row | tee -a dev.db t1.txt report.xml"))
    box.run("--retries", "0")
    assert (box.read("dev.db"), box.read("t1.txt")) == ("mine\n", "T1\n")
    assert not box.exists("report.xml")


def test_a_lock_file_that_setup_refreshes_lands_with_its_manifest(box):
    box.sh("echo old | tee package.json package-lock.json")
    box.plan(task("T1", "package.json"))
    box.script("T1", "echo new > package.json; report")
    box.run("--setup", "cp package.json package-lock.json", "--verify", "true")
    assert box.read("package-lock.json") == "new\n"


def test_checks_run_again_on_work_that_another_plan_landed_meanwhile(box):
    meet = 'cd "$SIDE"; touch $PLANWAVE_TASK_ID; until [ -e T1 -a -e T2 ]; do sleep 0.02; done'
    check = f"[ ! -e t1.txt -o ! -e t2.txt ] && {{ {meet}; }}"
    box.plan(task("T1", check_command=check))
    box.write("other/plan.md", task("T2", check_command=check))
    runs = [box.start_run("--retries", "0", plan=each) for each in ("plan.md", "other/plan.md")]
    assert sorted(box.finish(run, None).returncode for run in runs) == [0, 1]


@pytest.mark.parametrize(("edited", "checks"), [("list", 2), ("README.md", 1)])
def test_checks_run_again_only_if_the_user_edits_a_file_of_the_change(box, edited, checks):
    box.write("list", "".join(f"{n}\n" for n in range(9)))
    edit = f'sed -i "1s/.*/mine/" "$PLANWAVE_ROOT/{edited}"'
    box.plan(task("T1", "list", check_command=f'echo >> "$SIDE/checks"; {edit}'))
    box.script("T1", "echo agent >> list; report")
    box.run()
    assert (box.side / "checks").read_text() == "\n" * checks


def test_a_rename_that_changes_only_the_case(box):
    box.git("config", "core.ignorecase", "true")
    box.plan(task("T1", "src/"), task("T2", after="T1", check_command="ls src | grep -x Old"))
    box.script("T1", "mv src/old src/Old; report")
    box.run("--retries", "0")
    assert os.listdir(box.root / "src") == ["Old"]


def test_a_link_to_the_workspace_lands_as_a_relative_one(box):
    box.plan(task("T1", "src/"))
    box.script("T1", 'ln -s "$PWD/README.md" src/link; report')
    box.run()
    assert os.readlink(box.root / "src/link") == "../README.md"


def test_tracked_bytecode_can_be_removed(box):
    box.write("src/old.pyc", "x")
    box.commit()
    box.plan(task("T1", "src/"))
    box.script("T1", "rm src/old.pyc; report Removed src/")
    box.run()
    assert not box.exists("src/old.pyc")


def test_an_edit_to_the_project_itself_is_named_in_the_summary(box):
    box.plan(task("T1"))
    box.script("T1", 'echo T1 > "$PLANWAVE_ROOT/t1.txt"; report')
    box.run(expect=1)
    assert "not in the agent's workspace: t1.txt" in box.rows()["T1"]["notes"][0]
    assert "not in the agent's workspace: t1.txt" in box.prompt("T1", 2)
