"""Runs in the real bubblewrap, with the scripted agent."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import plan_of, task, wait_until

pytestmark = pytest.mark.usefixtures("sandboxed")


def setting(box, line):
    box.write("planwave.toml", f"{box.read('planwave.toml')}{line}\n")


def said(box, name):
    return (box.side / name).read_text().strip()


@pytest.fixture(params=["overlay", "copy"])
def either_bwrap(request, box):
    """The second is a bwrap from before 0.11, which knows no overlays."""
    if request.param == "copy":
        real, old = shutil.which("bwrap", path=box.env["PATH"]), box.side / "bin/bwrap"
        old.write_text(
            f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec {real} "$@"\n'
        )
        old.chmod(0o755)


def node_project(box):
    box.write(".gitignore", "node_modules/\n")
    box.write("package.json", '{"name": "shop"}\n')
    box.write("node_modules/double/index.js", "module.exports = n => 2 * n\n")
    box.commit()


def packages(box, top):
    return {path: content for path, content in box.tree().items() if path.startswith(top)}


def test_the_workspace_has_the_projects_path_its_history_and_its_neighbours(box):
    (box.root.parent / "lib").mkdir()
    (box.root.parent / "lib/word").write_text("sibling\n")
    box.write("kept.txt", "mine\n")
    box.commit()
    box.plan(
        task("T1", "t1.txt, link", check_command=f"grep -q sibling {box.root}/t1.txt"), task("T2")
    )
    box.script(
        "T1",
        f"""[ "$PWD" = {box.root} ]; cat ../lib/word > {box.root}/t1.txt; ln -s $PWD/t1.txt link
        exec > $SIDE/git 2>&1
        git add -A; git commit -qm mine; git fsck --no-dangling; git log --format=%s
        grep -q "### T2" "$PLANWAVE_PLAN"; test -f "$PLANWAVE_ROOT/kept.txt"; report""",
    )
    box.script("T2", f"rm {box.root}/kept.txt; echo stray > {box.root}/stray; exit 1")
    shown = box.run("--retries", "0", expect=1).output
    assert box.statuses()["T1"] == "Completed", shown
    assert "absolute path" not in shown
    assert (box.read("t1.txt"), os.readlink(box.root / "link")) == ("sibling\n", "t1.txt")
    assert box.read("kept.txt") == "mine\n" and not box.exists("stray")
    assert said(box, "git").splitlines()[:3] == ["mine", "The project before this task", "work"]


@pytest.mark.parametrize("opened", ["nothing more", "the folder above", "/tmp", "~"])
def test_what_is_the_users_cannot_be_written(box, opened):
    base = box.root.parent
    folder = {"nothing more": box.side, "the folder above": base.parent}.get(opened, opened)
    box.write("planwave.toml", f"sandbox = 'on'\nsandbox_write = ['{box.side}', '{folder}', '.']\n")
    there = ".bashrc .claude/settings.json .claude/.claude.json .config/fish/config.fish"
    for name in there.split():
        (box.home / name).parent.mkdir(parents=True, exist_ok=True)
        (box.home / name).write_text("{}")
    box.plan(task("T1"))
    box.commit()
    real = ".git/config .git/hooks/pre-commit plan.md planwave.toml .planwave/new new"
    home = f"{there} .zshrc .gitconfig"
    box.script(
        "T1",
        f"""try() {{ "$@" 2> /dev/null && echo "$*" >> $SIDE/written || true; }}
        for f in {real}; do try touch "$PLANWAVE_ROOT/$f"; done
        for f in {home} cache/planwave/new; do try touch ~/$f; done
        try mv {base} {base}-moved; try mv ~/.claude ~/.other; try umount {box.root}
        try touch ~/.claude/session; try touch ~/cache/pip/wheel; work; report""",
    )
    shown = box.run().output
    written = [line.removeprefix(f"touch {box.home}/") for line in said(box, "written").split("\n")]
    assert written == [".claude/session", "cache/pip/wheel"]
    assert "holds ., but never opens the project itself" in shown


def test_no_entry_opens_a_part_of_the_repository_or_of_the_start_up_files(box):
    opened = [str(box.root.parent), f"{box.root}/.git/hooks", "~/.config/fish/conf.d"]
    box.write("planwave.toml", f"sandbox = 'on'\nsandbox_write = {opened}\n")
    (start_up := box.home / ".config/fish/conf.d").mkdir(parents=True)
    box.plan(task("T1"))
    box.commit()
    box.git("worktree", "add", "-q", "../linked")
    files = [box.root / ".git/new", box.root / ".git/hooks/new", start_up / "new"]
    box.script("T1", f"git log -2 > /dev/null; touch {' '.join(map(str, files))} || work; report")
    shown = box.run(cwd=box.root.parent / "linked").output
    assert not any(file.exists() for file in files)
    assert f"conf.d, but never opens {start_up.parent}" in shown


def test_a_plan_in_an_opened_folder_stays_closed_when_the_run_has_rewritten_it(box):
    box.write("planwave.toml", "sandbox = 'on'\nsandbox_write = ['..']\n")
    box.write("../plan.md", plan_of(task("T1")))
    box.script(
        "T1", "planwave task update T1 --subject New; echo Stray >> ../plan.md || work; report"
    )
    box.run("--retries", "0", plan="../plan.md")
    assert "T1: New" in box.read("../plan.md") and "Stray" not in box.read("../plan.md")


def test_what_a_variable_names_in_tmp_is_there_and_current(box):
    with tempfile.TemporaryDirectory(" tools", dir="/tmp") as folder:
        link, file, word = (Path(folder + end) for end in ("-link", "-file", "/word"))
        try:
            link.symlink_to(box.root)
            file.write_text("old")
            word.touch()
            box.env |= {"TOOLS": f"/usr:{folder}", "LINK": str(link), "FILE": str(file)}
            box.plan(task("T1", check_command='ls "${TOOLS#*:}" "$LINK/t1.txt"'))
            box.script("T1", 'signal began; await go; cp "$FILE" t1.txt; report')
            run = box.start_run("--retries", "0")
            box.await_signal("began")
            word.write_text("new")
            word.replace(file)  # as the run does with a plan there
            box.signal("go")
            box.finish(run)
            assert box.read("t1.txt") == "new"
        finally:
            link.unlink(missing_ok=True)
            file.unlink(missing_ok=True)


def test_node_packages_are_there_and_stay_as_they_are(box, either_bwrap):
    node_project(box)
    before, check = packages(box, "node_modules"), "node -e 'process.exit(require(\"./{}\") - 42)'"
    box.plan(
        task("T1", "good.js", check_command=check.format("good")),
        task("T2", "bad.js", check_command=check.format("bad")),
    )
    box.script("T1", "echo 'module.exports = require(\"double\")(21)' > good.js; report")
    box.script(
        "T2",
        f"""echo 'module.exports = require("double")(1)' > bad.js
        echo 'module.exports = n => 42' > node_modules/double/index.js
        {check.format("bad")}; signal patched; report""",
    )
    box.run("--retries", "0", expect=1)
    assert (box.side / "patched").exists()
    assert [row["status"] == "Completed" for row in box.rows().values()] == [True, False]
    assert packages(box, "node_modules") == before


def test_what_a_task_installs_serves_the_rest_of_the_run_if_it_lands(box, either_bwrap):
    node_project(box)
    before = packages(box, "node_modules")
    install = 'mkdir node_modules/{0}; echo \'{{"name": "{0}"}}\' > package.json; report'
    has_it = "test -d node_modules/kept -a -d node_modules/double -a ! -e node_modules/dropped"
    box.plan(
        task("T1", "package.json", check_command="false"),
        task("T2", "package.json", check_command=has_it),
        task("T3", "package.json", "T2", check_command=has_it),
        task("T4", after="T3", check_command=has_it),
    )
    box.script("T1", install.format("dropped"))
    box.script("T2", install.format("kept"))
    box.script("T3", install.format("more"))
    shown = box.run("--retries", "0", expect=1).output
    assert [row["status"] == "Completed" for row in box.rows().values()] == [False, *[True] * 3]
    assert "T2 changed package.json, so install your dependencies again" in shown
    assert packages(box, "node_modules") == before


def test_a_projects_first_install_serves_every_workspace_if_it_lands(box, either_bwrap):
    install = "mkdir -p node_modules/{0}; echo '{{}}' > package.json; echo {0} > yarn.lock; report"
    has_it = "test -d node_modules/kept -a ! -e node_modules/dropped"
    box.plan(
        task("T1", "package.json, yarn.lock", check_command="false"),
        task("T2", "package.json, yarn.lock", check_command=has_it),
        *(task(name, after="T2", check_command=has_it) for name in ("T3", "T4")),
    )
    box.script("T1", install.format("dropped").replace("{}", '{"name": "first"}'))
    box.script("T2", install.format("kept"))
    for name in ("T3", "T4"):
        box.script(name, "signal $id; await T3; await T4; work; report")
    box.run("--retries", "0", expect=1)
    assert [row["status"] == "Completed" for row in box.rows().values()] == [False, *[True] * 3]
    assert not box.exists("node_modules")


def test_many_tasks_can_change_a_manifest(box):
    node_project(box)
    box.env["XDG_CACHE_HOME"] += ("/" + "long" * 60) * 2  # so that a few layers reach the limit
    names = [f"T{number}" for number in range(1, 9)]
    box.plan(*(task(name, "package.json") for name in names))
    for name in names:
        box.script(name, "test -d node_modules/double; echo >> package.json; report")
    box.run("--retries", "0")
    assert box.read("package.json").count("\n") == 9


def test_packages_that_belong_to_another_group_can_be_changed(box):
    node_project(box)
    others = {1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    box.sh(f"chgrp -R {min(others, default=os.getegid())} node_modules")
    box.plan(task("T1"))
    box.script("T1", "echo more >> node_modules/double/index.js; work; report")
    box.run("--retries", "0")
    assert "more" not in box.read("node_modules/double/index.js")


def test_setup_works_on_the_users_packages_and_an_agents_edits_to_them_go(box):
    node_project(box)
    box.plan(task("T1", check_command="grep -qx setup node_modules/made"))
    box.script("T1", "test -d node_modules/double; echo agent > node_modules/made; work; report")
    box.run("--setup", "echo setup > node_modules/made")
    assert not box.exists("node_modules/made")


def test_an_editable_install_imports_the_attempts_code(box, either_bwrap):
    box.write("src/shop.py", "PRICE = 1\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.root / ".venv"], check=True)
    next(box.root.glob(".venv/lib/*/site-packages")).joinpath("shop.pth").write_text(
        f"{box.root}/src\n"
    )
    box.commit()
    box.git("rm", "-rq", "--cached", "--ignore-unmatch", ".venv")
    before = packages(box, ".venv")
    box.plan(
        task("T1", "src/shop.py", check_command="python -c 'import shop; 1 / (shop.PRICE - 1)'")
    )
    box.script("T1", "echo 'PRICE = 2' > src/shop.py; touch .venv/new; report")
    box.run()
    assert packages(box, ".venv") == before


def test_a_link_left_at_a_mount_point_is_not_followed(box):
    node_project(box)
    box.write("web/package.json", "{}")
    box.write("web/node_modules/left/index.js", "")
    (outside := box.home / "outside").mkdir()
    box.plan(task("T1", "t1.txt, web, old", check_command="true"))
    box.script("T1", f"mv web old; ln -s {outside} web; work; report")
    box.run("--retries", "0", expect=None)
    assert box.calls() and not list(outside.iterdir())


@pytest.mark.parametrize("plan", ["plan.md", ".tasks"])
def test_the_graph_is_edited_from_inside_within_the_limits(box, plan):
    if plan == "plan.md":
        box.plan(task("T1"), task("T2", after="T1"))
    else:
        box.planwave("task", "create", "One", "--touches", "1.txt")
        box.planwave("task", "create", "Two", "--touches", "2.txt", "--blocked-by", "1")
    first, second = (each["id"] for each in box.json("task", "list", "--plan", plan))
    client = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    rename = {"name": "task_update", "arguments": {"task_id": second, "subject": "Renamed"}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", **client}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": rename},
    ]
    lines = (json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages)
    (box.side / "mcp").write_text("".join(lines))
    box.script(
        first,
        f"""planwave task create Extra --touches extra.txt --plan {plan} --json > $SIDE/new
        new=$(python -c 'import json; print(json.load(open("{box.side}/new"))["id"])')
        echo 'touch extra.txt; report' > $SIDE/script.$new
        planwave task update $new --check-command 'test -f extra.txt'
        echo {second} > .planwave/created-tasks.txt
        PLANWAVE_TASK_ID={second} planwave task update {second} --status completed 2> $SIDE/no || :
        planwave task update {second} --check-command true 2>> $SIDE/no || :
        {{ cat $SIDE/mcp; wait_for grep -q Renamed $SIDE/reply; }} |
          env -i PATH=$PATH HOME=$HOME planwave mcp > $SIDE/reply
        work; report""",
    )
    box.run(plan=plan)
    tasks = {each["subject"]: each for each in box.json("task", "list", "--plan", plan)}
    assert {each["status"] for each in tasks.values()} == {"completed"}
    assert {"Extra", "Renamed"} < tasks.keys() and box.exists("extra.txt")
    assert "cannot complete task" in said(box, "no") and "cannot change" in said(box, "no")


def test_a_claim_in_another_tools_plan_is_seen_inside_and_ends_with_the_attempt(box):
    box.write(
        "tasks.md", "# Tasks\n\n- [ ] T001 [P] Write t001.txt\n- [ ] T002 [P] Write t002.txt\n"
    )
    claim = "planwave task claim T002 --owner me; planwave task get T002 | grep -q 'owner: me'"
    box.script("T001", f"{claim}; work; report")
    box.run("-j", "1", plan="tasks.md")
    assert box.calls() == ["T001", "T002"]


def test_checks_have_a_network_of_their_own_unless_they_are_given_the_machines(box):
    with socket.create_server(("127.0.0.1", 0)) as service:
        address = f'("127.0.0.1", {service.getsockname()[1]})'
        connect = f"python -c 'import socket; socket.create_connection({address})'"
        bind = f"python -c 'import socket; socket.create_server({address})'"
        bind, connect = f"{bind} && test $UV_OFFLINE", f"{connect} && test ! $UV_OFFLINE"
        box.plan(task("T1", check_command=bind), task("T2", check_command=connect))
        box.script("T2", f"{connect} || exit; work; report")
        shown = box.run("--retries", "0", expect=1).output
        assert box.statuses()["T1"] == "Completed" and "set `check_network = true`" in shown
        setting(box, "check_network = true")
        box.run()


def test_an_agent_is_stopped_gently_and_ends_with_a_killed_run(box):
    box.plan(task("T1"))
    box.script(
        "T1", "set +e; trap 'signal warned; exit' TERM; signal began; while :; do sleep .05; done"
    )
    run = box.start_run()
    box.await_signal("began")
    run.terminate()
    box.finish(run, 130)
    assert (box.side / "warned").exists()
    lock = f"flock {box.side}/held"
    box.script(
        "T1", f"setsid env -i PATH=$PATH {lock} sh -c 'touch {box.side}/again; sleep 600' & wait"
    )
    run = box.start_run()
    box.await_signal("again")
    (address,) = box.home.glob("cache/planwave/*/*/*/tree/.planwave/run-address")
    folder = Path(address.read_text()).parent
    assert folder.is_dir()
    run.kill()
    box.finish(run, None)
    wait_until(lambda: not folder.exists(), "the removal of the run's socket")
    wait_until(lambda: not subprocess.call(["flock", "-n", box.side / "held", "true"]), "its end")


def test_the_commands_for_after_a_run_use_the_sandbox_of_that_run(box):
    node_project(box)
    box.write("planwave.toml", f"sandbox_write = ['{box.side}']\n")
    box.plan(task("T1", check_command="test -d node_modules/double -a -e $SIDE/mended"))
    box.run("--sandbox", "on", "--retries", "0", "--branch", "work", expect=1)
    box.signal("mended")
    box.planwave("accept", "plan.md", "T1")
    assert box.git("show", "work:t1.txt") == "T1\n"


def test_a_reviewer_and_a_proof_see_the_packages_and_are_confined(box):
    node_project(box)
    check = "node tests/test_a.js"
    box.plan(task("T1", "a.js, tests/test_a.js", check_command=check, validation="It reads well."))
    box.script(
        "T1",
        """echo 'exports.a = require("double")(21)' > a.js; mkdir tests
        echo 'require("assert").equal(require("../a").a, 42)' > tests/test_a.js; report""",
    )
    reviewer = "ls $PWD/node_modules > $SIDE/seen; touch ~/stray; echo 'VERDICT: PASS'"
    shown = box.run("--prove", "--review-command", reviewer).output
    assert "proven" in shown and said(box, "seen") == "double"
    assert not (box.home / "stray").exists()


@pytest.mark.parametrize("nests", [True, False])
def test_codex_leaves_its_own_sandbox_out_only_where_it_cannot_start(box, nests):
    real, bwrap = shutil.which("bwrap", path=box.env["PATH"]), box.side / "bin/bwrap"
    bwrap.write_text(
        f'#!/bin/sh\n[ -z "$INSIDE" ] || exit {int(not nests)}\nINSIDE=1 exec {real} "$@"\n'
    )
    (codex := box.side / "bin/codex").write_text('#!/bin/sh\necho "$*" >> $SIDE/codex\n')
    for program in (bwrap, codex):
        program.chmod(0o755)
    box.plan(task("T1", validation="It reads well."), task("T2", agent="codex"))
    box.run("--review", "codex", "--retries", "0", expect=None)
    modes = set(re.findall(r" -s (\S+)", said(box, "codex")))
    assert modes == ({"workspace-write", "read-only"} if nests else {"danger-full-access"})


def test_git_lfs_works_inside(box):
    box.git("lfs", "install", "--local")
    box.git("lfs", "track", "*.bin")
    box.write("a.bin", "large\n")
    box.commit()
    box.plan(task("T1", "b.bin"))
    box.script(
        "T1", "rm a.bin; git checkout a.bin; cp a.bin b.bin; echo >> b.bin; git add -A; report"
    )
    box.run()
    assert box.read("b.bin") == "large\n\n"
