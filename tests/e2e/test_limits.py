"""How a run meets rate limits, refused logins and budgets. A script stands in for the program."""

import json

import pytest

from support import task
from support.fake_claude import install

PROGRAM = """#!/bin/bash
[ -n "$PLANWAVE_TASK_ID" ] || exit 0
echo "$PLANWAVE_TASK_ID $*" >> "$SIDE/arguments"
. "$SIDE/agent.sh"
echo '{"type": "result", "result": "Done.", "total_cost_usd": 0.5,' \\
    '"usage": {"input_tokens": 7, "output_tokens": 3}}'
"""


def refusal(status):
    event = {"type": "result", "is_error": True, "api_error_status": status, "result": "API Error"}
    return f"echo '{json.dumps(event)}'; exit 1"


@pytest.fixture
def claude(box):
    return install(box, PROGRAM)


def test_a_rate_limit_costs_no_attempt_and_keeps_the_work(claude):
    claude.plan(task("T1"))
    claude.script("T1", f"if [ ! -f t1.txt ]; then work; {refusal(429)}; fi; work; report")
    assert "claude is rate limited" in claude.run("--retries", "0").stdout
    assert (claude.read("t1.txt"), claude.rows()["T1"]["attempts"]) == ("T1\nT1\n", 1)
    assert "You were interrupted" in claude.prompt("T1")


def test_max_wait_ends_the_run_and_fails_no_task(claude):
    claude.plan(task("T1"), task("T2"))
    claude.script("T1", f"work; {refusal(429)}")
    assert "would exceed --max-wait 1" in claude.run("--max-wait", "1", "-j", "1", expect=1).stdout
    assert claude.statuses() == {"T1": "Pending", "T2": "Pending"}
    assert "+T1" in claude.read(claude.rows()["T1"]["diff"])
    claude.script("T1", "work; report")
    claude.run()
    assert claude.read("t1.txt") == "T1\n" * 3


def test_words_in_a_tasks_text_are_no_rate_limit(claude):
    claude.plan(task("T1"))
    claude.script("T1", "echo '429 rate limit, 401 Unauthorized'; echo 429 401 >&2; exit 1")
    claude.run(expect=1)
    assert claude.statuses() == {"T1": "Failed"}


def test_a_refused_login_stops_new_starts_and_uses_no_retry(claude):
    claude.plan(task("T1"), task("T2"), task("T3"))
    before = claude.read("plan.md")
    for name in ("T1", "T2"):
        claude.script(name, f"signal {name}; await T1; await T2; {refusal(401)}")
    shown = claude.run("-j", "2", expect=1).stdout
    assert shown.count("nothing more starts: claude was refused") == 1
    assert (sorted(claude.calls()), claude.read("plan.md")) == (["T1", "T2"], before)
    assert claude.summary()["tasks_failed"] == 0


def test_a_budget_stops_new_starts(claude):
    claude.plan(task("T1"), task("T2"), task("T3"))
    assert "$1.00 is spent" in claude.run("--budget-usd", "1", "-j", "1", expect=1).stdout
    assert list(claude.statuses().values()) == ["Completed", "Completed", "Pending"]
    assert claude.rows()["T1"]["usage"] == {"input_tokens": 7, "output_tokens": 3, "cost_usd": 0.5}
    claude.run("--budget-usd", "0.1")


def test_an_unknown_cost_is_not_zero(box):
    box.plan(task("T1"))
    shown = box.run("--budget-usd", "1").stdout
    assert "cannot count what reports no cost" in shown
    assert "Cost: unknown" in shown


def test_models_by_task_and_for_the_retry(claude):
    claude.plan(task("T1", check_command="test $PLANWAVE_ATTEMPT = 2"), task("T2", model="own"))
    claude.run("--model", "small", "--retry-model", "large", "--agent-args", "--extra 'a b'", "-j1")
    calls = (claude.side / "arguments").read_text().splitlines()
    for call, model in zip(calls, ["small", "large", "own"], strict=True):
        assert f"--model={model}" in call
        assert call.endswith("--extra a b")
