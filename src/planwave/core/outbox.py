"""Collects the machine's commands, and remembers which of them have not been answered yet."""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

from planwave.core.log_entries import EntryKind, LogEntry, attempt_entry, phase_entry
from planwave.core.messages import (
    Cancel,
    CheckTree,
    Command,
    Finish,
    Forget,
    Request,
    RunStep,
    Save,
    Step,
    SyncPlan,
    VerifyTree,
    WakeAt,
)
from planwave.core.task_run import TaskRun
from planwave.core.values import Attempt
from planwave.graph.task import Patch, Task, TaskId


class Outbox:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.awaited: dict[int, Request] = {}
        """By ticket."""
        self._tickets = count(1)
        self._warned: set[str] = set()
        self.wake_at = math.inf

    def add(self, command: Forget | Cancel | Finish) -> None:
        self.commands.append(command)

    def wake(self, time: float) -> None:
        """Have a `Tick` come at this time, unless one comes sooner."""
        if time < self.wake_at:
            self.wake_at = time
            self.commands.append(WakeAt(time))

    def save(self, *attempts: Attempt) -> None:
        self.commands += [Save(attempts)] if attempts else []

    def step(
        self,
        step: Step,
        run: TaskRun,
        *,
        attempt: Attempt | None = None,
        ahead: Sequence[TaskRun] = (),
        saving: tuple[Attempt, ...] = (),
        **details: Any,
    ) -> None:
        """Ask for a step of the task's current attempt, once `saving` is in the journal."""
        own, others = attempt or run.current, tuple(each.current for each in ahead)
        ticket, base = next(self._tickets), tuple(run.base)
        self._send(RunStep(ticket, step, own, run.task, others, base, **details), saving)

    def in_steps(self) -> set[TaskId]:
        """Return the tasks whose current attempt a step is acting on."""
        steps = (each for each in self.awaited.values() if isinstance(each, RunStep))
        return {a.task for each in steps if each.step is not Step.DISCARD for a in each.batch}

    def sync(
        self, patches: dict[TaskId, Patch], starting: list[TaskRun], *, decisive: bool
    ) -> None:
        """Ask for a sync. New attempts are saved first, so that a kill leaves no stray mark."""
        starts = tuple(each.task.id for each in starting)
        command = SyncPlan(next(self._tickets), dict(patches), starts, decisive)
        self._send(command, tuple(each.current for each in starting))

    def verify_tree(self, moment: str) -> None:
        self._ask(VerifyTree(next(self._tickets), moment))

    def check_tree(self, task: Task) -> None:
        self._ask(CheckTree(next(self._tickets), task))

    def log(self, kind: EntryKind, run: TaskRun, message: str, **details: object) -> None:
        self.commands.append(attempt_entry(kind, run.current, message, **details))

    def phase(self, run: TaskRun, name: str, message: str) -> None:
        self.commands.append(phase_entry(run.current, name, message))

    def note(self, message: str, **details: object) -> None:
        self.commands.append(LogEntry(EntryKind.NOTE, message, details=details))

    def alert(self, message: str) -> None:
        self.commands.append(LogEntry(EntryKind.WARNING, message))

    def warn(self, message: str) -> None:
        """Give an alert, but only once."""
        if message not in self._warned:
            self._warned.add(message)
            self.alert(message)

    def _ask(self, command: VerifyTree | CheckTree) -> None:
        self.awaited[command.ticket] = command
        self.commands.append(command)

    def _send(self, command: RunStep | SyncPlan, saving: tuple[Attempt, ...]) -> None:
        self.awaited[command.ticket] = command
        self.commands.append(Save(saving, command) if saving else command)
