"""Tries the setup and the gate as a run would, with no agent."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from planwave.attempt.checking import try_gate
from planwave.attempt.commands import Commands
from planwave.attempt.spec import AttemptError
from planwave.attempt.trials import Trials
from planwave.attempt.workdirs import Workdirs
from planwave.core.log_entries import LogEntry
from planwave.core.states import Result
from planwave.core.values import Fault
from planwave.graph.errors import PlanwaveError
from planwave.run.afterwards import after_run
from planwave.run.preflight import Readiness
from planwave.workspace.pool import cache_folder


class Failure(NamedTuple):
    key: str
    """The setting whose command failed: `setup` or `verify`."""
    reason: str
    log: Path


def try_commands(ready: Readiness, listener: Callable[[LogEntry], None]) -> Failure | None:
    """Try them in the plan's own workspace, so that the first run finds its packages installed."""
    failures = []

    def run(commands: Commands) -> None:
        try:
            if ready.settings.verify:
                try_gate(commands, set())
            else:
                commands.workdir.open()
                commands.setup()
        except AttemptError as error:
            key = "setup" if error.outcome.fault is Fault.SETUP else "verify"
            reason = str(error).removeprefix("--verify ").removeprefix("setup ")
            failures.append(Failure(key, reason, commands.folder / error.outcome.log))

    with after_run(ready, "init", listener, needs_run=False) as (parts, logs):
        folder = cache_folder(ready.layout.root) / ready.layout.key
        workdirs = Workdirs(parts.services, folder, in_place=ready.in_place)
        outcome = Trials(parts.services, workdirs, logs).in_workdir("start", run)
        parts.services.stop.check()
    if outcome.result is not Result.PASSED:
        raise PlanwaveError(outcome.reason)
    return next(iter(failures), None)
