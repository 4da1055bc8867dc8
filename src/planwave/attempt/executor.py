"""Performs the steps that the state machine asks for, and turns each ending into an outcome."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from planwave.agents.selection import AgentSelection
from planwave.attempt.commands import Commands
from planwave.attempt.review import needs_review, review
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec, DetachedError
from planwave.attempt.steps import catch_up, produce, run_checks, run_gate, stage
from planwave.attempt.workdir import InPlace, Isolated, Neighbours, Workdir
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.messages import RunStep, Step, StepEnded, VerifyTree
from planwave.core.states import STOPPED, Outcome, Result
from planwave.core.values import DIFF_FILE, Attempt, AttemptState
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.selection import Footprint
from planwave.graph.task import TaskId
from planwave.plans.checks import Validation
from planwave.system.places import STATE_FOLDER
from planwave.system.processes import StoppedError, new_tag
from planwave.workspace.merge import ConflictError
from planwave.workspace.pool import Pool, cache_folder
from planwave.workspace.target import Target
from planwave.workspace.task_commit import Committer

_ENDINGS = (AttemptError, ConflictError, HeldError, StoppedError, PlanwaveError, OSError)


class Workers(Protocol):
    """Other machines, which do the setup, the agent and the checks. They raise as local ones do."""

    def work(self, spec: AttemptSpec, attempt: Attempt) -> None: ...

    def check(self, spec: AttemptSpec, attempt: Attempt) -> None: ...

    def cancel(self, attempt: Attempt) -> None:
        """Stop what an earlier run left running for an attempt that is no longer wanted."""


class _Resources:
    """What an attempt holds from one step to the next."""

    def __init__(self) -> None:
        self.stack = ExitStack()
        self.commands: Commands | None = None
        self.has_turn = False


class Executor:
    """Each call blocks until its step has ended. Steps of different attempts may run at once."""

    def __init__(
        self,
        services: Services,
        target: Target,
        agents: AgentSelection,
        save: Callable[[Attempt], int],
        workers: Workers | None,
    ) -> None:
        """`save` writes an attempt to the journal, and returns its row."""
        self._services = services
        self._target = target
        self._agents = agents
        self._save = save
        self._workers = workers
        self._pool = Pool(
            services.project, cache_folder(services.layout.root) / services.layout.key
        )
        self._neighbours = Neighbours()
        self._resources: dict[TaskId, _Resources] = {}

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
        return StepEnded(command.ticket, outcome, attempt)

    def verify_tree(self, command: VerifyTree, run: int, in_place: bool) -> StepEnded:
        """Run `--verify` on the user's tree. `mendable` means that the gate itself failed."""
        services, tag = self._services, new_tag()
        folder = services.layout.run_folder(run) / f"verify-at-{command.moment}"
        try:
            with ExitStack() as stack:
                workdir = self._workdir(stack, Footprint((), inferred=False), folder, in_place)
                commands = Commands(services, workdir, folder, tag, services.settings.timeout)
                (folder / "tag").write_text(tag)
                workdir.open()
                commands.setup()
                run_gate(commands)
        except AttemptError as error:
            reason = f"{error} (see {(folder / error.log).relative_to(services.layout.root)})"
            return StepEnded(
                command.ticket, Outcome(Result.FAILED, reason, mendable=error.mendable)
            )
        except StoppedError:
            return StepEnded(command.ticket, STOPPED)
        except (PlanwaveError, OSError) as error:
            return StepEnded(command.ticket, Outcome(Result.HALTED, str(error)))
        return StepEnded(command.ticket, Outcome())

    def _step(self, command: RunStep, spec: AttemptSpec | None, attempt: Attempt) -> Outcome | None:
        step = command.step
        if step is Step.DISCARD:
            if self._workers:
                self._workers.cancel(attempt)
            save_diff(self._services, attempt)
        elif step is Step.SAVE_DIFF:
            return self._save_diff(attempt)
        elif step is Step.COMMIT:
            self._commit(attempt, command.task.subject)
        else:
            assert spec is not None
            if step is Step.LAND:
                return self._land(attempt, command.tree)
            return {Step.WORK: self._work, Step.CHECK: self._check, Step.VERIFY: self._verify}[
                step
            ](spec, attempt)
        return None

    def _work(self, spec: AttemptSpec, attempt: Attempt) -> None:
        if self._workers:
            self._workers.work(spec, attempt)
            return
        commands = self._commands(spec, attempt)

        def begun() -> None:
            attempt.slot, attempt.base = commands.workdir.slot, commands.workdir.base
            self._save(attempt)

        produce(commands, spec, self._agents.agent(spec.task), attempt.work, begun)

    def _check(self, spec: AttemptSpec, attempt: Attempt) -> None:
        work = attempt.work
        reviewer = self._agents.reviewer() if needs_review(spec) and not work.reviewed else None
        if attempt.in_place and attempt.task not in self._resources:  # it was kept, and goes on now
            now = self._services.project.current(work.changes)
            if gone := [change.path for change in work.changes if now[change.path] != change.new]:
                raise ConflictError(gone)
        if self._workers:
            self._workers.check(spec, attempt)
        elif attempt.task in self._resources and spec.checks.commands:
            if reason := self._target.elsewhere():
                raise HeldError(reason)
            catch_up(self._commands(spec, attempt), work)
        if attempt.task not in self._resources and (reviewer or not self._workers):
            stage(self._commands(spec, attempt), work)
        if not self._workers:
            run_checks(self._commands(spec, attempt), spec)
        if reviewer:
            review(self._commands(spec, attempt), spec, reviewer, self._agents.review_model(), work)
            self._save(attempt)
        if self._workers:  # so that the gate needs only one workspace, however many wait for it
            self._release(attempt)
        reviewed = work.reviewed and not spec.checks.commands
        attempt.validation = Validation.REVIEWED if reviewed else spec.checks.level

    def _verify(self, spec: AttemptSpec, attempt: Attempt) -> Outcome:
        self._take_turn(attempt)
        commands = self._commands(spec, attempt)
        stage(commands, attempt.work)
        run_gate(commands)
        workdir = commands.workdir
        return Outcome(tree=workdir.origin.tree if isinstance(workdir, Isolated) else "in place")

    def _land(self, attempt: Attempt, verified: str) -> Outcome | None:
        if self._take_turn(attempt):
            return Outcome(Result.STALE)  # the plan may have been edited meanwhile
        self._services.stop.check()
        if not attempt.in_place:
            self._phase(attempt, "landing")
            name = str(self._save(attempt))
            if moved := self._target.land(attempt, name, verified, self._save):
                return Outcome(Result.STALE, paths=moved)
        if not self._services.settings.commit:
            self._release(attempt)
        return None

    def _commit(self, attempt: Attempt, subject: str) -> None:
        services, settings = self._services, self._services.settings
        self._phase(attempt, "commit")
        how = Committer(self._target, services.layout, settings.commit_command, settings.timeout)
        how.commit(attempt, subject)
        self._release(attempt)

    def _save_diff(self, attempt: Attempt) -> Outcome | None:
        services = self._services
        if (held := self._resources.get(attempt.task)) and held.commands:
            held.commands.workdir.mark_dirty()  # not even an empty folder of it stays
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
        held = self._resources.setdefault(attempt.task, _Resources())
        if held.commands is None:
            folder, who = (
                self._services.layout.root / attempt.folder,
                (attempt.task, attempt.number),
            )
            workdir = self._workdir(held.stack, spec.footprint, folder, attempt.in_place)
            held.commands = Commands(
                self._services, workdir, folder, attempt.tag, spec.timeout, who
            )
        return held.commands

    def _workdir(
        self, stack: ExitStack, footprint: Footprint, folder: Path, in_place: bool
    ) -> Workdir:
        if not in_place:
            return Isolated(self._services, footprint, stack.enter_context(self._pool.borrow()))
        here = InPlace(self._services, footprint, folder, self._neighbours)
        return stack.enter_context(self._neighbours.among(here))

    def _take_turn(self, attempt: Attempt) -> bool:
        """Keep out other plans' landings until the release. Return whether that meant waiting."""
        held = self._resources.setdefault(attempt.task, _Resources())
        had_turn, held.has_turn = held.has_turn, True
        return not had_turn and held.stack.enter_context(self._target.turn(self._services.stop))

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


def _outcome_of(error: Exception, can_be_kept: Callable[[], bool]) -> Outcome:
    reason = str(error)
    if isinstance(error, AttemptError):
        return Outcome(Result.FAILED, reason, error.log, error.mendable)
    if isinstance(error, StoppedError):
        return STOPPED
    if isinstance(error, ConflictError):
        return Outcome(Result.CONFLICT, reason)
    if isinstance(error, HaltError):
        return Outcome(
            Result.DETACHED if isinstance(error, DetachedError) else Result.HALTED, reason
        )
    return Outcome(
        Result.HELD if isinstance(error, HeldError) or can_be_kept() else Result.FAILED, reason
    )
