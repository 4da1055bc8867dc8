"""Turns an agent's updates into the lines that `planwave.agents.acp` reads."""

import json
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from planwave.agents.acp_client.failures import AgentError
from planwave.agents.base import at, number, tokens, words
from planwave.agents.transcript import main_argument
from planwave.core.values import Usage

_MAX_TEXT = 4000
_KINDS_OF_TEXT = {"agent_message_chunk": "text", "agent_thought_chunk": "thought"}


class Session(msgspec.Struct, frozen=True, array_like=True):
    """What a later process needs to resume. planwave keeps its JSON as the session's name."""

    id: str = ""
    total: Usage = msgspec.field(default_factory=Usage)
    """The agent's running totals, from which a resumed session counts on."""


class Events:
    def __init__(self, resume: str) -> None:
        self.session = msgspec.json.decode(resume, type=Session) if resume else Session()
        self._resumable = False
        self._counted = self.session.total
        self._of_turns = Usage()
        self._calls: dict[str, dict[str, Any]] = {}
        self._shown: set[str] = set()
        self._text, self._kind_of_text = "", "text"

    def opened(self, session_id: str, *, resumable: bool) -> None:
        self.session, self._resumable = replace(self.session, id=session_id), resumable
        self._print_session()

    def updated(self, update: dict[str, Any]) -> None:
        kind = words(update.get("sessionUpdate"))
        if kind in _KINDS_OF_TEXT:
            self._add_text(_KINDS_OF_TEXT[kind], words(at(update, "content", "text")))
        elif kind == "usage_update":
            self._add_totals(update)
        elif kind in ("tool_call", "tool_call_update"):
            call = self.call(update)
            # A pending call's arguments may still be on their way.
            if call.get("status", "pending") != "pending" or main_argument(call.get("rawInput")):
                self.show(call)
            if (status := update.get("status")) in ("completed", "failed"):
                self._print("output", text=_output(call), failed=status == "failed")
                self._calls.pop(call["toolCallId"])
                self._shown.discard(call["toolCallId"])

    def call(self, update: dict[str, Any]) -> dict[str, Any]:
        """Return all that is known of a tool call, since an update holds only what has changed."""
        name = words(update.get("toolCallId"))
        call = self._calls.setdefault(name, {})
        # opencode's request about a path outside the folder calls any tool's kind "other".
        call |= {k: v for k, v in update.items() if v and (k, v) != ("kind", "other")}
        call["toolCallId"] = name
        return call

    def show(self, call: dict[str, Any]) -> None:
        if call["toolCallId"] not in self._shown:
            self._shown.add(call["toolCallId"])
            detail = main_argument(call.get("rawInput")) or words(call.get("title"))
            self._print("call", tool=tool_of(call), detail=detail[:_MAX_TEXT])

    def denied(self, call: dict[str, Any]) -> None:
        self._print("denied", tool=tool_of(call))

    def turn_ended(self, usage: Any) -> None:
        self._of_turns += _tokens(usage)
        self._print_session()

    def ended(self) -> None:
        self._print("end")

    def failed(self, error: AgentError) -> None:
        self._print("end", error=str(error), status=error.status, resets_at=error.resets_at)

    def _add_text(self, kind: str, piece: str) -> None:
        """Text comes in pieces as small as a word, and is printed in paragraphs."""
        if kind != self._kind_of_text:
            self._flush()
        self._kind_of_text = kind
        self._text += piece
        whole, gap, rest = self._text.rpartition("\n\n")
        if gap:
            _write(kind, text=whole + gap)
            self._text = rest
        if len(self._text) > _MAX_TEXT:
            self._flush()

    def _add_totals(self, update: dict[str, Any]) -> None:
        in_dollars = at(update, "cost", "currency") == "USD"
        cost = number(at(update, "cost", "amount")) if in_dollars else None
        # An agent says 0 for a model whose price it does not know.
        given = astuple(replace(_tokens(update.get("cumulativeUsage")), cost_usd=cost or None))
        pairs = list(zip(given, astuple(self.session.total), strict=True))
        if any(now is not None and now < (then or 0) for now, then in pairs):
            self._counted = Usage()  # this agent counts from 0 in each process
        total = Usage(*(then if now is None else now for now, then in pairs))
        if total != self.session.total:
            self.session = replace(self.session, total=total)
            self._print_session()

    def _print_session(self) -> None:
        used = self.session.total.since(self._counted)
        if not used.input_tokens:
            used = replace(self._of_turns, cost_usd=used.cost_usd)
        name = msgspec.json.encode(self.session).decode() if self._resumable else ""
        _write("session", session=name, usage=msgspec.to_builtins(used))

    def _flush(self) -> None:
        if self._text:
            _write(self._kind_of_text, text=self._text)
            self._text = ""

    def _print(self, kind: str, **fields: object) -> None:
        self._flush()
        _write(kind, **fields)


def tool_of(call: dict[str, Any]) -> str:
    return words(call.get("name")) or words(call.get("kind")) or "tool"


def listed_at(value: Any, *keys: str) -> list[Any]:
    return found if isinstance(found := at(value, *keys), list) else []


def _write(kind: str, **fields: object) -> None:
    print(json.dumps({"acp": kind, **fields}), flush=True)


def _output(call: dict[str, Any]) -> str:
    texts = (words(at(part, "content", "text")) for part in listed_at(call, "content"))
    return (" ".join(filter(None, texts)) or words(call.get("rawOutput")))[:_MAX_TEXT]


def _tokens(usage: Any) -> Usage:
    """Agents differ on whether the input includes cached tokens, but the total always does."""
    read, written, total = (tokens(at(usage, f"{e}Tokens")) for e in ("input", "output", "total"))
    cached = tokens(at(usage, "cachedReadTokens"), at(usage, "cachedWriteTokens")) or 0
    if read is not None and read + cached + (written or 0) <= (total or 0):
        read += cached
    return Usage(read, written)
