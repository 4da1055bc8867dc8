"""The record of an attempt, and the values in it. The journal stores these as they are."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import astuple

from planwave.core.identity import Identity
from planwave.graph.task import Status, Task, TaskId

DIFF_FILE = "change.diff"
"""Holds the change of an attempt that did not land, in the attempt's folder."""


class Entry(NamedTuple):
    """A file as git records it."""

    mode: str
    oid: str


class Change(NamedTuple):
    """What became of one path. None means that it does not exist."""

    path: str
    old: Entry | None
    new: Entry | None

    def undone(self) -> "Change":
        """Return the change that takes this one back."""
        return Change(self.path, self.new, self.old)


class Usage(Struct, frozen=True):
    """What an agent has used. None is unknown, which is not the same as 0."""

    input_tokens: int | None = None
    """All input, cached or not."""
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        def total(first: Any, second: Any) -> Any:
            return second if first is None else first if second is None else first + second

        return Usage(
            total(self.input_tokens, other.input_tokens),
            total(self.output_tokens, other.output_tokens),
            total(self.cost_usd, other.cost_usd),
        )

    def since(self, earlier: "Usage") -> "Usage":
        """Return what has been added to a running total."""
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return Usage(*(None if now is None else max(0, now - (then or 0)) for now, then in pairs))


class Session(Struct, frozen=True):
    """An agent's conversation, which it can resume in the folder where it began."""

    id: str
    agent: str
    folder: str
    counted: Usage = field(default_factory=Usage)
    """The last total of a program whose counters cover the whole session."""


class Fault(StrEnum):
    """Why an attempt did not complete its task."""

    AGENT = "agent_error"
    TIMEOUT = "timeout"
    REPORT = "no_report"
    NO_CHANGE = "no_change"
    SCOPE = "outside_touches"
    SETUP = "setup"
    CHECK = "check"
    REVIEW = "review"
    GATE = "gate"
    CONFLICT = "conflict"
    EDITED = "task_edited"
    BLOCKER = "blocker_redone"
    QUESTION = "question"
    NOTHING_TO_DO = "nothing_to_do"
    OUTAGE = "outage"
    INTERRUPTED = "interrupted"


class Retry(Struct, frozen=True, omit_defaults=True):
    """What an attempt takes over from the one before it. The default is for a first attempt."""

    fault: Fault | None = None
    reason: str = ""
    output: str = ""
    log: str = ""
    """What the earlier agents reported."""
    work_kept: bool = False
    edited: bool = False
    """Whether the task has been edited since."""
    session: Session | None = None


class Proof(Struct, frozen=True, omit_defaults=True):
    """What `--prove` has found out about a piece of work."""

    own_check: str = ""
    """The check that the agent named, as long as it counts."""
    check: str = ""
    """The check that fails without the change, and passes with it."""
    why_not: str = ""
    """Why there is no such check."""


class Evidence(StrEnum):
    """What shows that a completed task is done, the strongest first."""

    PROVEN = "proven"
    CHECKED = "checked"
    REVIEWED = "reviewed"
    ACCEPTED = "accepted"
    REPORTED = "reported"


class Grounds(Struct, frozen=True, omit_defaults=True):
    """All that an attempt had passed when it landed."""

    validation: str = ""
    proof: Proof = Proof()
    gate: str = ""
    reviewed: bool = False
    accepted: bool = False

    @property
    def evidence(self) -> Evidence:
        if self.proof.check:
            return Evidence.PROVEN
        if self.validation == "verified" or self.proof.own_check or self.gate:
            return Evidence.CHECKED
        if self.reviewed or self.validation == "reviewed":
            return Evidence.REVIEWED
        return Evidence.ACCEPTED if self.accepted else Evidence.REPORTED


class AttemptResult(Struct):
    """What an attempt has produced so far."""

    changes: list[Change] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The paths that the task changed, even if another task has since made the same change."""
    log: str = ""
    summary: str = ""
    notes: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    reviewed: bool = False
    weakened: list[str] = field(default_factory=list)
    """How the change weakens the tests or checks that judge it."""
    outside: list[str] = field(default_factory=list)
    """The task's paths that changed in the user's own tree, while its workspace did not."""
    started: bool = False
    """Whether its agent or command has started. Until then, `changes` are an earlier attempt's."""
    agent: str = ""
    """The agent that worked on it last, which may be the fallback."""
    session: Session | None = None
    keepable: bool = False
    """Whether a retry goes on from it, whatever the failure."""
    set_aside: tuple[Change, ...] = ()
    """Earlier attempts' edits that the task may not make, kept in case it is allowed them later."""
    needless: bool = False
    """Whether its agent found the task done already."""
    proof: Proof = Proof()

    def add(self, rewrites: Sequence[Change]) -> None:
        """Take in what a formatter has made of the work."""
        self.changes = combined(self.changes, rewrites)
        self.files = list(dict.fromkeys([*self.files, *(change.path for change in rewrites)]))


class AttemptState(StrEnum):
    RUNNING = "running"
    WORKED = "worked"
    """The agent's part is done and was judged sound. A later run can check it and land it."""
    LANDED = "landed"
    """It is in the user's tree, and the plan does not say so yet."""
    COMPLETED = "completed"
    FAILED = "failed"
    CONFLICTED = "conflicted"
    ABANDONED = "abandoned"
    """It ended through no fault of its own: an interrupt, a refused login, a removed task."""
    UNDOING = "undoing"
    """`undo` has taken it out of the tree, and the plan does not say so yet."""
    UNDONE = "undone"


LANDED = (AttemptState.LANDED, AttemptState.COMPLETED, AttemptState.UNDOING)
ONCE_LANDED = (*LANDED, AttemptState.UNDONE)
OPEN = (AttemptState.RUNNING, AttemptState.WORKED, AttemptState.LANDED)
"""The states in which the next run takes an attempt up again."""


class Attempt(Struct):
    """The journal's record of one attempt."""

    task: TaskId
    number: int
    run: int
    folder: str
    """Its logs and its diff, relative to the project root."""
    tag: str
    fingerprint: str
    started: float
    id: int = 0
    state: AttemptState = AttemptState.RUNNING
    ended: float | None = None
    agent: str = ""
    model: str = ""
    branch: str = ""
    in_place: bool = False
    shelved: str = ""
    """What the plan called a task that was run by name, and calls it again if it is left undone."""
    touches: tuple[str, ...] = ()
    slot: str = ""
    base: str = ""
    """The tree that the agent started from."""
    head: str = ""
    """The user's commit at that time."""
    built_on: tuple[tuple[TaskId, str], ...] = ()
    """The tasks whose work was in that tree before it had landed, and their attempts' folders."""
    landing: str = ""
    """The name of the landing that writes it. Only `state` says that it has."""
    log_before: str = ""
    """A hash of the task's log at the start, which tells a reverted plan from a reopened task."""
    landed: float | None = None
    landed_on: str = ""
    """The branch on which `--branch` landed it, or "" for the working tree."""
    commit: str = ""
    """Its commit on that branch, unless its run was killed as it landed."""
    accepted: bool = False
    """Whether `accept` made it from an earlier attempt's work."""
    commit_message: str = ""
    """The message as the commit hooks left it, once they have accepted the change."""
    commit_refusal: str = ""
    """Why they did not."""
    job: str = ""
    """The ID of its latest activity on Temporal."""
    parcel: str = ""
    """The commit that holds that activity's input."""
    work: AttemptResult = field(default_factory=AttemptResult)
    validation: str = ""
    gate: str = ""
    """The `--verify` command, if it passed with this work in the tree."""
    marked: bool = False
    """The plan may still show its `In Progress`, or a `Completed` that is only its agent's word."""
    launched: bool = True
    """False until its first step. Before that, no agent can have written to the plan."""
    halted: bool = False
    """A limit or a refused login ended it, so the next attempt goes on from its work."""
    error: str = ""
    error_log: str = ""
    """The file in `folder` that holds the failing output."""
    error_output: str = ""
    """The part of all failing output that a retry is shown."""
    fault: Fault | None = None
    mendable: bool = False
    question: str = ""
    """What it needs a person to settle before its task goes on."""
    asked_about: str = ""
    """A hash of the task as the plan had it when the question came."""
    about: Identity = Identity()
    retry: Retry = Retry()
    on_fallback: bool = False
    """Whether it went straight to `--fallback-agent`."""
    undo: str = ""
    """The name of the landing that takes it out again. Only `state` says that it has."""
    undone: float | None = None
    undo_reopens: tuple[TaskId, ...] = ()
    """Its dependents that have no work to take out, and that the undo only reopens."""

    @property
    def landed_at(self) -> float:
        return self.landed or self.ended or self.started

    @property
    def grounds(self) -> Grounds:
        work = self.work
        return Grounds(self.validation, work.proof, self.gate, work.reviewed, self.accepted)

    def is_about(self, task: Task) -> bool:
        """Whether it was at this task, edited or not, and not at an older one with the same ID."""
        return self.fingerprint == fingerprint(task) or self.about.fits(task)

    @property
    def is_under_way(self) -> bool:
        """Whether a run can go on with it: its agent is done, or is at work on a worker."""
        on_worker = self.state is AttemptState.RUNNING and bool(self.job)
        return on_worker or self.state is AttemptState.WORKED


def attempt_folder(run: int, task_id: TaskId, number: int) -> str:
    return f".planwave/runs/{run}/{folder_name(task_id)}/{number}"


def folder_name(task_id: TaskId) -> str:
    return re.sub(r"[^A-Za-z0-9._-]|^\.", "_", str(task_id))[:64]


def without_progress(task: Task) -> Task:
    return task._replace(
        status=Status.PENDING, shelved="", failed=False, owner="", log="", files=""
    )


def fingerprint(task: Task) -> str:
    """Return a hash of the work that a task asks for, whoever does it and whenever."""
    asked = (task.subject, task.description, task.touches, task.location, task.validation)
    return digest([*asked, task.check_command, task.run_command])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def combined(*lists: Iterable[Change]) -> list[Change]:
    """Return the one change that these amount to, when made one after the other."""
    found: dict[str, Change] = {}
    for change in chain(*lists):
        found[change.path] = found.get(change.path, change)._replace(new=change.new)
    return [change for change in found.values() if change.old != change.new]
