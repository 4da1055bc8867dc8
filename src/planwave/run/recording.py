"""What a run writes into the plan when an attempt ends."""

from planwave.core.values import Attempt, AttemptState
from planwave.graph.task import Patch, Status
from planwave.graph.text import counted, one_line
from planwave.plans.autolab import without_placeholders
from planwave.plans.base import RUN_NOTE
from planwave.run.context import Context

_MAX_LISTED_FILES = 500


def record_completed(context: Context, attempt: Attempt) -> None:
    def written() -> None:
        attempt.state, attempt.error, attempt.marked = AttemptState.COMPLETED, "", False
        context.journal.save(attempt)

    work = attempt.work
    notes, files = list(work.notes), work.files[:_MAX_LISTED_FILES]
    if len(files) < len(work.files):
        notes.append(f"{len(work.files) - len(files)} more files changed than are listed")
    log = " ".join([work.log, *(f"({note})" for note in notes)])
    patch = Patch(status=Status.COMPLETED, files=tuple(files), log_entry=_entry(context, log))
    context.keeper.end(attempt.task, patch, written)


def record_failed(context: Context, attempt: Attempt, attempts: int) -> None:
    log = f"{RUN_NOTE}failed after {counted(attempts, 'attempt')}: {one_line(attempt.error, 1000)}"
    patch = Patch(status=Status.PENDING, failed=True, log_entry=_entry(context, log))
    context.keeper.end(attempt.task, patch, lambda: unmark(context, attempt))


def record_undone(context: Context, attempt: Attempt) -> None:
    patch = Patch(status=Status.PENDING, shelved=attempt.shelved or None)
    context.keeper.end(attempt.task, patch, lambda: unmark(context, attempt))


def unmark(context: Context, attempt: Attempt) -> None:
    """One that has not ended is still its own thread's to save."""
    if attempt.ended is not None:
        attempt.marked = False
        context.journal.save(attempt)


def _entry(context: Context, text: str) -> str:
    return without_placeholders(one_line(text)) if context.ready.autolab else text
