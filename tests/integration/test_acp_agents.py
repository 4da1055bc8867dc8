"""Gemini CLI and opencode work through the Agent Client Protocol, without their own adapters."""

import json
import signal
import threading

import pytest

from support import alive, task, wait_until
from support.director import Director, task_of
from support.model_server import Fault, Refusal

COMMANDS = {"gemini": "gemini --acp", "opencode": "opencode acp"}
OTHER_MODEL = {"gemini": "gemini-2.5-pro", "opencode": "scripted/other"}
RESUMED = "You were interrupted"
CALL_COST = (100 * 3 + 20 * 15) / 1e6


@pytest.fixture(params=COMMANDS)
def agent(request, box, real_agent):
    with open(box.root / "planwave.toml", "a") as settings_file:
        settings_file.write(f'[agents.other]\nacp = "{COMMANDS[request.param]}"\n')
    box.agent = ["--agent", "other"]
    agent = real_agent(request.param)
    if agent.name == "opencode":
        settings = json.loads((box.home / ".config/opencode/opencode.json").read_text())
        # It reports cost only for a model whose limits it knows.
        for each in settings["provider"]["scripted"]["models"].values():
            each["limit"] = {"context": 200_000, "output": 8000}
        settings["agent"] = {"title": {"disable": True}}
        settings["permission"] = {"bash": "ask"}  # as docs/agents.md advises for a reviewer
        agent.save(".config/opencode/opencode.json", json.dumps(settings))
    return agent


def test_completes_parallel_tasks_and_as_a_reviewer_cannot_write(box, agent, director):
    box.plan(
        task("T1", validation="`grep -q one t1.txt`", model=OTHER_MODEL[agent.name]),
        task("T2", validation="`grep -q two t2.txt`"),
        task("T3", after="T1, T2", validation="The file holds two numbers."),
    )
    both = threading.Barrier(2, timeout=120)

    def together(reply):
        return lambda request: (both.wait(), reply)[1]

    alarming = "API Error: 429 Too Many Requests"
    director.complete("T1", together(agent.write("t1.txt", "one\n")))
    director.complete("T2", together(agent.shell(f"echo two > t2.txt; echo {alarming}")))
    director.complete("T3", ["Joining them.", agent.shell("cat t1.txt t2.txt > t3.txt")])
    director.script(
        "review",
        agent.write("t3.txt", "tampered\n"),
        agent.shell(f"echo tampered > t3.txt; touch {box.side}/tampered"),
        agent.read("t3.txt"),
        "VERDICT: pass",
    )
    before = box.git_folder()

    box.run("--review", "other", "--retries", "0")

    assert box.read("t3.txt") == "one\ntwo\n"
    assert box.git_folder() == before
    assert box.rows()["T3"]["validation"] == "reviewed"
    assert "two" in director.results("review")[-1] and not (box.side / "tampered").exists()
    asked = [{request.model for request in director.requests(each)} for each in ("T1", "T2")]
    assert asked[0] == {OTHER_MODEL[agent.name].rpartition("/")[2]} != asked[1]
    row = box.rows()["T2"]
    assert row["summary"] == "Done."
    # opencode gives the tokens of its last model call only, and Gemini CLI gives no cost.
    used = (100, 20, 4 * CALL_COST) if agent.name == "opencode" else (400, 80, None)
    assert tuple(row["usage"].values()) == pytest.approx(used)
    assert f"  -> {alarming}\n" in box.planwave("logs", "plan.md", "T2").stdout
    shown = box.planwave("logs", "plan.md", "T3").stdout
    assert "Joining them.\nexecute: cat t1.txt t2.txt > t3.txt\n" in shown


def test_a_retry_in_the_sandbox_resumes_the_session_and_counts_its_cost_once(
    box, sandboxed, agent, director, model
):
    box.plan(task("T1", validation="`grep -q two t1.txt`"))
    director.complete("T1", agent.write(f"{box.root}/t1.txt", "one\n"), closing="FIRST ANSWER")
    later = Director(model, agent)
    later.complete("T1", agent.shell("echo two >> t1.txt"))
    model.answer = lambda request: (later if "FIRST ANSWER" in request.text else director).answer(
        request
    )

    box.run("--retries", "1")

    assert box.read("t1.txt") == "one\ntwo\n"
    usage, calls = box.rows()["T1"]["usage"], len(model.requests)
    if agent.name == "opencode":
        assert usage["cost_usd"] == pytest.approx(calls * CALL_COST)
    else:
        assert usage["input_tokens"] == calls * 100
    assert "FIRST ANSWER" not in box.planwave("logs", "plan.md", "T1").stdout


@pytest.mark.parametrize(
    ("status", "said"), [(429, "is rate limited"), (502, "cannot reach its service")]
)
def test_a_limit_or_an_outage_is_a_pause(box, agent, director, model, status, said):
    box.plan(task("T1"))
    director.complete("T1", agent.shell("echo after >> t1.txt"))

    def answer(request):
        if RESUMED in request.text:
            return director.answer(request)
        if request.results:
            return Refusal(status, {"Retry-After": 0})
        return agent.write("t1.txt", "before\n")

    model.answer = answer

    done = box.run("--retries", "0")

    assert f"other {said}" in done.output
    assert box.read("t1.txt") == "before\nafter\n"
    assert len(model.requests[-1].results) == 4, "the session was not resumed"


@pytest.mark.parametrize(("status", "advice"), [(401, "log in again"), (404, "model's name")])
def test_a_refusal_stops_the_run_and_costs_no_retry(box, director, status, advice):
    box.plan(task("T1"), task("T2"))
    director.script("T1", Refusal(status))

    done = box.run("-j", "1", expect=1)

    assert advice in " ".join(done.output.split())
    assert not director.requests("T2")
    assert "Failed" not in box.statuses().values()


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_a_missing_login_is_found_before_anything_starts(box, agent, model):
    del box.env[agent.key]
    box.plan(task("T1"))
    assert "it is not logged in" in " ".join(box.run(expect=2).output.split())
    assert not model.requests


@pytest.mark.parametrize(
    ("agent", "busy_with"), [("gemini", "model"), ("opencode", "command")], indirect=["agent"]
)
def test_a_stopped_run_goes_on_with_the_task_in_mind(box, agent, director, model, busy_with):
    box.plan(task("T1"))
    sleep = agent.shell(f"echo $$ > {box.side}/pid; exec sleep 900")
    last = sleep if busy_with == "command" else Fault.SILENCE
    director.script("T1", agent.write("t1.txt", "before\n"), last)
    run = box.start_run()
    wait_until(lambda: len(model.requests) == 2, "the second request")
    if busy_with == "command":
        box.await_signal("pid")

    run.send_signal(signal.SIGTERM)

    box.finish(run, expect=130)
    assert busy_with == "model" or not alive((box.side / "pid").read_text())
    director.complete("T1", agent.shell("echo after >> t1.txt"))
    box.run("--retries", "0")
    assert box.read("t1.txt") == "before\nafter\n"
    assert all(map(task_of, model.requests))
