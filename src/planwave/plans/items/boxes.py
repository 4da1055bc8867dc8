"""Tasks that are checkboxes: their text, and the ticks that record them."""

import re
import textwrap
from collections.abc import Sequence
from functools import partial

from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.plans.items.base import Item
from planwave.plans.items.commands import named_checks
from planwave.plans.items.labels import heads_manual_work, is_manual, says_manual
from planwave.plans.items.paths import named_paths
from planwave.plans.items.sections import is_under_task_heading, manual_boxes
from planwave.plans.items.source import Box, Source, Splice, without_box

_NUMBER = regex(
    r"[*_~]{0,4}+(?:Task )?(?P<id>\d{1,3}+(?:\.\d{1,3}+[a-z]?+){1,4}+|\d{1,3}+[a-z]?+(?=[.):]))"
    r"[.):]?(?P<star>\\?\*(?!\*))?(?:\*\*)?[:.]?(?:\s++|$|(?=[^ -~]))"
)


def number_of(box: Box) -> re.Match[str] | None:
    """The `2.1` that starts a box: its groups are `id` and `star`."""
    return _NUMBER.match(box.text)


def outrank_headings(source: Source, boxes: Sequence[Box]) -> bool:
    """Whether these boxes can be the tasks. Below `Task` or `Step` headings they are only steps."""
    return 2 * sum(is_under_task_heading(source, box.line) for box in boxes) < len(boxes)


def is_for_a_person(source: Source, box: Box, title: str) -> bool:
    """Whether a box's title, or a box or a heading above it, asks for work by hand."""
    above = [e.text for e in box.ancestors()] + [e.text for e in source.above(box.line)]
    return says_manual(title) or any(map(heads_manual_work, above))


def plain_title(text: str) -> str:
    """A title without the markup around it, or what is left of that once its ID is gone."""
    for mark in ("~~", "**"):
        if text.count(mark) % 2:
            text = text.replace(mark, "", 1)
        elif text.startswith(mark) and text.endswith(mark) and text.count(mark) == 2:
            text = text[2:-2]
    return " ".join(text.split())


def box_item(
    source: Source,
    box: Box,
    task_id: str,
    title: str,
    *,
    stop: int = 0,
    twins: Sequence[Box] = (),
    working: str = "",
    tick: str = "x",
    manual: bool = False,
) -> Item:
    """The task of a box, with the boxes inside it as its steps.

    `stop` ends its text somewhere other than its nested lines do. `twins` repeat it. `working` is
    the format's mark for a task in progress, and `tick` its mark for done in a file that has none.
    """
    lines = range(box.line, stop or box.stop)
    own = [box, *twins]
    manual = is_manual(source.prose(lines), default=manual)
    by_hand = [] if manual else [each for each in manual_boxes(source, lines) if each not in own]
    steps = [each for each in source.boxes_in(lines) if each not in own and each not in by_hand]
    status = Status.PENDING
    if any(each.done for each in own):
        status = Status.COMPLETED
    elif working and any(each.mark == working for each in own):
        status = Status.IN_PROGRESS
    below = [source.lines[at] for at in lines[1:] if all(at != each.line for each in twins)]
    return Item(
        task_id,
        plain_title(title),
        lines,
        status,
        partial(_marks, own, steps, source.tick or tick, working),
        text=compact([source.lines[box.line], *below]),
        description=compact([without_box(line) for line in below]),
        steps=steps,
        files=named_paths(source.prose(lines)),
        checks=named_checks(source, lines),
        shelved="struck out" if box.text[:2] == "~~" or title[:2] == "~~" == title[-2:] else "",
        manual=manual,
        manual_steps=by_hand,
    )


def compact(lines: Sequence[str]) -> str:
    """These lines as one text at the margin, with no run of blank lines."""
    text = textwrap.dedent("\n".join(line.rstrip().expandtabs(4) for line in lines))
    return re.sub(r"\n{3,}", "\n\n", text).strip("\n")


def _marks(
    own: list[Box], steps: list[Box], tick: str, working: str, status: Status
) -> list[Splice]:
    if status is Status.COMPLETED:
        return [box.set(tick) for box in own + steps if not box.done]
    reopened = [box.set(" ") for box in steps if box.done and any(each.done for each in own)]
    if working and status is Status.IN_PROGRESS:
        return reopened + [box.set(working) for box in own]
    return reopened + [box.set(" ") for box in own if box.done or (working and box.mark == working)]
