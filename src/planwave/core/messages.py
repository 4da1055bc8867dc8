"""The events that go into the state machine, and the commands that come out of it."""

from enum import Enum, auto

from msgspec import Struct

from planwave.core.log_entries import LogEntry
from planwave.core.plan_state import PlanView
from planwave.core.states import Outcome
from planwave.core.values import Attempt
from planwave.graph.task import Patch, Task, TaskId


class Step(Enum):
    WORK = auto()
    """Set up, run the agent, and judge what it did."""
    RESUME = auto()
    """Stands in for `WORK` when the work was kept."""
    CHECK = auto()
    """Run the task's checks, and the first time also `--review` and the commit hooks."""
    VERIFY = auto()
    """On the tree that a batch would give, run the checks that are stale, and `--verify`."""
    LAND = auto()
    """Write a batch into the user's tree, and with `--commit`, commit each task of it."""
    COMMIT = auto()
    """With `--commit`, run the `post-commit` hook, or else `commit_command`."""
    SAVE_DIFF = auto()
    """Save the diff of an attempt that does not land, and free its workspace."""
    DISCARD = auto()
    """The same for an earlier run's attempt that is no longer wanted, which may be on a worker."""


class RunStep(Struct, frozen=True):
    """Do one step of an attempt. Like the next three, an event with its ticket answers it."""

    ticket: int
    step: Step
    attempt: Attempt
    task: Task
    ahead: tuple[Attempt, ...] = ()
    """The work in the queue that it is on top of, in order. In a batch, that is all the rest."""
    base: tuple[TaskId, ...] = ()
    """The tasks among those that it depends on."""
    tree: str = ""
    """For `LAND`, the tree on which `--verify` ran."""
    alone: bool = True
    """Whether all that is `ahead` can only land together with it."""
    red_gate: Outcome | None = None
    """For `WORK`, how the gate last failed on the work that it builds on."""
    blame: bool = True
    """For `VERIFY`, whether a failed gate is to be tried without the batch as well."""

    @property
    def is_first(self) -> bool:
        """Whether it is the attempt's first step in this run."""
        return self.step in (Step.WORK, Step.RESUME)

    @property
    def batch(self) -> tuple[Attempt, ...]:
        """The attempts that the step acts on."""
        together = self.step in (Step.VERIFY, Step.LAND)
        return (*self.ahead, self.attempt) if together else (self.attempt,)


class VerifyTree(Struct, frozen=True):
    """Run `--verify` on the user's tree as it stands, at the `start` or the `end` of the run."""

    ticket: int
    moment: str


class CheckTree(Struct, frozen=True):
    """Run a doubted task's checks on the user's tree as it stands, and store the result."""

    ticket: int
    task: Task


class SyncPlan(Struct, frozen=True):
    """Read the plan and write the patches. Unless it was edited, mark `starts` as in progress."""

    ticket: int
    patches: dict[TaskId, Patch]
    starts: tuple[TaskId, ...]
    decisive: bool = False
    """Whether a retry may start or the run may end on what it finds, so the tree is looked at."""


class Save(Struct, frozen=True):
    """Write attempts to the journal. Only if that succeeds, perform the command `then`."""

    attempts: tuple[Attempt, ...]
    then: RunStep | SyncPlan | None = None


class Forget(Struct, frozen=True):
    """Remove from the journal an attempt that never started."""

    attempt: Attempt


class Cancel(Struct, frozen=True):
    """Stop the step of an attempt that is under way. The step still answers."""

    attempt: Attempt


class WakeAt(Struct, frozen=True):
    """Send a `Tick` at this time."""

    time: float


class Finish(Struct, frozen=True):
    problems: list[str]
    """What went wrong with the run as a whole."""


Request = RunStep | VerifyTree | CheckTree | SyncPlan
"""A command that an event answers."""
Command = Request | Save | Forget | Cancel | LogEntry | WakeAt | Finish


class StepEnded(Struct, frozen=True):
    ticket: int
    outcome: Outcome
    attempts: tuple[Attempt, ...] = ()
    """The step's `batch` with what the step added to it. A step never changes a state."""


class PlanSynced(Struct, frozen=True):
    ticket: int
    view: PlanView | None = None
    """The plan, if there is more news in it than `written`."""
    written: dict[TaskId, Task | None] = {}
    """The tasks whose patches are dealt with, as they are now. None if the plan has lost one."""
    started: bool = False
    error: str = ""
    unwritable: bool = False
    """Whether the error came when writing, and not when reading."""
    elsewhere: bool = False
    """Whether the error is that the user has switched to another branch."""


class SaveFailed(Struct, frozen=True):
    """The journal could not be written, so the command with this ticket was not performed."""

    ticket: int
    error: str


class RateLimited(Struct, frozen=True):
    agent: str
    until: float


class StopAsked(Struct, frozen=True):
    at_once: bool = False
    """Whether the steps' processes have been killed, and no step is to be waited for."""


class Tick(Struct, frozen=True):
    """Time has passed. The first one starts the run."""


Event = StepEnded | PlanSynced | SaveFailed | RateLimited | StopAsked | Tick
