"""Finds and copies the ignored files that a workspace needs, such as `.env` or `.claude/`."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from planwave.system.places import STATE_FOLDER
from planwave.workspace.checkout import Snapshot
from planwave.workspace.files import real_parent, remove_tree
from planwave.workspace.git import nul_split
from planwave.workspace.ignored import files_at, is_under
from planwave.workspace.installed import passing_files
from planwave.workspace.project import Project

INCLUDE_FILE = ".worktreeinclude"
_AGENT_FILES = frozenset(
    (
        *(".claude", "CLAUDE.md", "CLAUDE.local.md", ".mcp.json"),
        *(".codex", ".agents", "AGENTS.md", "AGENTS.override.md"),
        *(".gemini", "GEMINI.md", ".geminiignore", ".opencode", "opencode.json", "opencode.jsonc"),
    )
)
"""The names under which agents keep a project's settings, deny rules and instructions."""


def is_agents_own(path: str) -> bool:
    return not _AGENT_FILES.isdisjoint(path.split("/"))


def included_files(
    project: Project, snapshot: Snapshot, documents: Sequence[str]
) -> tuple[set[str], list[str]]:
    """Return the ignored files to copy, and the virtualenvs that are listed but left out.

    They are the agents' own files, these documents, and what `.worktreeinclude` lists.
    """
    root, ignored = project.root, snapshot.ignored
    tops = [item for item in ignored if is_agents_own(item)]
    tops += [item for item in documents if item in ignored or is_under(f"{item}/", ignored)]
    # Claude Code keeps whole checkouts in `.claude/worktrees`.
    found = passing_files(root, tops, lambda path: ".claude/worktrees/" in f"{path}/")
    files = {path for path, _ in found if (root / path).is_symlink() or (root / path).is_file()}
    if not (root / INCLUDE_FILE).is_file():
        return files, []
    listing = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    items = nul_split(project.objects.git.run(*listing))
    environments = [p.removesuffix("pyvenv.cfg") for p in items if p.endswith("/pyvenv.cfg")]
    left_out = [f"{STATE_FOLDER}/", *environments]
    for item in items:
        if is_under(item, ignored) and not is_under(item, left_out):
            files.update(files_at(root, item.rstrip("/")))
    return files, environments


def copy_in(root: Path, workspace: Path, path: str) -> None:
    """Copy one of the user's files into a workspace, unless it is there as it is."""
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
