"""What a run's log entries add up to. The live view feeds it as they come, `status` later."""

from dataclasses import dataclass, field, replace

from planwave.core.log_entries import EntryKind, LogEntry
from planwave.graph.scheduler import Schedule
from planwave.graph.selection import Choices
from planwave.graph.task import TaskId

_ATTEMPT_ENDINGS = (
    EntryKind.ATTEMPT_FAILED,
    EntryKind.TASK_COMPLETED,
    EntryKind.TASK_FAILED,
    EntryKind.TASK_LEFT,
)


@dataclass(frozen=True, slots=True)
class Activity:
    """An attempt that has started and not ended."""

    number: int
    started: float
    folder: str
    agent: str
    phase: str = ""
    doing: str = "starting"


@dataclass(slots=True)
class Tally:
    slots: int = 1
    schedule: Schedule = Schedule.EAGER
    in_place: bool = False
    named: list[TaskId] = field(default_factory=list)
    """The IDs that the run was given. Empty means the whole plan."""
    selected: set[TaskId] = field(default_factory=set)
    unrecorded: dict[TaskId, str] = field(default_factory=dict)
    """The stages of the tasks whose endings the run could not write into the plan."""
    choices: Choices = field(default_factory=Choices)
    active: dict[TaskId, Activity] = field(default_factory=dict)
    endings: dict[TaskId, LogEntry] = field(default_factory=dict)
    """How the latest attempt ended, for each task that is not active."""
    limits: dict[str, float] = field(default_factory=dict)
    """Until when each agent is rate limited."""
    outages: set[str] = field(default_factory=set)
    """The agents in `limits` that cannot reach their service."""
    gate: str = ""
    """What the run itself is doing while no task is active."""
    end: LogEntry | None = None
    # By folder, because an attempt that is held and then resumed reports its cost twice.
    _costs: dict[str, float] = field(default_factory=dict)

    @property
    def cost_usd(self) -> float | None:
        return sum(self._costs.values()) if self._costs else None

    def add(self, event: LogEntry) -> None:
        kind, details, task = event.kind, event.details, event.task
        if kind is EntryKind.RUN_STARTED:
            self.slots, self.in_place = details["jobs"], details["in_place"]
            self.schedule = Schedule(details["schedule"])
            self.named = details.get("named", self.named)
            self.selected = set(details["tasks"])
            self.choices = Choices(*(details.get(each, False) for each in Choices._fields))
        elif kind is EntryKind.RUN_ENDED:
            self.end, self.gate = event, ""
            self.unrecorded = dict(details.get("unrecorded", ()))
        elif "reopened" in details:
            self.endings.pop(details["reopened"], None)
        elif kind is EntryKind.PAUSED:
            self.limits[details["agent"]] = details["until"]
            (self.outages.add if details.get("outage") else self.outages.discard)(details["agent"])
        elif task is None:
            self.gate = event.message if kind is EntryKind.PHASE else self.gate
        elif kind is EntryKind.ATTEMPT_STARTED:
            self.gate = ""
            self.endings.pop(task, None)
            self.active[task] = Activity(
                event.attempt or 1, event.time, details["folder"], details["agent"]
            )
        elif kind is EntryKind.PHASE and task in self.active:
            doing = "working" if details["phase"] == "agent" else event.message
            self.active[task] = replace(self.active[task], phase=details["phase"], doing=doing)
        elif kind in _ATTEMPT_ENDINGS:
            self.active.pop(task, None)
            self.endings[task] = event
            if details["cost_usd"] is not None:
                self._costs[details["folder"]] = details["cost_usd"]
