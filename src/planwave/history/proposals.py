"""Keeps the latest proposal for a plan, from when it is shown until it is stored."""

from contextlib import suppress

from msgspec import Struct

from planwave.core.values import digest
from planwave.graph.graph import Graph
from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout


class Proposal(Struct, frozen=True):
    text: str
    """The JSON, as the agent wrote it."""
    tasks: str
    """The `wording` of the tasks that it was made for."""
    agent: str
    """A hash of the agent and the model that made it."""


def wording(graph: Graph) -> str:
    """Return a hash of what the tasks ask for, which their progress does not change."""
    return digest([(task.id, task.subject, task.description) for task in graph])


class Proposals:
    def __init__(self, layout: Layout) -> None:
        self._file = layout.state / "proposals" / f"{layout.key}.json"

    def latest(self) -> Proposal | None:
        with suppress(OSError, ValueError):
            return decode(self._file.read_bytes(), Proposal)
        return None

    def save(self, proposal: Proposal) -> None:
        with disk.writing(self._file):
            self._file.parent.mkdir(exist_ok=True)
            with disk.locked(self._file.parent):
                disk.replace(self._file, encode(proposal).encode())

    def forget(self) -> None:
        with disk.writing(self._file):
            self._file.unlink(missing_ok=True)
