"""Shortens a command's output to what a reader needs of it, reading only a bounded part."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from planwave.graph.regex import regex
from planwave.graph.shares import shortened
from planwave.graph.text import printable
from planwave.system import error_lines

_BLOCK = 1 << 20
_END = 4 << 20
_MAX_SEARCHED = 32 << 20
_MAX_SUSPECTS = 40_000
_MAX_ALIKE = 5
_LINES_BEFORE, _LINES_AFTER = 3, 12
_LAST_LINES = 60
_GAP = "[... {:,} bytes of output left out ...]"
_ESCAPE = regex(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]?|\x1b[\]PX^_][^\x07\x1b]*+|\x1b[ -/]*+[0-~]?"
    r"|[\x07\x08\x0e\x0f]"
)
_LINE_START = regex(r"\x1b\[[01]?G")
_BINARY = regex("\ufffd(?:[^\ufffd]{0,12}+\ufffd){4,}+")


class _Line(NamedTuple):
    start: int
    stop: int
    text: str


def plain_line(line: str, width: int) -> str:
    """Return what a terminal would end up showing of a line, in at most `width` characters."""
    if not line.isprintable():
        # A progress bar draws itself again and again from the start of its line.
        line = _ESCAPE.sub("", _LINE_START.sub("\r", line)).rstrip().rpartition("\r")[2]
    return _BINARY.sub("[binary]", printable(shortened(line.rstrip(), width)))


def lines_from_end(log: Path, count: int) -> list[str]:
    """Return a log's last lines as they were written, in order. A missing log has none."""
    try:
        with open(log, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _END))
            lines = file.read(_END).rstrip().rsplit(b"\n", count)[-count:]
    except FileNotFoundError:
        return []
    return [line.decode(errors="replace") for line in lines if lines != [b""]]


def excerpt_of(log: Path, start: int = 0, limit: int = 6000, width: int = 0) -> str:
    """Return at most about `limit` characters of what a log holds from the byte `start` on.

    Of longer output, that is its first lines, its first errors and its end. A `width` is the
    length to which every line is shortened first.
    """
    try:
        with open(log, "rb") as file:
            whole = _Excerpt(file, start, width=width or limit)
            whole.keep(whole.before(whole.stop, _END), limit)
            if whole.is_complete:
                return whole.text()
            part = _Excerpt(file, start, width=width or max(80, limit // 8))
            part.keep(islice(part.after(start), 3), limit // 6)
            if part.keep_errors(limit * 3 // 5):
                part.keep(islice(part.before(part.stop, _END), _LAST_LINES), limit)
            else:
                part.keep(part.after(start), limit // 3)
                part.keep(part.before(part.stop, _END), limit)
            return part.text()
    except FileNotFoundError:
        return ""


class _Excerpt:
    """The lines that have been chosen from a file."""

    def __init__(self, file: BinaryIO, start: int, width: int) -> None:
        self.stop = os.fstat(file.fileno()).st_size
        self._size = 0
        self._file, self._start, self._width = file, min(start, self.stop), width
        self._kept: dict[int, _Line] = {}
        self._stops: set[int] = set()

    @property
    def is_complete(self) -> bool:
        return sum(e.stop - e.start for e in self._kept.values()) == self.stop - self._start

    def keep(self, lines: Iterable[_Line], limit: int) -> bool:
        """Keep lines until the whole would be longer than `limit`, and say whether all fitted."""
        for line in (each for each in lines if each.start not in self._kept):
            joined = line.start in self._stops or line.stop in self._kept
            outermost = line.start == self._start or line.stop == self.stop
            size = len(line.text) + 1 + (0 if joined or outermost else len(_GAP) + 10)
            if self._size + size > limit:
                return False
            self._size += size
            self._kept[line.start] = line
            self._stops.add(line.stop)
        return True

    def keep_errors(self, limit: int) -> bool:
        """Keep the first errors with the lines around them, and say whether any was found."""
        seen: Counter[str] = Counter()
        doubtful: list[_Line] = []
        found = False
        for line in (each for each in self._suspects() if not error_lines.is_routine(each.text)):
            # Errors that differ only in their numbers would crowd out the others.
            if seen[kind := re.sub(r"\d+", "", line.text)] == _MAX_ALIKE:
                continue
            if error_lines.is_error(line.text):
                seen[kind], found = seen[kind] + 1, True
                if not self.keep(self._around(line), limit):
                    break
            elif len(doubtful) < 10 and error_lines.may_be_error(line.text):
                seen[kind] = _MAX_ALIKE
                doubtful.append(line)
        self.keep(doubtful[:3] if found else chain(doubtful, *map(self._around, doubtful)), limit)
        return found

    def after(self, at: int) -> Iterator[_Line]:
        data, start = self._read(at, at + _BLOCK), 0
        while start < len(data):
            stop = data.find(b"\n", start) + 1 or len(data)
            yield self._line(data, at, start, stop)
            start = stop

    def before(self, at: int, reach: int = _BLOCK) -> Iterator[_Line]:
        """Yield the lines above this byte, nearest first."""
        base = max(self._start, at - reach)
        stop = len(data := self._read(base, at))
        while stop:
            start = data.rfind(b"\n", 0, stop - 1) + 1
            yield self._line(data, base, start, stop)
            stop = start

    def text(self) -> str:
        parts, at = [], self._start
        for line in [*sorted(self._kept.values()), _Line(self.stop, self.stop, "")]:
            parts += [_GAP.format(line.start - at)] * (line.start > at) + [line.text]
            at = max(at, line.stop)
        return "\n".join(parts).strip("\n")

    def _around(self, error: _Line) -> Iterator[_Line]:
        def related(lines: Iterator[_Line], count: int) -> Iterator[_Line]:
            return takewhile(lambda e: not error_lines.is_routine(e.text), islice(lines, count))

        yield error
        yield from related(self.before(error.start), _LINES_BEFORE)
        yield from related(self.after(error.stop), _LINES_AFTER)

    def _suspects(self) -> Iterator[_Line]:
        """Yield the lines with a word of an error. In a huge file, the middle is not searched."""
        at, count = self._start, 0
        while data := self._read(at, at + _BLOCK):
            data = data[: data.rfind(b"\n") + 1 or len(data)]
            for start, stop in error_lines.suspects(data)[:_MAX_SUSPECTS]:
                count += 1
                yield self._line(data, at, start, stop)
            at += len(data)
            if count >= _MAX_SUSPECTS or at - self._start >= _MAX_SEARCHED:
                at = max(at, self.stop - _BLOCK)

    def _line(self, data: bytes, base: int, start: int, stop: int) -> _Line:
        text = data[start:stop].removesuffix(b"\n").decode(errors="replace")
        return _Line(base + start, base + stop, plain_line(text, self._width))

    def _read(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(max(0, min(stop, self.stop) - start))
