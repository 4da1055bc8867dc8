"""Tells whether a remark after a list of dependencies adds to the list."""

import re
from collections.abc import Iterator

from planwave.graph.regex import regex
from planwave.plans.markdown.ids import Ids

_HEDGE = r"optionally|possibly|maybe|perhaps|ideally|probably|preferably|likely"
_JOINER = r"(?:(?:and|also|plus|as\s++well\s++as)\b|[+&]|以及|および)"
_ADDS = regex(
    rf"(?i)(?:^|,)\s*+{_JOINER}(?:,\s*+if\b[^,;]{{1,80}}+,)?"
    rf"(?:[\s,]++(?:also|needs|requires|depends|after|on|{_HEDGE})\b)*+[\s,\[]*+"
)
_DENIES_DEPENDENCY = regex(
    r"(?i)parallel|independent|alongside|beside|concurrent|unrelated|transitive|implie[sd]|"
    r"\b(?:not?|never|without|before|(?:un)?blocks)\b|n['’]?t\b"
)
_STATES_OTHERWISE = regex(
    r"(?i)\S++\s++(?:(?:is|are|does)(?:\s++not|n['’]?t|\s++independent)|(?:can|may)\s++run)\b"
)
_HINTS = regex(
    rf"(?i)(?:^|,)\s*+(?:(?:but|must|should|only|runs?|starts?|{_HEDGE})\s++)*+"
    r"(?:or|needs|requires|after|depends\s++on|blocked\s++by|waits?\s++(?:for|on))\s++(\S++)"
    r"|^\s*+(\S++)\s++(?:(?:is\s++)?(?:needed|required)\s++)?(?:too|as\s++well)\W*+$"
    r"|\b(?:must\s++(?:be\s++)?(?!not\b)\w++\s++after|can(?:not|['’]t)\s++\w++\s++until)\s++(\S++)"
    r"|^\s*+(\S++)\s++must\s++(?:\w++\s++){1,2}first\b"
)
_AFTER = regex(
    r"(?i)(?<!or )\b(?:after|until|once|(?:requires|needs) (?!no)(?:\S++ ){1,4}from) (?:task )?\S++"
)
_CLAUSE_END = regex(r";|\.\s")
_EXCEPTS = regex(r"(?i)^\W*+(?:except(?:\s++for)?|excluding|but|other\s++than)\s++(\S++)(.*)")


def additions(remark: str) -> Iterator[int]:
    """Yield the offsets where a remark may add an ID. `beside T1, T2, and T3` adds none."""
    for clause, start in _clauses(remark):
        denied = _DENIES_DEPENDENCY.search(clause)
        for match in _ADDS.finditer(clause):
            if denied and denied.start() < match.start():
                break
            if not (_STATES_OTHERWISE.match(clause, match.end())):
                yield start + match.end()


def in_doubt(remark: str, ids: Ids, known: set[str]) -> str | None:
    """Return a task that the remark may add to the known dependencies, or take away from them."""
    for clause, start in _clauses(remark):
        excepted = _EXCEPTS.match(clause)
        stands_alone = excepted and not re.match(r"\s++(?!and\b)\w", excepted[2])
        if excepted and stands_alone and (named := ids.mentioned(excepted[1])):
            return named[0]
        hinted = [hint[hint.lastindex or 0] for hint in _HINTS.finditer(clause)]
        if start == 0 and _ADDS.match(clause) and not _DENIES_DEPENDENCY.search(clause):
            hinted.append(clause)
        if unlisted := [each for each in ids.mentioned(" ".join(hinted)) if each not in known]:
            return unlisted[0]
    return None


def comes_after(remark: str) -> str:
    """Return phrases like `after T3`, which may state a dependency or only a preference."""
    return " ".join(_AFTER.findall(remark))


def _clauses(remark: str) -> Iterator[tuple[str, int]]:
    start = 0
    for end in _CLAUSE_END.finditer(remark):
        yield remark[start : end.start()], start
        start = end.end()
    yield remark[start:], start
