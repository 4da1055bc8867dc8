"""Reads and writes the plan for a run, while people and agents may edit it at any moment."""

from contextlib import nullcontext, suppress
from pathlib import Path

from msgspec import Struct

from planwave.attempt.spec import Report, report_since
from planwave.core.messages import PlanSynced, SyncPlan
from planwave.core.plan_state import IN_PROGRESS, MAX_LISTED_FILES, gives_way
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import errors
from planwave.graph.task import QUESTION_NOTE, Edit, Patch, Status, Task, TaskId
from planwave.history.changes import present
from planwave.history.doubts import Doubt, Doubts
from planwave.history.questions import wording_of
from planwave.plans.attempt_guard import end_claims
from planwave.plans.autolab import lintable
from planwave.plans.base import Plan, Store
from planwave.plans.open import open_store
from planwave.plans.preflight import Preflight
from planwave.run.doubt_watch import DoubtWatch
from planwave.run.plan_memory import PlanAwayError, PlanMemory
from planwave.run.preflight import Readiness
from planwave.workspace.targets.base import LandingTarget


class Started(Struct):
    """A task as it stood when the run marked it, and what has been written into it since."""

    before: Task
    section: str
    latest: Task
    said_completed: bool = False
    stale: bool = False
    """Whether the plan still shows the `Completed` of an attempt that has failed."""

    def clear_report(self) -> None:
        """Forget the status that the last attempt reported, so that the retry does not get it."""
        self.said_completed, self.stale = False, self.latest.done

    def saw(self, task: Task) -> None:
        self.latest, self.stale = task, self.stale and task.done
        self.said_completed |= task.done and not self.stale


class PlanSync:
    def __init__(
        self, ready: Readiness, target: LandingTarget, doubts: Doubts, memory: PlanMemory | None
    ) -> None:
        assert ready.checked is not None
        self._memory = memory
        self.started: dict[TaskId, Started] = {}
        self._ready = ready
        self._target = target
        self._landings = doubts.landings
        self._seen = ready.checked.plan
        self._named = list(ready.checked.named)
        self._watch = DoubtWatch(doubts, target, self._seen, self._named)

    def sync(self, command: SyncPlan) -> tuple[PlanSynced, Preflight | None]:
        """Perform the command. The event comes with a preflight if the plan is new and sound."""
        try:
            return self._sync(command)
        except PlanAwayError:
            return self._sync_in_memory(command), None

    def _sync(self, command: SyncPlan) -> tuple[PlanSynced, Preflight | None]:
        settled: list[TaskId] = []
        started = was_read = False
        wanted = {**(self._memory.owed if self._memory else {}), **command.patches}

        def decide(plan: Plan) -> Edit:
            nonlocal started, was_read
            self._require(plan)
            self._note_reports(plan)
            if plan is not self._seen:  # now, since this write may hide that git has put it back
                self._watch.note_edits(plan)
            started, was_read, patches = plan is self._seen and not self._watch.has_news, True, {}
            whole = bool(plan.graph) and not errors(plan.problems)
            settled[:] = [each for each in wanted if each in plan.graph or whole]
            for task in filter(None, map(plan.graph.tasks.get, wanted)):
                if not gives_way(patch := wanted[task.id], task):
                    patches[task.id] = self._as_written(task, patch)
            for task in map(plan.graph.__getitem__, command.starts if started else ()):
                self.started[task.id] = Started(task, plan.section(task.id), task)
                patches[task.id] = IN_PROGRESS
            return Edit(changed=patches)

        store = self._ready.store
        try:
            if reason := self._target.elsewhere():
                return PlanSynced(command.ticket, error=reason, elsewhere=True), None
            if command.starts:
                self._watch.before_starts(self._seen)
            if wanted or command.starts:
                plan = store.change(decide)
            else:
                self._require(plan := store.read())
        except (PlanwaveError, OSError) as error:
            if not was_read:
                self._require(None)
            return PlanSynced(command.ticket, error=str(error), unwritable=was_read), None
        self._note_reports(plan)
        written = {e: plan.graph.tasks.get(e) for e in (*settled, *command.starts * started)}
        for task in filter(None, written.values()):
            if task.id in self.started and not task.done:
                self.started[task.id].saw(task)
        for task_id in settled:
            if wanted[task_id].status is Status.COMPLETED and task_id not in command.starts:
                self.started.pop(task_id, None)
        is_new = plan is not self._seen
        if self._memory:
            self._memory.saw(plan, written, is_new=is_new)
        self._watch.after_sync(plan, written, is_new=is_new, decisive=command.decisive)
        asks = any((p.log_entry or "").startswith(QUESTION_NOTE) for p in wanted.values())
        checked = self._check(plan) if is_new or asks or self._watch.has_news else None
        view = self._ready.view(checked, self._watch.apply(checked)) if checked else None
        event = PlanSynced(command.ticket, view, written, started)
        return event, checked if view and not view.fault else None

    def _require(self, plan: Plan | None) -> None:
        if self._memory and (plan is not self._seen or self._memory.is_away):
            self._memory.require(plan)

    def _sync_in_memory(self, command: SyncPlan) -> PlanSynced:
        assert self._memory is not None
        written = self._memory.write(command.patches)
        for task in filter(None, map(self._memory.task, command.starts)):
            self.started[task.id] = Started(task, self._seen.section(task.id), task)
        written |= self._memory.write(dict.fromkeys(command.starts, IN_PROGRESS))
        return PlanSynced(command.ticket, written=written, started=True)

    @property
    def doubts(self) -> list[Doubt]:
        """The doubts about the plan's tasks, as of the last sync."""
        return self._watch.found

    def report(self, task_id: TaskId) -> Report:
        """Return what has been said about a running task in the real plan. Any thread may ask."""
        said, ready, target = self.started[task_id], self._ready, self._target
        with (
            suppress(PlanwaveError, KeyError),
            target.locked() if ready.in_place else nullcontext(),
        ):
            if not (target.elsewhere() or (self._memory and self._memory.is_away)):
                task = self._other_store().read().graph[task_id]
                # While a hook has the plan stashed, the file is an old one, and holds no new log.
                if not target.is_committing or (task.done and task.log != said.before.log):
                    said.saw(task)
        return report_since(said.before, said.latest, completed=said.said_completed)

    def wording(self, task_id: TaskId, last_seen: Plan) -> str:
        """Return the hash of a task as the plan has it now, its own agent's edits included."""
        for read in (self._other_store().read, lambda: last_seen):
            with suppress(PlanwaveError, KeyError):
                return wording_of(read(), task_id)
        return ""

    def end_claims(self, task_file: Path) -> None:
        """Give up what was claimed from inside an attempt. Any thread may ask."""
        with suppress(PlanwaveError, OSError):  # then the claim needs the user
            end_claims(task_file, self._other_store)

    def _other_store(self) -> Store:
        """Return a store whose writes the run takes for anyone else's."""
        return open_store(self._ready.store.path, self._ready.settings.plan_format)

    def _note_reports(self, plan: Plan) -> None:
        """Remember each `Completed` on a running task, since the run is about to take it back."""
        for task_id, said in self.started.items() if plan is not self._seen else ():
            if task := plan.graph.tasks.get(task_id):
                said.saw(task)

    def _as_written(self, task: Task, patch: Patch) -> Patch:
        if patch.files is not None:  # a task's change is all of its landings
            earlier = (c.path for e in present(self._landings, [task]) for c in e.work.changes)
            patch = patch._replace(
                files=tuple(dict.fromkeys([*patch.files, *earlier]))[:MAX_LISTED_FILES]
            )
        return lintable(patch) if self._ready.autolab else patch

    def _check(self, plan: Plan) -> Preflight:
        self._seen = plan
        named = [each for each in self._named if each in plan.graph]
        checked = self._ready.check_plan(plan, named, to_run=True)
        if self._named and not named:
            checked.selected = []
        return checked
