"""Performs the steps that the state machine asks for, and turns each ending into an outcome."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from planwave.agents.selection import AgentSelection
from planwave.attempt.checking import run_checks, run_gate, stage, try_gate
from planwave.attempt.commands import Commands
from planwave.attempt.committing import Committer
from planwave.attempt.doers import Doer, doers_of
from planwave.attempt.faults import BEFORE_CHECKS, Trial, with_other_faults
from planwave.attempt.isolated import Isolated
from planwave.attempt.review import needs_review, review
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec, DetachedError, UnknownModelError
from planwave.attempt.steps import produce
from planwave.attempt.trials import Trials
from planwave.attempt.uncommittable import leave_out_uncommittable
from planwave.attempt.weakening import weakened_checks
from planwave.attempt.workdirs import Workdirs
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.messages import RunStep, Step, StepEnded
from planwave.core.states import ANY_TREE, STOPPED, Outcome, Result
from planwave.core.values import DIFF_FILE, Attempt, AttemptResult, AttemptState, Fault
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.task import Task, TaskId
from planwave.plans.checks import Validation
from planwave.system import disk
from planwave.system.places import STATE_FOLDER
from planwave.system.processes import StoppedError
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.checkout import Snapshot
from planwave.workspace.files import with_folders
from planwave.workspace.merge import ConflictError
from planwave.workspace.target import Checked, Target

_ENDINGS = (AttemptError, ConflictError, HeldError, StoppedError, PlanwaveError, OSError)


class Workers(Protocol):
    """Other machines, which do the setup, the agent and the checks. They raise as local ones do."""

    def work(self, spec: AttemptSpec, attempt: Attempt) -> None: ...

    def check(self, spec: AttemptSpec, attempt: Attempt) -> Snapshot:
        """Have the checks pass on top of the user's tree as it stands, and return that tree."""

    def cancel(self, attempt: Attempt) -> None:
        """Stop what an earlier run left running for an attempt that is no longer wanted."""


class _Resources:
    """What an attempt holds from one step to the next."""

    def __init__(self) -> None:
        self.stack = ExitStack()
        self.commands: Commands | None = None
        self.has_turn = False
        self.checked: Checked | None = None
        self.commit: str | None = None
        """Once it has landed with `--commit`, its commit, or "" if it got none."""


class Executor:
    """Each call blocks until its step has ended. Steps of different attempts may run at once."""

    def __init__(
        self,
        services: Services,
        target: Target,
        agents: AgentSelection,
        save: Callable[[Attempt], int],
        workdirs: Workdirs,
        trials: Trials,
        committer: Committer | None,
        workers: Workers | None,
    ) -> None:
        """`save` writes an attempt to the journal, and returns its row."""
        self._services, self._target, self._agents, self._save = services, target, agents, save
        self.workdirs, self.trials = workdirs, trials
        self._committer, self._workers = committer, workers
        self._resources: defaultdict[TaskId, _Resources] = defaultdict(_Resources)

    def perform(self, command: RunStep, spec: AttemptSpec | None) -> StepEnded:
        """Do a step on a copy of its attempt. Those after the landing need no `spec`."""
        work = command.attempt.work
        own = replace(work, changes=[*work.changes], files=[*work.files], notes=[*work.notes])
        attempt = replace(command.attempt, work=own)
        try:
            outcome = self._step(command, spec, attempt) or Outcome()
        except _ENDINGS as error:
            # Work that was judged sound is not paid for again because planwave could not handle it.
            sound = attempt.state is AttemptState.WORKED
            outcome = _outcome_of(error, lambda: sound and self._can_restore(attempt))
        with suppress(PlanwaveError, OSError):  # a full disk is reported by the writes that matter
            self._services.project.keep(attempt.work.changes)
        return StepEnded(command.ticket, outcome, attempt)

    def _step(self, command: RunStep, spec: AttemptSpec | None, attempt: Attempt) -> Outcome | None:
        step = command.step
        if step is Step.DISCARD:
            if self._workers:
                self._workers.cancel(attempt)
            save_diff(self._services, attempt)
        elif step is Step.SAVE_DIFF:
            return self._save_diff(attempt)
        elif step is Step.COMMIT:
            self._after_landing(attempt, command.task)
        else:
            assert spec is not None
            if step is Step.LAND:
                return self._land(attempt, command.tree)
            steps = {Step.WORK: self._work, Step.CHECK: self._check, Step.VERIFY: self._verify}
            try:
                return steps[step](spec, attempt)
            except AttemptError as error:
                trials = (
                    self._trials_after(error.outcome.fault, spec, attempt)
                    if step is not Step.VERIFY
                    else []
                )
                judge = self._services.judge
                raise with_other_faults(
                    error, trials, judge, spec.footprint, attempt.work
                ) from None
        return None

    def _trials_after(
        self, fault: Fault | None, spec: AttemptSpec, attempt: Attempt
    ) -> list[Trial]:
        """Return what has yet to judge finished work in which this fault was found."""

        def checks(work: AttemptResult) -> None:
            run_checks(self._commands(spec, attempt), spec.checks.commands, work)

        def gate(work: AttemptResult) -> None:
            self._take_turn(attempt)  # two runs of the gate may not bear each other
            run_gate(self._commands(spec, attempt), work, self.trials.rewritten_by_gate)

        trials: list[Trial] = [checks] * (fault in BEFORE_CHECKS and not self._workers)
        trials += [partial(self._review, spec, attempt)] * (fault in (*BEFORE_CHECKS, Fault.CHECK))
        finished = fault in (*BEFORE_CHECKS, Fault.CHECK, Fault.REVIEW)
        return trials + [gate] * (finished and self.trials.gate_is_green)

    def _review(self, spec: AttemptSpec, attempt: Attempt, work: AttemptResult) -> None:
        """Look for weakened checks, and have the reviewer judge the work if it is to."""
        project, judges = (
            self._services.project,
            [*spec.checks.commands, self._services.settings.verify],
        )
        work.weakened = weakened_checks(work.changes, judges, project.objects.read, project.root)
        if (needs_review(spec) or work.needless) and (reviewer := self._agents.reviewer()):
            stage(commands := self._commands(spec, attempt), work)
            review(commands, spec, Doer(reviewer, self._agents.review_model()), work)

    def _work(self, spec: AttemptSpec, attempt: Attempt) -> None:
        if self._workers:
            self._workers.work(spec, attempt)
            return
        commands = self._commands(spec, attempt)

        def begun() -> None:
            workdir = commands.workdir
            attempt.slot, attempt.base, attempt.head = workdir.slot, workdir.base, workdir.head
            self._save(attempt)

        doers = doers_of(spec, self._agents, lambda name, _: self._agents.named(name))
        try:
            produce(commands, spec, doers, attempt.work, begun)
        finally:
            if doers.fallback and attempt.work.agent == doers.fallback.agent.name != attempt.agent:
                attempt.agent, attempt.model = attempt.work.agent, doers.fallback.model

    def _check(self, spec: AttemptSpec, attempt: Attempt) -> None:
        work, services = attempt.work, self._services
        if attempt.in_place and attempt.task not in self._resources:  # it was kept, and goes on now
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
            self._resources[attempt.task].stack.close()
            self._resources[attempt.task].commands = None
        reviewed = work.reviewed and not spec.checks.commands
        attempt.validation = Validation.REVIEWED if reviewed else spec.checks.level

    def _run_checks(self, spec: AttemptSpec, attempt: Attempt) -> None:
        if not spec.checks.commands:
            return
        if not attempt.in_place and (reason := self._target.elsewhere()):
            raise HeldError(reason)
        if self._workers:
            tree = self._workers.check(spec, attempt)
        else:
            run_checks(
                commands := self._commands(spec, attempt), spec.checks.commands, attempt.work
            )
            if not isinstance(commands.workdir, Isolated):
                return
            tree = commands.workdir.origin
        self._resources[attempt.task].checked = Checked(tree, attempt.work.changes)

    def _ask_hooks(self, committer: Committer, spec: AttemptSpec, attempt: Attempt) -> None:
        if rewrites := committer.ask_hooks(attempt, spec.task, spec.footprint):
            if attempt.in_place:
                self._target.write(rewrites)
            attempt.work.add(rewrites)
            self._run_checks(spec, attempt)

    def _verify(self, spec: AttemptSpec, attempt: Attempt) -> Outcome:
        self._take_turn(attempt)
        if checked := self._resources[attempt.task].checked:
            with self._target.locked():
                outdated = self._target.outdated(checked, attempt.work.changes)
            if outdated:
                self._run_checks(spec, attempt)
        if not (self._services.settings.verify and (attempt.work.changes or attempt.in_place)):
            return Outcome(tree=ANY_TREE)
        commands = self._commands(spec, attempt)
        try:
            run_gate(commands, attempt.work, self.trials.rewritten_by_gate)
        except AttemptError as error:
            if error.outcome.fault not in (Fault.GATE, Fault.CHECK):
                raise
            red = replace(error.outcome, result=Result.RED, fault=Fault.GATE)
            blamed = self._blame(commands, red)
            self.trials.gate_is_green = blamed.gate_passed
            return blamed
        self.trials.gate_is_green = True
        workdir = commands.workdir
        tree = workdir.origin.tree if isinstance(workdir, Isolated) else ANY_TREE
        return Outcome(tree=tree, gate_passed=True)

    def _blame(self, commands: Commands, red: Outcome) -> Outcome:
        """Run a gate that has failed once more, on the same tree without the task's work."""
        if not isinstance(workdir := commands.workdir, Isolated):
            return red
        try:
            try_gate(commands.without_task(), self.trials.rewritten_by_gate, workdir.origin)
        except AttemptError:
            return replace(red, paths=self._target.changed_since(workdir.origin.tree))
        return replace(red, result=Result.FAILED, gate_passed=True)

    def _land(self, attempt: Attempt, tree: str) -> Outcome | None:
        if self._take_turn(attempt):
            return Outcome(Result.STALE)  # the plan may have been edited meanwhile
        self._services.stop.check()
        held, verified = self._resources[attempt.task], "" if tree == ANY_TREE else tree
        if attempt.in_place:
            disk.flush(with_folders(self._services.layout.root, attempt.work.files))
            attempt.landed = time.time()
            if self._committer:  # a kill during the commit must not make the task look unfinished
                self._save(replace(attempt, state=AttemptState.LANDED))
        else:
            self._phase(attempt, "landing")
            if moved := self._target.land(
                attempt, str(self._save(attempt)), self._save, verified, held.checked
            ):
                return Outcome(Result.STALE, paths=moved)
        if self._target.own_branch:
            held.commit = attempt.commit
        elif self._committer and not self._services.settings.commit_command:
            self._phase(attempt, "commit")
            held.commit = self._committer.commit(attempt)
        held.stack.close()
        if not self._committer:
            self._release(attempt)
        return None

    def _after_landing(self, attempt: Attempt, task: Task) -> None:
        """Finish a landed task's commit. After a kill, that may be all of it."""
        committer, commit = self._committer, self._resources[attempt.task].commit
        assert committer is not None
        self._release(attempt)
        if self._target.own_branch:  # there, whatever has landed is committed
            commit = commit or ""
        with self._services.project.pruner.sparing():
            if self._services.settings.commit_command:
                self._phase(attempt, "commit")
                committer.run_command(attempt, task)
            elif commit := committer.commit_late(attempt, task) if commit is None else commit:
                committer.tell_hooks(attempt, commit)

    def _save_diff(self, attempt: Attempt) -> Outcome | None:
        services = self._services
        if (held := self._resources.get(attempt.task)) and held.commands:
            held.commands.workdir.mark_dirty()  # not even an empty folder of it stays
        self.workdirs.reserve(attempt.work.session)
        self._release(attempt)
        if not (services.project.objects.folder / "info").exists():
            services.layout.create_state()
            left = f"; until the next run, the work of {attempt.task} is in {attempt.slot}/tree"
            raise HaltError(f"{STATE_FOLDER} was deleted during the run{left * bool(attempt.slot)}")
        try:
            save_diff(services, attempt)
        except (PlanwaveError, OSError) as error:
            services.log.warn(f"the diff of {attempt.task} could not be saved: {error}")
        return None

    def _commands(self, spec: AttemptSpec, attempt: Attempt) -> Commands:
        """Return the attempt's commands, in a workdir that it keeps until it is released."""
        held, services = self._resources[attempt.task], self._services
        if held.commands is None:
            folder, who = services.layout.root / attempt.folder, (attempt.task, attempt.number)
            workdir = self.workdirs.take(
                held.stack, spec.footprint, folder, spec.documents, spec.session
            )
            held.commands = Commands(services, workdir, folder, attempt.tag, spec.timeout, who)
        return held.commands

    def _take_turn(self, attempt: Attempt) -> bool:
        """Keep out other plans' landings until the release. Return whether that meant waiting."""
        held, services = self._resources[attempt.task], self._services
        if held.has_turn:
            return False
        held.has_turn = True
        held.stack.enter_context(services.project.pruner.sparing())
        return held.stack.enter_context(self._target.turn(services.stop))

    def _release(self, attempt: Attempt) -> None:
        self._resources.pop(attempt.task, _Resources()).stack.close()

    def _phase(self, attempt: Attempt, name: str) -> None:
        entry = LogEntry(EntryKind.PHASE, name, attempt.task, attempt.number, {"phase": name})
        self._services.log.tell(entry)

    def _can_restore(self, attempt: Attempt) -> bool:
        return self._services.project.objects.can_restore(attempt.work.changes)


def save_diff(services: Services, attempt: Attempt) -> None:
    if attempt.work.changes:
        folder = services.layout.root / attempt.folder
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / DIFF_FILE, "wb") as file:
            services.project.objects.save_patch(attempt.work.changes, file.fileno())


def _nothing_to_do(spec: AttemptSpec, work: AttemptResult) -> AttemptError:
    confirmed = "and its checks pass" if spec.checks.commands else "and no check can confirm that"
    said = f"its agent found nothing to do, {confirmed}: {' '.join([work.log, *work.notes])}"
    return AttemptError(said, Fault.NOTHING_TO_DO, question=said)


def _outcome_of(error: Exception, can_be_kept: Callable[[], bool]) -> Outcome:
    reason = str(error)
    if isinstance(error, AttemptError):
        return error.outcome
    if isinstance(error, StoppedError):
        return STOPPED
    if isinstance(error, ConflictError):
        return Outcome(Result.CONFLICT, reason)
    if isinstance(error, HaltError):
        kinds = {DetachedError: Result.DETACHED, UnknownModelError: Result.UNKNOWN_MODEL}
        return Outcome(kinds.get(type(error), Result.HALTED), reason)
    return Outcome(
        Result.HELD if isinstance(error, HeldError) or can_be_kept() else Result.FAILED, reason
    )
