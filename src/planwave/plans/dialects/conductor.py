"""Conductor's `conductor/tracks/ID/plan.md`: `Task:` boxes under phase headings."""

from planwave.graph.regex import regex
from planwave.plans.items.base import Dialect, Reading
from planwave.plans.items.boxes import box_item, outrank_headings
from planwave.plans.items.labels import says_manual
from planwave.plans.items.source import Source

_LABEL = regex(r"\*{0,2}+Task\*{0,2}+[:：]\s*+")
_COMMIT = regex(
    r"(?i)(?:\s++[-–]?\s*+(?:<!--\s*+|[(\[`]++)?(?:(?:commit|sha|checkpoint):? ?)?`?"
    r"(?=[a-f]*+\d)(?!\d*000\b|\d{8,}\b)[\da-f]{7,40}(?:[)\]`]++|\s*+-->)?)++$"
)


def recognises(source: Source) -> bool:
    tasks = [box for box in source.top_boxes if _LABEL.match(box.text)]
    return 2 * len(tasks) >= len(source.top_boxes) and outrank_headings(source, tasks)


def read(source: Source) -> Reading:
    items = []
    for box in source.top_boxes:
        text = _LABEL.sub("", box.text, 1) if _LABEL.match(box.text) else box.text
        title = text[:-120] + _COMMIT.sub("", text[-120:])
        manual = "User Manual Verification" in title or says_manual(title)
        items.append(box_item(source, box, "", title, working="~", manual=manual))
    return Reading(items)


DIALECT = Dialect(
    "conductor",
    "Conductor",
    recognises,
    read,
    companions=("./spec.md", "conductor/workflow.md", "conductor/tech-stack.md"),
    home=r"/conductor/(?:tracks|archive)/[^/]+/plan\.md$",
    marks_progress=True,
)
