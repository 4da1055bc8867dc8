"""Performs the steps that the state machine asks for, and turns each ending into an outcome."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress

from msgspec.structs import replace

from planwave.agents.selection import AgentSelection
from planwave.attempt.committing import Committer
from planwave.attempt.doers import doers_of
from planwave.attempt.examiner import Examiner, Workers
from planwave.attempt.holdings import Holdings
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec, DetachedError, UnknownModelError
from planwave.attempt.steps import produce
from planwave.attempt.trials import Trials
from planwave.attempt.workdirs import Workdirs
from planwave.core.log_entries import phase_entry
from planwave.core.messages import RunStep, Step, StepEnded
from planwave.core.states import ANY_TREE, STOPPED, Outcome, Result
from planwave.core.values import DIFF_FILE, Attempt, AttemptState
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.system import disk
from planwave.system.places import STATE_FOLDER
from planwave.system.processes import StoppedError
from planwave.workspace.files import with_folders
from planwave.workspace.lockfiles import declares_dependencies
from planwave.workspace.merge import ConflictError
from planwave.workspace.targets.base import LandingTarget

_ENDINGS = (AttemptError, ConflictError, HeldError, StoppedError, PlanwaveError, OSError)
_KEEP_TURN = (Result.PASSED, Result.STALE)
"""After these, the same batch goes on."""


class Executor:
    """Each call blocks until its step has ended. Steps of different attempts may run at once."""

    def __init__(
        self,
        services: Services,
        target: LandingTarget,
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
        self._holdings = holdings = Holdings(services, target, workdirs)
        self._examiner = Examiner(
            services, target, agents, save, holdings, trials, committer, workers
        )

    def perform(self, command: RunStep, specs: Mapping[TaskId, AttemptSpec]) -> StepEnded:
        """Do a step on copies of its attempts. Those after the landing need no spec."""
        batch = tuple(map(_copy, command.batch))
        try:
            outcome = self._step(command, specs, batch) or Outcome()
        except _ENDINGS as error:
            # Work that was judged sound is not paid for again because planwave could not handle it.
            sound = command.attempt.state is AttemptState.WORKED
            outcome = _outcome_of(error, lambda: sound and all(map(self._can_restore, batch)))
            if isinstance(error, ConflictError) and len(batch) > 1 and error.position is not None:
                outcome = replace(outcome, task=batch[error.position].task)
        if command.step in (Step.VERIFY, Step.LAND) and outcome.result not in _KEEP_TURN:
            self._holdings.end_turn(command.attempt)
        with suppress(PlanwaveError, OSError):  # a full disk is reported by the writes that matter
            self._services.project.keep(c for each in batch for c in each.work.changes)
        return StepEnded(command.ticket, outcome, batch)

    def cancel(self, attempt: Attempt) -> None:
        self._holdings.of(attempt).services.stop.request()

    def _step(
        self, command: RunStep, specs: Mapping[TaskId, AttemptSpec], batch: Sequence[Attempt]
    ) -> Outcome | None:
        step, attempt = command.step, batch[-1]
        if step is Step.DISCARD:
            if self._workers:
                self._workers.cancel(attempt)
            save_diff(self._services, attempt)
        elif step is Step.SAVE_DIFF:
            return self._save_diff(attempt)
        elif step is Step.COMMIT:
            self._after_landing(attempt, command.task)
        elif step is Step.LAND:
            return self._land(batch, command.tree)
        elif step is Step.VERIFY:
            return self._examiner.verify(command, [specs[each.task] for each in batch], batch)
        else:
            return self._work_or_check(command, specs[attempt.task], attempt)
        return None

    def _work_or_check(self, command: RunStep, spec: AttemptSpec, attempt: Attempt) -> Outcome:
        held = self._holdings.of(attempt)
        held.ahead, held.is_alone = command.ahead, command.alone
        held.base = [each for each in command.ahead if each.task in command.base]
        try:
            if command.step is Step.CHECK:
                outcome = self._examiner.check(spec, attempt)
            else:
                if command.step is Step.WORK:
                    self._work(spec, attempt)
                outcome = self._examiner.worked(spec, attempt)
        except AttemptError as error:
            raise self._examiner.with_other_faults(error, spec, attempt) from None
        self._holdings.wait_in_queue(attempt)
        return outcome

    def _work(self, spec: AttemptSpec, attempt: Attempt) -> None:
        if self._workers:
            self._workers.work(self._holdings.of(attempt).services, spec, attempt)
            return
        commands = self._holdings.commands(spec, attempt)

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

    def _land(self, batch: Sequence[Attempt], tree: str) -> Outcome | None:
        if self._holdings.take_turn(batch):
            return Outcome(Result.STALE)  # the plan may have been edited meanwhile
        self._services.stop.check()
        with self._committer.landing if self._committer else nullcontext():
            if moved := self._write(batch, "" if tree == ANY_TREE else tree):
                return Outcome(Result.STALE, paths=moved)
            for attempt in batch:
                self._tell_to_install(attempt)
                held = self._holdings.of(attempt)
                if self._target.own_branch:
                    held.commit = attempt.commit
                elif self._committer and not self._services.settings.commit_command:
                    self._services.log.tell(phase_entry(attempt, "commit"))
                    held.commit = self._committer.commit(attempt)
        for attempt in batch:
            self._holdings.of(attempt).give_back_workdir()
            (self._holdings.end_turn if self._committer else self._holdings.release)(attempt)
        return None

    def _write(self, batch: Sequence[Attempt], verified: str) -> tuple[str, ...]:
        """Put a batch into the user's tree, or return the paths because of which it must wait."""
        if (attempt := batch[0]).in_place:
            disk.flush(with_folders(self._services.layout.root, attempt.work.files))
            attempt.landed = time.time()
            if self._committer:  # a kill during the commit must not make the task look unfinished
                self._save(replace(attempt, state=AttemptState.LANDED))
            return ()
        for attempt in batch:
            self._services.log.tell(phase_entry(attempt, "landing"))
        checked = [self._holdings.of(each).checked for each in batch]
        return self._target.land(batch, f"batch-{time.time_ns()}", self._save, verified, checked)

    def _tell_to_install(self, attempt: Attempt) -> None:
        """What a sandboxed attempt installed never reaches the user's own packages."""
        manifests = list(filter(declares_dependencies, attempt.work.files))
        if manifests and self._services.sandbox:
            said = f"changed {listed(manifests, 5)}, so install your dependencies again"
            attempt.work.notes.append(f"it {said}")
            self._services.log.warn(f"{attempt.task} {said}")

    def _after_landing(self, attempt: Attempt, task: Task) -> None:
        """Finish a landed task's commit. After a kill, that may be all of it."""
        committer, commit = self._committer, self._holdings.of(attempt).commit
        assert committer is not None
        self._holdings.release(attempt)
        if self._target.own_branch:  # there, whatever has landed is committed
            commit = commit or ""
        with self._services.project.pruner.sparing():
            if self._services.settings.commit_command:
                self._services.log.tell(phase_entry(attempt, "commit"))
                committer.run_command(attempt, task)
            elif commit := committer.commit_late(attempt, task) if commit is None else commit:
                committer.tell_hooks(attempt, commit)

    def _save_diff(self, attempt: Attempt) -> Outcome | None:
        services = self._services
        if commands := self._holdings.of(attempt).commands:
            commands.workdir.mark_dirty()  # not even an empty folder of it stays
        self.workdirs.reserve(attempt.work.session)
        self._holdings.release(attempt)
        if not (services.project.objects.folder / "info").exists():
            services.layout.create_state()
            left = f"; until the next run, the work of {attempt.task} is in {attempt.slot}/tree"
            raise HaltError(f"{STATE_FOLDER} was deleted during the run{left * bool(attempt.slot)}")
        try:
            save_diff(services, attempt)
        except (PlanwaveError, OSError) as error:
            services.log.warn(f"the diff of {attempt.task} could not be saved: {error}")
        return None

    def _can_restore(self, attempt: Attempt) -> bool:
        return self._services.project.objects.can_restore(attempt.work.changes)


def _copy(attempt: Attempt) -> Attempt:
    work = attempt.work
    own = replace(work, changes=[*work.changes], files=[*work.files], notes=[*work.notes])
    return replace(attempt, work=own)


def save_diff(services: Services, attempt: Attempt) -> None:
    if attempt.work.changes:
        folder = services.layout.root / attempt.folder
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / DIFF_FILE, "wb") as file:
            services.project.objects.save_patch(attempt.work.changes, file.fileno())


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
