"""A project's folders, as the readers of manifests see them."""

import json
import os
import posixpath
import shlex
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from planwave.graph.problems import unreadable
from planwave.system import disk
from planwave.workspace.git import Git, nul_split
from planwave.workspace.ignored import is_cache

NO_PART = frozenset(
    [
        *("doc", "docs", "website", "example", "examples", "sample", "samples", "demo", "demos"),
        *("test", "tests", "testdata", "fixtures", "e2e", "bench", "benches", "benchmark"),
        *("benchmarks", "fuzz", "playground", "template", "templates", "vendor", "third_party"),
    ]
)
"""Folders whose manifests belong to something other than the product."""
_WALK_DEPTH = 5
"""Outside git, the folder may be anything, such as the user's home."""


class Part(NamedTuple):
    """What a manifest says of its folder. The commands run in that folder, and may be empty."""

    manifest: str
    setup: str
    gate: str
    has_members: bool = False
    """Whether it is a workspace, whose commands also serve the folders below it."""
    apart: tuple["Folder", ...] = ()
    """The projects below it that its commands leave out."""


class Folder(NamedTuple):
    root: Path
    path: str
    """From the root, for which it is empty."""
    files: frozenset[str]
    """The paths of all files below it, from the folder itself."""

    def matching(self, *patterns: str) -> list[str]:
        """Return the files that match. A `*` also matches a slash."""
        return sorted(f for f in self.files if any(fnmatchcase(f, each) for each in patterns))

    def children(self) -> Iterator["Folder"]:
        """Yield the folders directly in this one that may hold a part of the product."""
        below: dict[str, set[str]] = {}
        for name, _, rest in (file.partition("/") for file in self.files):
            if rest and name.lower() not in NO_PART and not name.startswith((".", "_")):
                below.setdefault(name, set()).add(rest)
        for name in sorted(below):
            yield Folder(self.root, posixpath.join(self.path, name), frozenset(below[name]))

    def projects(self, *manifests: str, depth: int = 3) -> Iterator["Folder"]:
        """Yield the folders below this one that have one of these manifests."""
        for child in self.children() if depth else ():
            if child.files.intersection(manifests):
                yield child
            yield from child.projects(*manifests, depth=depth - 1)

    def way_to(self, inner: "Folder") -> str:
        return inner.path.removeprefix(self.path).lstrip("/")

    def text(self, name: str) -> str:
        """Return a file's text, or nothing if it is absent."""
        if name not in self.files:
            return ""
        data = disk.read_bytes(self.root / self.path / name)
        # PowerShell saves the output of `pip freeze` as UTF-16.
        encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        return data.decode(encoding, errors="replace")

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, "JSON", json.loads)

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, "TOML", tomllib.loads)

    def _parsed(self, name: str, language: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(text)) if (text := self.text(name)) else {}
        except (ValueError, RecursionError) as error:
            file = disk.shown(self.root / self.path / name)
            fix = "mend it, or set `setup` and `verify` in planwave.toml yourself"
            raise unreadable(file, f"not valid {language}: {error}", fix) from None


def table(value: object, *keys: str) -> dict[str, Any]:
    """Return the table at these keys of a manifest, or an empty one if anything else is there."""
    if not isinstance(value, dict):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def strings(value: object) -> list[str]:
    """Return the strings of a manifest's value, however deep they lie in lists and tables."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [string for each in inner for string in strings(each)]
    return [value] if isinstance(value, str) else []


def is_member(path: str, patterns: list[str]) -> bool:
    """Whether a workspace's patterns name this folder. One that begins with `!` leaves it out."""
    found = False
    for pattern in patterns:
        glob = posixpath.normpath(pattern.removeprefix("!"))
        if fnmatchcase(path, glob) and ("**" in glob or glob.count("/") == path.count("/")):
            found = not pattern.startswith("!")
    return found


def within(path: str, command: str) -> str:
    folder = f"./{path}" if path.startswith("-") else path
    return f"(cd {shlex.quote(folder)} && {command})" if path else command


def project_folder(root: Path) -> Folder:
    """Return the root with the files that a workspace would have."""
    if (root / ".git").exists():
        listing = Git(root).run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        files = [path for path in nul_split(listing) if os.path.isfile(f"{root}/{path}")]
    else:
        files = []
        for folder, inner, names in os.walk(root):
            depth = len(Path(folder).relative_to(root).parts)
            inner[:] = [name for name in inner if depth < _WALK_DEPTH and not is_cache(name)]
            files += [os.path.relpath(f"{folder}/{name}", root) for name in names]
    return Folder(root, "", frozenset(path for path in files if not is_cache(path)))
