"""What every agent has in common: how it is started, and the one result its output is read into."""

import json
import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from planwave.agents.location import Location
from planwave.core.values import Usage
from planwave.graph.regex import regex
from planwave.graph.text import printable
from planwave.system.timeouts import run_within

ASSETS = Path(__file__).parent / "assets"
LIMIT_STATUSES = (429, 503, 529)
# Codex takes any other ID as a wish for a new session, and Gemini CLI takes "latest" and numbers.
_SESSION = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|ses_[0-9A-Za-z]{1,60}")
_MAX_EVENT = 8 << 20
_PATIENCE_SECONDS = 120  # on a busy machine, opencode takes most of a minute to start


class Refusal(Enum):
    """What the service objects to, when no other try can succeed until the user mends it."""

    LOGIN = auto()
    CREDIT = auto()
    ACCESS = auto()
    MODEL = auto()


_REFUSALS = {401: Refusal.LOGIN, 402: Refusal.CREDIT, 403: Refusal.ACCESS, 404: Refusal.MODEL}


def refusal_of(status: Any, message: str) -> Refusal | None:
    """Return the refusal that an HTTP status and the service's own message stand for, if any."""
    if status == 400 and "credit balance is too low" in message.lower():
        return Refusal.CREDIT
    return _REFUSALS.get(status) if isinstance(status, int) else None


def is_outage(status: Any) -> bool:
    """Whether a failed request got no HTTP status (None), or a 5xx that is no limit."""
    return status is None or (status in range(500, 600) and status not in LIMIT_STATUSES)


class Result(Struct, frozen=True):
    summary: str = ""
    """The agent's closing words."""
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    denied: tuple[str, ...] = ()
    """Tools that the agent was not allowed to use, which may explain work that is missing."""
    denied_writes: tuple[str, ...] = ()
    """The paths that it was not allowed to write, as it gave them: absolute or relative."""
    refusal: Refusal | None = None
    limited: bool = False
    """A rate limit, an overload or a usage limit: the agent may simply go on later."""
    resets_at: float | None = None
    """When the limit ends, in seconds since the epoch, if the service said so."""
    unreachable: bool = False
    """A lost network, or any other 5xx: the agent may go on later, too."""
    session: str = ""
    """The ID by which the session can be resumed. It is known even after a kill."""
    cumulative: bool = False
    """Whether `usage` covers the whole session, and not only this process."""
    answered: bool = False
    """Whether the session gained an answer in this process, which a failed resume never does."""


class Launch(Struct, frozen=True):
    """What an agent's command line depends on. The prompt always goes to stdin."""

    folder: Path
    model: str = ""
    read_only: bool = False
    session: str = ""
    """The session to resume. It was always started in this same folder."""
    may_confine: bool = True
    """Whether the agent's own sandbox can start, which it cannot inside some others."""


class Unavailable(NamedTuple):
    """What keeps an agent from working here."""

    cause: str
    fix: str


class Agent(ABC):
    reports_cost = False
    kind = ""
    """A built-in agent's usual name, by which the sandbox knows where its state is."""
    has_sandbox = False
    keeps_work = True
    """Whether it can be trusted to go on from an earlier attempt's edits."""
    no_login_code: int | None = None
    """The exit code by which the program says that it has no login, if it has one for that."""

    def __init__(
        self,
        name: str,
        program: str,
        arguments: tuple[str, ...] = (),
        location: Location | None = None,
    ) -> None:
        self.name = name
        self.program = program
        """An absolute path: a workspace's PATH lacks the entries that point into the project."""
        self.arguments = arguments
        """The user's further arguments."""
        self.location = location or Location(Path())

    def prepare(self, root: Path, models: Collection[str]) -> Unavailable | None:
        """Return what surely keeps the agent from working, if anything. This costs no tokens."""
        return None

    @abstractmethod
    def command(self, launch: Launch) -> list[str]: ...

    def variables(self, launch: Launch) -> dict[str, str]:
        """What to add to the agent's environment."""
        return {}

    @abstractmethod
    def read(self, output: Path, errors: Path) -> Result:
        """Read what one finished or killed process printed, in bounded memory."""

    @staticmethod
    def entries(event: dict[str, Any]) -> list[str] | None:
        """One event as a reader would have it, or None if it is not one of this agent's."""
        return None

    def _ask(
        self, folder: Path, *arguments: str, variables: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str] | None:
        """The program's answer to a question about itself, or None if it gives none."""
        try:
            return run_within(
                _PATIENCE_SECONDS,
                [self.program, *arguments],
                cwd=folder,
                env={**os.environ, "PWD": str(folder), **(variables or {})},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
            )
        except (OSError, subprocess.TimeoutExpired):
            return None


def json_events(path: Path) -> Iterator[dict[str, Any]]:
    """The JSON objects in a file of lines. Other lines, and huge ones, are passed over."""
    with open(path, "rb") as file:
        at_line_start = True
        while line := file.readline(_MAX_EVENT):
            whole, at_line_start = at_line_start, line.endswith(b"\n")
            if whole and (event := json_event(line.decode(errors="replace"))):
                yield event


def json_event(text: str) -> dict[str, Any]:
    """Empty unless the text is a JSON object."""
    try:
        return json.loads(text) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def at(value: Any, *keys: str) -> Any:
    """What lies under the keys, or None. Events come from outside, so any shape may be wrong."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def words(value: Any) -> str:
    return printable(value) if isinstance(value, str) else ""


def session_id(value: Any) -> str:
    """The value, if it is an ID that may go into a command line and a file name."""
    return value if isinstance(value, str) and _SESSION.fullmatch(value) else ""


def distinct(values: Iterable[Any]) -> tuple[str, ...]:
    """The texts among the values, each once."""
    return tuple(dict.fromkeys(filter(None, map(words, values))))


def number(value: Any) -> float | None:
    """A count, a price or a moment, if the value can be one."""
    return value if type(value) in (int, float) and 0 <= value < 1e12 else None


def tokens(*counts: Any) -> int | None:
    known = [count for count in map(number, counts) if count is not None]
    return int(sum(known)) if known else None
