"""Decides in which format a file is. The content decides, and the path is only a hint."""

import re
from pathlib import Path

from msgspec.structs import replace

from planwave.graph.problems import Kind, Place, Problem, ProblemError
from planwave.graph.text import counted
from planwave.plans.dialects import (
    checklist,
    conductor,
    cursor,
    gsd,
    headings,
    humanlayer,
    kiro,
    openspec,
    ralph,
    speckit,
    superpowers,
)
from planwave.plans.items.base import Dialect, Item
from planwave.plans.items.notes import read_notes
from planwave.plans.items.plan import ItemPlan, left_open
from planwave.plans.items.source import Source
from planwave.plans.markdown.own_format import has_own_tasks
from planwave.plans.markdown.plan import MarkdownPlan
from planwave.plans.stored import FilePlan, notes_path
from planwave.system import disk

_STRUCTURED = (ralph.DIALECT, gsd.DIALECT, cursor.DIALECT)
"""Formats whose tasks are no Markdown, so that headings and boxes are only their text."""
_OF_BOXES = (speckit.DIALECT, conductor.DIALECT, kiro.DIALECT, openspec.DIALECT)
_OF_HEADINGS = (superpowers.DIALECT, humanlayer.DIALECT, headings.DIALECT)
DIALECTS = {e.name: e for e in (*_STRUCTURED, *_OF_BOXES, *_OF_HEADINGS, checklist.DIALECT)}
"""In the order in which they are tried."""


def recognised(own: MarkdownPlan, path: Path, named: str) -> FilePlan:
    """Return the plan in the format `named`, or else in the one that it is in."""
    source = Source(disk.decode(own.stored.data, path), path.as_posix(), own.file)
    notes = read_notes(own.stored.notes, disk.shown(notes_path(path)))
    if dialect := DIALECTS.get(named or notes.format):
        plan = ItemPlan(dialect, source, own.stored, replace(notes, format=dialect.name))
        if named or plan.graph:
            return plan
    notes = replace(notes, format="")
    if own.is_certain:
        return own
    for dialect in _candidates(source, own):
        if (plan := ItemPlan(dialect, source, own.stored, notes)).graph:
            _refuse_second_reading(plan)
            return plan
    return _without_tasks(own, source)


def _is_home(dialect: Dialect, source: Source) -> bool:
    return bool(dialect.home and re.search(dialect.home, source.path))


def _candidates(source: Source, own: MarkdownPlan) -> list[Dialect]:
    """At a tool's own path its reader goes first, even for a file that strays from its template."""
    found = [each for each in DIALECTS.values() if each.recognises(source)]
    structured = [each for each in found if each in _STRUCTURED]
    if has_own_tasks(own):
        return structured
    at_home = [each for each in found if _is_home(each, source)]
    strict = (*_OF_BOXES, superpowers.DIALECT)
    if not any(each in strict for each in found):
        at_home += [each for each in strict if _is_home(each, source)]
    if any(each.task and each.task.family and each.level > 1 for each in own.sections):
        found = [each for each in found if each is not checklist.DIALECT]
    return list(dict.fromkeys(structured + at_home + found))


def _refuse_second_reading(plan: ItemPlan) -> None:
    """Two formats may find the same work in larger or smaller parts, but not different work."""
    source, first = plan.source, plan.dialect
    if first in _STRUCTURED or _is_home(first, source):
        return
    taken = {at for item in plan.items.values() for at in item.lines}
    for other in (*_OF_BOXES, *_OF_HEADINGS):
        if other is first or not other.recognises(source):
            continue
        items = [each for each in other.read(source).items if _is_work(source, each)]
        if len(items) > 1 and all(taken.isdisjoint(item.lines) for item in items):
            one = _told(first, list(plan.items.values()))
            cause = f"it can be read in two ways: {one}, or {_told(other, items)}"
            fix = f"pass --plan-format {first.name} or --plan-format {other.name}"
            raise ProblemError(Problem(Kind.UNREADABLE, Place(source.file), cause, fix))


def _is_work(source: Source, item: Item) -> bool:
    """Closing sections on the order or the strategy often repeat the phases as headings."""
    above = [each.text for each in source.above(item.lines.start) if each.level > 1]
    return not any(
        re.search(r"(?i)depend|order|strateg|parallel|example|summary", e) for e in above
    )


def _told(dialect: Dialect, items: list[Item]) -> str:
    line = items[0].lines.start + 1
    return f"as {dialect.name}, with {counted(len(items), 'task')} from line {line}"


def _without_tasks(own: MarkdownPlan, source: Source) -> MarkdownPlan:
    """No other format fits, so planwave's own reading stands, unless it rests on bare numbers."""
    tasks = [section.task for section in own.sections if section.task]
    if source.unclosed is not None and not has_own_tasks(own):
        closed = source.without_line(source.unclosed)
        if any(each.read(closed).items for each in _candidates(closed, own)):
            raise ProblemError(left_open(source.file, source.unclosed))
    if tasks and not any(task.family for task in tasks) and not own.states_order:
        cause = "no task found: its headings are numbered, but none is called a task, step or phase"
        fix = "write each like `## Step 1: name`, or pass --plan-format planwave"
    elif source.boxes and not tasks:
        cause = "no task found: its checkboxes are criteria or a reviewer's list, and no work"
        fix = "name the plan that holds the tasks, or pass --plan-format checklist"
    else:
        return own
    raise ProblemError(Problem(Kind.NO_TASK, Place(source.file), cause, fix))
