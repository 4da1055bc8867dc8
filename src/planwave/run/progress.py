"""How far each task has got in this run, and the order for its next attempt."""

import os
import time
from dataclasses import dataclass, field

from planwave.agents.prompt import Brief, Setback, task_prompt
from planwave.graph.scheduler import Claim
from planwave.graph.task import Task
from planwave.plans.checks import checks_of
from planwave.plans.preflight import Preflight
from planwave.run.layout import Layout
from planwave.run.readiness import Readiness
from planwave.run.sites import WORKSPACE_TASK_FILE
from planwave.run.work import Attempt, Order, fingerprint
from planwave.workspace.objects import Change
from planwave.workspace.processes import new_tag


@dataclass(slots=True)
class Progress:
    attempts: list[Attempt] = field(default_factory=list)
    failures: int = 0
    redone: bool = False
    """A conflict is forgiven once."""
    apart_from: tuple[Claim, ...] = ()
    setback: Setback | None = None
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
        self.failures, self.redone, self.completed, self.gave_up_on = 0, False, False, None


def write_order(
    ready: Readiness, checked: Preflight, task: Task, progress: Progress, run: int = 0
) -> Order:
    plan, layout, number = checked.plan, ready.layout, progress.next_number
    footprint, checks, section = checked.footprints[task.id], checks_of(task), plan.section(task.id)
    task_file = WORKSPACE_TASK_FILE
    if ready.in_place:
        task_file = f"{_folder(layout, run, task, number)}/task.md"
    outside = layout.plan_file.startswith("../")
    brief = Brief(
        task=task,
        section=section,
        plan_path=str(layout.plan) if outside else layout.plan_file,
        overview=plan.overview,
        autolab=ready.autolab,
        footprint=footprint,
        checks=checks,
        dependencies=[plan.graph[each] for each in task.depends_on if each in plan.graph],
        task_file=task_file,
        setback=progress.setback,
    )
    return Order(
        task=task,
        number=number,
        section=section,
        block=plan.blank_block(task.id),
        prompt="" if task.run_command else task_prompt(brief),
        model=ready.crew.model(task, retry=progress.failures > 0),
        footprint=footprint,
        checks=checks,
        timeout=task.timeout or ready.settings.timeout,
        earlier=progress.earlier,
    )


def new_attempt(ready: Readiness, order: Order, run: int, branch: str) -> Attempt:
    return Attempt(
        task=order.task.id,
        number=order.number,
        run=run,
        folder=_folder(ready.layout, run, order.task, order.number),
        tag=new_tag(),
        fingerprint=fingerprint(order.task),
        started=time.time(),
        agent=ready.crew.agent_name(order.task),
        model=order.model,
        branch=branch,
        in_place=ready.in_place,
        touches=order.footprint.paths,
    )


def _folder(layout: Layout, run: int, task: Task, number: int) -> str:
    return os.path.relpath(layout.attempt_folder(run, task.id, number), layout.root)
