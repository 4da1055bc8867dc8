"""`planwave chat`, through the real SDK, with a scripted model."""

import signal
import socket
import subprocess
import sys
import threading

from support import alive, wait_until
from support.model_server import Call, Refusal

INTERRUPTED_AT_A_START = """
import os, pathlib, signal, subprocess, threading, time
from planwave.ui.cli import main
class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, **options):
        super().__init__(command, *arguments, **options)
        if "exec sleep 600" in command:
            pathlib.Path(os.environ["SIDE"], "pid").write_text(str(self.pid))
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.1)
subprocess.Popen = Popen
main()
"""


def chat(box, *lines, options=(), expect=0):
    (box.side / "typed").write_text("".join(f"{line}\n" for line in lines))
    with open(box.side / "typed") as typed:
        return box.planwave("chat", *options, stdin=typed, expect=expect)


def test_a_chain_is_made_and_a_task_is_put_into_it(box, model):
    subjects = ("Setup project", "Write code", "Write tests")
    model.script(
        [Call("task_create", {"subject": subject}) for subject in subjects],
        [Call("task_update", {"task_id": n, "addBlockedBy": [n - 1]}) for n in (2, 3)],
        "The chain is made.",
        Call("task_insert", {"subject": "Deep Thinking", "after": 2, "before": 3}),
        Call("task_list", {}),
        "It is in place.",
    )
    box.env["MODEL_ID"] = "from-the-environment"
    first = 'Create "Setup project", "Write code" and "Write tests" as a chain'
    done = chat(box, first, 'Insert "Deep Thinking" between tasks 2 and 3')
    assert model.requests[-1].results[-1].splitlines() == [
        "[ ] #1: Setup project",
        "[ ] #2: Write code (blocked by: [1])",
        "[ ] #3: Write tests (blocked by: [4])",
        "[ ] #4: Deep Thinking (blocked by: [2])",
    ]
    assert box.task(3, ".tasks").depends_on == [4]
    assert first in model.requests[-1].text
    assert model.requests[0].model == "from-the-environment"
    assert "dummy" in " ".join(model.requests[0].headers.values())
    assert done.stdout.count("\n> task_") == 7
    assert '> task_create {"subject": "Write code"}' in done.stdout
    assert "It is in place." in done.stdout


def test_a_command_runs_only_if_the_user_says_yes(box, model):
    hidden = "touch no\r\x1b[2Ktouch fine"
    commands = (hidden, "touch yes", "touch unanswered")
    model.script(*(Call("bash", {"command": each}) for each in commands), "Done.")
    done = chat(box, "go", "", "y")
    assert set(box.tree()) == {"README.md", "yes"}
    assert "did not allow" in model.requests[-1].results[0]
    assert r"$ touch no\r\e[2Ktouch fine" in done.stdout and "\x1b" not in done.stdout


def test_with_yes_the_shell_runs_unasked_and_shares_the_plan(box, model):
    model.script(Call("bash", {"command": "planwave task create Shell"}), "Done.")
    done = chat(box, "go", "/tasks", options=["--yes", "--plan", "p.md", "--model", "mine"])
    assert "\n[ ] #T1: Shell\n" in done.stdout and "[y/N]" not in done.stdout
    assert model.requests[0].model == "mine"


def test_it_survives_api_errors_with_a_history_that_the_api_accepts(box, model):
    model.script(
        Refusal(401),
        Call("task_create", {"subject": "Kept"}),
        Refusal(429, {"Retry-After": "900"}),
        "",
        Refusal(529),
        "Still here.",
        "Fresh.",
    )
    done = chat(box, "one", "two", "three", "four", "/clear", "five", "/exit", "never sent")
    for said in ("check ANTHROPIC_API_KEY", "ask again in", "trying again"):
        assert said in done.stderr
    assert "Still here." in done.stdout
    blocks = [block for m in model.requests[-2].body["messages"] for block in m["content"]]
    kinds = [block.get("text", block["type"]) for block in blocks]
    assert kinds == ["two", "tool_use", "tool_result", "three", "four"]
    assert len(model.requests[-1].body["messages"]) == 1


def test_a_service_that_is_down_is_named(box, model):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        box.env["ANTHROPIC_BASE_URL"] = url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        done = chat(box, "hello", "/tasks")
    assert f"error: no answer from {url}" in done.stderr and "No tasks." in done.stdout


def test_ctrl_c_ends_a_request_or_a_command_but_not_the_chat(box, model):
    released, pid = threading.Event(), box.side / "pid"
    slow = Call("bash", {"command": 'echo $$ > "$SIDE/pid"; exec sleep 600'})
    model.script(
        lambda _: released.wait(90) and "Too late.",
        [slow, Call("task_create", {"subject": "Never"})],
        "Back.",
    )
    process = box.start("chat", "--yes", stdin=subprocess.PIPE)
    for reached in (lambda: model.requests, lambda: pid.exists() and pid.read_text()):
        print("go", file=process.stdin, flush=True)
        wait_until(reached)
        process.send_signal(signal.SIGINT)
        assert any("Interrupted" in line for line in iter(process.stdout.readline, ""))
    released.set()
    print("again", file=process.stdin, flush=True)
    box.finish(process)
    assert ["interrupted" in each for each in model.requests[2].results] == [True, True]
    assert not alive(pid.read_text()) and not box.exists(".tasks")


def test_ctrl_c_just_as_a_command_has_started_ends_it(box, model):
    model.script(Call("bash", {"command": "exec sleep 600"}))
    (box.side / "main.py").write_text(INTERRUPTED_AT_A_START)
    program = (sys.executable, "-P", box.side / "main.py")
    process = box.start("chat", "--yes", program=program, stdin=subprocess.PIPE)
    print("go", file=process.stdin, flush=True)
    assert "Interrupted" in box.finish(process).stdout
    assert not alive((box.side / "pid").read_text())


def test_with_a_bad_address_or_no_key_it_says_what_to_set(box, model):
    box.env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:PORT"
    assert "check ANTHROPIC_BASE_URL" in chat(box, "hello", expect=2).stderr
    del box.env["ANTHROPIC_API_KEY"]
    assert "ANTHROPIC_API_KEY is not set" in chat(box, "hello", expect=2).stderr
