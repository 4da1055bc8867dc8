"""Decides what becomes of the attempts that earlier runs left behind."""

from msgspec import Struct
from msgspec.structs import replace

from planwave.core.values import Attempt, AttemptState, fingerprint
from planwave.graph.task import Task, TaskId


class Leftover(Struct, frozen=True):
    """An earlier run's attempt, with what git says of its change now."""

    attempt: Attempt
    restorable: bool = False
    """Whether the change can still be put into a workspace, or in place, is still there."""
    in_tree: bool = False
    """For one that landed, whether the user has kept the change."""
    is_latest: bool = True
    """Whether it is its task's latest attempt."""
    redone: tuple[TaskId, ...] = ()
    """The tasks that it was built on, and whose agents have worked again since."""
    has_feedback: bool = False
    """Whether the user has asked with `redo` for its work to be changed."""


def taken_over(leftover: Leftover, task: Task | None, now: float) -> Attempt:
    """Return the attempt as this run finds it: `LANDED` only if its task can count as complete."""
    attempt = leftover.attempt
    if attempt.state is AttemptState.LANDED:
        rewritten = task and not task.done and fingerprint(task) != attempt.fingerprint
        if leftover.in_tree and not rewritten:
            return replace(attempt, ended=attempt.ended or now)
        attempt = replace(attempt, state=AttemptState.WORKED)
    if attempt.state is AttemptState.RUNNING and not attempt.job:
        attempt = replace(attempt, state=AttemptState.ABANDONED)
    if attempt.ended is None:
        attempt = replace(attempt, ended=now, error="interrupted", marked=True)
    if task and task.done and not attempt.launched:  # then the tick is a person's, and stands
        attempt = replace(attempt, marked=False)
    return attempt


def can_go_on(leftover: Leftover, task: Task, in_place: bool, on_workers: bool) -> bool:
    """Whether an attempt is under way, and can be resumed for the task as it stands."""
    attempt = leftover.attempt
    if not attempt.is_under_way:
        return False
    same = attempt.fingerprint == fingerprint(task) and attempt.in_place == in_place
    return same and (on_workers if attempt.state is AttemptState.RUNNING else leftover.restorable)
