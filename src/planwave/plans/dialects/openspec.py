"""OpenSpec's `openspec/changes/NAME/tasks.md`: boxes like `1.1` under numbered groups."""

from planwave.plans.items.base import Dialect, Reading
from planwave.plans.items.boxes import box_item, is_for_a_person, number_of, outrank_headings
from planwave.plans.items.parents import Parent, adopt
from planwave.plans.items.source import Box, Source


def recognises(source: Source) -> bool:
    dotted = [box for box in source.top_boxes if (number := number_of(box)) and "." in number["id"]]
    return 3 * len(dotted) >= len(source.top_boxes) and outrank_headings(source, dotted)


def read(source: Source) -> Reading:
    tasks = [box for box in source.boxes if box.parent is None or number_of(box)]
    holders = {parent for box in tasks for parent in box.ancestors()}
    parents: dict[Box, Parent] = {}
    items = []
    for box in source.boxes:
        number = number_of(box)
        task_id, title = (number["id"], box.text[number.end() :]) if number else ("", box.text)
        if box in holders:
            parents[box] = Parent(task_id, [box], range(box.line, box.children[0].line))
        # A box beside numbered ones is a task too, since OpenSpec counts it and no task holds it.
        elif box.parent is None or box.parent in holders:
            manual = is_for_a_person(source, box, title)
            items.append(box_item(source, box, task_id, title, manual=manual))
            adopt(source, items[-1], [parents[each] for each in box.ancestors()])
    return Reading(items, groups=[parent.lines for parent in parents.values()])


DIALECT = Dialect(
    "openspec",
    "OpenSpec",
    recognises,
    read,
    companions=(
        *("./proposal.md", "./design.md", "./specs/**/spec.md"),
        *("openspec/config.yaml", "openspec/project.md"),
    ),
    home=r"/openspec/changes/.+/tasks\.md$",
)
