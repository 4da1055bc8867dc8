"""What the commands that work on a finished run's changes have in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from planwave.attempt.trials import Trials
from planwave.attempt.workdirs import Workdirs
from planwave.core.log_entries import LogEntry
from planwave.core.values import AttemptState, Change
from planwave.graph.errors import HeldError, PlanwaveError, RefusedError
from planwave.graph.task import Task
from planwave.graph.text import listed
from planwave.plans.checks import checks_of
from planwave.run.opening import Opened, opened
from planwave.run.preflight import Readiness
from planwave.system.processes import PID_FILE, StoppedError, end_leftovers
from planwave.workspace.files import remove_tree
from planwave.workspace.pool import cache_folder


@contextmanager
def after_run(
    ready: Readiness, verb: str, listener: Callable[[LogEntry], None], *, needs_run: bool = True
) -> Iterator[tuple[Opened, Path]]:
    """Open a project in which no run is live or cut short. Also yield a new folder for logs."""
    if pid := ready.layout.running_pid():
        fix = f"`planwave stop {ready.layout.plan_file}` ends it"
        raise RefusedError(
            f"`{verb}` needs the plan to rest, and pid {pid} is at work on it; {fix}"
        )
    if needs_run and not ready.layout.journal.exists():
        raise RefusedError(
            f"{ready.layout.plan_file}: no run is on record, so there is nothing to {verb}"
        )
    try:
        with opened(ready, listener) as parts:
            states = [AttemptState.RUNNING, AttemptState.LANDED]
            if cut_short := [each.task for each in parts.journal.attempts(states=states)]:
                fix = "run the plan to settle that first"
                raise RefusedError(f"a run was cut short during {listed(cut_short)}; {fix}")
            logs = ready.layout.state / "logs" / ready.layout.key / verb
            for tag in logs.parent.glob("*/*/tag"):  # of a command that was killed
                end_leftovers(tag.read_text() or "none", tag.with_name(PID_FILE))
                tag.unlink()
            remove_tree(logs)
            with parts.target.locked():
                parts.doubts.landings.look()
            yield parts, logs
    except StoppedError:
        raise KeyboardInterrupt from None
    except (HeldError, OSError) as error:
        raise PlanwaveError(str(error)) from None


def trials_of(parts: Opened, logs: Path) -> Trials:
    """Return trials in a workspace, even for a plan that ran in place: they must change nothing."""
    layout = parts.services.layout
    workdirs = Workdirs(parts.services, cache_folder(layout.root) / layout.key, in_place=False)
    return Trials(parts.services, workdirs, logs)


def newly_failing(
    parts: Opened, logs: Path, tasks: Sequence[Task], changes: Sequence[Change]
) -> list[str]:
    """Say which of these tasks' checks, or the gate, pass now and would fail after the changes."""
    trials, gate = trials_of(parts, logs), bool(parts.services.settings.verify)
    tasks = [task for task in tasks if checks_of(task).commands]
    if not (
        failing := changes and (tasks or gate) and trials.failing("end", changes, tasks, gate=gate)
    ):
        return []
    again = [task for task in tasks if task.id in failing]
    anyway = trials.failing("start", (), again, gate=None in failing)
    names = {key: "the gate" if key is None else f"the checks of {key}" for key in failing}
    if anyway:
        parts.services.log.warn(
            f"failing already, so not heeded: {listed(map(names.get, anyway), 5)}"
        )
    return [f"{names[key]}: {failing[key]}" for key in failing if key not in anyway][:10]
