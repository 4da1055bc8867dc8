"""Decides when to run the checks of a completed task that is in doubt."""

from planwave.core.outbox import Outbox
from planwave.core.plan_state import PlanView
from planwave.graph.task import TaskId


class Rechecks:
    """Each doubt gets one run of the checks, one at a time, once the task's blockers are done."""

    def __init__(self, out: Outbox) -> None:
        self._out = out
        self._tried: set[TaskId] = set()
        self.busy = False

    def start_next(self, view: PlanView) -> None:
        selection = view.selection
        self._tried.intersection_update(view.to_check)
        for task in map(selection.graph.__getitem__, () if self.busy else view.to_check):
            if task.id not in self._tried and not selection.waits_for(task):
                self._tried.add(task.id)
                self.busy = True
                self._out.check_tree(task)
                return
