"""What an entry of `touches` covers, and whether two entries could cover the same path.

An entry covers what it matches and everything below that, except that a glob which ends in a file
extension (`src/*.py`) covers files only. Brackets are part of a name (`app/[id]/page.tsx`); they
are a character class as well when they hold ranges (`[0-9]`) or stand beside a wildcard (`*.[ch]`).
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from planwave.graph.errors import PlanwaveError
from planwave.graph.regex import regex
from planwave.graph.task import TaskId

MAX_ALTERNATIVES = 256
MAX_ENTRY_LENGTH = 1024

_BRACKETS = regex(r"\[[^\[\]/]+\]")
_RANGES = regex(r"\[[!^]?(?:\w-\w)+\]")
_EXTENSION = regex(r"\.[^*./]+$")

Segments = tuple[str, ...]


class Pattern(NamedTuple):
    """One parsed `touches` entry, or one alternative of an entry with braces."""

    segments: Segments
    prefix: Segments
    """The leading segments that hold no wildcard."""
    files_only: bool

    def covers(self, path: str) -> bool:
        parts = tuple(unicodedata.normalize("NFC", path).split("/"))
        if parts[: len(self.prefix)] != self.prefix:
            return False
        return self.prefix == self.segments or _matcher(self)("/".join(parts))

    def overlaps(self, other: "Pattern") -> bool:
        """Whether both could cover one path. To be safe, case is ignored and a class is a `*`."""
        return _intersect(self._outline(), other._outline(), "**", _segments_intersect)

    def _outline(self) -> list[str]:
        loose = [_BRACKETS.sub("*", part) if _is_glob(part) else part for part in self.segments]
        return [_fold(part) for part in loose] + ([] if self.files_only else ["**"])


@cache
def patterns(entry: str) -> tuple[Pattern, ...]:
    if len(entry) > MAX_ENTRY_LENGTH:
        raise PlanwaveError(f"is longer than {MAX_ENTRY_LENGTH} characters")
    found = []
    for text in _alternatives(unicodedata.normalize("NFC", entry)):
        segments = tuple(part for part in text.split("/") if part not in ("", "."))
        prefix = tuple(takewhile(lambda part: not _is_glob(part), segments))
        found.append(
            Pattern(segments, prefix, prefix != segments and bool(_EXTENSION.search(text)))
        )
    return tuple(found)


def covers(entries: Iterable[str], path: str) -> bool:
    return any(pattern.covers(path) for entry in entries for pattern in patterns(entry))


class TouchIndex:
    """Indexes tasks' `touches` by literal prefix, so that a query scans only related paths."""

    def __init__(self) -> None:
        self._at: _Buckets = defaultdict(dict)
        self._below: _Buckets = defaultdict(dict)

    def add(self, entry: str, task_id: TaskId) -> None:
        for pattern in patterns(entry):
            item = pattern, task_id
            for buckets, key in self._places(pattern):
                buckets[key][item] = None

    def remove(self, entry: str, task_id: TaskId) -> None:
        for pattern in patterns(entry):
            for buckets, key in self._places(pattern):
                buckets[key].pop((pattern, task_id), None)
                if not buckets[key]:
                    del buckets[key]

    def near(self, path: Segments) -> Iterator[tuple[Pattern, TaskId]]:
        """Yield the patterns whose prefix lies above, at or below this path, with their tasks."""
        key = tuple(map(_fold, path))
        for depth in range(len(key) + 1):
            yield from self._at.get(key[:depth], ())
        yield from self._below.get(key, ())

    def tops(self) -> list[str]:
        """Return the entries' literal prefixes. All that the entries cover is at or below those."""
        found = (pattern.prefix for bucket in self._at.values() for pattern, _ in bucket)
        return list(dict.fromkeys("/".join(prefix) or "." for prefix in found))

    def holder(self, entry: str) -> TaskId | None:
        """Return a task with an entry that overlaps this one, if there is any."""
        for pattern in patterns(entry):
            for other, task_id in self.near(pattern.prefix):
                if pattern == other or pattern.overlaps(other):
                    return task_id
        return None

    def _places(self, pattern: Pattern) -> list[tuple["_Buckets", Segments]]:
        key = tuple(map(_fold, pattern.prefix))
        return [(self._at, key), *((self._below, key[:depth]) for depth in range(len(key)))]


_Bucket = dict[tuple[Pattern, TaskId], None]  # a set that keeps its order, for repeatable runs
_Buckets = dict[Segments, _Bucket]


def _alternatives(entry: str) -> list[str]:
    if "{" not in entry:
        return [entry]
    import bracex

    try:
        return bracex.expand(entry, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        raise PlanwaveError(f"has more than {MAX_ALTERNATIVES} alternatives in braces") from None


def _is_glob(segment: str) -> bool:
    return "*" in segment or "?" in segment or bool(_RANGES.search(segment))


def _fold(segment: str) -> str:
    # `str.casefold` can change a name's length, which would upset `?`.
    return segment.lower() if segment.isascii() else "".join(char.lower()[0] for char in segment)


@lru_cache(maxsize=4096)
def _matcher(pattern: Pattern) -> Callable[[str], bool]:
    from wcmatch import glob

    def spelled(part: str, *, classes: bool) -> str:
        special = r"([\\])" if classes and _is_glob(part) else r"([\\\[\]])"
        return re.sub(special, r"\\\1", part)

    globs = ["/".join(spelled(s, classes=c) for s in pattern.segments) for c in (False, True)]
    if not pattern.files_only:
        globs += [f"{each}/**" for each in globs]
    return glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX).match


def _segments_intersect(first: str, second: str) -> bool:
    if not any(wildcard in first or wildcard in second for wildcard in "*?"):
        return first == second
    return _intersect(first, second, "*", lambda a, b: a == b or "?" in (a, b))


def _intersect(
    first: Sequence[str], second: Sequence[str], star: str, agree: Callable[[str, str], bool]
) -> bool:
    """Whether one sequence could match both patterns. `star` stands for any run of items."""
    seen = {(0, 0)}
    stack = [(0, 0)]
    while stack:
        i, j = stack.pop()
        a = first[i] if i < len(first) else None
        b = second[j] if j < len(second) else None
        if a is None and b is None:
            return True
        steps = []
        if star in (a, b):
            # Either the star ends here, or it takes in the other side's item.
            steps = [(i + 1, j)] * (a is not None) + [(i, j + 1)] * (b is not None)
        elif a is not None and b is not None and agree(a, b):
            steps = [(i + 1, j + 1)]
        for step in steps:
            if step not in seen:
                seen.add(step)
                stack.append(step)
    return False
