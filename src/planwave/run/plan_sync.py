"""The run's dealings with the plan, which people and agents may edit at any moment."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from planwave.core.values import Report
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import errors
from planwave.graph.task import Edit, Patch, Status, Task, TaskId
from planwave.plans.base import Plan, Store
from planwave.workspace.repository import Repository


class _Running(Struct):
    as_started: Task
    said_completed: bool = False


class Keeper:
    def __init__(self, store: Store, repository: Repository) -> None:
        self.lock = threading.RLock()
        """Also held while commit hooks run, since some of them stash the plan for a moment."""
        self.branch = repository.branch()
        self._detached_at = repository.detached_at()
        self._store = store
        self._repository = repository
        self._running: dict[TaskId, _Running] = {}
        self._unwritten: dict[TaskId, tuple[Patch, Callable[[], None]]] = {}

    @property
    def unwritten(self) -> list[TaskId]:
        return list(self._unwritten)

    @property
    def start(self) -> str:
        """Where the run began, as git would name it."""
        return self._detached_at or f"refs/heads/{self.branch}"

    def elsewhere(self) -> str:
        """Why nothing may be written now, if the user has switched branch; else ""."""
        now = self._repository.branch()
        if now == self.branch:
            if not self._detached_at or self._repository.descends_from(self._detached_at):
                return ""
            return f"the run began at {self._detached_at[:10]}, and HEAD has moved off it; go back"
        then, now = (name or "a detached HEAD" for name in (self.branch, now))
        return f"the run began on {then}, and the project is now on {now}; switch back"

    def refresh(self) -> Plan:
        """The plan as it is now, with all that the run has to say written into it."""
        with self.lock:
            if reason := self.elsewhere():
                raise PlanwaveError(reason)
            plan = self._store.read()
            return self._write(lambda _: {}) if self._own_patches(plan) else plan

    def still_holds(self, plan: Plan) -> bool:
        """Whether nobody has edited the plan or switched branch."""
        with self.lock, suppress(PlanwaveError):
            return not self.elsewhere() and self._store.read() is plan
        return False

    def begin(self, plan: Plan, ids: Sequence[TaskId]) -> Plan | None:
        """The plan with these tasks marked as in progress. None if it has been edited meanwhile."""

        unchanged = False

        def marks(current: Plan) -> dict[TaskId, Patch]:
            nonlocal unchanged
            unchanged = current is plan
            return dict.fromkeys(ids if unchanged else (), Patch(status=Status.IN_PROGRESS))

        with self.lock:
            written = self._write(marks)
            if not unchanged:
                return None
            self._running.update({each: _Running(plan.graph[each]) for each in ids})
            return written

    def begin_again(self, task_id: TaskId) -> None:
        """The failed attempt's `Completed` is no report of the next one."""
        with self.lock:
            self._running[task_id].said_completed = False

    def end(
        self, task_id: TaskId, patch: Patch, written: Callable[[], None] = lambda: None
    ) -> None:
        """Have the next `refresh` or `begin` write this, or the first one that can."""
        with self.lock:
            self._running.pop(task_id, None)
            self._unwritten[task_id] = (patch, written)

    def report(self, task_id: TaskId) -> Report:
        """What has been said about a running task in the real plan."""
        with self.lock:
            running = self._running[task_id]
            now = running.as_started
            with suppress(PlanwaveError):
                now = self.refresh().graph.tasks.get(task_id, now)
            return report_since(running.as_started, now, completed=running.said_completed)

    def current(self, task_id: TaskId) -> Task | None:
        """A running task as it stands. None only if a readable plan has dropped or shelved it."""
        with self.lock:
            before = self._running[task_id].as_started
            with suppress(PlanwaveError):
                if task_id not in (plan := self.refresh()).graph:
                    time.sleep(0.3)  # an editor may be halfway through saving
                    plan = self.refresh()
                if (task := plan.graph.tasks.get(task_id)) is not None:
                    return None if task.shelved else task
                if plan.graph and not errors(plan.problems):
                    return None
            return before

    def _own_patches(self, plan: Plan) -> dict[TaskId, Patch]:
        patches = {}
        for task_id, running in self._running.items():
            # Only the runner completes a running task. Any other `Completed` is a report.
            if task_id in plan.graph and plan.graph[task_id].done:
                running.said_completed = True
                patches[task_id] = Patch(status=Status.IN_PROGRESS)
        for task_id, (patch, _) in list(self._unwritten.items()):
            task = plan.graph.tasks.get(task_id)
            if task is not None and not (task.shelved and patch.status is Status.PENDING):
                patches[task_id] = patch
            elif task is not None or (plan.graph and not errors(plan.problems)):
                self._unwritten.pop(task_id)[1]()  # the user's own word on the task stands
        return patches

    def _write(self, further: Callable[[Plan], dict[TaskId, Patch]]) -> Plan:
        patches: dict[TaskId, Patch] = {}

        def decide(plan: Plan) -> Edit:
            patches.clear()
            patches.update(self._own_patches(plan) | further(plan))
            return Edit(changed=dict(patches))

        plan = self._store.change(decide)
        for task_id in patches.keys() & self._unwritten.keys():
            self._unwritten.pop(task_id)[1]()
        return plan


def report_since(before: Task, now: Task, *, completed: bool) -> Report:
    """A log from before the attempt is no report of it."""
    return Report(
        "Completed" if completed else "Blocked" if now.failed and now != before else "",
        now.log if now.log != before.log else "",
        now.files if now.files != before.files or now.log != before.log else "",
    )
