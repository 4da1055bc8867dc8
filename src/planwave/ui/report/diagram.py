"""Places the dependency graph for the report: a column for each depth, left to right."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from planwave.graph.graph import Edges
from planwave.graph.paths import finish_times
from planwave.graph.task import TaskId

_MAX_ROOMY = 30
"""With more tasks than this, a box shows only the ID."""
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


class Diagram:
    def __init__(self, edges: Edges) -> None:
        depths = {task: int(depth) for task, depth in finish_times(edges).items()}
        self.roomy = len(edges) <= _MAX_ROOMY
        longest_id = min(12, max(len(str(each)) for each in edges))
        self.box_width, self.box_height = (164, 46) if self.roomy else (22 + 7 * longest_id, 18)
        self._gap_x, self._gap_y = (36, 14) if self.roomy else (28, 5)
        self.boxes = {task: Box(task) for task in depths}
        columns: dict[int, list[Box]] = defaultdict(list)
        routes = {}
        for task, box in self.boxes.items():
            columns[depths[task]].append(box)
            for blocker in dict.fromkeys(edges[task]):
                route = [self.boxes[blocker]]
                for depth in range(depths[blocker] + 1, depths[task]) if self.roomy else ():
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
            parts = 1 if self.roomy else ceil(len(column) / _MAX_ROWS)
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
