"""What an attempt needs from the machine that it runs on: the user's own, or a worker."""

from abc import ABC, abstractmethod

from planwave.attempt.judge import Judge
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.rate_limits import RateLimits
from planwave.core.values import Report
from planwave.graph.task import TaskId
from planwave.settings import Settings
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout
from planwave.workspace.checkout import Snapshot
from planwave.workspace.environment import Environment
from planwave.workspace.objects import Change
from planwave.workspace.project import Project


class Host(ABC):
    settings: Settings
    layout: Layout
    stop: Stop
    project: Project
    environment: Environment
    judge: Judge
    pauses: RateLimits
    variables: dict[str, str]
    """What every command is told about the run."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    @abstractmethod
    def tell(self, event: LogEntry) -> None: ...

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The tree that an attempt starts from."""

    def reported_in_plan(self, task_id: TaskId) -> Report:
        return Report()

    def note(self, message: str) -> None:
        self.tell(LogEntry(EntryKind.NOTE, message))

    def alert(self, message: str) -> None:
        self.tell(LogEntry(EntryKind.WARNING, message))

    def warn(self, message: str) -> None:
        """An alert that is given only once."""
        if message not in self._warned:
            self._warned.add(message)
            self.alert(message)

    def changes(self, old_tree: str, new_tree: str) -> list[Change]:
        """The differences between two trees, apart from the plan and the summary."""
        found = self.project.objects.diff(old_tree, new_tree)
        return [change for change in found if not self.layout.is_bookkeeping(change.path)]
