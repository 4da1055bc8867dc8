"""Kiro's `.kiro/specs/NAME/tasks.md`: boxes numbered `1.` and `2.1`, perhaps with waves."""

import json
import re
from contextlib import suppress
from itertools import zip_longest

from planwave.graph.regex import regex
from planwave.plans.items.base import Dialect, Doubt, Item, Reading
from planwave.plans.items.boxes import box_item, number_of, outrank_headings
from planwave.plans.items.parents import Parent, adopt
from planwave.plans.items.source import Box, Source

_SIGN = regex(r"(?im)^\W{0,20}+_(?:Requirements?|Requisitos|需求|要件)\W|\"waves\"")
_PARALLEL = regex(r"\s?\(P\)")
_DEPENDS = regex(r"(?im)^\W{0,20}+_?Depends(?: on)?:(.*)")
_WAVES = regex(r"\{\s*+\"waves\"")
_ENDS_TEXT = regex(r"-{3}|\*{3}|\*\*|>|<")


def recognises(source: Source) -> bool:
    numbers = {box: number["id"] for box in source.boxes if (number := number_of(box))}
    whole = {each for each in numbers.values() if "." not in each}
    has_parents = any(each.partition(".")[0] in whole for each in set(numbers.values()) - whole)
    titled = whole and any(e.text.startswith("Implementation Plan") for e in source.headings[:1])
    most = 3 * len(numbers) >= len(source.top_boxes)
    signed = has_parents or titled or _SIGN.search(source.text)
    return bool(signed) and most and outrank_headings(source, list(numbers))


def read(source: Source) -> Reading:
    runs = _numbered(source)
    reading = Reading([])
    parents: list[Parent] = []
    groups = []
    for (task_id, own), following in zip_longest(runs, runs[1:]):
        box, after = own[0], following[1][0] if following else None
        lines = range(box.line, _end_of_text(source, own[-1], after))
        parents = [each for each in parents if _holds(each, task_id, box)]
        parent = Parent(task_id, own, lines)
        bare = not any(line.strip() for line in source.lines[own[-1].line + 1 : lines.stop])
        if following and after and _holds(parent, following[0], after) and (bare or after.parent):
            parents.append(parent)
            groups.append(parent)
            continue
        item = _item(source, own, task_id, lines.stop, reading.items[-1] if reading.items else None)
        item.optional |= any(each.boxes[0].starred for each in parents)
        adopt(source, item, parents[::-1])
        reading.items.append(item)
    reading.groups = [each.lines for each in groups]
    reading.doubts = _read_waves(source, reading.items) + [
        Doubt(
            group.lines.start,
            f"{group.id} only groups optional tasks, so a run leaves all of it out",
            "pass --with-optional, or give its own work a numbered box below it",
        )
        for group in groups
        if all(each.optional for each in group.children)
        and not any(box.starred or box.done for box in group.boxes)
    ]
    return reading


def _numbered(source: Source) -> list[tuple[str, list[Box]]]:
    """Each numbered box. Kiro may write a line twice in a row, and that is one item."""
    runs: list[tuple[str, list[Box]]] = []
    for box in source.boxes:
        if number := number_of(box):
            last = runs[-1][1][-1] if runs else None
            if (
                last
                and last.text == box.text
                and not "".join(source.lines[last.line + 1 : box.line]).strip()
            ):
                runs[-1][1].append(box)
            else:
                runs.append((number["id"], [box]))
    return runs


def _holds(parent: Parent, task_id: str, box: Box) -> bool:
    return parent.boxes[-1] in box.ancestors() or task_id.startswith(f"{parent.id}.")


def _end_of_text(source: Source, box: Box, following: Box | None) -> int:
    """Formatters push a task's bullets to the margin, so its text runs on to the next task."""
    stop = min(source.next_heading(box.line), following.line if following else len(source.lines))
    below = range(min(box.stop, stop), stop)
    ends = [at for at in below if _ENDS_TEXT.match(source.lines[at]) and at not in source.quoted]
    return min([stop, *ends, *(each.line for each in source.boxes_in(below))])


def _item(source: Source, own: list[Box], task_id: str, stop: int, previous: Item | None) -> Item:
    number = number_of(own[0])
    assert number is not None
    title, parallel = _PARALLEL.subn("", own[0].text[number.end() :], 1)
    item = box_item(source, own[0], task_id, title, stop=stop, twins=own[1:], working="-")
    item.optional = bool(number["star"]) or any(box.starred for box in own)
    item.needs = re.findall(r"\d++(?:\.\d++)*+", " ".join(_DEPENDS.findall(item.description)))
    if parallel:
        beside = (
            previous and previous.side_by_side is not None and previous.lines.stop == own[0].line
        )
        item.side_by_side = previous.side_by_side if previous and beside else own[0].line
    return item


def _read_waves(source: Source, items: list[Item]) -> list[Doubt]:
    if (start := _WAVES.search(source.text)) is None:
        return []
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        waves = json.JSONDecoder().raw_decode(source.text, start.start())[0]["waves"]
        listed = {str(each): at for at, wave in enumerate(waves) for each in wave["tasks"]}
        for item, previous in zip(items, [None, *items], strict=False):
            name = next((each for each in (item.id, *item.groups) if each in listed), None)
            item.wave = listed.get(name or "")
            if previous and name != item.id and name in previous.groups:
                item.needs = [*item.needs, previous.id]  # a listed parent's tasks keep their order
        known = {name for item in items for name in (item.id, *item.groups)}
        if not (unknown := [each for each in listed if each not in known]):
            return []
        cause = f"these waves list {', '.join(unknown[:10])}, which the plan does not have"
        return [Doubt(source.line_at(start.start()), cause, "correct them or remove them")]
    cause = "these waves cannot be read, so the tasks run in sequence"
    return [Doubt(source.line_at(start.start()), cause, 'write each like {"tasks": ["1.1"]}')]


DIALECT = Dialect(
    "kiro",
    "Kiro",
    recognises,
    read,
    companions=("./requirements.md", "./bugfix.md", "./design.md", ".kiro/steering/*.md"),
    home=r"/\.kiro/specs/.+/tasks\.md$",
    marks_progress=True,
)
