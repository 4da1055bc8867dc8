"""Lends out private workspaces, and keeps them so that installed dependencies survive."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planwave.system.places import user_cache
from planwave.workspace.project import Project
from planwave.workspace.workspace import Workspace


def cache_folder(root: Path) -> Path:
    """Return the folder in the user's cache that holds a project's workspaces."""
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:10]
    return user_cache().resolve() / f"{root.name[:40]}-{digest}"


class Pool:
    """One plan's workspaces. The lock on its run keeps every other process out of them."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.folder = folder
        self._project = project
        self._idle: list[Workspace] = []
        self._count = 0
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Workspace]:
        with self._lock:
            if not self._idle:
                self._count += 1
                self._idle.append(Workspace(self._project, self.folder / str(self._count)))
            workspace = self._idle.pop()
        try:
            yield workspace
        except BaseException:
            workspace.tidy = False  # not even an empty folder of a failed attempt stays
            raise
        finally:
            with self._lock:
                self._idle.append(workspace)
