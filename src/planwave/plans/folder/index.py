"""Reads a few tasks of a large folder, when its index shows that the rest cannot matter.

Every file's stamp is still compared with the index. On any doubt the whole folder is read.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from planwave.graph.graph import shortest_path
from planwave.graph.problems import Problem, ProblemError
from planwave.graph.task import Task, TaskId
from planwave.plans.base import MAX_TASKS, Edge
from planwave.plans.folder import index_file
from planwave.plans.folder.index_file import Blockers, Index
from planwave.plans.folder.plan import FolderPlan, number_in
from planwave.plans.folder.stamps import Stamp, stamps_of, unlike
from planwave.plans.folder.task_file import TASK_NAME, Record, file_name, read_record
from planwave.system import disk

MIN_TASKS = 1000
_MAX_BEHIND = 20
"""How many changed files each call reads again before it is cheaper to save a new index."""
_MAX_SEARCHES = 20


class PartialPlan(FolderPlan):
    """A plan with only some of a folder's tasks. The whole graph is known to be valid."""

    def graph_problems(self) -> list[Problem]:
        return []


class _UnusableIndexError(Exception):
    pass


class Lookup:
    """Reads the tasks that one call names, and their direct blockers."""

    def __init__(self, path: Path, references: Sequence[TaskId], adding: Sequence[Edge]) -> None:
        self._path = path
        self._numbers = [number_in(each) or 0 for each in references]
        self._adding = [(number_in(waiter) or 0, number_in(each) or 0) for waiter, each in adding]
        self._stamps: dict[str, Stamp] = {}

    def read(self, folder: int) -> dict[str, Record] | None:
        """Return those tasks by file name, or None if the whole folder must be read."""
        names = os.listdir(folder)
        if not MIN_TASKS <= len(names) < MAX_TASKS:
            return None
        if known := index_file.load(folder):
            with suppress(_UnusableIndexError, ProblemError, OSError):
                return self._read_wanted(folder, names, known)
        self._stamps = stamps_of(folder, filter(TASK_NAME.fullmatch, names))
        return None

    def remember(self, folder: int, plan: FolderPlan) -> None:
        """Save the index of a large folder that has just been read whole, if it is faultless."""
        if self._stamps.keys() == set(plan.names.values()) and _faultless(plan):
            index_file.save(folder, Index(self._stamps, _edges(plan.graph)))

    def _read_wanted(self, folder: int, names: list[str], known: Index) -> dict[str, Record]:
        new = list(filterfalse(known.stamps.__contains__, names))
        if len(names) - len(new) < len(known.stamps):
            raise _UnusableIndexError  # others may wait for a task that is gone
        behind = [*unlike(folder, known.stamps), *filter(TASK_NAME.fullmatch, new)]
        if len(behind) > MIN_TASKS:
            raise _UnusableIndexError
        stamps = stamps_of(folder, behind)
        changed = self._read(behind)
        searched = _update_edges(known.edges, changed.values())
        if searched or len(behind) > _MAX_BEHIND:
            index_file.save(folder, Index(known.stamps | stamps, known.edges))
        _refuse_cycles(known.edges, self._adding)
        blockers = [each for number in self._numbers for each in known.edges.get(number, ())]
        wanted = [*self._numbers, *blockers, max(known.edges)]  # the next ID follows the highest
        named = self._read(name for name in map(file_name, wanted) if name not in changed)
        if not _edges(each.task for each in named.values()).items() <= known.edges.items():
            raise _UnusableIndexError  # it was saved this very moment
        return {**changed, **named}

    def _read(self, names: Iterable[str]) -> dict[str, Record]:
        found = {
            name: read_record(disk.read_json(self._path / name), self._path, name) for name in names
        }
        if any(each.outdated or name != file_name(each.task.id) for name, each in found.items()):
            raise _UnusableIndexError
        return found


def _update_edges(edges: Blockers, changed: Iterable[Record]) -> bool:
    """Add the changed tasks' edges, raising if any is invalid. Return whether it took a search."""
    tasks = [record.task for record in changed]
    # Every cycle holds a gained edge other than one from a new task back to a lower number.
    risky = [
        (task.id, blocker)
        for task in tasks
        for blocker in task.depends_on
        if (blocker not in edges[task.id] if task.id in edges else int(blocker) >= int(task.id))
    ]
    edges |= _edges(tasks)
    if any(blocker not in edges for task in tasks for blocker in task.depends_on):
        raise _UnusableIndexError
    _refuse_cycles(edges, risky)
    return bool(risky)


def _refuse_cycles(edges: Blockers, risky: Sequence[Edge]) -> None:
    if len(risky) > _MAX_SEARCHES or any(
        shortest_path(lambda each: edges.get(each, ()), blocker, waiter)
        for waiter, blocker in risky
    ):
        raise _UnusableIndexError


def _edges(tasks: Iterable[Task]) -> Blockers:
    return {task.id: tuple(task.depends_on) for task in tasks}


def _faultless(plan: FolderPlan) -> bool:
    return bool(plan.graph) and not (
        plan.problems
        or plan.graph_problems()
        or any(record.outdated for record in plan.records.values())
        or any(name != file_name(task_id) for task_id, name in plan.names.items())
    )
