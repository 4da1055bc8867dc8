"""Tells which landings have been taken out of a file again, as by `git reset` or `git clean`."""

from collections.abc import Callable, Mapping, Sequence

from planwave.core.values import Change, Entry

BY_LINE = 50
"""How many of a file's latest landings are looked for in a version that was never seen."""

IsOut = Callable[[Change, Entry | None], bool]
"""Says whether a version has a change's lines back as they were before it."""


def undone(
    changes: Sequence[Change], now: Entry | None, committed: Mapping[int, str], is_out: IsOut
) -> set[int]:
    """Return the positions of those landings on one path that its present version lacks.

    A version that was never seen is someone's own edit, and lacks only what `is_out` of it.
    `committed` gives the path's blob in the user's commit at a landing, or "" if it had none. That
    counts as a version from before it, since `git stash` also takes out the user's own edits.
    """
    holds: dict[Entry | None, int] = {}  # with one bit for each landing
    first = max(0, len(changes) - BY_LINE)

    def held_by(version: Entry | None, end: int) -> int:
        if version not in holds:
            out = _taken_out(changes[first:end], version, is_out)
            holds[version] = (1 << end) - 1 - sum(1 << first + each for each in out)
        return holds[version]

    for position, change in enumerate(changes):
        before = held_by(change.old, position)
        if committed.get(position) == (now.oid if now else ""):
            holds.setdefault(now, before)
        holds[change.new] = before | 1 << position
    held = held_by(now, len(changes))
    return {position for position in range(len(changes)) if not held >> position & 1}


def _taken_out(changes: Sequence[Change], version: Entry | None, is_out: IsOut) -> list[int]:
    """Return the positions of the changes that a version lacks, other than by a later one."""
    out = [
        position
        for position, change in enumerate(changes)
        if is_out(change, version)
        and not any(is_out(change, e.new) and not is_out(change, e.old) for e in changes[position:])
    ]
    # A change to another's lines can only be found together with that one.
    if out and is_out(changes[out[0]]._replace(new=changes[-1].new), version):
        return list(range(out[0], len(changes)))
    return out
