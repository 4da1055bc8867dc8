"""The block structure of a Markdown text: which lines are headings, and which are only quoted."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ATX = re.compile(r" {0,3}(#{2,6}(?!#)|#(?=\s))\s*(.*)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_LABELLED = re.compile(r"\W*[A-Za-z _/]+\W*:")


class Heading(NamedTuple):
    line: int
    level: int
    text: str


@dataclass(slots=True)
class Outline:
    headings: list[Heading] = field(default_factory=list)
    quoted: set[int] = field(default_factory=set)
    """Lines of code fences, comments and front matter."""
    nested_headings: list[Heading] = field(default_factory=list)
    """Headings inside list items."""
    unclosed: int | None = None
    """Where a fence or a comment opens that swallows the rest of the text."""


def split_lines(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also split at form feeds and the like."""
    return _LINE.findall(text)


def atx_heading(at: int, line: str) -> Heading | None:
    match = _ATX.match(line)
    if match is None:
        return None
    text = match[2].strip()
    bare = text.rstrip("#")
    return Heading(at, len(match[1]), bare.strip() if bare.endswith(" ") else text)


def outline(lines: list[str], *, front_matter: bool = False) -> Outline:
    found = Outline()
    first = _front_matter_end(lines) if front_matter else 0
    found.quoted.update(range(first))
    plain = [""] * first + [line.rstrip() for line in lines[first:]]
    starts = [0, *accumulate(len(line.encode()) + 1 for line in plain)]
    nested: set[int] = set()
    underlined: dict[int, Heading] = {}
    depth = 0
    events: Any = pyromark.events_with_range("\n".join(plain) + "\n")
    for event, span in events:
        if type(event) is not dict:
            continue
        if event.get("End") == "Item":
            depth -= 1
        elif (tag := event.get("Start")) == "Item":
            depth += 1
        elif tag == "HtmlBlock" or (type(tag) is dict and ("CodeBlock" in tag or "Heading" in tag)):
            top = bisect_right(starts, span["start"]) - 1
            bottom = bisect_right(starts, span["end"] - 1) - 1
            if tag == "HtmlBlock" or "CodeBlock" in tag:
                _note_quoted(found, plain, tag, range(top, bottom + 1), depth)
            elif depth:
                nested.add(top)
            elif bottom == top + 1 and not _LABELLED.match(plain[top]):
                # A field with a rule right below it is a heading to CommonMark, but not to people.
                level = int(tag["Heading"]["level"][1])
                underlined[top] = Heading(top, level, plain[top].strip())
    # Lines are matched as well, because CommonMark hides a heading that follows an HTML tag.
    for at, line in enumerate(plain):
        if at not in found.quoted and (heading := underlined.get(at) or atx_heading(at, line)):
            (found.nested_headings if at in nested else found.headings).append(heading)
    return found


def _note_quoted(found: Outline, plain: list[str], tag: Any, block: range, depth: int) -> None:
    opening, last = plain[block[0]], plain[block[-1]]
    if tag == "HtmlBlock":
        if not opening.lstrip().startswith("<!--"):
            return
        closed = "-->" in last
    elif tag["CodeBlock"] == "Indented":
        return  # People indent the fields under a heading, and mean no code by it.
    else:
        closed = len(block) > 1 and bool(_FENCE.match(last))
    found.quoted.update(block)
    if not closed and not depth and block[-1] == len(plain) - 1:
        found.unclosed = block[0]


def _front_matter_end(lines: list[str]) -> int:
    if len(lines) < 2 or (mark := lines[0].rstrip()) not in ("---", "+++"):
        return 0
    if not re.match(r"\s*(?:[\w\"'-]+\s*[:=]|# )", lines[1]):
        return 0
    return next((at + 1 for at in range(1, len(lines)) if lines[at].rstrip() == mark), 0)
