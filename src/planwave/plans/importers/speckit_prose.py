"""Reads dependencies and tests from the prose of spec-kit's `tasks.md`, so an import keeps them."""

from collections import defaultdict
from contextlib import suppress
from itertools import permutations

from planwave.graph.regex import regex
from planwave.graph.text import listed
from planwave.plans.dialects.speckit import ID, IDS, WAITS
from planwave.plans.items.plan import ItemPlan
from planwave.plans.markdown.dependencies import read_dependencies
from planwave.plans.markdown.ids import Ids, UnclearError

_GLOSS = r"[*`]*+(?: \([^()]{0,80}\))?(?::\**+)?\s++(?:(?:is|are) )?"
_WAITER_FIRST = regex(rf"({IDS}){_GLOSS}(?={WAITS}({IDS}))")
_BLOCKER_FIRST = regex(
    rf"({IDS}){_GLOSS}(?=(?:(?:must \w+ (?:\w+ )?)?before|blocks?)\s++[*`]*+({IDS}))"
)
_ARROW = regex(rf"({IDS}){_GLOSS}(?=(?:→|-+>)\s++[*`]*+({IDS}))")
_BESIDE = regex(r"(?i)parallel|independent|alongside|\bnot\b|n't\b")
_STARTS_WITH_ID = regex(rf"\W*+({ID})")
_TEST_NOTE = regex(r"(?im)^\W*+(?:independent test|checkpoint|verification|exit criteria).*")


def add_needs(plan: ItemPlan) -> list[str]:
    """Add the dependencies that sentences state to the items. Returns notes for the user."""
    ids = Ids(plan.items)
    taken = {at for item in plan.items.values() for at in item.lines} | plan.source.quoted
    prose = [line for at, line in enumerate(plan.source.lines) if at not in taken]
    linked: dict[str, list[str]] = defaultdict(list)
    for line in prose:
        # People draw arrows both ways, so those only confirm the order of the file.
        for arrow in _ARROW.finditer(line):
            for left, right in permutations(map(ids.mentioned, arrow.groups())):
                for each in left:
                    linked[each] += right
        pairs = [(m[1], m[2]) for m in _WAITER_FIRST.finditer(line)]
        for waiters, blockers in pairs + [(m[2], m[1]) for m in _BLOCKER_FIRST.finditer(line)]:
            for item in filter(None, map(plan.items.get, _named(waiters, ids))):
                item.needs = [*item.needs, *_named(blockers, ids)]
    groups: dict[int | None, set[str]] = defaultdict(set)
    for task_id, item in plan.items.items():
        if item.side_by_side is not None:
            # `[P]` does not show that two tasks are independent if one of them names the other.
            named = [] if _BESIDE.search(item.text) else ids.mentioned(item.text)
            earlier = groups[item.side_by_side]
            item.needs = [*item.needs, *(e for e in named + linked[task_id] if e in earlier)]
            earlier.add(task_id)
    starts = (match[1] for line in prose if (match := _STARTS_WITH_ID.match(line)))
    undefined = dict.fromkeys(each for each in starts if not ids.mentioned(each))
    return [f"no checkbox line defines {listed(undefined)}: left out"] * bool(undefined)


def phase_tests(plan: ItemPlan) -> dict[str, str]:
    """Return each phase's `Independent Test` and `Checkpoint` lines, by its last task's ID."""
    notes = {each: "\n".join(_TEST_NOTE.findall(plan.context(each))) for each in plan.items}
    phases = {
        each: next((e for e in plan.source.above(item.lines.start) if e.level > 1), None)
        for each, item in plan.items.items()
    }
    return {each: notes[each] for each in {phase: each for each, phase in phases.items()}.values()}


def _named(text: str, ids: Ids) -> list[str]:
    with suppress(UnclearError):
        return read_dependencies(text.replace("*", ""), "", ids).ids
    return []
