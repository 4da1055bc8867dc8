"""Notices a workspace's new empty folders, which no `git status` shows."""

import os
from collections.abc import Collection
from pathlib import Path


class EmptyFolders:
    """Lists again only the folders whose time has changed, as `git clean` would list them all."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._times: dict[str, int] = {}

    def any_new(self, ignored: Collection[str]) -> bool:
        """Whether a folder outside the ignored ones has come to be empty since the last call."""
        skipped = {f"{self._root}/{item.rstrip('/')}" for item in (".git", *ignored)}
        stack, found = list(self._times or [self._root]), False
        while stack:
            folder = stack.pop()
            try:
                if (changed := os.lstat(folder).st_mtime_ns) == self._times.get(folder):
                    continue
                entries = list(os.scandir(folder))
            except OSError:
                self._times.pop(folder, None)
                continue
            self._times[folder], found = changed, found or not entries
            inner = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
            stack += [path for path in inner if path not in self._times and path not in skipped]
        return found
