"""Finds the tasks whose record in the plan can no longer be taken at its word."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from typing import NamedTuple

from planwave.core.values import Attempt, AttemptState, Change, combined, digest, fingerprint
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.history.findings import Finding, Findings
from planwave.history.journal import Journal
from planwave.history.landings import Landings
from planwave.plans.base import OWN_FORMAT, Plan
from planwave.plans.bound_to_fail import command_flaws
from planwave.plans.checks import checks_of
from planwave.system.state_folder import Layout
from planwave.workspace.git import Git
from planwave.workspace.project import Project, read_only_project


class Kind(StrEnum):
    MISSING_WORK = "missing_work"
    FAILED_CHECKS = "failed_checks"
    LOST_RECORD = "lost_record"
    WEAKENED_CHECKS = "weakened_checks"


class Doubt(NamedTuple):
    task: TaskId
    kind: Kind
    message: str
    holds: bool
    """Whether the task counts as unfinished, and yet is not run."""
    to_check: bool = False
    """Whether its checks can settle it. A run holds the task until they have."""


class Doubts:
    def __init__(self, layout: Layout, journal: Journal, project: Project) -> None:
        self._layout, self._journal = layout, journal
        self._findings = Findings(layout)
        self.landings = Landings(journal, project)

    def find(self, plan: Plan, named: Collection[TaskId] = ()) -> list[Doubt]:
        """Look at the tree, and return the doubts. A `named` task may be paid for again."""
        self.landings.look()
        stored, graph = self._findings.read(), plan.graph
        found: list[Doubt] = []
        reopened: list[Task] = []
        for task in graph:
            landed = self.landings.of_task.get(task.id)
            if not (landed or str(task.id) in stored):
                continue
            finding = self._current(stored, task.id)
            if task.done:
                found += self._about_completed(task, landed[-1] if landed else None, finding)
            elif landed and finding.word != "pending" and task.id not in named:
                reopened.append(task)
        return found + self._lost_records(plan, reopened)

    def missing_change(self, task_id: TaskId) -> list[Change]:
        """Return the part of a task's landings that the last look did not find in the tree."""
        back, landed = self.landings.back, self.landings.of_task.get(task_id, ())
        latest = {change.path: each.id for each in landed for change in each.work.changes}
        gone = {path: row for path, row in latest.items() if path in back.get(row, ())}
        # What was gone before an agent did the task again is not missed.
        redone = max((each.id for each in landed if not each.accepted), default=0)
        if max(gone.values(), default=-1) < redone:
            return []
        undone = (
            c for each in landed for c in each.work.changes if c.path in back.get(each.id, ())
        )
        return combined(change for change in undone if change.path in gone)

    def note_ticks(self, ticked: Iterable[TaskId], unticked: Iterable[TaskId]) -> None:
        """Record the tasks that someone other than the run has completed, or reopened."""
        with self._findings.editing() as stored:
            for each in ticked:
                finding = stored[str(each)] = self._current(stored, each)
                finding.ticked = finding.word != "completed"
            for each in unticked:
                if self._current(stored, each).word != "pending":
                    stored.pop(str(each), None)

    def note_checks(self, task_id: TaskId, failure: str) -> None:
        """Record how a task's checks did on the tree of the last look."""
        with self._findings.editing() as stored:
            finding = stored[str(task_id)] = self._current(stored, task_id)
            finding.failure = failure
            if not failure:
                finding.ticked, finding.settled = False, self._back(task_id)

    def note_word(self, task: Task) -> None:
        """Record that the user has given a task its status on purpose."""
        self.landings.look()
        with self._findings.editing() as stored:
            stored[str(task.id)] = Finding(
                self._latest(task.id),
                settled=self._back(task.id) if task.done else [],
                word="completed" if task.done else "pending",
            )

    def _latest(self, task_id: TaskId) -> int:
        landed = self.landings.of_task.get(task_id)
        return landed[-1].id if landed else 0

    def _back(self, task_id: TaskId) -> list[str]:
        return sorted(change.path for change in self.missing_change(task_id))

    def _current(self, stored: dict[str, Finding], task_id: TaskId) -> Finding:
        finding, latest = stored.get(str(task_id)), self._latest(task_id)
        return finding if finding and finding.landing == latest else Finding(latest)

    def _about_completed(self, task: Task, last: Attempt | None, finding: Finding) -> list[Doubt]:
        doubts = []
        if self.landings.back and last and _is_record_of(last, task):
            back = self._back(task.id)
            if set(back).difference(finding.settled):
                doubts.append(self._missing(task, back, finding.failure))
        if finding.ticked and not doubts and checks_of(task).commands:
            said = (
                f"its checks fail: {finding.failure}" if finding.failure else "is not checked yet"
            )
            message = f"it was marked Completed during a run with no attempt, and {said}"
            to_check = _can_be_checked(task)
            doubts.append(Doubt(task.id, Kind.FAILED_CHECKS, message, True, to_check))
        if last and last.work.weakened and finding.word != "completed":
            message = f"its change {'; '.join(last.work.weakened[:5])}"
            doubts.append(Doubt(task.id, Kind.WEAKENED_CHECKS, message, holds=False))
        return doubts

    def _missing(self, task: Task, back: list[str], failure: str) -> Doubt:
        whole = combined(*(each.work.changes for each in self.landings.of_task[task.id]))
        if all(c.path in back or self.landings.now[c.path] == c.old for c in whole):
            message = f"its work is no longer in the tree: {listed(back, 5)}"
            return Doubt(task.id, Kind.MISSING_WORK, message, holds=True)
        message = f"part of its work is no longer in the tree: {listed(back, 5)}"
        message += f"; its checks fail: {failure}" * bool(failure)
        checked = _can_be_checked(task)
        return Doubt(task.id, Kind.MISSING_WORK, message, bool(failure) and checked, checked)

    def _lost_records(self, plan: Plan, reopened: list[Task]) -> list[Doubt]:
        """Return the open tasks whose change is there, and of which the plan has no trace."""
        if plan.format == OWN_FORMAT:
            reopened = [task for task in reopened if self._has_lost_its_log(task)]
        lost = [task for task in reopened if self._is_paid_for(task)]
        # Other tools' plans hold no log. One open box is the user's doing, and several are git's.
        if plan.format != OWN_FORMAT and not (len(lost) > 1 and self._plan_is_as_committed()):
            return []
        message = "its change is in the tree, but the plan has lost the record of it"
        message += "; to do it again, name it in `run`"
        return [Doubt(task.id, Kind.LOST_RECORD, message, holds=True) for task in lost]

    def _has_lost_its_log(self, task: Task) -> bool:
        before = (each.log_before for each in self.landings.of_task[task.id])
        return not task.log or digest(task.log) in list(before)[:1]

    def _is_paid_for(self, task: Task) -> bool:
        """Whether the task's last attempt completed it as it stands, and its change is there."""
        landed = self.landings.of_task[task.id]
        if task.shelved or task.claimant or landed[-1].fingerprint != fingerprint(task):
            return False
        if self._back(task.id) or not any(each.work.changes for each in landed):
            return False
        return self._journal.attempts(task=task.id)[-1].state is AttemptState.COMPLETED

    def _plan_is_as_committed(self) -> bool:
        git = Git(self._layout.root).using(GIT_OPTIONAL_LOCKS="0", GIT_LITERAL_PATHSPECS="1")
        status = git.attempt("status", "--porcelain", "--ignored", "--", self._layout.plan_file)
        return status.returncode == 0 and not status.stdout


def _can_be_checked(task: Task) -> bool:
    return bool(checks_of(task).commands) and not command_flaws(task, syntax=False)


def _is_record_of(attempt: Attempt, task: Task) -> bool:
    """Whether an attempt was at this task, and not at an older one with the same ID."""
    if attempt.fingerprint == fingerprint(task):
        return True
    logged, log = (re.sub(r"\W", "", each) for each in (attempt.work.log, task.log))
    return bool(logged) and logged[:60] in log


@contextmanager
def doubts_of(layout: Layout) -> Iterator[Doubts]:
    """Open a plan's doubts from outside a run. The journal must exist."""
    with (
        closing(Journal(layout.journal, layout.plan_file)) as journal,
        read_only_project(layout.root, layout.state) as project,
    ):
        yield Doubts(layout, journal, project)
