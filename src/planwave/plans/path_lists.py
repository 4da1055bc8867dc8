"""Finds the paths in an entry of `touches` that was given as a list, like `a.txt, b.txt`."""

import os
import re
from itertools import islice
from pathlib import Path

from planwave.graph.regex import regex
from planwave.plans.values import without_spaces_in_braces

_MARK = regex(r"[{}]|\s*+[,;]\s*+")
_QUOTED = regex(r"([`\"'])([^`\"']++)\1")
_ENDS_AS_PATH = regex(r"(?:\.[A-Za-z][\w-]{0,15}|[/*}\]`\"'])\Z")
_MAX_LENGTH = 100_000


def paths_meant(entry: str, root: Path) -> list[str]:
    """Return the paths that an entry stands for. Where that is in doubt, return both readings."""
    if len(entry) > _MAX_LENGTH or "\n" in entry or _exists(root, entry):
        return [entry]
    text = entry.strip()
    listing = re.fullmatch(r"\[(.*)\]", text)
    if listing and re.match(r"[^\[\]]*?(?:[,/]|\w\.\w)|$", listing[1]):  # `[id]` is a name
        text = listing[1].strip()
    if not (parts := _parts(text, root)):
        return [] if listing else [entry]
    complete = [_is_complete(part, root) for part in parts]
    spaced = bool(re.search(r"[,;]\s", text))
    paths = [_tidy(part, root) for part in parts]
    if len(parts) == 1:
        words = parts[0].split()
        several = len(words) > 1 and all(_is_complete(word, root) for word in words)
        return paths + words if several and paths == parts else paths
    if text != entry.strip() or (all(complete[:-1]) and (spaced or complete[-1])):
        return paths
    return [text, *paths] if spaced or "." not in text else [text]


def _parts(text: str, root: Path) -> list[str]:
    """Split at commas and semicolons, but not in braces, quotes or the name of what exists."""
    parts, start, depth = [], 0, 0
    for mark in _MARK.finditer(text):
        depth = max(0, depth + {"{": 1, "}": -1}.get(mark[0], 0))
        if not (depth or mark[0] == "}" or _is_within_name(text, start, mark.end(), root)):
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part for part in (*parts, text[start:]) if part]


def _is_within_name(text: str, start: int, at: int, root: Path) -> bool:
    if (quoted := _QUOTED.match(text, start)) and quoted.end() > at:
        return True
    ends = islice(re.compile(r"[,;/]|\Z").finditer(text, at + 1), 8)
    return any(_exists(root, text[start : end.start()]) for end in ends)


def _is_complete(part: str, root: Path) -> bool:
    return bool(_ENDS_AS_PATH.search(part)) or _exists(root, part)


def _tidy(part: str, root: Path) -> str:
    if _exists(root, part):
        return part
    path = quoted[2] if (quoted := _QUOTED.fullmatch(part)) else part
    return without_spaces_in_braces(re.sub(r"\\(?![{},])", "/", path))


def _exists(root: Path, path: str) -> bool:
    return bool(path) and os.path.lexists(root / path)
