"""Keeps what each attempt holds between its steps, and the run's turn to land."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from planwave.attempt.commands import Commands
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptSpec
from planwave.attempt.workdirs import Workdirs
from planwave.core.values import Attempt
from planwave.graph.task import TaskId
from planwave.system.processes import Stop
from planwave.workspace.checkout import Snapshot
from planwave.workspace.targets.base import Checked, LandingTarget


class Held:
    """What an attempt holds from one step to the next."""

    def __init__(self, services: Services, target: LandingTarget) -> None:
        self._target = target
        self.services = replace(services, stop=Stop(services.stop), snapshot=self._snapshot)
        """The run's services, with a stop of its own, and with the work ahead in each snapshot."""
        self.ahead: Sequence[Attempt] = ()
        self.base: Sequence[Attempt] = ()
        """Those ahead of it that it builds on."""
        self.is_alone = True
        """Whether all that is ahead of it can only land together with it."""
        self.proved_on: Sequence[Attempt] = ()
        self.origin: Snapshot | None = None
        """Its latest snapshot."""
        self.workdir, self.objects = ExitStack(), ExitStack()
        self.objects.enter_context(services.project.pruner.sparing())
        self.commands: Commands | None = None
        self.checked: Checked | None = None
        self.examined = False
        """Whether it has passed all of the step `CHECK` once."""
        self.commit: str | None = None
        """Once it has landed with `--commit`, its commit, or "" if it got none."""

    def neighbours_paths(self) -> set[str]:
        """Return the paths of the work ahead that has not landed, and that it does not build on."""
        own = {each.folder for each in self.base}
        others = (e for e in self.ahead if e.folder not in own and not self._target.has_landed(e))
        return {change.path for each in others for change in each.work.changes}

    def give_back_workdir(self) -> None:
        self.workdir.close()
        self.commands = None

    def _snapshot(self) -> Snapshot:
        self.origin = self._target.snapshot(self.ahead)
        return self.origin


class Holdings:
    def __init__(self, services: Services, target: LandingTarget, workdirs: Workdirs) -> None:
        self._services, self._target, self._workdirs = services, target, workdirs
        self._held: dict[TaskId, Held] = {}
        self._turn, self._turn_of = ExitStack(), set[str]()
        self._lock = threading.Lock()

    def of(self, attempt: Attempt) -> Held:
        with self._lock:
            if attempt.task not in self._held:
                self._held[attempt.task] = Held(self._services, self._target)
            return self._held[attempt.task]

    def commands(self, spec: AttemptSpec, attempt: Attempt) -> Commands:
        """Return the attempt's commands, in a workdir that it keeps until it is released."""
        held = self.of(attempt)
        if held.commands is None:
            services, who = held.services, (attempt.task, attempt.number)
            folder = services.layout.root / attempt.folder
            workdir = self._workdirs.take(
                held.workdir, spec.footprint, folder, spec.documents, spec.session, services
            )
            held.commands = Commands(services, workdir, folder, attempt.tag, spec.timeout, who)
        return held.commands

    def wait_in_queue(self, attempt: Attempt) -> None:
        """Give back a waiting attempt's workspace if the queue is long, since each takes room."""
        in_use = sum(bool(held.commands) for held in list(self._held.values()))
        if in_use > 2 * self._services.settings.jobs and not attempt.in_place:
            self.of(attempt).give_back_workdir()

    def take_turn(self, batch: Sequence[Attempt]) -> bool:
        """Keep out other plans' landings until `end_turn`. Return whether that meant waiting."""
        with self._lock:
            folders = {attempt.folder for attempt in batch}
            if self._turn_of:
                self._turn_of = folders
                return False
        stack = ExitStack()
        waited = stack.enter_context(self._target.turn(self._services.stop))
        with self._lock:
            self._turn, self._turn_of = stack, folders
        return waited

    def end_turn(self, attempt: Attempt) -> None:
        """Give up the turn, if it was taken for this attempt's batch."""
        with self._lock:
            if attempt.folder in self._turn_of:
                self._turn.close()
                self._turn_of = set()

    def release(self, attempt: Attempt) -> None:
        self.end_turn(attempt)
        if held := self._held.pop(attempt.task, None):
            held.give_back_workdir()
            held.objects.close()
            # Its own `snapshot` refers back to it, which would keep it in memory.
            held.services = replace(held.services, snapshot=self._services.snapshot)
