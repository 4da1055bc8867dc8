"""Stores the user's answers to agents' questions, and their feedback, word for word."""

from contextlib import suppress

from msgspec import Struct

from planwave.core.identity import Identity
from planwave.graph.errors import RefusedError
from planwave.graph.task import Task, TaskId
from planwave.graph.text import printable
from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout

MAX_ANSWER = 20_000


class Answer(Struct, frozen=True):
    task: TaskId
    about: Identity
    folder: str
    """That of the attempt which asked, or whose work the feedback is about."""
    question: str
    """Empty for feedback."""
    text: str


def as_given(text: str, what: str) -> str:
    """Return the user's words, or refuse them if they are empty or too long."""
    if not (text := printable(text).strip()):
        raise RefusedError(f"the {what} is empty; say what the agent should do")
    if len(text) > MAX_ANSWER:
        fix = "put the rest into a file of the project, and name that"
        raise RefusedError(f"the {what} is over the limit of {MAX_ANSWER:,} characters; {fix}")
    return text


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
        return [each for each in own if each.about.fits(task)]

    def add(self, task: Task, folder: str, question: str, text: str) -> None:
        answer = Answer(task.id, Identity.of(task), folder, question, text)
        with disk.writing(self._file):
            self._file.parent.mkdir(exist_ok=True)
        with disk.locked(self._file.parent):
            disk.replace(self._file, encode([*self.read(), answer]).encode())
