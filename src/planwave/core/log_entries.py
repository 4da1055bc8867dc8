"""What a run says about itself. The journal keeps each entry, and every view is built on them."""

from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from planwave.core.values import DIFF_FILE, Attempt
from planwave.graph.task import TaskId


class EntryKind(StrEnum):
    RUN_STARTED = "run_started"
    ATTEMPT_STARTED = "attempt_started"
    PHASE = "phase"
    """An attempt has moved on to its setup, agent, check, review, verify, landing or commit."""
    ATTEMPT_FAILED = "attempt_failed"
    """The task will be tried again."""
    TASK_COMPLETED = "task_completed"
    TASK_FAILED = "task_failed"
    TASK_LEFT = "task_left"
    """The attempt ended with the task neither complete nor failed, as on Ctrl-C."""
    NEEDS_YOU = "needs_you"
    """Only `--notify` is given these."""
    PAUSED = "paused"
    NOTE = "note"
    WARNING = "warning"
    RUN_ENDED = "run_ended"


class LogEntry(Struct, frozen=True):
    kind: EntryKind
    message: str
    task: TaskId | None = None
    attempt: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    time: float = 0
    """Filled in when it is logged."""


def phase_entry(attempt: Attempt, name: str, message: str = "") -> LogEntry:
    """Return the entry that says what an attempt is doing now."""
    return LogEntry(EntryKind.PHASE, message or name, attempt.task, attempt.number, {"phase": name})


def attempt_entry(kind: EntryKind, attempt: Attempt, message: str, **details: object) -> LogEntry:
    """Return the entry for the start or the end of an attempt, with what views show of it."""
    details["folder"] = attempt.folder
    if attempt.ended is not None:
        details["seconds"] = round(attempt.ended - attempt.started, 3)
        details["cost_usd"] = attempt.work.usage.cost_usd
        details["files"] = attempt.work.files[:200]
        details["in_place"] = attempt.in_place
    if kind is EntryKind.TASK_COMPLETED:
        details["evidence"] = attempt.grounds.evidence
    if attempt.error_log:
        details["log"] = f"{attempt.folder}/{attempt.error_log}"
    if attempt.error and attempt.work.changes:
        details["diff"] = f"{attempt.folder}/{DIFF_FILE}"
    return LogEntry(kind, message, attempt.task, attempt.number, details)
