"""Runs the gate, or a completed task's checks, on the user's tree as it stands."""

from collections.abc import Callable
from contextlib import ExitStack

from planwave.attempt.checking import stage, try_gate
from planwave.attempt.commands import Commands
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError
from planwave.attempt.workdirs import Workdirs
from planwave.core.messages import CheckTree, StepEnded, VerifyTree
from planwave.core.states import STOPPED, Outcome, Result
from planwave.core.values import AttemptResult, folder_name
from planwave.graph.errors import HeldError, PlanwaveError
from planwave.graph.selection import Footprint
from planwave.graph.task import TaskId
from planwave.graph.text import listed
from planwave.plans.checks import checks_of
from planwave.system.processes import StoppedError, new_tag


class Trials:
    def __init__(
        self,
        services: Services,
        workdirs: Workdirs,
        run: int,
        note_checks: Callable[[TaskId, str], None],
    ) -> None:
        """`note_checks` stores why a task's checks failed, or "" if they passed."""
        self._services, self._workdirs = services, workdirs
        self._folder = services.layout.run_folder(run)
        self._note_checks = note_checks
        self.rewritten_by_gate: set[str] = set()
        """The files that `--verify` rewrites without any task's work."""
        self.gate_is_green = False
        """Whether `--verify` passed when it last ran on work that no task is to blame for."""

    def verify_tree(self, command: VerifyTree) -> StepEnded:
        outcome = self._try(command.moment, lambda each: try_gate(each, self.rewritten_by_gate))
        self.gate_is_green = outcome.result is Result.PASSED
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

        outcome = self._try(f"task-{folder_name(task.id)}", check, task.timeout)
        if outcome.result in (Result.PASSED, Result.FAILED):
            try:
                self._note_checks(task.id, outcome.reason)
            except PlanwaveError as error:
                self._services.log.warn(str(error))
        return StepEnded(command.ticket, outcome)

    def _try(
        self, name: str, run: Callable[[Commands], None], timeout: float | None = None
    ) -> Outcome:
        """Run commands in a workdir. `mendable` means that they failed, and not the setup."""
        services, tag, folder = self._services, new_tag(), self._folder / f"verify-at-{name}"
        try:
            with ExitStack() as stack:
                workdir = self._workdirs.take(stack, Footprint((), inferred=False), folder)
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
