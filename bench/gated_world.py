"""Drives the state machine through a plan in which agents and the gate take time, and may fail."""

import math
import random
from collections import Counter
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from bench_simulation import SIGMA, SLOTS
from msgspec.structs import replace
from rehearsal import rehearse

from planwave.core import messages as m
from planwave.core.machine import RunMachine
from planwave.core.plan_state import PlanView
from planwave.core.states import STOPPED, Outcome, Result
from planwave.core.task_run import Policy
from planwave.core.values import Attempt, Change, Fault
from planwave.graph.graph import Graph
from planwave.graph.selection import Footprint, Selection
from planwave.graph.task import Task, TaskId

MEDIAN_SECONDS = 600
GATE = 0.3 * MEDIAN_SECONDS * math.exp(SIGMA**2 / 2)
FAILING = 0.1


class Draw(NamedTuple):
    seconds: dict[TaskId, float]
    """What each attempt at a task takes. One that was stopped takes as long again."""
    failures: dict[TaskId, int]
    """How many of a task's attempts break the gate before one is right."""

    @classmethod
    def of(cls, graph: Graph, dice: random.Random) -> "Draw":
        seconds = {task.id: MEDIAN_SECONDS * dice.lognormvariate(0, SIGMA) for task in graph}
        failures = {t.id: next(n for n in count() if dice.random() >= FAILING) for t in graph}
        return cls(seconds, failures)


def oracle(graph: Graph, draw: Draw) -> float:
    """Return the makespan if each result were known as its agent ends, and one last gate ran."""

    def seconds(task: TaskId) -> float:
        return draw.seconds[task] * (1 + draw.failures[task])

    return rehearse(_view(graph), Policy(SLOTS), seconds) + GATE


def _view(graph: Graph) -> PlanView:
    tasks = [Task(task.id, "", depends_on=task.depends_on) for task in graph]
    footprints = dict.fromkeys(graph.tasks, Footprint((), inferred=False))
    return PlanView(Selection(Graph(tasks), list(graph.tasks), footprints=footprints))


class GatedWorld:
    def __init__(self, graph: Graph, draw: Draw, *, speculate: bool) -> None:
        policy = Policy(SLOTS, retries=99, verify=True, speculate=speculate, poll_seconds=1e9)
        self._machine, self._draw = RunMachine(policy, _view(graph)), draw
        self._due: list[tuple[float, int, m.Event]] = [(0, 0, m.Tick())]
        self._order, self._now = count(1), 0.0
        self._failed: Counter[TaskId] = Counter()
        self._agents: dict[str, tuple[m.RunStep, float, float]] = {}
        """For each attempt, its step and when its agent began and ended."""
        self.worked = self.wasted = 0.0

    def play(self) -> float:
        """Return the makespan, and add up the agents' time."""
        while True:
            self._now, _, event = heappop(self._due)
            for each in self._machine.handle(event, self._now):
                if isinstance(each, m.Finish):
                    self._add_up()
                    return self._now
                self._perform(each.then if isinstance(each, m.Save) else each)

    def _add_up(self) -> None:
        for run in self._machine.tasks.values():
            assert run.state.name == "DONE"
            for folder, attempt in run.ended.items():
                _, began, ended = self._agents[folder]
                self.worked += ended - began
                self.wasted += (ended - began) * (attempt.fault is Fault.BLOCKER)
                if attempt.fault is Fault.GATE:
                    self._failed[attempt.task] -= 1
        assert not any(self._failed.values()), "an innocent task was blamed"

    def _perform(self, command: object) -> None:
        if isinstance(command, m.WakeAt):
            self._after(command.time - self._now, m.Tick())
        elif isinstance(command, m.VerifyTree):
            self._after(GATE, m.StepEnded(command.ticket, Outcome()))
        elif isinstance(command, m.SyncPlan):
            graph = self._machine.plan.view.selection.graph
            written = {k: graph[k]._replace(status=p.status) for k, p in command.patches.items()}
            self._after(0, m.PlanSynced(command.ticket, written={**written}, started=True))
        elif isinstance(command, m.Cancel):
            step, began, ended = self._agents[command.attempt.folder]
            self._agents[command.attempt.folder] = step, began, min(ended, self._now)
            self._after(0, m.StepEnded(step.ticket, STOPPED))
        elif isinstance(command, m.RunStep):
            self._step(command)

    def _step(self, command: m.RunStep) -> None:
        attempt, seconds, outcome = command.attempt, 0.0, Outcome()
        if command.step is m.Step.WORK:
            seconds = self._draw.seconds[attempt.task]
            self._agents[attempt.folder] = command, self._now, self._now + seconds
            changes = [Change(str(attempt.task), None, None)]
            attempt = replace(attempt, work=replace(attempt.work, changes=changes, started=True))
        elif command.step is m.Step.VERIFY:
            seconds, outcome = GATE, Outcome(tree="tree", gate_passed=True)
            if any(map(self._is_wrong, command.batch)):
                seconds += GATE * command.blame
                outcome = Outcome(Result.FAILED, fault=Fault.GATE, gate_passed=command.blame)
                self._failed[attempt.task] += command.alone
        self._after(seconds, m.StepEnded(command.ticket, outcome, (attempt,)))

    def _is_wrong(self, attempt: Attempt) -> bool:
        return self._failed[attempt.task] < self._draw.failures[attempt.task]

    def _after(self, seconds: float, event: m.Event) -> None:
        heappush(self._due, (self._now + seconds, next(self._order), event))
