"""Tells whether the lines that a change made are back as they were, in a file that has moved on."""

from functools import cached_property

_CONTEXT = 2
"""The fewest lines on each side that must be there too."""


class Text:
    """A file's lines, between two that stand for its start and its end."""

    def __init__(self, content: bytes) -> None:
        self.whole = b"\n\0\n%b\n\0\n" % content.removesuffix(b"\n")

    @cached_property
    def lines(self) -> list[bytes]:
        return self.whole[1:-1].split(b"\n")

    @cached_property
    def distinct(self) -> frozenset[bytes]:
        return frozenset(self.lines)

    def passage(self, start: int, stop: int) -> bytes:
        """Return these lines, with enough around them that they occur only once."""
        context = _CONTEXT
        while True:
            found = b"\n%b\n" % b"\n".join(self.lines[max(0, start - context) : stop + context])
            if self.whole.find(found) == self.whole.rfind(found):
                return found
            context *= 2


class LineChange:
    def __init__(self, old: Text, new: Text) -> None:
        self._old, self._new = old, new
        self._added = new.distinct - old.distinct

    def is_out_of(self, text: Text) -> bool:
        """Whether it could be made on this text again, and could not be taken back from it."""
        if 2 * len(self._added & text.distinct) > len(self._added):  # they may only have moved
            return False
        forward = all(before in text.whole for before, _ in self._hunks)
        return forward and not all(after in text.whole for _, after in self._hunks)

    @cached_property
    def _hunks(self) -> list[tuple[bytes, bytes]]:
        """Each changed passage, as it was and as it became."""
        from difflib import SequenceMatcher

        old, new = self._old.lines, self._new.lines
        head = _shared(old, new)
        tail = _shared(old[head:][::-1], new[head:][::-1])
        middles = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        return [
            (self._old.passage(head + a, head + b), self._new.passage(head + c, head + d))
            for kind, a, b, c, d in middles.get_opcodes()
            if kind != "equal"
        ]


def _shared(first: list[bytes], second: list[bytes]) -> int:
    """Count the lines with which both begin."""
    different = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(different, min(len(first), len(second)))
