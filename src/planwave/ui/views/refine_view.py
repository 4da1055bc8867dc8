"""Shows a proposal of `refine`: what it adds to each task, and what the plan gains by it."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from planwave.graph.task import Task
from planwave.graph.text import counted, one_line
from planwave.plans.checks import checks_of
from planwave.plans.preflight import Preflight
from planwave.plans.proposal import is_open
from planwave.run.preflight import Readiness
from planwave.run.refining import Refinement
from planwave.ui.output import Output
from planwave.ui.views.parallelism_view import parallelism_of
from planwave.ui.views.preflight_view import waves_of


class _Figures(NamedTuple):
    speedup: float
    steps: int
    checked: int
    tasks: int


def refinement_json(ready: Readiness, found: Refinement) -> dict[str, Any]:
    return {
        "tasks": [{"id": new.id, **_additions(old, new)} for old, new in found.changed()],
        "left_out": found.left_out,
        "jobs": ready.slots,
        "before": _figures(ready, found.before)._asdict(),
        "after": _figures(ready, found.after)._asdict(),
    }


def show_refinement(ready: Readiness, found: Refinement, out: Output) -> None:
    """Paths and commands are never cut short, since the user is to judge them."""
    for old, new in found.changed():
        added = _additions(old, new)
        out.line(f"  {one_line(new.subject, 100)}", lead=str(new.id))
        if "depends_on" in added:
            out.line(f"  waits for  {_ids(new)} (was {_ids(old)})")
        if "touches" in added:
            out.line(f"  touches    {', '.join(added['touches'])}")
        if "check_command" in added:
            out.line(f"  check      {new.check_command}".replace("\n", f"\n{'':13}"))
    if found.left_out:
        out.line(lead="Left out of the proposal")
        out.line("\n".join(f"  {each}" for each in found.left_out))
    if found.changed():
        old_figures, new_figures = (_figures(ready, each) for each in (found.before, found.after))
        speeds = [
            f"{e.speedup:.1f}x ({counted(e.steps, 'step')})" for e in (old_figures, new_figures)
        ]
        checks = [f"{each.checked} of {each.tasks}" for each in (old_figures, new_figures)]
        out.line()
        out.line(" -> ".join(speeds), lead=f"Best speed-up at -j {ready.slots}: ")
        out.line(" -> ".join(checks), lead="Tasks with a check: ")


def _additions(old: Task, new: Task) -> dict[str, Any]:
    keys = ("depends_on", "touches", "check_command")
    return {key: getattr(new, key) for key in keys if getattr(new, key) != getattr(old, key)}


def _ids(task: Task) -> str:
    return ", ".join(map(str, task.depends_on)) or "nothing"


def _figures(ready: Readiness, checked: Preflight) -> _Figures:
    ready = replace(ready, checked=checked)
    found = parallelism_of(ready, waves_of(ready))
    tasks = [task for task in checked.graph if is_open(task)]
    with_check = sum(bool(checks_of(task).commands) for task in tasks)
    return _Figures(found.speedup(found.steps), found.steps, with_check, len(tasks))
