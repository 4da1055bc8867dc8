"""The real agent programs as hosts of planwave's MCP server and of its skill."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from support import task
from support.model_server import Call
from support.sandbox import BIN

DOCS = Path(__file__).resolve().parents[2] / "docs"
HEADLESS = {
    "claude": ["--allowedTools=mcp__planwave,Bash", "-p"],
    "codex": ["exec", "-s", "workspace-write"],
    "gemini": ["--approval-mode", "yolo", "-p"],
    "opencode": ["run", "--auto", "--title", "test"],
}
TOOL_PREFIX = {"claude": "mcp__planwave__", "gemini": "mcp_planwave_", "opencode": "planwave_"}
IN_THE_BODY = "planwave schedules the tasks"


@pytest.fixture
def host(box, real_agent):
    def provide(name):
        agent = real_agent(name)
        box.env |= {"PWD": str(box.root), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        agent.ask = lambda prompt: box.planwave(*HEADLESS[name], prompt, program=[agent.program])
        return agent

    return provide


def register(box, agent):
    """With the very line that the manual gives."""
    (line,) = re.findall(rf"`({agent.name} mcp add .*?)`", (DOCS / "task-graph.md").read_text())
    box.planwave(*shlex.split(line)[1:], program=[agent.program])


@pytest.mark.parametrize("name", TOOL_PREFIX)
def test_a_host_edits_the_graph_and_is_told_of_a_refusal(box, model, host, name):
    agent = host(name)
    register(box, agent)
    calls = [
        ("task_create", {"subject": "Write code"}),
        ("task_create", {"subject": "Write tests", "blockedBy": [1]}),
        ("task_update", {"task_id": 1, "add_blocked_by": [2]}),
        ("task_insert", {"subject": "Deep Thinking", "after": 1, "before": 2}),
    ]
    model.script(*(Call(TOOL_PREFIX[name] + tool, given) for tool, given in calls), "Planned.")
    agent.ask("Plan the work.")
    assert "1 -> 2 -> 1" in model.requests[-1].results[2]
    assert [each["dependsOn"] for each in box.json("task", "list")] == [[], [3], [1]]


def test_codex_offers_the_tools_to_its_model(box, model, host):
    agent = host("codex")
    register(box, agent)
    with open(box.home / ".codex/config.toml", "a") as settings:
        settings.write("required = true\n")  # or the first request does not wait for the server
    model.script("Seen.")
    agent.ask("Which tools are there?")
    assert "Put a new task between two others" in model.requests[0].text


@pytest.mark.parametrize(("name", "sign"), [("claude", "/"), ("codex", "$")])
def test_the_skill_reaches_the_model_only_when_the_user_invokes_it(box, model, host, name, sign):
    agent = host(name)
    box.planwave("skill", "install")
    box.commit()
    model.script("Fine.", "Fine.")
    agent.ask("Run plan.md in parallel.")
    assert "parallel-task" not in model.requests[-1].text
    agent.ask(f"{sign}parallel-task plan.md T7")
    assert IN_THE_BODY in model.requests[-1].text and "plan.md T7" in model.requests[-1].text


@pytest.mark.parametrize("name", ["gemini", "opencode"])
def test_a_host_without_a_switch_finds_the_skill_and_its_rule(box, model, host, name):
    agent = host(name)
    box.planwave("skill", "install", "--user")
    model.script("Fine.")
    agent.ask("Hello.")
    assert "only when the user explicitly invokes" in model.requests[-1].text


def test_a_run_that_claude_code_starts_outlives_it(box, model, host):
    agent = host("claude")
    box.plan(task("T1"))
    box.script("T1", "await go; work; report")
    box.planwave("skill", "install")
    start = shlex.join(["planwave", "start", "plan.md", *box.agent])
    steps = ("planwave check plan.md", start, "planwave wait plan.md --timeout 1")
    model.script(*map(agent.shell, steps), "It is running.")
    agent.ask("/parallel-task plan.md")
    box.signal("go")
    assert "still going" in model.requests[-1].results[-1]
    assert "1 of 1 task complete" in box.planwave("wait", "plan.md").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux sandbox ends processes")
def test_a_run_that_dies_with_codexs_sandbox_is_told_as_killed(box, model, host):
    agent = host("codex")
    box.plan(task("T1"))
    program = str(BIN / "planwave")  # Codex's login shell sets a PATH of its own
    working = "touch begun; sleep 600"
    start = shlex.join([program, "start", "plan.md", "--in-place", "--agent-command", working])
    begun = "for _ in $(seq 400); do test -e begun && break; sleep 0.02; done"
    wait = shlex.join([program, "wait", "plan.md", "--timeout", "20"])
    model.script(agent.shell(f"{start}; {begun}"), agent.shell(wait), "It was killed.")
    agent.ask("Run it.")
    assert "outside that sandbox" in model.requests[-1].results[-1]


def test_a_run_completes_inside_codexs_sandbox_which_forbids_sockets(box, model, host):
    agent = host("codex")
    box.plan(task("T1"))
    box.write("agent.sh", (box.side / "agent.sh").read_text().replace("$SIDE", "$PWD/.planwave"))
    options = ["--in-place", "--agent-command", "bash agent.sh", "--verify", "test -e README.md"]
    model.script(
        agent.shell(shlex.join([str(BIN / "planwave"), "run", "plan.md", *options])), "Ran."
    )
    agent.ask("Run it.")
    assert box.statuses() == {"T1": "Completed"}, model.requests[-1].results[-1]


def test_a_task_edit_that_codexs_sandbox_forbids_fails_clearly(box, model, host):
    agent = host("codex")
    box.plan(task("T1"))
    create = shlex.join([str(BIN / "planwave"), "task", "create", "Follow-up"])
    model.script(agent.shell(create), "I could not.")
    box.planwave("run", "plan.md", "--agent", "codex", "--retries", 0, expect=1)
    assert "this agent's sandbox may forbid it" in model.requests[-1].results[0]
    assert "Follow-up" not in box.read("plan.md")
