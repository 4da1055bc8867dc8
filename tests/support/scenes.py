"""Shared by the tests of the views."""

import json
import shlex

from support.plans import task

HOSTILE = (
    "[bold red]x[/] <img src=x onerror=alert(1)> </pre></title><script>alert(1)</script>"
    ' "]; evil --> n1 \\" &amp; %%{init}%% \x1b]0;owned\x07\x1b[2J end'
)
HOLD = "signal $id; await go; work; report"


def titled(task_id, subject, **fields):
    return task(task_id, **fields).replace(f"Do {task_id}", subject)


def says(*events):
    """A script's lines that print these events."""
    return "".join(f"printf '%s\\n' {shlex.quote(json.dumps(each))}\n" for each in events)


def tool_call(name, **arguments):
    call = {"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments}
    return {"type": "assistant", "message": {"content": [call]}}


def result(cost, text="Done.", **further):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    event = {"type": "result", "subtype": "success", "is_error": False, "result": text}
    return event | {"total_cost_usd": cost, "usage": usage} | further


def script_claude(box):
    """Make the scripted agent stand in for `--agent claude`, whose output tells of cost."""
    program = box.side / "bin/claude"
    program.write_text('#!/bin/sh\n[ "$1" = auth ] || exec bash "$SIDE/agent.sh"\n')
    program.chmod(0o755)
    box.agent = ["--agent", "claude"]


def kill_during(box, task_id):
    """Start a run, and kill it while this task's agent, which has edited a file, still works."""
    box.script(task_id, "work; signal $id; await go")
    run = box.start_run()
    box.await_signal(task_id)
    run.kill()
    run.wait()
    box.signal("go")
    (box.side / f"script.{task_id}").unlink()
