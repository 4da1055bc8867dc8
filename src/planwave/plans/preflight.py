"""Checks a plan before anything runs, and works out what each task may touch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planwave.graph.problems import Kind, Place, Problem, errors
from planwave.graph.scheduler import Claim, Job
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.plans import values
from planwave.plans.base import OWN_FORMAT, Plan, Store
from planwave.plans.inference import infer_paths
from planwave.plans.scope import Scope
from planwave.system import disk


class Footprint(NamedTuple):
    paths: tuple[str, ...]
    inferred: bool
    """Inferred paths steer scheduling. Declared ones also bind the task."""


class Choices(NamedTuple):
    """What a run does with the tasks that are not simply an agent's to do."""

    skip_manual: bool = False
    with_optional: bool = False


@dataclass(slots=True)
class Preflight:
    plan: Plan
    problems: list[Problem]
    selected: list[TaskId] = field(default_factory=list)
    named: set[TaskId] = field(default_factory=set)
    footprints: dict[TaskId, Footprint] = field(default_factory=dict)
    choices: Choices = field(default_factory=Choices)

    def is_left_out(self, task: Task) -> bool:
        """Whether this is an unfinished optional task that nobody has asked for."""
        wanted = self.choices.with_optional or task.id in self.named
        return task.optional and not (task.done or wanted)

    def holds_nothing_up(self, task: Task) -> bool:
        return self.is_left_out(task) or (task.manual and self.choices.skip_manual)

    def waits_for(self, task: Task) -> list[TaskId]:
        return self.plan.graph.unfinished(task.depends_on, self.holds_nothing_up)

    def needs_person(self, task: Task) -> str:
        """What a person must do before the run can pass this unfinished task, or ""."""
        if task.manual and not self.is_left_out(task):
            return "it needs you: it is a person's item"
        if task.paused and not self.choices.skip_manual:
            return f"it needs you: the plan says to check {task.paused} by hand first"
        return ""

    def held(self, task: Task) -> str:
        """Why a run leaves this unfinished task alone, or ""."""
        if task.shelved and task.id not in self.named:
            return f"the plan calls it {task.shelved}"
        if self.is_left_out(task):
            return "it is optional"
        return f"claimed by {task.claimant}" if task.claimant else self.needs_person(task)

    def job(self, task: Task, *, in_place: bool, waits_for: Sequence[TaskId]) -> Job:
        footprint = self.footprints[task.id]
        claims: list[Claim] = [("path", path) for path in footprint.paths]
        claims += [(f"group {name}", ".") for name in values.read_groups(task.conflict_group)]
        if footprint.inferred:
            # A task that is redone after a conflict claims this whole namespace.
            claims.append(("inferred", str(task.id)))
        if in_place:
            alone = footprint.inferred and not footprint.paths
            claims.append(("tree", "." if alone else str(task.id)))
        finished = set(task.depends_on).difference(waits_for)
        return Job(task.id, tuple(waits_for), tuple(claims), tuple(finished))

    def jobs(self, *, in_place: bool) -> list[Job]:
        """What a run would do, if it started now."""
        return [
            self.job(task, in_place=in_place, waits_for=self.waits_for(task))
            for task in map(self.plan.graph.__getitem__, self.selected)
            if not task.done and not self.held(task)
        ]


def preflight(
    store: Store,
    plan: Plan,
    scope: Scope,
    ids: Sequence[TaskId] = (),
    *,
    infer: bool = False,
    choices: Choices | None = None,
) -> Preflight:
    result = Preflight(plan, list(plan.problems), choices=choices or Choices())
    if not plan.graph:
        if not errors(plan.problems):
            result.problems.append(plan.no_task_problem())
        return result
    result.problems += plan.graph_problems()
    place = Place(disk.shown(store.path))
    _select(result, ids, place)
    infer = infer or plan.always_infers
    if not infer and plan.format != OWN_FORMAT:
        cause = "this plan does not declare which files its tasks may change"
        fix = "pass --infer-touches, to take the paths from each task's text"
        result.problems.append(Problem(Kind.UNDECLARED, place, cause, fix))
        infer = True
    own_path = os.path.relpath(store.path, scope.root)
    for task in plan.graph:
        _admit(result, task, scope, own_path, infer=infer)
    for task in map(plan.graph.__getitem__, result.selected):
        if not task.done and (task.claimant or (task.shelved and task.id not in result.named)):
            others = (
                "" if plan.implies_order and task.shelved else ", nor will tasks that wait for it"
            )
            cause = f"{task.id} will not run{others}: {result.held(task)}"
            fix = (
                "set its status to pending to release it" if task.claimant else "name it to run it"
            )
            result.problems.append(
                Problem(Kind.HELD, plan.place(task.id, "status"), cause, fix, True)
            )
    return result


def _select(result: Preflight, ids: Sequence[TaskId], place: Place) -> None:
    graph = result.plan.graph
    for reference in ids:
        if (found := result.plan.find(reference)) is not None:
            result.named.add(found)
        else:
            fix = f"choose from {listed(graph.tasks, 200)}"
            result.problems.append(Problem(Kind.UNKNOWN_ID, place, f"no task {reference}", fix))
    result.selected = graph.with_dependencies(result.named) if ids else list(graph.tasks)


def _admit(result: Preflight, task: Task, scope: Scope, own_path: str, *, infer: bool) -> None:
    def note(kind: Kind, key: str, cause: str, fix: str, *, warning: bool = False) -> None:
        place = result.plan.place(task.id, key)
        result.problems.append(Problem(kind, place, f"{task.id} {cause}", fix, warning, task.id))

    if task.scope_ok is False:
        fix = "check that its `touches` is within scope, then set `scope_ok` to true"
        note(Kind.UNCONFIRMED, "scope_ok", "has a `scope_ok` other than true", fix)
    if not (infer or task.manual) and (lack := _lack(task)):
        fix = "declare `touches: [paths]` and `scope_ok: true`, or pass --infer-touches"
        note(Kind.UNDECLARED, "touches", lack, fix)
    # Without brackets or the author's word for it, `Touches: App.tsx` is a hint and no more.
    if task.touches is not None and (task.scope_ok or not task.loose_touches or not infer):
        usable = []
        for entry in task.touches:
            if fault := scope.fault(entry):
                fix = f"give a path relative to the project root ({scope.describe()})"
                note(Kind.OUT_OF_SCOPE, "touches", f"touches {entry[:200]}, which {fault}", fix)
            else:
                usable.append(entry)
        result.footprints[task.id] = Footprint(tuple(usable), inferred=False)
        return
    paths, left_out = infer_paths(f"{task.location}\n{task.loose_touches}", scope)
    if infer and left_out and not task.done:
        fix = "it is scheduled without that; give paths relative to the project root"
        note(
            Kind.INFERENCE,
            "location",
            f"names a path that cannot be used: {listed(left_out, 2)}",
            fix,
            warning=True,
        )
    elif infer and not paths and task.location and not task.done:
        cause = f'has no path in its location, "{one_line(task.location, 50)}"'
        fix = "it may collide with other tasks, so add `touches` if you can"
        note(Kind.INFERENCE, "location", cause, fix, warning=True)
    result.footprints[task.id] = Footprint(tuple(p for p in paths if p != own_path), inferred=True)


def _lack(task: Task) -> str:
    if task.touches is None and task.loose_touches:
        return f'gives `touches` as prose, "{one_line(task.loose_touches, 50)}"'
    missing = [name for name in ("touches", "scope_ok") if getattr(task, name) is None]
    return f"has no {' or '.join(f'`{name}`' for name in missing)}" if missing else ""
