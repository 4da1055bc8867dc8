"""The parts of a plan's text that belong to no task: its overview, and each phase's own words."""

import re
from functools import cached_property

from planwave.graph.regex import regex
from planwave.graph.text import excerpt
from planwave.plans.items.base import Item, Reading
from planwave.plans.items.source import Source
from planwave.plans.markdown.background import NO_HEADING, Background, part_of
from planwave.plans.values import code_spans

_MAX_OVERVIEW = 16_000
_LINK = regex(r"\]\(([^()\s#:]++)[^()]*+\)|(?<![\w/(])@([\w./-]++)")
_DOCUMENT = regex(r"[\w./@-]++(?<=\.md)|[\w./@-]++(?<=\.txt)")


class Context:
    def __init__(self, source: Source, reading: Reading) -> None:
        self._source = source
        self._reading = reading

    def overview(self) -> str:
        if (text := self._reading.overview) is None:
            return self._background.overview()
        return excerpt(text, _MAX_OVERVIEW)

    def phase(self, item: Item) -> str:
        """The headings above a task, each with the text that is not some task's own."""
        return self._background.phase(item.lines.start) if self._reading.overview is None else ""

    def linked_documents(self) -> list[str]:
        """Globs for the documents that the text outside the tasks links to or names."""
        found = []
        for line in self._free(range(len(self._source.lines))):
            if ".md" in line or ".txt" in line:
                words = [m[1] or m[2] for m in _LINK.finditer(line)] + code_spans(line)
                words += re.findall(r"(?<!\S)[\w.-]++/\S++", line)
                found += [word.lstrip("@") for word in words if _DOCUMENT.fullmatch(word)]
        return [each for path in dict.fromkeys(found) for each in (f"./{path}", path)]

    @cached_property
    def _background(self) -> Background:
        source = self._source
        parts = [part_of(-1, 0, self._free(range(source.next_heading(-1))))]
        for heading in source.headings:
            own = range(heading.line, source.next_heading(heading.line))
            parts.append(part_of(heading.line, heading.level, self._free(own)))
        tasks = dict.fromkeys((item.lines.start for item in self._reading.items), NO_HEADING)
        return Background(parts, tasks, grouped=True)

    def _free(self, span: range) -> list[str]:
        return [self._source.lines[at] for at in span if at not in self._reading.taken]
