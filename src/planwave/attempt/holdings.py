"""Keeps what each attempt holds between its steps: its workdir, and its turn to land."""

from collections import defaultdict
from contextlib import ExitStack

from planwave.attempt.commands import Commands
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptSpec
from planwave.attempt.workdirs import Workdirs
from planwave.core.values import Attempt
from planwave.graph.task import TaskId
from planwave.workspace.target import Checked, Target


class Held:
    """What an attempt holds from one step to the next."""

    def __init__(self) -> None:
        self.stack = ExitStack()
        self.commands: Commands | None = None
        self.has_turn = False
        self.checked: Checked | None = None
        self.commit: str | None = None
        """Once it has landed with `--commit`, its commit, or "" if it got none."""


class Holdings:
    def __init__(self, services: Services, target: Target, workdirs: Workdirs) -> None:
        self._services, self._target, self._workdirs = services, target, workdirs
        self._held: defaultdict[TaskId, Held] = defaultdict(Held)

    def of(self, attempt: Attempt) -> Held:
        return self._held[attempt.task]

    def has_any(self, attempt: Attempt) -> bool:
        return attempt.task in self._held

    def commands(self, spec: AttemptSpec, attempt: Attempt) -> Commands:
        """Return the attempt's commands, in a workdir that it keeps until it is released."""
        held, services = self.of(attempt), self._services
        if held.commands is None:
            folder, who = services.layout.root / attempt.folder, (attempt.task, attempt.number)
            workdir = self._workdirs.take(
                held.stack, spec.footprint, folder, spec.documents, spec.session
            )
            held.commands = Commands(services, workdir, folder, attempt.tag, spec.timeout, who)
        return held.commands

    def take_turn(self, attempt: Attempt) -> bool:
        """Keep out other plans' landings until the release. Return whether that meant waiting."""
        held, services = self.of(attempt), self._services
        if held.has_turn:
            return False
        held.has_turn = True
        held.stack.enter_context(services.project.pruner.sparing())
        return held.stack.enter_context(self._target.turn(services.stop))

    def release(self, attempt: Attempt) -> None:
        self._held.pop(attempt.task, Held()).stack.close()
