"""Reads a few tasks of a large folder, when its index shows that the rest cannot matter.

Every file's stamp is still compared with the index. On any doubt the whole folder is read.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from planwave.graph.task import TaskId
from planwave.plans import disk, index, intent
from planwave.plans.folder import Content, FolderStore, Stamp, stamps_of
from planwave.plans.folder_plan import FolderPlan, number_in
from planwave.plans.index import Index
from planwave.plans.problems import Problem, ProblemError
from planwave.plans.records import Record
from planwave.plans.store import MAX_TASKS

MIN_TASKS = 1000
_MAX_CHANGED = 200
"""Files changed since the index was made are read on each call, until a new index pays."""


class _Excerpt(FolderPlan):
    def graph_problems(self) -> list[Problem]:
        return []


class _DoubtError(Exception):
    pass


class ExcerptStore(FolderStore):
    def __init__(self, path: Path, references: Sequence[TaskId]) -> None:
        super().__init__(path)
        self._numbers = [number_in(each) for each in references]

    def _load(self, folder: int) -> FolderPlan:
        entries = self._entries(folder)
        if not MIN_TASKS <= len(entries) < MAX_TASKS or intent.unfinished(self.path):
            return super()._load(folder)
        stamps = stamps_of(entries)
        if known := index.load(folder):
            with suppress(_DoubtError, ProblemError):
                self._contents, self._plan_type = self._excerpt(known, stamps), _Excerpt
                return self._plan_of(self._contents)
        plan = super()._load(folder)
        if _faultless(plan):
            kept = {name: stamps.get(name) for name in plan.names.values()}
            index.save(folder, Index(kept, {task.id: task.depends_on for task in plan.graph}))
        return plan

    def _excerpt(self, known: Index, stamps: dict[str, Stamp | None]) -> dict[str, Content]:
        changed = [n for n, stamp in stamps.items() if not stamp or stamp != known.stamps.get(n)]
        if len(changed) > _MAX_CHANGED or not known.stamps.keys() <= stamps.keys():
            raise _DoubtError

        def read(names: Iterable[str]) -> dict[str, Record]:
            return {name: self._harmless(name, known, stamps) for name in names}

        named = read(map(_name, self._numbers))
        blockers = [each for record in named.values() for each in record.task.depends_on]
        highest = max(known.edges, default=0)  # the next ID follows from it, or from a newer file
        return {**named, **read([*changed, *map(_name, [*blockers, highest])])}

    def _harmless(self, name: str, known: Index, stamps: dict[str, Stamp | None]) -> Record:
        """No cycle or loose edge arises while old tasks gain no edge and new ones look back."""
        if name not in stamps:
            raise _DoubtError
        record = self._record(name, disk.read_json(self.path / name))
        task = record.task
        if task.id in known.edges:
            safe = set(task.depends_on) <= set(known.edges[task.id])
        else:
            safe = all(int(e) < int(task.id) and _name(e) in stamps for e in task.depends_on)
        if not safe or record.outdated or name != _name(task.id):
            raise _DoubtError
        return record


def _name(task_id: TaskId | None) -> str:
    return f"task_{task_id}.json"


def _faultless(plan: FolderPlan) -> bool:
    return not (
        plan.problems
        or plan.graph_problems()
        or any(record.outdated for record in plan.records.values())
        or any(name != _name(task_id) for task_id, name in plan.names.items())
    )
