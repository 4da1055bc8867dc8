"""Looks whether the changes that have landed, by any plan, are still in the user's tree."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from planwave.core.presence import BY_LINE, undone
from planwave.core.values import OPEN, Attempt, Change, Entry, combined
from planwave.graph.task import TaskId
from planwave.graph.touches import covers
from planwave.history.ancestry import not_arrived
from planwave.history.edited_files import EditedFiles
from planwave.history.journal import Journal
from planwave.workspace.branch import Branch
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.project import Project


class Landings:
    """Each `look` reads only the landings and files that have changed since the last one."""

    def __init__(self, journal: Journal, project: Project) -> None:
        self._journal, self._project = journal, project
        self.objects = project.objects
        self._edited = EditedFiles(project.objects.git)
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
        self.read_journal()
        stamps = self._project.stamps(self._of_path)
        changed = [path for path, stamp in stamps.items() if self._stamps.get(path, 0) != stamp]
        last = [self._of_path[path][-1][1] for path in changed]
        written = self._project.written
        known = {e: written[e][1] for e in changed if e in written and written[e][0] == stamps[e]}
        self.now |= known
        unread = (change for change in last if change.path not in known)
        # As the old version, so that `current` knows the line ends and the mode to expect.
        self.now |= self._project.current(Change(c.path, c.new or c.old, None) for c in unread)
        self._stamps = stamps
        committed = self._committed(c.path for c in last if self.now[c.path] not in (c.old, c.new))
        self._edited.expect(version for path in changed for version in self._to_compare(path))
        for path in changed:
            attempts, changes = zip(*self._of_path[path], strict=True)
            blobs = {n: committed.get((each.head, path), "?") for n, each in enumerate(attempts)}
            lacking = undone(changes, self.now[path], blobs, self._edited.is_out)
            lacking |= not_arrived(self._project, self._of_path[path], self.now[path], lacking)
            self._undone[path] = [attempts[n].id for n in lacking]
            if not self._undone[path]:
                del self._undone[path]
        self._edited.expect(())
        self.back = {}
        busy = self._in_place_now() if self._undone else []
        for path, rows in self._undone.items():
            for row in () if any(not e or covers(e, path) for e in busy) else rows:
                self.back.setdefault(row, []).append(path)

    def missing_change(self, task_id: TaskId) -> list[Change]:
        """Return the part of a task's landings that the last look did not find in the tree."""
        back, landed = self.back, self.of_task.get(task_id, ())
        latest = {change.path: each.id for each in landed for change in each.work.changes}
        gone = {path: row for path, row in latest.items() if path in back.get(row, ())}
        # What was gone before an agent did the task again is not missed.
        redone = max((each.id for each in landed if not each.accepted), default=0)
        if max(gone.values(), default=-1) < redone:
            return []
        if self.only_weakened(task_id, gone) and not self.is_all_of(task_id, gone):
            return []
        undone = (
            c for each in landed for c in each.work.changes if c.path in back.get(each.id, ())
        )
        return combined(change for change in undone if change.path in gone)

    @property
    def place(self) -> str:
        """Where work is looked for, as in "on the branch x"."""
        return _place(self._project.own_branch)

    def other_place(self, task_id: TaskId) -> str:
        """Return where else a task's latest landing went, unless it is gone from there; or ""."""
        project, last = self._project, self.of_task[task_id][-1]
        if last.landed_on == project.own_branch:
            return ""
        if last.landed_on:
            branch = Branch(project.repository, last.landed_on)
            return _place(branch.name) if branch.tip() else ""
        assert isinstance(project, BranchProject)
        now = project.in_working_tree(last.work.changes)
        return "in your working tree" * any(now[c.path] != c.old for c in last.work.changes)

    def is_all_of(self, task_id: TaskId, back: Collection[str]) -> bool:
        """Whether nothing is left of a task's work without these paths."""
        whole = combined(*(each.work.changes for each in self.of_task[task_id]))
        return all(c.path in back or self.now.get(c.path) == c.old for c in whole)

    def only_weakened(self, task_id: TaskId, paths: Iterable[str]) -> bool:
        """Whether each of these paths holds a test or check that the task weakened."""
        phrases = [phrase for each in self.of_task[task_id] for phrase in each.work.weakened]
        return all(any(_names(phrase, path) for phrase in phrases) for path in paths)

    def still_weakened(self, attempt: Attempt) -> list[str]:
        """Return how a landing weakens tests or checks, in the files that were not put back."""
        back = self.back.get(attempt.id, ())
        return [e for e in attempt.work.weakened if not any(_names(e, path) for path in back)]

    def _to_compare(self, path: str) -> Iterator[Entry | None]:
        """Yield a file's latest versions, if anything but a landing has changed it among them."""
        changes = [change for _, change in self._of_path[path][-BY_LINE:]]
        now = self.now[path]
        if now != changes[-1].new or any(a.new != b.old for a, b in pairwise(changes)):
            yield now
            yield from (version for c in reversed(changes) for version in (c.new, c.old))

    def read_journal(self) -> None:
        """Take in the new landings, without a look at the tree."""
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


def _place(branch: str) -> str:
    return f"on the branch {branch}" if branch else "in the tree"


def _names(phrase: str, path: str) -> bool:
    """Whether a finding is about this file. The command that it quotes may name others."""
    return f" {path} " in re.sub(r"`[^`]*`|, which|$", " ", phrase)
