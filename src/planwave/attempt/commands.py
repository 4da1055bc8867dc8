"""Runs an attempt's commands in its workdir, with their output in the attempt's folder."""

import copy
import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from planwave.attempt.services import Services
from planwave.attempt.spec import CommandError
from planwave.attempt.workdir import Workdir
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.values import Fault
from planwave.graph.regex import regex
from planwave.graph.task import TaskId
from planwave.graph.text import one_line
from planwave.plans.attempt_guard import RUN_ADDRESS, RUN_VARIABLES, AttemptGuard
from planwave.plans.scripts import as_script
from planwave.system.excerpts import excerpt_of
from planwave.system.idleness import Idleness
from planwave.system.places import TASK_FILE
from planwave.system.processes import PID_FILE, Exit, Processes, shell, tail
from planwave.workspace.files import remove_tree

_FAULTS = {"setup": Fault.SETUP, "check": Fault.CHECK, "verify": Fault.GATE}
NO_CONNECTION = regex(
    r"(?i)connection refused|network is unreachable|(?:could ?n.t|failed to|unable to) connect"
    r"|could not (?:connect|resolve)|name resolution|name or service not known|dns error|dial tcp"
    r"|ECONNREFUSED|ENETUNREACH|EAI_AGAIN|ENOTFOUND|UnknownHost|network was disabled"
)
_NO_NETWORK = (
    "; in the sandbox it has a network of its own, so if it needs this machine's, "
    "set `check_network = true`"
)
_READ_ONLY = "; if it must write outside the workspace, list that folder in `sandbox_write`"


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
        self._processes = Processes(tag, folder / PID_FILE, services.stop, services.watchdog)
        self.guarded_file = folder / TASK_FILE if services.sandbox else workdir.task_file
        """The notes on its edits of the plan lie beside this, out of a sandboxed agent's reach."""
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

    def limited(self, seconds: float = math.inf, log_prefix: str = "") -> "Commands":
        """Return the same commands with a time limit that is no longer, or with other logs."""
        other = copy.copy(self)
        other._timeout = min(self._timeout, seconds)
        other.log_prefix = log_prefix or self.log_prefix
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
        is_check = phase not in ("setup", "run_command")
        variables = {"CI": "true"} if is_check and "CI" not in os.environ else {}
        script = shell(as_script(command))
        ended = self.run(script, log, variables=variables, timeout=timeout, network=not is_check)
        if ended.fault:
            reason, output = f"{called or quoted(command)} {ended.fault}", excerpt_of(log, start)
            if sandbox := self.services.sandbox:
                said = tail(log, min(log.stat().st_size - start, 1 << 16))
                cut_off = is_check and sandbox.has_own_network and NO_CONNECTION.search(said)
                reason += _NO_NETWORK * bool(cut_off)
                reason += _READ_ONLY * ("read-only file system" in said.lower())
            raise CommandError(ended, reason, _FAULTS.get(phase, Fault.AGENT), log.name, output)

    def run(
        self,
        command: Sequence[str],
        output: Path,
        errors: Path | None = None,
        stdin: Path | None = None,
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
        idle_timeout: float | None = None,
        *,
        agent: str | None = None,
        network: bool = True,
    ) -> Exit:
        """Run a program. The sandbox needs to know the kind of `agent` that it is, if it is one."""
        workdir, sandbox = self.workdir, self.services.sandbox
        workdir.mark_dirty()
        watched = (workdir.path, workdir.task_file.parent)
        environment = self.services.environment.within(
            workdir.path, workdir.seen, has_venv=workdir.has_venv()
        )
        own = {**self.variables, **(variables or {}), "PLANWAVE_PORT": str(workdir.port)}
        with ExitStack() as stack:
            if sandbox:
                environment |= {k: sandbox.translated(workdir.path, v) for k, v in own.items()}
                socket = self._serve_edits(stack, environment)
                command, environment = sandbox.wrapped(
                    workdir.path, command, environment, agent=agent, network=network, socket=socket
                )
            else:
                environment |= own
            return self._processes.run(
                command,
                workdir.path,
                environment,
                timeout=timeout or self._timeout,
                output=output,
                errors=errors,
                stdin=stdin,
                idleness=Idleness(idle_timeout, watched) if idle_timeout else None,
            )

    def _serve_edits(self, stack: ExitStack, environment: Mapping[str, str]) -> Path | None:
        """Take a sandboxed command's edits of the plan, and return the socket for them."""
        from planwave.attempt.task_server import GuardedManager, serving

        folder, layout = self.workdir.task_file.parent, self.services.layout
        is_own = "PLANWAVE_TASK_FILE" in self.variables and "PLANWAVE_WORKER" not in self.variables
        if not is_own or folder.is_symlink() or not folder.is_dir():
            return None
        guard = AttemptGuard(self.guarded_file, str(self._task))
        tasks = GuardedManager(layout.plan, layout.root, self.services.settings.plan_format, guard)
        temporary = stack.enter_context(self.services.watchdog.temporary_folder())
        socket = stack.enter_context(serving(tasks, temporary))
        variables = json.dumps({name: environment[name] for name in self.variables})
        for name, text in ((RUN_ADDRESS, str(socket)), (RUN_VARIABLES, variables)):
            remove_tree(folder / name)  # an agent may have left a link here
            (folder / name).write_text(text)
        return socket


def quoted(command: str) -> str:
    return f"`{one_line(command.replace(chr(10), '; '), 200)}`"
