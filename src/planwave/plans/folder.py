"""Keeps a task folder: one `task_<id>.json` for each task."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from planwave.graph.graph import Graph
from planwave.graph.task import Edit, TaskId
from planwave.plans import disk, intent, records
from planwave.plans.intent import Files
from planwave.plans.problems import Kind, Place, Problem, ProblemError, unreadable
from planwave.plans.records import Record
from planwave.plans.store import MAX_TASKS, Plan, Store

_TASK_FILE = re.compile(r"task_(\d{1,18})\.json")
_LAST_ID = ".last_id"
"""The highest ID given out, written when a task is deleted."""
_Stamp = tuple[int, int, int, int]


class _Seen(NamedTuple):
    stamp: _Stamp | None
    """None while the file is so new that another write could leave the same stamp."""
    content: Record | tuple[Problem, ...]


class FolderPlan(Plan):
    def __init__(self, path: Path, files: dict[str, Record], problems: list[Problem]) -> None:
        self._folder = disk.shown(path)
        self._path = path
        self.problems = problems
        self.names: dict[TaskId, str] = {}
        self.records: dict[TaskId, Record] = {}
        for name, record in sorted(files.items(), key=lambda item: item[1].task.id):
            if (first := self.names.setdefault(record.task.id, name)) != name:
                cause = f"task {record.task.id} is also defined by {first}"
                self.problems.append(Problem(Kind.DUPLICATE, self._at(name), cause, "remove one"))
            else:
                self.records[record.task.id] = record
        self.graph = Graph(record.task for record in self.records.values())
        self._reverse_blocks()

    def find(self, reference: TaskId) -> TaskId | None:
        match = re.fullmatch(r"(?i)\s*(?:task[ _]?|t|#)?(\d{1,18})\s*", str(reference))
        return int(match[1]) if match and int(match[1]) in self.graph else None

    def next_id(self) -> int:
        # An edge to a missing task must not come to mean a new one.
        named = [
            int(each)
            for record in self.records.values()
            for each in (record.task.id, *record.task.depends_on, *record.blocks)
        ]
        marker = self._path / _LAST_ID
        last = disk.read_json(marker) if marker.exists() else 0
        if not isinstance(last, int):
            raise unreadable(disk.shown(marker), "not a number", "write the highest ID ever used")
        return max([last, *named]) + 1

    def place(self, task_id: TaskId, field: str = "") -> Place:
        return self._at(self.names[task_id])

    def section(self, task_id: TaskId) -> str:
        from planwave.plans.markdown.blocks import task_block

        task = self.graph[task_id]
        return task_block(task, [("earlier notes", task.log)] if task.log else []).strip()

    def blank_block(self, task_id: TaskId) -> str:
        from planwave.plans.markdown.blocks import task_block

        return task_block(self.graph[task_id])

    def no_task_problem(self) -> Problem:
        cause = "no task found: the folder has no file named like task_1.json"
        fix = "name a Markdown plan, or add tasks with `planwave task create`"
        return Problem(Kind.NO_TASK, Place(self._folder), cause, fix)

    def _at(self, name: str) -> Place:
        return Place(os.path.join(self._folder, name))

    def _reverse_blocks(self) -> None:
        for task_id, record in self.records.items():
            for waiter in record.blocks:
                if waiter not in self.graph:
                    cause = f"`blocks` names {waiter}, which is not a task in this folder"
                    fix = "the next edit of the folder drops it"
                    place = self.place(task_id)
                    self.problems.append(Problem(Kind.UNKNOWN_DEPENDENCY, place, cause, fix, True))
                elif task_id not in self.graph[waiter].depends_on:
                    self.graph.tasks[waiter] = records.waiting_for(self.graph[waiter], task_id)


class FolderStore(Store):
    always_infers = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._cache: dict[str, _Seen] = {}
        self._plan: FolderPlan | None = None

    def read(self) -> FolderPlan:
        with disk.locked(self.path, shared=True):
            return self._load()

    def change(self, decide: Callable[[Plan], Edit], *, create: bool = False) -> Plan:
        if create and not self.path.exists():
            decide(FolderPlan(self.path, {}, []))  # a refusal must leave no empty folder
            with disk.writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
        with disk.locked(self.path):
            intent.finish(self.path)
            plan = self._load()
            edit = decide(plan)
            if not edit:
                return plan
            files = _files_for(plan, edit)
            if len(plan.graph) + len(edit.created) > MAX_TASKS:
                raise self._too_many()
            intent.write(self.path, files)
            return self._adopt(plan, edit, files)

    def _load(self) -> FolderPlan:
        before, unfinished = self._cache, intent.unfinished(self.path)
        self._cache = {
            name: seen
            if stamp and (seen := before.get(name)) and seen.stamp == stamp
            else _Seen(stamp, self._read(name))
            for name, stamp in self._stamps().items()
        }
        contents = {name: seen.content for name, seen in self._cache.items()}
        same = contents == {name: seen.content for name, seen in before.items()}
        if self._plan and same and not unfinished:
            return self._plan
        # Readers see a killed edit as finished, even where they may not write.
        for name in filter(_TASK_FILE.fullmatch, unfinished):
            contents.pop(name, None)
            if unfinished[name] is not None:
                contents[name] = self._read(name, unfinished[name])
        good = {name: each for name, each in contents.items() if isinstance(each, Record)}
        bad = [p for each in contents.values() if not isinstance(each, Record) for p in each]
        plan = FolderPlan(self.path, good, sorted(bad, key=str))
        self._plan = None if unfinished else plan
        return plan

    def _stamps(self) -> dict[str, _Stamp | None]:
        now = time.time_ns()
        with os.scandir(self.path) as entries:
            found = [entry for entry in entries if _TASK_FILE.fullmatch(entry.name)]
        if len(found) > MAX_TASKS:
            raise self._too_many()
        return {entry.name: _stamp(entry, now) for entry in found}

    def _too_many(self) -> ProblemError:
        cause = f"more than the limit of {MAX_TASKS:,} tasks"
        return unreadable(disk.shown(self.path), cause, "split the folder")

    def _read(self, name: str, content: object = None) -> Record | tuple[Problem, ...]:
        path = self.path / name
        try:
            raw = disk.read_json(path) if content is None else content
            return records.read_record(raw, int(name[5:-5]), path)
        except ProblemError as error:
            return error.problems

    def _adopt(self, plan: FolderPlan, edit: Edit, files: Files) -> FolderPlan:
        """Keep the same plan object after a write of progress, so a run sees no outside edit."""
        if edit.reshapes or len(files) != len(edit.changed):
            return self._load()
        for name, content in files.items():
            record = self._read(name, content)
            assert isinstance(record, Record)
            self._cache[name] = _Seen(None, record)
            plan.records[record.task.id] = record
            plan.graph.tasks[record.task.id] = record.task
        return plan


def _stamp(entry: os.DirEntry[str], now: int) -> _Stamp | None:
    """File times advance in ticks: a few milliseconds, or whole seconds on some file systems."""
    try:
        info = entry.stat()
    except OSError:
        return None  # reading it tells what is wrong
    tick = 50_000_000 if info.st_ctime_ns % 10**9 else 2 * 10**9
    if now - info.st_ctime_ns < tick:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _files_for(plan: FolderPlan, edit: Edit) -> Files:
    """In an order that is safe for other tools too: an edge is written before its old copy goes."""
    files: Files = {}
    if edit.deleted:
        files[_LAST_ID] = plan.next_id() - 1
    for task_id, patch in edit.created.items():
        files[f"task_{task_id}.json"] = records.patched(records.blank(task_id), patch)
    dropping: Files = {}
    # While a file is damaged, its edges are unknown, so `blocks` must stay where it is.
    migrate = all(problem.warning for problem in plan.problems)
    for task_id, record in plan.records.items():
        depends_on = plan.graph[task_id].depends_on
        outdated = migrate and (record.outdated or depends_on != record.task.depends_on)
        if task_id in edit.deleted:
            dropping[plan.names[task_id]] = None
        elif outdated or task_id in edit.changed:
            raw = records.modernised(record.raw, depends_on) if migrate else record.raw
            if task_id in edit.changed:
                raw = records.patched(raw, edit.changed[task_id])
            (dropping if record.blocks else files)[plan.names[task_id]] = raw
    return files | dropping
