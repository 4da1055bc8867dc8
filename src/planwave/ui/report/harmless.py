"""Turns text from plans and agents into one line of Markdown that GitHub only displays.

GitHub finds mentions, issues and addresses even behind a backslash, but not in a code span, so
such words become code.
"""

import os
import re
from collections.abc import Iterator
from itertools import groupby

from planwave.graph.regex import regex
from planwave.graph.text import one_line
from planwave.history.logs import without_workdir
from planwave.plans.values import as_code_span
from planwave.system.state_folder import Layout

_MAX_READ = 10_000
_CODE = regex(r"(?<!`)`([^`]++)`(?!`)")
_BOLD = regex(r"(?<![\w/*])\*\*(\w[^*]*+)\*\*(?![/*])")
_ACTIVE = regex(r"(?i)[@`]|#\d|gh-\d|://|www\.|mailto:|xmpp:|/(?:issues|pull)/\d|:[a-z_+-][\w+-]*:")
_WORD = regex(r"(\(?)(.*?)([.,;:!?)]*)")
_MARKUP = regex(r"[\\*\[\]~|$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = regex(r"^(?:(?=[-+=])|\d+(?=[.)](?: |$)))")
_CLOSING = regex(r"(?i)\b(clos|fi|resol)(?=(?:e[sd]?|x(?:e[sd])?|ve[sd]?):? *\S*(?:[#/]|gh-)\d)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_PATH = regex(r"(?:(?<![\w./*…~-])|(?<=file://)|(?<=-[IL]))(~|/[\w.-]+)(/[^\s`'\"():;,<>]*)+")


class Harmless:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        known = {str(layout.root): ".", os.path.expanduser("~"): "~"}
        self._known = {folder: short for folder, short in known.items() if len(folder) > 1}

    def text(self, text: object, limit: int = 300) -> str:
        parts = []
        for is_code, run in groupby(_pieces(self._line(text, limit)), lambda piece: piece[0]):
            joined = "".join(piece for _, piece in run)
            parts.append(_code(joined) if is_code else _prose(joined))
        return _BLOCK_START.sub(r"\g<0>\\", "".join(parts), count=1)

    def code(self, text: str, limit: int = 300) -> str:
        return _code(self._line(text, limit))

    def _line(self, text: object, limit: int) -> str:
        """Return the text on one line, with no path that leads out of the project."""
        line = without_workdir(self._layout, str(text)[:_MAX_READ])
        for folder, short in self._known.items():
            line = re.sub(rf"(?<![\w.-]){re.escape(folder)}(?![\w-])", short, line)
        line = _PATH.sub(_last_part, one_line(line))
        return line if len(line) <= limit else f"{line[: limit - 1].rstrip()}…"


def _last_part(path: re.Match[str]) -> str:
    """A path such as /api/users, which starts with no folder of this machine, stays whole."""
    top = path[1]
    is_device = top == "/dev" and not path[0].startswith("/dev/shm/")
    is_local = top in ("~", "/home", "/Users") or (not is_device and os.path.isdir(top))
    return f"…/{path[0].rstrip('/').rpartition('/')[2]}" if is_local else path[0]


def _pieces(line: str) -> Iterator[tuple[bool, str]]:
    """Yield the parts of a line, each with whether it is to be shown as code."""
    for at, part in enumerate(_CODE.split(line)):
        if at % 2:
            yield bool(part.strip()), part
            continue
        for word in filter(None, re.split("( )", _BOLD.sub(r"\1", part))):
            if _ACTIVE.search(word) and (found := _WORD.fullmatch(word)):
                pieces = zip((False, True, False), found.groups(), strict=True)
                yield from (piece for piece in pieces if piece[1])
            else:
                yield False, word


def _prose(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _code(text: str) -> str:
    # A squash merge can make this a commit's message, where a code span stops no closing keyword.
    return as_code_span(_CLOSING.sub("\\1\u2060", text)) if text else ""
