"""Opens a project for a command that changes it: a run, or one that works on what has landed."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from planwave.attempt.judge import Judge
from planwave.attempt.services import RunLog, Services
from planwave.attempt.workdir import declared
from planwave.core.log_entries import LogEntry
from planwave.core.rate_limits import RateLimits
from planwave.core.values import AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.history.doubts import Doubts
from planwave.history.journal import Journal
from planwave.history.undos import finish_undo
from planwave.plans.companions import companion_documents
from planwave.plans.open import open_store
from planwave.plans.preflight import Preflight
from planwave.run.preflight import Readiness
from planwave.system import disk
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout
from planwave.system.watchdog import Watchdog
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.environment import Environment
from planwave.workspace.files import remove_tree
from planwave.workspace.pool import cache_folder
from planwave.workspace.project import Project
from planwave.workspace.targets.base import LandingTarget
from planwave.workspace.targets.branch import BranchTarget
from planwave.workspace.targets.tree import TreeTarget

if TYPE_CHECKING:
    from planwave.attempt.sandbox import Sandbox


class Opened(NamedTuple):
    journal: Journal
    target: LandingTarget
    doubts: Doubts
    services: Services
    undone: dict[TaskId, bool]
    """What `finish_undo` has just done for an undo that was killed."""


@contextmanager
def opened(
    ready: Readiness,
    listener: Callable[[LogEntry], None],
    on_stop: Callable[[bool], None] = lambda _: None,
) -> Iterator[Opened]:
    """Hold the plan's run lock. A signal requests a stop, and `on_stop` hears if it is a second."""
    assert ready.checked is not None
    layout = ready.layout = replace(ready.layout, printing=True)
    settings, stop, undone = ready.settings, Stop(), {}
    with ExitStack() as stack:
        stack.enter_context(_stopping_on_signals(stop, on_stop))
        with disk.writing(layout.state):
            layout.create_state()
            stack.enter_context(layout.run_lock())
            journal = stack.enter_context(closing(Journal(layout.journal, layout.plan_file)))
            stack.callback(_drop_snapshots, layout, journal)
            target = _target(ready, journal)
            project = target.project
            project.objects.always_allow = settings.always_allow
            project.objects.admits = ready.scope.admits
            watch_touches(project, ready.checked)
            sandbox = _sandbox(ready, project)
            readable = sandbox.readable if sandbox and sandbox.packages else None
            tools = layout.scratch / "bin"
            services = Services(
                settings,
                layout,
                stop,
                project,
                Environment(layout.root, in_place=ready.in_place, tools=tools, readable=readable),
                Judge(layout, ready.scope, settings.always_allow),
                RateLimits(settings.max_wait),
                {"PLANWAVE_ROOT": str(layout.root), "PLANWAVE_PLAN": str(layout.plan)},
                RunLog(listener),
                target.snapshot,
                stack.enter_context(closing(Watchdog())),
                sandbox,
            )
            if journal.attempts(states=[AttemptState.UNDOING]) or any(
                layout.state.glob("landing/undo-*")
            ):
                with target.locked():
                    undone = finish_undo(
                        layout, journal, open_store(layout.plan, settings.plan_format)
                    )
        yield Opened(journal, target, Doubts(layout, journal, project), services, undone)


def _sandbox(ready: Readiness, project: Project) -> "Sandbox | None":
    if ready.confiner is None:
        return None
    from planwave.attempt.sandbox import Sandbox

    folder = cache_folder(project.root) / ready.layout.key
    return Sandbox(ready.confiner, ready.settings, project, folder, ready.layout.plan)


def _target(ready: Readiness, journal: Journal) -> LandingTarget:
    assert ready.repository is not None
    layout, settings = ready.layout, ready.settings
    places = (ready.repository, layout.state, layout.scratch, layout.snapshots)
    others = partial(_other_runs, journal, layout, time.time())
    if not settings.branch:
        return TreeTarget(Project(*places), layout, journal.confirm_landing, others)
    project = BranchProject(settings.branch, layout.plan, *places)
    return BranchTarget(project, layout, journal.confirm_landing, others, settings.timeout)


def watch_touches(project: Project, checked: Preflight) -> None:
    """Have snapshots hold the ignored files that `touches` name, or on a branch the documents."""
    if isinstance(project, BranchProject):
        project.documents = partial(companion_documents, checked.plan, project.plan, project.root)
    bound = (each.paths for each in checked.footprints.values() if not each.inferred)
    project.touches = declared([path for paths in bound for path in paths])


def _drop_snapshots(layout: Layout, journal: Journal) -> None:
    """Delete the run's own objects, unless the next run needs them for an unfinished attempt."""
    with suppress(PlanwaveError, OSError):
        if not journal.attempts(states=[AttemptState.RUNNING]):
            remove_tree(layout.snapshots)


def _other_runs(journal: Journal, own: Layout, since: float) -> list[Layout]:
    """Return the other plans that are running in this project, or have been since that time."""
    others = {}
    for run in journal.runs(of_all_plans=True):
        if run.ended is None or run.ended > since:
            layout = Layout(own.root, (own.root / run.plan).resolve())
            if layout.plan != own.plan and (run.ended or layout.running_pid()):
                others[layout.plan] = layout
    return list(others.values())


@contextmanager
def _stopping_on_signals(stop: Stop, on_stop: Callable[[bool], None]) -> Iterator[None]:
    def handle(number: int, _: FrameType | None) -> None:
        # A closing terminal may send its hangup twice, and that is no impatience. The machine is
        # told first, or it would start a stopped step's task again.
        at_once = stop.requested and number != signal.SIGHUP
        on_stop(at_once)
        stop.request()
        if at_once and stop.may_interrupt:
            raise KeyboardInterrupt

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
