"""Finds the tasks whose record in the plan can no longer be taken at its word."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from planwave.core.values import Attempt, fingerprint
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.history.findings import CheckEdits, Finding, Findings, Loss
from planwave.history.journal import Journal
from planwave.history.landings import Landings
from planwave.history.lost_records import LostRecords
from planwave.history.options import latest_branch
from planwave.plans.base import Plan
from planwave.plans.bound_to_fail import command_flaws
from planwave.plans.checks import checks_of
from planwave.system.state_folder import Layout
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.project import Project, read_only_project


class Kind(StrEnum):
    MISSING_WORK = "missing_work"
    FAILED_CHECKS = "failed_checks"
    LOST_RECORD = "lost_record"
    WEAKENED_CHECKS = "weakened_checks"
    NO_WORK = "no_work"
    BROKEN_CHECK = "broken_check"


class Doubt(NamedTuple):
    task: TaskId
    kind: Kind
    message: str
    holds: bool
    """Whether the task counts as unfinished, and yet is not run."""
    to_check: bool = False
    """Whether its checks can settle it. A run holds the task until they have."""


_LOSSES = {
    Loss.RECORD: (
        Kind.LOST_RECORD,
        "its change is {here}, but the plan has lost the record of it",
    ),
    Loss.ELSEWHERE: (
        Kind.MISSING_WORK,
        "its work landed {there} and is not {here}, and the plan has lost the record of it",
    ),
    Loss.ALL: (
        Kind.MISSING_WORK,
        "its work and its record both went during a run, and it counts again once they are back",
    ),
}


class Doubts:
    def __init__(self, layout: Layout, journal: Journal, project: Project) -> None:
        self._findings = Findings(layout)
        self.landings = Landings(journal, project)
        self._lost = LostRecords(layout, journal, self.landings)

    def find(
        self, plan: Plan, named: Collection[TaskId] = (), *, remember: bool = False
    ) -> list[Doubt]:
        """Look at the tree, and return the doubts. A `named` task may be paid for again.

        Whoever may write the plan next must `remember` the lost records, since that hides them.
        """
        self.landings.look()
        stored = self._findings.read()
        found: list[Doubt] = []
        reopened: dict[TaskId, Finding] = {}
        were_lost: dict[TaskId, Loss] = {}
        for task in plan.graph:
            landed = self.landings.of_task.get(task.id)
            if str(task.id) not in stored and (
                not landed or (task.done and not (self.landings.back or landed[-1].work.weakened))
            ):
                continue
            finding = self._current(stored, task.id)
            if finding.lost:
                were_lost[task.id] = finding.lost
            if task.done:
                found += self._about_completed(task, landed[-1] if landed else None, finding)
            elif landed and finding.word != "pending":
                reopened[task.id] = finding
        lost = self._lost.among(plan, reopened)
        if remember and lost != were_lost:
            # A full disk is reported by the writes that matter.
            with suppress(PlanwaveError, OSError), self._findings.editing() as stored:
                for each in were_lost | lost:
                    self._to_edit(stored, each).lost = lost.get(each)
        for each in (each for each in lost if each not in named):
            kind, said = _LOSSES[lost[each]]
            said = said.format(here=self.landings.place, there=self.landings.other_place(each))
            found.append(Doubt(each, kind, f"{said}; to do it again, name it in `run`", holds=True))
        return found

    def note_turns(self, plan: Plan, turned: Sequence[Task]) -> None:
        """Record the tasks that someone other than the run has completed, or reopened."""
        self.landings.read_journal()
        self._lost.saw_reopened(plan, [task for task in turned if not task.done])
        with self._findings.editing() as stored:
            for task in turned:
                finding = self._to_edit(stored, task.id)
                if finding.lost or self._lost.has_vanished(task.id):
                    continue  # its record has only gone, or come back
                if task.done:
                    finding.ticked = finding.word != "completed"
                elif finding.word != "pending":
                    stored[str(task.id)] = Finding(finding.landing, checks=finding.checks)
        self._lost.saw_completed(task for task in turned if task.done)

    def note_edited_checks(self, edits: Iterable[tuple[Task, Task]]) -> None:
        """Record the checks of tasks as they were and are, after an edit during a run."""
        with self._findings.editing() as stored:
            for old, new in edits:
                finding = self._to_edit(stored, new.id)
                commands = checks_of(old).commands, checks_of(new).commands
                finding.checks = (finding.checks or CheckEdits()).then(*commands)

    def note_given_checks(self, task: Task) -> None:
        """Record that the user has given a task its checks on purpose."""
        self.landings.read_journal()
        with self._findings.editing() as stored:
            self._to_edit(stored, task.id).checks = CheckEdits(given=checks_of(task).commands)

    def note_checks(self, task_id: TaskId, failure: str) -> None:
        """Record how a task's checks did on the tree of the last look."""
        with self._findings.editing() as stored:
            finding = self._to_edit(stored, task_id)
            finding.failure = failure
            if not failure:
                finding.ticked, finding.settled = False, self._back(task_id)

    def note_broken(self, faults: Mapping[TaskId, str]) -> None:
        """Record how these tasks' checks did on a run's final tree. "" means that they passed."""
        with self._findings.editing() as stored:
            for task_id, fault in faults.items():
                if fault or str(task_id) in stored:
                    self._to_edit(stored, task_id).broken = fault

    def note_word(self, task: Task) -> None:
        """Record that the user has given a task its status on purpose."""
        self.landings.look()
        with self._findings.editing() as stored:
            stored[str(task.id)] = Finding(
                self._latest(task.id),
                settled=self._back(task.id) if task.done else [],
                word="completed" if task.done else "pending",
                checks=None if task.done else self._current(stored, task.id).checks,
            )

    def _latest(self, task_id: TaskId) -> int:
        landed = self.landings.of_task.get(task_id)
        return landed[-1].id if landed else 0

    def _back(self, task_id: TaskId) -> list[str]:
        return sorted(change.path for change in self.landings.missing_change(task_id))

    def _current(self, stored: Mapping[str, Finding], task_id: TaskId) -> Finding:
        finding, latest = stored.get(str(task_id)) or Finding(), self._latest(task_id)
        return finding if finding.landing == latest else Finding(latest, checks=finding.checks)

    def _to_edit(self, stored: dict[str, Finding], task_id: TaskId) -> Finding:
        finding = stored[str(task_id)] = self._current(stored, task_id)
        return finding

    def _about_completed(self, task: Task, last: Attempt | None, finding: Finding) -> list[Doubt]:
        doubts = []
        if self.landings.back and last and is_record_of(last, task):
            back = self._back(task.id)
            if set(back).difference(finding.settled):
                doubts.append(self._missing(task, back, finding.failure))
        if finding.ticked and not doubts:
            doubts += _about_tick(task, finding.failure)
        weakened = _dropped_checks(task, finding.checks) if finding.checks else []
        if last and finding.word != "completed" and (ways := self.landings.still_weakened(last)):
            weakened.append(f"its change {'; '.join(ways[:5])}")
        if weakened:
            doubts.append(Doubt(task.id, Kind.WEAKENED_CHECKS, "; ".join(weakened), holds=False))
        if finding.broken:
            doubts.append(Doubt(task.id, Kind.BROKEN_CHECK, finding.broken, holds=False))
        return doubts

    def _missing(self, task: Task, back: list[str], failure: str) -> Doubt:
        if self.landings.only_weakened(task.id, back):  # so the advice is not to land it again
            message = f"all that it changed were tests or checks, which are back: {listed(back, 5)}"
            return Doubt(task.id, Kind.NO_WORK, message, holds=True)
        here, there = self.landings.place, self.landings.other_place(task.id)
        said = f"landed {there}, and is not {here}" if there else f"is no longer {here}"
        if self.landings.is_all_of(task.id, back):
            message = f"its work {said}: {listed(back, 5)}"
            return Doubt(task.id, Kind.MISSING_WORK, message, holds=True)
        message = f"part of its work {said}: {listed(back, 5)}"
        message += f"; its checks fail: {failure}" * bool(failure)
        checked = _can_be_checked(task)
        return Doubt(task.id, Kind.MISSING_WORK, message, bool(failure) and checked, checked)


def _about_tick(task: Task, failure: str) -> list[Doubt]:
    ticked = "it was marked Completed during a run with no attempt"
    if checks_of(task).commands:
        said = f"its checks fail: {failure}" if failure else "is not checked yet"
        message = f"{ticked}, and {said}"
        return [Doubt(task.id, Kind.FAILED_CHECKS, message, True, _can_be_checked(task))]
    message = f"{ticked}, and has no check that could confirm it"
    return [] if task.manual else [Doubt(task.id, Kind.NO_WORK, message, holds=False)]


def _dropped_checks(task: Task, edits: CheckEdits) -> list[str]:
    def quoted(commands: Iterable[str]) -> str:
        return listed([f"`{one_line(each, 200)}`" for each in commands], 3)

    if not (dropped := edits.dropped(checks_of(task).commands)):
        return []
    added = quoted(each for each in edits.new if each not in edits.old)
    said = f"was changed to {added} in" if added else "was removed from"
    return [f"its check {quoted(dropped)} {said} the plan during a run"]


def _can_be_checked(task: Task) -> bool:
    return bool(checks_of(task).commands) and not command_flaws(task, syntax=False)


def is_record_of(attempt: Attempt, task: Task) -> bool:
    """Whether an attempt was at this task, and not at an older one with the same ID."""
    if attempt.fingerprint == fingerprint(task):
        return True
    logged, log = (re.sub(r"\W", "", each) for each in (attempt.work.log, task.log))
    return bool(logged) and logged[:60] in log


@contextmanager
def doubts_of(layout: Layout) -> Iterator[Doubts]:
    """Open a plan's doubts from outside a run. The journal must exist."""
    branch = latest_branch(layout) if (layout.root / ".git").exists() else ""
    make = partial(BranchProject, branch, layout.plan) if branch else Project
    with (
        closing(Journal(layout.journal, layout.plan_file)) as journal,
        read_only_project(layout.root, layout.state, make) as project,
    ):
        yield Doubts(layout, journal, project)
