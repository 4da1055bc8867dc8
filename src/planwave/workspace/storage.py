"""Keeps the objects of every change for good, and drops those of snapshots that are over.

A run writes into an object folder of its own, which also borrows from the user's repository. Each
change's files are copied from there into the project's lasting folder, so that they outlive both.
"""

import glob
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from planwave.core.values import Change
from planwave.system import disk
from planwave.workspace.git import GitError
from planwave.workspace.objects import Objects, blobs_of

_PRUNE_EVERY = 16
_CLOCK_SLACK = 0.05
"""A file's time comes from a coarser clock than `time.time()`."""


def keep(objects: Objects, lasting: Path, changes: Iterable[Change]) -> None:
    """Put both versions of each changed file into the lasting folder, and flush them."""
    borrowed, linked = [], []
    for oid in blobs_of(changes):
        if not os.path.exists(f"{lasting}/{oid[:2]}/{oid[2:]}"):
            target = lasting / oid[:2] / oid[2:]
            target.parent.mkdir(exist_ok=True)
            try:
                os.link(objects.folder / oid[:2] / oid[2:], target)
                linked += [target, target.parent]
            except OSError:
                borrowed.append(oid)
    disk.flush(linked)
    if borrowed:
        own = objects.git.using(GIT_OBJECT_DIRECTORY=lasting)
        try:
            objects.copy(borrowed, own)
        except GitError:  # the user has pruned some of them already
            objects.copy(set(borrowed) - objects.missing(borrowed), own)


class Pruner:
    """Deletes a run's loose objects once no step can still be working from them."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._snapshots = objects.snapshots
        self._users: list[float] = []
        self._lock = threading.Lock()

    @contextmanager
    def sparing(self) -> Iterator[None]:
        """Spare the latest snapshot, and every object written from now on, until the block ends."""
        with self._lock:
            self._users.append(began := time.time())
        try:
            yield
        finally:
            with self._lock:
                self._users.remove(began)
                self._prune(min(self._users, default=time.time()))

    def _prune(self, needed_since: float) -> None:
        # The last snapshot before that moment may have been under way, so take the one before.
        over = sum(began < needed_since for began, _ in list(self._snapshots)) - 2
        if over < _PRUNE_EVERY:
            return
        for _ in range(over):
            self._snapshots.popleft()
        # All that a later snapshot holds is in this one, or was written after this one began.
        began, tree = self._snapshots[0]
        with suppress(GitError, OSError):
            listing = self._objects.git.line("rev-list", "--objects", "--no-object-names", tree)
            needed = set(listing.split())
            folder = self._objects.folder
            for name in glob.iglob("??/*", root_dir=folder):
                if name.replace("/", "") not in needed and _is_older(folder / name, began):
                    (folder / name).unlink()


def _is_older(path: Path, moment: float) -> bool:
    written = path.stat().st_mtime
    return written + (_CLOCK_SLACK if written % 1 else 2) < moment  # some disks keep only seconds
