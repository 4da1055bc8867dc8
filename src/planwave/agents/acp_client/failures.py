"""Tells a refused login, a limit and an outage from an agent's other errors."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

from planwave.agents.base import at, words
from planwave.graph.regex import regex

LOGIN_NEEDED = -32000
_STATUS_OF_CODE = {LOGIN_NEEDED: 401, -32003: 429, -32004: 529}
_STATED = regex(r'(?i)(?:"code"|\bstatus(?: ?code)?"?|\bAPI Error|\bHTTP):? ?([45]\d\d)\b')
# Many agents pass on only the words of the service's error. The first row that matches counts.
_STATUS_OF_WORDS = (
    (402, regex(r"(?i)payment required|credit balance is too low|insufficient.(?:quota|credit)")),
    (401, regex(r"(?i)unauthori[sz]ed|authentication.(?:failed|error)|ProviderAuthError")),
    (401, regex(r"(?i)(?:invalid|incorrect).(?:x-)?api.key|api.key.(?:not valid|invalid)")),
    (429, regex(r"(?i)too many requests|rate.limit|usage.limit|resource.exhausted")),
    (503, regex(r"(?i)overloaded|service unavailable")),
    (403, regex(r"(?i)\bforbidden\b")),
    (404, regex(r"(?i)^(?:internal error: )?not found\b|\bmodel.{0,80}(?:not.found|not exist)")),
    (500, regex(r"(?i)internal server error|bad gateway|gateway time.?out|fetch failed")),
    (500, regex(r"(?i)\bE(?:CONN(?:RESET|REFUSED)|NOTFOUND|TIMEDOUT|AI_AGAIN)\b")),
    (500, regex(r"(?i)cannot connect to|connection error")),
)


class AgentError(Exception):
    def __init__(
        self, message: str, status: int | None = None, resets_at: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status that stands for this kind of failure, if the service is at fault."""
        self.resets_at = resets_at


def failure(code: Any, message: str, data: Any, *, prompting: bool) -> AgentError:
    """Read an error that the agent answered with. Only a prompt's can be the model service's."""
    details = words(data) or words(at(data, "details")) or words(at(data, "message"))
    said = message if details in message else f"{message}: {details}"
    status = _STATUS_OF_CODE.get(code) if isinstance(code, int) else None
    if prompting and not status:
        status = _status(code, f"{message[:4000]} {json.dumps(data)[:4000]}")
    resets_at = None
    with suppress(ValueError):
        resets_at = datetime.fromisoformat(words(at(data, "resetsAt"))).timestamp()
    return AgentError(said, status, resets_at)


def _status(code: Any, text: str) -> int | None:
    stated = int(found[1]) if (found := _STATED.search(text)) else None
    # Gemini CLI gives the HTTP status as the code, but also 500 for every error without one.
    status = code if code in range(400, 600) and code != 500 else stated
    worded = next((each for each, pattern in _STATUS_OF_WORDS if pattern.search(text)), None)
    if status == 400:  # which is how some services refuse a key, or an empty account
        return worded if worded in (401, 402) else None
    return status or worded
