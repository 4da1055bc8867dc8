"""Writes the spec of an attempt, with its prompt, from the plan as it stands."""

from msgspec.structs import replace

from planwave.agents.prompt import Brief, PreviousFailure, task_prompt
from planwave.attempt.spec import AttemptSpec
from planwave.attempt.workdir import WORKSPACE_TASK_FILE
from planwave.core.retries import Retry
from planwave.core.values import attempt_folder
from planwave.graph.task import Task
from planwave.plans.checks import checks_of
from planwave.plans.companions import companion_documents
from planwave.plans.preflight import Preflight
from planwave.run.preflight import Readiness
from planwave.system.places import TASK_FILE
from planwave.system.processes import tail


def attempt_spec(
    ready: Readiness,
    checked: Preflight,
    task: Task,
    *,
    section: str,
    model: str = "",
    number: int = 1,
    run: int = 0,
    retry: Retry | None = None,
) -> AttemptSpec:
    """Return the spec. The defaults are those of a first attempt in a dry run."""
    plan, layout, retry = checked.plan, ready.layout, retry or Retry()
    spec = AttemptSpec(
        task=task,
        number=number,
        section=section,
        block=plan.blank_block(task.id),
        prompt="",
        model=model,
        footprint=checked.footprints[task.id],
        checks=checks_of(task),
        timeout=task.timeout or ready.settings.timeout,
        earlier=retry.changes,
        plan_format=plan.format,
        documents=companion_documents(plan, layout.plan, layout.root),
    )
    if task.run_command:
        return spec
    output = tail(layout.root / retry.log) if retry.log else ""
    own_file = f"{attempt_folder(run, task.id, number)}/{TASK_FILE}"
    brief = Brief(
        task=task,
        section=section,
        plan_path=str(layout.plan) if layout.plan_file.startswith("../") else layout.plan_file,
        overview=plan.overview,
        autolab=ready.autolab,
        footprint=spec.footprint,
        checks=spec.checks,
        dependencies=plan.graph.finished_behind(task.id),
        task_file=own_file if ready.in_place else WORKSPACE_TASK_FILE,
        previous_failure=PreviousFailure(retry.reason, output, retry.work_kept)
        if retry.reason
        else None,
        phase=plan.context(task.id),
        documents=spec.documents,
    )
    return replace(spec, prompt=task_prompt(brief))
