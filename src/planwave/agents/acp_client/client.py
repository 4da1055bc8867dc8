"""The client's side of the protocol: it opens a session, sends the prompt and grants permissions.

It uses the SDK's connection, and not its typed client. That one knows only the newest schema, and
so lacks a turn's `usage` and the method by which Gemini CLI takes a model.
"""

import asyncio
import os
from contextlib import suppress
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from planwave import __version__
from planwave.agents.acp_client.events import Events, listed_at
from planwave.agents.acp_client.failures import AgentError, failure
from planwave.agents.base import at, words
from planwave.graph.text import listed

_READING = ("read", "search", "think")
_WRITING = ("edit", "delete", "move")
_REVIEW_MODES = ("read-only", "default", "plan")
"""Modes that forbid a change, or ask before one. A reviewer gets the first that its agent has."""
_GO_ON = "That was refused, since a reviewer may only read files. Go on without it."
_MOST_TURNS = 5
_STOP_REASONS = {
    "max_tokens": "it reached its limit of tokens",
    "max_turn_requests": "it reached its limit of model calls",
    "refusal": "the model refused to go on",
    "cancelled": "its turn was cancelled",
}


class Client:
    def __init__(
        self, agent: asyncio.subprocess.Process, events: Events, *, read_only: bool
    ) -> None:
        assert agent.stdin and agent.stdout
        self.stopped = asyncio.Event()
        self.why_stopped = ""
        self._events, self._read_only = events, read_only
        self._prompting = False  # before that, updates only replay a session's history
        self._just_refused = False
        self._refused: set[str] = set()
        self._connection = Connection(self._handle, agent.stdin, agent.stdout)

    async def check(self) -> None:
        """Raise AgentError unless the agent opens a session, which costs no tokens."""
        await self._open(await self._initialize())

    async def work(self, prompt: str, model: str) -> None:
        offered = await self._open(await self._initialize())
        if self._read_only:
            await self._choose_review_mode(offered)
        if model:
            await self._choose_model(offered, model)
        self._prompting = True
        for text in (prompt, *[_GO_ON] * (_MOST_TURNS - 1)):
            self._just_refused = False
            answer = await self._ask_session("prompt", prompt=[{"type": "text", "text": text}])
            self._events.turn_ended(at(answer, "usage"))
            if (reason := words(at(answer, "stopReason"))) != "end_turn":
                raise AgentError(_STOP_REASONS.get(reason, f"it stopped early ({reason})"))
            # Some agents end their turn at a refusal, and wait to be told what to do instead.
            if not (self._read_only and self._just_refused) or self.stopped.is_set():
                return

    def stop(self, why: str) -> None:
        self.why_stopped = self.why_stopped or why
        self.stopped.set()

    async def cancel(self) -> None:
        if self._prompting:
            with suppress(ConnectionError):
                session = {"sessionId": self._events.session.id}
                await self._connection.send_notification("session/cancel", session)

    async def close(self) -> None:
        with suppress(ConnectionError):
            await self._connection.close()

    async def _initialize(self) -> Any:
        """Return what the agent can do. It is offered no files or terminal, so it uses its own."""
        answer = await self._ask(
            "initialize",
            protocolVersion=PROTOCOL_VERSION,
            clientInfo={"name": "planwave", "version": __version__},
            clientCapabilities={"session": {"tokenUsage": {}}},
        )
        if (version := at(answer, "protocolVersion")) != PROTOCOL_VERSION:
            raise AgentError(f"it speaks version {version} of the protocol, not {PROTOCOL_VERSION}")
        return at(answer, "agentCapabilities")

    async def _open(self, abilities: Any) -> Any:
        """Start or resume the session, and return the modes and models that it offers."""
        place = {"cwd": os.getcwd(), "mcpServers": []}
        resumes = at(abilities, "sessionCapabilities", "resume") is not None
        if session := self._events.session.id:
            offered = await self._ask_session("resume" if resumes else "load", **place)
        else:
            offered = await self._ask("session/new", **place)
            session = words(at(offered, "sessionId"))
        self._events.opened(session, resumable=resumes or bool(at(abilities, "loadSession")))
        return offered

    async def _choose_review_mode(self, offered: Any) -> None:
        option = _option(offered, "mode")
        modes = _values(option) or [
            at(each, "id") for each in listed_at(offered, "modes", "availableModes")
        ]
        mode = next((each for each in _REVIEW_MODES if each in modes), None)
        if mode and option:
            await self._ask_session("set_config_option", configId=option.get("id"), value=mode)
        elif mode:
            await self._ask_session("set_mode", modeId=mode)

    async def _choose_model(self, offered: Any, model: str) -> None:
        option = _option(offered, "model")
        if not (option or at(offered, "models")):
            why = "it offers no choice of model, so name one in its `args` instead"
            raise AgentError(why, status=404)
        try:
            if option:
                await self._ask_session("set_config_option", configId=option.get("id"), value=model)
            else:
                await self._ask_session("set_model", modelId=model)
        except AgentError as error:
            known = f"it offers {listed(_values(option), 8)}" if _values(option) else str(error)
            raise (error if error.status else AgentError(known, status=404)) from None

    async def _ask_session(self, method: str, **given: Any) -> Any:
        return await self._ask(f"session/{method}", sessionId=self._events.session.id, **given)

    async def _ask(self, method: str, **given: Any) -> Any:
        try:
            return await self._connection.send_request(method, given)
        except RequestError as error:
            raise failure(error.code, str(error), error.data, prompting=self._prompting) from None

    async def _handle(self, method: str, given: Any, is_notification: bool) -> Any:
        match method, given:
            case "session/update", {"update": dict(update)} if self._prompting:
                self._watch(update)
                self._events.updated(update)
            case "session/request_permission", {"toolCall": dict(call)}:
                return {"outcome": self._decide(self._events.call(call), given)}
            case _ if not is_notification:
                raise RequestError.method_not_found(method)
        return None

    def _watch(self, update: dict[str, Any]) -> None:
        """Stop a reviewer that has changed a file unasked: it no longer judges the task's work."""
        if update.get("sessionUpdate") in ("agent_message_chunk", "tool_call"):
            self._just_refused = False
        if self._read_only and update.get("status") == "completed" and "toolCallId" in update:
            call = self._events.call(update)
            if call.get("kind") in _WRITING and call["toolCallId"] not in self._refused:
                self.stop("it changed a file without asking; set it to ask, or review with another")

    def _decide(self, call: dict[str, Any], request: Any) -> dict[str, Any]:
        self._events.show(call)
        if self.stopped.is_set():
            return {"outcome": "cancelled"}
        allowed = not self._read_only or call.get("kind") in _READING
        options = {words(at(e, "kind")): at(e, "optionId") for e in listed_at(request, "options")}
        # An answer for always could be saved in the user's own settings.
        chosen = options.get("allow_once") if allowed else None
        if chosen is None:
            self._events.denied(call)
            self._refused.add(call["toolCallId"])
            self._just_refused = True
            chosen = options.get("reject_once")
        if chosen is None:
            return {"outcome": "cancelled"}
        return {"outcome": "selected", "optionId": chosen}


def _option(offered: Any, category: str) -> dict[str, Any]:
    options = listed_at(offered, "configOptions")
    return next((e for e in options if category in (at(e, "category"), at(e, "id"))), {})


def _values(option: Any) -> list[str]:
    """Return the values that an option can take, which may be listed in groups."""
    groups = (_values(each) or [words(at(each, "value"))] for each in listed_at(option, "options"))
    return [value for group in groups for value in group if value]
