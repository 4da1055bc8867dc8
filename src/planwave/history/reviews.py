"""Stores what the latest review of a plan's whole change has found."""

import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from planwave.core.values import digest
from planwave.graph.graph import Graph
from planwave.graph.task import Task, TaskId
from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout


class ReviewFinding(Struct, frozen=True):
    text: str
    task: TaskId | None = None
    log: str = ""
    """A hash of that task's log. Doing the task again changes it, and so settles the finding."""

    @classmethod
    def about(cls, task: Task, text: str) -> "ReviewFinding":
        return cls(text, task.id, _hash_of(task))


class Reviews:
    def __init__(self, layout: Layout) -> None:
        self._file = layout.state / "reviews" / f"{layout.key}.json"

    def open_findings(self, graph: Graph) -> list[ReviewFinding]:
        with suppress(OSError, ValueError):
            return [
                each
                for each in decode(self._file.read_bytes(), list[ReviewFinding])
                if each.task is None
                or (each.task in graph and _hash_of(graph[each.task]) == each.log)
            ]
        return []

    def save(self, findings: Iterable[ReviewFinding]) -> None:
        with disk.writing(self._file):
            self._file.parent.mkdir(exist_ok=True)
            disk.replace(self._file, encode(list(findings)).encode())


def _hash_of(task: Task) -> str:
    """Only its words count, since a log that gains and loses an entry may become a list."""
    return digest(re.findall(r"\w+", task.log))
