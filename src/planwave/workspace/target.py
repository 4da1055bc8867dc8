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

from planwave.core.values import Attempt, AttemptResult, Change
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.text import listed
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout, try_lock
from planwave.workspace import landing
from planwave.workspace.checkout import Snapshot
from planwave.workspace.file_merge import driver_of, merge_kinds
from planwave.workspace.git import GitError
from planwave.workspace.project import Project


class Checked(NamedTuple):
    """The tree on top of which a task's checks passed, and the change as it was then."""

    tree: Snapshot
    changes: Sequence[Change]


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

    def snapshot(self) -> Snapshot:
        """Return the tree as it stands. Callers share a snapshot that began after they asked."""
        asked = next(self._clock)
        with self._looking:
            if self._latest is None or self._latest[0] < asked:
                with self.locked():
                    self._latest = (next(self._clock), self._look())
            return self._latest[1]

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

    def outdated(self, checked: Checked, changes: Sequence[Change]) -> tuple[str, ...]:
        """Return the paths because of which checks must run again. Hold the lock.

        They must when other work has landed, or when the change or one of its files is another.
        """
        if differing := {change.path for change in {*changes} ^ {*checked.changes}}:
            return tuple(sorted(differing))
        if self._latest_landing() != checked.tree.landing:
            return self._moved_since(checked.tree.tree)
        now = self.project.current(changes)
        edited = {change.path for change in changes if now[change.path] != change.old}
        return tuple(edited and edited.intersection(self._moved_since(checked.tree.tree)))

    def land(
        self,
        attempt: Attempt,
        name: str,
        save: Callable[[Attempt], object],
        verified: str,
        checked: Checked | None,
    ) -> tuple[str, ...]:
        """Merge an attempt's change into the tree, or raise ConflictError or HeldError.

        If the tree is not the one `verified` or `checked`, land nothing, and return what differs.
        """
        whole = False

        def intend(merged: list[Change]) -> None:
            attempt.work.changes, attempt.landed = merged, time.time()
            attempt.landed_on = self.own_branch
            if not self.own_branch:
                self._keep_filtered(attempt)
            self._note_merges(attempt.work)
            save(attempt)
            if merged and not self.own_branch:
                self._landing_file.write_text(f"{name} {attempt.landed}")

        def confirm(name: str) -> None:
            nonlocal whole
            whole = True
            self._confirm(name)

        def obstacle(changes: Sequence[Change]) -> tuple[str, ...]:
            if verified and (moved := self._moved_since(verified)):
                return moved
            if checked and (moved := self.outdated(checked, changes)):
                return moved
            if reason := self.elsewhere():
                raise HeldError(reason)
            return ()

        with self.locked():
            try:
                return self._land(attempt, name, intend, confirm, obstacle)
            except OSError as error:
                if not whole:
                    where = error.filename2 or error.filename or "the project"
                    raise HeldError(f"cannot write {where}: {error.strerror}; mend that") from None
            except PlanwaveError:
                # If it is whole, only the journal failed, and the next look at the tree tells it.
                if not whole:
                    raise
        return ()

    def _land(
        self,
        attempt: Attempt,
        name: str,
        intend: Callable[[list[Change]], None],
        confirm: Callable[[str], None],
        obstacle: Callable[[Sequence[Change]], tuple[str, ...]],
    ) -> tuple[str, ...]:
        """Do the landing, unless `obstacle` names the paths because of which it must wait."""
        if not (moved := obstacle(changes := attempt.work.changes)):
            landing.land(self.project, name, changes, intend=intend, confirm=confirm)
        return moved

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

    def _look(self) -> Snapshot:
        try:
            return replace(self.project.snapshot(), landing=self._latest_landing())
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
