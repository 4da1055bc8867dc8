"""Finds work in another tool's plan that a run would pass over."""

from collections.abc import Iterator, Mapping

from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.graph.text import listed, one_line
from planwave.plans.items.base import Doubt, Item, Reading
from planwave.plans.items.labels import label_of
from planwave.plans.items.sections import says_done, work_of
from planwave.plans.items.source import Box, Source
from planwave.plans.markdown.outline import Heading

ABOUT_THE_RESULT = regex(
    r"(?i)criteri|acceptance|definition of done|success|verif|validat|review|quality|"
    r"completeness|questions|sign-?off|testing|验收|検証"
)
"""Headings whose boxes say what must hold in the end, and are no work of their own."""


def passed_over(source: Source, reading: Reading) -> Iterator[Doubt]:
    """Yield a doubt for each place where the marks disagree, or an open box is in no task."""
    for item in reading.items:
        left = [box for box in item.steps if not box.done]
        if item.status is Status.COMPLETED and left:
            cause = f'"{one_line(left[0].text, 60)}" is open, but its task is marked done'
            cause += f", and {len(left)} of its steps are open in all" * (len(left) > 1)
            fix = "tick the step if it is done, or set the task's status to pending to run it"
            yield Doubt(left[0].line, cause, fix)
    told = set()
    for item in reading.items:
        for heading in source.above(item.lines.start) if item.status is Status.PENDING else ():
            if heading not in told and not item.optional and says_done(heading):
                told.add(heading)
                cause = "this heading says done, but tasks below it are open, and they will run"
                yield Doubt(heading.line, cause, "tick those that are done")
    outside = [box for box in source.boxes if box.line not in reading.taken]
    if left := [box for box in outside if not box.done and not _is_criterion(source, box)]:
        cause = "this open box belongs to no task, so a run leaves it alone"
        if len(left) > 1:
            cause += f", and so it does those at lines {listed((e.line + 1 for e in left[1:]), 8)}"
        yield Doubt(left[0].line, cause, "to have such work done, write it as the tasks are")
    yield from _ticked_elsewhere(source, reading, outside)


def repeated_ids(items: Mapping[str, Item]) -> Iterator[Doubt]:
    for task_id, item in items.items():
        if item.id and item.id != task_id:
            cause = (
                f"{item.id} is used again at line {item.lines.start + 1}, and is {task_id} there"
            )
            yield Doubt(
                item.lines.start, cause, "both count as tasks; give one a new ID if you like"
            )


def _is_criterion(source: Source, box: Box) -> bool:
    labels = [heading.text for heading in source.above(box.line) if heading.level > 1]
    above = reversed(source.lines[max(box.line - 30, 0) : box.line])
    labels.append(next((e for line in above if (e := label_of(line)) is not None), ""))
    return any(map(ABOUT_THE_RESULT.search, labels))


def _ticked_elsewhere(source: Source, reading: Reading, outside: list[Box]) -> Iterator[Doubt]:
    """A list of the phases may be where the author keeps the progress."""
    open_ones = {
        (work.is_task, work.number)
        for item in reading.items
        if item.status is not Status.COMPLETED
        and (work := work_of(Heading(0, 0, source.lines[item.lines.start].lstrip("# "))))
    }
    for box in outside if open_ones else ():
        work = work_of(Heading(0, 0, box.text)) if box.done else None
        if work and (work.is_task, work.number) in open_ones:
            cause = f'this ticks "{one_line(box.text, 40)}", but only its own section counts'
            yield Doubt(box.line, cause, "if it is done, set that task's status to completed")
