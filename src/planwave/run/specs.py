"""How far each task has got in this run, and the order for its next attempt."""

import os
import time

from msgspec import Struct, field

from planwave.agents.prompt import Brief, PreviousFailure, task_prompt
from planwave.attempt.workdir import WORKSPACE_TASK_FILE
from planwave.core.values import (
    Attempt,
    AttemptError,
    AttemptResult,
    AttemptSpec,
    AttemptState,
    fingerprint,
)
from planwave.graph.scheduler import Claim
from planwave.graph.task import Task
from planwave.graph.touches import covers
from planwave.plans.base import Plan
from planwave.plans.checks import checks_of
from planwave.plans.companions import companion_documents
from planwave.plans.preflight import Preflight
from planwave.run.context import Context
from planwave.run.preflight import Readiness
from planwave.system.places import TASK_FILE
from planwave.system.processes import new_tag, tail
from planwave.system.state_folder import Layout
from planwave.workspace.merge import ConflictError
from planwave.workspace.objects import Change


class Progress(Struct):
    attempts: list[Attempt] = field(default_factory=list)
    failures: int = 0
    forgiven: set[type] = field(default_factory=set)
    ordered: Task | None = None
    """The task as its latest attempt was given it."""
    apart_from: tuple[Claim, ...] = ()
    previous_failure: PreviousFailure | None = None
    earlier: tuple[Change, ...] = ()
    completed: bool = False
    gave_up_on: Task | None = None
    """The task as it stood when it failed for good. An edit to it earns it another try."""
    held: str = ""
    """Why its work, which is kept, could not land."""

    @property
    def next_number(self) -> int:
        return self.attempts[-1].number + 1 if self.attempts else 1

    def reopen(self) -> None:
        self.failures, self.forgiven, self.completed, self.gave_up_on = 0, set(), False, None

    def forgive(self, cause: Exception) -> bool:
        """The first conflict, and the first rewriting of the task, cost no retry."""
        first = type(cause) not in self.forgiven
        self.forgiven.add(type(cause))
        return first

    def note_setback(self, attempt: Attempt, cause: Exception, layout: Layout) -> None:
        kept = attempt.in_place or (isinstance(cause, AttemptError) and cause.mendable)
        self.earlier = tuple(attempt.work.changes) if kept else ()
        output = tail(layout.root / attempt.folder / attempt.error_log) if attempt.error_log else ""
        reason = f"Its work {cause}." if isinstance(cause, ConflictError) else attempt.error
        if attempt.in_place:
            reason += "\nOthers work in this folder too. Leave alone any change that is not yours."
        self.previous_failure = PreviousFailure(reason, output, kept)
        if isinstance(cause, ConflictError):
            # Tasks with inferred paths can edit anything, so the next try runs without them.
            paths = (("path", path.replace("{", "?")[:1000]) for path in attempt.work.files[:200])
            self.apart_from = (*paths, ("inferred", "."))

    def carry_over(self, last: Attempt, context: Context, checked: Preflight) -> None:
        """Go on from an earlier run's edits, if they are in the tree or were only cut short."""
        footprint, changes = checked.footprints[last.task], last.work.changes
        if last.in_place != context.ready.in_place or last.state is AttemptState.COMPLETED:
            return
        same_task = last.fingerprint == fingerprint(checked.plan.graph[last.task])
        cut_short = last.halted and same_task and context.project.objects.can_restore(changes)
        if last.in_place or cut_short:
            self.earlier = tuple(
                c for c in changes if footprint.inferred or covers(footprint.paths, c.path)
            )
        if cut_short and self.earlier:
            self.previous_failure = PreviousFailure(
                f"It was cut short: {last.error}", work_kept=True
            )


def write_order(
    ready: Readiness, checked: Preflight, task: Task, progress: Progress
) -> AttemptSpec:
    """All but the prompt, which waits until the plan holds the logs of the task's dependencies."""
    return AttemptSpec(
        task=task,
        number=progress.next_number,
        section=checked.plan.section(task.id),
        block=checked.plan.blank_block(task.id),
        prompt="",
        model=ready.agents.model(task, retry=progress.failures > 0),
        footprint=checked.footprints[task.id],
        checks=checks_of(task),
        timeout=task.timeout or ready.settings.timeout,
        earlier=progress.earlier,
        plan_format=checked.plan.format,
        documents=companion_documents(checked.plan, ready.layout.plan, ready.layout.root),
    )


def write_prompt(
    ready: Readiness,
    plan: Plan,
    order: AttemptSpec,
    previous_failure: PreviousFailure | None = None,
    run: int = 0,
) -> str:
    task, layout = order.task, ready.layout
    if task.run_command:
        return ""
    task_file = WORKSPACE_TASK_FILE
    if ready.in_place:
        task_file = f"{_folder(layout, run, task, order.number)}/{TASK_FILE}"
    outside = layout.plan_file.startswith("../")
    brief = Brief(
        task=task,
        section=order.section,
        plan_path=str(layout.plan) if outside else layout.plan_file,
        overview=plan.overview,
        autolab=ready.autolab,
        footprint=order.footprint,
        checks=order.checks,
        dependencies=plan.graph.finished_behind(task.id),
        task_file=task_file,
        previous_failure=previous_failure,
        phase=plan.context(task.id),
        documents=order.documents,
    )
    return task_prompt(brief)


def new_attempt(ready: Readiness, order: AttemptSpec, run: int, branch: str) -> Attempt:
    return Attempt(
        task=order.task.id,
        number=order.number,
        run=run,
        folder=_folder(ready.layout, run, order.task, order.number),
        tag=new_tag(),
        fingerprint=fingerprint(order.task),
        started=time.time(),
        agent=ready.agents.agent_name(order.task),
        model=order.model,
        branch=branch,
        in_place=ready.in_place,
        shelved=order.task.shelved,
        touches=order.footprint.paths,
        marked=True,
        # In place, the earlier edits stay this task's, even if this attempt never gets to look.
        work=AttemptResult(changes=list(order.earlier) if ready.in_place else []),
    )


def _folder(layout: Layout, run: int, task: Task, number: int) -> str:
    return os.path.relpath(layout.attempt_folder(run, task.id, number), layout.root)
