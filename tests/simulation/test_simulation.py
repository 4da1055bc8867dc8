"""Random runs keep every promise, and each check fails once its rule is broken on purpose."""

import os

import pytest
from msgspec.structs import replace

from planwave.core import clearance, plan_state, recovery, takeover, task_run
from planwave.core.availability import Availability
from planwave.core.endings import Endings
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
from planwave.core.values import AttemptResult, Retry
from planwave.graph.graph import Graph
from planwave.graph.scheduler import Claims
from planwave.graph.selection import Selection
from planwave.graph.task import Patch, Status

from support.simulation import Simulation, failure_of

RUNS = 100_000 if "PLANWAVE_TEST_STORM" in os.environ else 600
RARE = [112, 216, 262, 610, 1621]
"""The first seeds to catch those planted bugs that few seeds do."""
SEEDS = [int(seed)] if (seed := os.environ.get("PLANWAVE_TEST_SEED")) else [*RARE, *range(RUNS)]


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
    # These need the user to act at just that moment, so `tests/core` makes sure of them.
    rare = {
        (TaskState.KEPT, TaskState.DONE),
        (TaskState.LANDING, TaskState.ENDING),
        (TaskState.ASKING, TaskState.DONE),
        *((TaskState.FAILED, e) for e in MOVES[TaskState.FAILED]),
    }
    moves = {(state, to) for state, targets in MOVES.items() for to in targets}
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
        "work lands in place",
        *map(str, Step),
    ]
    results = set(Result) - {Result.REWRITTEN, Result.WITHDRAWN, Result.OUTAGE, Result.OUTDATED}
    unseen = {*(moves - rare), *faults, *results, EntryKind.TASK_FAILED}
    for each in range(600):
        unseen -= {*played(each).seen.elements(), *made}
        if not unseen:
            break
    assert not unseen
    assert made | rare == moves


def on_any_tree(self, step, run, _step=Outbox.step, **more):
    _step(self, step, run, **more | {"tree": ""})


def blame_the_task(self, outcome):
    return Outcome(Result.FAILED, outcome.reason)


def blame_at_once(self, places, _blame=Landings._blame):
    return _blame(self, [each._replace(ahead=0) for each in places])


def one_more_retry(self, attempt, outcome, limit, _after=Retries.after):
    return _after(self, attempt, outcome, limit + 1)


def ignore_feedback(run, left, *more, _take_over=takeover.take_over):
    return _take_over(run, replace(left, has_feedback=False), *more)


def never_wait_for_the_gate(self, moment, now, _ensure_run=Gate.ensure_run):
    return _ensure_run(self, moment, now) or moment == "start"


def rest_in_the_queue(self, working, now):
    return [each for each in working if each in self.queue.entries]


def stack_in_place(self, *, stacks, _init=LandingQueue.__init__):
    _init(self, stacks=True)


def claim_no_tree(self, task, *, in_place, waits_for, _job=Selection.job):
    return _job(self, task, in_place=False, waits_for=waits_for)


def go_on_anywhere(left, task, in_place, on_workers, _can_go_on=recovery.can_go_on):
    return _can_go_on(left, task, left.attempt.in_place, on_workers)


def forget_edits_in_place(self, *given, _begin=TaskRun.begin):
    _begin(self, *given)
    if self.attempt.in_place:
        self.attempt = replace(self.attempt, work=AttemptResult())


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
        (takeover, "take_over", ignore_feedback, "no agent reads the user's feedback"),
        (takeover, "discard", lambda *_: None, "an attempt is never settled"),
        (RunMachine, "_take_over", lambda m, _: setattr(m, "leftovers", None), "paid for twice"),
        (Gate, "passed", lambda _: None, "--verify did not pass on this tree"),
        (RunMachine, "_red", blame_the_task, "blamed for a gate that is red without it"),
        (Selection, "doubt", lambda *_: None, "starts on work that is gone"),
        (Place, "verdict", property(lambda at: at.entry.verdict), "checked on another tree"),
        (Landings, "_split", Landings._failed, "blamed for another's work"),
        (Landings, "_blame", blame_at_once, "blamed for another's work"),
        (Endings, "_lose_base", lambda _, run, __: run.base.clear(), "before what it builds on"),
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
        (Gate, "ensure_run", never_wait_for_the_gate, "the gate shares the tree"),
        (Landings, "giving_up_slots", rest_in_the_queue, "in place gives up its slot"),
        (LandingQueue, "__init__", stack_in_place, "in place is put on top of other work"),
        (Selection, "job", claim_no_tree, "a task without paths shares the tree"),
        (recovery, "can_go_on", go_on_anywhere, "looked for in the wrong tree"),
        (TaskRun, "begin", forget_edits_in_place, "edits in place are nobody's"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, owner, name, bug, promise):
    monkeypatch.setattr(owner, name, bug)
    assert any(promise in failure_of(each) for each in [*RARE, *range(2000)])
