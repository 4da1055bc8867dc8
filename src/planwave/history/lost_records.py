"""Tells a task whose record git took out of the plan from one that the user has reopened."""

from collections.abc import Iterable, Mapping

from planwave.core.values import AttemptState, digest, fingerprint
from planwave.graph.task import Task, TaskId
from planwave.history.findings import Finding, Loss
from planwave.history.journal import Journal
from planwave.history.landings import Landings
from planwave.plans.base import OWN_FORMAT, Plan
from planwave.system.state_folder import Layout
from planwave.workspace.git import Git


class LostRecords:
    def __init__(self, layout: Layout, journal: Journal, landings: Landings) -> None:
        self._layout, self._journal, self._landings = layout, journal, landings
        self._vanished: dict[TaskId, int] = {}
        """The landing of each task whose record this run has seen go, and not come back."""

    def saw_reopened(self, plan: Plan, tasks: Iterable[Task]) -> None:
        """Note which of the tasks that have just turned open have left no trace in the plan."""
        landed = self._landings.of_task
        gone = [task for task in tasks if landed.get(task.id)]
        if plan.format == OWN_FORMAT:
            gone = [task for task in gone if self._has_lost_its_log(task)]
        elif gone and not self._plan_is_as_committed():
            return
        self._vanished |= {task.id: landed[task.id][-1].id for task in gone}

    def saw_completed(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._vanished.pop(task.id, None)

    def has_vanished(self, task_id: TaskId) -> bool:
        landed = self._landings.of_task.get(task_id)
        return landed[-1].id == self._vanished.get(task_id) if landed else False

    def among(self, plan: Plan, reopened: Mapping[TaskId, Finding]) -> dict[TaskId, Loss]:
        """Return what each of these open tasks has lost, unless it is simply to be done again."""
        tasks = (plan.graph[each] for each in reopened)
        lost = {
            task.id: loss
            for task in tasks
            if plan.format != OWN_FORMAT or self._has_lost_its_log(task)
            if (loss := self._loss(task, reopened[task.id]))
        }
        if plan.format == OWN_FORMAT:
            return lost
        # Other tools' plans hold no log. One open box is the user's doing, and several are git's.
        known = {
            key: loss
            for key, loss in lost.items()
            if reopened[key].lost
            or loss is not Loss.RECORD
            or (len(lost) > 1 and self.has_vanished(key))
        }
        # Work on a branch stays when git puts the plan back, so there one box is enough.
        on_branch = any(self._landings.of_task[key][-1].landed_on for key in lost)
        enough = len(lost) > max(0 if on_branch else 1, len(known))
        return lost if enough and self._plan_is_as_committed() else known

    def _loss(self, task: Task, finding: Finding) -> Loss | None:
        landed = self._landings.of_task[task.id]
        if task.shelved or task.claimant or not any(each.work.changes for each in landed):
            return None
        if self.has_vanished(task.id) or finding.lost is Loss.ALL:
            # The plan may also have lost an edit to the task.
            if not landed[-1].is_about(task):
                return None
            loss = Loss.ALL if self._landings.missing_change(task.id) else Loss.RECORD
        elif landed[-1].fingerprint != fingerprint(task):
            return None
        elif self._landings.missing_change(task.id):
            if not self._landings.other_place(task.id):
                return None
            loss = Loss.ELSEWHERE
        else:
            loss = Loss.RECORD
        is_latest = self._journal.attempts(task=task.id)[-1].state is AttemptState.COMPLETED
        return loss if is_latest else None

    def _has_lost_its_log(self, task: Task) -> bool:
        return not task.log or digest(task.log) == self._landings.of_task[task.id][0].log_before

    def _plan_is_as_committed(self) -> bool:
        git = Git(self._layout.root).using(GIT_OPTIONAL_LOCKS="0", GIT_LITERAL_PATHSPECS="1")
        status = git.attempt("status", "--porcelain", "--ignored", "--", self._layout.plan_file)
        return status.returncode == 0 and not status.stdout
