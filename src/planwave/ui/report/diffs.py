"""Splits a patch into its files for the page, and shortens each of them by itself."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import BinaryIO

from planwave.graph.shares import fair_share

_FILE_CHARACTERS = 30_000
_ALL_CHARACTERS = 300_000
_MAX_OPENED = 300
"""Further files are only listed."""
_LINE_BYTES = 2000
_START = b"diff --git "
_KINDS = {b"+": "added", b"-": "removed", b"@": "hunk"}
_FACTS = {
    b"new file mode 100644": "new",
    b"new file mode 100755": "new, executable",
    b"new file mode 120000": "new link",
    b"deleted file": "deleted",
    b"new mode 100755": "made executable",
    b"new mode 100644": "no longer executable",
    b"Binary files": "binary",
    b"GIT binary patch": "binary",
}


@dataclass(slots=True)
class FileDiff:
    path: str
    facts: list[str] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    lines: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the text of each line that is shown."""
    size: int = 0
    """The characters of all its lines, shown or not."""
    is_cut: bool = False

    def add(self, line: bytes, left_out: int, limit: int) -> None:
        kind = _KINDS.get(line[:1], "")
        self.added += kind == "added"
        self.removed += kind == "removed"
        self.size += len(line)
        self.is_cut = self.size > limit
        if not self.is_cut:
            self.lines.append((kind, _text(line)))
            self.lines += [("hunk", f"[... {left_out:,} more bytes in this line]")] * bool(left_out)

    def cut(self, limit: int) -> None:
        for at, (_, text) in enumerate(self.lines if self.size > limit else ()):
            if (limit := limit - len(text)) < 0:
                self.lines, self.is_cut = self.lines[:at], True
                return


def files_of(patch: BinaryIO) -> list[FileDiff]:
    files: list[FileDiff] = []
    in_hunks = False
    for line, left_out in _lines(patch):
        if line.startswith(_START):
            # Both halves name the same file, unless it was renamed.
            names, in_hunks = line.removeprefix(_START), False
            files.append(FileDiff(_name(names[: len(names) // 2]).removeprefix("a/")))
        elif not files:
            continue
        elif in_hunks := in_hunks or line.startswith(b"@@"):
            files[-1].add(line, left_out, _FILE_CHARACTERS * (len(files) <= _MAX_OPENED))
        elif line.startswith(b"rename from "):
            files[-1].facts.append(f"renamed from {_name(line.removeprefix(b'rename from '))}")
        elif line.startswith(b"rename to "):
            files[-1].path = _name(line.removeprefix(b"rename to "))
        elif b" " in line:  # the encoded lines of a binary file have no space
            files[-1].facts += [fact for start, fact in _FACTS.items() if line.startswith(start)]
    sizes = [min(each.size, _FILE_CHARACTERS) for each in files[:_MAX_OPENED]]
    share = fair_share(sizes, _ALL_CHARACTERS)
    for each in files:
        each.cut(share)
    return files


def visible(text: str) -> str:
    """Return the text as HTML, with a marked code for each character that would not be seen."""
    if text.replace("\t", "").isprintable():
        return escape(text)
    return "".join(
        escape(e) if e.isprintable() or e == "\t" else f"<mark>{_code(e)}</mark>" for e in text
    )


def _code(character: str) -> str:
    number = ord(character)
    if 0xDC80 <= number <= 0xDCFF:  # a byte that is not UTF-8
        return f"\\x{number - 0xDC00:02x}"
    return repr(character)[1:-1] if number < 0x80 else f"U+{number:04X}"


def _lines(patch: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yield the start of each line, and the number of bytes that follow it."""
    while line := patch.readline(_LINE_BYTES):
        rest, left_out = line, 0
        while not rest.endswith(b"\n") and (rest := patch.readline(1 << 20)):
            left_out += len(rest.removesuffix(b"\n"))
        if left_out:  # half a character would look like a fault of the file
            whole = re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z", b"", line)
            line, left_out = whole, left_out + len(line) - len(whole)
        yield line.removesuffix(b"\n"), left_out


def _name(written: bytes) -> str:
    """Undo the quoting that git gives to an unusual name."""
    if len(written) > 1 and written[0] == written[-1] == ord('"'):
        written = codecs.decode(written[1:-1], "unicode_escape", "replace").encode(
            "latin-1", "replace"
        )
    return _text(written)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
