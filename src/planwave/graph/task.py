"""The types for a task, a patch to its fields, and an edit of several tasks."""

# A default list or dictionary is shared, so copy one before changing it.
# ruff: noqa: RUF012

from enum import StrEnum
from typing import Any, NamedTuple

TaskId = int | str
"""An integer in a task folder, a string in a Markdown plan."""

RUN_NOTE = "planwave: "
"""Starts a log entry that tells why a run gave up. The next entry replaces it."""
UNDO_NOTE = f"{RUN_NOTE}its change was undone"
QUESTION_NOTE = f"{RUN_NOTE}needs you: "


class Status(StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"


class Task(NamedTuple):
    id: TaskId
    subject: str
    description: str = ""
    status: Status = Status.PENDING
    depends_on: list[TaskId] = []
    """The stored edges: every task that this one waits for, finished or not."""
    blocked_by: list[TaskId] = []
    """The unfinished part of `depends_on`. Never stored: `Graph.view` fills it in."""
    owner: str = ""
    shelved: str = ""
    """The plan's word, such as "deferred", for a task that runs only when it is named."""
    failed: bool = False
    """Whether a Markdown plan says `Blocked`, as it does after a run gave up on the task."""
    touches: tuple[str, ...] | None = None
    loose_touches: str = ""
    """`touches` as written, when that is anything but a list in brackets."""
    scope_ok: bool | None = None
    location: str = ""
    conflict_group: str = ""
    validation: str = ""
    check_command: str = ""
    run_command: str = ""
    agent: str = ""
    model: str = ""
    timeout: float | None = None
    queue: str = ""
    """The Temporal task queue for its attempts, when the run has workers."""
    log: str = ""
    files: str = ""
    manual: bool = False
    """Whether it is a person's item, which goes to no agent."""
    optional: bool = False
    """Whether a run leaves it out by default. It then blocks nothing."""
    manual_steps: tuple[str, ...] = ()
    """What the plan asks a person to check once the task is done, and nobody has ticked yet."""
    paused: str = ""
    """The finished task whose `manual_steps` the plan says to wait for before this one starts."""

    @property
    def done(self) -> bool:
        return self.status is Status.COMPLETED

    @property
    def claimant(self) -> str:
        """The owner while the task is in progress, else "", as plans also use `owner` for roles."""
        return self.owner if self.status is Status.IN_PROGRESS else ""

    def to_json(self) -> dict[str, Any]:
        optional = {
            "touches": None if self.touches is None else list(self.touches),
            "scope_ok": self.scope_ok,
            "location": self.location,
            "conflict_group": self.conflict_group,
            "validation": self.validation,
            "check_command": self.check_command,
            "run_command": self.run_command,
            "agent": self.agent,
            "model": self.model,
            "timeout": self.timeout,
            "queue": self.queue,
            "shelved": self.shelved,
            "log": self.log,
            "files": self.files,
            "manual": self.manual or None,
            "optional": self.optional or None,
            "manual_steps": list(self.manual_steps) or None,
            "paused": self.paused,
        }
        return {
            "id": self.id,
            "subject": self.subject,
            "description": self.description,
            "status": self.status.value,
            "blockedBy": self.blocked_by,
            "dependsOn": self.depends_on,
            "owner": self.owner,
            **{key: value for key, value in optional.items() if value not in (None, "")},
        }


class Patch(NamedTuple):
    """New values for a task's fields, in the order a plan lists them. None leaves one alone."""

    subject: str | None = None
    depends_on: list[TaskId] | None = None
    location: str | None = None
    description: str | None = None
    touches: tuple[str, ...] | None = None
    scope_ok: bool | None = None
    conflict_group: str | None = None
    validation: str | None = None
    check_command: str | None = None
    run_command: str | None = None
    owner: str | None = None
    status: Status | None = None
    log: str | None = None
    log_entry: str | None = None
    """One line to add to the log, keeping what people wrote there."""
    files: tuple[str, ...] | None = None
    shelved: str | None = None
    """With `status` pending: the plan's own word, such as "deferred", to write instead."""
    failed: bool | None = None
    """With `status` pending: a run gave up on the task, which Markdown spells `Blocked`."""

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class Edit(NamedTuple):
    """Changes that a store makes together or not at all."""

    created: dict[TaskId, Patch] = {}
    changed: dict[TaskId, Patch] = {}
    deleted: tuple[TaskId, ...] = ()
    refines: bool = False
    """Whether it stores a proposal of `refine`, which another tool's plan keeps beside itself."""

    @property
    def reshapes(self) -> bool:
        """Whether tasks or edges change, and not only what the tasks say."""
        rewired = any(patch.depends_on is not None for patch in self.changed.values())
        return bool(self.created or self.deleted or rewired)

    def __bool__(self) -> bool:
        return bool(self.created or self.changed or self.deleted)
