"""A private checkout for the user's commit hooks, which holds one commit and nothing unfinished.

Hooks stash, rewrite and stage whatever they find. Here they find the user's settings, branch name
and a copy of the installed tools, but their stash, index and files are their own.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from planwave.core.values import Change, combined
from planwave.graph.touches import TouchIndex
from planwave.workspace.checkout import Snapshot
from planwave.workspace.environment import as_if_at, editable_folders
from planwave.workspace.git import Git, nul_split
from planwave.workspace.ignored import files_at
from planwave.workspace.includes import copy_in, included_files, is_agents_own
from planwave.workspace.project import Project
from planwave.workspace.tools import copy_tools, installed_tools
from planwave.workspace.workspace import Workspace

BEFORE = ("pre-commit", "prepare-commit-msg", "commit-msg")
AFTER = "post-commit"
_SETTINGS = (".pre-commit-config.y*ml", "*lefthook*.*ml", ".lintstagedrc*", ".overcommit.yml")
"""Hook managers' files, without which they fail. They are copied in even if not committed."""
_OTHER_SETTINGS = ("package.json", "pyproject.toml", "*.config.*", ".*rc", ".*rc.*")
"""Files in which hooks and the tools that they run often have their settings."""


class Hooks:
    """The user's hooks."""

    def __init__(self, project: Project) -> None:
        self._project = project
        repository = project.repository
        given = os.path.expanduser(repository.config.get("core.hookspath", ""))
        usual = (repository.common_dir or project.root) / "hooks"
        self._folder = Path(os.path.normpath(project.root / given)) if given else usual
        self._place = self._folder
        """Where they lie in a checkout. A script often finds the project from its own path."""
        if self._folder == usual:
            self._place = Path(".git/hooks")
        elif self._folder.is_relative_to(project.root):
            self._place = self._folder.relative_to(project.root)

    def exist(self, names: Sequence[str]) -> bool:
        # Newer versions of git also take hooks from the settings.
        config = self._project.repository.config
        configured = (value for key, value in config.items() if re.fullmatch(r"hook\..*event", key))
        return any(os.access(self._folder / name, os.X_OK) for name in names) or any(
            each in names for each in configured
        )

    def program(self, workspace: Workspace, name: str) -> Path:
        return workspace.path / self._place / name

    def variables(self, workspace: Workspace) -> dict[str, str]:
        return as_if_at(self._project.root, workspace.path, self._editable)

    @cached_property
    def _editable(self) -> list[Path]:
        return editable_folders(self._project.root)

    def check_out(
        self,
        workspace: Workspace,
        branch: str,
        head: str,
        staged: Sequence[Change],
        users: Snapshot,
    ) -> None:
        """Make a workspace a checkout of `head` with these changes staged, and the hooks in it.

        Of the user's ignored files, it gets only tools and what `.worktreeinclude` lists.
        """
        project, objects = self._project, self._project.objects
        tree = objects.git.line("rev-parse", f"{head}^{{tree}}") if head else objects.tree({})
        tools = installed_tools(project.root, users.ignored)
        included = [e for e in included_files(project, users, ())[0] if not is_agents_own(e)]
        files = project.repository.git_dir_files(objects.folder, None)
        # The user's own rule for one of these may not be committed.
        copied = sorted({*tools, *included})
        rules = "".join("\n/" + re.sub(r"([][*?\\ ])", r"\\\1", each) for each in copied)
        files["info/exclude"] = files.get("info/exclude", b"") + os.fsencode(f"{rules}\n")
        workspace.use_excludes(files["info/exclude"])
        workspace.reset(
            Snapshot(tree, head or None), TouchIndex(), staged, set(copied).__contains__
        )
        files["packed-refs"] = project.refs(head or None)
        files["HEAD"] = os.fsencode(f"ref: refs/heads/{branch}\n" if branch else f"{head}\n")
        if branch and head:
            files[f"refs/heads/{branch}"] = f"{head}\n".encode()
        workspace.give_repository(files)
        workspace.tidy = False
        if "core.hookspath" in project.repository.config:
            Git(workspace.path).run("config", "core.hooksPath", str(self._place))
        self._copy_hooks(workspace.path)
        for source in (path for name in _SETTINGS for path in project.root.glob(name)):
            if source.is_file() and not os.path.lexists(target := workspace.path / source.name):
                shutil.copy2(source, target)
        copy_tools(project.root, workspace.path, tools)
        for path in included:
            copy_in(project.root, workspace.path, path)

    def unseen_settings(self, head: str, users: Snapshot, staged: Sequence[Change]) -> list[str]:
        """Return the likely settings of hooks with edits that a checkout of `head` lacks."""
        objects, own = self._project.objects, {change.path for change in staged}

        def is_unseen(change: Change) -> bool:
            copied_if_new = (*_SETTINGS, ".husky/*") if change.old else ()
            return any(map(PurePosixPath(change.path).match, (*_OTHER_SETTINGS, *copied_if_new)))

        edits = objects.diff(head or objects.tree({}), users.tree)
        return [change.path for change in edits if change.path not in own and is_unseen(change)]

    def hold_back_last(self, workspace: Workspace) -> None:
        """Keep `post-commit` from running in a checkout, since it may publish the commit."""
        if not os.access(self.program(workspace, AFTER), os.X_OK):
            return
        (folder := workspace.path / ".git/early-hooks").mkdir()
        for name in BEFORE:
            if os.access(hook := self.program(workspace, name), os.X_OK):
                (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n')
                (folder / name).chmod(0o755)
        Git(workspace.path).run("config", "core.hooksPath", str(folder))

    def rewritten(self, workspace: Workspace, staged: Sequence[Change]) -> list[Change]:
        """Return what has changed since the checkout. A new file counts only if it is staged."""
        undone = [c.undone() for c in staged]
        found = combined(undone, workspace.changes(TouchIndex())[0])
        if all(change.old for change in found):
            return found
        index = set(nul_split(Git(workspace.path).run("ls-files", "-z")))
        return [change for change in found if change.old or change.path in index]

    def _copy_hooks(self, checkout: Path) -> None:
        if self._place.is_absolute():
            return
        # husky's hooks in `.husky/_` call the scripts one folder up.
        up = self._place.name == "_"
        source, place = (e.parent if up else e for e in (self._folder, self._place))
        for name in files_at(source, "."):
            file, target = source / name, checkout / place / name
            if os.path.lexists(target) or not file.is_file():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            real = Path(os.path.realpath(file))
            inside = file.is_symlink() and real.is_relative_to(self._project.root)
            if inside and (own := checkout / real.relative_to(self._project.root)).is_file():
                target.symlink_to(own)
            elif file.is_symlink() and not inside:
                target.symlink_to(real)
            else:
                shutil.copy2(file, target)
