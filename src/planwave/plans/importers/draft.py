"""Collects the tasks that an importer finds, and notes on what it could not carry over."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeVar

import msgspec

from planwave.graph.graph import Graph
from planwave.graph.problems import Kind, Place, Problem, ProblemError, unreadable
from planwave.graph.task import Status, Task, TaskId
from planwave.graph.text import arrows, listed, one_line
from planwave.plans import values

T = TypeVar("T", bound=msgspec.Struct)


@dataclass(slots=True)
class Draft:
    file: str
    format: str
    title: str = ""
    overview: str = ""
    tasks: dict[TaskId, Task] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What could not be carried over as it was."""
    _implied: set[tuple[TaskId, TaskId]] = field(default_factory=set)
    _given_up: set[tuple[TaskId, TaskId]] = field(default_factory=set)
    _unused: dict[str, None] = field(default_factory=dict)

    def add(self, task: Task, line: int | None = None) -> None:
        if task.id in self.tasks:
            cause = f"the ID {one_line(str(task.id), 80)} is used twice"
            place = Place(self.file, line)
            raise ProblemError(Problem(Kind.DUPLICATE, place, cause, "give one a new ID"))
        self.tasks[task.id] = task._replace(depends_on=list(task.depends_on))

    def imply(self, waiter: TaskId, blockers: Iterable[TaskId]) -> None:
        """Add edges that follow from order or nesting. In a cycle, they yield to stated ones."""
        depends_on = self.tasks[waiter].depends_on
        known = {waiter, *depends_on}
        new = [each for each in dict.fromkeys(blockers) if each not in known]
        depends_on += new
        self._implied.update((waiter, each) for each in new)

    def decode(self, raw: Any, shape: type[T], where: str = "", line: int | None = None) -> T:
        """Convert JSON to `shape`, treating null as a missing key, and note the keys it lacks."""
        if isinstance(raw, dict):
            raw = {key: value for key, value in raw.items() if value is not None}
        try:
            found = msgspec.convert(raw, shape)
        except msgspec.ValidationError as error:
            cause = f"not what {self.format} writes{where and f' in {where}'}: {error}"
            raise unreadable(self.file, cause, "mend it, or export it again", line) from None
        self.note_unused(raw, shape.__struct_encode_fields__)
        return found

    def note_unused(self, raw: Mapping[str, Any], used: Iterable[str]) -> None:
        filled = {key for key, value in raw.items() if value not in (None, "", [], {})}
        self._unused.update(dict.fromkeys(sorted(filled.difference(used))))

    def with_status(self, task: Task, word: str) -> Task:
        found = values.read_status(word)
        if found is None:
            self.notes.append(f'{task.id}: the status "{word}" is taken as not completed')
        status, shelved = found or (Status.PENDING, "")
        return task._replace(status=status, shelved=shelved)

    def settle(self) -> Graph:
        """Return the graph, without self-edges, edges to missing tasks or harmless cycles."""
        if self._unused:
            self.notes.append(f"a plan has no field for {listed(self._unused, 40)}")
        for task in self.tasks.values():
            named = dict.fromkeys(task.depends_on)
            task.depends_on[:] = [e for e in named if e in self.tasks and e != task.id]
            if lost := [e for e in named if e == task.id or e not in self.tasks]:
                self.notes.append(
                    f"{task.id}: the dependency on {listed(lost)} is left out, "
                    f"as the source has no other task with that ID"
                )
        graph = Graph(self.tasks.values())
        while cycles := graph.cycles():
            for cycle in cycles:
                self._break(cycle)
        return graph

    def _break(self, cycle: list[TaskId]) -> None:
        edge = next((e for e in pairwise(cycle) if e in self._implied), None)
        if edge is None:
            for waiter, blocker in pairwise(cycle):
                if self.tasks[waiter].done and self.tasks[blocker].done:
                    self.tasks[waiter].depends_on.remove(blocker)
                    self.notes.append(
                        f"{waiter}: the dependency on {blocker} is left out, "
                        f"as it closes a cycle and both are done"
                    )
                    return
            cause = f"these tasks wait for each other: {arrows(cycle)}"
            fix = "remove one of those dependencies, and import again"
            raise ProblemError(Problem(Kind.CYCLE, Place(self.file), cause, fix))
        waiter, blocker = edge
        self.tasks[waiter].depends_on.remove(blocker)
        self._reconnect(waiter, blocker)
        self.notes.append(
            f"{waiter} does not wait for {blocker}, as the stated dependencies run the other way"
        )

    def _reconnect(self, waiter: TaskId, blocker: TaskId) -> None:
        """Reconnect two tasks that swap order, so both keep what came before and after them."""
        edges = [edge for edge in self._implied if edge not in self._given_up]
        self._given_up.add((waiter, blocker))
        earlier = [b for w, b in edges if w == blocker and (waiter, b) not in self._given_up]
        self.imply(waiter, sorted(earlier, key=str))
        for later in (w for w, b in edges if b == waiter and (w, blocker) not in self._given_up):
            self.imply(later, [blocker])


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())


def labelled(label: str, text: str) -> str:
    return f"{label}:\n{text.strip()}" if text.strip() else ""
