"""Each real agent meets a missing login, a refused key or account, rate limits and a kill."""

import re
import signal
import time
from contextlib import suppress
from datetime import datetime

import psutil
import pytest

from support import alive, task, wait_until
from support.model_server import Refusal

RESUMED = "You were interrupted"
DAY = 24 * 3600


def processes(box):
    """Whatever is running with this sandbox's environment."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("SIDE") == str(box.side) and alive(process.pid):
                found.append(process.cmdline())
    return found


def test_a_missing_login_is_found_before_anything_starts(box, agent, model):
    del box.env[agent.key]
    if agent.name == "opencode":  # it lists a custom provider even without a key
        box.agent += ["--model", "anthropic/claude-sonnet-4-5"]
    box.plan(task("T1", run_command="touch t1.txt"), task("T2"))
    before = box.tree(records=True)

    done = box.run(expect=2)

    assert f"the agent {agent.name} cannot start" in done.output
    assert box.tree(records=True) == before
    assert not model.requests


def test_a_refused_key_stops_the_run_and_costs_no_retry(box, agent, director):
    box.plan(task("T1"), task("T2"))
    director.script("T1", agent.write("t1.txt", "one\n"), Refusal(401))

    done = box.run("-j", "1", expect=1)

    assert "was refused its login or key" in done.output
    assert [len(request.results) for request in director.requests("T1")].count(0) == 1
    assert not director.requests("T2")
    assert "Failed" not in box.statuses().values()


NO_CREDIT = {"type": "invalid_request_error", "message": "Your credit balance is too low."}
REFUSALS = {
    "402": (Refusal(402), "add credit"),
    "403": (Refusal(403), "may use this model"),
    "404": (Refusal(404), "correct the model's name"),
}


def assert_halts(advice, box, director, refusal):
    box.plan(task("T1"), task("T2"))
    director.script("T1", refusal)
    box.env["CLAUDE_CODE_MAX_RETRIES"] = "0"

    done = box.run("-j", "1", expect=1)

    assert advice in " ".join(done.output.split())
    assert len(list(box.root.glob(".planwave/runs/1/T1/*/agent.out"))) == 1
    assert not director.requests("T2")
    assert "Failed" not in box.statuses().values()


@pytest.mark.parametrize("status", REFUSALS)
def test_an_error_of_the_account_or_model_costs_no_retry_and_has_its_advice(box, director, status):
    refusal, advice = REFUSALS[status]
    assert_halts(advice, box, director, refusal)


@pytest.mark.parametrize("agent", ["claude", "api"], indirect=True)
def test_an_empty_credit_balance_stops_the_run(box, director):
    refusal = Refusal(400, body={"type": "error", "error": NO_CREDIT})
    assert_halts("add credit", box, director, refusal)


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_a_login_that_is_lost_during_the_run_stops_it(box, agent, director):
    agent.save(".gemini/.env", f"{agent.key}={box.env.pop(agent.key)}\n")
    logout = 'rm "$HOME/.gemini/.env"; touch t1.txt'
    box.plan(task("T1", run_command=logout), task("T2", after="T1"), task("T3", after="T1"))

    done = box.run("-j", "1", expect=1)

    assert "log in again" in " ".join(done.output.split())
    assert len(list(box.root.glob(".planwave/runs/1/*/*/agent.out"))) == 1
    assert "Failed" not in box.statuses().values()


def test_a_rate_limit_is_a_pause_that_keeps_the_work(box, agent, director, model):
    box.plan(task("T1", validation="`grep -q before t1.txt`"))
    director.complete("T1", agent.shell("echo after >> t1.txt"))

    def answer(request):
        if RESUMED in request.text:
            return director.answer(request)
        if request.results:
            return Refusal(429, {"Retry-After": 0})
        return agent.write("t1.txt", "before\n")

    model.answer = answer
    box.env["CLAUDE_CODE_MAX_RETRIES"] = "1"  # a user's own choice, which here saves a wait

    done = box.run("--retries", "0")

    assert f"{agent.name} is rate limited" in done.output
    assert box.read("t1.txt") == "before\nafter\n"
    assert "500 tokens in, 100 out" in done.output


def limit_for_a_day(name, now):
    if name == "codex":
        return Refusal(429, body={"error": {"type": "usage_limit_reached", "resets_at": now + DAY}})
    if name == "gemini":
        retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{DAY}s"}
        return Refusal(429, body={"error": {"code": 429, "message": "Quota", "details": [retry]}})
    subscription = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": now + DAY,
        "anthropic-ratelimit-unified-representative-claim": "seven_day",
    }
    return Refusal(429, subscription if name == "claude" else {"Retry-After": DAY})


def test_a_stated_reset_past_max_wait_stops_the_run(box, agent, director):
    if agent.name == "claude":  # only a subscription's limit comes with its end
        box.env["CLAUDE_CODE_OAUTH_TOKEN"] = box.env.pop(agent.key)
    box.plan(task("T1"))
    box.env["TZ"], now = "UTC", int(time.time())
    director.script("T1", limit_for_a_day(agent.name, now))

    done = box.run(expect=1)

    until = re.search(
        r"waiting until (.{19}) would exceed --max-wait", " ".join(done.output.split())
    )
    assert datetime.fromisoformat(f"{until[1]}Z").timestamp() >= now + DAY - 1
    assert len(director.requests("T1")) == 1
    assert not processes(box)


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_killed_run_leaves_no_process(box, agent, director, kill):
    box.plan(task("T1"))
    director.script(
        "T1", agent.write("t1.txt", "lost\n"), agent.shell("sleep 901 & sleep 902; wait")
    )
    run = box.start_run()
    wait_until(lambda: ["sleep", "902"] in processes(box), "the agent's command")

    run.send_signal(kill)
    done = box.finish(run, expect=None)

    assert not box.exists("t1.txt")
    if kill == signal.SIGKILL:
        wait_until(lambda: not processes(box), "the watchdog's work")
        box.agent = ["--agent-command", 'bash "$SIDE/agent.sh"']
        box.run()
        assert box.read("t1.txt") == "T1\n"
    else:
        assert re.search("[12]00 tokens in", done.output), "what was used before the kill is known"
    assert not processes(box)
