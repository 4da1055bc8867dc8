"""Shows a preflight: its problems, the waves, and how each task will be validated."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from planwave.graph.scheduler import planned_waves
from planwave.graph.task import Task, TaskId
from planwave.graph.text import counted, listed, one_line
from planwave.plans.checks import Validation, checks_of
from planwave.plans.problems import Kind, Problem, errors
from planwave.run.readiness import Readiness
from planwave.ui.output import Output

_KINDS = list(Kind)


def waves_of(ready: Readiness) -> list[list[TaskId]]:
    return planned_waves(ready.checked.jobs(in_place=ready.in_place)) if ready.checked else []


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
        "tasks": tasks,
        "waves": waves_of(ready),
        "problems": [problem.to_json() for problem in _in_order(ready.problems)],
    }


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
