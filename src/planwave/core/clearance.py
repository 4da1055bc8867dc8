"""Decides whether the plan, as it was just read, still wants a piece of finished work."""

import re

from planwave.core.plan_state import PlanState
from planwave.core.states import Outcome, Result
from planwave.core.values import fingerprint
from planwave.graph.selection import Selection
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed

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
    if task and (blockers := _new_blockers(task, asked, plan.latest.selection)):
        return Outcome(Result.STOPPED, f"the plan now has it wait for {listed(blockers, 5)}")
    return Outcome()


def _new_blockers(task: Task, asked: Task, selection: Selection) -> list[TaskId]:
    added = (each for each in task.depends_on if each not in asked.depends_on)
    return selection.graph.unfinished(added, selection.holds_nothing_up)


def _steps(task: Task) -> int:
    """Count a task's list items. In another tool's plan, completing it would tick them all."""
    return len(re.findall(r"(?m)^\s*+(?:[-*+]|\d++[.)])\s", task.description))
