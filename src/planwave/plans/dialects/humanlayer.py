"""A HumanLayer plan: phases with required changes, and automated and manual criteria."""

import re

from planwave.plans.dialects.headings import work_item
from planwave.plans.items.base import Dialect, Reading
from planwave.plans.items.labels import label_of
from planwave.plans.items.sections import Work, works_in
from planwave.plans.items.source import Source


def recognises(source: Source) -> bool:
    labels = {
        label.lower()
        for work in _phases(source)
        for line in source.prose(source.section(work.heading))
        if (label := label_of(line))
    }
    return "success criteria" in labels and bool(
        labels & {"changes required", "automated verification"}
    )


def read(source: Source) -> Reading:
    return Reading([work_item(source, e, e.number, _automated(source, e)) for e in _phases(source)])


def _phases(source: Source) -> list[Work]:
    """A deeper `Phase` heading tells of future work, or of a phase that is defined above it."""
    phases = [work for work in works_in(source.headings) if not work.is_task]
    phases = [work for work in phases if work.heading.level > 1] or phases
    level = min((work.heading.level for work in phases), default=0)
    return [work for work in phases if work.heading.level == level]


def _automated(source: Source, phase: Work) -> range | None:
    """The lines of a phase from its `Automated Verification` on."""
    lines = source.section(phase.heading)
    labels = ((at, label_of(source.lines[at]) or "") for at in lines if at not in source.quoted)
    start = next((at for at, label in labels if re.match(r"(?i)\W*+automated", label)), None)
    return None if start is None else range(start, lines.stop)


DIALECT = Dialect("humanlayer", "HumanLayer", recognises, read, home=r"/thoughts/.*plans/")
