"""Runs an attempt's commands in its workdir, with their output in the attempt's folder."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError
from planwave.attempt.workdir import Workdir
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.values import Fault
from planwave.graph.task import TaskId
from planwave.graph.text import one_line
from planwave.plans.scripts import as_script
from planwave.system.excerpts import excerpt_of
from planwave.system.idleness import Idleness
from planwave.system.processes import PID_FILE, Exit, Processes, shell

_FAULTS = {"setup": Fault.SETUP, "check": Fault.CHECK, "verify": Fault.GATE}


class Commands:
    def __init__(
        self,
        services: Services,
        workdir: Workdir,
        folder: Path,
        tag: str,
        timeout: float,
        attempt: tuple[TaskId, int] | None = None,
    ) -> None:
        self.services = services
        self.workdir = workdir
        self.folder = folder
        self._timeout = timeout
        self._processes = Processes(tag, folder / PID_FILE, services.stop)
        self._task = attempt[0] if attempt else None
        self._number = attempt[1] if attempt else None
        self.log_prefix = ""
        """Keeps the logs of a second round of checks apart from the first."""
        self.variables = dict(services.variables)
        if attempt is not None:
            self.variables |= {
                "PLANWAVE_TASK_ID": str(self._task),
                "PLANWAVE_ATTEMPT": str(self._number),
                "PLANWAVE_TASK_FILE": str(workdir.task_file),
            }
        folder.mkdir(parents=True, exist_ok=True)

    def without_task(self) -> "Commands":
        """Return commands for the same workdir, once the task's work is taken out of it."""
        other = copy.copy(self)
        other.variables, other.log_prefix = dict(self.services.variables), "baseline-"
        return other

    def tell(self, kind: EntryKind, message: str, **details: object) -> None:
        self.services.log.tell(LogEntry(kind, message, self._task, self._number, details))

    def phase(self, name: str, message: str = "") -> None:
        self.tell(EntryKind.PHASE, message or name, phase=name)

    def setup(self) -> bool:
        """Run the setup command if it is due, and say whether it was."""
        settings = self.services.settings
        if not settings.setup or not (self.workdir.path / settings.setup_when).exists():
            return False
        with self.workdir.setting_up():
            self.command("setup", settings.setup, f"setup {quoted(settings.setup)}")
        return True

    def command(self, phase: str, command: str, called: str = "") -> None:
        """Run a shell command, and fail the attempt unless it exits 0."""
        log = self.folder / f"{self.log_prefix}{phase}.log"
        again = " without the task" * (self.log_prefix == "baseline-")
        self.phase(phase, f"{phase} {quoted(command)}{again}")
        with open(log, "a", errors="replace") as file:
            start = file.tell()
            file.write(f"$ {command}\n")
        # A task's own timeout is for its own work, and not for the project's setup and gate.
        timeout = self.services.settings.timeout if phase in ("setup", "verify") else None
        # Without CI, many test runners watch for changes and never end.
        unattended = phase in ("check", "verify") and "CI" not in os.environ
        variables = {"CI": "true"} if unattended else {}
        ended = self.run(shell(as_script(command)), log, variables=variables, timeout=timeout)
        if ended.fault:
            reason, output = f"{called or quoted(command)} {ended.fault}", excerpt_of(log, start)
            raise AttemptError(reason, _FAULTS.get(phase, Fault.AGENT), log.name, output=output)

    def run(
        self,
        command: Sequence[str],
        output: Path,
        errors: Path | None = None,
        stdin: Path | None = None,
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
        idle_timeout: float | None = None,
    ) -> Exit:
        self.workdir.mark_dirty()
        watched = (self.workdir.path, self.workdir.task_file.parent)
        environment = self.services.environment.within(self.workdir.path)
        environment |= {**self.variables, **(variables or {})}
        return self._processes.run(
            command,
            self.workdir.path,
            environment,
            timeout=timeout or self._timeout,
            output=output,
            errors=errors,
            stdin=stdin,
            idleness=Idleness(idle_timeout, watched) if idle_timeout else None,
        )


def quoted(command: str) -> str:
    return f"`{one_line(command.replace(chr(10), '; '), 200)}`"
