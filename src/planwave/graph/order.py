"""Works out the edges of a plan whose order is mostly implied by where its tasks stand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from planwave.graph.errors import PlanwaveError
from planwave.graph.graph import Edges
from planwave.graph.paths import in_order
from planwave.graph.task import TaskId


class Position(NamedTuple):
    """What a plan says about when a task runs. By default it waits for all that stands above it."""

    id: TaskId
    done: bool = False
    shelved: bool = False
    needs: Sequence[TaskId] = ()
    """Tasks that it waits for in addition to those above it."""
    only: Sequence[TaskId] | None = None
    """Tasks that it waits for instead of those above it."""
    wave: int | None = None
    """Its wave's number. It then waits for the earlier waves, not for the tasks above it."""
    group: int | None = None
    """Neighbours of one group run side by side, unless they share one of their `files`."""
    files: Sequence[str] = ()


class TooManyEdgesError(PlanwaveError):
    pass


def implied_edges(positions: Sequence[Position], limit: int) -> dict[TaskId, list[TaskId]]:
    """Return what each task waits for. A finished task does not cut the chain."""
    earlier_wave = _earlier_waves(positions)
    edges: dict[TaskId, list[TaskId]] = {}
    implied: dict[TaskId, list[TaskId]] = {}
    last: dict[TaskId, None] = {}  # the tasks so far that nothing waits for yet
    group, before_group, writers, count = None, [*last], dict[str, TaskId](), 0
    for each in _stated_first(positions):
        if each.group is None or each.group != group:
            group, writers = each.group, {}
            before_group = [*last] if each.only is None and each.wave is None else []
        if each.only is not None:
            implied[each.id] = []
        elif each.wave is not None:
            implied[each.id] = earlier_wave[each.wave]
        else:
            sharing = [writers[path] for path in each.files if path in writers]
            implied[each.id] = sharing or before_group
        edges[each.id] = list(dict.fromkeys([*implied[each.id], *(each.only or ()), *each.needs]))
        if (count := count + len(edges[each.id])) > limit:
            raise TooManyEdgesError
        if not each.shelved:
            for blocker in edges[each.id]:
                last.pop(blocker, None)
            last[each.id] = None
            writers.update(dict.fromkeys(each.files, each.id))
    done = {each.id for each in positions if each.done}
    behind: dict[TaskId, list[TaskId]] = {}
    for task_id in (each.id for each in positions if not each.done):
        for finished in filter(done.__contains__, implied[task_id]):
            edges[task_id] += _unfinished_blockers(finished, edges, done, behind)
    return in_plan_order(edges, positions)


def in_plan_order(edges: Edges, positions: Sequence[Position]) -> dict[TaskId, list[TaskId]]:
    """Sort the tasks and each one's blockers, without repeats. Unknown blockers come last."""
    index = {each.id: at for at, each in enumerate(positions)}
    return {
        each.id: sorted(dict.fromkeys(edges[each.id]), key=lambda e: index.get(e, len(index)))
        for each in positions
    }


def _earlier_waves(positions: Sequence[Position]) -> dict[int, list[TaskId]]:
    """Return, for each wave, the tasks of the nearest earlier wave that has any to run."""
    members: dict[int, list[TaskId]] = defaultdict(list)
    for each in positions:
        if each.wave is not None:
            members[each.wave] += [] if each.shelved else [each.id]
    earlier, previous = {}, list[TaskId]()
    for wave in sorted(members):
        earlier[wave], previous = previous, members[wave] or previous
    return earlier


def _stated_first(positions: Sequence[Position]) -> list[Position]:
    """Reorder the tasks so that each stands below the tasks that it says it waits for."""
    left = {each.id: each for each in positions}
    stated = {each.id: [*each.needs, *(each.only or ())] for each in positions}
    ordered = [left.pop(task_id) for task_id in in_order(stated)]
    return [*ordered, *left.values()]  # those that are left wait for a cycle


def _unfinished_blockers(
    start: TaskId,
    edges: dict[TaskId, list[TaskId]],
    done: set[TaskId],
    known: dict[TaskId, list[TaskId]],
) -> list[TaskId]:
    """Return the nearest unfinished tasks that a finished task waits for."""
    stack, entered = [start], set()
    while stack:
        current = stack[-1]
        if current not in entered and current not in known:
            entered.add(current)
            stack += [e for e in edges[current] if e in done and e not in entered]
        elif stack.pop() not in known:
            found = (known.get(e, ()) if e in done else [e] for e in edges[current])
            known[current] = list(dict.fromkeys(e for each in found for e in each))
    return known[start]
