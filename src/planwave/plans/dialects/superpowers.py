"""A superpowers plan: `Task N` headings below a quotation that names one of its skills."""

import re
from itertools import zip_longest

from planwave.plans.items.base import Dialect, Reading
from planwave.plans.items.sections import section_item, works_in
from planwave.plans.items.source import Source


def recognises(source: Source) -> bool:
    top = source.prose(range(min(len(source.lines), 40)))
    return any(re.match(r"\s*+>.*\bsuperpowers[\w-]*+:", line) for line in top)


def read(source: Source) -> Reading:
    works = works_in(source.headings)
    tasks = [work for work in works if work.is_task and work.word not in ("step", "步骤")]
    numbers = [work.number for work in tasks]
    items = []
    for work, following in zip_longest(tasks, tasks[1:]):
        stop = source.section(work.heading).stop
        if following and following.heading.line < stop:
            if following.number.startswith(f"{work.number}."):
                continue  # `Task 2` only groups `Task 2.1` and `Task 2.2`
            stop = following.heading.line
        if work.separated or numbers.count(work.number) == 1:
            items.append(
                section_item(
                    source, work.heading, work.number, work.title, stop=stop, needs_expected=True
                )
            )
    return Reading(items)


DIALECT = Dialect("superpowers", "superpowers", recognises, read, home=r"/docs/superpowers/plans/")
