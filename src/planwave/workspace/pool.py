"""Lends out private workspaces, and keeps them so that installed dependencies survive."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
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

    def __init__(self, project: Project, folder: Path, spare: int = 0) -> None:
        """Up to `spare` further workspaces are set aside for sessions that may be resumed."""
        self.folder = folder
        self._project, self._spare = project, spare
        self._made: dict[Path, Workspace] = {}
        self._idle: list[Path] = []
        self._reserved: list[Path] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, wanted: str = "") -> Iterator[Workspace]:
        """Lend a workspace: the one whose files are in the folder `wanted`, if that is free."""
        with self._lock:
            slot = self._free_slot(Path(wanted).parent)
            self._idle = [each for each in self._idle if each != slot]
            self._reserved = [each for each in self._reserved if each != slot]
            workspace = self._made[slot] = self._made.get(slot) or Workspace(self._project, slot)
        try:
            yield workspace
        except BaseException:
            workspace.tidy = False  # not even an empty folder of a failed attempt stays
            raise
        finally:
            with self._lock:
                self._idle.append(slot)

    def reserve(self, folder: str) -> None:
        """Lend the workspace with its files in this folder only to one who asks for it."""
        with self._lock:
            slots = dict.fromkeys([*self._reserved, Path(folder).parent])
            self._reserved = list(slots)[max(0, len(slots) - self._spare) :]

    def _free_slot(self, wanted: Path) -> Path:
        is_own = wanted.parent == self.folder and wanted.name.isdigit()
        if is_own and (wanted in self._idle or wanted not in self._made):
            return wanted
        new = (slot for n in count(1) if (slot := self.folder / str(n)) not in self._made)
        return next(e for e in chain(reversed(self._idle), new) if e not in self._reserved)
