"""Writes the spec of an attempt, with its prompt, from the plan as it stands."""

from collections.abc import Sequence

from msgspec.structs import replace

from planwave.agents.prompt import task_prompt
from planwave.agents.retry_prompt import history, on_red_gate
from planwave.attempt.spec import AttemptSpec
from planwave.attempt.workdir import WORKSPACE_TASK_FILE
from planwave.core.states import Outcome
from planwave.core.values import Attempt, AttemptState, Session, attempt_folder
from planwave.graph.task import Task
from planwave.history.answers import Answers
from planwave.plans.checks import checks_of
from planwave.plans.companions import companion_documents
from planwave.plans.preflight import Preflight
from planwave.run.briefs import brief_for
from planwave.run.preflight import Readiness
from planwave.system.places import TASK_FILE


def attempt_spec(
    ready: Readiness,
    checked: Preflight,
    task: Task,
    *,
    section: str,
    attempt: Attempt | None = None,
    session: Session | None = None,
    base: Sequence[Attempt] = (),
    red_gate: Outcome | None = None,
) -> AttemptSpec:
    """Return the spec. Without an `attempt`, it is that of a first attempt in a dry run.

    `base` is the work that it builds on and that has not landed yet.
    """
    plan, layout = checked.plan, ready.layout
    attempt = attempt or Attempt(task.id, 1, 0, attempt_folder(0, task.id, 1), "", "", 0)
    retry, agents = attempt.retry, ready.agents
    who = (attempt.on_fallback and agents.fallback()) or agents.assignee(task)
    spec = AttemptSpec(
        task=task,
        number=attempt.number,
        section=section,
        block=plan.blank_block(task.id),
        prompt="",
        model=attempt.model,
        footprint=checked.footprints[task.id],
        checks=checks_of(task),
        timeout=task.timeout or ready.settings.timeout,
        earlier=() if attempt.state is AttemptState.WORKED else tuple(attempt.work.changes),
        plan_format=plan.format,
        documents=companion_documents(plan, layout.plan, layout.root),
        session=retry.session if retry.fault else session,
        earlier_log=retry.log * (retry.work_kept and not task.run_command),
        keeps_work=who.keeps_work,
        on_fallback=attempt.on_fallback,
        prove=ready.settings.prove and not ready.in_place,
        tests=ready.settings.tests,
    )
    if task.run_command:
        return spec
    task_file = f"{attempt.folder}/{TASK_FILE}" if ready.in_place else WORKSPACE_TASK_FILE
    answers = [(each.question, each.text) for each in Answers(layout).about(task)]
    told = history(retry, answers, has_edits=bool(spec.earlier), in_place=ready.in_place)
    told |= on_red_gate(red_gate.output, retry) if red_gate else {}
    brief = brief_for(ready, plan, spec, task_file, told, base)
    follow_up = task_prompt(brief, resumed=True, retry=bool(retry.fault)) if spec.session else ""
    return replace(spec, prompt=task_prompt(brief), follow_up=follow_up, overview=brief.overview)
