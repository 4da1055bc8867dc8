"""Finds the project's root and the user's cache, and names planwave's own files in them."""

import os
from pathlib import Path

SETTINGS_FILE = "planwave.toml"
STATE_FOLDER = ".planwave"
TASK_FILE = "task.md"
"""The file in which an agent reports, in a workspace's state folder or in the attempt's folder."""
REFINEMENTS_SUFFIX = ".planwave.toml"
"""Follows the name of another tool's plan, in the name of the file that `refine` writes for it."""


def make_state_folder(state: Path) -> None:
    """Make sure that planwave's folder exists, and that git ignores it."""
    state.mkdir(exist_ok=True)
    if not (ignore := state / ".gitignore").exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")


def project_root(start: Path) -> Path:
    """Return the git top level, or else the folder itself. A linked worktree's `.git` is a file."""
    start = start.resolve()
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_file() or (marker / "HEAD").exists():
            return folder
    return start


def user_cache() -> Path:
    """Return planwave's folder in the user's cache. Raises RuntimeError if there is no home."""
    # `platformdirs` takes a tenth of a `planwave task` call to load.
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".cache") / "planwave"
