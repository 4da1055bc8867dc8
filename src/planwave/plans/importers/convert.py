"""Recognises a source, and writes its graph as a plan that reads back the same."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planwave.graph.errors import PlanwaveError
from planwave.graph.graph import Graph
from planwave.graph.problems import errors, unreadable
from planwave.graph.task import TaskId
from planwave.graph.text import one_line, printable
from planwave.plans.file_store import FileStore
from planwave.plans.importers import beads, folders, items, taskmaster
from planwave.plans.importers.draft import Draft
from planwave.plans.items.plan import ItemPlan
from planwave.plans.markdown import blocks
from planwave.plans.markdown.document import Document
from planwave.plans.markdown.headings import read_heading
from planwave.system import disk

_FORMATS = (
    "name another tool's plan, a Task Master tasks.json, a Beads issues.jsonl, "
    "a task folder, or a folder of Claude Code tasks"
)
_USUAL_FILES = ("tasks.md", "tasks.json", "tasks/tasks.json", "issues.jsonl")


@dataclass(frozen=True, slots=True)
class Imported:
    format: str
    graph: Graph
    text: str
    notes: list[str]


def import_plan(
    source: Path, output: Path, *, tag: str | None, force: bool, plan_format: str = ""
) -> Imported:
    target = Path(os.path.realpath(output))
    _check_target(source, target, force=force)
    imported = convert(source, tag, plan_format)
    with disk.writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with disk.locked(target.parent):
        _check_target(source, target, force=force)
        disk.replace(target, imported.text.encode())
    return imported


def convert(source: Path, tag: str | None = None, plan_format: str = "") -> Imported:
    draft = (_read_folder if source.is_dir() else _read_file)(source, tag, plan_format)
    if tag is not None and draft.format != "Task Master":
        raise unreadable(draft.file, "only Task Master has tags", "leave out --tag")
    if not draft.tasks:
        raise unreadable(draft.file, "; ".join(["no task found", *draft.notes]), _FORMATS)
    graph = _with_usable_ids(draft.settle(), draft.notes)
    # As a quotation, the source's own words can start no task and open no fence past their end.
    quoted = "".join(f"> {line}\n" for line in printable(draft.overview).split("\n") if line)
    origin = source.name if os.path.isabs(draft.file) else draft.file
    head = (
        f"# Plan{draft.title and f': {one_line(draft.title)}'}\n\n## Overview\n\n"
        f"Imported from {draft.format} ({one_line(origin)}).\n"
    )
    text = "\n".join(filter(None, [head, quoted, "## Tasks\n", *map(blocks.recorded_block, graph)]))
    _verify(text, graph, draft.file)
    return Imported(draft.format, graph, text, draft.notes)


def _check_target(source: Path, target: Path, *, force: bool) -> None:
    name = disk.shown(target)
    if target.is_dir():
        raise PlanwaveError(f"{name}: is a folder; name a file, such as plan.md")
    if target.exists() and source.exists() and target.samefile(source):
        raise PlanwaveError(f"{name}: is the source itself; name another file")
    if target.exists() and not force:
        raise PlanwaveError(f"{name}: already exists; name another file, or pass --force")


def _read_folder(folder: Path, tag: str | None, plan_format: str) -> Draft:
    if any(folder.glob("task_[0-9]*.json")):
        return folders.read_task_folder(folder)
    for name in _USUAL_FILES:
        if (folder / name).is_file():
            return _read_file(folder / name, tag, plan_format)
    files = [path for path in folder.glob("*.json") if not path.name.startswith(".")]
    files = [path for path in files if path.stem.isdecimal()] or files
    first = disk.read_json(min(files)) if files else None
    if not (isinstance(first, dict) and "subject" in first):
        raise unreadable(disk.shown(folder), "holds no task files", _FORMATS)
    return folders.read_claude_list(folder, files)


def _read_file(path: Path, tag: str | None, plan_format: str) -> Draft:
    file, text = disk.shown(path), disk.read_text(path)
    is_json = text.lstrip().startswith("{")
    first_line: Any = None
    with suppress(ValueError, RecursionError):
        first_line = json.loads(text.lstrip().partition("\n")[0]) if is_json else None
    if beads.is_record(first_line):
        return beads.read(file, text)
    plan = FileStore(Path(os.path.realpath(path)), plan_format).read()
    if isinstance(plan, ItemPlan):
        return items.read(plan)
    if is_json and (tags := taskmaster.task_lists(disk.read_json(path))):
        return taskmaster.read(file, tags, tag or "master")
    if plan.graph:
        raise unreadable(file, "is a Markdown plan already", "pass it to `planwave check`")
    raise unreadable(file, "is in no format that planwave can import", _FORMATS)


def _with_usable_ids(graph: Graph, notes: list[str]) -> Graph:
    """Replace each ID that a heading cannot hold with a similar one, and note the change."""
    names: dict[TaskId, TaskId] = {}
    for number, task in enumerate(graph, 1):
        heading = read_heading(f"{task.id}: x")
        if heading is None or heading.id != task.id:
            words = re.findall(r"[A-Za-z0-9]+", str(task.id))
            names[task.id] = f"{'_'.join(words)[:40] or 'task'}_{number}"
            notes.append(f"{task.id} is now {names[task.id]}, as a heading cannot hold that ID")
    return Graph(
        t._replace(id=names.get(t.id, t.id), depends_on=[names.get(e, e) for e in t.depends_on])
        for t in graph
    )


def _verify(text: str, graph: Graph, file: str) -> None:
    if len(text.encode()) > disk.MAX_BYTES:
        cause = f"its plan would pass the limit of {disk.MAX_BYTES >> 20} MB"
        raise unreadable(file, cause, "import a part of it")
    plan = Document(text, file)
    wanted = {task.id: (task.depends_on, task.done) for task in graph}
    found = {task.id: (task.depends_on, task.done) for task in plan.graph}
    differing = [f"task {each}" for each in wanted | found if wanted.get(each) != found.get(each)]
    if faults := differing or [problem.cause for problem in errors(plan.problems)]:
        cause = f"cannot be written as a plan that reads back the same ({faults[0]})"
        raise unreadable(file, cause, "simplify that task's ID or text in the source")
