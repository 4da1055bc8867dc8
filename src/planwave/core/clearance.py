"""Decides whether the plan, as it was just read, still wants a piece of finished work."""

import re

from planwave.core.plan_state import PlanState
from planwave.core.states import Outcome, Result
from planwave.core.values import fingerprint
from planwave.graph.task import Task

REWORDED = "done to its description as it stood before an edit during the attempt"
SAVING_SECONDS = 0.3
"""An editor that is halfway through saving leaves a plan without some tasks for this long."""


def clearance(asked: Task, plan: PlanState) -> Outcome:
    if plan.elsewhere:
        return Outcome(Result.HELD, plan.error)
    task = plan.task(asked.id)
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
