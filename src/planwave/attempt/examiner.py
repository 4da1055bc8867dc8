"""The steps that judge finished work: its checks, the reviewer, the hooks and the gate."""

from collections.abc import Callable, Sequence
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
from planwave.attempt.staging import SharedRewriteError, staging
from planwave.attempt.trials import Trials
from planwave.attempt.uncommittable import leave_out_uncommittable
from planwave.attempt.weakening import weakened_checks
from planwave.core.log_entries import phase_entry
from planwave.core.messages import RunStep
from planwave.core.states import ANY_TREE, Outcome, Result
from planwave.core.values import Attempt, AttemptResult, Fault, Proof
from planwave.graph.errors import HeldError
from planwave.graph.text import listed
from planwave.plans.checks import Validation
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.merge import ConflictError
from planwave.workspace.targets.base import Checked, LandingTarget


class Workers(Protocol):
    """Other machines, which do the setup, the agent and the checks. They raise as local ones do."""

    def work(self, services: Services, spec: AttemptSpec, attempt: Attempt) -> None: ...

    def check(self, services: Services, spec: AttemptSpec, attempt: Attempt) -> None:
        """Have the checks pass on top of a new snapshot from these services."""

    def cancel(self, attempt: Attempt) -> None:
        """Stop what an earlier run left running for an attempt that is no longer wanted."""


class Examiner:
    def __init__(
        self,
        services: Services,
        target: LandingTarget,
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

    def worked(self, spec: AttemptSpec, attempt: Attempt) -> Outcome:
        """Return the outcome of sound work, which says what the step `CHECK` will run."""
        checks = has_checks(spec, attempt.work)
        reviews = needs_review(spec) and self._agents.reviewer() and not attempt.work.reviewed
        hooks = self._committer and self._committer.has_hooks
        return Outcome(is_slow=bool(checks or reviews or hooks), has_checks=checks)

    def check(self, spec: AttemptSpec, attempt: Attempt) -> Outcome:
        """Judge the work on top of what is ahead of it."""
        held, work = self._holdings.of(attempt), attempt.work
        there = {each.folder for each in held.ahead}
        if any(e.folder not in there and not self._target.has_landed(e) for e in held.proved_on):
            work.proof = Proof(own_check=work.proof.own_check)
        if not (work.proof.check or work.proof.why_not):
            held.proved_on = held.ahead
        try:
            if held.examined:
                self._run_checks(spec, attempt)
            else:
                self._examine(spec, attempt)
                held.examined = True
        except SharedRewriteError:
            return Outcome(Result.STALE)
        if self._workers:  # so that the gate needs only one workspace, however many wait for it
            held.give_back_workdir()
        return Outcome(has_checks=held.checked is not None)

    def _examine(self, spec: AttemptSpec, attempt: Attempt) -> None:
        work, services = attempt.work, self._services
        if attempt.in_place and not self._holdings.of(attempt).commands:  # it was kept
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
        reviewed = work.reviewed and not spec.checks.commands
        attempt.validation = Validation.REVIEWED if reviewed else spec.checks.level

    def _run_checks(self, spec: AttemptSpec, attempt: Attempt) -> None:
        held, work = self._holdings.of(attempt), attempt.work
        if not has_checks(spec, work):
            held.checked = None
            return
        if not attempt.in_place and (reason := self._target.elsewhere()):
            raise HeldError(reason)
        with staging(held, attempt, work):
            if self._workers:
                self._workers.check(held.services, spec, attempt)
            else:
                check_work(self._holdings.commands(spec, attempt), spec, work)
            merged = work.changes
        if held.origin and not attempt.in_place:
            held.checked = Checked(held.origin, work.changes, merged)

    def _ask_hooks(self, committer: Committer, spec: AttemptSpec, attempt: Attempt) -> None:
        base = self._holdings.of(attempt).base
        if rewrites := committer.ask_hooks(attempt, spec.task, spec.footprint, base):
            if attempt.in_place:
                self._target.write(rewrites)
            attempt.work.add(rewrites)
            self._run_checks(spec, attempt)

    def verify(
        self, command: RunStep, specs: Sequence[AttemptSpec], batch: Sequence[Attempt]
    ) -> Outcome:
        """Run the stale checks of a batch, and then the gate as its last attempt."""
        self._holdings.take_turn(batch)
        try:
            return self._verify(command, specs, batch)
        except SharedRewriteError as error:
            return Outcome(Result.FAILED, str(error), paths=error.paths)

    def _verify(
        self, command: RunStep, specs: Sequence[AttemptSpec], batch: Sequence[Attempt]
    ) -> Outcome:
        for position, attempt in enumerate(batch):
            attempt.gate, held = "", self._holdings.of(attempt)
            held.ahead, held.is_alone = batch[:position], command.alone
        checked, stale = [self._holdings.of(each).checked for each in batch], len(batch)
        if any(checked) or len(batch) > 1:
            with self._target.locked():
                stale = self._target.outdated(batch, checked)[0]
        for spec, attempt in zip(specs[stale:], batch[stale:], strict=True):
            try:
                self._run_checks(spec, attempt)
            except AttemptError as error:
                return replace(error.outcome, task=attempt.task)
        in_place, gate = batch[0].in_place, self._services.settings.verify
        if not (gate and (in_place or any(each.work.changes for each in batch))):
            return Outcome(tree=ANY_TREE)
        outcome = self._gate(command, specs[-1], batch)
        for attempt in batch if outcome.passed else ():
            attempt.gate = gate
        return outcome

    def _gate(self, command: RunStep, spec: AttemptSpec, batch: Sequence[Attempt]) -> Outcome:
        *ahead, last = batch
        commands, anyway = self._holdings.commands(spec, last), self._trials.rewritten_by_gate
        workdir = commands.workdir if isinstance(commands.workdir, Isolated) else None
        for each in ahead:
            said = f"verify in one batch with {listed([e.task for e in batch if e is not each], 5)}"
            self._services.log.tell(phase_entry(each, "verify", said))
        owners = {change.path: each for each in ahead for change in each.work.changes}
        if workdir:
            workdir.rewrote.clear()
        red = None
        try:
            with staging(self._holdings.of(last), last, last.work):
                run_gate(commands, last.work, owners.keys() | anyway)
        except AttemptError as error:
            if error.outcome.fault not in (Fault.GATE, Fault.CHECK):
                raise
            red = replace(error.outcome, result=Result.RED, fault=Fault.GATE)
        # Each task must take in what is made of its own files.
        rewrites = workdir.rewrote if workdir else {}
        passed_over = {*((workdir and workdir.by_setup) or ()), *last.work.files}
        if paths := tuple(p for p in rewrites if p in owners and p not in passed_over):
            if not command.alone:
                raise SharedRewriteError(paths)
            for path in paths:
                owners[path].work.add([rewrites[path]])
            return Outcome(Result.STALE, paths=paths)
        if red and not command.blame:
            return replace(red, result=Result.FAILED)
        tree = workdir.origin.users_tree if workdir else ANY_TREE
        outcome = self._blame(commands, red) if red else Outcome(tree=tree, gate_passed=True)
        self._trials.gate_is_green = outcome.gate_passed
        return outcome

    def _blame(self, commands: Commands, red: Outcome) -> Outcome:
        """Run a gate that has failed once more, on the same tree without the batch."""
        if not isinstance(workdir := commands.workdir, Isolated):
            return red
        origin = replace(workdir.origin, tree=workdir.origin.users_tree, below="")
        try:
            try_gate(commands.without_task(), self._trials.rewritten_by_gate, origin)
        except AttemptError:
            return replace(red, paths=self._target.changed_since(origin.tree))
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
            if not self._trials.gate_passes():
                return
            commands = self._holdings.commands(spec, attempt)
            with self._target.turn(commands.services.stop):  # two gates may not bear each other
                run_gate(commands, work, self._trials.rewritten_by_gate)

        trials: list[Trial] = [checks] * (fault in BEFORE_CHECKS and not self._workers)
        trials += [partial(self._review, spec, attempt)] * (fault in (*BEFORE_CHECKS, Fault.CHECK))
        finished = fault in (*BEFORE_CHECKS, Fault.CHECK, Fault.REVIEW)
        # With other work under it, a red gate would say nothing of this.
        alone = all(map(self._target.has_landed, self._holdings.of(attempt).ahead))
        return trials + [gate] * (finished and alone)

    def _review(self, spec: AttemptSpec, attempt: Attempt, work: AttemptResult) -> None:
        """Look for weakened checks, and have the reviewer judge the work if it is to."""
        project = self._services.project
        judges = [*spec.checks.commands, self._services.settings.verify]
        work.weakened = weakened_checks(work.changes, judges, project.objects.read, project.root)
        if (needs_review(spec) or work.needless) and (reviewer := self._agents.reviewer()):
            held = self._holdings.of(attempt)
            # A verdict is paid for once, so it must not rest on a neighbour that may be thrown out.
            ahead, held.ahead = held.ahead, held.base
            try:
                with staging(held, attempt, work):
                    stage(commands := self._holdings.commands(spec, attempt), work)
                    review(commands, spec, Doer(reviewer, self._agents.review_model()), work)
            finally:
                held.ahead = ahead


def _nothing_to_do(spec: AttemptSpec, work: AttemptResult) -> AttemptError:
    confirmed = "and its checks pass" if has_checks(spec, work) else "and no check can confirm that"
    said = f"its agent found nothing to do, {confirmed}: {' '.join([work.log, *work.notes])}"
    return AttemptError(said, Fault.NOTHING_TO_DO, question=said)
