"""A plan's text, with its headings and checkboxes found."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.plans.markdown.fields import indent_width
from planwave.plans.markdown.outline import Heading, line_end, outline, split_lines

BULLET = r"(?:[-*+•]|\d{1,4}[.)])"
_BOX = regex(
    rf"\s*+{BULLET}\s*+\[(?P<mark>\s?[xX]\s?|[^\w\[\]]?\ufe0f?|\s++)\](?![(\[:])"
    r"(?P<star>\\?\*(?=\s|\d[\d.]*+\s))?\s*+"
)
_STARTS_BLOCK = regex(rf"\s*+(?:{BULLET}\s|[-*_]{{3}}|[>|<]|\*\*|_\w)")
_FENCE = regex(r"\s*+(`{3,}+)\s*+([^`\s]*+)[^`]*+$")
_LATE_COMMENT = regex(r"(?s)(?<= )<!--(?:(?!<!--|```).){0,5000}?-->")
"""Markdown ends a comment that starts inside a line with its paragraph. Its author does not."""
_DONE_MARKS = ("x", "X", "✓", "✔", "✅", "☑")


class Splice(NamedTuple):
    """Puts `text` in place of the characters from `start` to `stop`."""

    start: int
    stop: int
    text: str


@dataclass(slots=True, eq=False)
class Box:
    line: int
    stop: int
    """One past the last line that is nested in it."""
    indent: int
    mark: str
    span: tuple[int, int]
    """Where the mark is in the text."""
    starred: bool
    text: str
    """The rest of its first line."""
    parent: "Box | None"
    children: "list[Box]" = field(default_factory=list)

    @property
    def done(self) -> bool:
        return self.mark.rstrip("\ufe0f") in _DONE_MARKS

    def set(self, mark: str) -> Splice:
        return Splice(*self.span, mark)

    def ancestors(self) -> "list[Box]":
        """The boxes that it is nested in, nearest first."""
        found, box = [], self.parent
        while box:
            found.append(box)
            box = box.parent
        return found


class Source:
    def __init__(self, text: str, path: str, file: str) -> None:
        self.text = text
        self.path = path
        self.file = file
        """The path as messages show it."""
        ended = split_lines(text)
        self.lines = [line.rstrip("\r\n") for line in ended]
        self.starts = [0, *accumulate(map(len, ended))]
        """Where each line starts in the text."""
        self.newline = line_end("".join(ended[:1])) or "\n"
        inner, unclosed = _inner_fences(self.lines)
        shape = outline(
            [e if at not in inner else "x" for at, e in enumerate(ended)], front_matter=True
        )
        self.quoted = shape.quoted
        for comment in _LATE_COMMENT.finditer(text) if "<!--" in text else ():
            if (first := self.line_at(comment.start())) not in shape.quoted:
                self.quoted.update(range(first + 1, self.line_at(comment.end() - 1) + 1))
        self.headings = sorted(
            e for e in shape.headings + shape.nested_headings if e.line not in self.quoted
        )
        self.unclosed = shape.unclosed if unclosed is None else unclosed
        """Where a code fence or a comment opens that seems to be left open."""
        self._heading_lines = [each.line for each in self.headings]

    @cached_property
    def boxes(self) -> list[Box]:
        found: list[Box] = []
        around: list[Box] = []
        headings, last_text = set(self._heading_lines), -2
        leads_to_code = False
        for at, line in enumerate(self.lines):
            if not line.strip():
                continue
            indent, quoted = indent_width(line), at in self.quoted
            wraps = last_text == at - 1 and not (quoted or _STARTS_BLOCK.match(line))
            if indent < 4:  # Below a sentence such as "For example:", a deep indent is code.
                leads_to_code = line.rstrip().endswith(":") and line[0].isalpha()
                leads_to_code &= not "".join(self.lines[at + 1 : at + 2]).strip()
            in_code = indent >= 4 and leads_to_code
            match = _BOX.match(line) if "]" in line and not (quoted or in_code) else None
            if at in headings:
                around.clear()
            elif match or not (wraps or quoted):
                while around and indent < around[-1].indent + 2:
                    around.pop()
            if match:
                found.append(self._box(at, indent, match, around[-1] if around else None))
                around.append(found[-1])
            for box in around:
                box.stop = at + 1 if not quoted or indent > box.indent else box.stop
            last_text = -2 if quoted else at
        return found

    @property
    def top_boxes(self) -> list[Box]:
        return [box for box in self.boxes if box.parent is None]

    @cached_property
    def tick(self) -> str:
        """The mark for done that this file uses most, or "" if it uses none."""
        marks = [box.mark for box in self.boxes]
        return "X" if marks.count("X") > marks.count("x") else "x" * ("x" in marks)

    def boxes_in(self, lines: range) -> list[Box]:
        start = bisect_left(self.boxes, lines.start, key=lambda box: box.line)
        stop = bisect_left(self.boxes, lines.stop, key=lambda box: box.line)
        return self.boxes[start:stop]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def above(self, line: int) -> list[Heading]:
        """The headings whose sections hold this line, outermost first, less the line itself."""
        at = bisect_right(self._heading_lines, line) - 1
        chain = self._chains[at] if at >= 0 else []
        return chain[:-1] if chain and chain[-1].line == line else chain

    def section(self, heading: Heading) -> range:
        """A heading's lines, with those of its subheadings."""
        at = bisect_right(self._heading_lines, heading.line)
        while at < len(self.headings) and self.headings[at].level > heading.level:
            at += 1
        return range(
            heading.line, self.headings[at].line if at < len(self.headings) else len(self.lines)
        )

    def next_heading(self, line: int) -> int:
        """The line of the next heading of any level, or else the end of the text."""
        at = bisect_right(self._heading_lines, line)
        return self._heading_lines[at] if at < len(self.headings) else len(self.lines)

    def prose(self, lines: range) -> list[str]:
        """These lines, less code fences and comments."""
        return [self.lines[at] for at in lines if at not in self.quoted]

    def spliced(self, splices: Iterable[Splice]) -> "Source":
        parts, at = [], 0
        for start, stop, text in sorted(set(splices)):
            parts += [self.text[at:start], text]
            at = stop
        return Source("".join(parts) + self.text[at:], self.path, self.file) if parts else self

    def without_line(self, line: int) -> "Source":
        start = self.starts[line]
        return self.spliced([Splice(start, start + len(self.lines[line]), "")])

    @cached_property
    def _chains(self) -> list[list[Heading]]:
        chains: list[list[Heading]] = []
        for heading in self.headings:
            outer = [each for each in chains[-1] if each.level < heading.level] if chains else []
            chains.append([*outer, heading])
        return chains

    def _box(self, at: int, indent: int, match: re.Match[str], parent: Box | None) -> Box:
        start, stop = (self.starts[at] + column for column in match.span("mark"))
        text = match.string[match.end() :].strip()
        starred = bool(match["star"])
        box = Box(at, at + 1, indent, match["mark"].strip(), (start, stop), starred, text, parent)
        if parent:
            parent.children.append(box)
        return box


def without_box(line: str) -> str:
    """A list item without its checkbox, and any other line as it is."""
    match = _BOX.match(line) if "]" in line else None
    return f"{line[: match.start('mark') - 1].rstrip()} {line[match.end() :]}" if match else line


def _inner_fences(lines: list[str]) -> tuple[set[int], int | None]:
    """The fence lines that stand inside a fence of the same length, and an opener that has no end.

    Markdown ends the outer fence at the first inner one, but authors who quote a document with
    code in it mean it to go on. That reading is taken only if it closes every fence.
    """
    inner: set[int] = set()
    around: list[tuple[int, re.Match[str]]] = []
    for at, line in enumerate(lines):
        match = _FENCE.match(line) if "```" in line else None
        if match is None or (around and len(match[1]) < len(around[-1][1][1])):
            continue
        if around and match[2] and not around[0][1][2]:
            break  # a bare fence with code inside is more likely a stray end
        if around and not match[2]:
            around.pop()
        else:
            around.append((at, match))
        inner.update([at] if around and around[0][0] != at else ())
    return (set(), around[0][0]) if around else (inner, None)
