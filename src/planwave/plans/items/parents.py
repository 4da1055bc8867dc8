"""Boxes that only hold other tasks, and are ticked with the last of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from planwave.graph.task import Status
from planwave.plans.items.base import Item
from planwave.plans.items.boxes import compact
from planwave.plans.items.labels import is_manual
from planwave.plans.items.source import Box, Source, Splice, without_box


@dataclass(slots=True, eq=False)
class Parent:
    id: str
    boxes: list[Box]
    """More than one if its line is repeated."""
    lines: range
    """Its own text, which ends at its first child."""
    children: list[Item] = field(default_factory=list)
    """Every task below it, at any depth."""


def adopt(source: Source, item: Item, parents: Sequence[Parent]) -> None:
    """Give a task the text and the names of its parents, nearest first, and tick them with it."""
    for parent in parents:
        parent.children.append(item)
        first, *rest = (source.lines[at] for at in parent.lines)
        repeats = {box.line - parent.lines.start - 1 for box in parent.boxes}
        more = compact([without_box(line) for at, line in enumerate(rest) if at not in repeats])
        told = f"Part of {parent.boxes[0].text or first}\n{more}".strip()
        item.manual |= is_manual(source.prose(parent.lines))
        item.text += f"\n\n{told}"
        item.description = f"{item.description}\n\n{told}".strip()
    item.groups = [parent.id for parent in parents if parent.id]
    if parents and (own := item.mark):
        item.mark = lambda status: own(status) + _marks(source, item, parents, status)


def _marks(source: Source, item: Item, parents: Sequence[Parent], status: Status) -> list[Splice]:
    splices = []
    for parent in parents:
        required = [each for each in parent.children if not each.optional] or parent.children
        boxes = source.boxes_in(parent.lines)
        if status is not Status.COMPLETED:
            reopened = item.status is Status.COMPLETED and item in required
            splices += [box.set(" ") for box in parent.boxes if box.done and reopened]
        elif all(each is item or each.status is Status.COMPLETED for each in required):
            splices += [box.set(source.tick or "x") for box in boxes if not box.done]
    return splices
