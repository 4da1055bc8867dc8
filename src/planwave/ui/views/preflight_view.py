"""Shows a preflight: its problems, the waves, and how each task will be validated."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from planwave.core.machine import RunMachine
from planwave.core.plan_state import PlanView
from planwave.core.task_run import Policy
from planwave.graph.graph import chain_lengths
from planwave.graph.problems import Kind, Problem, errors
from planwave.graph.task import Task, TaskId
from planwave.graph.text import counted, listed, one_line
from planwave.plans.checks import Validation, checks_of
from planwave.plans.preflight import Preflight
from planwave.run.preflight import Readiness
from planwave.ui.output import Output

_KINDS = list(Kind)


def waves_of(ready: Readiness, slots: int | None = None) -> list[list[TaskId]]:
    """Return the waves of a run. A faulty plan has those of the tasks that could run."""
    if ready.checked is None:
        return []
    view = ready.view(ready.checked)
    view.selection.faults = {}
    policy = Policy(slots or len(view.selection.selected), in_place=ready.in_place)
    return RunMachine(policy, PlanView(view.selection)).planned_waves()


def validation_of(ready: Readiness, task: Task) -> Validation:
    checks = checks_of(task)
    reviewing = ready.settings.review or ready.settings.review_command
    reviewed = reviewing and not checks.commands and not task.run_command
    return Validation.REVIEWED if reviewed else checks.level


def preflight_json(ready: Readiness) -> dict[str, Any]:
    tasks = []
    if checked := ready.checked:
        for task in map(checked.plan.graph.view, checked.selected):
            footprint = checked.footprints[task.id]
            further = {
                "paths": footprint.paths,
                "inferred": footprint.inferred,
                "checks": checks_of(task).commands,
                "validation_level": validation_of(ready, task),
            }
            tasks.append(task.to_json() | further)
    return {
        "ok": ready.ok,
        "format": checked.plan.format if checked else None,
        "tasks": tasks,
        "waves": waves_of(ready),
        "problems": [problem.to_json() for problem in _in_order(ready.problems)],
    }


def show_format(ready: Readiness, out: Output) -> None:
    """Say how the file was read, unless it is planwave's own and states its order."""
    if ready.checked is None or not (plan := ready.checked.plan).implies_order or not plan.graph:
        return
    tasks = list(plan.graph)
    kinds = {
        "optional": sum(task.optional for task in tasks),
        "for a person": sum(task.manual for task in tasks),
    }
    edges = {task.id: task.depends_on for task in tasks if not task.shelved}
    in_sequence = max(chain_lengths(edges).values(), default=0) == len(edges)
    parts = [
        counted(len(tasks), "task"),
        f"{sum(task.done for task in tasks)} done",
        *(f"{count} {kind}" for kind, count in kinds.items() if count),
        "in sequence" if in_sequence else "some side by side",
    ]
    out.line(", ".join(parts), lead=f"{plan.format_title}: ")


def show_not_for_agents(checked: Preflight, out: Output) -> None:
    """The unfinished tasks and steps that no wave holds because of what they are."""
    tasks = [checked.plan.graph[each] for each in checked.selected]
    people = [f"{t.id}  {one_line(t.subject)}" for t in tasks if t.manual and not t.done]
    people += [f"{t.id}  after it is done: {step}" for t in tasks for step in t.manual_steps]
    if people:
        out.line(lead="For a person")
        out.line("\n".join(f"  {each}" for each in people))
    if stops := [task.id for task in tasks if not task.done and checked.needs_person(task)]:
        how = "leaves open" if checked.choices.skip_manual else "stops at"
        out.line(f"  A run {how} {listed(stops)}.")
    if optional := [task.id for task in tasks if checked.is_left_out(task)]:
        out.line(
            f"{listed(optional)}; --with-optional runs those too", lead="Left out as optional: "
        )


def show_problems(problems: Iterable[Problem], out: Output) -> None:
    """Grouped by kind. A fix that several problems in a row share is given once, after them."""
    for (warning, kind), group in groupby(_in_order(problems), lambda p: (p.warning, p.kind)):
        lead, colour = ("warning: ", "yellow") if warning else ("error: ", "red")
        out.line(kind, lead=lead, colour=colour)
        for fix, sharing in groupby(group, lambda problem: problem.fix):
            for problem in sharing:
                out.line(f"  {problem.place}: {one_line(problem.cause)}")
            out.line(f"    fix: {fix}")
        out.line()


def show_failure(ready: Readiness, out: Output) -> None:
    show_problems(ready.problems, out)
    out.line(f"Preflight failed with {counted(len(errors(ready.problems)), 'error')}.")


def show_waves(ready: Readiness, waves: list[list[TaskId]], out: Output) -> None:
    assert ready.checked is not None
    for number, wave in enumerate(waves, 1):
        out.line(lead=f"Wave {number}")
        width = max(len(str(each)) for each in wave)
        for task in map(ready.checked.plan.graph.__getitem__, wave):
            out.line(f"  {task.id!s:{width}}  {one_line(task.subject)}")
            footprint = ready.checked.footprints[task.id]
            if footprint.inferred:
                out.line(f"  {'':{width}}    inferred: {listed(footprint.paths, 5) or 'no path'}")
            out.line(f"  {'':{width}}    {_how_validated(ready, task)}")


def _how_validated(ready: Readiness, task: Task) -> str:
    level = validation_of(ready, task)
    if level is Validation.VERIFIED:
        commands = (one_line(each.replace("\n", "; ")) for each in checks_of(task).commands)
        return f"verified by {', '.join(f'`{command}`' for command in commands)}"
    return {
        Validation.REVIEWED: "reviewed by a second agent",
        Validation.REPORTED: "reported: the validation is prose, so the agent's word counts",
        Validation.NONE: "none: there is no validation that planwave can run",
    }[level]


def _in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: (problem.warning, _KINDS.index(problem.kind)))
