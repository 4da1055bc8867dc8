"""Copies the ignored files that `.worktreeinclude` lists, such as `.env`, into a workspace."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from planwave.system.places import STATE_FOLDER
from planwave.workspace.checkout import Snapshot
from planwave.workspace.files import real_parent, remove_tree
from planwave.workspace.git import nul_split
from planwave.workspace.ignored import files_at, is_under
from planwave.workspace.project import Project

INCLUDE_FILE = ".worktreeinclude"


def copy_included(project: Project, snapshot: Snapshot, workspace: Path) -> list[str]:
    """Copy the listed files. Skip and return virtualenvs, which would import the user's tree."""
    root = project.root
    if not (root / INCLUDE_FILE).is_file():
        return []
    listing = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    items = nul_split(project.objects.git.run(*listing))
    environments = [p.removesuffix("pyvenv.cfg") for p in items if p.endswith("/pyvenv.cfg")]
    left_out = [f"{STATE_FOLDER}/", *environments]
    for item in items:
        if is_under(item, snapshot.ignored) and not is_under(item, left_out):
            for path in files_at(root, item.rstrip("/")):
                _copy(root, workspace, path)
    return environments


def copy_ignored(root: Path, snapshot: Snapshot, workspace: Path, paths: Sequence[str]) -> None:
    """Copy those of these paths that git ignores, and so no snapshot holds."""
    for item in paths:
        ignored = item in snapshot.ignored or is_under(f"{item}/", snapshot.ignored)
        for path in files_at(root, item) if ignored else ():
            _copy(root, workspace, path)


def _copy(root: Path, workspace: Path, path: str) -> None:
    source, target = root / path, workspace / path
    if not real_parent(target).is_relative_to(workspace):
        return  # an earlier attempt left a link here, and nothing is written through it
    if source.is_symlink():
        link = Path(os.readlink(source))
        remove_tree(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(workspace / link.relative_to(root) if link.is_relative_to(root) else link)
    elif target.is_symlink() or not target.is_file() or _version(source) != _version(target):
        remove_tree(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)


def _version(path: Path) -> tuple[int, int]:
    info = path.stat()
    return info.st_size, info.st_mtime_ns
