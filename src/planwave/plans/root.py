"""The project's root, and the file in which an agent reports."""

from pathlib import Path

TASK_FILE = "task.md"
"""Where an agent reports: in a workspace's state folder, or in an attempt's own folder."""


def project_root(start: Path) -> Path:
    """The git top level, or else the folder itself. A linked worktree's `.git` is a file."""
    start = start.resolve()
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_file() or (marker / "HEAD").exists():
            return folder
    return start
