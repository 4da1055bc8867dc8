"""What every agent has in common: how it is started, and the one result its output is read into."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_MAX_EVENT = 8 << 20


@dataclass(frozen=True, slots=True)
class Usage:
    """None is unknown, which is not the same as 0."""

    input_tokens: int | None = None
    """All input, cached or not."""
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        def total(first: Any, second: Any) -> Any:
            return second if first is None else first if second is None else first + second

        return Usage(
            total(self.input_tokens, other.input_tokens),
            total(self.output_tokens, other.output_tokens),
            total(self.cost_usd, other.cost_usd),
        )


@dataclass(frozen=True, slots=True)
class Result:
    summary: str = ""
    """The agent's closing words."""
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    denied: tuple[str, ...] = ()
    """Tools that the agent was not allowed to use, which may explain work that is missing."""
    unauthorised: bool = False
    """The service refused the login or the key. No task can succeed until that is mended."""
    limited: bool = False
    """A rate limit, an overload or a usage limit: the agent may simply go on later."""
    resets_at: float | None = None
    """When the limit ends, in seconds since the epoch, if the service said so."""


@dataclass(frozen=True, slots=True)
class Launch:
    """What an agent's command line depends on. The prompt always goes to stdin."""

    folder: Path
    model: str = ""
    read_only: bool = False


@dataclass(frozen=True)
class Agent(ABC):
    name: str
    program: str
    """An absolute path, since a workspace's PATH lacks the entries that point into the project."""
    arguments: tuple[str, ...] = ()
    """The user's further arguments."""

    reports_cost = False

    @abstractmethod
    def command(self, launch: Launch) -> list[str]: ...

    def variables(self, launch: Launch) -> dict[str, str]:
        """What to add to the agent's environment."""
        return {}

    @abstractmethod
    def read(self, output: Path, errors: Path) -> Result:
        """Read what one finished or killed process printed, in bounded memory."""


def json_events(path: Path) -> Iterator[dict[str, Any]]:
    """The JSON objects in a file of lines. Other lines, and huge ones, are passed over."""
    with open(path, "rb") as file:
        at_line_start = True
        while line := file.readline(_MAX_EVENT):
            whole, at_line_start = at_line_start, line.endswith(b"\n")
            if whole and line.startswith(b"{"):
                try:
                    yield json.loads(line.decode(errors="replace"))
                except (ValueError, RecursionError):
                    continue
