"""What the machine holds for one task during a run, and the options that it decides by."""

from msgspec import Struct, field

from planwave.core.recovery import Leftover
from planwave.core.retries import Retries
from planwave.core.states import MOVES, Outcome, TaskState
from planwave.core.values import Attempt
from planwave.graph.scheduler import Schedule
from planwave.graph.task import Task


class Policy(Struct, frozen=True):
    """The settings of a run that bear on its decisions."""

    slots: int
    schedule: Schedule = Schedule.EAGER
    retries: int = 1
    budget_usd: float | None = None
    in_place: bool = False
    verify: bool = False
    commit: bool = False
    on_workers: bool = False
    run: int = 0
    branch: str = ""
    tag: str = ""
    """Starts the name of the variable by which each attempt's processes are known."""
    poll_seconds: float = 0.25
    """How soon an edit to the plan is noticed while nothing else happens."""


class TaskRun(Struct):
    task: Task
    """The task as its latest attempt was given it, or as it stood when it failed for good."""
    states: list[TaskState] = field(default_factory=lambda: [TaskState.WAITING])
    """Every state that it has been in."""
    attempt: Attempt | None = None
    """The attempt that is under way, or else the one that ended last."""
    ended: dict[str, Attempt] = {}
    """This run's attempts that have ended, by folder."""
    marked: list[Attempt] = []
    """Ended attempts whose `In Progress` the plan may still show."""
    leftover: Leftover | None = None
    """An earlier attempt that the next one may go on with, or start from."""
    retries: Retries = field(default_factory=Retries)
    ending: Outcome = Outcome()
    """Why its latest attempt did not land."""
    read_from: int = 0
    """While it waits for the plan to be read again, the sync that it waits for."""

    @property
    def state(self) -> TaskState:
        return self.states[-1]

    @property
    def current(self) -> Attempt:
        assert self.attempt is not None
        return self.attempt

    @property
    def held(self) -> str:
        """Why its work, which is kept, could not land; or ""."""
        told = f"its work is kept, but has not landed: {self.ending.reason}, and run again"
        return told if self.state is TaskState.KEPT else ""

    def move(self, state: TaskState) -> None:
        if state not in MOVES[self.state]:
            path = " -> ".join(each.name for each in [*self.states, state])
            raise AssertionError(f"task {self.task.id} cannot move like this: {path}")
        self.states.append(state)
