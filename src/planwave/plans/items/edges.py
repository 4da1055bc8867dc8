"""Turns what the items of a plan say about their order into edges."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from planwave.graph.order import Position, TooManyEdgesError
from planwave.graph.problems import over_limit
from planwave.graph.relaxing import relaxed_edges
from planwave.graph.task import TaskId
from planwave.plans.base import MAX_EDGES
from planwave.plans.items.base import Doubt, Item
from planwave.plans.markdown.ids import Ids


def edges_of(
    items: Mapping[str, Item],
    done: set[str],
    file: str,
    wanted: Mapping[TaskId, Sequence[TaskId]],
    unseen: Collection[str],
) -> tuple[dict[TaskId, list[TaskId]], list[Doubt]]:
    """Return what each task waits for. An unknown name stays an edge only if it is in `only`.

    `wanted` is what `refine` found that tasks wait for, and `unseen` the tasks added since then.
    """
    members: dict[str, list[str]] = defaultdict(list)
    for task_id, item in items.items():
        for name in item.groups:
            members[name].append(task_id)
    ids = Ids(items)
    doubts: list[Doubt] = []

    def resolved(task_id: str, names: Sequence[str], *, strict: bool) -> list[str]:
        found: list[str] = []
        for name in names:
            meant = members.get(name) or [*filter(None, [ids.find(name)])] or [name] * strict
            if not meant and task_id not in done:
                cause = f"{task_id} is said to wait for {name}, which is not a task in this plan"
                doubts.append(Doubt(items[task_id].lines.start, cause, "correct it or remove it"))
            found += [] if name in items[task_id].groups else meant
        return [each for each in found if each != task_id]

    # Some writers put an empty list on every task, and mean nothing by it.
    states_any = any(item.only for item in items.values())
    positions = [
        Position(
            task_id,
            task_id in done,
            bool(item.shelved) and task_id not in done,
            resolved(task_id, item.needs, strict=False),
            resolved(task_id, item.only, strict=True)
            if states_any and item.only is not None
            else None,
            item.wave,
            item.side_by_side,
            item.files,
        )
        for task_id, item in sorted(items.items(), key=lambda pair: pair[1].rank)
    ]
    stops = {
        task_id
        for task_id, item in items.items()
        if item.pauses or (task_id not in done and (item.manual or task_id in unseen))
    }
    try:
        return relaxed_edges(positions, wanted, stops, MAX_EDGES), doubts
    except TooManyEdgesError:
        raise over_limit(file, MAX_EDGES, "dependencies") from None
