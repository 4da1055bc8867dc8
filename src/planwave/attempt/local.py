"""One attempt from start to end, on a thread of its own."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Protocol

from msgspec import Struct

from planwave.attempt.commands import Commands
from planwave.attempt.review import needs_review, review
from planwave.attempt.steps import produce, run_checks, stage
from planwave.attempt.workdir import InPlace, Isolated, Neighbours, Workdir
from planwave.core.values import (
    Attempt,
    AttemptError,
    AttemptSpec,
    AttemptState,
    DetachedError,
    HaltError,
    HeldError,
    RewrittenError,
    WithdrawnError,
)
from planwave.graph.errors import PlanwaveError
from planwave.plans.checks import Validation
from planwave.run.context import Context
from planwave.run.delivery import deliver
from planwave.system.places import STATE_FOLDER
from planwave.system.processes import StoppedError
from planwave.workspace.lockfiles import declares_dependencies
from planwave.workspace.merge import ConflictError
from planwave.workspace.task_commit import commit_task

DIFF_FILE = "change.diff"
_ENDINGS = (
    AttemptError,
    ConflictError,
    HaltError,
    HeldError,
    RewrittenError,
    StoppedError,
    WithdrawnError,
)


class Workers(Protocol):
    """Other machines, which do the setup, the agent and the checks."""

    def work(self, order: AttemptSpec, attempt: Attempt) -> None:
        """Bring the attempt to `WORKED` with its checks passed, or raise as a local one would."""

    def cancel(self, attempt: Attempt) -> None:
        """Stop what an earlier run left running for an attempt that is no longer wanted."""


class Outcome(Struct, frozen=True):
    attempt: Attempt
    cause: Exception | None
    """What ended the attempt, unless it landed."""


def make_attempt(
    context: Context,
    order: AttemptSpec,
    attempt: Attempt,
    neighbours: Neighbours,
    workers: Workers | None,
) -> Outcome:
    """An attempt that is already `WORKED` is only checked and landed."""
    cause: Exception | None = None
    try:
        if workers is None:
            with _bench(context, order, attempt, neighbours) as commands:
                _work_here(context, commands, order, attempt)
                _review(context, commands, order, attempt)
                with context.landing_turn():
                    _land(context, commands, order, attempt)
        else:
            workers.work(order, attempt)
            with _bench(context, order, attempt, neighbours) as commands:
                _review(context, commands, order, attempt, staged=False)
            # Waiting for the turn first keeps the gate to one workspace, however many wait.
            with context.landing_turn(), _bench(context, order, attempt, neighbours) as commands:
                _land(context, commands, order, attempt)
    except _ENDINGS as error:
        cause = error
    except (PlanwaveError, OSError) as error:
        # Work that was judged sound is not paid for again because planwave could not handle it.
        sound = attempt.state is AttemptState.WORKED and context.project.objects.can_restore(
            attempt.work.changes
        )
        cause = HeldError(str(error)) if sound else AttemptError(str(error))
    if attempt.state is AttemptState.LANDED:
        cause = None
    elif not (context.project.objects.folder / "info").exists():
        context.layout.create_state()
        left = f"; until the next run, the work of {attempt.task} is in {attempt.slot}/tree"
        cause = HaltError(f"{STATE_FOLDER} was deleted during the run{left * bool(attempt.slot)}")
    if cause is None:
        attempt.ended = time.time()
    else:
        _close(context, attempt, cause)
    return Outcome(attempt, cause)


def save_diff(context: Context, attempt: Attempt) -> None:
    if attempt.work.changes:
        folder = context.layout.root / attempt.folder
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / DIFF_FILE, "wb") as file:
            context.project.objects.save_patch(attempt.work.changes, file.fileno())


@contextmanager
def _bench(
    context: Context, order: AttemptSpec, attempt: Attempt, neighbours: Neighbours
) -> Iterator[Commands]:
    folder = context.layout.root / attempt.folder
    with ExitStack() as stack:
        workdir: Workdir
        if attempt.in_place:
            workdir = stack.enter_context(
                neighbours.among(InPlace(context, order.footprint, folder, neighbours))
            )
        else:
            workdir = Isolated(context, order.footprint, stack.enter_context(context.pool.borrow()))
        yield Commands(
            context, workdir, folder, attempt.tag, order.timeout, (attempt.task, attempt.number)
        )


def _work_here(context: Context, commands: Commands, order: AttemptSpec, attempt: Attempt) -> None:
    workdir = commands.workdir

    def begun() -> None:
        attempt.slot, attempt.base = workdir.slot, workdir.base
        context.journal.save(attempt)

    if attempt.state is AttemptState.RUNNING:
        produce(commands, order, context.ready.agents.agent(order.task), attempt.work, begun)
        attempt.state = AttemptState.WORKED
        context.journal.save(attempt)
        if order.checks.commands:
            _catch_up(context, commands, attempt)
    elif isinstance(workdir, Isolated):
        stage(commands, workdir, attempt.work)
    run_checks(commands, order)


def _catch_up(context: Context, commands: Commands, attempt: Attempt) -> None:
    if reason := context.keeper.elsewhere():
        raise HeldError(reason)
    arrived = commands.workdir.catch_up(attempt.work)
    if any(map(declares_dependencies, arrived)) or context.settings.setup_when in arrived:
        commands.setup()  # the merged tree may need packages that another task added


def _review(
    context: Context,
    commands: Commands,
    order: AttemptSpec,
    attempt: Attempt,
    *,
    staged: bool = True,
) -> None:
    agents, work = context.ready.agents, attempt.work
    reviewer = agents.reviewer() if needs_review(order) and not work.reviewed else None
    if reviewer is not None:
        if not staged and isinstance(commands.workdir, Isolated):
            stage(commands, commands.workdir, work)
        review(commands, order, reviewer, agents.review_model(), work)
        context.journal.save(attempt)


def _land(context: Context, commands: Commands, order: AttemptSpec, attempt: Attempt) -> None:
    reviewed = attempt.work.reviewed and not order.checks.commands
    attempt.validation = Validation.REVIEWED if reviewed else order.checks.level
    deliver(context, commands, order.task, attempt)
    if context.settings.commit:
        commands.phase("commit")
        commit_task(context, attempt, order.task.subject)


def _close(context: Context, attempt: Attempt, cause: Exception) -> None:
    try:
        save_diff(context, attempt)
    except (PlanwaveError, OSError) as error:
        context.warn(f"the diff of {attempt.task} could not be saved: {error}")
    attempt.error = "interrupted" if isinstance(cause, StoppedError) else str(cause)
    attempt.halted = isinstance(cause, HaltError)
    if isinstance(cause, AttemptError):
        attempt.state, attempt.error_log = AttemptState.FAILED, cause.log
    elif isinstance(cause, ConflictError):
        attempt.state = AttemptState.CONFLICTED
    elif isinstance(cause, WithdrawnError | RewrittenError) or not (
        attempt.state is AttemptState.WORKED or isinstance(cause, DetachedError)
    ):
        attempt.state = AttemptState.ABANDONED
    attempt.ended = time.time()  # last, since from here on the main thread may save the attempt
    with suppress(PlanwaveError):  # then the next run finds it open, and closes it
        context.journal.save(attempt)
