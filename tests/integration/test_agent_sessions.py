"""Each real agent, started through its adapter, resumes a session and loses its network."""

import signal
import socket
import uuid
from contextlib import suppress

import psutil
import pytest
from msgspec.structs import astuple

from planwave.agents.adapters import adapter
from planwave.agents.base import Launch

from support import alive, wait_until
from support.model_server import Fault, Refusal

OTHER_MODEL = {
    "claude": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-pro",
    "opencode": "scripted/other",
}
TOO_LONG = {
    "type": "error",
    "error": {
        "type": "invalid_request_error",
        "code": "context_length_exceeded",
        "message": "prompt is too long: 1210000 tokens > 1000000 maximum",
    },
}


class Caller:
    """Starts one process after another, and adds up their usage as a run does."""

    def __init__(self, box, agent, monkeypatch):
        self.box, self.agent = box, agent
        self.spent, self._total = [0, 0, 0], [0, 0, 0]
        self._files = box.side / "out", box.side / "err"
        for name in (
            "CLAUDE_CONFIG_DIR",
            "CODEX_HOME",
            "GEMINI_CLI_HOME",
            "OPENCODE_CONFIG_CONTENT",
        ):
            monkeypatch.delenv(name, raising=False)
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, box.env[name])

    def start(self, text, *arguments, **launch):
        self._adapter = adapter(self.agent.name)("", str(self.agent.program), arguments)
        launch = Launch(self.box.root, **launch)
        self.box.env = self._adapter.variables(launch) | self.box.env
        (prompt := self.box.side / "prompt").write_text(text)
        with (
            open(prompt) as ask,
            open(self._files[0], "w") as out,
            open(self._files[1], "w") as err,
        ):
            command = self._adapter.command(launch)
            self._process = self.box.start(program=command, stdin=ask, stdout=out, stderr=err)
        return self

    def read(self):
        return self._adapter.read(*self._files)

    def kill(self, how):
        top = psutil.Process(self._process.pid)
        family = [top, *top.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
        wait_until(lambda: not any(alive(process.pid) for process in family), "the agent's end")
        return self.finish()

    def finish(self):
        self.box.finish(self._process, expect=None)
        result = self.read()
        used = [amount or 0 for amount in astuple(result.usage)]
        if result.cumulative:
            used, self._total = (
                [max(0, a - b) for a, b in zip(used, self._total, strict=True)],
                used,
            )
        self.spent = [a + b for a, b in zip(self.spent, used, strict=True)]
        return result


@pytest.fixture
def caller(box, agent, monkeypatch):
    return Caller(box, agent, monkeypatch)


def test_a_session_outlasts_kills_and_no_model_call_counts_twice(box, agent, model, caller):
    def killed(text, how, **launch):
        model.script(agent.shell("true"), agent.shell(f"touch {text}; exec sleep 900"))
        caller.start(text, **launch)
        wait_until(lambda: box.exists(text) and caller.read().answered, "the agent's command")
        return caller.kill(how)

    first = killed("FIRST", signal.SIGKILL)
    assert first.session and first.error and not first.unreachable
    # Until a command has ended, these two neither print nor record the call that asked for it.
    unknown = 100 * (agent.name in ("codex", "opencode"))
    assert caller.spent[0] == 200 - unknown

    box.sh("rm -rf .git; git init -q; git add -A; git commit -qm anew")
    other = OTHER_MODEL.get(agent.name, "other")
    model.script(agent.write("written", "yes\n"), "Done.")
    second = caller.start("SECOND", session=first.session, model=other).finish()
    assert (second.session, second.summary, second.error) == (first.session, "Done.", "")
    assert box.read("written") == "yes\n"
    assert model.requests[-1].model == other.rpartition("/")[2]
    assert len(model.requests[-1].results) == 3, "the call that was killed has no result"
    assert caller.spent[0] == 400 - unknown

    assert killed("THIRD", signal.SIGTERM, session=first.session).session == first.session
    model.script("Done.")
    assert caller.start("FOURTH", session=first.session).finish().answered
    assert all(text in model.requests[-1].text for text in ("FIRST", "SECOND", "THIRD", "FOURTH"))
    assert caller.spent[0] == 700 - unknown - 100 * (agent.name == "opencode")


def test_a_session_that_is_too_long_or_unknown_gives_a_plain_error(agent, model, caller):
    model.script("Done.")
    session = caller.start("FIRST").finish().session
    model.answer = lambda _: Refusal(400, body=TOO_LONG)
    too_long = caller.start("SECOND", session=session).finish()
    asked = len(model.requests)
    other = f"ses_{'0' * 26}" if agent.name == "opencode" else str(uuid.uuid4())
    unknown = caller.start("THIRD", session=other).finish()

    for result in (too_long, unknown):
        assert result.error
        assert not (result.answered or result.limited or result.unreachable or result.refusal)
    assert len(model.requests) == asked > 1
    assert caller.spent[:2] == [100, 20]


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_a_turn_that_gemini_forgets_when_it_is_stopped_was_not_answered(agent, model, caller):
    model.script("One.", agent.shell("true"), Fault.SILENCE, "Three.")
    session = caller.start("FIRST").finish().session
    caller.start("SECOND", session=session)
    wait_until(lambda: len(model.requests) == 3, "the request that gets no answer")

    assert not caller.kill(signal.SIGTERM).answered

    assert caller.start("THIRD", session=session).finish().answered
    assert "FIRST" in model.requests[-1].text and "SECOND" not in model.requests[-1].text
    assert caller.spent[0] == 300


CHOOSING = {
    "claude": ["--session-id", str(uuid.uuid4())],
    "gemini": ["--session-id", str(uuid.uuid4())],
    "opencode": ["--continue", "--fork"],
}


@pytest.mark.parametrize("agent", CHOOSING, indirect=True)
def test_arguments_that_choose_a_session_give_way_to_a_resume(agent, model, caller):
    model.script("One.", "Two.")
    session = caller.start("FIRST").finish().session
    result = caller.start("SECOND", *CHOOSING[agent.name], session=session).finish()
    assert (result.session, result.summary) == (session, "Two.")


FORGETTING = {"claude": "--no-session-persistence", "codex": "--ephemeral"}


@pytest.mark.parametrize("agent", FORGETTING, indirect=True)
def test_a_wish_to_store_no_session_holds_and_only_fails_the_resume(agent, model, caller):
    model.script("One.", "Two.")
    session = caller.start("FIRST", FORGETTING[agent.name]).finish().session
    result = caller.start("SECOND", FORGETTING[agent.name], session=session).finish()
    assert result.error and not result.answered
    assert caller.spent[:2] == [100, 20]


def test_replies_that_keep_breaking_off_end_in_an_outage(agent, model, caller):
    agent.give_up_at_once()
    model.answer = lambda _: Fault.SHORT
    result = caller.start("FIRST").finish()
    assert result.error and result.unreachable and not result.limited


def test_a_kill_while_it_retries_a_refused_connection_is_an_outage(box, agent, model, caller):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        agent.configure(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        agent.keep_trying()
        caller.start("FIRST")
        wait_until(lambda: caller.read().unreachable, "a retry")
        result = caller.kill(signal.SIGTERM)
    assert result.error and result.unreachable and result.session
    assert not result.answered
