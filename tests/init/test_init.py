"""`planwave init` writes settings that work, and keeps those that a user has."""

import codecs
import os
import pty
import tomllib
from unittest.mock import ANY

import pytest

from support import task
from support.formats import SAMPLES

RECOMMENDED = {"infer_touches": True, "keep_work": True, "prove": True, "sandbox": "auto"}
REPORT = "s/: Not Completed$/: Completed/; s/[*]:$/*: Did it./"
WORK = f"date > $PLANWAVE_TASK_ID.txt; sed -i.old '{REPORT}' $PLANWAVE_TASK_FILE"
AGENT = ("--agent-command", WORK)


def settings(box):
    return tomllib.loads(box.read("planwave.toml").removeprefix("\ufeff"))


def install(box, *programs):
    for name in programs:
        (box.side / "bin" / name).write_text("#!/bin/sh\nexit 1\n")
        (box.side / "bin" / name).chmod(0o755)


@pytest.mark.parametrize(("tool", "done"), [("speckit", "- [X] T004"), ("kiro", "- [x] 2.1")])
def test_init_and_then_a_bare_run_carry_out_another_tools_plan(box, tool, done):
    path, text = SAMPLES[tool]
    box.write(path, text.replace("Manually order", "Order").replace(" on a phone", ""))
    box.write("Makefile", "test:\n\ttest -f README.md\n")
    before = box.tree()
    out = box.planwave("init", "tasks.md", *AGENT, cwd=(box.root / path).parent).stdout
    assert "The gate passed." in out
    assert out.endswith("Ready. Next: planwave run\n")
    wanted = {"plan": path, "agent_command": WORK, "verify": "make test"}
    assert settings(box) == wanted | RECOMMENDED
    assert box.tree() == before | {"planwave.toml": ANY}
    assert "make test" in box.planwave("run").stdout
    assert done in box.read(path)


def test_an_existing_file_keeps_its_settings_comments_and_encoding(box):
    box.plan(task("T1"))
    box.write("Makefile", "test:\n\tfalse\n")
    top = "# Ours.\r\nverify = '''\r\n[ 1 ]''' # fast\r\nkeep-work = false\r\nagent = 'mine'\r\n"
    table = "# Our agent.\r\n[agents.mine]\r\ncommand = 'true'\r\n"
    file = box.write("planwave.toml", codecs.BOM_UTF8 + f"{top}\r\n{table}".encode())
    assert '`agent` stays "mine"' in box.planwave("init", "plan.md", *AGENT).stdout
    after = file.read_bytes()
    assert after.startswith(codecs.BOM_UTF8 + top.encode())
    assert after.endswith(table.encode())
    assert after.count(b"\n") == after.count(b"\r\n")
    assert settings(box) == {
        "verify": "[ 1 ]",
        "keep-work": False,
        "agent": "mine",
        "plan": "plan.md",
        "infer_touches": True,
        "prove": True,
        "sandbox": "auto",
        "agents": {"mine": {"command": "true"}},
    }
    assert "nothing to add" in box.planwave("init").stdout
    assert file.read_bytes() == after


def test_the_commands_are_tried_in_a_workspace_and_a_failure_is_explained(box):
    box.plan(task("T1"))
    box.write(".gitignore", "local.env\n")
    box.write("local.env", "")
    box.write("Makefile", "test:\n\tcat local.env\n")
    box.write("planwave.toml", "setup = 'no-such-installer'\n")
    out = box.planwave("init", "plan.md", *AGENT, expect=1).stdout
    assert "Setup failed" in out
    assert "Install no-such-installer" in out
    box.sh("sed -i.old 's/no-such-installer/true/' planwave.toml")
    out = box.planwave("init", expect=1).stdout
    assert "The gate failed" in out
    assert "local.env: No such file" in out
    assert "Ready" not in out
    assert "check_network" not in settings(box)
    box.write(".worktreeinclude", "local.env\n")
    assert "Setup and the gate passed." in box.planwave("init").stdout


@pytest.mark.parametrize(
    ("words", "files", "error"),
    [
        (["missing.md"], {}, "missing.md: cannot be read"),
        (["README.md"], {}, "no task"),
        (["plan.md", "--agent", "cluade"], {}, "there is no agent named cluade"),
        (["plan.md", "--agent", "claude", *AGENT], {}, "not both"),
        (["plan.md"], {"package.json": "{"}, "package.json: not valid JSON"),
        (["plan.md"], {"planwave.toml": "jobs ="}, "not valid TOML"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(box, words, files, error):
    box.plan(task("T1"))
    for path, text in files.items():
        box.write(path, text)
    before = box.tree()
    assert error in box.planwave("init", *words, expect=2).stderr
    assert box.tree() == before


def test_a_choice_of_plans_is_asked_for_only_in_a_terminal(box):
    for number, name in enumerate(("specs/001-old/tasks.md", "specs/002-new/tasks.md")):
        os.utime(box.write(name, SAMPLES["speckit"][1]), (number, number))
    box.write("GEMINI.md", "")
    install(box, "claude", "gemini")
    out = box.planwave("init", expect=1).stdout
    assert "several plans: specs/002-new/tasks.md, specs/001-old/tasks.md" in out
    assert settings(box) == {"agent": "gemini"} | RECOMMENDED
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"2\n")
    box.planwave("init", stdin=terminal, stdout=terminal)
    os.close(terminal)
    os.close(keyboard)
    assert settings(box)["plan"] == "specs/001-old/tasks.md"


def test_outside_git_there_is_a_gate_but_no_setup(bare_folder):
    bare_folder.plan(task("T1"))
    bare_folder.write("package.json", '{"scripts": {"test": "node -e 0"}}')
    bare_folder.env["npm_config_update_notifier"] = "false"
    assert "in your own tree" in bare_folder.planwave("init", *AGENT).stdout
    found = settings(bare_folder)
    assert (found["plan"], found["verify"], "setup" in found) == ("plan.md", "npm run test", False)
