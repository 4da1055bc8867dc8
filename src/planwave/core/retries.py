"""Decides what follows an attempt that did not land, and what the next one starts from."""

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from planwave.core.states import Outcome, Result
from planwave.core.values import Attempt, AttemptState, Change
from planwave.graph.scheduler import Claim


class Retry(Struct, frozen=True):
    """What an attempt is told of the one before it. The default is for a first attempt."""

    reason: str = ""
    log: str = ""
    """The file with the failing output, relative to the project root."""
    work_kept: bool = False
    changes: tuple[Change, ...] = ()
    """The earlier changes that it goes on from."""


class Next(Enum):
    REDO = auto()
    """Try again, at no cost in retries."""
    RETRY = auto()
    GIVE_UP = auto()
    LEAVE = auto()
    """The task did not fail, and stays to be done."""


class Retries(Struct):
    """One task's failures in this run."""

    failures: int = 0
    forgiven: frozenset[Result] = frozenset()
    retry: Retry = Retry()
    apart_from: tuple[Claim, ...] = ()
    """Further claims, which keep a task that is redone after a conflict from a second one."""

    def after(self, attempt: Attempt, outcome: Outcome, limit: int) -> Next:
        """Count an ending. The first conflict, and the first rewriting of the task, are free."""
        result = outcome.result
        if result not in (Result.FAILED, Result.CONFLICT, Result.REWRITTEN):
            return Next.LEAVE
        reason = f"Its work {outcome.reason}." if result is Result.CONFLICT else outcome.reason
        if attempt.in_place:
            reason += "\nOthers work in this folder too. Leave alone any change that is not yours."
        kept = attempt.in_place or outcome.mendable
        log = outcome.log and f"{attempt.folder}/{outcome.log}"
        self.retry = Retry(reason, log, kept, tuple(attempt.work.changes) if kept else ())
        if result is Result.CONFLICT:
            # Tasks with inferred paths can edit anything, so the next try runs without them.
            paths = (("path", path.replace("{", "?")[:1000]) for path in attempt.work.files[:200])
            self.apart_from = (*paths, ("inferred", "."))
        if result is not Result.FAILED and result not in self.forgiven:
            self.forgiven |= {result}
            return Next.REDO
        self.failures += 1
        return Next.GIVE_UP if self.failures > limit else Next.RETRY

    def renew(self) -> None:
        """Give a task that was reopened all of its retries again."""
        self.failures, self.forgiven = 0, frozenset()


def closed(attempt: Attempt, outcome: Outcome, now: float) -> Attempt:
    """Return the record of an attempt that did not land. One that can go on stays open."""
    result = outcome.result
    state = {Result.FAILED: AttemptState.FAILED, Result.CONFLICT: AttemptState.CONFLICTED}.get(
        result
    )
    can_go_on = attempt.state is AttemptState.WORKED or result is Result.DETACHED
    if state is None and (result in (Result.WITHDRAWN, Result.REWRITTEN) or not can_go_on):
        state = AttemptState.ABANDONED
    return replace(
        attempt,
        state=state or attempt.state,
        ended=now,
        error=outcome.reason,
        error_log=outcome.log,
        halted=result in (Result.HALTED, Result.DETACHED, Result.UNKNOWN_MODEL),
    )
