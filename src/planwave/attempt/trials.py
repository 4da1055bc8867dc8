"""Runs commands for no attempt: the gate, or completed tasks' checks, on the user's tree."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from planwave.attempt.checking import stage, try_gate
from planwave.attempt.commands import Commands
from planwave.attempt.proving import check_key
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError
from planwave.attempt.workdirs import Workdirs
from planwave.core.messages import CheckTree, StepEnded, VerifyTree
from planwave.core.states import STOPPED, Outcome, Result
from planwave.core.values import AttemptResult, Change, folder_name
from planwave.graph.errors import HeldError, PlanwaveError
from planwave.graph.selection import Footprint
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.plans.checks import checks_of
from planwave.system import disk
from planwave.system.processes import StoppedError, new_tag


class Trials:
    def __init__(
        self,
        services: Services,
        workdirs: Workdirs,
        folder: Path,
        note_checks: Callable[[TaskId, str], None] = lambda *_: None,
    ) -> None:
        """Logs go into `folder`. `note_checks` stores why a task's checks failed, if they did."""
        self._services, self._workdirs = services, workdirs
        self._folder = folder
        self._note_checks = note_checks
        self.rewritten_by_gate: set[str] = set()
        """The files that `--verify` rewrites without any task's work."""
        self.gate_is_green = False
        """Whether `--verify` passed when it last ran on work that no task is to blame for."""
        self._trying = threading.Lock()

    def gate_passes(self) -> bool:
        """Return `gate_is_green`, once a run of the gate on the user's tree has ended."""
        with self._trying:
            return self.gate_is_green

    def verify_tree(self, command: VerifyTree) -> StepEnded:
        with self._trying:
            outcome = self.in_workdir(
                command.moment, lambda each: try_gate(each, self.rewritten_by_gate)
            )
            self.gate_is_green = outcome.passed
        if paths := sorted(self.rewritten_by_gate):
            said = "which lands only where a task has changed the same file"
            self._services.log.warn(f"--verify rewrites {listed(paths, 5)}, {said}")
        return StepEnded(command.ticket, outcome)

    def check_tree(self, command: CheckTree) -> StepEnded:
        task = command.task

        def check(commands: Commands) -> None:
            commands.variables["PLANWAVE_TASK_ID"] = str(task.id)
            stage(commands, AttemptResult())
            for each in checks_of(task).commands:
                commands.command("check", each)

        outcome = self.in_workdir(f"task-{folder_name(task.id)}", check, task.timeout)
        if outcome.result in (Result.PASSED, Result.FAILED):
            try:
                self._note_checks(task.id, outcome.reason)
            except PlanwaveError as error:
                self._services.log.warn(str(error))
        return StepEnded(command.ticket, outcome)

    def failing(
        self, name: str, changes: Sequence[Change], tasks: Sequence[Task], *, gate: bool
    ) -> dict[TaskId | None, str]:
        """Return why each task's checks, or the gate as None, fail with these changes made."""
        failures: dict[TaskId | None, str] = {}
        results: dict[tuple[str, ...], str] = {}

        def failure(commands: Commands, phase: str, lines: Sequence[str]) -> str:
            try:
                for each in lines:
                    commands.command(phase, each)
            except AttemptError as error:
                return f"{error} (see {disk.shown(commands.folder / error.outcome.log)})"
            return ""

        def check(commands: Commands) -> None:
            stage(commands, AttemptResult(list(changes)))
            for task in tasks:
                commands.variables["PLANWAVE_TASK_ID"] = str(task.id)
                lines = checks_of(task).commands
                key = tuple(check_key(each, task.id) for each in lines)
                failures[task.id] = results[key] = (
                    results[key] if key in results else failure(commands, "check", lines)
                )
            commands.variables.pop("PLANWAVE_TASK_ID", None)
            failures[None] = failure(commands, "verify", [self._services.settings.verify] * gate)

        outcome = self.in_workdir(name, check)
        self._services.stop.check()
        if outcome.result is not Result.PASSED:
            raise PlanwaveError(f"the checks cannot be run: {outcome.reason}")
        return {key: reason for key, reason in failures.items() if reason}

    def in_workdir(
        self,
        name: str,
        run: Callable[[Commands], None],
        timeout: float | None = None,
        documents: Sequence[str] = (),
    ) -> Outcome:
        """Run commands in a workdir. `mendable` means that they failed, and not the setup."""
        services, tag, folder = self._services, new_tag(), self._folder / f"verify-at-{name}"
        try:
            with ExitStack() as stack:
                workdir = self._workdirs.take(
                    stack, Footprint((), inferred=False), folder, documents
                )
                timeout = timeout or services.settings.timeout
                commands = Commands(services, workdir, folder, tag, timeout)
                (folder / "tag").write_text(tag)
                run(commands)
        except AttemptError as error:
            log = (folder / error.outcome.log).relative_to(services.layout.root)
            return Outcome(Result.FAILED, f"{error} (see {log})", mendable=error.outcome.mendable)
        except HeldError as error:
            return Outcome(Result.FAILED, str(error))
        except StoppedError:
            return STOPPED
        except (PlanwaveError, OSError) as error:
            return Outcome(Result.HALTED, str(error))
        return Outcome()
