"""What a run says about itself. The journal keeps each event, and every view is built on them."""

import time
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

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
    time: float = field(default_factory=time.time)
