"""Where a task may work: inside the root, outside git's own folder, and within Autolab's scope."""

import os
from pathlib import Path
from typing import NamedTuple

from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed
from planwave.graph.touches import Pattern, patterns
from planwave.system.places import STATE_FOLDER


class Scope(NamedTuple):
    root: Path
    allowed: tuple[str, ...] | None = None
    """The allowed folders, relative to the root, where "" is the root. None means no limit."""

    def admits(self, path: str) -> bool:
        return self.allowed is None or any(
            not folder or f"{path}/".startswith(f"{folder}/") for folder in self.allowed
        )

    def describe(self) -> str:
        if self.allowed is None:
            return f"the allowed folder is {self.root}"
        return f"the allowed folders are {listed(f or '.' for f in self.allowed) or 'none'}"

    def fault(self, entry: str) -> str | None:
        """Return why a `touches` entry is refused, as words to follow the entry, or None."""
        if not entry.strip() or not _is_nameable(entry):
            return "is not a path"
        if entry.startswith(("/", "~/", "{/")) or ",/" in entry or entry[1:3] == ":/":
            return "is an absolute path"
        try:
            return next(filter(None, map(self._pattern_fault, patterns(entry))), None)
        except PlanwaveError as error:
            return str(error)

    def _pattern_fault(self, pattern: Pattern) -> str | None:
        if ".." in pattern.segments:
            return "uses `..`, which can lead outside the project root"
        real = self._resolved(pattern.prefix)
        parts = [part.lower() for part in (*real.split("/"), *pattern.segments)]
        if parts[0] == "..":
            return "leads outside the project root through a symbolic link"
        if ".git" in parts:
            return "is inside .git"
        if parts[0] == STATE_FOLDER:
            return f"is inside {STATE_FOLDER}"
        if not self.admits(real):
            return "is outside the allowed scope"
        return None

    def _resolved(self, segments: tuple[str, ...]) -> str:
        """Resolve a path's symbolic links. Most have none, which is much quicker to check first."""
        path = str(self.root)
        for segment in segments:
            path = f"{path}/{segment}"
            if not os.access(path, os.F_OK, follow_symlinks=False):
                break
            if os.path.islink(path):
                return os.path.relpath(os.path.realpath(self.root.joinpath(*segments)), self.root)
        return "/".join(segments) or "."


def _is_nameable(entry: str) -> bool:
    try:
        return b"\0" not in os.fsencode(entry)
    except UnicodeEncodeError:
        return False


def project_scope(root: Path) -> Scope:
    if not os.path.lexists(root / ".autolab"):
        return Scope(root)
    from planwave.plans.autolab import read_autolab  # slow to load

    autolab = read_autolab(root)
    return Scope(root, autolab.allowed if autolab else None)
