"""A plain checklist, such as a `TODO.md`: each box that is not inside another is a task."""

import re

from planwave.plans.items.base import Dialect, Reading
from planwave.plans.items.boxes import box_item
from planwave.plans.items.lint import ABOUT_THE_RESULT
from planwave.plans.items.source import Source


def recognises(source: Source) -> bool:
    """A list of criteria is no list of work, and spec-kit's `CHK001` lists belong to reviewers."""
    return any(
        not re.match(r"\W*+CHK\d", box.text)
        and not any(ABOUT_THE_RESULT.search(e.text) for e in source.above(box.line) if e.level > 1)
        for box in source.boxes
    ) and not re.search(r"/specs/[^/]++/checklists/", source.path)


def read(source: Source) -> Reading:
    return Reading([box_item(source, box, "", box.text) for box in source.top_boxes if box.text])


DIALECT = Dialect("checklist", "Checklist", recognises, read)
