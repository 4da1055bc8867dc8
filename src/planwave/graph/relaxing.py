"""Frees some tasks from an order that a plan only assumes, and keeps that order for the rest."""

from collections.abc import Collection, Mapping, Sequence

from planwave.graph.graph import reachable
from planwave.graph.order import Position, TooManyEdgesError, implied_edges, in_plan_order
from planwave.graph.paths import in_order
from planwave.graph.task import TaskId

_Edges = dict[TaskId, list[TaskId]]


def relaxed_edges(
    positions: Sequence[Position],
    wanted: Mapping[TaskId, Sequence[TaskId]],
    stops: Collection[TaskId],
    limit: int,
) -> _Edges:
    """Return what each task waits for, if those in `wanted` do not wait for all above them.

    Such a task waits for its `wanted` tasks, for those that the plan states, and for the `stops`
    above it. Every other task still waits for all that it waited for.
    """
    if not wanted:
        return implied_edges(positions, limit)
    positions = [e._replace(needs=[*e.needs, *wanted.get(e.id, ())]) for e in positions]
    assumed = implied_edges(positions, limit)
    by_place = {each.id: each for each in positions if each.only is None and each.wave is None}
    in_sequence = by_place.keys() - wanted.keys()
    done = {each.id for each in positions if each.done}
    edges, above = dict(assumed), _nearest_stops(assumed, stops)
    for task_id in by_place.keys() & wanted.keys():
        edges[task_id] = [*by_place[task_id].needs, *above.get(task_id, ())]
    for task_id in in_sequence:
        behind = [e for e in _behind(task_id, assumed, in_sequence) if e not in done]
        covered = {e for each in behind if each not in in_sequence for e in edges.get(each, ())}
        edges[task_id] = [*assumed[task_id], *(each for each in behind if each not in covered)]
        if (limit := limit - len(behind)) < 0:
            raise TooManyEdgesError
    return in_plan_order(edges, positions)


def _nearest_stops(assumed: _Edges, stops: Collection[TaskId]) -> _Edges:
    """Return, for each task, the stops that it waits for with no other stop in between."""
    found: _Edges = {}
    for task_id in in_order(assumed) if stops else ():
        reached = ([each] if each in stops else found.get(each, ()) for each in assumed[task_id])
        found[task_id] = list(dict.fromkeys(stop for each in reached for stop in each))
    return found


def _behind(task_id: TaskId, assumed: _Edges, in_sequence: Collection[TaskId]) -> list[TaskId]:
    """Return all that a task waited for, as far back as the tasks that keep their own order."""
    return reachable(lambda e: () if e in in_sequence else assumed.get(e, ()), assumed[task_id])
