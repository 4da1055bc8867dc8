"""The landing target: the user's working tree, on the branch where the run began."""

import itertools
import math
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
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


class Target:
    def __init__(
        self,
        project: Project,
        layout: Layout,
        confirm: Callable[[str], None],
        other_runs: Callable[[], list[Layout]],
    ) -> None:
        """`confirm` records a whole landing, and `other_runs` lists the runs of other plans."""
        self.project = project
        self.branch = project.repository.branch()
        self.own_branch = project.own_branch
        """The branch on which work lands, or "" if it lands in the working tree."""
        self.other_runs = other_runs
        self.is_committing = False
        self._detached_at = project.repository.detached_at()
        self._layout = layout
        self._confirm = confirm
        self._landing_file = layout.state / "locks/latest-landing"
        self._clock = itertools.count()
        self._latest: tuple[float, Snapshot] | None = None
        self._looking = threading.Lock()
        self._landed: dict[str, int] = {}
        """The folders of the attempts that this run has landed, each with its turn."""
        self._known_landing, self._other_landings = "", 0

    @property
    def start(self) -> str:
        """Where the run began, as git would name it."""
        return self._detached_at or f"refs/heads/{self.branch}"

    def begin(self) -> None:
        """Make what a run needs before anything starts."""

    def elsewhere(self) -> str:
        """Return why nothing may be written now, if the user has switched branch; else ""."""
        repository = self.project.repository
        if (now := repository.branch()) == self.branch:
            if not self._detached_at or repository.descends_from(self._detached_at):
                return ""
            return f"the run began at {self._detached_at[:10]}, and HEAD has moved off it; go back"
        then, now = (name or "a detached HEAD" for name in (self.branch, now))
        return f"the run began on {then}, and the project is now on {now}; switch back"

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

        They must when someone else has landed work, or when the change or one of its files is
        another. The machine keeps track of what this run lands.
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
                if not self.own_branch:
                    self._keep_filtered(attempt)
                self._note_merges(attempt.work)
                save(attempt)
            if any(merged) and not self.own_branch:
                self._count_other_landings()
                self._known_landing = f"{name} {now}"
                self._landing_file.write_text(self._known_landing)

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

    def _land(
        self,
        batch: Sequence[Attempt],
        name: str,
        intend: Callable[[Merged], None],
        confirm: Callable[[str], None],
        obstacle: Callable[[], tuple[str, ...]],
    ) -> tuple[str, ...]:
        """Do the landing, unless `obstacle` names the paths because of which it must wait."""
        if moved := obstacle():
            return moved
        project, parts = self.project, [each.work.changes for each in batch]
        merged = in_order(project.objects, parts, project.current) if len(parts) > 1 else parts
        together = combined(*merged)

        def write(changes: list[Change]) -> None:
            if len(merged) > 1 and changes != together:  # the user saved a file this very moment
                raise ConflictError(sorted({change.path for change in {*changes} ^ {*together}}))
            intend(merged if len(merged) > 1 else [changes])

        landing.land(project, name, together, intend=write, confirm=confirm)
        return ()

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

    def _latest_landing(self) -> str:
        with suppress(FileNotFoundError):
            return self._landing_file.read_text()
        return ""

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

    def _keep_filtered(self, attempt: Attempt) -> None:
        """Copy the files that git sees through a clean filter: what that hides is in no merge."""
        root, kept = self._layout.root, f"{attempt.folder}/replaced"
        filtered = self.project.filtered(attempt.work.changes)
        paths = [path for path in filtered if not (root / kept / path).exists()]
        for path in paths:
            (root / kept / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / path, root / kept / path)
        if paths:
            attempt.work.notes.append(
                f"git filters these, so your own copies are kept in {kept}: {listed(paths)}"
            )
