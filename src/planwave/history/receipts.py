"""How each completed task was validated. `clean` saves this, so that it outlives the task's run."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from planwave.core.values import LANDED, Attempt, AttemptState, fingerprint
from planwave.graph.task import Task
from planwave.system import disk
from planwave.system.state_folder import Layout


class _Receipt(msgspec.Struct, frozen=True):
    fingerprint: str
    validation: str


class Receipts:
    def __init__(self, layout: Layout, attempts: Iterable[Attempt]) -> None:
        """The attempts come oldest first, and are newer than what was saved."""
        self._file = layout.state / "receipts" / f"{layout.key}.json"
        self._by_task: dict[str, _Receipt] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._by_task = msgspec.json.decode(self._file.read_bytes(), type=dict[str, _Receipt])
        for each in attempts:
            if each.state in LANDED:
                self._by_task[str(each.task)] = _Receipt(each.fingerprint, each.validation)
            elif each.state is not AttemptState.UNDONE:
                self._by_task.pop(str(each.task), None)

    def validation(self, task: Task) -> str:
        """Empty unless the task's last attempt landed, and the task still asks for that work."""
        found = self._by_task.get(str(task.id))
        return found.validation if found and found.fingerprint == fingerprint(task) else ""

    def save(self) -> None:
        self._file.parent.mkdir(exist_ok=True)
        with disk.locked(self._file.parent):
            disk.replace(self._file, msgspec.json.encode(self._by_task))
