"""Keeps the work ahead in the queue out of an attempt's own change, since that may never land."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from planwave.attempt.holdings import Held
from planwave.core.values import Attempt, AttemptResult, Change
from planwave.graph.text import listed
from planwave.workspace.merge import ConflictError, onto


class SharedRewriteError(Exception):
    """A command has rewritten a file that holds a neighbour's work, which must land first."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"a formatter rewrites {listed(paths, 5)}")
        self.paths = tuple(paths)


@contextmanager
def staging(held: Held, attempt: Attempt, work: AttemptResult) -> Iterator[None]:
    """The block merges `work.changes` with what is ahead. Only its rewrites stay afterwards."""
    own, files = list(work.changes), work.files
    try:
        yield
    finally:
        rewrites = {} if attempt.in_place else _rewrites(held, own, work.changes)
        shared = [] if held.is_alone else sorted(rewrites.keys() & held.neighbours_paths())
        if shared:
            work.changes, work.files = own, files
        elif not attempt.in_place:
            kept = [change for change in own if change.path not in rewrites]
            work.changes = [*kept, *filter(None, rewrites.values())]
    if shared:
        raise SharedRewriteError(shared)


def _rewrites(held: Held, own: list[Change], now: list[Change]) -> dict[str, Change | None]:
    """Return the change of each path that is not as the merge alone would have left it."""
    if held.origin is None or now == own:
        return {}
    try:
        merged = onto(held.services.project.objects, own, held.origin.tree)
    except ConflictError:
        return {}
    changes = {change.path: change for change in now}
    return {c.path: changes.get(c.path) for c in sorted({*merged} ^ {*now}, key=lambda c: c.path)}
