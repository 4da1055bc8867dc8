"""What an attempt is given, what its agent reports, and how a step can fail."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, astuple

from planwave.core.states import Outcome, Result
from planwave.core.values import Change, Fault, Session
from planwave.graph.errors import HaltError
from planwave.graph.selection import Footprint
from planwave.graph.task import Task
from planwave.plans.base import OWN_FORMAT
from planwave.plans.checks import Checks
from planwave.system.processes import Exit


class AttemptSpec(Struct, frozen=True):
    """All that is needed to do a task, here or on a worker."""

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
    overview: str = ""
    """What the plan says apart from its tasks, for the reviewer."""
    follow_up: str = ""
    """The prompt for a session that is resumed."""
    session: Session | None = None
    """The session to resume, if it is the same agent's and in the same folder."""
    earlier_log: str = ""
    """What was reported of the work in `earlier`."""
    set_aside: tuple[Change, ...] = ()
    """As in `AttemptResult`."""
    keeps_work: bool | None = False
    """As in `Assignee`."""
    on_fallback: bool = False
    prove: bool = False
    tests: tuple[str, ...] = ()
    """The globs of the setting `tests`."""

    @property
    def asks_for_check(self) -> bool:
        """Whether its agent is asked to name a check."""
        return self.prove and not (self.checks.commands or self.task.run_command)


class Report(Struct, frozen=True):
    """What the agent says. An empty value is one that it did not give."""

    status: str = ""
    log: str = ""
    files: str = ""
    check: str = ""
    """The command that it names to show its work."""

    def or_else(self, other: "Report") -> "Report":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Report(*(own or others for own, others in pairs))


def report_since(before: Task, now: Task, *, completed: bool) -> Report:
    """Return what was written into a task during an attempt. An older log is no report of it."""
    return Report(
        "Completed" if completed else "Blocked" if now.failed and now != before else "",
        now.log if now.log != before.log else "",
        now.files if now.files != before.files or now.log != before.log else "",
    )


class AttemptError(Exception):
    """The attempt did not complete its task. `details` are further fields of its `Outcome`."""

    def __init__(
        self, reason: str, fault: Fault | None = None, log: str = "", **details: Any
    ) -> None:
        super().__init__(reason)
        result = Result.ASKED if details.get("question") else Result.FAILED
        details.setdefault("mendable", fault in (Fault.CHECK, Fault.GATE, Fault.REVIEW))
        self.outcome = Outcome(result, reason, log, fault=fault, **details)

    def changed(self, **fields: Any) -> "AttemptError":
        """Return the same error with other values in these fields of its outcome."""
        now = asdict(self.outcome) | fields
        del now["result"]
        return AttemptError(**now)


class CommandError(AttemptError):
    """A shell command did not exit 0."""

    def __init__(self, ended: Exit, reason: str, fault: Fault, log: str, output: str) -> None:
        super().__init__(reason, fault, log, output=output)
        self.ended = ended


class DetachedError(HaltError):
    """The run has lost touch with an attempt that goes on elsewhere. The next run picks it up."""


class UnknownModelError(HaltError):
    """The service does not know the task's model. Tasks with another model can go on."""
