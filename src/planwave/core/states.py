"""The states of a task in a run, the moves between them, and the ways in which a step ends."""

from enum import Enum, auto

from msgspec import Struct

from planwave.core.values import Fault
from planwave.graph.task import TaskId


class TaskState(Enum):
    WAITING = auto()
    """No attempt is under way. Whether it is ready or blocked follows from the graph."""
    STARTING = auto()
    """It has a slot, and waits for the plan to be marked, or for a retry, to be read again."""
    WORKING = auto()
    QUEUED = auto()
    """It waits in the landing queue, or meets `--verify` at its front."""
    CHECKING = auto()
    """It is in that queue, and its checks are running on top of the work ahead of it."""
    LANDING = auto()
    LANDED = auto()
    """Its change is in the user's tree, and the plan does not say so yet."""
    DONE = auto()
    ENDING = auto()
    """Its attempt will not land, and the diff is being saved."""
    KEPT = auto()
    """Its work is sound, and is put aside until it can land."""
    ASKING = auto()
    """It waits for a person's answer."""
    FAILED = auto()


AT_WORK = (TaskState.WORKING, TaskState.CHECKING, TaskState.QUEUED, TaskState.LANDING)
"""The states of an attempt that may still land."""

_S = TaskState
MOVES = {
    # LANDED: a killed run had landed it. DONE: someone else has completed it.
    _S.WAITING: {_S.STARTING, _S.LANDED, _S.DONE},
    # WAITING: the plan was edited first, or the run stops.
    _S.STARTING: {_S.WORKING, _S.WAITING},
    _S.WORKING: {_S.QUEUED, _S.ENDING},
    _S.QUEUED: {_S.CHECKING, _S.LANDING, _S.ENDING},
    _S.CHECKING: {_S.QUEUED, _S.ENDING},
    # QUEUED: its batch could not land.
    _S.LANDING: {_S.LANDED, _S.QUEUED, _S.ENDING},
    _S.LANDED: {_S.DONE},
    # STARTING: a retry, which keeps its paths to itself, and takes the next free slot.
    _S.ENDING: {_S.STARTING, _S.WAITING, _S.KEPT, _S.ASKING, _S.FAILED},
    # WAITING: it can land again, or it was answered or reopened.
    _S.ASKING: {_S.WAITING, _S.DONE},
    _S.KEPT: {_S.WAITING, _S.DONE},
    _S.FAILED: {_S.WAITING, _S.DONE},
    _S.DONE: {_S.WAITING},
}
"""Every move that a task can make. Any other is a bug."""


class Result(Enum):
    PASSED = auto()
    FAILED = auto()
    ASKED = auto()
    """Only a person can settle `question`."""
    CONFLICT = auto()
    """The change conflicts with newer changes to `paths`."""
    REWRITTEN = auto()
    """The plan now asks for other work under this ID."""
    OUTDATED = auto()
    """The work in the queue that it was built on has been thrown out."""
    WITHDRAWN = auto()
    """The plan no longer asks for this task."""
    RED = auto()
    """`--verify` failed, and was not seen to pass without the task's work either."""
    STALE = auto()
    """The work must be cleared to land again: `paths` changed, or it waited for another plan."""
    HELD = auto()
    """The work is sound, but cannot land just now."""
    HALTED = auto()
    """The task is not to blame, and no other task should start."""
    DETACHED = auto()
    """The same, but the attempt goes on on a worker, where the next run picks it up."""
    UNKNOWN_MODEL = auto()
    """The task is not to blame, and no other task with its agent and model should start."""
    OUTAGE = auto()
    """It failed just as other tasks did, so it is not to blame."""
    STOPPED = auto()


class Outcome(Struct, frozen=True):
    """How a step, or an attempt, ended."""

    result: Result = Result.PASSED
    reason: str = ""
    log: str = ""
    """The file in the attempt's folder that holds the failing output."""
    mendable: bool = False
    """Whether a check or the gate failed, so that the next attempt goes on from this work."""
    paths: tuple[str, ...] = ()
    tree: str = ""
    """The user's tree on top of which `--verify` ran."""
    gate_passed: bool = False
    """Whether `--verify` passed during the step, be it only without the task's work."""
    fault: Fault | None = None
    output: str = ""
    """The part of the failing output that a retry is shown."""
    question: str = ""
    fruitless: bool = False
    """Whether the setup or the agent broke off with an error, and nothing had changed."""
    is_slow: bool = False
    """After `WORK`, whether checks, a reviewer or hooks are to judge it."""
    has_checks: bool = False
    is_final: bool = False
    """Whether the failure is not worth a retry."""
    task: TaskId | None = None
    """The member of a batch whose own work failed, where that is known."""

    @property
    def passed(self) -> bool:
        return self.result is Result.PASSED


ANY_TREE = "any"
"""Stands for `Outcome.tree` when the work may land whatever else has changed in the tree."""
STOPPED = Outcome(Result.STOPPED, "interrupted")
