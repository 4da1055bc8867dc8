"""Looks whether the changes that have landed, by any plan, are still in the user's tree."""

import os
from collections import defaultdict
from collections.abc import Iterable

from planwave.core.presence import undone
from planwave.core.values import OPEN, Attempt, Change, Entry
from planwave.graph.task import TaskId
from planwave.graph.touches import covers
from planwave.history.journal import Journal
from planwave.workspace.project import Project


class Landings:
    """Each `look` reads only the landings and files that have changed since the last one."""

    def __init__(self, journal: Journal, project: Project) -> None:
        self._journal, self._project = journal, project
        self.objects = project.objects
        self._start_over()

    def _start_over(self) -> None:
        self.of_task: dict[TaskId, list[Attempt]] = defaultdict(list)
        """This plan's, oldest first."""
        self.back: dict[int, list[str]] = {}
        """For each landing's row, its paths that are back as they were before it."""
        self.now: dict[str, Entry | None] = {}
        self._rows: set[int] = set()
        self._of_path: dict[str, list[tuple[Attempt, Change]]] = defaultdict(list)
        self._stamps: dict[str, object] = {}
        self._undone: dict[str, list[int]] = {}

    def look(self) -> None:
        self._read_journal()
        stamps = {path: _stamp(f"{self._project.root}/{path}") for path in self._of_path}
        changed = [path for path, stamp in stamps.items() if self._stamps.get(path, 0) != stamp]
        last = [self._of_path[path][-1][1] for path in changed]
        # As the old version, so that `current` knows the line ends and the mode to expect.
        self.now |= self._project.current(Change(c.path, c.new or c.old, None) for c in last)
        self._stamps = stamps
        committed = self._committed(c.path for c in last if self.now[c.path] not in (c.old, c.new))
        for path in changed:
            attempts, changes = zip(*self._of_path[path], strict=True)
            blobs = {n: committed.get((each.head, path), "?") for n, each in enumerate(attempts)}
            self._undone[path] = [attempts[n].id for n in undone(changes, self.now[path], blobs)]
            if not self._undone[path]:
                del self._undone[path]
        self.back = {}
        busy = self._in_place_now() if self._undone else []
        for path, rows in self._undone.items():
            for row in () if any(not e or covers(e, path) for e in busy) else rows:
                self.back.setdefault(row, []).append(path)

    def _read_journal(self) -> None:
        if not self._rows <= (rows := self._journal.landed_rows()):
            self._start_over()
        new = self._journal.in_rows(rows - self._rows) if rows != self._rows else []
        self._rows = rows
        for attempt, is_own in sorted(new, key=lambda e: e[0].landed or e[0].ended or e[0].started):
            if is_own:
                self.of_task[attempt.task].append(attempt)
            for change in attempt.work.changes:
                self._of_path[change.path].append((attempt, change))
                self._stamps.pop(change.path, None)

    def _committed(self, paths: Iterable[str]) -> dict[tuple[str, str], str]:
        """Return the blob that each of these paths had in the user's commit, at each landing."""
        asked = {
            (a.head, p) for p in paths for a, _ in self._of_path[p] if a.head and "\n" not in p
        }
        if not (pairs := list(asked)):
            return {}
        names = os.fsencode("".join(f"{head}:{path}\n" for head, path in pairs))
        answers = self._project.objects.git.line("cat-file", "--batch-check", stdin=names)
        oids = ("" if e.endswith(" missing") else e.split()[0] for e in answers.split("\n"))
        return dict(zip(pairs, oids, strict=True))

    def _in_place_now(self) -> list[tuple[str, ...]]:
        """Return the paths of the agents at work in the tree, whose edits have yet to be judged."""
        attempts = self._journal.attempts(states=OPEN)
        return [each.touches for each in attempts if each.in_place and each.ended is None]


def _stamp(path: str) -> object:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns
