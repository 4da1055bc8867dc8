"""Gathers what an agent is told of its task and of the plan around it."""

from planwave.agents.prompt import Brief
from planwave.attempt.spec import AttemptSpec
from planwave.plans.base import Plan
from planwave.run.preflight import Readiness


def brief_for(
    ready: Readiness, plan: Plan, spec: AttemptSpec, task_file: str, history: dict[str, str]
) -> Brief:
    layout, task = ready.layout, spec.task
    return Brief(
        task=task,
        section=spec.section,
        plan_path=str(layout.plan) if layout.plan_file.startswith("../") else layout.plan_file,
        overview=plan.overview,
        autolab=ready.autolab,
        footprint=spec.footprint,
        checks=spec.checks,
        dependencies=plan.graph.finished_behind(task.id),
        task_file=task_file,
        history=history,
        phase=plan.context(task.id),
        documents=spec.documents,
    )
