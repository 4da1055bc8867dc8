"""The order in which checked work lands, and the rules for the work at the front."""

import re
from collections import deque

from planwave.core.plan_state import PlanState
from planwave.core.states import Outcome, Result
from planwave.core.values import fingerprint
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed

REWORDED = "done to its description as it stood before an edit during the attempt"
_ROUNDS = 5
_SAVING_SECONDS = 0.3
"""An editor that is halfway through saving leaves a plan without some tasks for this long."""


class LandingQueue:
    """One task at a time passes the gate and lands, in the order in which they joined."""

    def __init__(self) -> None:
        self.tasks: deque[TaskId] = deque()
        self.verifying = False
        self.verified = ""
        """The tree on top of which the front's work has been verified."""
        self._rounds = 0
        self._missing_since: float | None = None

    def leave(self, task_id: TaskId) -> None:
        if self.tasks and self.tasks[0] == task_id:
            self.verifying, self.verified, self._rounds, self._missing_since = False, "", 0, None
        if task_id in self.tasks:
            self.tasks.remove(task_id)

    @property
    def is_stale(self) -> bool:
        """Whether the tree has moved under the front's work, so that it must be verified."""
        return self._rounds > 0

    def moved(self, paths: tuple[str, ...], *, gated: bool) -> Outcome | None:
        """Note that the front must be cleared again. If that happens too often, end it."""
        self.verifying, self.verified = False, ""
        self._rounds += 1
        if self._rounds < _ROUNDS:
            return None
        what = f"{listed(paths, 3)} kept changing during {'--verify' if gated else 'its checks'}"
        return Outcome(Result.HELD, f"{what}; have git ignore that, or let it rest")

    def clearance(self, asked: Task, plan: PlanState, now: float) -> Outcome | None:
        """Say whether a plan that was just read still wants the front's work. None: ask again."""
        if plan.elsewhere:
            return Outcome(Result.HELD, plan.error)
        task = plan.task(asked.id)
        if task is None:
            self._missing_since = now if self._missing_since is None else self._missing_since
            if now < self._missing_since + _SAVING_SECONDS:
                return None
        if task.shelved if task else plan.latest.complete:
            return Outcome(Result.WITHDRAWN, "the plan no longer asks for it")
        if task and fingerprint(task._replace(description=asked.description)) != fingerprint(asked):
            edited = "the task's subject, paths or checks were edited while it ran"
            return Outcome(Result.REWRITTEN, edited)
        if task and plan.latest.implies_order and _steps(task) > _steps(asked):
            return Outcome(Result.REWRITTEN, "the task was given further steps while it ran")
        return Outcome()


def _steps(task: Task) -> int:
    """Count a task's list items. In another tool's plan, completing it would tick them all."""
    return len(re.findall(r"(?m)^\s*+(?:[-*+]|\d++[.)])\s", task.description))
