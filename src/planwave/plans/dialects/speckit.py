"""spec-kit's `specs/NNN-name/tasks.md`: boxes or headings with IDs like `T001`, and `[P]` tags."""

import re
from itertools import pairwise

from planwave.graph.regex import regex
from planwave.plans.items.base import Dialect, Doubt, Item, Reading
from planwave.plans.items.boxes import box_item, is_for_a_person, outrank_headings, plain_title
from planwave.plans.items.labels import says_manual
from planwave.plans.items.sections import section_item, unmarked
from planwave.plans.items.source import Box, Source
from planwave.plans.markdown.dependencies import read_dependencies
from planwave.plans.markdown.ids import Ids, UnclearError

ID = r"T-?\d{1,9}+[A-Za-z]{0,2}+(?:\.\d{1,9}+|-\d{1,2}+(?!\d)|-?[a-z]\b)?+(?!\w)"
_BETWEEN = r"(?: \([^()]{0,80}\)(?=,| and\b))?(?:[\s,&+/–—*`-]|and\b|through\b|to\b){1,12}+"
IDS = rf"\b{ID}(?:{_BETWEEN}{ID}){{0,200}}+"
WAITS = (
    r"(?i:(?:depends?(?: on|_on)?|dependencies|deps?|blocked by|requires|needs|after|waits for)"
    r"[\s:*`\[]{1,6}+(?:(?:the )?completion of )?(?:tasks? )?)"
)
_START = regex(
    rf"(?P<lead>(?:\[\w{{1,8}}\]\s++|[^\w\s]\s*+)*+)(?:Task )?(?P<id>{ID})"
    rf"(?!\s?[-–]\s?{ID})[*`\]:.~]*+"
    r"(?P<tags>(?:\s*+[*`]*+\[[\w ,.+/-]{1,30}\][*`]*+(?!\())*+)[\s:：–—-]*+"
)
_OWN_NOTE = regex(rf"(?<!not )(?<!n't )(?<!no )\b{WAITS}({IDS})")
_PARALLEL = regex(r"\s?[*`]{0,3}+\[P\][*`]{0,3}+(?=(?:\s?\[\w++\]){0,5}+\W{0,9}+$)")


def recognises(source: Source) -> bool:
    if boxes := _task_boxes(source):
        return outrank_headings(source, list(boxes))
    starts = (_START.match(unmarked(each.text)) for each in source.headings)
    return any(re.search(r"\d{3}", start["id"]) for start in starts if start)


def read(source: Source) -> Reading:
    items = _box_items(source) or _heading_items(source)
    for previous, item in pairwise(items):
        between = source.prose(range(previous.lines.stop, item.lines.start))
        together = previous.side_by_side is not None and not "".join(between).strip("-*_ \t")
        if together and item.side_by_side is not None:
            item.side_by_side = previous.side_by_side
    reading, ids = Reading(items), Ids(item.id for item in items)
    earlier: set[str] = set()
    for item in items:
        earlier.add(item.id)
        for note in _OWN_NOTE.finditer(f"{item.title}\n{item.description}"):
            try:
                named = read_dependencies(note[1].replace("*", ""), "", ids).ids
                # "Remove this after T014" is no dependency, so such words never change the order.
                outright = note[0].lower().startswith(("dep", "blocked"))
                item.needs = [*item.needs, *(e for e in named if outright or e in earlier)]
            except UnclearError as error:
                cause = f"a dependency of {item.id} is left out: {error}"
                reading.doubts.append(Doubt(item.lines.start, cause, "list the IDs one by one"))
    return reading


def _is_parallel(start: re.Match[str]) -> bool:
    return "[P]" in start[0] or bool(_PARALLEL.search(start.string))


def _task_boxes(source: Source) -> dict[Box, re.Match[str]]:
    return {box: start for box in source.boxes if (start := _START.match(box.text))}


def _box_items(source: Source) -> list[Item]:
    starts, items = _task_boxes(source), []
    bounds = [*(box.line for box in starts), len(source.lines)]
    for (box, start), following in zip(starts.items(), bounds[1:], strict=True):
        title, stop = _PARALLEL.sub("", box.text[start.end() :]), min(box.stop, following)
        manual = is_for_a_person(source, box, title) or "[manual]" in start[0].lower()
        item = box_item(source, box, start["id"], title, stop=stop, tick="X", manual=manual)
        item.side_by_side = box.line if _is_parallel(start) else None
        items.append(item)
    return items


def _heading_items(source: Source) -> list[Item]:
    starts = {e: start for e in source.headings if (start := _START.match(unmarked(e.text)))}
    items = []
    bounds = [*(heading.line for heading in starts), len(source.lines)]
    for (heading, start), following in zip(starts.items(), bounds[1:], strict=True):
        title = plain_title(_PARALLEL.sub("", start.string[start.end() :]))
        stop = min(source.section(heading).stop, following)
        item = section_item(
            source, heading, start["id"], title, stop=stop, manual=says_manual(title)
        )
        item.side_by_side = heading.line if _is_parallel(start) else None
        items.append(item)
    return items


DIALECT = Dialect(
    "speckit",
    "spec-kit",
    recognises,
    read,
    companions=(
        *("./plan.md", "./spec.md", "./data-model.md", "./research.md", "./contracts"),
        *("./quickstart.md", ".specify/memory/constitution.md"),
    ),
    home=r"/specs/\d[^/]*/tasks\.md$",
)
