"""Writes the spec of an attempt, with its prompt, from the plan as it stands."""

from msgspec.structs import replace

from planwave.agents.prompt import task_prompt
from planwave.agents.retry_prompt import previous_failure
from planwave.attempt.spec import AttemptSpec
from planwave.attempt.workdir import WORKSPACE_TASK_FILE
from planwave.core.retries import Retry
from planwave.core.values import attempt_folder
from planwave.graph.task import Task
from planwave.plans.checks import checks_of
from planwave.plans.companions import companion_documents
from planwave.plans.preflight import Preflight
from planwave.run.briefs import brief_for
from planwave.run.preflight import Readiness
from planwave.system.excerpts import excerpt_of
from planwave.system.places import TASK_FILE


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
    output = excerpt_of(layout.root / retry.log) if retry.log else ""
    own_file = f"{attempt_folder(run, task.id, number)}/{TASK_FILE}"
    task_file = own_file if ready.in_place else WORKSPACE_TASK_FILE
    history = previous_failure(retry.reason, output, retry.work_kept)
    brief = brief_for(ready, plan, spec, task_file, history)
    prompt, follow_up = task_prompt(brief), task_prompt(brief, resumed=True)
    return replace(spec, prompt=prompt, follow_up=follow_up, overview=brief.overview)
