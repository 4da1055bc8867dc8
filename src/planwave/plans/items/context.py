"""The parts of a plan's text that belong to no task: its overview, and each phase's own words."""

import re
from functools import cached_property

from planwave.graph.regex import regex
from planwave.graph.text import excerpt
from planwave.plans.items.base import Item, Reading
from planwave.plans.items.boxes import compact
from planwave.plans.items.source import Source
from planwave.plans.markdown.outline import Heading
from planwave.plans.values import code_spans

_MAX_OVERVIEW = 12_000
_MAX_PHASE = 4000
_LINK = regex(r"\]\(([^()\s#:]++)[^()]*+\)|(?<![\w/(])@([\w./-]++)")
_DOCUMENT = regex(r"[\w./@-]++(?<=\.md)|[\w./@-]++(?<=\.txt)")


class Context:
    def __init__(self, source: Source, reading: Reading) -> None:
        self._source = source
        self._reading = reading

    def overview(self) -> str:
        if (text := self._reading.overview) is None:
            phases = {each for item in self._reading.items for each in self._phases(item)}
            spans = [range(self._source.next_heading(-1))]
            spans += [self._own(each) for each in self._source.headings if each not in phases]
            text = compact([line for span in spans for line in self._free(span)])
        return excerpt(text, _MAX_OVERVIEW)

    def phase(self, item: Item) -> str:
        """The headings above a task, each with the text that is not some task's own."""
        if self._reading.overview is not None:
            return ""
        texts = (compact(self._free(self._own(each))) for each in self._phases(item))
        return "\n\n".join(excerpt(text, _MAX_PHASE) for text in texts)

    def linked_documents(self) -> list[str]:
        """Globs for the documents that the text outside the tasks links to or names."""
        found = []
        for line in self._free(range(len(self._source.lines))):
            if ".md" in line or ".txt" in line:
                words = [m[1] or m[2] for m in _LINK.finditer(line)] + code_spans(line)
                words += re.findall(r"(?<!\S)[\w.-]++/\S++", line)
                found += [word.lstrip("@") for word in words if _DOCUMENT.fullmatch(word)]
        return [each for path in dict.fromkeys(found) for each in (f"./{path}", path)]

    def _phases(self, item: Item) -> list[Heading]:
        """The one heading that holds the whole file is its title, and no phase."""
        whole = len(self._source.lines)
        return [
            each
            for each in self._source.above(item.lines.start)
            if each != self._source.headings[0] or each.level > 1 or self._title_stop < whole
        ]

    @cached_property
    def _title_stop(self) -> int:
        return self._source.section(self._source.headings[0]).stop

    def _own(self, heading: Heading) -> range:
        return range(heading.line, self._source.next_heading(heading.line))

    def _free(self, span: range) -> list[str]:
        lines = (self._source.lines[at] for at in span if at not in self._reading.taken)
        return [line for line in lines if not re.fullmatch(r"\s*+-{3,}+\s*+", line)]
