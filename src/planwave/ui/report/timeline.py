"""Places attempts on the report's time axis. Runs follow each other without the time between."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from planwave.core.values import Attempt
from planwave.graph.task import TaskId

_MAX_TASK_ROWS = 30
"""With more tasks than this, a row is a slot and not a task."""
_TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


class Span(NamedTuple):
    attempt: Attempt
    start: float
    end: float


class Bar(NamedTuple):
    """An attempt's bar on the timeline. `left` and `width` are in percent of the axis."""

    attempt: Attempt
    left: float
    width: float


class Timeline:
    def __init__(self, spans: Iterable[Span]) -> None:
        by_run: dict[int, list[Span]] = defaultdict(list)
        for span in sorted(spans, key=lambda each: each.start):
            by_run[span.attempt.run].append(span)
        placed: list[Span] = []
        starts = {}
        self.seconds = 0.0
        for run, own in sorted(by_run.items()):
            starts[run], shift = self.seconds, self.seconds - own[0].start
            placed += (Span(s.attempt, s.start + shift, s.end + shift) for s in own)
            self.seconds = max(span.end for span in own) + shift
        scale = 100 / max(self.seconds, 0.001)
        self.runs = {run: start * scale for run, start in starts.items()}
        self.by_task = len({span.attempt.task for span in placed}) <= _MAX_TASK_ROWS
        self.rows: dict[TaskId, list[Bar]] = defaultdict(list)
        free_at: list[float] = []
        for attempt, start, end in placed:
            slot = next((at for at, free in enumerate(free_at) if free <= start), len(free_at))
            free_at[slot : slot + 1] = [end]
            bar = Bar(attempt, start * scale, (end - start) * scale)
            self.rows[attempt.task if self.by_task else f"slot {slot + 1}"].append(bar)
        step = next((each for each in _TICKS if self.seconds / each <= 8), self.seconds / 8)
        marks = (step * at for at in range(int(self.seconds * 0.96 / step) + 1))
        self.ticks = {seconds: seconds * scale for seconds in marks}
