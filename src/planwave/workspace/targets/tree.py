"""The usual landing target: the user's working tree, on the branch where the run began."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from planwave.core.values import Attempt, Change, combined
from planwave.graph.text import listed
from planwave.system.state_folder import Layout
from planwave.workspace import landing
from planwave.workspace.files import rewrite
from planwave.workspace.merge import ConflictError, in_order
from planwave.workspace.project import Project
from planwave.workspace.targets.base import LandingTarget, Merged


class TreeTarget(LandingTarget):
    def __init__(
        self,
        project: Project,
        layout: Layout,
        confirm: Callable[[str], None],
        other_runs: Callable[[], list[Layout]],
    ) -> None:
        super().__init__(project, layout, confirm, other_runs)
        self._detached_at = project.repository.detached_at()
        self._landing_file = layout.state / "locks/latest-landing"

    @property
    def start(self) -> str:
        return self._detached_at or super().start

    def elsewhere(self) -> str:
        repository = self.project.repository
        if (now := repository.branch()) == self.branch:
            if not self._detached_at or repository.descends_from(self._detached_at):
                return ""
            return f"the run began at {self._detached_at[:10]}, and HEAD has moved off it; go back"
        then, now = (name or "a detached HEAD" for name in (self.branch, now))
        return f"the run began on {then}, and the project is now on {now}; switch back"

    def _latest_landing(self) -> str:
        with suppress(FileNotFoundError):
            return self._landing_file.read_text()
        return ""

    def _land(
        self,
        batch: Sequence[Attempt],
        name: str,
        intend: Callable[[Merged], None],
        confirm: Callable[[str], None],
        obstacle: Callable[[], tuple[str, ...]],
    ) -> tuple[str, ...]:
        if moved := obstacle():
            return moved
        project, parts = self.project, [each.work.changes for each in batch]
        merged = in_order(project.objects, parts, project.current) if len(parts) > 1 else parts
        together = combined(*merged)

        def write(changes: list[Change]) -> None:
            if len(merged) > 1 and changes != together:  # the user saved a file this very moment
                raise ConflictError(sorted({change.path for change in {*changes} ^ {*together}}))
            each_own = merged if len(merged) > 1 else [changes]
            for attempt, own in zip(batch, each_own, strict=True):
                self._keep_filtered(attempt, own)
            intend(each_own)
            if any(each_own):
                self._count_other_landings()
                self._known_landing = f"{name} {time.time()}"
                rewrite(self._landing_file, self._known_landing.encode())

        landing.land(project, name, together, intend=write, confirm=confirm)
        return ()

    def _keep_filtered(self, attempt: Attempt, changes: Sequence[Change]) -> None:
        """Copy the files that git sees through a clean filter: what that hides is in no merge."""
        root, kept = self._layout.root, f"{attempt.folder}/replaced"
        filtered = self.project.filtered(changes)
        paths = [path for path in filtered if not (root / kept / path).exists()]
        for path in paths:
            (root / kept / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / path, root / kept / path)
        if paths:
            attempt.work.notes.append(
                f"git filters these, so your own copies are kept in {kept}: {listed(paths)}"
            )
