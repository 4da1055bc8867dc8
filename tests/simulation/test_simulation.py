"""Random runs keep every promise, and each check fails once its rule is broken on purpose."""

import os
from collections import Counter

import pytest

from planwave.core import clearance, plan_state, recovery, takeover, task_run
from planwave.core.availability import Availability
from planwave.core.gate import Gate
from planwave.core.landing_queue import LandingQueue, Place
from planwave.core.landings import Landings
from planwave.core.log_entries import EntryKind
from planwave.core.machine import RunMachine
from planwave.core.messages import Step
from planwave.core.outbox import Outbox
from planwave.core.retries import Retries
from planwave.core.starts import Starts
from planwave.core.states import MOVES, Outcome, Result, TaskState
from planwave.core.task_run import TaskRun
from planwave.core.values import Retry
from planwave.graph.graph import Graph
from planwave.graph.scheduler import Claims
from planwave.graph.selection import Selection
from planwave.graph.task import Patch, Status

from support.simulation import Simulation, failure_of

RUNS = 100_000 if "PLANWAVE_TEST_STORM" in os.environ else 600
SEEDS = [int(seed)] if (seed := os.environ.get("PLANWAVE_TEST_SEED")) else range(RUNS)


@pytest.mark.parametrize("part", range(4))
def test_random_runs_keep_the_promises(part):
    for each in SEEDS[part::4]:
        if failure := failure_of(each):
            pytest.fail(failure, pytrace=False)


def played(seed):
    simulation = Simulation(seed)
    simulation.play()
    return simulation


def test_a_seed_repeats_its_trace():
    first, second = ([(now, what) for now, what, _ in played(7).trace] for _ in range(2))
    assert first == second and len(first) > 20


def test_the_simulation_makes_every_move_and_meets_every_fault(monkeypatch):
    made, move = set(), TaskRun.move
    monkeypatch.setattr(TaskRun, "move", lambda run, to: (made.add((run.state, to)), move(run, to)))
    seen = sum((played(each).seen for each in range(600)), Counter())
    # These need the user to act at just that moment, so `tests/core` makes sure of them.
    rare = {
        (TaskState.KEPT, TaskState.DONE),
        (TaskState.LANDING, TaskState.ENDING),
        (TaskState.ASKING, TaskState.DONE),
        *((TaskState.FAILED, e) for e in MOVES[TaskState.FAILED]),
    }
    assert made | rare == {(state, to) for state, targets in MOVES.items() for to in targets}
    faults = [
        "killed",
        "repeated",
        "SaveFailed",
        "StopAsked",
        "RateLimited",
        "CheckTree",
        "Cancel",
        "a batch lands",
        "red work waits",
        *map(str, Step),
    ]
    results = set(Result) - {Result.REWRITTEN, Result.WITHDRAWN, Result.OUTAGE, Result.OUTDATED}
    assert all(seen[each] for each in (*faults, *results, EntryKind.TASK_FAILED))


def on_any_tree(self, step, run, _step=Outbox.step, **more):
    _step(self, step, run, **more | {"tree": ""})


def blame_the_task(self, outcome):
    return Outcome(Result.FAILED, outcome.reason)


def blame_at_once(self, places, _blame=Landings._blame):
    return _blame(self, [each._replace(ahead=0) for each in places])


def one_more_retry(self, attempt, outcome, limit, _after=Retries.after):
    return _after(self, attempt, outcome, limit + 1)


@pytest.mark.parametrize(
    ("owner", "name", "bug", "promise"),
    [
        (Outbox, "step", on_any_tree, "--verify did not pass on this tree"),
        (plan_state, "undone", lambda _: Patch(status=Status.COMPLETED), "nothing has landed"),
        (clearance, "clearance", lambda *_: Outcome(), "the plan asks for other work"),
        (
            recovery,
            "can_go_on",
            lambda left, *_: left.attempt.is_under_way,
            "the plan asks for other work",
        ),
        (takeover, "discard", lambda *_: None, "an attempt is never settled"),
        (RunMachine, "_take_over", lambda m, _: setattr(m, "leftovers", None), "paid for twice"),
        (Gate, "passed", lambda _: None, "--verify did not pass on this tree"),
        (RunMachine, "_red", blame_the_task, "blamed for a gate that is red without it"),
        (Selection, "doubt", lambda *_: None, "starts on work that is gone"),
        (Place, "verdict", property(lambda at: at.entry.verdict), "checked on another tree"),
        (Landings, "_split", Landings._failed, "blamed for another's work"),
        (Landings, "_blame", blame_at_once, "blamed for another's work"),
        (RunMachine, "_lose_base", lambda _, run, __: run.base.clear(), "before what it builds on"),
        (LandingQueue, "red_groups", lambda _: [], "the run does not end"),
        (task_run, "handed_on", lambda *_, **__: Retry(), "good work is thrown away"),
        (
            Selection,
            "held",
            lambda selection, task: selection.doubts.get(task.id),
            "a question is paid for again",
        ),
        (Availability, "judged", lambda *given: (given[-1], []), "an outage fails a task"),
        (Claims, "holder", lambda *_: None, "two working tasks overlap"),
        (Graph, "unfinished", lambda *_: [], "starts before its dependencies"),
        (Retries, "after", one_more_retry, "a retry too many"),
        (Starts, "_over_budget", lambda starts: bool(starts.halted), "past the budget"),
        (RunMachine, "_finish_if_over", lambda *_, **__: None, "the run does not end"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, owner, name, bug, promise):
    monkeypatch.setattr(owner, name, bug)
    assert any(promise in failure_of(each) for each in range(2000))
