"""Private workspaces, kept from one attempt to the next so that installed dependencies survive.

A slot in the cache holds the workspace, whose `.git` is the agent's to do with as it likes, and
beside it a second git folder through which planwave resets and measures the same files.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from planwave.core.values import Change
from planwave.graph.touches import TouchIndex
from planwave.system.places import STATE_FOLDER, user_cache
from planwave.workspace.checkout import PRIVATE_INDEX, Checkout, Snapshot, Survey
from planwave.workspace.files import (
    forget_bytecode,
    real_parent,
    remove_empty_parents,
    remove_tree,
    renew,
)
from planwave.workspace.git import Git, GitError, nul_joined
from planwave.workspace.ignored import named_files
from planwave.workspace.objects import parse_raw_diff
from planwave.workspace.project import Project
from planwave.workspace.repository import make_git_dir


def cache_folder(root: Path) -> Path:
    """Return the folder in the user's cache that holds a project's workspaces."""
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:10]
    return user_cache().resolve() / f"{root.name[:40]}-{digest}"


class Workspace:
    def __init__(self, project: Project, slot: Path) -> None:
        self.slot = slot
        self.path = slot / "tree"
        self.tidy = False
        """Whether the index holds every change since the last reset, so the next can trust it."""
        self._project = project
        self._git_dir = slot / "git"
        self._git = Git(self.path).configured(*PRIVATE_INDEX)
        self._git = self._git.using(
            GIT_DIR=self._git_dir,
            GIT_WORK_TREE=self.path,
            GIT_OPTIONAL_LOCKS="0",  # `status` need not write an index that is about to change
            GIT_OBJECT_DIRECTORY=project.objects.folder,
        )
        self._checkout = Checkout(self._git)
        self._git_files = project.git_dir_files
        self._prepared = False
        self._ignored: list[str] = []

    @property
    def exists(self) -> bool:
        return self.path.is_dir() and not self.path.is_symlink() and self._git_dir.is_dir()

    def use_excludes(self, rules: bytes) -> None:
        """From the next reset on, ignore what another repository's `info/exclude` does."""
        if self._git_files.get("info/exclude") != rules:
            self._git_files = self._git_files | {"info/exclude": rules}
            self._prepared = self.tidy = False

    def reset(self, snapshot: Snapshot, touches: TouchIndex) -> None:
        """Make the files exactly this tree. Ignored ones stay, unless `touches` names them."""
        try:
            self._reset(snapshot, touches)
        except (GitError, OSError):
            remove_tree(self.slot)  # whatever was done to it, a new one will work
            self._reset(snapshot, touches)

    def _reset(self, snapshot: Snapshot, touches: TouchIndex) -> None:
        if new := not self.exists:
            remove_tree(self.slot)
            self.path.mkdir(parents=True)
            self._prepared, self.tidy, self._ignored = False, True, []
        tidy, self.tidy = self.tidy, False
        self.prepare()
        may_hold_ignored = not tidy or set(self._ignored) - {f"{STATE_FOLDER}/"}
        if may_hold_ignored:
            self._differences(snapshot.tree)
        # A merge trusts the index, where a reset looks at every file.
        if not tidy or self._git.attempt("read-tree", "-m", "-u", snapshot.tree).returncode != 0:
            self._git.run("read-tree", "--reset", "-u", snapshot.tree)
        self._checkout.tree = snapshot.tree
        self.set_head(snapshot.tree, snapshot.head)
        remove_tree(self.path / STATE_FOLDER)
        if not new:
            self._git.run("clean", "-ffdq")  # even if tidy, as no status shows an empty folder
        # Left in place, an old build would hide that the agent produced the same file.
        if may_hold_ignored and (tops := touches.tops()):
            ignored = self._checkout.survey(*tops).ignored
            for path in list(named_files(self._git, ignored, touches)):
                (self.path / path).unlink(missing_ok=True)

    def prepare(self) -> None:
        """Clear stale locks from the slot's git folder, and write this run's settings into it."""
        if not self._prepared:
            for name in ("index.lock", "shallow", "info/exclude", "info/attributes"):
                (self._git_dir / name).unlink(missing_ok=True)
            files = dict(self._git_files)
            with suppress(FileNotFoundError):
                files["HEAD"] = (self._git_dir / "HEAD").read_bytes() or b"ref: refs/heads/main\n"
            make_git_dir(self._git_dir, files)
            self._prepared = True

    def set_head(self, tree: str, parent: str | None) -> None:
        """Give the agent a new repository whose HEAD is this tree, which the index must hold."""
        commit = (
            self._project.objects.commit(tree, parent, "The project before this task").encode()
            + b"\n"
        )
        (self._git_dir / "HEAD").write_bytes(commit)
        theirs = self.path / ".git"
        head = {"HEAD": b"ref: refs/heads/planwave\n", "refs/heads/planwave": commit}
        renew(str(theirs), self._git_files | head)
        shutil.copy2(self._git_dir / "index", theirs / "index")

    def snapshot(self, touches: TouchIndex) -> Snapshot:
        return self._checkout.snapshot(touches)

    def changes(self, touches: TouchIndex) -> tuple[list[Change], Survey]:
        """Return what has changed since `set_head`, and a survey naming the files git refused."""
        survey = self._checkout.refresh(touches, salvage=True)
        self._ignored = survey.ignored
        self.tidy = not (survey.refused or any(item.endswith("/") for item in survey.untracked))
        return ([] if self._checkout.tree else self._differences("HEAD")), survey

    def _differences(self, tree: str) -> list[Change]:
        """Return the changes from a tree to the index, and delete those files' bytecode."""
        listing = self._git.run("diff-index", "--cached", "-z", "--no-renames", tree, "--")
        changes = parse_raw_diff(listing)
        forget_bytecode(self.path, (change.path for change in changes))
        return changes

    def apply(self, changes: Sequence[Change]) -> None:
        """Give these paths their new content. To the agent's git, they are unstaged edits."""
        if not changes:
            return
        self._checkout.tree = None
        self._project.objects.set_entries(self._git, ((c.path, c.new) for c in changes))
        for change in changes:
            target = self.path / change.path
            if change.new is None and real_parent(target) == target.parent:
                remove_tree(target)
                remove_empty_parents(self.path, change.path)
        forget_bytecode(self.path, (change.path for change in changes))
        written = nul_joined(change.path for change in changes if change.new is not None)
        self._git.run("checkout-index", "--force", "-u", "-z", "--stdin", stdin=written)


class Pool:
    """One plan's workspaces. The lock on its run keeps every other process out of them."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.folder = folder
        self._project = project
        self._idle: list[Workspace] = []
        self._count = 0
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Workspace]:
        with self._lock:
            if not self._idle:
                self._count += 1
                self._idle.append(Workspace(self._project, self.folder / str(self._count)))
            workspace = self._idle.pop()
        try:
            yield workspace
        except BaseException:
            workspace.tidy = False  # not even an empty folder of a failed attempt stays
            raise
        finally:
            with self._lock:
                self._idle.append(workspace)
