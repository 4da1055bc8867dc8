"""What a dialect is, and what it finds in a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from planwave.graph.task import Status
from planwave.plans.items.source import Box, Source, Splice


@dataclass(slots=True, eq=False)
class Item:
    """One task as its file has it."""

    id: str
    """As written, or "" where the format has none."""
    title: str
    lines: range
    status: Status
    mark: Callable[[Status], list[Splice]] | None
    """Returns the changes that write a status. None if the format has no mark at all."""
    text: str = ""
    """All that the file says of it, as Markdown."""
    description: str = ""
    """The same without the title and the marks, so that a tick does not change it."""
    steps: Sequence[Box] = ()
    """The boxes that are ticked with it."""
    files: Sequence[str] = ()
    checks: Sequence[str] = ()
    criteria: str = ""
    """What must hold once it is done, in prose."""
    shelved: str = ""
    manual: bool = False
    optional: bool = False
    manual_steps: Sequence[Box] = ()
    """Boxes that only a person ticks."""
    pauses: bool = False
    """Whether the next task waits until `manual_steps` are ticked."""
    groups: Sequence[str] = ()
    """Further names by which a dependency means this task, such as its parent's ID."""
    needs: Sequence[str] = ()
    """This and the next three are as in `graph.order.Position`, with names as written."""
    only: Sequence[str] | None = None
    wave: int | None = None
    side_by_side: int | None = None
    rank: float = 0
    """The sequence goes by rising rank, and then by file order."""


class Doubt(NamedTuple):
    """Something in the file that its author should look at."""

    line: int
    cause: str
    fix: str


@dataclass
class Reading:
    items: list[Item]
    overview: str | None = None
    """By default, it is the text that belongs to no task and no phase."""
    companions: Sequence[str] = ()
    """Those that the file itself names."""
    doubts: list[Doubt] = field(default_factory=list)
    groups: Sequence[range] = ()
    """The lines of boxes that only hold other tasks."""

    @cached_property
    def taken(self) -> set[int]:
        """The lines that belong to a task or a group."""
        return {at for span in (*(item.lines for item in self.items), *self.groups) for at in span}


class Dialect(NamedTuple):
    """One tool's format. It touches no file."""

    name: str
    title: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Reading]
    companions: Sequence[str] = ()
    """As in `Plan.companions`."""
    home: str = ""
    """A pattern for the paths at which the tool keeps its plans."""
    marks_progress: bool = False
    """Whether the file can say that a task is in progress."""
    has_record: bool = False
    """Whether a file beside the plan says that all of it is done."""
