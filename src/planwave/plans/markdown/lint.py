"""Finds tasks and dependencies that stand where the reader would pass over them."""

import re
from collections.abc import Container, Iterator

from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.plans.markdown.fields import field_at, stray_task
from planwave.plans.markdown.headings import TaskHeading, read_heading
from planwave.plans.markdown.ids import Ids
from planwave.plans.markdown.outline import atx_heading
from planwave.plans.markdown.sections import Section
from planwave.plans.values import read_status

_BOLD_LINE = regex(r"\*\*([^*]{3,200}+)\*\*\s*+")
_FENCE = regex(r"\s*+(`{3,}+)\s*+(\w*+)")
_BOX = regex(r"\s*+[-*+] \[(.)\] ")
_TO_DO = regex(r"(?i)\W*+(?:not (?:completed|started)|pending|to ?do)\b")
_ABOUT_EDGES = regex(r"(?i)depend|blocked by")


def bold_headings(section: Section, ids: Ids) -> Iterator[int]:
    """Yield lines like `**T2: Name**`, whose fields would be taken for those of the task above."""
    own = section.task
    for at, line in enumerate(section.lines):
        if line[0] == "*" and own and (bold := _BOLD_LINE.fullmatch(line)):
            if at in section.quoted:
                continue
            task = read_heading(bold[1])
            if task and task.id not in ids and _follows(task, own) and has_field(section.lines, at):
                yield at


def indented_headings(lines: list[str], skipped: Container[int], ids: Ids) -> Iterator[int]:
    """Yield the lines of indented or quoted headings that look like further tasks of this plan."""
    for at, line in enumerate(lines):
        if "#" in line and at not in skipped and (found := stray_task(lines, at)):
            task, first = found
            if task.id not in ids and (first.key == "depends_on" or task.family in ids.families):
                yield at


def swallowed_headings(section: Section) -> Iterator[int]:
    """Yield the lines of tasks inside an unclosed fence that a later fence's end has closed."""
    marks, hidden = "", []
    for at in sorted(section.quoted):
        fence = _FENCE.match(section.lines[at])
        if fence is None:
            hidden += [at] if marks and starts_task(section.lines, at) else []
        elif not marks:
            marks, hidden = fence[1], []
        elif len(fence[1]) >= len(marks):
            if fence[2]:
                yield from (each for each in hidden if has_field(section.lines, each))
            marks, hidden = marks if fence[2] else "", []


def reported_done(section: Section, ids: Ids) -> str | None:
    """Return the task that this section, a log entry rather than a task, calls completed."""
    if section.task or not (status := section.text("status")):
        return None
    named = read_heading(section.title)
    if named is None or named.id not in ids:
        return None
    return named.id if read_status(status) == (Status.COMPLETED, "") else None


def only_ticked(section: Section) -> bool:
    """Whether a task without a status has boxes, and all of them are ticked."""
    if section.first("status") or b"] " not in section.data:
        return False
    lines = (line for at, line in enumerate(section.lines) if at not in section.quoted)
    marks = {box[1] for line in lines if (box := _BOX.match(line))}
    return bool(marks) and marks <= {"x", "X"}


def passed_over(section: Section, ids: Ids) -> str | None:
    """Return the ID in a heading that has too few fields for a task, but a status of to do."""
    if section.task or section.holds_tasks or not _TO_DO.match(section.text("status")):
        return None
    named = read_heading(section.title)
    if named and named.numbered and named.separated and named.family and named.id not in ids:
        return named.id
    return None


def drawn_edge(section: Section, ids: Ids) -> int | None:
    """Return the first line that links two tasks in a dependency table or a drawing."""
    about_edges = False
    for at, line in enumerate(section.lines):
        about_edges = about_edges or bool(_ABOUT_EDGES.search(line))
        linked = about_edges and re.search(r"^\s*+\||->|[→>►▶]|──", line)
        if linked and len(set(ids.mentioned(line[:500]))) > 1:
            return at
    return None


def starts_task(lines: list[str], at: int) -> bool:
    heading = atx_heading(at, lines[at])
    task = read_heading(heading.text) if heading else None
    return task is not None and task.numbered and task.separated and bool(task.family)


def has_field(lines: list[str], at: int) -> bool:
    below = next((line for line in lines[at + 1 : at + 3] if line.strip()), "")
    found = field_at(0, below)
    return found is not None and bool(found.key) and not found.indent


def _follows(task: TaskHeading, own: TaskHeading) -> bool:
    """Whether `task` continues the series of `own`, as `T2` does `T1`. `T1.1` is only a step."""
    is_step = re.match(rf"{re.escape(own.id)}\D", task.id)
    return task.separated and bool(task.family) and task.family == own.family and not is_step
