"""Finds the caches and ignored files that `touches` names. No others are part of a change."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import cache
from pathlib import Path

from planwave.graph.regex import regex
from planwave.graph.touches import Pattern, TouchIndex
from planwave.system.places import STATE_FOLDER
from planwave.workspace.git import Git, nul_joined

CACHES = (
    *("__pycache__", "*.pyc", "*.egg-info", ".venv", ".tox", ".nox", ".coverage"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"),
    *("node_modules", ".eslintcache", ".next", ".parcel-cache", ".turbo", "*.tsbuildinfo"),
    *(".gradle", ".DS_Store", ".cc-writes", STATE_FOLDER, ".planwave.tmp"),
)
_CACHE = regex("|".join(map(translate, CACHES)))


def is_cache(path: str) -> bool:
    return any(map(_CACHE.match, path.split("/")))


def is_under(path: str, ignored: Iterable[str]) -> bool:
    """Whether `ignored` holds the path or a folder above it. Folders end in `/`, as git prints."""
    return any(path == item or (item.endswith("/") and path.startswith(item)) for item in ignored)


def names(pattern: Pattern, path: str) -> bool:
    """Whether the pattern covers the path and, for a cache, names it, as `src/**` does not."""
    return pattern.covers(path) and (not is_cache(path) or is_cache("/".join(pattern.segments)))


def named_files(git: Git, ignored: Iterable[str], touches: TouchIndex) -> Iterator[str]:
    """Yield the ignored files that `touches` names, directly or by their ignored folder."""

    @cache
    def is_ignored(folder: str) -> bool:
        asked = nul_joined([f"./{folder}/"])
        return (
            git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked).returncode == 0
        )

    for item in ignored:
        parts = tuple(item.rstrip("/").split("/"))
        if parts[0] == STATE_FOLDER:
            continue
        for pattern, _ in touches.near(parts):
            depth = len(pattern.prefix)
            named = (
                depth >= len(parts)
                or (pattern.files_only and not item.endswith("/"))
                or not set(parts[depth:]).isdisjoint(pattern.segments[depth:])
                # Git lists an ignored folder file by file once some of it is in the index.
                or (depth > 0 and not is_cache(item) and is_ignored("/".join(pattern.prefix)))
            )
            if named:
                top = "/".join(pattern.prefix if depth >= len(parts) else parts)
                yield from (path for path in files_at(git.folder, top) if names(pattern, path))


def files_at(root: Path, top: str) -> Iterator[str]:
    """Yield the files and symbolic links at or below a path."""
    stack = [top]
    while stack:
        path = stack.pop()
        full = os.path.join(root, path)
        if os.path.islink(full) or os.path.isfile(full):
            yield path
        elif os.path.isdir(full):
            stack += [f"{path}/{name}" for name in os.listdir(full) if name != ".git"]
