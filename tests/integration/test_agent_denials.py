"""A real agent is denied a write, and reports its task as done all the same."""

import json

import pytest

from support import task

PROTECTED = {"claude": ".vscode/settings.json", "gemini": "package.json", "opencode": "ours.cfg"}


@pytest.mark.parametrize("declared", [True, False], ids=["declared", "undeclared"])
@pytest.mark.parametrize("agent", PROTECTED, indirect=True)
def test_a_denied_write_is_named_and_fails_a_task_that_declares_it(box, agent, director, declared):
    path = PROTECTED[agent.name]
    box.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"permission": {"edit": {"*.cfg": "deny"}}})
    box.plan(task("T1", f"t1.txt, {path}" if declared else "t1.txt"))
    director.complete("T1", agent.write("t1.txt", "one\n"), agent.write(path, "{}\n"))

    done = box.run("--retries", "0", expect=int(declared))

    assert f"denied writing {path}" in " ".join(done.output.split())
    assert box.task("T1").done == box.exists("t1.txt") == (not declared)
