"""Decides what follows an attempt that did not land, and what the next one starts from."""

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from planwave.core.states import Outcome, Result
from planwave.core.values import ONCE_LANDED, Attempt, AttemptState, Fault, Retry, fingerprint
from planwave.graph.scheduler import Claim
from planwave.graph.task import Task

_HALTING = (Result.HALTED, Result.DETACHED, Result.UNKNOWN_MODEL, Result.OUTAGE)
_STATES = {
    Result.FAILED: AttemptState.FAILED,
    Result.ASKED: AttemptState.FAILED,
    Result.CONFLICT: AttemptState.CONFLICTED,
}
_FAULTS = {
    Result.CONFLICT: Fault.CONFLICT,
    Result.REWRITTEN: Fault.EDITED,
    Result.OUTDATED: Fault.BLOCKER,
    **dict.fromkeys(_HALTING, Fault.OUTAGE),
}


class Next(Enum):
    REDO = auto()
    """Try again, at no cost in retries."""
    RETRY = auto()
    GIVE_UP = auto()
    ASK = auto()
    LEAVE = auto()
    """The task did not fail, and stays to be done."""


class Retries(Struct):
    """One task's failures in this run."""

    failures: int = 0
    forgiven: frozenset[Result] = frozenset()
    apart_from: tuple[Claim, ...] = ()
    """Further claims, which keep a task that is redone after a conflict from a second one."""

    def after(self, attempt: Attempt, outcome: Outcome, limit: int) -> Next:
        """Count an ending. The first conflict, and the first rewriting of the task, are free."""
        result = outcome.result
        if result is Result.ASKED:
            return Next.ASK
        if result is Result.OUTDATED:
            return Next.REDO
        if result not in (Result.FAILED, Result.CONFLICT, Result.REWRITTEN):
            return Next.LEAVE
        if result is Result.CONFLICT:
            # Tasks with inferred paths can edit anything, so the next try runs without them.
            paths = (("path", path.replace("{", "?")[:1000]) for path in attempt.work.files[:200])
            self.apart_from = (*paths, ("inferred", "."))
        if result is not Result.FAILED and result not in self.forgiven:
            self.forgiven |= {result}
            return Next.REDO
        self.failures += 1
        return Next.GIVE_UP if self.failures > limit or outcome.is_final else Next.RETRY

    def renew(self) -> None:
        """Give a task that was reopened all of its retries again."""
        self.failures, self.forgiven = 0, frozenset()


def closed(attempt: Attempt, outcome: Outcome, now: float) -> Attempt:
    """Return the record of an attempt that did not land. One that can go on stays open."""
    result = outcome.result
    state = _STATES.get(result)
    can_go_on = attempt.state is AttemptState.WORKED or result is Result.DETACHED
    unwanted = result in (Result.WITHDRAWN, Result.REWRITTEN, Result.OUTDATED)
    if state is None and (unwanted or not can_go_on):
        state = AttemptState.ABANDONED
    return replace(
        attempt,
        state=state or attempt.state,
        ended=now,
        error=outcome.reason,
        error_log=outcome.log,
        error_output=outcome.output,
        fault=_FAULTS.get(result) or outcome.fault,
        mendable=outcome.mendable,
        question=outcome.question,
        halted=result in _HALTING,
    )


def handed_on(last: Attempt, task: Task, *, keeps_work: bool, same_run: bool) -> Retry:
    """Return what a task's next attempt takes over from its last."""
    related, work = last.is_about(task), last.work
    if last.state in ONCE_LANDED or not (related or same_run):
        return Retry()
    if not work.started and (last.retry.fault or not work.changes):
        return last.retry if related else Retry()  # it never got going
    kept = related and (keeps_work or last.halted or bool(last.question))
    kept |= related and last.state is AttemptState.ABANDONED and last.retry.fault is Fault.QUESTION
    kept |= related and last.fault is Fault.BLOCKER
    kept |= same_run and (last.in_place or last.mendable)
    if not (kept or same_run):
        return Retry()
    return Retry(
        last.fault or (Fault.AGENT if last.state is AttemptState.FAILED else Fault.INTERRUPTED),
        last.question or last.error,
        last.error_output,
        work.log,
        work_kept=kept,
        edited=last.fingerprint != fingerprint(task),
        session=work.session if kept else None,
    )
