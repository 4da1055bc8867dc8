"""What the steps of an attempt use on the machine that they run on: the user's, or a worker."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from planwave.attempt.judge import Judge
from planwave.attempt.spec import Report
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.rate_limits import RateLimits
from planwave.core.values import Change
from planwave.graph.task import TaskId
from planwave.settings import Settings
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout
from planwave.system.watchdog import Watchdog
from planwave.workspace.checkout import Snapshot
from planwave.workspace.environment import Environment
from planwave.workspace.project import Project

if TYPE_CHECKING:
    from planwave.attempt.sandbox import Sandbox


class RunLog:
    """Stamps log entries with the time, and hands them on one at a time."""

    def __init__(self, sink: Callable[[LogEntry], None]) -> None:
        self._sink = sink
        self._lock = threading.RLock()
        self._warned: set[str] = set()

    def tell(self, entry: LogEntry) -> None:
        with self._lock:
            self._sink(replace(entry, time=time.time()))

    def note(self, message: str) -> None:
        self.tell(LogEntry(EntryKind.NOTE, message))

    def alert(self, message: str) -> None:
        self.tell(LogEntry(EntryKind.WARNING, message))

    def warn(self, message: str) -> None:
        """Give an alert, but only once."""
        if message not in self._warned:
            self._warned.add(message)
            self.alert(message)


class Services(Struct, frozen=True):
    settings: Settings
    layout: Layout
    stop: Stop
    project: Project
    environment: Environment
    judge: Judge
    rate_limits: RateLimits
    variables: dict[str, str]
    """What every command is told about the run."""
    log: RunLog
    snapshot: Callable[[], Snapshot]
    """Returns the tree that an attempt starts from."""
    watchdog: Watchdog
    sandbox: "Sandbox | None"
    reported_in_plan: Callable[[TaskId], Report] = lambda _: Report()
    end_claims: Callable[[Path], None] = lambda _: None
    """Gives up the tasks that were claimed from inside the attempt with this task file."""
    passed_on: dict[str, tuple[str, list[Change]]] = field(default_factory=dict)
    """Where each check last passed, by its `check_key`: a tree, and the changes on top of it."""

    def changes(self, old_tree: str, new_tree: str) -> list[Change]:
        """Return the differences between two trees, apart from the plan and the summary."""
        found = self.project.objects.diff(old_tree, new_tree)
        return [change for change in found if not self.layout.is_bookkeeping(change.path)]
