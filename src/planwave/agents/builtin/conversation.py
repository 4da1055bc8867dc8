"""The loop: ask the model, run the tools that it calls, and ask again until it stops."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from planwave.agents.base import LIMIT_STATUSES
from planwave.agents.builtin.model import Message, Model, ModelError
from planwave.agents.builtin.tools import Reply, Toolbox
from planwave.graph.errors import PlanwaveError

Block = dict[str, Any]

_RETRY_SECONDS = (0.5, 2.0)
_INTERRUPTED = Reply("This call was interrupted. It may not have run, or only in part.", True)
_CUT_OFF = Reply("Your reply was cut off, so this call was not made. Send less at once.", True)


class Listener(Protocol):
    def answered(self, message: Message) -> None: ...

    def calling(self, call: Block) -> None: ...

    def replied(self, result: Block) -> None: ...

    def retrying(self, error: ModelError, seconds: float) -> None: ...


class Conversation:
    """A chat with a model that calls tools. Its history stays valid after any error or Ctrl-C.

    `patience` is the longest rate limit, in seconds, to sit out. A longer one raises `ModelError`.
    `keep` is given the history whenever it changes. Every call in it has a result, even one that
    is still running, so it can be the `history` of another conversation at any moment.
    """

    def __init__(
        self,
        model: Model,
        system: str,
        toolbox: Toolbox,
        listener: Listener,
        *,
        patience: float,
        history: Sequence[Message] = (),
        keep: Callable[[list[Message]], None] = lambda _: None,
    ) -> None:
        self._model = model
        self._system = system
        self._toolbox = toolbox
        self._listener = listener
        self._patience = patience
        self._messages = list(history)
        self._keep = keep

    def clear(self) -> None:
        self._messages.clear()

    def say(self, text: str) -> str:
        """Send a request, run the tools that the model calls, and return its final text."""
        request = {"role": "user", "content": [{"type": "text", "text": text}]}
        pending = [request]  # a request that was never answered is forgotten
        self._keep([*self._messages, request])
        while True:
            answer = self._answer([*self._messages, *pending])
            # The API refuses empty text and empty messages, although models do produce them.
            content = [b for b in answer["content"] if b["type"] != "text" or b["text"].strip()]
            calls = [block for block in content if block["type"] == "tool_use"]
            results = [_result(call, _INTERRUPTED) for call in calls]
            turn = [("assistant", content), ("user", results)]
            self._messages += pending + [{"role": r, "content": c} for r, c in turn if c]
            pending = []
            self._keep(self._messages)
            self._listener.answered(answer)
            stop = answer["stop_reason"]
            whole = stop in ("end_turn", "tool_use", "stop_sequence")
            if not whole and not (calls and stop == "max_tokens"):
                raise PlanwaveError(f"the model stopped early: {stop.replace('_', ' ')}")
            if not calls:
                return "\n".join(texts(answer))
            for position, call in enumerate(calls):
                self._listener.calling(call)
                cut_off = not whole and call is content[-1]
                reply = _CUT_OFF if cut_off else self._toolbox.call(call["name"], call["input"])
                results[position] = _result(call, reply)
                self._keep(self._messages)
                self._listener.replied(results[position])

    def _answer(self, messages: list[Message]) -> Message:
        for seconds in _RETRY_SECONDS:
            try:
                return self._model.answer(self._system, messages, self._toolbox)
            except ModelError as error:
                if error.status in LIMIT_STATUSES:
                    seconds = max(seconds, (error.resets_at or 0) - time.time())
                    if seconds > self._patience:
                        raise
                elif error.status is not None and error.status < 500:
                    raise
                self._listener.retrying(error, seconds)
                time.sleep(seconds)
        return self._model.answer(self._system, messages, self._toolbox)


def texts(message: Message) -> Iterator[str]:
    return (block["text"] for block in message["content"] if block["type"] == "text")


def _result(call: Block, reply: Reply) -> Block:
    return {
        "type": "tool_result",
        "tool_use_id": call["id"],
        "content": reply.text,
        "is_error": reply.is_error,
    }
