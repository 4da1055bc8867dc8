"""A run from its lock to its summary, whatever ends it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from planwave.attempt.commands import PID_FILE
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.values import AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import counted, listed
from planwave.history.journal import Journal
from planwave.run import recording
from planwave.run.context import Context
from planwave.run.gate import Verdict, end_leftover_gate, verify_tree
from planwave.run.leftovers import recover
from planwave.run.loop import Runner
from planwave.run.preflight import Readiness
from planwave.run.summary import clashing_plan, summarise, summary_path
from planwave.system import disk
from planwave.system.processes import Stop, StoppedError, end_leftovers

INTERRUPTED = 130


class Ending(Struct):
    summary: dict[str, Any]
    summary_path: Path | None
    """None if it could not be written."""
    interrupted: bool
    in_place: bool
    problems: list[str] = field(default_factory=list)
    """What went wrong with the run as a whole."""

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return INTERRUPTED
        return int(
            bool(self.problems) or self.summary["tasks_completed"] < self.summary["tasks_total"]
        )


class _AbortError(BaseException):
    """A second signal: stop waiting for anything."""


def run_plan(ready: Readiness, listener: Callable[[LogEntry], None]) -> Ending:
    """Run a plan that passed preflight. PlanwaveError means that nothing was started."""
    layout = ready.layout = replace(ready.layout, printing=True)
    stop = Stop()
    with ExitStack() as stack:
        stack.enter_context(_stopping_on_signals(stop))
        with disk.writing(layout.state):
            layout.create_state()
            stack.enter_context(layout.run_lock())
            journal = stack.enter_context(closing(Journal(layout.journal, layout.plan_file)))
            context = Context(ready, journal, stop, listener)
        workers = None
        if ready.settings.temporal:
            from planwave.attempt.temporal.executor import TemporalExecutor

            workers = stack.enter_context(closing(TemporalExecutor(context)))
        runner = Runner(context, workers)
        problems: list[str] = []
        try:
            _announce(context)
            _conduct(context, runner, problems)
        except (StoppedError, _AbortError):
            pass
        except (PlanwaveError, OSError) as error:
            problems.append(str(error))
        finally:
            stop.final = True
            interrupted = stop.requested
            _abandon(context, runner)
        return _conclude(context, runner, problems, interrupted=interrupted)


def _announce(context: Context) -> None:
    ready, settings = context.ready, context.settings
    assert ready.checked is not None
    selected = [ready.checked.plan.graph[each] for each in ready.checked.selected]
    tasks = [task for task in selected if not ready.checked.is_left_out(task)]
    left = [
        task
        for task in tasks
        if not task.done and (not task.shelved or task.id in ready.checked.named)
    ]
    message = f"{disk.shown(ready.layout.plan)}: {len(left)} of {counted(len(tasks), 'task')} to do"
    details = {
        "run": context.run,
        "plan": ready.layout.plan_file,
        "tasks": ready.checked.selected,
        "named": sorted(ready.checked.named, key=str),
        "jobs": ready.slots,
        "schedule": settings.schedule.value,
        "in_place": ready.in_place,
        **ready.checked.choices._asdict(),
    }
    context.tell(
        LogEntry(
            EntryKind.RUN_STARTED, f"{message}, up to {ready.slots} at a time", details=details
        )
    )
    if optional := [task.id for task in selected if ready.checked.is_left_out(task)]:
        context.note(f"left out as optional: {listed(optional)}; --with-optional runs those too")
    if ready.autolab:
        context.note(str(ready.autolab))
    if ready.in_place:
        why = "" if settings.in_place else "this folder is not in a git repository, so "
        context.note(f"{why}agents work in place, in your own tree: a failed attempt's edits stay")
    if ready.slots < settings.jobs:
        context.note("in place, --verify can judge only one task at a time")
    if settings.budget_usd is not None and not settings.temporal:
        agents = [
            *(ready.agents.agent(t) for t in left if not ready.checked.held(t)),
            ready.agents.reviewer(),
        ]
        if silent := sorted({each.name for each in agents if each and not each.reports_cost}):
            context.warn(f"--budget-usd cannot count what reports no cost: {listed(silent)}")
    path, why = summary_path(ready)
    if why:
        context.note(why)
    _warn_of_clash(context, path)


def _conduct(context: Context, runner: Runner, problems: list[str]) -> None:
    worked = recover(context)
    gate = verify_tree(context, "start") if context.settings.verify else Verdict()
    context.gated = bool(context.settings.verify) and not gate.red
    if gate.red:
        early = "the gate is red before any task has run, so it is required only at the end"
        context.warn(f"{early}: {gate.fault}")
    elif gate.fault:
        context.warn(f"the gate could not be tried, and each landing must pass it: {gate.fault}")
    runner.run(worked)
    context.stop.check()
    problems += filter(None, [runner.halted, runner.agenda.invalid])
    if gate.fault and any(progress.attempts for progress in runner.agenda.progress.values()):
        gate = verify_tree(context, "end")
        if not gate.fault:
            context.note("the gate is green now")
    if gate.fault:
        problems.append(gate.fault)


def _abandon(context: Context, runner: Runner) -> None:
    """Leave no process behind. The journal keeps these attempts open for the next run."""
    context.stop.request()
    with suppress(PlanwaveError):
        if context.settings.verify:
            end_leftover_gate(context, context.run, grace=0)
    for attempt in list(runner.active.values()):
        end_leftovers(attempt.tag, context.layout.root / attempt.folder / PID_FILE, grace=0)
    # Only now, because a commit hook holds the plan's lock for as long as it lives.
    for attempt in list(runner.active.values()):
        if attempt.state is not AttemptState.LANDED:
            recording.record_undone(context, attempt)


def _conclude(
    context: Context, runner: Runner, problems: list[str], *, interrupted: bool
) -> Ending:
    agenda, keeper = runner.agenda, context.keeper
    with suppress(PlanwaveError, OSError):
        keeper.refresh()
    if landed := [each for each in keeper.unwritten if agenda.progress[each].completed]:
        problems.append(
            f"the plan does not yet say that {listed(landed)} landed; the next run records it"
        )
    summary = summarise(context, agenda, "interrupted" if interrupted else next(iter(problems), ""))
    path: Path | None = summary_path(context.ready)[0]
    assert path is not None
    try:
        _warn_of_clash(context, path)
        with suppress(PlanwaveError, OSError):
            context.journal.end_run(context.run, summary)
            _own_copy(context).parent.mkdir(parents=True, exist_ok=True)
            disk.replace(_own_copy(context), disk.json_bytes(summary))
        if keeper.elsewhere() and _belongs_to_a_branch(context, path):
            path = _own_copy(context)
        else:
            with disk.locked(path.parent):
                disk.replace(path, disk.json_bytes(summary))
    except (PlanwaveError, OSError) as error:
        path = None
        problems.append(f"the summary was not written: {error}")
    ending = Ending(summary, path, interrupted, context.ready.in_place, problems)
    details = {"exit_code": ending.exit_code, "problems": problems}
    context.tell(
        LogEntry(EntryKind.RUN_ENDED, "interrupted" if interrupted else "finished", details=details)
    )
    return ending


def _belongs_to_a_branch(context: Context, path: Path) -> bool:
    """After a switch, writing it there would change the other branch, or bar the way back."""
    repository = context.project.repository
    ends = ("HEAD", context.keeper.start)
    return not path.parent.exists() or any(repository.holds(each, path) for each in ends)


def _own_copy(context: Context) -> Path:
    return context.layout.run_folder(context.run) / "summary.json"


def _warn_of_clash(context: Context, path: Path) -> None:
    if other := clashing_plan(context, path):
        context.warn(
            f"{disk.shown(path)} is also the summary of {other}, and the last run to end "
            f"overwrites it; keep the plans in separate folders, "
            f"or read {disk.shown(_own_copy(context))}"
        )


@contextmanager
def _stopping_on_signals(stop: Stop) -> Iterator[None]:
    def handle(number: int, _: FrameType | None) -> None:
        if stop.final:
            return
        # A closing terminal may send its hangup twice, and that is no impatience.
        if stop.requested and number != signal.SIGHUP:
            stop.final = True
            raise _AbortError
        stop.request()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
