"""The landing target: the user's working tree, on the branch where the run began."""

import itertools
import math
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from planwave.core.values import Attempt, Change
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.text import listed
from planwave.system.processes import Stop
from planwave.system.state_folder import Layout, try_lock
from planwave.workspace import landing
from planwave.workspace.checkout import Snapshot
from planwave.workspace.git import GitError
from planwave.workspace.project import Project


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
        self.other_runs = other_runs
        self.is_committing = False
        self._detached_at = project.repository.detached_at()
        self._layout = layout
        self._confirm = confirm
        self._clock = itertools.count()
        self._latest: tuple[float, Snapshot] | None = None
        self._looking = threading.Lock()

    @property
    def start(self) -> str:
        """Where the run began, as git would name it."""
        return self._detached_at or f"refs/heads/{self.branch}"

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
    def committing(self, *, in_place: bool) -> Iterator[None]:
        """Lock the tree for a commit, whose hooks may stash the user's edits for a while.

        Meanwhile `snapshot` gives the tree as it was just before, so no workspace has to wait.
        """
        with ExitStack() as stack:
            with self._looking:
                stack.enter_context(self.locked())
                self.is_committing = True
                stack.callback(setattr, self, "is_committing", False)
                if not in_place:
                    self._latest = (math.inf, before := self._look())
                    stack.callback(setattr, self, "_latest", (-1, before))
            yield

    def land(
        self, attempt: Attempt, name: str, verified: str, save: Callable[[Attempt], object]
    ) -> tuple[str, ...]:
        """Merge an attempt's change into the tree, or raise ConflictError or HeldError.

        If the tree is no longer `verified`, land nothing, and return the paths that differ.
        """
        whole = False

        def intend(merged: list[Change]) -> None:
            attempt.work.changes = merged
            save(attempt)

        def confirm(name: str) -> None:
            nonlocal whole
            whole = True
            self._confirm(name)

        with self.locked() as project:
            found = project.objects.diff(verified, self._look().tree) if verified else []
            runs = [self._layout, *(self.other_runs() if found else ())]
            if moved := [c.path for c in found if not any(e.is_bookkeeping(c.path) for e in runs)]:
                return tuple(moved)
            if reason := self.elsewhere():
                raise HeldError(reason)
            try:
                self._keep_filtered(attempt)
                landing.land(project, name, attempt.work.changes, intend=intend, confirm=confirm)
            except OSError as error:
                if not whole:
                    where = error.filename2 or error.filename or "the project"
                    raise HeldError(f"cannot write {where}: {error.strerror}; mend that") from None
            except PlanwaveError:
                if (
                    not whole
                ):  # else only the journal failed, and the next look at the tree tells it
                    raise
        return ()

    def _look(self) -> Snapshot:
        try:
            return self.project.snapshot()
        except GitError as error:
            fix = "if git names a file, make it readable or ignore it"
            raise HaltError(f"the project cannot be read: {error}; {fix}") from None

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
