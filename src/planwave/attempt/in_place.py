"""The workdir of `--in-place`: the user's own tree, shared with the other running attempts."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from planwave.attempt.services import Services
from planwave.attempt.spec import Report
from planwave.attempt.workdir import Workdir
from planwave.core.values import AttemptResult, Change, combined
from planwave.graph.selection import Footprint
from planwave.graph.text import listed
from planwave.graph.touches import covers
from planwave.system.places import TASK_FILE


class Neighbours:
    """The attempts that share the user's tree at this moment."""

    def __init__(self) -> None:
        self.setup_lock = threading.Lock()
        self._present: list[InPlace] = []
        self._lock = threading.Lock()

    @contextmanager
    def among(self, workdir: "InPlace") -> Iterator["InPlace"]:
        with self._lock:
            for other in self._present:
                other.beside.append(workdir.footprint)
                workdir.beside.append(other.footprint)
            self._present.append(workdir)
        try:
            yield workdir
        finally:
            with self._lock:
                self._present.remove(workdir)


class InPlace(Workdir):
    def __init__(
        self, services: Services, footprint: Footprint, folder: Path, neighbours: Neighbours
    ) -> None:
        super().__init__(services, footprint)
        self.path = services.layout.root
        self.task_file = folder / TASK_FILE
        self.beside: list[Footprint] = []
        """The footprints of every attempt that has run at the same time as this one."""
        self._neighbours = neighbours
        self._earlier: Sequence[Change] = ()

    def open(self) -> None:
        pass

    def setting_up(self) -> AbstractContextManager[object]:
        return self._neighbours.setup_lock  # two installs in one folder wreck each other

    def begin(self, earlier: Sequence[Change], *, after_setup: bool) -> bool:
        snapshot = self._services.snapshot()
        self.base, self.head = snapshot.tree, snapshot.head or ""
        self._earlier = earlier
        return True

    def measure(self, work: AttemptResult, report: Report) -> None:
        after = self._services.snapshot()
        reported = self._reported(report)
        found = self._services.changes(self.base, after.tree)
        found = [change for change in found if self._counts(change, after.forced, reported)]
        unclaimed = self._services.judge.strays(self.footprint, [change.path for change in found])
        others = set(unclaimed) - reported if self.beside else set()
        if unexplained := [p for p in others if not any(covers(f.paths, p) for f in self.beside)]:
            work.notes.append(
                f"changed meanwhile, by an unknown hand: {listed(sorted(unexplained), 10)}"
            )
        # A failed attempt's edits stay in the tree, and are part of this task's change.
        old = {c.path: c.old for c in (*found, *self._earlier) if c.path not in others}
        new = self._services.project.objects.entries(after.tree, list(old))
        work.changes = [
            Change(path, old[path], new[path]) for path in old if old[path] != new[path]
        ]
        work.files = [change.path for change in work.changes]

    def measure_again(self, work: AttemptResult) -> None:
        """Take in what a check has made of the changed files, since that is in the tree already."""
        now = self._services.project.current(work.changes)
        work.changes = combined(c._replace(new=now[c.path]) for c in work.changes)
