"""Finds a task by any of the ways in which people write its ID."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

from planwave.graph.regex import regex
from planwave.plans.markdown.headings import LABEL, WORD, natural_key

_MENTION = regex(rf"({LABEL}s?\s*+\#?|\#)?({WORD})")


class UnclearError(Exception):
    """A value cannot be read for certain. The message says why."""


class Ids:
    """A plan's IDs, and the other ways in which people write them."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = dict.fromkeys(ids)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def find(self, word: str) -> str | None:
        if word in self._ids:
            return word
        word = re.sub(rf"^(?:{LABEL}\s+)?#?", "", word.strip())
        if word in self._ids:
            return word
        matches = self._by_alias.get(self._alias(word), [])
        return matches[0] if len(matches) == 1 else None

    def between(self, first: str, last: str) -> list[str]:
        low, high = natural_key(first), natural_key(last)
        if low > high or (low[0][0] == 0 and low[0] != high[0]):
            raise UnclearError(
                f"the range from {first} to {last} does not run upwards in one series"
            )
        start = bisect_left(self._in_order, low, key=natural_key)
        return self._in_order[start : bisect_right(self._in_order, high, key=natural_key)]

    def mentioned(self, text: str) -> list[str]:
        """Return the tasks that prose names. A bare number does not count as an ID."""
        words = (m[2] for m in _MENTION.finditer(text) if m[1] or not m[2][0].isdigit())
        ends = (part for word in words for part in self._whole_or_ends(word))
        return [found for word in ends if (found := self.find(word)) is not None]

    def _whole_or_ends(self, word: str) -> list[str]:
        """Split a range like `T1-T3` into its two ends, unless it is itself a task's ID."""
        ends = re.fullmatch(r"(\D++\d[\w.]*+)-(\D++\d[\w.]*+)", word)
        return [*ends.groups()] if ends and self.find(word) is None else [word]

    @staticmethod
    def _alias(word: str) -> str:
        return re.sub(r"^(?:task[-_]?|t-?)?0*(?=\d)", "", word.lower())

    @cached_property
    def _by_alias(self) -> dict[str, list[str]]:
        aliases: dict[str, list[str]] = {}
        for each in self._ids:
            aliases.setdefault(self._alias(each), []).append(each)
        return aliases

    @cached_property
    def families(self) -> set[str]:
        """The IDs' prefixes, as in `TaskHeading.family`: `T` for `T1`, and `task` for `3`."""
        return {re.split("[^A-Za-z]", each)[0].upper() or "task" for each in self._ids}

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self._ids, key=natural_key)
