"""Keeps a checkout's own copy of the tools that are installed in the user's project.

Through a link, a program would reach the user's unfinished source and change their environment.
Only what differs is copied again.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from planwave.graph.regex import regex
from planwave.workspace.files import real_parent, remove_tree
from planwave.workspace.installed import is_by_product, packages_above

_USUAL_PLACES = (
    *("bin", ".bin", "bin/*", "tools", ".tools", "vendor", "vendor/bundle", ".bundle"),
    *(".yarn", ".yarn/*", ".pnp.*", ".direnv", ".pixi", ".pixi/*"),
)
"""Where projects keep tools that no package manager marks as its own."""
_NAMES_ITS_PLACE = regex(
    r".*(?:/\.?bin/[^/]+|/__editable__[^/]*|/_editable[^/]*|\.pth|\.egg-link|/direct_url\.json)"
)
"""The files into which installers write the path of the project or of the environment."""
_LIBRARY = regex(r".*\.(?:so(?:\.\d+)*|dylib|node|a)")
_LARGE = 1 << 20


def installed_tools(root: Path, ignored: Iterable[str]) -> list[str]:
    """Return those of the ignored paths that hold installed packages or programs."""
    paths = (item.rstrip("/") for item in ignored if not is_by_product(item.rstrip("/")))
    return [
        path
        for path in paths
        if packages_above(root, path) or any(map(PurePosixPath(path).match, _USUAL_PLACES))
    ]


def copy_tools(root: Path, checkout: Path, paths: Iterable[str]) -> None:
    for path in paths:
        source, target = root / path, checkout / path
        if real_parent(target) != target.parent or not source.exists():
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        moves = {str(root): str(checkout)}
        # An environment that the project only links to is copied too.
        if source.is_symlink() and not source.resolve().is_relative_to(root):
            source = source.resolve()
            moves[str(source)] = str(target)
        _Copier(moves).update(str(source), str(target))


class _Copier:
    def __init__(self, moves: dict[str, str]) -> None:
        """`moves` gives the copy's folder for each of the user's that a file or link may name."""
        self._moves = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
        names = b"|".join(map(re.escape, sorted(self._moves, key=len, reverse=True)))
        self._named = re.compile(rb"(?:(?<![\w./-])|(?<=file://))(?:%s)(?![\w.-])" % names)

    def update(self, source: str, target: str) -> None:
        """Make the target a copy of the source, unless its time shows that it is one."""
        try:
            wanted = os.lstat(source)
        except FileNotFoundError:  # the user is installing something
            return
        try:
            found = os.lstat(target)
        except FileNotFoundError:
            found = None
        if stat.S_ISDIR(wanted.st_mode):
            self._update_folder(source, target, found)
        elif not found or _version(found) != _version(wanted):
            if found:
                remove_tree(Path(target))
            with suppress(FileNotFoundError, PermissionError):
                self._copy(source, target, wanted)

    def _update_folder(self, source: str, target: str, found: os.stat_result | None) -> None:
        if not (found and stat.S_ISDIR(found.st_mode)):
            remove_tree(Path(target))
            os.mkdir(target)
        names: list[str] = []
        with suppress(FileNotFoundError, PermissionError):
            names = os.listdir(source)
        for name in set(os.listdir(target)).difference(names):
            if not is_by_product(f"{target}/{name}"):
                remove_tree(Path(target, name))
        for name in names:
            if not is_by_product(path := f"{source}/{name}"):
                self.update(path, f"{target}/{name}")

    def _copy(self, source: str, target: str, info: os.stat_result) -> None:
        if stat.S_ISLNK(info.st_mode):
            os.symlink(self._link(source), target)
        elif not stat.S_ISREG(info.st_mode) or self._share(source, target, info):
            return
        else:
            shutil.copyfile(source, target)
            if info.st_size <= _LARGE and _NAMES_ITS_PLACE.fullmatch(source):
                text = Path(target).read_bytes()
                Path(target).write_bytes(text if b"\0" in text else self._moved(text))
            os.chmod(target, stat.S_IMODE(info.st_mode))
        # Last, so that a copy that was cut short does not look finished.
        os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns), follow_symlinks=False)

    def _share(self, source: str, target: str, info: os.stat_result) -> bool:
        """Hard-link a large library. Installers replace those, and never write into them."""
        if info.st_size > _LARGE and _LIBRARY.fullmatch(source):
            with suppress(OSError):
                os.link(source, target)
                return True
        return False

    def _link(self, source: str) -> bytes:
        """Return where a link's copy points: into the checkout, if it points into the project."""
        link = os.path.join(os.path.dirname(source), os.readlink(source))
        place = os.fsencode(os.path.normpath(link))
        return self._moved(place) if self._named.match(place) else place

    def _moved(self, text: bytes) -> bytes:
        return self._named.sub(lambda match: self._moves[match[0]], text)


def _version(info: os.stat_result) -> tuple[int, int]:
    """The size is no part of it, as it changes with the paths in a file."""
    return info.st_mode, info.st_mtime_ns
