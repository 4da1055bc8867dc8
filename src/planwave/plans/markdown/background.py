"""Sorts the text outside a plan's tasks into what is for every task and what is for one phase."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.graph.shares import fair_share

NO_HEADING = 7
"""The level of a task that is no heading, and so lies under all the headings above it."""
_MAX_OVERVIEW = 16_000
_MAX_PHASE = 6000
_MIN_SHARE = 400
_CUT = "\n[more in the plan]"
_GENERAL = regex(
    r"(?i)\b(?:overview|summary|goal|purpose|convention|constraint|rule|guideline|requirement"
    r"|scope|style)s?\b"
)
_PHASE = regex(r"(?i)\b(?:phase|wave|sprint|stage|milestone|track|batch|epic|story)\b|\d")
_RULE = regex(r"\s*+-{3,}+\s*+")


class Part(NamedTuple):
    """A heading and the text below it, up to the next heading and less any task."""

    start: int
    """Where it stands in the plan."""
    level: int
    """0 for text that is under no heading."""
    text: str

    @property
    def heading(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def is_bare(self) -> bool:
        return self.level > 1 and self.text[:1] in "#" and "\n" not in self.text


def part_of(start: int, level: int, lines: Iterable[str]) -> Part:
    text = "\n".join(line.rstrip() for line in lines if not _RULE.fullmatch(line))
    return Part(start, level, re.sub(r"\n{3,}", "\n\n", text).strip("\n"))


class Background:
    def __init__(self, parts: Sequence[Part], tasks: Mapping[int, int], *, grouped: bool) -> None:
        """`tasks` gives the level of each task's heading, by where the task starts.

        In a `grouped` format, most headings above tasks are phases. In another, tasks often stand
        under whatever heading came last, so only one that is named like a phase is taken for one.
        """
        self._above: dict[int, tuple[Part, ...]] = {}
        first_task: dict[Part, int] = {}
        chain: tuple[Part, ...] = ()
        by_start = {part.start: part for part in parts if part.level}
        for start in sorted(by_start.keys() | tasks.keys()):
            part = by_start.get(start)
            while chain and chain[-1].level >= (part.level if part else tasks[start]):
                chain = chain[:-1]
            self._above[start] = chain
            for outer in chain if start in tasks else ():
                first_task.setdefault(outer, start)
            chain += (part,) if part else ()
        top = next(iter(by_start.values()), None)
        if top and top.level == 1 and tasks and top in self._above[max(tasks)]:
            del first_task[top]  # the plan's title
        self._holders = first_task.keys()
        self._phases: dict[Part, list[Part]] = {}
        """Each phase's own part, and its subsections above its first task, such as its goal."""
        self._shared: list[Part] = []
        for part in parts:
            holders = [each for each in self._outer(part) if each in first_task]
            phase = holders[-1] if holders and holders[-1] in self._phases else None
            if part in first_task and (phase or _is_phase(part.heading, grouped)):
                self._phases[part] = [part]
            elif phase and part.start < first_task[phase]:
                self._phases[phase].append(part)
            elif part.text and not part.is_bare:
                self._shared.append(part)

    def overview(self) -> str:
        """Return what is for every task. If it is too long, the general sections get most room."""
        general = {
            part
            for part in self._shared
            if part.level < 2
            or any(e.level > 1 and _GENERAL.search(e.heading) for e in (*self._outer(part), part))
        }
        others = [part for part in self._shared if part not in general]
        reserved = min(_size(each.text for each in others), _MAX_OVERVIEW // 3)
        texts = _fitted(sorted(general), _MAX_OVERVIEW - reserved)
        texts |= _fitted(others, _MAX_OVERVIEW - _size(texts.values()))
        left_out = len(self._shared) - len(texts)
        for part in [*texts]:
            for outer in self._outer(part):
                texts.setdefault(outer, outer.heading[:100])
        return _joined(texts, left_out)

    def phase(self, task: int) -> str:
        """Return the headings above the task that starts here, each with its phase's text."""
        parts = [
            part
            for holder in self._above[task]
            if holder in self._phases
            or (holder in self._holders and not _GENERAL.search(holder.heading))
            for part in self._phases.get(holder) or [holder._replace(text=holder.heading)]
        ]
        texts = _fitted(parts, _MAX_PHASE)
        return _joined(texts, len(parts) - len(texts))

    def _outer(self, part: Part) -> tuple[Part, ...]:
        return self._above[part.start] if part.level else ()


def _is_phase(heading: str, grouped: bool) -> bool:
    if _GENERAL.search(heading):
        return bool(_PHASE.search(re.sub(r"\d", "", heading)))
    return grouped or bool(_PHASE.search(heading))


def _size(texts: Iterable[str]) -> int:
    return sum(len(text) + 2 for text in texts)


def _fitted(parts: Sequence[Part], budget: int) -> dict[Part, str]:
    """Give each part a fair share of the budget, leaving out the last if shares get too small."""
    kept, needed = [], 0
    for part in parts:
        if (needed := needed + min(len(part.text) + 2, _MIN_SHARE)) > budget:
            break
        kept.append(part)
    share = fair_share([len(part.text) + 2 for part in kept], budget) - 2
    return {part: _cut(part.text, share) for part in kept}


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    start = text[: limit - len(_CUT)]
    lines = start.rpartition("\n")[0]
    return (lines if len(lines) > len(start) // 2 else start).rstrip() + _CUT


def _joined(texts: Mapping[Part, str], left_out: int) -> str:
    note = [f"[{left_out:,} more of its sections are only in the plan]"] * bool(left_out)
    return "\n\n".join([*(texts[part] for part in sorted(texts) if texts[part]), *note])
