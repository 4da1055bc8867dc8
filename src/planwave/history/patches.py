"""An attempt's change as a patch, made without writing anywhere in the project."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from planwave.core.values import DIFF_FILE, LANDED, Attempt
from planwave.graph.errors import PlanwaveError
from planwave.system.state_folder import Layout
from planwave.workspace.git import GitError
from planwave.workspace.objects import Objects
from planwave.workspace.project import read_only_project


class Patches:
    def __init__(self, root: Path, objects: Objects) -> None:
        self._root = root
        self._objects = objects

    @contextmanager
    def open(self, attempt: Attempt, *, binary: bool = True) -> Iterator[BinaryIO]:
        """What landed, or else what the attempt tried."""
        kept = self._root / attempt.folder / DIFF_FILE
        if attempt.state not in LANDED and kept.exists():
            with open(kept, "rb") as file:
                yield file
            return
        with tempfile.TemporaryFile() as patch:
            try:
                if attempt.work.changes:
                    self._objects.save_patch(attempt.work.changes, patch.fileno(), binary=binary)
            except GitError:
                if self._objects.can_restore(attempt.work.changes):
                    raise
                raise PlanwaveError(
                    f"the diff of {attempt.task} can no longer be made: git has pruned its "
                    f"objects, or .planwave/objects was deleted"
                ) from None
            patch.seek(0)
            yield patch


@contextmanager
def patches(layout: Layout) -> Iterator[Patches]:
    with read_only_project(layout.root, layout.state) as project:
        yield Patches(layout.root, project.objects)
