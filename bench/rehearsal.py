"""Drives the machine through a run in which every step passes, to show how a plan would go."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from planwave.core.machine import RunMachine
from planwave.core.messages import Event, PlanSynced, RunStep, Save, Step, StepEnded, SyncPlan, Tick
from planwave.core.plan_state import PlanView
from planwave.core.states import Outcome
from planwave.core.task_run import Policy
from planwave.graph.task import Status, TaskId


def rehearse(view: PlanView, policy: Policy, seconds: Callable[[TaskId], float]) -> float:
    """Return how long the run takes if only agents take time."""
    machine, graph, order = RunMachine(policy, view), view.selection.graph, count()
    due: list[tuple[float, int, Event]] = [(0, next(order), Tick())]
    now = 0.0
    while due:
        now, _, event = heappop(due)
        for each in machine.handle(event, now):
            command = each.then if isinstance(each, Save) else each
            if isinstance(command, RunStep):
                later = now + (seconds(command.task.id) if command.step is Step.WORK else 0)
                heappush(due, (later, next(order), StepEnded(command.ticket, Outcome())))
            elif isinstance(command, SyncPlan):
                done = {
                    key: graph[key]._replace(status=Status.COMPLETED) for key in command.patches
                }
                synced = PlanSynced(command.ticket, written={**done}, started=True)
                heappush(due, (now, next(order), synced))
    return now
