"""What the machine knows of the plan, and what it has yet to write there."""

from typing import NamedTuple

from msgspec import Struct

from planwave.core.values import Attempt
from planwave.graph.selection import Selection
from planwave.graph.task import QUESTION_NOTE, RUN_NOTE, Patch, Status, Task, TaskId
from planwave.graph.text import counted, one_line

MAX_LISTED_FILES = 500


class Assignee(NamedTuple):
    agent: str = ""
    model: str = ""
    retry_model: str = ""
    keeps_work: bool | None = False
    """Whether a retry goes on from any failure. None leaves that to a worker's own agent."""


class PlanView(Struct, frozen=True):
    """A plan as it was read at one moment."""

    selection: Selection
    assignees: dict[TaskId, Assignee] = {}
    fault: str = ""
    """What is wrong with the plan as a whole. Nothing starts until it is mended."""
    complete: bool = True
    """Whether all of it could be read, so that a task which it lacks has really been removed."""
    implies_order: bool = False
    """Whether edges follow from where tasks stand, so that completing a task can change them."""
    marks_failure: bool = True
    """Whether the format can record that a task has failed."""
    to_check: tuple[TaskId, ...] = ()
    """The tasks in doubt whose own checks can settle that."""


class PlanState:
    def __init__(self, view: PlanView) -> None:
        self.view = view
        """The last view without a fault, by which tasks are scheduled."""
        self.latest = view
        self.error = ""
        """Why the last sync failed."""
        self.elsewhere = False
        self.unwritten: dict[TaskId, Patch] = {}
        self.sync_wanted = False
        self.syncs_asked = self.syncs_answered = 0

    @property
    def fault(self) -> str:
        return self.error or self.latest.fault

    @property
    def busy(self) -> bool:
        return self.syncs_asked > self.syncs_answered

    def task(self, task_id: TaskId) -> Task | None:
        return self.latest.selection.graph.tasks.get(task_id)

    def record(self, task: Task) -> None:
        """Take in a task whose progress the run has just written."""
        tasks = self.view.selection.graph.tasks
        if self.view is not self.latest and task.id in tasks:
            tasks[task.id] = tasks[task.id]._replace(
                status=task.status, failed=task.failed, log=task.log
            )
        self.latest.selection.graph.tasks[task.id] = task

    def read_again(self) -> int:
        """Ask for a sync, and return the value of `syncs_answered` from which it has happened."""
        self.sync_wanted = True
        return self.syncs_asked + 1

    def write(self, task_id: TaskId, patch: Patch) -> None:
        """Have the next sync write this, or else the first one that can."""
        self.unwritten[task_id] = patch
        self.sync_wanted = True


IN_PROGRESS = Patch(status=Status.IN_PROGRESS)


def completed(attempt: Attempt) -> Patch:
    work = attempt.work
    notes, files = list(work.notes), work.files[:MAX_LISTED_FILES]
    if len(files) < len(work.files):
        notes.append(f"{len(work.files) - len(files)} more files changed than are listed")
    log = " ".join([work.log, *(f"({note})" for note in notes)])
    return Patch(status=Status.COMPLETED, files=tuple(files), log_entry=log)


def failed(attempt: Attempt, attempts: int) -> Patch:
    log = f"{RUN_NOTE}failed after {counted(attempts, 'attempt')}: {one_line(attempt.error, 1000)}"
    return Patch(status=Status.PENDING, failed=True, log_entry=log)


def asked(attempt: Attempt) -> Patch:
    log = f"{QUESTION_NOTE}{one_line(attempt.question, 1000)}"
    return Patch(status=Status.PENDING, failed=True, log_entry=log)


def undone(attempt: Attempt) -> Patch:
    return Patch(status=Status.PENDING, shelved=attempt.shelved or None)


def reopened(attempt: Attempt) -> Patch:
    """Return the patch that only lifts a failure which the plan already shows."""
    return undone(attempt)._replace(failed=False)


def gives_way(patch: Patch, task: Task) -> bool:
    """Whether a person has settled the task meanwhile, so that the patch must not be written."""
    is_shelved = bool(task.shelved) and patch.status is Status.PENDING
    return is_shelved or (task.done and patch.failed is False)
