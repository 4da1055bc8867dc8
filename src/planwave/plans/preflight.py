"""Checks a plan before anything runs, and works out what each task may touch."""

import os
from collections.abc import Sequence

from planwave.graph.problems import Kind, Place, Problem, errors
from planwave.graph.selection import Choices, Footprint, Selection
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.plans import values
from planwave.plans.base import OWN_FORMAT, Plan, Store
from planwave.plans.bound_to_fail import command_flaws, touches_flaws
from planwave.plans.checks import doubted_commands
from planwave.plans.inference import infer_paths
from planwave.plans.scope import Scope
from planwave.system import disk


class Preflight(Selection):
    """A selection of tasks, with the plan that it was made from and that plan's problems."""

    def __init__(self, plan: Plan, choices: Choices) -> None:
        super().__init__(plan.graph, choices=choices)
        self.plan = plan
        self.problems = list(plan.problems)

    def add(self, *problems: Problem) -> None:
        self.problems += problems
        self.faults |= {each.task: str(each) for each in errors(problems) if each.task is not None}


def preflight(
    store: Store,
    plan: Plan,
    scope: Scope,
    ids: Sequence[TaskId] = (),
    *,
    infer: bool = False,
    choices: Choices | None = None,
) -> Preflight:
    result = Preflight(plan, choices or Choices())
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
        if not _is_refined(plan):
            result.problems.append(Problem(Kind.UNDECLARED, place, cause, fix))
        infer = True
    own_path = os.path.relpath(store.path, scope.root)
    for task in plan.graph:
        _admit(result, task, scope, own_path, infer=infer)
    for task in map(plan.graph.__getitem__, result.selected):
        result.add(*_bound_to_fail(result, task, scope, own_path))
        if not (task.done or task.manual):
            result.problems += _commands_not_run(plan, task)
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


def _is_refined(plan: Plan) -> bool:
    """Whether `refine` has declared the paths of all the work that is left for agents."""
    lacking = [task for task in plan.graph if task.touches is None]
    return len(lacking) < len(plan.graph) and all(task.done or task.manual for task in lacking)


def _bound_to_fail(result: Preflight, task: Task, scope: Scope, own_path: str) -> list[Problem]:
    will_run = not (task.done or task.manual or result.held(task))
    flaws = command_flaws(task, syntax=will_run)  # a completed task's checks may be run again
    if will_run and not (footprint := result.footprints[task.id]).inferred:
        flaws += touches_flaws(footprint.paths, scope.root, own_path)
    name = one_line(str(task.id), 60) if flaws else ""
    return [
        Problem(
            Kind.FIELD, result.plan.place(task.id, key), f"{name} {cause}", fix, warning, task.id
        )
        for key, cause, fix, warning in flaws
    ]


def _commands_not_run(plan: Plan, task: Task) -> list[Problem]:
    return [
        Problem(
            Kind.FIELD,
            plan.place(task.id, "validation"),
            f"{task.id}: planwave will not run `{one_line(command, 60)}`, as {reason}",
            "if it must pass as it stands, give it as `check_command`",
            warning=True,
        )
        for command, reason in doubted_commands(task)[:3]
    ]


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
        result.add(Problem(kind, place, f"{task.id} {cause}", fix, warning, task.id))

    if task.conflict_group:
        result.groups[task.id] = values.read_groups(task.conflict_group)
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
                usable.append(values.without_spaces_in_braces(entry))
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
