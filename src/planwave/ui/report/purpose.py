"""Picks from a plan's overview the few lines that say what the plan is for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from planwave.graph.regex import regex

_MAX_CHARACTERS = 2000
_NOT_PROSE = regex(
    r"(?ms)<!--.*?(?:-->|\Z)|\A---\n.*?\n---$|^ *(```|~~~).*?(?:^ *\1|\Z)"
    r"|^ *(?:\|[^\n]*|</?\w+>|[-=]{3,}|\[[^\]\n]*in the plan\])$"
)
_HEADING = regex(r"(?m)^(#{1,6}) +(.*)$")
_PURPOSE = regex(r"(?i)\b(?:overview|summary|goal|purpose|objective|why|introduction)s?\b")
_FOR_AGENTS = regex(r"(?i)\W*(?:for (?:claude|agent)|@\S+\s*$)")
_ITEM = r" *(?:[-*+]|\d+[.)]) +(?:\[.\] +)?"


class Block(NamedTuple):
    text: str
    is_item: bool = False


def purpose_of(overview: str) -> tuple[str, list[Block]]:
    """Return the plan's title, and the text below it and below headings such as "Goal"."""
    opening, *rest = _HEADING.split(_NOT_PROSE.sub("", overview))
    sections = list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))
    title = next((heading for level, heading, _ in sections[:1] if level == "#"), "")
    texts = [text for _, heading, text in sections if heading == title or _PURPOSE.search(heading)]
    chosen = "\n\n".join([opening, *texts]).strip()
    chosen = chosen or next((text for _, _, text in sections if text.strip()), "")
    blocks, room = [], _MAX_CHARACTERS
    for block in _blocks(chosen):
        if room > 0:
            blocks.append(block)
        room -= len(block.text) + 20
    return title, blocks


def _blocks(text: str) -> Iterator[Block]:
    text = re.sub(r"(?m)^ *> ?", "", text)
    for part in filter(str.strip, re.split(rf"\n\s*\n|\n(?={_ITEM}|\*\*|\w+: )", text.strip())):
        words, is_item = re.subn(rf"\A\s*{_ITEM}", "", part)
        if not _FOR_AGENTS.match(words):
            yield Block(words, bool(is_item))
