"""Tells which landings have been taken out of a file again, as by `git reset` or `git clean`."""

from collections.abc import Mapping, Sequence

from planwave.core.values import Change, Entry

_Chain = tuple[int, "_Chain"] | None
"""The landings that one version of a file holds, latest first."""


def undone(changes: Sequence[Change], now: Entry | None, committed: Mapping[int, str]) -> set[int]:
    """Return the positions of those landings on one path that its present version lacks.

    A version that was never seen is someone's own edit, and is trusted to hold them all.
    `committed` gives the path's blob in the user's commit at a landing, or "" if it had none. That
    counts as a version from before it, since `git stash` also takes out the user's own edits.
    """
    holds: dict[Entry | None, _Chain] = {}
    chain: _Chain = None
    for position, change in enumerate(changes):
        chain = holds.setdefault(change.old, chain)
        if committed.get(position) == (now.oid if now else ""):
            holds.setdefault(now, chain)
        chain = holds[change.new] = (position, chain)
    if now not in holds:
        return set()
    lacking, chain = set(range(len(changes))), holds[now]
    while chain:
        lacking.remove(chain[0])
        chain = chain[1]
    return lacking
