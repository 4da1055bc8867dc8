"""The order in which finished work lands, and whether each piece was checked in that order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from planwave.core.states import Outcome, Result, TaskState
from planwave.core.task_run import TaskRun
from planwave.graph.task import TaskId
from planwave.graph.touches import covers

Stack = int
"""Stands for one sequence of changes: all that this run has landed, and then some of the queue."""


class Entry(Struct, eq=False):
    run: TaskRun
    joined: float
    is_slow: bool
    """Whether its step `CHECK` runs commands, and so counts against `-j`."""
    has_checks: bool
    """Whether the work ahead of it can change how that step ends."""
    edition: int = 0
    """Goes up whenever a formatter rewrites the work."""
    checked_on: Stack | None = None
    """What its latest checks ran, or are running, on top of."""
    verdict: Outcome | None = None
    """How they ended. A failure waits here for as long as work ahead may be to blame for it."""
    began: float = 0
    ended: float | None = None
    """When its latest checks began, and when any last ended."""
    overtaken: bool = False
    """Whether it has lost its place until its first checks end, because they take so long."""
    red: Outcome | None = None
    """The gate's failure, while it waits for a dependent to mend that."""
    red_on: Stack | None = None
    """What had landed when the gate last failed in that way."""
    announced: bool = False

    @property
    def id(self) -> TaskId:
        return self.run.task.id


class Place(NamedTuple):
    """Where an entry would land if all went well."""

    entry: Entry
    stack: Stack
    ahead: int
    """How many entries of the line land before it."""
    waiting: tuple[Entry, ...]
    """The red entries that land just before it, and only with it."""

    @property
    def verdict(self) -> Outcome | None:
        """The result of its checks, if they ran on just what is ahead of it now."""
        entry = self.entry
        holds = entry.checked_on == self.stack or not entry.has_checks
        if entry.verdict and entry.verdict.result is Result.STALE and not self.ahead:
            return None  # it had to wait for its neighbours to land
        return entry.verdict if holds and entry.run.state is not TaskState.CHECKING else None


class LandingQueue:
    """Work lands in the order in which it joined. Red work lands with its first live dependent."""

    def __init__(self, *, stacks: bool) -> None:
        """Without `stacks`, as in place, no work is on top of any other."""
        self.entries: dict[TaskId, Entry] = {}
        self._stacks = stacks
        self.landed_stack: Stack = 0
        self._names: dict[tuple[Stack, str, int], Stack] = {}

    def landed(self, entry: Entry) -> None:
        self.landed_stack = self._with(self.landed_stack, entry)
        del self.entries[entry.id]

    def rejoin(self, entry: Entry) -> None:
        """Move an entry that was overtaken to the back, with all that builds on it."""
        entry.overtaken = False
        for each in [e for e in self.entries.values() if e is entry or entry.id in e.run.base]:
            self.entries[each.id] = self.entries.pop(each.id)

    def places(self) -> tuple[list[Entry], list[Place]]:
        """Return the line of work that may land, and the place of every entry that has one.

        An entry whose checks failed has a place, but is not in the line, and what builds on it
        has no place.
        """
        line: dict[TaskId, Entry] = {}
        places, stack, taken = [], self.landed_stack, set[Entry]()
        red = [entry for entry in self.entries.values() if entry.red]
        for entry in self.entries.values():
            if entry.red or entry.overtaken:
                continue
            unit = [each for each in _related(entry, red) if each.id not in line]
            unit.append(entry)
            there = line.keys() | {each.id for each in unit} if entry.run.base else ()
            if not all(blocker in there for blocker in entry.run.base) or taken.intersection(unit):
                continue
            taken.update(unit[:-1])
            on = stack
            for at, each in enumerate(unit):
                places.append(place := Place(each, on, len(line), tuple(unit[:at])))
                if (verdict := place.verdict) and not verdict.passed:
                    break
                on = self._with(on, each)
            else:
                stack = on
                line |= {each.id: each for each in unit} if self._stacks else {}
        return list(line.values()), places

    def with_bases(self, tasks: Iterable[TaskId]) -> list[TaskId]:
        """Return those of these tasks that are in the queue, with all that they build on."""
        direct = [self.entries[each] for each in tasks if each in self.entries]
        found = {each for entry in direct for each in (entry.id, *entry.run.base)}
        return [each for each in self.entries if each in found]

    def red_with(self, paths: Sequence[str]) -> list[TaskId]:
        """Return the red entries that have changed a file at or below these paths."""
        red = (entry for entry in self.entries.values() if entry.red)
        return [e.id for e in red if any(covers(paths, f) for f in e.run.current.work.files)]

    def red_groups(self) -> Iterator[list[Entry]]:
        """Yield each set of red entries that can only land together."""
        red = [entry for entry in self.entries.values() if entry.red]
        while red:
            yield (group := _related(red[0], red))
            red = [entry for entry in red if entry not in group]

    def _with(self, stack: Stack, entry: Entry) -> Stack:
        attempt = entry.run.current
        if not (attempt.work.changes and self._stacks):
            return stack
        return self._names.setdefault((stack, attempt.folder, entry.edition), len(self._names) + 1)


def _related(entry: Entry, red: list[Entry]) -> list[Entry]:
    """Return the red entries that are joined to this one by what builds on what, in their order."""
    joined, count = {entry.id, *entry.run.base}, 0
    while red and count < len(joined):
        count = len(joined)
        for each in red:
            if each.id in joined or not joined.isdisjoint(each.run.base):
                joined.update([each.id, *each.run.base])
    return [each for each in red if each.id in joined]
