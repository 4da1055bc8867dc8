"""Decides which task of another tool's plan goes on in the session of the task before it."""

from collections.abc import Mapping

from planwave.core.task_run import TaskRun
from planwave.core.values import LANDED, Session
from planwave.graph.task import Task, TaskId
from planwave.plans.base import Plan


def session_before(plan: Plan, task: Task, runs: Mapping[TaskId, TaskRun]) -> Session | None:
    """Return the session in which this run did the task that this one follows in its phase."""
    before = plan.before_in_phase(task.id)
    run = runs.get(before) if before is not None and before in task.depends_on else None
    landed = run.attempt if run and run.attempt and run.attempt.state in LANDED else None
    return landed.work.session if landed else None
