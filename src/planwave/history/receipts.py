"""What shows that each completed task is done. `clean` saves this, so that it outlives the run."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from planwave.core.values import LANDED, Attempt, AttemptState, Grounds, fingerprint
from planwave.graph.task import Task
from planwave.history.evidence import Statement, statement
from planwave.history.findings import Finding, Findings
from planwave.system import disk
from planwave.system.state_folder import Layout


class _Receipt(msgspec.Struct, frozen=True):
    fingerprint: str
    validation: str
    grounds: Grounds = Grounds()
    """Older files lack this."""


class Receipts:
    def __init__(self, layout: Layout, attempts: Iterable[Attempt]) -> None:
        """The attempts come oldest first, and are newer than what was saved."""
        self._file = layout.state / "receipts" / f"{layout.key}.json"
        self._findings = Findings(layout).read()
        self._by_task: dict[str, _Receipt] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._by_task = msgspec.json.decode(self._file.read_bytes(), type=dict[str, _Receipt])
        for each in attempts:
            if each.state in LANDED:
                receipt = _Receipt(each.fingerprint, each.validation, each.grounds)
                self._by_task[str(each.task)] = receipt
                finding = self._findings.get(str(each.task))
                if finding and finding.landing < each.id:  # it is about an earlier landing
                    del self._findings[str(each.task)]
            elif each.state is not AttemptState.UNDONE:
                self._by_task.pop(str(each.task), None)

    def validation(self, task: Task) -> str:
        """Empty unless the task's last attempt landed, and the task still asks for that work."""
        return found.validation if (found := self._of(task)) else ""

    def evidence(self, task: Task, landed: Attempt | None = None) -> Statement:
        """Return the evidence for a completed task. `landed` is its attempt, if that is at hand."""
        finding = self._findings.get(str(task.id)) or Finding()
        return statement(task, self.grounds(task, landed), finding)

    def grounds(self, task: Task, landed: Attempt | None = None) -> Grounds | None:
        """Return all that a completed task had passed when it landed, if that is on record."""
        if landed:
            return landed.grounds
        found = self._of(task)
        return replace(found.grounds, validation=found.validation) if found else None

    def _of(self, task: Task) -> _Receipt | None:
        found = self._by_task.get(str(task.id))
        return found if found and found.fingerprint == fingerprint(task) else None

    def save(self) -> None:
        self._file.parent.mkdir(exist_ok=True)
        with disk.locked(self._file.parent):
            disk.replace(self._file, msgspec.json.encode(self._by_task))
