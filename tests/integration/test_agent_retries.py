"""In a run, each real agent goes on in its own session after whatever stopped it."""

import shutil

from support import task, wait_until
from support.model_server import Fault, Refusal

RECORDS = {
    "claude": ".claude/projects",
    "codex": ".codex/sessions",
    "gemini": ".gemini/tmp",
    "opencode": ".local/share/opencode",
    "api": "cache/planwave/conversations",
}


def prompts(request):
    """How many prompts the model sees in this conversation."""
    return request.text.count("## Your task\n")


def test_one_session_outlasts_a_question_a_red_check_and_an_outage(box, agent, director, model):
    agent.give_up_at_once()
    box.plan(task("T1", validation="`grep -q mended t1.txt`"))
    director.complete("T1", agent.shell("echo asked >> t1.txt"), status="Blocked", log="Which?")
    box.run(expect=1)
    assert box.rows()["T1"]["question"] == "Which?"
    first = box.rows()["T1"]["usage"]
    box.planwave("answer", "plan.md", "T1", "The blue one.")

    def work(request):
        if "You were interrupted" in request.text:
            return agent.shell("echo mended >> t1.txt")
        if "The previous attempt failed" in request.text:
            return Refusal(502, {"Retry-After": 0})
        return agent.shell("echo answered >> t1.txt")

    director.complete("T1", work)
    done = box.run()

    assert box.read("t1.txt") == "asked\nanswered\nmended\n"
    assert f"{agent.name} cannot reach its service" in done.output
    last = model.requests[-1]
    assert len(last.results) == 9
    assert "The blue one." in last.text and "grep -q mended" in last.text
    second = box.rows()["T1"]["usage"]
    assert (first["input_tokens"], first["output_tokens"]) == (400, 80)
    assert (second["input_tokens"], second["output_tokens"]) == (800, 160)
    assert round(second["cost_usd"] or 0, 6) == round(2 * (first["cost_usd"] or 0), 6)


def test_a_killed_run_is_resumed_and_a_lost_session_is_not_missed(box, agent, director, model):
    box.plan(task("T1"))
    director.script("T1", agent.shell("true"), agent.shell("echo killed >> t1.txt; exec sleep 900"))
    run = box.start_run()
    wait_until(lambda: any(box.home.glob("cache/planwave/*/*/*/tree/t1.txt")), "the agent's edit")
    run.kill()
    box.finish(run, expect=None)

    director.script("T1", agent.shell("echo idle >> t1.txt"), Fault.SILENCE)
    done = box.run("--idle-timeout", "8", "--retries", "0", expect=1)

    assert "idle" in done.output
    assert (prompts(model.requests[-1]), len(model.requests[-1].results)) == (2, 3)

    shutil.rmtree(box.home / RECORDS[agent.name])
    director.complete("T1", agent.shell("echo anew >> t1.txt"))
    done = box.run("--retries", "0")

    assert "cannot be resumed" in done.output
    assert prompts(model.requests[-1]) == 1
    assert box.read("t1.txt") == "killed\nidle\nanew\n"
