"""Rules for attempts that build on work which is still in the landing queue."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from planwave.core import takeover
from planwave.core.outbox import Outbox
from planwave.core.retries import closed
from planwave.core.states import Outcome, Result, TaskState
from planwave.core.task_run import TaskRun
from planwave.core.values import AttemptState, Fault
from planwave.graph.selection import Selection
from planwave.graph.task import TaskId

_OWN_ENDINGS = (Result.PASSED, Result.FAILED, Result.CONFLICT, Result.STOPPED, Result.HELD)
"""The endings of a step that count for nothing once the work under it is thrown out."""


def without_base(base: TaskRun, outcome: Outcome) -> Outcome:
    """Return how work ends that builds on an attempt which has just ended like this."""
    if closed(base.current, outcome, 0).state is not AttemptState.WORKED:
        return Outcome(Result.OUTDATED, _thrown_out(base.task.id))
    if outcome.result in (Result.RED, Result.STOPPED):
        return outcome  # so that both go on at the same time
    return Outcome(Result.HELD, f"it builds on {base.task.id}, which has not landed; mend that")


def overruled(run: TaskRun, outcome: Outcome) -> Outcome:
    """Return what the end of a step means for an attempt that may have lost its base."""
    if (lost := run.base_lost) is None:
        return outcome
    if lost.result is Result.OUTDATED or run.state is TaskState.CHECKING:
        return lost if outcome.result in _OWN_ENDINGS else outcome
    return lost if outcome.passed else outcome


def discard_outdated(run: TaskRun, runs: Mapping[TaskId, TaskRun], out: Outbox) -> None:
    """Have kept work done again if a task that it was built on has been done again since."""
    left = run.leftover
    for task_id, folder in left.attempt.built_on if left and left.attempt.is_under_way else ():
        base = runs.get(task_id)
        if left and base and base.attempt and base.attempt.folder != folder:
            attempt = replace(left.attempt, fault=Fault.BLOCKER, error=_thrown_out(task_id))
            run.leftover = replace(left, attempt=attempt)
            takeover.discard(run, out)
            run.attempt = run.leftover.attempt if run.ended else run.attempt
            return


def has_hope(group: Sequence[TaskId], selection: Selection, runs: Mapping[TaskId, TaskRun]) -> bool:
    """Whether a task that depends on the group is neither done, nor failed or behind a failure."""
    dependents: dict[TaskId, list[TaskId]] = {}
    for task in selection.graph:
        for blocker in () if task.done else selection.waits_for(task):
            dependents.setdefault(blocker, []).append(task.id)
    hopeless = set(group)
    stack = [key for key, run in runs.items() if run.state is TaskState.FAILED]
    while stack:
        hopeless.add(failed := stack.pop())
        stack += dependents.pop(failed, ())
    others = (each for member in group for each in dependents.get(member, ()))
    return any(
        e not in hopeless and not selection.holds_nothing_up(selection.graph[e]) for e in others
    )


def _thrown_out(task_id: TaskId) -> str:
    return f"it built on work of {task_id} that was thrown out"
