"""Tells a task that was edited from another task that has come to have the same ID."""

import re
import zlib

from msgspec import Struct

from planwave.graph.task import Task

_ALIKE = 0.9


class Identity(Struct, frozen=True, array_like=True):
    words: str = ""
    """Those of the subject."""
    description: int = 0
    paths: int = 0
    """A hash of `touches`, for a task folder, which gives no ID out twice."""

    @classmethod
    def of(cls, task: Task) -> "Identity":
        paths = repr(task.touches) * isinstance(task.id, int)
        words = " ".join(re.findall(r"\w+", task.subject.casefold()))[:300]
        return cls(
            words, *(zlib.crc32(ascii(e).encode()) * bool(e) for e in (task.description, paths))
        )

    def fits(self, task: Task) -> bool:
        """Whether the task still has the description, or much the same subject."""
        now = self.of(task)
        if self.description == now.description != 0 or self.paths == now.paths != 0:
            return True
        fewer, more = sorted((set(each.words.split()) for each in (self, now)), key=len)
        if not fewer or fewer == more or (fewer < more and len(fewer) > 1):
            return bool(fewer)
        from difflib import SequenceMatcher

        numbers = (re.findall(r"\d+", each.words) for each in (self, now))
        return (
            next(numbers) == next(numbers)
            and SequenceMatcher(None, self.words, now.words).ratio() >= _ALIKE
        )
