"""Clears a workspace of ignored files, except for installed dependencies and known caches.

Ignored files never land, so a check that leaned on one would pass here and fail in the user's tree.
"""

import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from planwave.workspace.ignored import is_cache

_MARKERS = (
    *("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", ".rustc_info.json"),
    *("autoload.php", "modules.txt", "Manifest.lock", "package_config.json"),
)
"""Files by which package managers and compilers mark a folder of theirs, whatever its name."""
_FOLDER = [0]

Stamps = dict[str, list[int]]


def is_lasting(root: Path, path: str) -> bool:
    """Whether a path is itself a known cache or a folder of installed dependencies."""
    folder, name = os.path.split(path)
    if name == "node_modules" and folder:  # anywhere else, it is a test's fixture
        return (root / folder / "package.json").exists()
    if is_cache(name):
        return True
    full = root / path
    return full.is_dir() and any(os.path.exists(full / each) for each in _MARKERS)


def passing_files(
    root: Path, tops: Iterable[str], spared: Callable[[str], bool]
) -> Iterator[tuple[str, list[int]]]:
    """Yield each path at or below these that is not lasting or spared, with a stamp of it."""
    stack = [top.rstrip("/") for top in tops]
    while stack:
        path = stack.pop()
        with suppress(OSError):
            if spared(path) or is_lasting(root, path):
                continue
            info = os.lstat(root / path)
            if stat.S_ISDIR(info.st_mode):
                yield path, _FOLDER
                stack += [f"{path}/{name}" for name in os.listdir(root / path)]
            else:
                yield path, [info.st_mode, info.st_size, info.st_mtime_ns]


class Installed:
    """The ignored files that the setup command has made in one workspace."""

    def __init__(self, root: Path, record: Path) -> None:
        self._root = root
        self._record = record
        self.files: Stamps = {}

    def remember(
        self, ignored: Iterable[str], spared: Callable[[str], bool], *, save: bool
    ) -> None:
        """Take all that is there for setup's. With `save`, it also stays for later attempts."""
        self.files = dict(passing_files(self._root, ignored, spared))
        if save:
            self._record.write_text(json.dumps(self.files))

    def load(self) -> None:
        """Go back to what was saved, forgetting what setup made from an attempt's own work."""
        self.files = {}
        with suppress(OSError, ValueError):
            self.files = json.loads(self._record.read_text())

    def remove_others(
        self, ignored: Iterable[str], spared: Callable[[str], bool]
    ) -> tuple[list[str], bool]:
        """Remove what setup did not make. Return those files, and whether setup's are intact.

        If one of setup's was changed, they all go, or a stamp file could make setup skip its work.
        """
        found = dict(passing_files(self._root, ignored, spared))
        others = [path for path in found if path not in self.files]
        if not (intact := self.files.items() <= found.items()):
            self.files = {}
        for path in reversed([*found] if not intact else others):
            if found[path] != _FOLDER:
                with suppress(FileNotFoundError):
                    _remove(self._root / path)
            else:
                with suppress(OSError):  # it holds something that lasts
                    (self._root / path).rmdir()
        return sorted(path for path in others if found[path] != _FOLDER), intact


def _remove(path: Path) -> None:
    try:
        path.unlink()
    except PermissionError:  # a package manager left its folder read-only
        path.parent.chmod(0o700)
        path.unlink()
