"""Merges two versions of one file, in the way that the project's merge attributes ask for."""

import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from planwave.core.values import Entry
from planwave.graph.touches import covers
from planwave.system.timeouts import run_within
from planwave.workspace.additions import with_additions
from planwave.workspace.git import nul_joined, nul_split, plain_environment
from planwave.workspace.objects import SYMLINK, Objects

_DRIVER_SECONDS = 600


def merge(
    objects: Objects,
    path: str,
    base: Entry | None,
    ours: Entry | None,
    theirs: Entry | None,
    *,
    exact: bool = False,
) -> Entry | None:
    """Merge both sides' edits of one file, or return None if they conflict.

    With `exact`, the result is ours with just their edits, so no driver or union settles anything.
    """
    if ours is None or theirs is None:
        return None
    if ours in (base, theirs) or theirs == base:
        return ours if theirs == base else theirs
    modes = {entry.mode for entry in (base, ours, theirs) if entry}
    if SYMLINK in modes or (base is None and len(modes) > 1):
        return None
    mode = theirs.mode if base and ours.mode == base.mode else ours.mode
    if ours.oid in (base and base.oid, theirs.oid):
        return Entry(mode, theirs.oid)
    if base and theirs.oid == base.oid:
        return Entry(mode, ours.oid)
    content = _Versions(objects, path, base, ours, theirs).merged(exact=exact)
    return None if content is None else Entry(mode, objects.write("blob", content))


def merge_kinds(objects: Objects, paths: Sequence[str]) -> dict[str, str]:
    """Return how git would merge each path: `text`, `binary`, `union` or a driver's name."""
    asked = nul_joined(paths)
    words = nul_split(objects.git.run("check-attr", "-z", "--stdin", "merge", stdin=asked))
    default = objects.config.get("merge.default", "text")
    named = {"set": "text", "unset": "binary", "unspecified": default}
    return {path: named.get(e, e) for path, e in zip(words[::3], words[2::3], strict=True)}


def driver_of(objects: Objects, kind: str) -> str:
    return objects.config.get(f"merge.{kind}.driver", "")


class _Versions:
    def __init__(
        self, objects: Objects, path: str, base: Entry | None, ours: Entry, theirs: Entry
    ) -> None:
        self._objects, self._path = objects, path
        self._base = objects.read(base) if base else None
        self._ours, self._theirs = objects.read(ours), objects.read(theirs)

    def merged(self, *, exact: bool) -> bytes | None:
        kind = merge_kinds(self._objects, [self._path])[self._path]
        driver = driver_of(self._objects, kind)
        if kind == "binary" and not driver:
            return None
        special = bool(driver) or kind == "union"
        merged = None
        if special or covers(self._objects.always_allow, self._path):
            versions = (self._base, self._ours, self._theirs)
            merged = with_additions(self._objects, *versions, join=not (exact or special))
        if merged is None:
            merged = self._by_git()
        # A union or a driver would add again what has landed already.
        if exact or not special or merged == self._ours:
            return merged
        return self._by_driver(driver) if driver else self._by_git("--union")

    def _by_git(self, *options: str) -> bytes | None:
        with self._objects.scratch() as folder:
            files = self._written_to(folder)
            done = self._objects.git.attempt("merge-file", "--quiet", *options, *map(str, files))
            return None if done.returncode else files[0].read_bytes()

    def _by_driver(self, driver: str) -> bytes | None:
        """Run the user's command as git does: at the root, with the result left in our file."""
        # Not in the project, whose path may have a space: a driver often quotes `"%A"` itself.
        with tempfile.TemporaryDirectory() as folder:
            files = self._written_to(Path(folder))
            values = dict(zip("AOB", map(str, files), strict=True))
            values |= {"P": self._path, "L": "7", "S": "base", "X": "ours", "Y": "theirs", "%": "%"}
            command = re.sub("%([AOBPLSXY%])", lambda e: shlex.quote(values[e[1]]), driver)
            with suppress(subprocess.TimeoutExpired, FileNotFoundError):
                done = run_within(
                    _DRIVER_SECONDS,
                    ["/bin/sh", "-c", command],
                    cwd=self._objects.git.folder,
                    env=plain_environment(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                return None if done.returncode else files[0].read_bytes()
        return None

    def _written_to(self, folder: Path) -> list[Path]:
        contents = {"ours": self._ours, "base": self._base or b"", "theirs": self._theirs}
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        return [folder / name for name in contents]
