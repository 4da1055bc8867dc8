"""Clears a workspace of ignored files, except for installed dependencies and known caches.

Ignored files never land, so a check that leaned on one would pass here and fail in the user's tree.
"""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from planwave.workspace.files import remove_tree
from planwave.workspace.ignored import is_cache

_PACKAGE_MARKERS = (
    *("pyvenv.cfg", "conda-meta", "autoload.php"),
    *("modules.txt", "Manifest.lock", "package_config.json"),
)
_MARKERS = (*_PACKAGE_MARKERS, "CACHEDIR.TAG", ".rustc_info.json")
"""Files by which package managers and compilers mark a folder of theirs, whatever its name."""
_NODE_CACHES = (".cache", ".tmp", ".vite", ".astro", ".DS_Store")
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


def packages_above(root: Path, path: str) -> str:
    """Return the folder of installed packages that is this path or holds it, or else ""."""
    for folder in accumulate(path.rstrip("/").split("/"), os.path.join):
        marked = (os.path.exists(f"{root}/{folder}/{each}") for each in _PACKAGE_MARKERS)
        if os.path.basename(folder) == "node_modules" or any(marked):
            return folder
    return ""


def is_by_product(path: str) -> bool:
    """Whether merely running installed programs writes this path."""
    above, _, name = path.rpartition("/")
    if name.startswith(".") and above.endswith("node_modules"):
        return name.startswith(_NODE_CACHES)
    return name in ("__pycache__", ".DS_Store")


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
    """The ignored files and the packages that the setup command has made in one workspace."""

    def __init__(self, root: Path, record: Path) -> None:
        self._root = root
        self._record = record
        self._watched = record.with_name("packages.json")
        self.files: Stamps = {}

    def remember(
        self, ignored: Iterable[str], spared: Callable[[str], bool], *, save: bool
    ) -> None:
        """Take all that is there for setup's. With `save`, it also stays for later attempts."""
        self.files = dict(passing_files(self._root, ignored, spared))
        if save:
            self._record.write_text(json.dumps(self.files))

    def watch_packages(self, ignored: Iterable[str]) -> None:
        """Have the next `remove_others` remove the folders of packages that change from now on."""
        found = self._packages(ignored)
        self._watched.write_text(json.dumps({top: self._digest(found[top]) for top in found}))

    def stamp(self, ignored: Iterable[str]) -> str:
        """Return a value that changes with any of the installed packages."""
        return self._digest(path for paths in self._packages(ignored).values() for path in paths)

    def load(self) -> None:
        """Go back to what was saved, forgetting what setup made from an attempt's own work."""
        self.files = {}
        with suppress(OSError, ValueError):
            self.files = json.loads(self._record.read_text())

    def remove_others(
        self, ignored: Sequence[str], spared: Callable[[str], bool]
    ) -> tuple[list[str], bool]:
        """Remove what setup did not make. Return those files, and whether setup's are intact.

        If one of setup's was changed, they all go, or a stamp file could make setup skip its work.
        """
        changed = self._remove_changed_packages(ignored, spared)
        found = dict(passing_files(self._root, ignored, spared))
        others = [path for path in found if path not in self.files]
        if not (intact := not changed and self.files.items() <= found.items()):
            self.files = {}
        for path in reversed([*found] if not intact else others):
            if found[path] != _FOLDER:
                with suppress(FileNotFoundError):
                    _remove(self._root / path)
            else:
                with suppress(OSError):  # it holds something that lasts
                    (self._root / path).rmdir()
        self._watched.unlink(missing_ok=True)
        files = sorted(path for path in others if found[path] != _FOLDER)
        return [*(f"the changes in {top}" for top in changed), *files], intact

    def _remove_changed_packages(
        self, ignored: Iterable[str], spared: Callable[[str], bool]
    ) -> list[str]:
        try:
            before = json.loads(self._watched.read_text())
        except (OSError, ValueError):
            return []
        now = self._packages(ignored)
        watched = (top for top in before if not spared(f"{top}/*"))
        changed = [top for top in watched if before[top] != self._digest(now.get(top, ()))]
        for path in (path for top in changed for path in now.get(top, ())):
            remove_tree(self._root / path)
        return changed

    def _packages(self, ignored: Iterable[str]) -> dict[str, list[str]]:
        """Return each folder of packages with its ignored paths. Git may track others in it."""
        found: dict[str, list[str]] = {}
        for item in ignored:
            if top := packages_above(self._root, item):
                found.setdefault(top, []).append(item.rstrip("/"))
        return found

    def _digest(self, tops: Iterable[str]) -> str:
        return digest(self._root / top for top in tops)


def digest(tops: Iterable[Path]) -> str:
    """Return a hash of the names, sizes and times of the files at or below these paths."""
    stack, stamps = list(map(str, tops)), []
    while stack:
        if is_by_product(path := stack.pop()):
            continue
        with suppress(OSError):
            if stat.S_ISDIR((info := os.lstat(path)).st_mode):
                stack += [f"{path}/{name}" for name in os.listdir(path)]
            else:
                stamps.append(f"{path} {info.st_size} {info.st_mtime_ns}")
    return hashlib.sha256(os.fsencode("\n".join(sorted(stamps)))).hexdigest()


def _remove(path: Path) -> None:
    try:
        path.unlink()
    except PermissionError:  # a package manager left its folder read-only
        path.parent.chmod(0o700)
        path.unlink()
