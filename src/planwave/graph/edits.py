"""Builds the edits that people and agents make to a graph, and refuses the invalid ones."""

from collections.abc import Sequence

from planwave.graph.errors import RefusedError
from planwave.graph.graph import Graph, chain_lengths
from planwave.graph.task import Edit, Patch, Status, TaskId
from planwave.graph.text import arrows, listed


def create(new_id: TaskId, patch: Patch, blockers: Sequence[TaskId]) -> Edit:
    depends_on = list(dict.fromkeys(blockers))
    return Edit(created={new_id: patch._replace(depends_on=depends_on, status=Status.PENDING)})


def update(
    graph: Graph, task_id: TaskId, patch: Patch, add: Sequence[TaskId], remove: Sequence[TaskId]
) -> Edit:
    task = graph[task_id]
    if both := [each for each in add if each in remove]:
        raise RefusedError(f"{listed(both)} cannot be added and removed at once; choose one")
    for blocker in add:
        if blocker not in task.depends_on:
            _refuse_cycle(graph, task_id, blocker)
    depends_on = list(dict.fromkeys(e for e in (*task.depends_on, *add) if e not in remove))
    if patch.status is Status.IN_PROGRESS and task.status is not Status.IN_PROGRESS:
        _refuse_blocked(graph, task_id, depends_on, "start")
    if depends_on != task.depends_on:
        patch = patch._replace(depends_on=depends_on)
    return Edit(changed={task_id: patch} if patch.given() else {})


def insert(graph: Graph, new_id: TaskId, patch: Patch, after: TaskId, before: TaskId) -> Edit:
    """Turn `after -> before` into `after -> new -> before`. The old edge need not exist."""
    _refuse_cycle(graph, before, after)
    rewired = [new_id if each == after else each for each in graph[before].depends_on]
    if new_id not in rewired:
        rewired.append(new_id)
    return create(new_id, patch, [after])._replace(changed={before: Patch(depends_on=rewired)})


def claim(graph: Graph, task_id: TaskId, owner: str) -> Edit:
    task = graph[task_id]
    if task.status is not Status.PENDING:
        state = f"claimed by {task.claimant}" if task.claimant else task.status.replace("_", " ")
        raise RefusedError(f"task {task_id} is already {state}; claim one of the ready tasks")
    if task.manual:
        raise RefusedError(f"task {task_id} is a person's item; claim one of the ready tasks")
    _refuse_blocked(graph, task_id, task.depends_on, "be claimed")
    return Edit(changed={task_id: Patch(status=Status.IN_PROGRESS, owner=owner)})


def best_ready(graph: Graph) -> TaskId | None:
    """Return the ready task that starts the longest chain of unfinished work."""
    chains = chain_lengths({task.id: task.depends_on for task in graph if not task.done})
    return max((task.id for task in graph.ready()), key=chains.__getitem__, default=None)


def delete(graph: Graph, task_id: TaskId) -> Edit:
    if waiting := [task.id for task in graph if task_id in task.depends_on and task.id != task_id]:
        raise RefusedError(
            f"task {task_id} cannot be deleted while other tasks wait for it: {listed(waiting)}; "
            f"remove it from their blockers first"
        )
    return Edit(deleted=(task_id,))


def _refuse_cycle(graph: Graph, waiter: TaskId, blocker: TaskId) -> None:
    if waiter == blocker:
        raise RefusedError(f"task {waiter} cannot wait for itself; name another task")
    if back := graph.path(blocker, waiter):
        raise RefusedError(
            f"task {waiter} cannot wait for {blocker}: that makes the cycle "
            f"{arrows([waiter, *back])}; remove one of the other edges first"
        )


def _refuse_blocked(graph: Graph, task_id: TaskId, depends_on: list[TaskId], verb: str) -> None:
    if blockers := graph.unfinished(depends_on):
        raise RefusedError(
            f"task {task_id} cannot {verb}: it is blocked by {listed(blockers)}; "
            f"complete those tasks first, or remove the edges"
        )
