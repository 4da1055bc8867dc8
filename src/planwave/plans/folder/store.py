"""Stores a plan as a task folder, with one `task_<id>.json` for each task."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from planwave.graph.problems import Problem, ProblemError, over_limit
from planwave.graph.task import Edit, TaskId
from planwave.plans.base import MAX_TASKS, Edge, Plan, Store
from planwave.plans.folder import task_file, write_ahead
from planwave.plans.folder.index import Lookup, PartialPlan
from planwave.plans.folder.plan import LAST_ID, FolderPlan
from planwave.plans.folder.stamps import Stamp, stamps_of
from planwave.plans.folder.task_file import BLANK, TASK_NAME, Record, read_record
from planwave.plans.folder.write_ahead import Files
from planwave.system import disk

Content = Record | tuple[Problem, ...]


class FolderStore(Store):
    is_folder = True

    def __init__(self, path: Path, lookup: Lookup | None = None) -> None:
        super().__init__(path)
        self._lookup = lookup
        self._plan_type = FolderPlan
        self._contents: dict[str, Content] = {}
        self._stamps: dict[str, Stamp] = {}
        self._plan: FolderPlan | None = None
        self._asked = False

    def for_tasks(self, references: Sequence[TaskId], adding: Sequence[Edge] = ()) -> Store:
        """Return a store that reads only these tasks. Later calls get the whole folder, cached."""
        if self._asked:
            return self
        self._asked = True
        return FolderStore(self.path, Lookup(self.path, references, adding))

    def read(self) -> FolderPlan:
        with disk.locked(self.path, shared=True) as folder:
            return self._load(folder)

    def change(self, decide: Callable[[Plan], Edit], *, create: bool = False) -> Plan:
        if create and not self.path.exists():
            decide(FolderPlan(self.path, {}, []))  # a refusal must leave no empty folder
            with disk.writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
        with disk.locked(self.path) as folder:
            write_ahead.finish(self.path)
            plan = self._load(folder)
            edit = decide(plan)
            if not edit:
                return plan
            files = _files_for(plan, edit)
            if len(plan.graph) + len(edit.created) > MAX_TASKS:
                raise self._too_many()
            write_ahead.write(self.path, files)
            return self._adopt(plan, edit, files)

    def _load(self, folder: int) -> FolderPlan:
        unfinished = write_ahead.unfinished(self.path)
        lookup = None if unfinished else self._lookup
        if lookup and (wanted := lookup.read(folder)) is not None:
            self._contents, self._plan_type = {**wanted}, PartialPlan
            return self._plan_of(self._contents)
        contents, self._stamps = self._scan(folder)
        if contents != self._contents:
            self._plan = None
        self._contents = contents
        if unfinished:
            # Readers see a killed edit as finished, even where they may not write.
            self._plan = None
            return self._plan_of(self._after(unfinished))
        self._plan = self._plan or self._plan_of(contents)
        if lookup:
            lookup.remember(folder, self._plan)
        return self._plan

    def _scan(self, folder: int) -> tuple[dict[str, Content], dict[str, Stamp]]:
        """Read every task file, reusing the content of those whose stamp has not changed."""
        entries = self._entries(folder)
        # Most commands read the folder once, and would pay for stamps that they never use.
        stamps = stamps_of(folder, (entry.name for entry in entries)) if self._contents else {}
        same = {name for name, stamp in stamps.items() if stamp and stamp == self._stamps.get(name)}
        contents: dict[str, Content] = {}
        for entry in entries:
            name = entry.name
            try:
                contents[name] = (
                    self._contents[name]
                    if name in same
                    else read_record(
                        disk.read_listed_json(entry, self.path, folder), self.path, name
                    )
                )
            except ProblemError as error:
                contents[name] = error.problems
        return contents, stamps

    def _entries(self, folder: int) -> list[os.DirEntry[str]]:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if TASK_NAME.fullmatch(entry.name)]
        if len(entries) > MAX_TASKS:
            raise self._too_many()
        return entries

    def _too_many(self) -> ProblemError:
        return over_limit(disk.shown(self.path), MAX_TASKS, "tasks", "split the folder")

    def _after(self, files: Files) -> dict[str, Content]:
        """Return what the folder holds once these files are written."""
        contents = dict(self._contents)
        for name in filter(TASK_NAME.fullmatch, files):
            contents.pop(name, None)
            try:
                if files[name] is not None:
                    contents[name] = read_record(files[name], self.path, name)
            except ProblemError as error:
                contents[name] = error.problems
        return contents

    def _plan_of(self, contents: dict[str, Content]) -> FolderPlan:
        good = {name: each for name, each in contents.items() if isinstance(each, Record)}
        bad = [p for each in contents.values() if not isinstance(each, Record) for p in each]
        return self._plan_type(self.path, good, sorted(bad, key=str))

    def _adopt(self, plan: FolderPlan, edit: Edit, files: Files) -> FolderPlan:
        """Cache a written edit. Progress keeps the plan object, so a run sees no outside edit."""
        self._contents = self._after(files)
        self._stamps |= dict.fromkeys(files)
        if edit.reshapes or len(files) != len(edit.changed):
            self._plan = self._plan_of(self._contents)
            return self._plan
        for name in files:
            record = self._contents[name]
            assert isinstance(record, Record)
            plan.records[record.task.id] = record
            plan.graph.tasks[record.task.id] = record.task
        return plan


def _files_for(plan: FolderPlan, edit: Edit) -> Files:
    """Return the files to write. An edge is added before its old copy goes, for other readers."""
    files: Files = {}
    if edit.deleted:
        files[LAST_ID] = plan.next_id() - 1
    for task_id, patch in edit.created.items():
        files[task_file.file_name(task_id)] = task_file.patched({"id": task_id, **BLANK}, patch)
    dropping: Files = {}
    # While a file is damaged, its edges are unknown, so `blocks` must stay where it is.
    migrate = all(problem.warning for problem in plan.problems)
    for task_id, record in plan.records.items():
        depends_on = plan.graph.tasks[task_id].depends_on
        outdated = migrate and (record.outdated or depends_on != record.task.depends_on)
        if task_id in edit.deleted:
            dropping[plan.names[task_id]] = None
        elif outdated or task_id in edit.changed:
            raw = task_file.modernised(record.raw, depends_on) if migrate else record.raw
            if task_id in edit.changed:
                raw = task_file.patched(raw, edit.changed[task_id])
            (dropping if record.blocks else files)[plan.names[task_id]] = raw
    return files | dropping
