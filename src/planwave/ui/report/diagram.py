"""Places the dependency graph for the report: a column for each depth, left to right."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count, pairwise
from math import ceil
from typing import NamedTuple

from planwave.graph.graph import Edges
from planwave.graph.paths import finish_times
from planwave.graph.task import TaskId
from planwave.ui.views.wording import columns as columns_of

_MAX_ROOMY, _MAX_ROOMY_DEPTH = 30, 7
"""With more tasks or levels than this, a box shows only the ID."""
_LABEL_WIDTH = 12
_MAX_ROWS = 30
_MARGIN = 6


@dataclass(slots=True)
class Box:
    """A task's box or, with no task, the gap through which a long edge passes a column."""

    task: TaskId | None
    before: list["Box"] = field(default_factory=list)
    x: float = 0
    y: float = 0
    """With `x`, the position of the middle of the box's left side."""


class Link(NamedTuple):
    blocker: TaskId
    task: TaskId
    path: str


def distinct_labels(ids: Collection[TaskId]) -> dict[TaskId, str]:
    """Return the IDs with a part of each long one left out, so that no two look the same."""
    names = {each: str(each) for each in ids}
    for width in count(_LABEL_WIDTH, 2):
        for head in (width // 3, 0, width - 1):
            tail = width - 1 - head
            labels = {
                each: name if len(name) <= width else f"{name[:head]}…{name[len(name) - tail :]}"
                for each, name in names.items()
            }
            if len(set(labels.values())) == len(set(names.values())):
                return labels
    raise AssertionError


class Diagram:
    def __init__(self, edges: Edges) -> None:
        depths = {task: int(depth) for task, depth in finish_times(edges).items()}
        few = len(edges) <= _MAX_ROOMY
        self.roomy = few and len(set(depths.values())) <= _MAX_ROOMY_DEPTH
        self.labels = distinct_labels(edges)
        longest = max(map(columns_of, self.labels.values()))
        self.box_width = max(164, 96 + 8 * longest) if self.roomy else 24 + 7 * longest
        self.box_height = 46 if self.roomy else 18
        self._gap_x, self._gap_y = (36, 14) if self.roomy else (28, 5)
        self.boxes = {task: Box(task) for task in depths}
        columns: dict[int, list[Box]] = defaultdict(list)
        routes = {}
        for task, box in self.boxes.items():
            columns[depths[task]].append(box)
            for blocker in dict.fromkeys(edges[task]):
                route = [self.boxes[blocker]]
                for depth in range(depths[blocker] + 1, depths[task]) if few else ():
                    route.append(Box(None, [route[-1]]))
                    columns[depth].append(route[-1])
                box.before.append(route[-1])
                routes[blocker, task] = [*route, box]
        self.width, self.height = self._place([columns[depth] for depth in sorted(columns)])
        self.links = [Link(*ends, self._curve(route)) for ends, route in routes.items()]

    def _place(self, columns: list[list[Box]]) -> tuple[float, float]:
        """Put each box near its blockers' mean height, to uncross edges. Return the total size."""
        x, tallest = _MARGIN, 0.0
        for column in columns:
            column.sort(key=lambda box: sum(b.y for b in box.before) / max(1, len(box.before)))
            parts = 1 if len(self.boxes) <= _MAX_ROOMY else ceil(len(column) / _MAX_ROWS)
            size = ceil(len(column) / parts)
            for start in range(0, len(column), size):
                part = column[start : start + size]
                rooms = [self._gap_y + (b.task is not None) * self.box_height for b in part]
                y, tallest = -sum(rooms) / 2, max(tallest, sum(rooms))
                for box, room in zip(part, rooms, strict=True):
                    box.x, box.y, y = x, y + room / 2, y + room
                x += self.box_width + self._gap_y
            x += self._gap_x - self._gap_y
        for column in columns:
            for box in column:
                box.y += tallest / 2 + _MARGIN
        return x - self._gap_x + _MARGIN, tallest + 2 * _MARGIN

    def _curve(self, route: list[Box]) -> str:
        path = f"M{route[0].x:g} {route[0].y:g}"
        for one, other in pairwise(route):
            start = one.x + self.box_width
            middle = (start + other.x) / 2
            path += (
                f"H{start:g}C{middle:g} {one.y:g} {middle:g} {other.y:g} {other.x:g} {other.y:g}"
            )
        return path
