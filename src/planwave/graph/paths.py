"""Orders and chains in a graph without cycles. Edges to tasks outside it are ignored."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import heappop, heappush

from planwave.graph.graph import Edges
from planwave.graph.task import TaskId


def in_order(edges: Edges) -> list[TaskId]:
    """Return the tasks in plan order, except that each comes after all that it waits for."""
    ids = list(edges)
    waiting = [0] * len(ids)
    dependents: dict[TaskId, list[int]] = defaultdict(list)
    for at, task_id in enumerate(ids):
        for blocker in edges[task_id]:
            if blocker in edges:
                waiting[at] += 1
                dependents[blocker].append(at)
    free = [at for at, count in enumerate(waiting) if not count]
    order = []
    while free:
        order.append(ids[heappop(free)])
        for at in dependents[order[-1]]:
            waiting[at] -= 1
            if not waiting[at]:
                heappush(free, at)
    return order


def finish_times(edges: Edges, cost: Mapping[TaskId, float] | None = None) -> dict[TaskId, float]:
    """Return each task's earliest end if only dependencies delay it. The default cost is 1."""
    finish: dict[TaskId, float] = {}
    for task_id in in_order(edges):
        start = max((finish[each] for each in edges[task_id] if each in finish), default=0)
        finish[task_id] = start + (1 if cost is None else cost[task_id])
    return finish


def critical_path(edges: Edges, cost: Mapping[TaskId, float] | None = None) -> list[TaskId]:
    """Return the longest chain of dependencies, from its first task to its last."""
    finish = finish_times(edges, cost)
    path: list[TaskId] = []
    choices = list(finish)
    while choices:
        path.append(max(choices, key=finish.__getitem__))
        choices = [each for each in edges[path[-1]] if each in finish]
    return path[::-1]
