"""A task folder as it was read at one moment."""

import os
import re
from pathlib import Path

from planwave.graph.graph import Graph
from planwave.graph.problems import Kind, Place, Problem, unreadable
from planwave.graph.task import TaskId
from planwave.plans.base import Plan
from planwave.plans.folder.task_file import Record
from planwave.system import disk

LAST_ID = ".last_id"
"""The file that holds the highest ID given out. It is written when a task is deleted."""
_USUAL_PLANS = ("tasks.md", "plan.md", "PLAN.md", "prd.json", "TODO.md")


def number_in(reference: TaskId) -> int | None:
    match = re.fullmatch(r"(?i)\s*(?:task[ _]?|t|#)?(\d{1,18})\s*", str(reference))
    return int(match[1]) if match else None


class FolderPlan(Plan):
    always_infers = True
    marks_failure = False

    def __init__(self, path: Path, files: dict[str, Record], problems: list[Problem]) -> None:
        self._folder = disk.shown(path)
        self._path = path
        self.problems = problems
        self.names: dict[TaskId, str] = {}
        self.records: dict[TaskId, Record] = {}
        ids = {name: record.task.id for name, record in files.items()}
        for name in sorted(ids, key=ids.__getitem__):
            task_id = ids[name]
            if (first := self.names.setdefault(task_id, name)) != name:
                cause = f"task {task_id} is also defined by {first}"
                self.problems.append(Problem(Kind.DUPLICATE, self._at(name), cause, "remove one"))
            else:
                self.records[task_id] = files[name]
        self.graph = Graph(record.task for record in self.records.values())
        self._reverse_blocks()

    def find(self, reference: TaskId) -> TaskId | None:
        number = number_in(reference)
        return number if number in self.graph else None

    def next_id(self) -> int:
        # An edge to a missing task must not come to mean a new one.
        named = list(self.records)
        for record in self.records.values():
            named += record.task.depends_on + record.blocks
        marker = self._path / LAST_ID
        last = disk.read_json(marker) if marker.exists() else 0
        if not isinstance(last, int):
            raise unreadable(disk.shown(marker), "not a number", "write the highest ID ever used")
        return max([last, *map(int, named)]) + 1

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
        if inside := next(filter(os.path.isfile, map(self._in_folder, _USUAL_PLANS)), None):
            fix = f"name the plan itself: {inside}"
        return Problem(Kind.NO_TASK, Place(self._folder), cause, fix)

    def _at(self, name: str) -> Place:
        return Place(self._in_folder(name))

    def _in_folder(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _reverse_blocks(self) -> None:
        for task_id, record in self.records.items():
            for waiter in record.blocks:
                if waiter not in self.graph:
                    cause = f"`blocks` names {waiter}, which is not a task in this folder"
                    fix = "the next edit of the folder drops it"
                    place = self.place(task_id)
                    self.problems.append(Problem(Kind.UNKNOWN_DEPENDENCY, place, cause, fix, True))
                elif task_id not in (task := self.graph[waiter]).depends_on:
                    self.graph.tasks[waiter] = task._replace(depends_on=[*task.depends_on, task_id])
