"""The loop: start what may start, wait for an attempt to end, record it, and go round again."""

import queue
import threading
import time
from contextlib import suppress

from msgspec.structs import replace

from planwave.attempt.local import DIFF_FILE, Outcome, Workers, make_attempt, save_diff
from planwave.attempt.workdir import Neighbours
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.values import (
    Attempt,
    AttemptError,
    AttemptSpec,
    AttemptState,
    HaltError,
    HeldError,
    RewrittenError,
)
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.plans.base import Plan
from planwave.run import recording
from planwave.run.agenda import Agenda
from planwave.run.context import Context
from planwave.run.specs import Progress, new_attempt, write_order, write_prompt
from planwave.workspace.merge import ConflictError

_POLL_SECONDS = 0.25
"""How soon an edit to the plan is noticed while nothing else happens."""


class Runner:
    def __init__(self, context: Context, workers: Workers | None) -> None:
        self.agenda = Agenda(context)
        self.halted = ""
        """Why nothing more will start in this run."""
        self.active: dict[TaskId, Attempt] = {}
        self._context = context
        self._workers = workers
        self._worked: dict[TaskId, Attempt] = {}
        self._outcomes: queue.SimpleQueue[Outcome | BaseException] = queue.SimpleQueue()
        self._neighbours = Neighbours()
        self._spent = 0.0
        self._paid_before: dict[int, float] = {}

    def run(self, worked: dict[TaskId, Attempt]) -> None:
        """`worked` holds attempts of an earlier run to go on with: done, or still on a worker."""
        self._worked = worked
        self._drop_unwanted()
        second_look = True
        while True:
            with self._context.keeper.lock:
                self._start_what_may()
            waiting = self.agenda.paused and not self._stopping
            if not self.active and not waiting:
                # An editor that is saving leaves the plan empty for a moment.
                if not (self.agenda.invalid and second_look):
                    return
                second_look = False
            try:
                outcome = self._outcomes.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            second_look = True
            with self._context.keeper.lock:
                self._conclude(outcome)

    @property
    def _stopping(self) -> bool:
        return bool(self.halted) or self._context.stop.requested

    def _halt(self, reason: str) -> None:
        if not self.halted:
            self.halted = reason
            self._context.alert(f"nothing more starts: {reason}")

    def _over_budget(self) -> bool:
        budget = self._context.settings.budget_usd
        unsettled = sum(self._cost(attempt) for attempt in self.active.values())
        if budget is not None and (spent := self._spent + unsettled) >= budget:
            self._halt(f"${spent:.2f} is spent, and --budget-usd is {budget:g}; raise it to go on")
        return bool(self.halted)

    def _cost(self, attempt: Attempt) -> float:
        return (attempt.work.usage.cost_usd or 0) - self._paid_before.get(attempt.id, 0)

    def _start_what_may(self) -> None:
        agenda = self.agenda
        # While nothing else has changed, one write of the plan says what has ended and what starts.
        if agenda.only_lacks_completions and not self._stopping:
            with suppress(PlanwaveError):  # the next write meets the fault again, and tells of it
                if (ids := agenda.scheduler.take()) and self._start(ids):
                    return
        while True:
            agenda.sync()
            if self._stopping or agenda.invalid or not (ids := agenda.scheduler.take()):
                return
            try:
                if self._start(ids):
                    return
            except PlanwaveError as error:
                self._halt(str(error))

    def _start(self, ids: list[TaskId]) -> bool:
        """Start all of these tasks, or put them all back."""
        # The journal knows of an attempt before the plan does, so a kill leaves no stray mark.
        prepared: list[tuple[AttemptSpec, Attempt]] = []
        plan = None
        try:
            if not self._over_budget():
                prepared += map(self._prepare, ids)
                plan = self._context.keeper.begin(self.agenda.checked.plan, ids)
        finally:
            if plan is None:
                for _, attempt in prepared:
                    self._unprepare(attempt)
                for task_id in ids:
                    self.agenda.put_back(task_id)
        if plan is not None:
            for order, attempt in prepared:
                self._launch(plan, order, attempt)
        return plan is not None

    def _prepare(self, task_id: TaskId) -> tuple[AttemptSpec, Attempt]:
        context, checked = self._context, self.agenda.checked
        progress = self.agenda.progress[task_id]
        if not progress.attempts:
            for last in context.journal.attempts(task=task_id)[-1:]:
                progress.carry_over(last, context, checked)
        order = write_order(context.ready, checked, checked.plan.graph[task_id], progress)
        attempt = new_attempt(context.ready, order, context.run, context.keeper.branch)
        if (worked := self._worked.pop(task_id, None)) is not None:
            same = worked.fingerprint == attempt.fingerprint and worked.in_place == attempt.in_place
            if same and self._can_resume(worked):
                self._paid_before[worked.id] = worked.work.usage.cost_usd or 0
                attempt = replace(
                    worked,
                    run=context.run,
                    ended=None,
                    error="",
                    branch=attempt.branch,
                    marked=True,
                )
            else:
                self._drop(worked)
        context.journal.save(attempt)
        return order, attempt

    def _drop_unwanted(self) -> None:
        graph = self._context.keeper.refresh().graph
        for task_id in [each for each in self._worked if each not in graph or graph[each].done]:
            self._drop(self._worked.pop(task_id))

    def _drop(self, worked: Attempt) -> None:
        if self._workers is not None:
            self._workers.cancel(worked)
        worked.state = AttemptState.ABANDONED
        with suppress(PlanwaveError, OSError):  # its objects may be what is missing
            save_diff(self._context, worked)
        self._context.journal.save(worked)

    def _can_resume(self, worked: Attempt) -> bool:
        changes, project = worked.work.changes, self._context.project
        if worked.state is AttemptState.RUNNING:
            return self._workers is not None
        if worked.in_place:
            return project.current(changes) == {change.path: change.new for change in changes}
        return project.objects.can_restore(changes)

    def _unprepare(self, attempt: Attempt) -> None:
        if attempt.state is AttemptState.WORKED or attempt.job:
            self._worked[attempt.task] = attempt
        else:
            self._context.journal.forget(attempt)

    def _launch(self, plan: Plan, order: AttemptSpec, attempt: Attempt) -> None:
        context, progress = self._context, self.agenda.progress[attempt.task]
        prompt = write_prompt(context.ready, plan, order, progress.previous_failure, context.run)
        order = replace(order, prompt=prompt)

        def work() -> None:
            try:
                self._outcomes.put(
                    make_attempt(context, order, attempt, self._neighbours, self._workers)
                )
            except BaseException as bug:
                self._outcomes.put(bug)

        progress.attempts = [*(a for a in progress.attempts if a.id != attempt.id), attempt]
        progress.ordered = order.task
        self.active[attempt.task] = attempt
        resumed = attempt.state is AttemptState.WORKED or bool(attempt.job)
        self._tell(
            EntryKind.ATTEMPT_STARTED,
            attempt,
            order.task.subject,
            agent=attempt.agent,
            resumed=resumed,
        )
        threading.Thread(target=work, name=f"task {attempt.task}", daemon=True).start()

    def _conclude(self, outcome: Outcome) -> None:
        attempt, cause = outcome.attempt, outcome.cause
        progress = self.agenda.progress[attempt.task]
        del self.active[attempt.task]
        self._spent += self._cost(attempt)
        if cause is None:
            progress.completed, progress.previous_failure, progress.earlier = True, None, ()
            recording.record_completed(self._context, attempt)
            self.agenda.scheduler.finished(attempt.task, completed=True)
            self._tell(
                EntryKind.TASK_COMPLETED, attempt, attempt.validation, notes=attempt.work.notes
            )
        elif isinstance(cause, ConflictError | RewrittenError) and progress.forgive(cause):
            progress.note_setback(attempt, cause, self._context.layout)
            self._tell(EntryKind.ATTEMPT_FAILED, attempt, f"{cause}; redoing it on the new tree")
            self._put_back(attempt)
        elif isinstance(cause, AttemptError | ConflictError | RewrittenError):
            progress.failures += 1
            progress.note_setback(attempt, cause, self._context.layout)
            self._retry_or_fail(progress, attempt, keep_slot=isinstance(cause, AttemptError))
        else:
            if isinstance(cause, HaltError):
                self._halt(str(cause))
            if isinstance(cause, HeldError):
                progress.held = f"its work is kept, but has not landed: {cause}, and run again"
            if attempt.state is AttemptState.WORKED:
                self._worked[attempt.task] = attempt
            said = "left for the next run" if attempt.halted else attempt.error
            self._tell(EntryKind.TASK_LEFT, attempt, progress.held or said)
            self._put_back(attempt)

    def _retry_or_fail(self, progress: Progress, attempt: Attempt, *, keep_slot: bool) -> None:
        context, agenda = self._context, self.agenda
        agenda.sync()
        if progress.failures > context.settings.retries:
            progress.gave_up_on = agenda.checked.plan.graph.tasks.get(attempt.task)
            recording.record_failed(context, attempt, len(progress.attempts))
            agenda.scheduler.finished(attempt.task, completed=False)
            self._tell(EntryKind.TASK_FAILED, attempt, attempt.error)
            return
        self._tell(EntryKind.ATTEMPT_FAILED, attempt, attempt.error)
        unchanged = progress.ordered is not None and agenda.may_go_on(progress.ordered)
        try:
            if keep_slot and unchanged and not self._stopping and not self._over_budget():
                order, again = self._prepare(attempt.task)
                recording.unmark(context, attempt)
                context.keeper.begin_again(attempt.task)
                self._launch(agenda.checked.plan, order, again)
                return
        except PlanwaveError as error:
            self._halt(str(error))
        self._put_back(attempt)

    def _put_back(self, attempt: Attempt) -> None:
        recording.record_undone(self._context, attempt)
        self.agenda.put_back(attempt.task)

    def _tell(self, kind: EntryKind, attempt: Attempt, message: str, **details: object) -> None:
        details["folder"] = attempt.folder
        if kind is not EntryKind.ATTEMPT_STARTED:
            details["seconds"] = round((attempt.ended or time.time()) - attempt.started, 3)
            details["cost_usd"] = attempt.work.usage.cost_usd
            details["files"] = attempt.work.files[:200]
            details["in_place"] = attempt.in_place
        if attempt.error_log:
            details["log"] = f"{attempt.folder}/{attempt.error_log}"
        if attempt.error and attempt.work.changes:
            details["diff"] = f"{attempt.folder}/{DIFF_FILE}"
        self._context.tell(LogEntry(kind, message, attempt.task, attempt.number, details))
