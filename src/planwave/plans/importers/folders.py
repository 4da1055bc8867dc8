"""Imports a task folder, or Claude Code's task list, which has one `<id>.json` for each task."""

from pathlib import Path

from msgspec import Struct

from planwave.graph.problems import ProblemError, errors
from planwave.graph.task import Task, TaskId
from planwave.plans.folder.store import FolderStore
from planwave.plans.importers.draft import Draft
from planwave.plans.markdown.headings import natural_key
from planwave.plans.scope import Scope
from planwave.system import disk
from planwave.system.places import project_root

_READ_KEYS = (
    *Task._fields,
    *("title", "blockedBy", "dependsOn", "blocks", "files edited/created"),
)


class _ClaudeTask(Struct, rename="camel"):
    id: str | int
    subject: str
    description: str = ""
    status: str = ""
    owner: str = ""
    blocks: list[str | int] = []
    blocked_by: list[str | int] = []


def read_task_folder(folder: Path) -> Draft:
    plan = FolderStore(folder).read()
    if problems := errors(plan.problems):
        raise ProblemError(*problems)
    draft = Draft(disk.shown(folder), "a task folder")
    draft.notes += [f"{problem.place}: {problem.cause}" for problem in plan.problems]
    scope = Scope(project_root(Path.cwd()))
    for task in plan.graph:
        draft.note_unused(plan.records[task.id].raw, _READ_KEYS)
        task = _within(scope, task, draft.notes)
        draft.add(task._replace(id=str(task.id), depends_on=list(map(str, task.depends_on))))
    return _without_claims(draft)


def read_claude_list(folder: Path, files: list[Path]) -> Draft:
    draft = Draft(disk.shown(folder), "Claude Code")
    items = []
    for path in sorted(files, key=lambda path: natural_key(path.stem)):
        item = draft.decode(disk.read_json(path), _ClaudeTask, path.name)
        if item.status == "deleted":
            draft.notes.append(f"{item.id} is deleted, and is left out")
            continue
        blockers = list[TaskId](map(str, item.blocked_by))
        task = Task(
            str(item.id), item.subject, item.description, depends_on=blockers, owner=item.owner
        )
        draft.add(draft.with_status(task, item.status))
        items.append(item)
    for item in items:
        for waiter in map(str, item.blocks):
            if waiter in draft.tasks:
                draft.tasks[waiter].depends_on.append(str(item.id))
            else:
                draft.notes.append(f"{item.id} blocks {waiter}, which is not in the source")
    return _without_claims(draft)


def _within(scope: Scope, task: Task, notes: list[str]) -> Task:
    """Return the task without the `touches` that preflight would refuse, and note each of them."""
    faults = {entry: fault for entry in task.touches or () if (fault := scope.fault(entry))}
    notes += [f"{task.id}: {entry} is left out, as it {fault}" for entry, fault in faults.items()]
    usable = tuple(entry for entry in task.touches or () if entry not in faults)
    return task._replace(touches=usable or None) if faults else task


def _without_claims(draft: Draft) -> Draft:
    """Clear the owner of each claimed task, since that owner knows nothing of the new plan."""
    for task in [task for task in draft.tasks.values() if task.claimant]:
        draft.notes.append(f"{task.id}: the claim by {task.owner} is left out, so that it can run")
        draft.tasks[task.id] = task._replace(owner="")
    return draft
