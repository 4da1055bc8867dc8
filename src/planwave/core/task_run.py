"""What the machine holds for one task during a run, and the options that it decides by."""

from msgspec import Struct, field
from msgspec.structs import replace

from planwave.core import recovery
from planwave.core.identity import Identity
from planwave.core.plan_state import Assignee, PlanView
from planwave.core.recovery import Leftover
from planwave.core.retries import Retries, handed_on
from planwave.core.states import MOVES, Outcome, Result, TaskState
from planwave.core.values import (
    ONCE_LANDED,
    Attempt,
    AttemptResult,
    Change,
    Retry,
    attempt_folder,
    digest,
    fingerprint,
    without_progress,
)
from planwave.graph.scheduler import Schedule
from planwave.graph.selection import Footprint
from planwave.graph.task import Task, TaskId
from planwave.graph.touches import covers

WORK_IS_KEPT = "its work is kept, but has not landed"
RED_TESTS, BUILDS_ON = "the gate is red with its tests", "it builds on"
"""Two reasons for keeping work that cannot land by itself."""


class Policy(Struct, frozen=True):
    """The settings of a run that bear on its decisions."""

    slots: int
    schedule: Schedule = Schedule.EAGER
    retries: int = 1
    budget_usd: float | None = None
    in_place: bool = False
    verify: bool = False
    commit: bool = False
    commit_at_root: bool = False
    """Whether `commit_command` makes the commits. Its hooks may stash the plan for a while."""
    speculate: bool = False
    tests: tuple[str, ...] = ()
    """Globs for further test files."""
    accepting: TaskId | None = None
    """For `accept`, the one task whose kept work is checked and landed. No agent starts."""
    on_workers: bool = False
    fallback: Assignee | None = None
    run: int = 0
    branch: str = ""
    tag: str = ""
    """The start of the tag by which each attempt's processes are found and killed."""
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
    awaited_sync: int = 0
    """While its retry waits for the plan to be read again, the sync that it waits for."""
    base: list[TaskId] = []
    """The tasks in the landing queue that its attempt builds on, however indirectly."""
    base_lost: Outcome | None = None
    """How its attempt is to end, since one of those has left the queue without landing."""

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
        red = "; it fails without this task too, so mend that" * (self.ending.result is Result.RED)
        told = f"{WORK_IS_KEPT}: {self.ending.reason}{red}, and run again"
        return told if self.state is TaskState.KEPT else ""

    def move(self, state: TaskState) -> None:
        if state not in MOVES[self.state]:
            path = " -> ".join(each.name for each in [*self.states, state])
            raise AssertionError(f"task {self.task.id} cannot move like this: {path}")
        self.states.append(state)

    def resume(self, task: Task, policy: Policy) -> bool:
        """Go on with an earlier attempt, if one is under way and still fits the task."""
        left, self.task = self.leftover, task
        if not (left and recovery.can_go_on(left, task, policy.in_place, policy.on_workers)):
            return False
        again = {"run": policy.run, "branch": policy.branch, "ended": None, "error": ""}
        self.attempt = replace(left.attempt, marked=True, launched=False, **again)
        return True

    def can_be_accepted(self, task: Task, policy: Policy) -> bool:
        """Whether it has kept work that fits the task, and that this run has not tried yet."""
        left = None if self.ended else self.leftover
        return bool(left and recovery.can_go_on(left, task, policy.in_place, on_workers=False))

    def begin(
        self, task: Task, footprint: Footprint, who: Assignee, policy: Policy, tag: str, now: float
    ) -> None:
        """Make the record of a new attempt."""
        retry, changes = self._taken_over(task, footprint, who, policy.in_place)
        number = 1 + max((each.number for each in self.ended.values()), default=0)
        self.attempt = Attempt(
            task=task.id,
            number=number,
            run=policy.run,
            folder=attempt_folder(policy.run, task.id, number),
            tag=tag,
            fingerprint=fingerprint(task),
            started=now,
            agent=who.agent,
            model=who.retry_model if self.retries.failures else who.model,
            branch=policy.branch,
            in_place=policy.in_place,
            shelved=task.shelved,
            touches=footprint.paths,
            log_before=digest(task.log),
            marked=True,
            launched=False,
            about=Identity.of(task),
            retry=retry,
            on_fallback=who is policy.fallback,
            # The earlier edits stay this task's, even if this attempt never gets to look at them.
            work=AttemptResult(changes),
        )

    def _taken_over(
        self, task: Task, footprint: Footprint, who: Assignee, in_place: bool
    ) -> tuple[Retry, list[Change]]:
        """Return what a new attempt is told of the last one, and the edits that it goes on from."""
        left = Leftover(self.current, restorable=True) if self.ended else self.leftover
        if not (left and left.is_latest and left.attempt.in_place == in_place):
            return Retry(), []
        last = left.attempt
        keeps = last.work.keepable if who.keeps_work is None else who.keeps_work
        retry = handed_on(last, task, keeps_work=keeps, same_run=bool(self.ended))
        if in_place and last.state not in ONCE_LANDED:
            # Between runs, what lies outside its paths may have become the user's own.
            any_path = self.ended or footprint.inferred
            own = (c for c in last.work.changes if any_path or covers(footprint.paths, c.path))
            return retry, list(own)
        if retry.work_kept and left.restorable:
            changes = (*last.work.set_aside, *last.work.changes)
            return retry, list({change.path: change for change in changes}.values())
        return replace(retry, work_kept=False, session=None), []

    def unmark(self) -> tuple[Attempt, ...]:
        """Note that the plan no longer shows the ended attempts, and return those to be saved."""
        unmarked, self.marked = tuple(replace(each, marked=False) for each in self.marked), []
        if left := self.leftover:
            self.leftover = replace(left, attempt=replace(left.attempt, marked=False))
        return unmarked

    def is_reopened_as(self, task: Task, view: PlanView) -> bool:
        """Whether an unfinished task of the plan is to be done again. An edit earns another try."""
        if self.state is TaskState.ASKING:
            return task.id not in view.selection.questions
        if self.state is not TaskState.FAILED:
            return self.state is TaskState.DONE
        unblocked = view.marks_failure and not task.failed
        return unblocked or without_progress(task) != without_progress(self.task)
