"""One attempt from start to end, on a thread of its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from planwave.graph.errors import PlanwaveError
from planwave.plans.checks import Validation
from planwave.run.bench import Bench
from planwave.run.committing import commit_task
from planwave.run.context import Context
from planwave.run.delivery import deliver, stage
from planwave.run.production import produce
from planwave.run.review import needs_review, review
from planwave.run.sites import InPlace, Isolated, Neighbours, Site
from planwave.run.work import (
    Attempt,
    AttemptError,
    HaltError,
    HeldError,
    Order,
    State,
    WithdrawnError,
)
from planwave.workspace.lockfiles import declares_dependencies
from planwave.workspace.merge import ConflictError
from planwave.workspace.processes import StoppedError

DIFF_FILE = "change.diff"


@dataclass(frozen=True, slots=True)
class Outcome:
    attempt: Attempt
    cause: Exception | None
    """What ended the attempt, unless it landed."""


def make_attempt(
    context: Context, order: Order, attempt: Attempt, neighbours: Neighbours
) -> Outcome:
    """An attempt that is already `WORKED` is only checked and landed."""
    cause: Exception | None = None
    try:
        with _site(context, order, attempt, neighbours) as site:
            folder = context.layout.root / attempt.folder
            who = (attempt.task, attempt.number)
            _carry_out(
                Bench(context, site, folder, attempt.tag, order.timeout, who), order, attempt
            )
    except (
        AttemptError,
        ConflictError,
        HaltError,
        HeldError,
        StoppedError,
        WithdrawnError,
    ) as error:
        cause = error
    except (PlanwaveError, OSError) as error:
        # Work that was judged sound is not paid for again because planwave could not handle it.
        sound = attempt.state is State.WORKED and context.project.objects.can_restore(
            attempt.work.changes
        )
        cause = HeldError(str(error)) if sound else AttemptError(str(error))
    if attempt.state is State.LANDED:
        cause = None
    attempt.ended = time.time()
    if cause is not None:
        _close(context, attempt, cause)
    return Outcome(attempt, cause)


def save_diff(context: Context, attempt: Attempt) -> None:
    if attempt.work.changes:
        folder = context.layout.root / attempt.folder
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / DIFF_FILE, "wb") as file:
            context.project.objects.save_patch(attempt.work.changes, file.fileno())


@contextmanager
def _site(
    context: Context, order: Order, attempt: Attempt, neighbours: Neighbours
) -> Iterator[Site]:
    if attempt.in_place:
        folder = context.layout.root / attempt.folder
        with neighbours.among(InPlace(context, order.footprint, folder, neighbours)) as site:
            yield site
    else:
        with context.pool.borrow() as workspace:
            yield Isolated(context, order.footprint, workspace)


def _carry_out(bench: Bench, order: Order, attempt: Attempt) -> None:
    context, site, work = bench.context, bench.site, attempt.work
    reviewer = context.ready.crew.reviewer() if needs_review(order) and not work.reviewed else None

    def begun() -> None:
        attempt.slot, attempt.base = site.slot, site.base
        context.journal.save(attempt)

    if attempt.state is State.RUNNING:
        produce(bench, order, context.ready.crew.agent(order.task), work, begun)
        attempt.state = State.WORKED
        context.journal.save(attempt)
        if order.checks.commands:
            _catch_up(bench, attempt)
    elif isinstance(site, Isolated):
        stage(bench, site, attempt)
    for command in order.checks.commands:
        bench.command("check", command, mendable=True)
    if reviewer is not None:
        review(bench, order, reviewer, work)
    reviewed = work.reviewed and not order.checks.commands
    attempt.validation = Validation.REVIEWED if reviewed else order.checks.level
    if work.reviewed:
        context.journal.save(attempt)
    with context.landing_turn:
        deliver(bench, attempt)
        if context.settings.commit:
            bench.phase("commit")
            commit_task(context, attempt, order.task.subject)


def _catch_up(bench: Bench, attempt: Attempt) -> None:
    if reason := bench.context.keeper.elsewhere():
        raise HeldError(reason)
    arrived = bench.site.catch_up(attempt.work)
    if any(map(declares_dependencies, arrived)) or bench.context.settings.setup_when in arrived:
        bench.setup()  # the merged tree may need packages that another task added


def _close(context: Context, attempt: Attempt, cause: Exception) -> None:
    attempt.error = "interrupted" if isinstance(cause, StoppedError) else str(cause)
    if isinstance(cause, AttemptError):
        attempt.state, attempt.error_log = State.FAILED, cause.log
    elif isinstance(cause, ConflictError):
        attempt.state = State.CONFLICTED
    elif isinstance(cause, WithdrawnError) or attempt.state is not State.WORKED:
        attempt.state = State.ABANDONED
    try:
        save_diff(context, attempt)
    except (PlanwaveError, OSError) as error:
        context.warn(f"the diff of {attempt.task} could not be saved: {error}")
    with suppress(PlanwaveError):  # then the next run finds it open, and closes it
        context.journal.save(attempt)
