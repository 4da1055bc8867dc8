"""What every landing target does: snapshots, turns, and landing only what was checked."""

import itertools
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from planwave.core.values import Attempt, AttemptResult, Change, combined
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.text import listed
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout, try_lock
from planwave.workspace import landing
from planwave.workspace.checkout import Snapshot
from planwave.workspace.file_merge import driver_of, merge_kinds
from planwave.workspace.git import GitError
from planwave.workspace.merge import ConflictError, in_order
from planwave.workspace.objects import Entries
from planwave.workspace.project import Project


class Checked(NamedTuple):
    """The tree on top of which a task's checks passed, and the change as it was then."""

    tree: Snapshot
    own: Sequence[Change]
    merged: Sequence[Change]
    """The same change, as it applied to that tree."""


Merged = list[list[Change]]
"""The changes of a batch, each as it applies on top of those before it."""


class LandingTarget(ABC):
    def __init__(
        self,
        project: Project,
        layout: Layout,
        confirm: Callable[[str], None],
        other_runs: Callable[[], list[Layout]],
    ) -> None:
        """`confirm` records a whole landing, and `other_runs` lists the runs of other plans."""
        self.project = project
        self.branch = project.own_branch or project.repository.branch()
        self.own_branch = project.own_branch
        """The branch on which work lands, or "" if it lands in the working tree."""
        self.other_runs = other_runs
        self.is_committing = False
        self._layout = layout
        self._confirm = confirm
        self._clock = itertools.count()
        self._latest: tuple[float, Snapshot] | None = None
        self._looking = threading.Lock()
        self._landed: dict[str, int] = {}
        """The folders of the attempts that this run has landed, each with its turn."""
        self._known_landing, self._other_landings = "", 0

    @property
    def start(self) -> str:
        """Where the run began, as git would name it."""
        return f"refs/heads/{self.branch}"

    def begin(self) -> None:  # noqa: B027
        """Make what a run needs before anything starts."""

    @abstractmethod
    def elsewhere(self) -> str:
        """Return why nothing may be written now, if the user has switched branch; else ""."""

    @contextmanager
    def locked(self) -> Iterator[Project]:
        """Lock the tree, and finish or take back any half of a killed run's landing in it."""
        with self.project.locked():
            landing.settle(self.project, self._confirm)
            yield self.project

    @contextmanager
    def turn(self, stop: Stop) -> Iterator[bool]:
        """Keep out other plans' landings. Yields whether it had to wait for one."""
        with open(self._layout.state / "locks/landing", "w") as file:
            waited = False
            while not try_lock(file.fileno()):
                waited = True
                stop.sleep(0.01)
            yield waited

    def snapshot(self, ahead: Sequence[Attempt] = ()) -> Snapshot:
        """Return the tree as it stands, with the work `ahead` on top unless that has landed.

        Callers share a snapshot that began after they asked.
        """
        asked = next(self._clock)
        with self._looking:
            if self._latest is None or self._latest[0] < asked:
                with self.locked():
                    self._latest = (next(self._clock), self._look())
            now = self._latest[1]
        unlanded = (e for e in ahead if self._landed.get(e.folder, math.inf) >= now.own_landings)
        return self._with_work(now, [each for each in unlanded if each.work.changes])

    def has_landed(self, attempt: Attempt) -> bool:
        return attempt.folder in self._landed

    def _with_work(self, now: Snapshot, queued: list[Attempt]) -> Snapshot:
        objects = self.project.objects

        def entries(changes: list[Change]) -> Entries:
            return objects.entries(now.tree, list({change.path: 0 for change in changes}))

        while queued:
            try:
                merged = in_order(objects, [each.work.changes for each in queued], entries)
            except ConflictError as error:
                # It will be thrown out. Should it land after all, checks on this tree are stale.
                del queued[error.position or 0]
                now = replace(now, other_landings=-1)
                continue
            tree = objects.tree_of(((c.path, c.new) for c in combined(*merged)), now.tree)
            landing = " ".join([now.landing, *(each.folder for each in queued)])
            return replace(now, tree=tree, landing=landing, below=now.tree)
        return now

    @contextmanager
    def committing(self, *, in_place: bool) -> Iterator[Snapshot]:
        """Lock the tree for `commit_command`, whose hooks may stash the user's edits for a while.

        Meanwhile `snapshot` gives the tree as it was just before, so no workspace has to wait.
        """
        with ExitStack() as stack:
            with self._looking:
                stack.enter_context(self.locked())
                self.is_committing = True
                stack.callback(setattr, self, "is_committing", False)
                before = self._look()
                if not in_place:
                    self._latest = (math.inf, before)
                    stack.callback(setattr, self, "_latest", (-1, before))
            yield before

    def outdated(
        self, batch: Sequence[Attempt], checked: Sequence[Checked | None]
    ) -> tuple[int, tuple[str, ...]]:
        """Return the first of a batch whose checks are stale, and the paths why. Hold the lock.

        They are stale when someone else has landed work, or when the change or one of its files
        is no longer the same. The machine keeps track of what this run lands.
        """
        parts = [each.work.changes for each in batch]
        merged = in_order(self.project.objects, parts, self.project.current)
        for position, then in enumerate(checked):
            if then is None:
                continue
            paths = {change.path for change in {*parts[position]} ^ {*then.own}}
            if not paths and self._count_other_landings() != then.tree.other_landings:
                paths = set(self._moved_since(then.tree.tree))
            elif not paths and (edited := {c.path for c in {*merged[position]} ^ {*then.merged}}):
                paths = edited.intersection(self._moved_since(then.tree.tree))
            if paths:
                return position, tuple(sorted(paths))
        return len(batch), ()

    def land(
        self,
        batch: Sequence[Attempt],
        name: str,
        save: Callable[[Attempt], object],
        verified: str,
        checked: Sequence[Checked | None] = (),
    ) -> tuple[str, ...]:
        """Merge some attempts' changes into the tree, or raise ConflictError or HeldError.

        If the tree is not the one `verified` or `checked`, land nothing, and return what differs.
        """
        whole = False
        given = [replace(each, work=replace(each.work)) for each in batch]

        def intend(merged: Merged) -> None:
            now = time.time()
            for position, (attempt, changes) in enumerate(zip(batch, merged, strict=True)):
                attempt.work.changes, attempt.landed = changes, now + position / 1e6
                attempt.landed_on, attempt.landing = self.own_branch, name
                self._note_merges(attempt.work)
                save(attempt)

        def confirm(name: str) -> None:
            nonlocal whole
            whole = True
            for attempt in batch:
                self._landed[attempt.folder] = len(self._landed)
            self._confirm(name)

        def obstacle() -> tuple[str, ...]:
            if verified and (moved := self._moved_since(verified)):
                return moved
            if any(checked) and (moved := self.outdated(given, checked)[1]):
                return moved
            if reason := self.elsewhere():
                raise HeldError(reason)
            return ()

        with self.locked():
            try:
                return self._land(batch, name, intend, confirm, obstacle)
            except OSError as error:
                if not whole:
                    where = error.filename2 or error.filename or "the project"
                    raise HeldError(f"cannot write {where}: {error.strerror}; mend that") from None
            except PlanwaveError:
                # If it is whole, only the journal failed, and the next look at the tree tells it.
                if not whole:
                    raise
            finally:
                if not whole:  # its neighbours' edits must not stay in it
                    for attempt, before in zip(batch, given, strict=True):
                        attempt.work.changes = before.work.changes
        return ()

    @abstractmethod
    def _land(
        self,
        batch: Sequence[Attempt],
        name: str,
        intend: Callable[[Merged], None],
        confirm: Callable[[str], None],
        obstacle: Callable[[], tuple[str, ...]],
    ) -> tuple[str, ...]:
        """Do the landing, unless `obstacle` names the paths because of which it must wait."""

    def write(self, changes: Sequence[Change]) -> None:
        """Merge changes into the tree for an attempt that works in place, all or nothing."""
        with self.locked() as project:
            landing.land(project, "in-place", changes, intend=project.keep, confirm=lambda _: None)

    def changed_since(self, tree: str) -> tuple[str, ...]:
        with self.locked():
            return self._moved_since(tree)

    def _moved_since(self, tree: str) -> tuple[str, ...]:
        found = self.project.objects.diff(tree, self._look().tree)
        runs = [self._layout, *(self.other_runs() if found else ())]
        return tuple(c.path for c in found if not any(e.is_bookkeeping(c.path) for e in runs))

    @abstractmethod
    def _latest_landing(self) -> str:
        """Return a value that changes whenever anyone lands work."""

    def _count_other_landings(self) -> int:
        if (latest := self._latest_landing()) != self._known_landing:
            self._known_landing, self._other_landings = latest, self._other_landings + 1
        return self._other_landings

    def _look(self) -> Snapshot:
        try:
            now, others = self.project.snapshot(), self._count_other_landings()
            counts = {"own_landings": len(self._landed), "other_landings": others}
            return replace(now, landing=self._known_landing, **counts)
        except GitError as error:
            fix = "if git names a file, make it readable or ignore it"
            raise HaltError(f"the project cannot be read: {error}; {fix}") from None

    def _note_merges(self, work: AttemptResult) -> None:
        """Say where a rename or a merge driver made the work land otherwise than it was done."""
        objects, written = self.project.objects, {change.path for change in work.changes}
        unwritten = {path for path in work.files if path not in written}
        now = (
            self.project.current(Change(path, None, None) for path in unwritten)
            if unwritten
            else {}
        )
        gone = {path for path in unwritten if not now[path]}
        if gone and (moved := sorted(written.difference(work.files))):
            work.files = [path for path in work.files if path not in gone] + moved
            work.notes.append(f"renamed meanwhile, so its edits landed in {listed(moved)}")
        if unwritten - gone and any(key.startswith("merge.") for key in objects.config):
            kinds = merge_kinds(objects, sorted(unwritten - gone))
            if kept := [path for path, kind in kinds.items() if driver_of(objects, kind)]:
                work.notes.append(f"your merge driver left these as they were: {listed(kept)}")
