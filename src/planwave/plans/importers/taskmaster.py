"""Imports Task Master's `tasks.json`, in the form with tags or the older one without."""

from typing import Any

from msgspec import Struct

from planwave.graph.problems import unreadable
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.plans.importers.draft import Draft, labelled, paragraphs

_AFTER_SUBTASKS = "Its subtasks come first. Finish what they left, and check the whole."


class _Item(Struct, rename="camel"):
    id: int | str
    title: str = ""
    description: str = ""
    details: str = ""
    test_strategy: str = ""
    acceptance_criteria: str | list[str] = ""
    status: str = ""
    dependencies: list[int | float | str] = []
    subtasks: list[Any] = []
    # Nesting says as much as these two, so they are not noted as lost.
    parent_id: Any = None
    parent_task_id: Any = None


def task_lists(data: Any) -> dict[str, list[Any]]:
    """Return the lists of tasks by tag, or an empty dict if this is not Task Master's file."""
    tags = data if isinstance(data, dict) else {}
    if isinstance(tags.get("tasks"), list):
        tags = {"master": data}
    return {
        tag: held["tasks"]
        for tag, held in tags.items()
        if isinstance(held, dict) and isinstance(held.get("tasks"), list)
    }


def read(file: str, tags: dict[str, list[Any]], tag: str) -> Draft:
    if tag not in tags:
        raise unreadable(file, f"there is no tag {tag}", f"pass --tag with one of {listed(tags)}")
    draft = Draft(file, "Task Master", title="" if tag == "master" else tag)
    for number, raw in enumerate(tags[tag], 1):
        _add_with_subtasks(draft, draft.decode(raw, _Item, f"task number {number}"))
    if others := [each for each in tags if each != tag and tags[each]]:
        draft.notes.append(f"other tags are left out (choose one with --tag): {listed(others)}")
    return draft


def _task(draft: Draft, item: _Item, task_id: str, depends_on: list[TaskId], note: str) -> Task:
    description = paragraphs(item.description, labelled("Details", item.details), note)
    criteria = item.acceptance_criteria
    if isinstance(criteria, list):
        criteria = "\n".join(f"- {each}" for each in criteria)
    validation = paragraphs(item.test_strategy, criteria)
    task = Task(task_id, item.title, description, depends_on=depends_on, validation=validation)
    return draft.with_status(task, item.status)


def _add_with_subtasks(draft: Draft, item: _Item) -> None:
    blockers: list[TaskId] = [str(each) for each in item.dependencies]
    parent = _task(draft, item, str(item.id), blockers[:], _AFTER_SUBTASKS if item.subtasks else "")
    subtasks = [draft.decode(raw, _Item, f"a subtask of {item.id}") for raw in item.subtasks]
    ids = {str(each.id): f"{item.id}.{str(each.id).rpartition('.')[2]}" for each in subtasks}
    part_of = f"This is one part of task {item.id}: {item.title}\n{item.description}"
    latest = dict(ids)
    added: list[TaskId] = []
    left_behind = []
    for position, subtask in enumerate(subtasks, 1):
        task_id = ids[str(subtask.id)]
        if task_id in draft.tasks:  # expanding a task again numbers its new subtasks from 1
            draft.notes.append(f"{task_id} is used again, and is {task_id}_{position} there")
            task_id = f"{task_id}_{position}"
        if subtask.subtasks:
            draft.notes.append(f"{task_id}: its own subtasks are left out")
        # A bare number means the latest sibling that has it, and otherwise a task.
        stated: list[TaskId] = [latest.get(str(each), str(each)) for each in subtask.dependencies]
        task = _task(draft, subtask, task_id, stated, part_of)
        if parent.id in stated or task.id in stated:
            stated[:] = [each for each in stated if each not in (parent.id, task.id)]
            draft.notes.append(f"{task.id}: its dependency on itself or its parent is left out")
        if not (task.done or task.shelved) and (parent.done or parent.shelved):
            task = task._replace(shelved=parent.shelved or "skipped")
            left_behind.append(task.id)
        draft.add(task)
        draft.imply(task.id, blockers)
        added.append(task.id)
        latest[str(subtask.id)] = task_id
    draft.add(parent)
    draft.imply(parent.id, (each for each in added if _blocks_parent(draft.tasks[each], parent)))
    if left_behind:
        state = parent.shelved or "done"
        draft.notes.append(f"{parent.id} is {state}, so {listed(left_behind)} run only if named")


def _blocks_parent(subtask: Task, parent: Task) -> bool:
    """Whether a parent waits for this subtask. A cancelled one would block it for ever."""
    return not subtask.shelved.startswith("cancel") or bool(parent.shelved)
