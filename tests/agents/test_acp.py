"""Runs with an agent that speaks the Agent Client Protocol, and that a test scripts."""

import json
import shlex
import signal
import sys
from pathlib import Path

import pytest

from planwave.agents.acp_client.failures import failure

from support import alive, task

PROGRAM = shlex.join(
    [sys.executable, "-P", str(Path(__file__).parents[1] / "support/acp_agent.py")]
)
WORK = [("tool", "edit", "echo one > t1.txt"), ("report",), ("say", "Done.")]


def set_up(box, *turns, flags="", more=""):
    box.write("planwave.toml", f"[agents.mine]\nacp = {json.dumps(f'{PROGRAM} {flags}')}\n{more}")
    (box.side / "turns.json").write_text(json.dumps(turns))
    box.agent = ["--agent", "mine"]


def heard(box, kind):
    told = map(json.loads, (box.side / "heard").read_text().splitlines())
    return [rest for first, *rest in told if first == kind]


def test_it_does_a_task_and_as_a_reviewer_may_only_read(box):
    box.plan(task("T1", validation="The file holds a number.", model="large"))
    work = [
        ("say", "I will ", "write it.\n", "\nNow."),
        ("tool", "execute", "echo one | tee t1.txt"),
        ("report",),
        ("total", 300, 40, 0.5),
        ("say", "It is ", "done.\n\nAll ", "of it."),
    ]
    tampering = [("tool", kind, "echo two > t1.txt") for kind in ("edit", "execute", "other")]
    judging = [("tool", "read", "cat t1.txt"), ("total", 10, 2, 0.25), ("say", "VERDICT: pass")]
    set_up(box, work, tampering, judging, more='args = ["--one"]')

    box.run("--review", "mine", "--agent-args=--two", "--retries", "0")

    row = box.rows()["T1"]
    assert (box.read("t1.txt"), row["validation"]) == ("one\n", "reviewed")
    assert row["summary"] == "It is done.\n\nAll of it."
    assert row["usage"] == {"input_tokens": 310, "output_tokens": 42, "cost_usd": 0.75}
    assert heard(box, "prompt")[0][2] == ["--one", "--two"]
    assert heard(box, "option") == [["the-model", "large"], ["the-mode", "read-only"]]
    answers = [answer for _, answer in heard(box, "permission")]
    assert answers == ["allow_once!", *["reject_once!"] * 3, "allow_once!"]
    shown = box.planwave("logs", "plan.md", "T1").stdout
    assert "I will write it.\nNow.\nexecute: echo one | tee t1.txt\n  -> one\n" in shown
    assert "edit: echo two > t1.txt\n  -> permission refused\n" in shown
    assert "read: cat t1.txt\n  -> one\n" in shown
    assert "{" not in shown


def test_a_reviewer_that_edits_without_asking_gives_no_verdict(box):
    box.plan(task("T1", validation="The file holds a number."))
    mending = [("tool", "edit", "echo 1 > t1.txt", False), ("say", "VERDICT: pass")]
    set_up(box, WORK, mending, mending)

    done = box.run("--review", "mine", "--max-wait", "0", expect=1)

    assert "it changed a file without asking" in " ".join(done.output.split())
    assert not box.exists("t1.txt")


@pytest.mark.parametrize(
    ("flags", "loads", "resumed"),
    [("", 1, True), ("--forgetful", 1, False), ("--no-resume", 0, False)],
)
def test_after_a_limit_it_resumes_its_session_or_else_starts_anew(box, flags, loads, resumed):
    box.plan(task("T1"))
    limit = ("fail", -32003, "Quota exceeded", {"resetsAt": "2020-01-01T00:00:00Z"})
    first = [("tool", "edit", "echo one > t1.txt"), ("total", 100, 10, 1), limit]
    second = [("report",), ("total", 300, 30, 3), ("say", "Done.")]
    set_up(box, first, second, flags=flags)

    done = box.run("--retries", "0")

    assert "mine is rate limited" in done.output
    (session, _, _), (later, prompt, _) = heard(box, "prompt")
    assert heard(box, "load") == [[session]] * loads
    assert (later == session, "## Your task" not in prompt) == (resumed, resumed)
    assert box.read("t1.txt") == "one\n"
    usage = box.rows()["T1"]["usage"]
    assert (usage["input_tokens"], usage["cost_usd"]) == ((300, 3) if resumed else (400, 4))
    assert "history" not in box.planwave("logs", "plan.md", "T1").stdout


def test_a_stopped_run_cancels_the_turn_and_counts_what_it_used(box):
    box.plan(task("T1"))
    set_up(box, [("tool", "search", "ls README.md"), ("wait",), ("total", 70, 7, 0.5)])
    run = box.start_run()
    box.await_signal("waiting")
    assert "search: ls README.md" in box.planwave("status", "plan.md", expect=None).stdout

    run.send_signal(signal.SIGTERM)

    box.finish(run, expect=130)
    assert heard(box, "cancel") == [heard(box, "prompt")[0][:1]]
    assert box.rows()["T1"]["usage"]["cost_usd"] == 0.5
    assert not alive((box.side / "waiting").read_text())


@pytest.mark.parametrize(
    ("turn", "model", "said"),
    [
        ([("crash",)], "", "its program ended with code 7"),
        ([("fail", -32000, "Expired")], "", "was refused its login or key (Expired)"),
        (WORK, "huge", "cannot find the model huge (it offers small, large)"),
    ],
)
def test_a_failure_is_named(box, turn, model, said):
    box.plan(task("T1"))
    set_up(box, turn, more=f'model = "{model}"')

    done = box.run("--retries", "0", expect=1)

    assert said in " ".join(done.output.split())
    assert (box.statuses()["T1"] == "Failed") == (turn == [("crash",)])
    assert not box.read(".planwave/runs/1/T1/1/agent.err")


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('acp = "absent --acp"', "its program `absent` is not installed, or not on PATH"),
        ('acp = "./README.md"', "its program `./README.md` is missing, or not executable"),
        ('acp = "KEY=1 true"', "is not run by a shell"),
        ('acp = "true \'"', "cannot be split into words"),
        ('acp = "true"\ncommand = "true"', "[agents.mine] has both `acp` and `command`"),
        (
            "acp = \"sh -c 'echo No such flag >&2; exit 3'\"",
            "code 3 before it had answered (No such",
        ),
        (f"acp = {json.dumps(f'{PROGRAM} --logged-out')}", "it is not logged in"),
    ],
    ids=["absent", "no_program", "variable", "quote", "command", "no_protocol", "no_login"],
)
def test_an_agent_that_cannot_work_stops_the_run_before_it_starts(box, table, said):
    box.write("planwave.toml", f"[agents.mine]\n{table}\n")
    box.plan(task("T1", run_command="touch t1.txt"), task("T2"))
    before = box.tree(records=True)

    done = box.planwave("run", "plan.md", "--agent", "mine", expect=2)

    assert said in " ".join(done.output.split())
    assert box.tree(records=True) == before


def test_a_script_in_the_project_can_be_the_agent(box):
    set_up(box, WORK)
    box.write("agent.sh", f"exec {PROGRAM}\n")
    box.write("planwave.toml", '[agents.mine]\nacp = "sh agent.sh"\n')
    box.plan(task("T1"))
    box.run("--retries", "0")
    assert box.read("t1.txt") == "one\n"


def test_the_check_gives_up_on_a_program_that_stays_silent(box):
    client = (sys.executable, "-P", "-m", "planwave.agents.acp_client")
    done = box.planwave("--check=0.1", "sleep", "900", program=client, expect=1)
    assert "it gave no answer in 0.1 s" in done.stdout  # and `sleep` holds no pipe open any more


@pytest.mark.parametrize(
    ("code", "message", "data", "status"),
    [
        (-32004, "Overloaded", None, 529),
        (403, "No.", None, 403),
        (400, "API key not valid. Please pass a valid API key.", None, 401),
        (400, "The parameter `rate_limit` is unknown", None, None),
        (500, "Not Found", None, 404),
        (500, "exception TypeError: fetch failed sending request", None, 500),
        (500, "Cannot read properties of undefined", None, None),
        (-32603, "Internal error", {"errorKind": "authentication_failed"}, 401),
        (-32603, "Internal error: API Error: 502 upstream", None, 502),
        (-32603, "Internal error: Your credit balance is too low", None, 402),
        (-32603, "Internal error: prompt is too long: 429 000 tokens", None, None),
        (-32603, "Internal error", {"details": "file not found: a.py"}, None),
    ],
)
def test_an_error_is_told_by_its_code_or_its_words(code, message, data, status):
    assert failure(code, message, data, prompting=True).status == status
