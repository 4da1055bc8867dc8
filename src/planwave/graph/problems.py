"""The problems that a plan can have, and how they are reported."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId


class Kind(StrEnum):
    """The headings under which problems are grouped, in the order they are shown."""

    UNREADABLE = "Cannot be read"
    NO_TASK = "No task found"
    DUPLICATE = "Duplicate ID"
    UNCLEAR_DEPENDENCY = "Unclear dependency"
    UNKNOWN_DEPENDENCY = "Unknown dependency"
    CYCLE = "Cycle"
    UNKNOWN_ID = "Requested ID not in the plan"
    UNDECLARED = "Missing touches or scope_ok"
    UNCONFIRMED = "scope_ok is not true"
    OUT_OF_SCOPE = "Path out of scope"
    FIELD = "Field value"
    MARKS = "Worth a look"
    INFERENCE = "Left out of the inferred paths"
    HELD = "Will not run"
    AGENT = "Agent"
    PROJECT = "Project"


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Problem(NamedTuple):
    kind: Kind
    place: Place
    cause: str
    fix: str
    warning: bool = False
    task: TaskId | None = None
    """The task, if the problem concerns it alone, so that a live run can go on without it."""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}; {self.fix}"

    def to_json(self) -> dict[str, Any]:
        return {
            "severity": "warning" if self.warning else "error",
            "line": self.place.line,
            "message": str(self),
            "file": self.place.file,
            "kind": self.kind.name.lower(),
        }


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if not problem.warning]


class ProblemError(PlanwaveError):
    """Input that cannot be used until these problems are mended."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def unreadable(file: str, cause: str, fix: str, line: int | None = None) -> ProblemError:
    return ProblemError(Problem(Kind.UNREADABLE, Place(file, line), cause, fix))


def over_limit(file: str, limit: int, things: str, fix: str = "split the plan") -> ProblemError:
    return unreadable(file, f"more than the limit of {limit:,} {things}", fix)
