"""The steps that judge finished work: its checks, the reviewer, the hooks and the gate."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from planwave.agents.selection import AgentSelection
from planwave.attempt.checking import run_checks, run_gate, stage, try_gate
from planwave.attempt.commands import Commands
from planwave.attempt.committing import Committer
from planwave.attempt.doers import Doer
from planwave.attempt.faults import BEFORE_CHECKS, Trial, with_other_faults
from planwave.attempt.holdings import Holdings
from planwave.attempt.isolated import Isolated
from planwave.attempt.proving import check_work, has_checks
from planwave.attempt.review import needs_review, review
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec
from planwave.attempt.trials import Trials
from planwave.attempt.uncommittable import leave_out_uncommittable
from planwave.attempt.weakening import weakened_checks
from planwave.core.states import ANY_TREE, Outcome, Result
from planwave.core.values import Attempt, AttemptResult, Fault
from planwave.graph.errors import HeldError
from planwave.plans.checks import Validation
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.checkout import Snapshot
from planwave.workspace.merge import ConflictError
from planwave.workspace.target import Checked, Target


class Workers(Protocol):
    """Other machines, which do the setup, the agent and the checks. They raise as local ones do."""

    def work(self, spec: AttemptSpec, attempt: Attempt) -> None: ...

    def check(self, spec: AttemptSpec, attempt: Attempt) -> Snapshot:
        """Have the checks pass on top of the user's tree as it stands, and return that tree."""

    def cancel(self, attempt: Attempt) -> None:
        """Stop what an earlier run left running for an attempt that is no longer wanted."""


class Examiner:
    def __init__(
        self,
        services: Services,
        target: Target,
        agents: AgentSelection,
        save: Callable[[Attempt], int],
        holdings: Holdings,
        trials: Trials,
        committer: Committer | None,
        workers: Workers | None,
    ) -> None:
        self._services, self._target, self._agents, self._save = services, target, agents, save
        self._holdings, self._trials = holdings, trials
        self._committer, self._workers = committer, workers

    def check(self, spec: AttemptSpec, attempt: Attempt) -> None:
        work, services = attempt.work, self._services
        if attempt.in_place and not self._holdings.has_any(attempt):  # it was kept, and goes on now
            now = services.project.current(work.changes)
            if gone := [change.path for change in work.changes if now[change.path] != change.new]:
                raise ConflictError(gone)
        project = services.project
        if isinstance(project, BranchProject) and leave_out_uncommittable(project, attempt):
            attempt.job = ""  # what a worker has checked is not what lands
        self._run_checks(spec, attempt)
        if not work.reviewed:
            self._review(spec, attempt, work)
            if work.reviewed:
                self._save(attempt)
            elif work.needless:
                raise _nothing_to_do(spec, work)
        if self._committer and not services.settings.commit_command:
            self._ask_hooks(self._committer, spec, attempt)
        if self._workers:  # so that the gate needs only one workspace, however many wait for it
            self._holdings.of(attempt).stack.close()
            self._holdings.of(attempt).commands = None
        reviewed = work.reviewed and not spec.checks.commands
        attempt.validation = Validation.REVIEWED if reviewed else spec.checks.level

    def _run_checks(self, spec: AttemptSpec, attempt: Attempt) -> None:
        if not has_checks(spec, attempt.work):
            return
        if not attempt.in_place and (reason := self._target.elsewhere()):
            raise HeldError(reason)
        if self._workers:
            tree = self._workers.check(spec, attempt)
        else:
            check_work(commands := self._holdings.commands(spec, attempt), spec, attempt.work)
            if not isinstance(commands.workdir, Isolated):
                return
            tree = commands.workdir.origin
        self._holdings.of(attempt).checked = Checked(tree, attempt.work.changes)

    def _ask_hooks(self, committer: Committer, spec: AttemptSpec, attempt: Attempt) -> None:
        if rewrites := committer.ask_hooks(attempt, spec.task, spec.footprint):
            if attempt.in_place:
                self._target.write(rewrites)
            attempt.work.add(rewrites)
            self._run_checks(spec, attempt)

    def verify(self, spec: AttemptSpec, attempt: Attempt) -> Outcome:
        self._holdings.take_turn(attempt)
        attempt.gate = ""
        if checked := self._holdings.of(attempt).checked:
            with self._target.locked():
                outdated = self._target.outdated(checked, attempt.work.changes)
            if outdated:
                self._run_checks(spec, attempt)
        if not (self._services.settings.verify and (attempt.work.changes or attempt.in_place)):
            return Outcome(tree=ANY_TREE)
        commands = self._holdings.commands(spec, attempt)
        try:
            run_gate(commands, attempt.work, self._trials.rewritten_by_gate)
        except AttemptError as error:
            if error.outcome.fault not in (Fault.GATE, Fault.CHECK):
                raise
            red = replace(error.outcome, result=Result.RED, fault=Fault.GATE)
            blamed = self._blame(commands, red)
            self._trials.gate_is_green = blamed.gate_passed
            return blamed
        self._trials.gate_is_green, attempt.gate = True, self._services.settings.verify
        workdir = commands.workdir
        tree = workdir.origin.tree if isinstance(workdir, Isolated) else ANY_TREE
        return Outcome(tree=tree, gate_passed=True)

    def _blame(self, commands: Commands, red: Outcome) -> Outcome:
        """Run a gate that has failed once more, on the same tree without the task's work."""
        if not isinstance(workdir := commands.workdir, Isolated):
            return red
        try:
            try_gate(commands.without_task(), self._trials.rewritten_by_gate, workdir.origin)
        except AttemptError:
            return replace(red, paths=self._target.changed_since(workdir.origin.tree))
        return replace(red, result=Result.FAILED, gate_passed=True)

    def with_other_faults(
        self, first: AttemptError, spec: AttemptSpec, attempt: Attempt
    ) -> AttemptError:
        trials = self._trials_after(first.outcome.fault, spec, attempt)
        return with_other_faults(first, trials, self._services.judge, spec.footprint, attempt.work)

    def _trials_after(
        self, fault: Fault | None, spec: AttemptSpec, attempt: Attempt
    ) -> list[Trial]:
        """Return what has yet to judge finished work in which this fault was found."""

        def checks(work: AttemptResult) -> None:
            run_checks(self._holdings.commands(spec, attempt), spec.checks.commands, work)

        def gate(work: AttemptResult) -> None:
            self._holdings.take_turn(attempt)  # two runs of the gate may not bear each other
            run_gate(self._holdings.commands(spec, attempt), work, self._trials.rewritten_by_gate)

        trials: list[Trial] = [checks] * (fault in BEFORE_CHECKS and not self._workers)
        trials += [partial(self._review, spec, attempt)] * (fault in (*BEFORE_CHECKS, Fault.CHECK))
        finished = fault in (*BEFORE_CHECKS, Fault.CHECK, Fault.REVIEW)
        return trials + [gate] * (finished and self._trials.gate_is_green)

    def _review(self, spec: AttemptSpec, attempt: Attempt, work: AttemptResult) -> None:
        """Look for weakened checks, and have the reviewer judge the work if it is to."""
        project = self._services.project
        judges = [*spec.checks.commands, self._services.settings.verify]
        work.weakened = weakened_checks(work.changes, judges, project.objects.read, project.root)
        if (needs_review(spec) or work.needless) and (reviewer := self._agents.reviewer()):
            stage(commands := self._holdings.commands(spec, attempt), work)
            review(commands, spec, Doer(reviewer, self._agents.review_model()), work)


def _nothing_to_do(spec: AttemptSpec, work: AttemptResult) -> AttemptError:
    confirmed = "and its checks pass" if has_checks(spec, work) else "and no check can confirm that"
    said = f"its agent found nothing to do, {confirmed}: {' '.join([work.log, *work.notes])}"
    return AttemptError(said, Fault.NOTHING_TO_DO, question=said)
