"""Merges two versions of a text that add lines at one place, which git calls a conflict.

Each addition stays whole. Git's own union keeps the lines that two additions share only once, and
so leaves one entry without its heading, its blank line or its closing brace.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from planwave.workspace.objects import Objects

_LFS_POINTER = b"version https://git-lfs"


class _Edit(NamedTuple):
    """Lines that take the place of `base[start:end]`."""

    start: int
    end: int
    lines: list[bytes]

    @property
    def only_adds(self) -> bool:
        return self.start == self.end


def with_additions(
    objects: Objects, base: bytes | None, ours: bytes, theirs: bytes, *, join: bool
) -> bytes | None:
    """Return our text with their edits, or None if any of those meets a real edit of ours.

    What we have added already is not added again. Unless `join` is set, two different additions
    at one place give None as well. With no `base`, both sides have created the file.
    """
    texts = (base or b"", ours, theirs)
    if any(b"\0" in text or text.startswith(_LFS_POINTER) for text in texts):
        return None
    ending = b"\r\n" if any(b"\r\n" in text for text in texts) else b"\n"
    old, own, other = (_lines(text, ending) for text in texts)
    if base is None:  # what both begin with, such as a title, is there once
        old = [a for a, _ in takewhile(lambda e: e[0] == e[1], zip(own, other, strict=False))]
    edits = _together(old, _edits(objects, old, own), _edits(objects, old, other), join=join)
    if edits is None:
        return None
    merged = list(old)
    for edit in reversed(edits):
        merged[edit.start : edit.end] = edit.lines
    if merged == own:
        return ours
    was, is_ours, is_theirs = (_is_unended(text) for text in texts)
    text = b"".join(merged)
    return re.sub(rb"\r?\n\Z", b"", text) if (is_theirs if is_ours == was else is_ours) else text


def _is_unended(text: bytes) -> bool:
    return text[-1:] not in (b"", b"\n")


def _lines(text: bytes, ending: bytes) -> list[bytes]:
    """Split a text, and end its last line, so that adding a line below is no edit of that one."""
    return re.findall(rb"[^\n]*\n", text + ending * _is_unended(text))


def _edits(objects: Objects, old: list[bytes], new: list[bytes]) -> list[_Edit]:
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--diff-algorithm=myers")
    blobs = (objects.write("blob", b"".join(lines)) for lines in (old, new))
    patch = objects.git.run("diff", *plain, "--unified=0", "--inter-hunk-context=0", *blobs)
    edits = []
    for hunk in re.finditer(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", patch):
        at, removed, source, added = (int(number or 1) for number in hunk.groups())
        start = at - bool(removed)
        edits.append(_Edit(start, start + removed, new[source - 1 : source - 1 + added]))
    return edits


def _together(
    base: list[bytes], ours: list[_Edit], theirs: list[_Edit], *, join: bool
) -> list[_Edit] | None:
    """Return both sides' edits in order, or None if they conflict."""
    own = [dict(_forms(base, ours, n)) for n in range(len(ours))]
    at_line = {line: n for n, forms in enumerate(own) for line in forms}
    result = list(ours)
    for number, edit in enumerate(theirs):
        forms = _forms(base, theirs, number)
        meetings = [(at_line[at], own[at_line[at]][at], e) for at, e in forms if at in at_line]
        if not meetings:
            result.append(edit)
        elif not any(_holds(mine, other) for _, mine, other in meetings):
            if (found := _resolved(meetings, join=join)) is None:
                return None
            n, replacement = found
            if result[n] is not ours[n]:  # two of their edits meet this one of ours
                return None
            result[n] = replacement
    result.sort()
    return None if any(a.end > b.start for a, b in pairwise(result)) else result


def _forms(base: list[bytes], edits: list[_Edit], number: int) -> Iterator[tuple[int, _Edit]]:
    """Yield each place between two lines that an edit touches, with the edit as it reads there.

    An addition that ends with the line above it, or starts with the one below, has several places.
    """
    edit = edits[number]
    if not edit.only_adds:
        yield from ((at, edit) for at in range(edit.start, edit.end + 1))
        return
    first = edits[number - 1].end + 1 if number else 0
    last = edits[number + 1].start - 1 if number + 1 < len(edits) else len(base)
    at, lines = edit.start, edit.lines
    while at > first and lines[-1] == base[at - 1]:
        at, lines = at - 1, [lines[-1], *lines[:-1]]
    yield at, _Edit(at, at, lines)
    while at < last and lines[0] == base[at]:
        at, lines = at + 1, [*lines[1:], lines[0]]
        yield at, _Edit(at, at, lines)


def _holds(edit: _Edit, other: _Edit) -> bool:
    """Whether one edit does all that another at its place does."""
    if not other.only_adds:
        return edit == other
    return b"".join([b"\n", *other.lines]) in b"".join([b"\n", *edit.lines])


def _resolved(meetings: list[tuple[int, _Edit, _Edit]], *, join: bool) -> tuple[int, _Edit] | None:
    """Return which edit of ours to replace, and with what, so that it does theirs too."""
    additions = [each for each in meetings if each[1].only_adds and each[2].only_adds]
    for n, mine, other in additions:
        if _holds(other, mine):
            return n, other
    for n, mine, other in additions if join else ():
        return n, mine._replace(lines=mine.lines + other.lines)
    # Their lines were added beside some that we lack, such as an uncommitted entry.
    for n, mine, other in meetings:
        if other.only_adds and not mine.lines and other.start in (mine.start, mine.end):
            return n, mine._replace(lines=other.lines)
        # They take an entry out, as `undo` does, and ours was added beside it.
        if mine.only_adds and not (join or other.lines) and mine.start in (other.start, other.end):
            return n, other._replace(lines=mine.lines)
    return None
