"""Free-form plans, whose tasks are headings such as `Step 2` or `Phase 1`."""

import re
from collections import Counter

from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.graph.text import one_line
from planwave.plans import values
from planwave.plans.items.base import Dialect, Doubt, Item, Reading
from planwave.plans.items.labels import heads_manual_work
from planwave.plans.items.sections import (
    NUMBER,
    PHASE_WORD,
    TASK_WORD,
    Work,
    own_status,
    section_item,
    shelf_word,
    works_in,
)
from planwave.plans.items.source import Source
from planwave.plans.markdown.fields import read_fields
from planwave.plans.markdown.outline import Heading

_NOT_TO_DO = regex(
    r"(?i)^[\W\d]*+(?:future|out of scope|what we.{0,4} not doing|non-?goals|post-mvp|"
    r"roll ?back(?: (?:plan|strategy|procedure|steps))?\W*+$)"
)
_REPEATS = regex(
    r"(?i)summary|overview|roadmap|timeline|schedule|progress|status|checklist|criteria|metrics|"
    r"testing|verification|risks?\b|estimate|\blogs?\b|notes|results|dependenc|order\b|files|"
    r"next steps"
)
_REFERENCE = regex(
    rf"(?i)(?:(?:(?P<task>{TASK_WORD})|(?P<phase>{PHASE_WORD}))s?[\s#]*+)?"
    rf"(?<![\w.])(?P<first>{NUMBER})(?:\s?(?:[-–]|to|through)\s?(?P<last>\d++)(?!\.\d))?"
)
_ONLY_GLUE = regex(r"(?i)(?:\W|\b(?:and|completed?|done|must|be|finished|is|are)\b)*+")
_PAUSE = regex(r"(?i)\b(?:pause|wait|stop) (?:here|for|until)\b|before (?:proceeding|moving on) to")


def recognises(source: Source) -> bool:
    """One heading is enough if it is a task that holds every box."""
    works = works_in(source.headings)
    if len(works) == 1 and works[0].is_task and works[0].heading.level > 1:
        return (
            bool(source.boxes) and source.boxes_in(source.section(works[0].heading)) == source.boxes
        )
    return len(works) > 1


def read(source: Source) -> Reading:
    works, doubts = _planned(source)
    inside = {
        work: [works[e] for e in source.above(work.heading.line) if e in works]
        for work in works.values()
    }
    groups = {outer for outers in inside.values() for outer in outers if not outer.is_task}
    tasks = [
        w for w, outers in inside.items() if w not in groups and not any(e.is_task for e in outers)
    ]
    restarts = len({work.number for work in tasks}) < len(tasks)
    items = []
    for work in tasks:
        phases = [each.number for each in inside[work]]
        prefix = f"{phases[-1]}." if restarts and phases else ""
        item = work_item(source, work, prefix + work.number.removeprefix(prefix))
        item.groups = [f"phase {each}" for each in phases + [work.number] * (not work.is_task)]
        for phase in (each.heading for each in inside[work]):
            item.manual |= heads_manual_work(phase.text)
            status, word = own_status(source, source.section(phase))
            item.shelved = item.shelved or word or shelf_word(phase)
            if status is Status.COMPLETED and item.status is not Status.COMPLETED:
                cause = "this phase's status says done, but tasks in it are open, and they will run"
                doubts.append(Doubt(phase.line, cause, "mark those that are done"))
        items.append(item)
    known = {name for each in items for name in (each.id, *each.groups)}
    for item in items:
        doubts += _read_dependencies(source, item, known)
    return Reading(items, doubts=[*dict.fromkeys(doubts)])


def work_item(source: Source, work: Work, task_id: str, deciding: range | None = None) -> Item:
    """The task of a work heading, with what it leaves to a person."""
    manual = heads_manual_work(work.title) and not deciding
    item = section_item(source, work.heading, task_id, work.title, manual=manual, deciding=deciding)
    item.pauses = bool(item.manual_steps) and any(map(_PAUSE.search, source.prose(item.lines)))
    return item


def _planned(source: Source) -> tuple[dict[Heading, Work], list[Doubt]]:
    """The work headings, less those that only tell of another, or of work for some other time."""
    works = {work.heading: work for work in works_in(source.headings)}
    counts = Counter((work.is_task, work.number) for work in works.values())
    title = next((each for each in source.headings[:1] if each.level == 1), None)
    planned, doubts, seen = {}, [], set()
    for heading, work in works.items():
        above = source.above(heading.line)
        outer = [works[each] for each in above if each in works]
        others = [each.text for each in above if each not in works and each != title]
        name = (work.is_task, work.number)
        is_repeated = counts[name] > 1 and not outer
        if any(name == (e.is_task, e.number) and e.word == work.word for e in outer):
            continue
        if is_repeated and (
            any(map(_REPEATS.search, others)) or (name in seen and not work.separated)
        ):
            counts[name] -= 1
        elif not outer and (later := next(filter(_NOT_TO_DO.search, others), "")):
            cause = f'this is no task, since it stands under "{one_line(later, 40)}"'
            doubts.append(Doubt(heading.line, cause, "move it among the others to have it done"))
        else:
            planned[heading] = work
            seen.add(name)
    return planned, doubts


def _read_dependencies(source: Source, item: Item, known: set[str]) -> list[Doubt]:
    """A line that names only tasks replaces the task's place. One that says more adds to it."""
    head = range(item.lines.start + 1, source.next_heading(item.lines.start))
    fields = read_fields(source.lines, head, source.quoted)
    field = next((each for each in fields if each.key == "depends_on"), None)
    text = re.sub(r"\([^()]*+\)", "", field.text(source.lines)[:1000]) if field else ""
    names: list[str] = []
    is_phase = None
    for match in _REFERENCE.finditer(text):
        is_phase = bool(match["phase"]) if match["phase"] or match["task"] else is_phase
        numbers = [match["first"]]
        if match["last"] and match["first"].isdecimal():
            numbers = [*map(str, range(int(match["first"]), min(int(match["last"]), 9999) + 1))]
        for number in numbers:
            sibling = f"{item.id.rpartition('.')[0]}.{number}"
            choices = [f"phase {number}"] if is_phase else [sibling, number]
            names.append(next((each for each in choices if each in known), ""))
    if names and all(names) and _ONLY_GLUE.fullmatch(_REFERENCE.sub("", text)):
        item.only = names
    elif text.strip() and values.is_nothing(text):
        item.only = []
    elif is_phase is not None and not re.search(r"(?i)parallel|independent|none|\bnot?\b", text):
        item.needs = [*filter(None, names)]
        if field and not item.needs:
            cause = "this names no task of the plan, so its task keeps its place in the sequence"
            return [Doubt(field.start, cause, "correct it or remove it")]
    return []


DIALECT = Dialect("headings", "Headings", recognises, read)
