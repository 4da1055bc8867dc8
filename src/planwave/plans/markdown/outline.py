"""Finds which lines of a Markdown text are headings, and which are code or comments."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark

from planwave.graph.regex import regex

_LINE = regex(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ATX = regex(r" {0,3}(#{2,6}(?!#)|#(?=\s))\s*(.*)")
_MARGIN_ATX = regex(r"#{1,6}[ \t]")
_FENCE = regex(r"`{3,}|~{3,}")
_LABELLED = regex(r"\W*+[A-Za-z _/]++\W{0,4}:")
_UNUSUAL = regex(r"[\r\n] {0,3}+(?:(?<= )#|[-=]++[ \t]*+(?![^\r\n]))")
"""An indented heading, or a line that may underline one."""
_BLOCK_MARKS = regex(r"[-+*_=>#`~.)0-9 \t]*+(?:<!--)?")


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
    """The line of a fence or a comment that is never closed, and so hides the rest of the text."""


def split_lines(text: str) -> list[str]:
    """Split into lines with their ends. `str.splitlines` would also split at form feeds."""
    return _LINE.findall(text)


def line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def atx_heading(at: int, line: str) -> Heading | None:
    match = _ATX.match(line)
    if match is None:
        return None
    text = match[2].strip()
    bare = text.rstrip("#")
    return Heading(at, len(match[1]), bare.strip() if bare.endswith(" ") else text)


def outline(lines: list[str], *, front_matter: bool = False) -> Outline:
    """Find the headings and quoted lines, parsing only stretches with more than lists and prose.

    That saves most of the time and memory, and is safe, as a heading at the margin ends every
    block except a fence or a comment.
    """
    found = Outline()
    start = _front_matter_end(lines) if front_matter else 0
    found.quoted.update(range(start))
    marks = [at for at, line in enumerate(lines) if line[0] == "#" and _MARGIN_ATX.match(line)]
    stops = [*marks, len(lines)]
    while start < len(lines):
        following, reach = bisect_right(stops, start), 0
        while True:
            stop = stops[min(following + reach, len(stops) - 1)]
            part = _stretch(lines, start, stop)
            if part.unclosed is None or stop == len(lines):
                break
            reach = reach * 2 + 1
        found.headings += part.headings
        found.nested_headings += part.nested_headings
        found.quoted |= part.quoted
        found.unclosed, start = part.unclosed, stop
    return found


def _stretch(lines: list[str], start: int, stop: int) -> Outline:
    found = Outline()
    nested: set[int] = set()
    underlined: dict[int, Heading] = {}
    text = "".join(lines[start:stop])
    needs_parser = any(mark in text for mark in ("```", "~~~", "<!--")) or _UNUSUAL.search(text)
    for tag, block, depth in _blocks(lines, start, stop) if needs_parser else ():
        top = block[0]
        if tag == "HtmlBlock" or "CodeBlock" in tag:
            closed = _is_closed(tag, lines, block)
            found.quoted.update(block if closed is not None else ())
            if closed is False and not depth and block[-1] == stop - 1:
                found.unclosed = top
        elif depth:
            nested.add(top)
        elif len(block) == 2 and not _LABELLED.match(lines[top]):
            # A field with a rule right below it is a heading to CommonMark, but not to people.
            underlined[top] = Heading(top, int(tag["Heading"]["level"][1]), lines[top].strip())
    # Lines are matched as well, because CommonMark hides a heading that follows an HTML tag.
    for at in range(start, stop):
        if at in underlined or ("#" in lines[at][:4] and at not in found.quoted):
            heading = underlined.get(at) or atx_heading(at, lines[at].rstrip())
            if heading:
                (found.nested_headings if at in nested else found.headings).append(heading)
    return found


def _blocks(lines: list[str], start: int, stop: int) -> Iterator[tuple[Any, range, int]]:
    """Yield each heading, code block and HTML block, with its lines and its depth in lists."""
    plain = [_skeleton(line) for line in lines[start:stop]]
    offsets = [0, *accumulate(len(line) + 1 for line in plain)]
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
            top, bottom = (bisect_right(offsets, at) - 1 for at in (span["start"], span["end"] - 1))
            yield tag, range(start + top, start + bottom + 1), depth


def _skeleton(line: str) -> str:
    """Reduce a line to the ASCII marks that decide its block, as inline markup is slow to parse."""
    line = line.rstrip()
    lead = _BLOCK_MARKS.match(line, 0, 200)
    marks = lead[0] if lead else ""
    rest = line[len(marks) :]
    return f"{marks}{'x' * bool(rest)}{'`' * ('`' in rest)}{'-->' * ('-->' in rest)}"


def _is_closed(tag: Any, lines: list[str], block: range) -> bool | None:
    """Whether a fence or a comment is closed, or None if the block is neither."""
    opening, last = lines[block[0]], lines[block[-1]]
    if tag == "HtmlBlock":
        return "-->" in last if opening.lstrip().startswith("<!--") else None
    if tag["CodeBlock"] == "Indented":
        return None  # People indent the fields under a heading, and mean no code by it.
    mark = _FENCE.search(opening)
    return len(block) > 1 and mark is not None and last.lstrip(" \t>").startswith(mark[0])


def _front_matter_end(lines: list[str]) -> int:
    if len(lines) < 2 or (mark := lines[0].rstrip()) not in ("---", "+++"):
        return 0
    if not re.match(r"\s*+(?:[\w\"'-]++\s*+[:=]|# )", lines[1]):
        return 0
    return next((at + 1 for at in range(1, len(lines)) if lines[at].rstrip() == mark), 0)
