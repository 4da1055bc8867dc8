"""What `check` says about how parallel a plan can be."""

from typing import Any

from planwave.graph.parallelism import Bottleneck, Edge, Parallelism, analyse
from planwave.graph.task import TaskId
from planwave.graph.text import arrows, counted, listed
from planwave.graph.waiting import Cause, group_of
from planwave.run.preflight import Readiness
from planwave.ui.output import Output


def parallelism_of(ready: Readiness, waves: list[list[TaskId]]) -> Parallelism:
    assert ready.checked is not None
    return analyse(ready.checked.jobs(in_place=ready.in_place), ready.slots, waves)


def parallelism_json(found: Parallelism) -> dict[str, Any]:
    bottleneck = None
    if worst := found.bottleneck:
        cause, name, _ = _described(worst)
        bottleneck = {
            "cause": cause,
            "tasks": worst.tasks,
            "on": name,
            "steps": worst.steps,
            "speedup": found.speedup(worst.steps),
        }
    return {
        "jobs": found.slots,
        "steps": found.steps,
        "speedup": found.speedup(found.steps),
        "critical_path": found.critical_path,
        "bottleneck": bottleneck,
    }


def show_parallelism(found: Parallelism, out: Output) -> None:
    if found.tasks < 2:
        return

    def speed(steps: int) -> str:
        return f"{found.speedup(steps):.1f}x ({counted(steps, 'step')})"

    out.line(lead="Parallelism, if every task takes one step")
    path = found.critical_path
    chain = f"{arrows(path)} ({len(path)} tasks)" if len(path) > 1 else "none: no task waits"
    out.line(f"  critical path  {chain}")
    wider = ""
    if found.unlimited_steps < found.steps:
        wider = f", and {speed(found.unlimited_steps)} at -j {found.widest}"
    out.line(f"  best speed-up  {speed(found.steps)} at -j {found.slots}{wider}")
    if worst := found.bottleneck:
        out.line(f"  costs most     {_described(worst)[2]}; without that, {speed(worst.steps)}")


def _described(worst: Bottleneck) -> tuple[Cause, object, str]:
    """Its kind; the task, path or group that it is about; and both in words."""
    constraint, who = worst.constraint, listed(worst.tasks, 4)
    if isinstance(constraint, Edge):
        return Cause.DEPENDENCY, constraint.blocker, f"{who} depends on {constraint.blocker}"
    if group := group_of(constraint.claim):
        return Cause.CONFLICT_GROUP, group, f"the conflict group {group} of {who}"
    namespace, path = constraint.claim
    if namespace == "path":
        return Cause.OVERLAP, path, f"the overlap on {path}, touched by {who}"
    return Cause.OVERLAP, None, f"{who} must run alone in place, for want of `touches`"
