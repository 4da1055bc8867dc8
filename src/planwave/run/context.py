"""What all attempts of one run share."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from planwave.attempt.judge import Judge
from planwave.attempt.services import Host
from planwave.core.log_entries import LogEntry
from planwave.core.rate_limits import RateLimits
from planwave.core.values import HaltError, Report
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.history.journal import Journal
from planwave.run.plan_sync import Keeper
from planwave.run.preflight import Readiness
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout, try_lock
from planwave.workspace import landing
from planwave.workspace.checkout import Snapshot
from planwave.workspace.environment import Environment
from planwave.workspace.git import GitError
from planwave.workspace.pool import Pool, cache_folder
from planwave.workspace.project import Project


class Context(Host):
    def __init__(
        self, ready: Readiness, journal: Journal, stop: Stop, listener: Callable[[LogEntry], None]
    ) -> None:
        super().__init__()
        assert ready.repository is not None
        self.ready = ready
        self.settings = ready.settings
        self.layout = layout = ready.layout
        self.journal = journal
        self.stop = stop
        self.project = Project(ready.repository, layout.state, layout.scratch)
        self.pool = Pool(self.project, cache_folder(layout.root) / layout.key)
        self.environment = Environment(
            layout.root, in_place=ready.in_place, tools=layout.scratch / "bin"
        )
        self.keeper = Keeper(ready.store, ready.repository)
        self.judge = Judge(layout, ready.scope, self.settings.always_allow)
        self.pauses = RateLimits(self.settings.max_wait)
        self.variables = {"PLANWAVE_ROOT": str(layout.root), "PLANWAVE_PLAN": str(layout.plan)}
        self._turn = threading.Lock()
        self.gated = False
        """Whether each landing must pass `--verify`."""
        self._began = time.time()
        self.run = journal.begin_run()
        self._listener = listener
        self._telling = threading.RLock()
        self._clock = itertools.count()
        self._latest: tuple[int, Snapshot] | None = None

    def tell(self, event: LogEntry) -> None:
        with self._telling:
            with suppress(PlanwaveError):  # a full disk is reported by the writes that matter
                self.journal.add_event(self.run, event)
            self._listener(event)

    def reported_in_plan(self, task_id: TaskId) -> Report:
        return self.keeper.report(task_id)

    @contextmanager
    def tree(self) -> Iterator[Project]:
        """The user's tree, locked, and with no half of a killed run's landing in it."""
        with self.project.locked():
            landing.settle(self.project, self.journal.confirm_landing)
            yield self.project

    @contextmanager
    def landing_turn(self) -> Iterator[None]:
        """Landings pass the gate and commit one at a time, those of other plans' runs included."""
        with self._turn, open(self.layout.state / "locks/landing", "w") as file:
            while not try_lock(file.fileno()):
                self.stop.sleep(0.01)
            yield

    def other_runs(self) -> list[Layout]:
        """The other plans that are running in this project, or have been since this run began."""
        root, others = self.layout.root, {}
        for run in self.journal.runs(of_all_plans=True):
            if run.ended is None or run.ended > self._began:
                layout = Layout(root, (root / run.plan).resolve())
                if layout.plan != self.layout.plan and (run.ended or layout.running_pid()):
                    others[layout.plan] = layout
        return list(others.values())

    def snapshot(self) -> Snapshot:
        """Attempts that ask at the same time share one, provided that it began after they asked."""
        asked = next(self._clock)
        with self.tree() as project:
            if self._latest is None or self._latest[0] < asked:
                try:
                    self._latest = (next(self._clock), project.snapshot())
                except GitError as error:
                    fix = "if git names a file, make it readable or ignore it"
                    raise HaltError(f"the project cannot be read: {error}; {fix}") from None
            return self._latest[1]
