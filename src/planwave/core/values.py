"""The values that go into an attempt and come out of it."""

import hashlib
import json
from enum import StrEnum

from msgspec import Struct, field

from planwave.agents.base import Usage
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Status, Task, TaskId
from planwave.plans.base import OWN_FORMAT
from planwave.plans.checks import Checks
from planwave.plans.preflight import Footprint
from planwave.workspace.objects import Change


class Report(Struct, frozen=True):
    """What the agent says. An empty value is one that it did not give."""

    status: str = ""
    log: str = ""
    files: str = ""

    def or_else(self, other: "Report") -> "Report":
        return Report(self.status or other.status, self.log or other.log, self.files or other.files)


class AttemptSpec(Struct, frozen=True):
    task: Task
    number: int
    section: str
    block: str
    """The content of the task file."""
    prompt: str
    model: str
    footprint: Footprint
    checks: Checks
    timeout: float
    earlier: tuple[Change, ...] = ()
    """An earlier attempt's changes, from which this one goes on."""
    plan_format: str = OWN_FORMAT
    documents: tuple[str, ...] = ()
    """The plan's companion documents, relative to the project root."""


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


LANDED = (AttemptState.LANDED, AttemptState.COMPLETED)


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
    job: str = ""
    """The ID of its latest activity on Temporal."""
    parcel: str = ""
    """The commit that holds that activity's input."""
    work: AttemptResult = field(default_factory=AttemptResult)
    validation: str = ""
    marked: bool = False
    """The plan may still show its `In Progress`, or a `Completed` that is only its agent's word."""
    halted: bool = False
    """A limit or a refused login ended it, so the next attempt goes on from its work."""
    error: str = ""
    error_log: str = ""
    """The file in `folder` that holds the failing output."""


def without_progress(task: Task) -> Task:
    return task._replace(
        status=Status.PENDING, shelved="", failed=False, owner="", log="", files=""
    )


def fingerprint(task: Task) -> str:
    """Changes when the task asks for other work, and not with who does it, or when."""
    asked = (task.subject, task.description, task.touches, task.location, task.validation)
    text = json.dumps([*asked, task.check_command, task.run_command])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class AttemptError(Exception):
    """The attempt failed. With `mendable`, the next one goes on from its work."""

    def __init__(self, reason: str, log: str = "", *, mendable: bool = False) -> None:
        super().__init__(reason)
        self.log = log
        self.mendable = mendable


class HaltError(PlanwaveError):
    """The attempt cannot go on, the task is not to blame, and no other task should start."""


class DetachedError(HaltError):
    """The run has lost touch with an attempt that goes on elsewhere. The next run picks it up."""


class HeldError(Exception):
    """The work cannot land just now. It is kept for when it can."""


class RewrittenError(Exception):
    """The plan now asks for other work under this ID than the attempt was given."""


class WithdrawnError(Exception):
    """The plan no longer asks for this task."""
