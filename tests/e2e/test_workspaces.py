import json
import shutil
import sys

import pytest

from support import Sandbox, inferred, task


def test_workspaces_are_reused_and_keep_only_what_is_installed(box):
    box.write(".gitignore", "env/\nbuild/\n")
    box.plan(task("T1", check_command="mkdir junk"), task("T2", after="T1"))
    made = "mkdir env build node_modules; touch env/pyvenv.cfg build/x node_modules/x"
    box.script("T1", f'pwd > "$SIDE/first"; {made}; work; rm -rf .git; report')
    box.script(
        "T2",
        """pwd > "$SIDE/second"; test -d env -a -f node_modules/x -a ! -e junk -a ! -e build
        echo more >> t1.txt; git diff --name-only > "$SIDE/diff"; git checkout -q .
        work; report""",
    )
    box.run("--retries", "0")
    workspace = (box.side / "first").read_text()
    assert workspace == (box.side / "second").read_text()
    assert workspace.startswith(box.env["XDG_CACHE_HOME"])
    assert (box.side / "diff").read_text() == "t1.txt\n"


def test_a_check_does_not_run_the_bytecode_of_an_older_version(box):
    box.plan(task("T1", "lib.py", check_command="python3 -c 'import lib; assert lib.ok'"))
    write = "echo 'ok = {}' > lib.py; touch -t 202001010000 lib.py"
    box.script("T1", f"{write.format(1)}; python3 -c 'import lib'; {write.format(0)}; report")
    box.run("--retries", "0", expect=1)
    assert box.rows()["T1"]["error"].endswith("exited 1")


def test_a_project_with_no_commit(tmp_path):
    box = Sandbox(tmp_path)
    box.plan(task("T1"))
    box.run()
    assert box.exists("t1.txt")


def test_what_setup_does_is_no_part_of_the_change(box):
    box.write("notes", "".join(f"{n}\n" for n in range(9)))
    box.plan(task("T1", "notes"))
    box.script(
        "T1",
        """test -z "$(git status --short)"; test -f generated
        { echo agent; cat notes; } > new; mv new notes; report""",
    )
    box.run("--setup", "touch generated; echo setup >> notes")
    assert not box.exists("generated")
    assert box.read("notes").split() == ["agent", *"012345678"]


def test_setup_waits_for_its_file_and_a_failure_starts_no_agent(box):
    box.write("planwave.toml", "setup = 'echo broken; false'\nsetup_when = 't1.txt'\n")
    box.plan(task("T1"), task("T2", after="T1"))
    assert "| broken" in box.run(expect=1).stdout
    assert box.calls() == ["T1"]
    assert box.rows()["T2"]["error"] == "setup `echo broken; false` exited 1"


def test_setup_runs_again_when_another_task_has_changed_a_manifest(box):
    box.write(".gitignore", "installed\n")
    box.write("requirements.txt", "")
    box.plan(task("T1", "requirements.txt"), task("T2", check_command="grep -q new installed"))
    box.script("T1", "await began; echo new > requirements.txt; report")
    landed = 'wait_for test -s "$PLANWAVE_ROOT/requirements.txt"'
    box.script("T2", f"signal began; {landed}; work; report")
    box.run("--setup", "cp requirements.txt installed", "--retries", "0")


def test_a_lock_file_without_setup_is_pointed_out(box):
    box.write("package-lock.json", "{}")
    box.plan(task("T1"))
    assert "--setup 'npm ci'" in box.planwave("check", "plan.md").output


def test_worktreeinclude(box):
    box.write(".gitignore", ".env\nconf/\nother\nenv/\n")
    box.write(".worktreeinclude", ".env\nconf/*.json\nenv/\n")
    for name in (".env", "conf/a.json", "conf/b.txt", "other", "env/pyvenv.cfg"):
        box.write(name, "x")
    box.plan(task("T1"))
    present = "test -f .env -a -f conf/a.json -a ! -e conf/b.txt -a ! -e other -a ! -e env"
    box.script("T1", f"{present}; work; report")
    assert "env/ is not copied" in box.run().stdout
    assert box.task("T1").files == "`t1.txt`"


def test_the_environment_does_not_lead_back_to_the_project(box):
    box.env["PATH"] = f"{box.root}/.venv/bin:{box.env['PATH']}"
    box.env |= {"VIRTUAL_ENV": f"{box.root}/.venv", "PYTHONPATH": f"{box.root}/src:/elsewhere"}
    box.plan(task("T1", check_command='echo "$PATH|$VIRTUAL_ENV|$PYTHONPATH" > "$SIDE/seen"'))
    box.run()
    seen = (box.side / "seen").read_text()
    assert seen.endswith("||/elsewhere\n")
    assert str(box.root) not in seen


def assert_only_the_sound_task_lands(box, library, sound, broken, check, *arguments):
    box.plan(
        task("T1", library, check_command=check), task("T2", library, "T1", check_command=check)
    )
    box.script("T1", f"echo '{sound}' > {library}; report")
    box.script("T2", f"echo '{broken}' > {library}; report")
    box.run("--retries", "0", *arguments, expect=1)
    assert box.statuses() == {"T1": "Completed", "T2": "Failed"}
    assert box.rows()["T2"]["error"] == f"`{check}` exited 1"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_an_npm_workspace_checks_the_attempts_library(box):
    box.write(".gitignore", "node_modules\n")
    box.write("package.json", json.dumps({"private": True, "workspaces": ["packages/*"]}))
    box.write("packages/lib/package.json", json.dumps({"name": "lib", "version": "1.0.0"}))
    box.write("packages/lib/index.js", "exports.value = 0")
    box.write(
        "packages/app/package.json", json.dumps({"name": "app", "dependencies": {"lib": "*"}})
    )
    box.write("packages/app/test.js", 'process.exit(require("lib").value === 1 ? 0 : 1)')
    box.env |= {"npm_config_offline": "true", "npm_config_audit": "false"}
    box.sh("npm install")
    edits = ("exports.value = 1", "exports.value = 2")
    check = "node packages/app/test.js"
    assert_only_the_sound_task_lands(
        box, "packages/lib/index.js", *edits, check, "--setup", "npm ci"
    )


BACKEND = r"""
import os, zipfile

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name = "lib-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        wheel.writestr("lib.pth", os.path.abspath("src"))
        wheel.writestr("lib-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1\n")
        wheel.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("lib-1.dist-info/RECORD", "")
    return name
"""


@pytest.mark.parametrize("inside", [True, False], ids=["venv in the project", "venv elsewhere"])
def test_an_editable_install_checks_the_attempts_library(box, inside):
    # The project builds itself, so that installing it needs no network.
    build = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    box.write("pyproject.toml", f"[build-system]\n{build}\n")
    box.write("backend.py", BACKEND)
    box.write("src/lib.py", "value = 0")
    install = f"uv venv -q --allow-existing -p '{sys.executable}' {{0}}"
    install += " && uv pip install -q --offline -p {0} -e ."
    venv = box.root / ".venv" if inside else box.side / "venv"
    box.sh(install.format(venv))
    box.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{box.env['PATH']}"}
    box.sh("python3 -c 'import lib'")
    check = "python3 -Bc 'import lib; assert lib.value == 1'"
    setup = ["--setup", install.format(".venv")] * inside
    assert_only_the_sound_task_lands(box, "src/lib.py", "value = 1", "value = 2", check, *setup)


class TestInPlace:
    def test_outside_git(self, bare_folder):
        box = bare_folder
        box.plan(task("T1"), task("T2"))
        box.script("T1", "work; signal one; await two; report")
        box.script("T2", "work; signal two; await one; report")
        assert "not in a git repository, so agents work in place" in box.run().stdout
        assert (box.task("T1").files, box.task("T2").files) == ("`t1.txt`", "`t2.txt`")
        assert not box.exists(".git")

    def test_failed_edits_stay_and_count_towards_the_next_attempt(self, box):
        box.plan(task("T1", check_command='test -f "$SIDE/ok"'))
        box.script("T1", "echo same > t1.txt; report")
        before = box.git_folder()
        assert "its edits stay in your tree: t1.txt" in box.run("--in-place", expect=1).stdout
        assert "exited 1" in box.rows()["T1"]["error"]
        box.signal("ok")
        box.run("--in-place")
        assert box.task("T1").files == "`t1.txt`"
        assert box.git_folder() == before

    def test_a_stray_edit_fails_until_it_is_undone(self, box):
        box.plan(task("T1"))
        stray = "case $PLANWAVE_ATTEMPT in 1) touch stray;; 3) rm stray;; esac"
        box.script("T1", f"work; {stray}; report")
        box.run("--in-place", "--retries", "2")
        assert box.rows()["T1"]["attempts"] == 3

    def test_a_stray_edit_is_not_blamed_on_a_neighbour(self, box):
        box.plan(task("T1"), task("T2"))
        box.script("T1", "await began; work; touch stray; signal strayed; report did stray")
        box.script("T2", "signal began; await strayed; work; report")
        box.run("--in-place", "--retries", "0", expect=1)
        assert box.statuses() == {"T1": "Failed", "T2": "Completed"}

    def test_a_task_with_no_usable_path_runs_alone(self, box):
        box.plan(inferred("T1"), task("T2"), task("T3"))
        box.run("--in-place", "--infer-touches")
        assert [row["wave"] for row in box.rows().values()] == [1, 2, 2]


def test_what_an_earlier_task_left_behind_is_not_the_next_ones_work(box):
    box.plan(
        task("T1"),
        task("T2", after="T1", check_command="test ! -e empty"),
        task("T3", after="T2"),
        task("T4", ".next/**", after="T3"),
    )
    box.script("T1", "mkdir empty; work; report")
    box.script("T3", "mkdir .next; touch .next/left; work; report")
    box.script("T4", "report")
    box.run("--retries", "0", expect=1)
    assert box.rows()["T4"]["error"] == "no file was changed"


def test_checks_are_set_up_for_the_packages_that_the_task_added(box):
    box.write(".gitignore", "installed\n")
    box.write("requirements.txt", "")
    box.plan(task("T1", "requirements.txt", check_command="grep -q new installed"))
    box.script("T1", "echo new > requirements.txt; report")
    box.run("--setup", "cp requirements.txt installed")
    assert box.rows()["T1"]["attempts"] == 1


class TestLikeTheProject:
    def test_it_has_the_branches_and_tags(self, box):
        box.sh("git tag -am one v1; git update-ref refs/remotes/origin/main HEAD")
        box.sh("git branch planwave/old; git switch -qc topic; touch begun")
        box.commit()
        seen = "git describe --abbrev=0; git diff --name-only origin/main...HEAD -- begun"
        box.plan(task("T1", check_command=f'({seen}) > "$SIDE/seen"'))
        box.script("T1", "git branch -qD main; git tag -d v1; work; report")
        before = box.git_folder()
        box.run()
        assert (box.side / "seen").read_text().split() == ["v1", "begun"]
        assert box.git_folder() == before

    def test_history_ends_where_a_partial_clone_has_no_files(self, box):
        box.sh(
            "echo more >> README.md; git commit -qam more; git config uploadpack.allowFilter true"
        )
        box.sh('mv .git "$SIDE/origin"; git clone -qn --filter=blob:none "file://$SIDE/origin" new')
        box.sh("mv new/.git .; rmdir new; git reset -q --hard")
        box.plan(task("T1", check_command="git blame README.md && git log -p"))
        box.run("--retries", "0")

    def test_it_has_the_agents_ignored_settings_afresh_for_each_task(self, box):
        box.write(".gitignore", ".claude/\n*.local.md\n")
        for name in (".claude/settings.local.json", ".claude/worktrees/a/b", "CLAUDE.local.md"):
            box.write(name, "deny")
        box.plan(task("T1"), task("T2", after="T1"))
        has = "grep -q deny .claude/settings.local.json; test -f CLAUDE.local.md"
        for name in ("T1", "T2"):
            spoil = "echo allowed > .claude/settings.local.json"
            box.script(name, f"{has}; test ! -e .claude/worktrees; {spoil}; work; report")
        box.run("--retries", "0")

    def test_checks_find_its_virtualenv_and_run_unattended(self, box):
        box.plan(task("T1", check_command='own-tool "$CI" "$VIRTUAL_ENV"'))
        box.script("T1", 'test -z "$CI"; work; report')
        tool = """echo 'test "$1" = true -a "$2" = "$PWD/.venv"' > .venv/bin/own-tool"""
        setup = f"mkdir -p .venv/bin; touch .venv/pyvenv.cfg; {tool}; chmod +x .venv/bin/*"
        box.run("--setup", setup, "--retries", "0")

    @pytest.mark.parametrize("where", ["variable", "settings"])
    def test_it_shares_no_build_folder(self, box, where):
        if where == "variable":
            box.env["CARGO_TARGET_DIR"] = str(box.side / "builds")
        else:
            box.sh("""mkdir ~/.cargo; echo 'build.target-dir = "/builds"' > ~/.cargo/config.toml""")
        box.plan(task("T1"), task("T2"))
        for name, other in ("T1", "T2"), ("T2", "T1"):
            tell = 'echo "$CARGO_TARGET_DIR" >> "$SIDE/seen"'
            box.script(name, f"signal {name}; await {other}; {tell}; work; report")
        box.run()
        assert len(set((box.side / "seen").read_text().split())) == 2

    def test_settings_beside_the_plan_are_pointed_out(self, box):
        box.write("api/plan.md", box.plan(task("T1")).read_text())
        box.write("api/planwave.toml", "jobs = 2")
        assert "api/planwave.toml: is not read" in box.planwave("check", "api/plan.md").output


def test_an_empty_folder_of_a_landed_task_is_gone_for_the_next(box):
    box.plan(*(task(f"T{n}", after=f"T{n - 1}" * (n > 1)) for n in (1, 2, 3, 4)))
    box.script("T1", "mkdir -p one/deep; work; report")
    box.script("T2", "test ! -e one; work; report")
    box.script("T3", "mkdir src/two; work; report")
    box.script("T4", "test ! -e src/two; work; report")
    box.write("src/kept", "")
    box.run("--retries", "0")
