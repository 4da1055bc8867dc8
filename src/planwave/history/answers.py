"""Stores the user's answers to agents' questions, word for word."""

from contextlib import suppress

from msgspec import Struct

from planwave.core.values import Attempt, identity
from planwave.graph.task import Task, TaskId
from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout


class Answer(Struct, frozen=True):
    task: TaskId
    about: tuple[str, ...]
    """As in `Attempt`."""
    folder: str
    """That of the attempt which asked."""
    question: str
    text: str


class Answers:
    def __init__(self, layout: Layout) -> None:
        self._file = layout.state / "answers" / f"{layout.key}.json"

    def read(self) -> list[Answer]:
        """Return them, oldest first. If the file is damaged, the plan's logs still have them."""
        with suppress(OSError, ValueError):
            return decode(self._file.read_bytes(), list[Answer])
        return []

    def about(self, task: Task) -> list[Answer]:
        own = (each for each in self.read() if each.task == task.id)
        return [each for each in own if {*each.about} & {*identity(task)}]

    def add(self, task: Task, asked: Attempt, text: str) -> None:
        answer = Answer(task.id, identity(task), asked.folder, asked.question, text)
        with disk.writing(self._file):
            self._file.parent.mkdir(exist_ok=True)
        with disk.locked(self._file.parent):
            disk.replace(self._file, encode([*self.read(), answer]).encode())
