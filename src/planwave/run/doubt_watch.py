"""Keeps the doubts about completed tasks up to date during a run."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import count

from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import errors
from planwave.graph.selection import Selection
from planwave.graph.task import Status, Task, TaskId
from planwave.history.doubts import Doubt, Doubts
from planwave.plans.base import Plan
from planwave.workspace.target import Target

_PATHS_PER_START = 500
"""With more landed files than this, not every start is preceded by a look at all of them."""


class DoubtWatch:
    def __init__(
        self, doubts: Doubts, target: Target, plan: Plan, named: Collection[TaskId]
    ) -> None:
        self.found: list[Doubt] = []
        self._doubts, self._target, self._named = doubts, target, set(named)
        self._done = {task.id: task.done for task in plan.graph}
        self._running: set[TaskId] = set()
        self._starts = count()
        self._applied: dict[TaskId, str] = {}

    @property
    def has_news(self) -> bool:
        """Whether the run must schedule differently from when the doubts were last applied."""
        return self._holding() != self._applied

    def apply(self, selection: Selection) -> tuple[TaskId, ...]:
        """Hold the tasks in doubt, and return the selected ones whose checks can settle it."""
        self._applied = self._holding()
        selection.doubt(self._applied)
        wanted = {each.task for each in self.found if each.to_check}
        return tuple(filter(wanted.__contains__, selection.selected))

    def _holding(self) -> dict[TaskId, str]:
        return {each.task: each.message for each in self.found if each.holds or each.to_check}

    def before_starts(self, plan: Plan) -> None:
        every = len(self._doubts.landings.now) // _PATHS_PER_START + 1
        if next(self._starts) % every == 0:
            self._look(plan)

    def after_sync(
        self, plan: Plan, written: Mapping[TaskId, Task | None], *, is_new: bool, decisive: bool
    ) -> None:
        """Take in the run's own writes, and if the plan `is_new`, everyone else's."""
        for task_id, task in written.items():
            self._done[task_id] = bool(task and task.done)
            self._running.discard(task_id)
            if task and task.status is Status.IN_PROGRESS:
                self._running.add(task_id)
                self._named.discard(task_id)  # naming a task pays for it once
        if is_new and plan.graph and not errors(plan.problems):
            self._note_ticks(plan)
        if is_new or decisive or self._applied:
            self._look(plan)

    def _note_ticks(self, plan: Plan) -> None:
        now = {task.id: task.done for task in plan.graph if task.id not in self._running}
        turned = [key for key, done in now.items() if done != self._done.get(key, done)]
        self._done |= now
        if turned:
            with suppress(PlanwaveError):  # a full disk is reported by the writes that matter
                self._doubts.note_ticks(
                    [each for each in turned if now[each]], [e for e in turned if not now[e]]
                )

    def _look(self, plan: Plan) -> None:
        with suppress(PlanwaveError, OSError), self._target.project.locked():
            found = self._doubts.find(plan, self._named)
            self.found = [each for each in found if each.task not in self._running]
