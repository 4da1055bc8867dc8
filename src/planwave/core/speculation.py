"""Rules for attempts that build on work which is still in the landing queue."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from planwave.core import takeover
from planwave.core.outbox import Outbox
from planwave.core.retries import closed
from planwave.core.states import STOPPED, Outcome, Result, TaskState
from planwave.core.task_run import BUILDS_ON, TaskRun
from planwave.core.values import AttemptState, Fault
from planwave.graph.graph import dependents_of, reachable
from planwave.graph.selection import Selection
from planwave.graph.task import TaskId

_OWN_ENDINGS = (Result.PASSED, Result.FAILED, Result.CONFLICT, Result.STOPPED, Result.HELD)
"""The endings of a step that count for nothing once the work under it has left the queue."""


def without_base(base: TaskRun, outcome: Outcome) -> Outcome:
    """Return how work ends that builds on an attempt which has just ended like this."""
    if closed(base.current, outcome, 0).state is not AttemptState.WORKED:
        return Outcome(Result.OUTDATED, _thrown_out(base.task.id))
    if outcome.result in (Result.RED, Result.STOPPED):
        return outcome  # so that both go on at the same time
    return Outcome(Result.HELD, f"{BUILDS_ON} {base.task.id}, which has not landed; mend that")


def overruled(run: TaskRun, outcome: Outcome) -> Outcome:
    """Return what the end of a step means for an attempt that may have lost its base."""
    return run.base_lost if run.base_lost and outcome.result in _OWN_ENDINGS else outcome


def as_counted(run: TaskRun, *, is_open: bool, stopping: bool) -> Outcome | None:
    """Return how an attempt has ended, or None while the fate of its base `is_open`."""
    ending, lost = run.ending, run.base_lost
    if ending.result not in (Result.FAILED, Result.CONFLICT, Result.ASKED):
        return ending
    if lost and (lost.result is Result.OUTDATED or ending.result is not Result.ASKED):
        return lost
    if is_open and stopping:
        return ending if ending.result is Result.ASKED else STOPPED
    return None if is_open and not lost else ending


def discard_outdated(run: TaskRun, runs: Mapping[TaskId, TaskRun], out: Outbox) -> None:
    """Have kept work done again if a task that it was built on has been done again since."""
    if not ((left := run.leftover) and left.attempt.is_under_way):
        return
    bases = ((runs[key], folder) for key, folder in left.attempt.built_on if key in runs)
    worked = ((e.attempt, folder) for e, folder in bases if e.attempt and not e.attempt.accepted)
    redone = [attempt.task for attempt, folder in worked if attempt.folder != folder]
    if redone := [*left.redone, *redone]:
        attempt = replace(left.attempt, fault=Fault.BLOCKER, error=_thrown_out(redone[0]))
        run.leftover = replace(left, attempt=attempt)
        takeover.discard(run, out)
        run.attempt = run.leftover.attempt if run.ended else run.attempt


def has_hope(group: Sequence[TaskId], selection: Selection, runs: Mapping[TaskId, TaskRun]) -> bool:
    """Whether a task that depends on the group is neither done, nor failed or behind a failure."""
    dependents = dependents_of(
        {e.id: selection.waits_for(e) for e in selection.graph if not e.done}
    )
    failed = [key for key, run in runs.items() if run.state is TaskState.FAILED]
    hopeless = {*group, *reachable(lambda each: dependents.get(each, ()), failed)}
    others = (each for member in group for each in dependents.get(member, ()))
    return any(
        e not in hopeless and not selection.holds_nothing_up(selection.graph[e]) for e in others
    )


def _thrown_out(task_id: TaskId) -> str:
    return f"it built on work of {task_id} that was thrown out"
