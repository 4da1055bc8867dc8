"""Keeps the doubts about completed tasks up to date during a run."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import errors
from planwave.graph.selection import Selection
from planwave.graph.task import Status, Task, TaskId
from planwave.history.doubts import Doubt, Doubts
from planwave.plans.base import Plan
from planwave.workspace.targets.base import LandingTarget

_FEW_PATHS, _REST = 100, 100
"""With more landed files, the look before a start is skipped for 100 times what the last took."""


class DoubtWatch:
    def __init__(
        self, doubts: Doubts, target: LandingTarget, plan: Plan, named: Collection[TaskId]
    ) -> None:
        self.found: list[Doubt] = []
        self._doubts, self._target, self._named = doubts, target, set(named)
        self._done = {task.id: task.done for task in plan.graph}
        self._checks = dict(plan.graph.tasks)
        """Each task as it stood when its checks were last looked at."""
        self._running: set[TaskId] = set()
        self._rests_until = 0.0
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
        if len(self._doubts.landings.now) <= _FEW_PATHS or time.monotonic() >= self._rests_until:
            began = time.thread_time()
            self._look(plan)
            self._rests_until = time.monotonic() + _REST * (time.thread_time() - began)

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
        if is_new:
            self.note_edits(plan)
        if is_new or decisive or self._applied:
            self._look(plan)

    def note_edits(self, plan: Plan) -> None:
        """Record what others have done to the statuses and checks in a plan that is new."""
        if errors(plan.problems):
            return
        turned, edited = [], []
        for task in plan.graph:
            was_done = self._done.setdefault(task.id, task.done)
            old, self._checks[task.id] = self._checks.get(task.id, task), task
            differs = (old.validation, old.check_command) != (task.validation, task.check_command)
            if differs and not (was_done and task.done):
                edited.append((old, task))
            if task.done != was_done and task.id not in self._running:
                self._done[task.id] = task.done
                turned.append(task)
        with suppress(PlanwaveError):  # a full disk is reported by the writes that matter
            if turned:
                self._doubts.note_turns(plan, turned)
            if edited:
                self._doubts.note_edited_checks(edited)

    def _look(self, plan: Plan) -> None:
        with suppress(PlanwaveError, OSError), self._target.project.locked():
            found = self._doubts.find(plan, self._named, remember=True)
            self.found = [each for each in found if each.task not in self._running]
