"""One private workspace: resets it to a tree, and measures what has changed in it.

A slot in the cache holds the workspace, whose `.git` is the agent's to do with as it likes, and
beside it a second git folder through which planwave resets and measures the same files.
"""

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from planwave.core.values import Change
from planwave.graph.touches import TouchIndex
from planwave.system.places import STATE_FOLDER
from planwave.workspace.checkout import EXACT_CASE, PRIVATE_INDEX, Checkout, Snapshot, Survey
from planwave.workspace.empty_folders import EmptyFolders
from planwave.workspace.files import (
    forget_bytecode,
    real_parent,
    remove_empty_parents,
    remove_tree,
    renew,
    rewrite,
)
from planwave.workspace.git import Git, GitError, nul_joined, nul_split
from planwave.workspace.ignored import is_under, named_files
from planwave.workspace.installed import Installed, passing_files
from planwave.workspace.objects import parse_listing, parse_raw_diff
from planwave.workspace.project import Project
from planwave.workspace.repository import WORKSPACE_BRANCH, make_git_dir

_UNBORN = b"ref: refs/heads/main\n"


class Workspace:
    def __init__(self, project: Project, slot: Path) -> None:
        self.slot = slot
        self.path = slot / "tree"
        self.tidy = False
        """Whether the index holds every change since the last reset, so the next can trust it."""
        self.installed = Installed(self.path, slot / "installed.json")
        self.set_up: tuple[Snapshot, Sequence[Change], str] | None = None
        """What it held when package managers last set it up, and a stamp of what they installed."""
        self._empty_folders = EmptyFolders(self.path)
        self._project = project
        self._git_dir = slot / "git"
        self._git = Git(self.path).configured(*PRIVATE_INDEX)
        self._git = self._git.using(
            GIT_DIR=self._git_dir,
            GIT_WORK_TREE=self.path,
            GIT_OPTIONAL_LOCKS="0",  # `status` need not write an index that is about to change
            GIT_OBJECT_DIRECTORY=project.objects.folder,
        )
        self._checkout = Checkout(self._git, ignores_case=project.ignores_case)
        self._git_files = project.git_dir_files
        self.sandbox_files: Mapping[str, bytes] = {}
        """What differs in the agent's `.git` because it is used inside the sandbox."""
        self._prepared = False
        self.ignored: list[str] = []
        """What git ignored in it when last asked."""

    @property
    def exists(self) -> bool:
        return self.path.is_dir() and not self.path.is_symlink() and self._git_dir.is_dir()

    def use_excludes(self, rules: bytes) -> None:
        """From the next reset on, ignore what another repository's `info/exclude` does."""
        if self._git_files.get("info/exclude") != rules:
            self._git_files = self._git_files | {"info/exclude": rules}
            self._prepared = self.tidy = False

    def reset(
        self,
        snapshot: Snapshot,
        touches: TouchIndex,
        changes: Sequence[Change] = (),
        spared: Callable[[str], bool] = lambda _: False,
    ) -> tuple[list[str], bool]:
        """Make the files exactly this tree with these changes, apart from what is installed.

        Return the ignored files that were removed, and whether what setup made is intact.
        """
        try:
            intact = self._reset(snapshot, touches, changes)
        except (GitError, OSError):
            remove_tree(self.slot)  # whatever was done to it, a new one will work
            intact = self._reset(snapshot, touches, changes)
        removed, untouched = self.installed.remove_others(self.ignored, spared)
        return removed, intact and untouched

    def _reset(self, snapshot: Snapshot, touches: TouchIndex, changes: Sequence[Change]) -> bool:
        if new := not self.exists:
            remove_tree(self.slot)
            self.path.mkdir(parents=True)
            self._prepared, self.tidy, self.ignored = False, True, []
        tidy, self.tidy = self.tidy, False
        self.prepare()
        may_hold_ignored = not tidy or set(self.ignored) - {f"{STATE_FOLDER}/"}
        if may_hold_ignored:
            self._remove_repositories(self._differences(snapshot.tree))
            self._restore_modes(touches)
        # A merge trusts the index, where a reset looks at every file.
        if not tidy or self._git.attempt("read-tree", "-m", "-u", snapshot.tree).returncode != 0:
            self._git.run("read-tree", "--reset", "-u", snapshot.tree)
        self._checkout.tree = snapshot.tree
        self.set_head(snapshot.tree, snapshot.head)
        remove_tree(self.path / STATE_FOLDER)
        self.apply(changes)
        if not new and (not tidy or self._empty_folders.any_new(self.ignored)):
            self._git.run("clean", "-ffdq")
        self.ignored = self._checkout.survey().ignored if may_hold_ignored else []
        # Left in place, an old build would hide that the agent produced the same file.
        for path in list(named_files(self._git, self.ignored, touches)):
            (self.path / path).unlink(missing_ok=True)
        return not new

    def _remove_repositories(self, changes: Sequence[Change]) -> None:
        """Remove what `git init` left in these files' folders, which git itself never cleans."""
        for folder in {each for change in changes for each in Path(change.path).parents[:-1]}:
            if real_parent(inner := self.path / folder / ".git") == inner.parent:
                remove_tree(inner)

    def _restore_modes(self, touches: TouchIndex) -> None:
        """Undo a `chmod` in the task's paths, which git misses in the second of a checkout."""
        usual = (self._git_dir / "HEAD").stat().st_mode & 0o666
        ignored = {".git", *(item.rstrip("/") for item in self.ignored)}
        tops = (top for top in touches.tops() if not is_under(top, self.ignored))
        for path, (mode, *_) in islice(passing_files(self.path, tops, ignored.__contains__), 1000):
            file = self.path / path
            if stat.S_ISREG(mode) and mode & 0o666 != usual and real_parent(file) == file.parent:
                file.chmod(usual | mode & 0o111)

    def prepare(self) -> None:
        """Clear stale locks from the slot's git folder, and write this run's settings into it."""
        if not self._prepared:
            for name in ("index.lock", "shallow", "info/exclude", "info/attributes"):
                (self._git_dir / name).unlink(missing_ok=True)
            files = dict(self._git_files)
            with suppress(FileNotFoundError):
                files["HEAD"] = (self._git_dir / "HEAD").read_bytes() or _UNBORN
            make_git_dir(self._git_dir, files)
            self._prepared = True

    def set_head(self, tree: str, parent: str | None) -> None:
        """Give the agent a new repository whose HEAD is this tree, which the index must hold."""
        project = self._project
        commit = (
            f"{project.objects.commit(tree, parent, 'The project before this task')}\n".encode()
        )
        rewrite(self._git_dir / "HEAD", commit)
        rewrite(self._git_dir / "base-index", (self._git_dir / "index").read_bytes())
        files = {"HEAD": f"ref: {WORKSPACE_BRANCH}\n".encode(), WORKSPACE_BRANCH: commit}
        files["packed-refs"] = project.refs(parent)
        if parent and project.repository.is_partial:  # with no remote, history cannot be fetched
            files["shallow"] = self._git_files.get("shallow", b"") + f"{parent}\n".encode()
        self.give_repository({**self._git_files, **self.sandbox_files, **files})

    def give_repository(self, files: Mapping[str, bytes]) -> None:
        """Make the workspace's `.git` just these files and the present index."""
        index, folder = self._git_dir / "index", self.path / ".git"
        written = index.stat().st_mtime_ns
        renew(str(folder), {**files, "index": index.read_bytes()})
        os.utime(folder / "index", ns=(written, written))  # git compares each file's time with this
        (folder / "refs").mkdir(exist_ok=True)

    def files(self) -> Iterator[str]:
        """Yield the paths that it held when it was last reset or measured, less ignored ones."""
        yield from nul_split(self._git.run("ls-files", "-z"))

    def snapshot(self, touches: TouchIndex) -> Snapshot:
        snapshot = self._checkout.snapshot(touches)
        self.ignored = list(snapshot.ignored)
        return snapshot

    def changes(self, touches: TouchIndex) -> tuple[list[Change], Survey]:
        """Return what has changed since `set_head`, and a survey naming the files git refused."""
        try:
            survey = self._checkout.refresh(touches, salvage=True)
            changes = [] if self._checkout.tree else self._differences("HEAD")
        except GitError:  # The user may have pruned the trees that HEAD borrows.
            (self._git_dir / "HEAD").write_bytes(_UNBORN)
            survey = self._checkout.refresh(touches, salvage=True)
            changes = self._differences_of_indexes()
        self.ignored = survey.ignored
        self.tidy = not (survey.refused or any(item.endswith("/") for item in survey.untracked))
        return changes, survey

    def _differences(self, tree: str) -> list[Change]:
        """Return the changes from a tree to the index, and delete those files' bytecode."""
        listing = self._git.run("diff-index", "--cached", "-z", "--no-renames", tree, "--")
        changes = parse_raw_diff(listing)
        forget_bytecode(self.path, (change.path for change in changes))
        return changes

    def _differences_of_indexes(self) -> list[Change]:
        """Return the changes since `set_head` without reading any object."""
        gits = (self._git.using(GIT_INDEX_FILE=self._git_dir / "base-index"), self._git)
        old, new = (parse_listing(git.run("ls-files", "--stage", "-z")) for git in gits)
        changes = (Change(path, old.get(path), new.get(path)) for path in sorted(old | new))
        return [change for change in changes if change.old != change.new]

    def apply(self, changes: Sequence[Change]) -> None:
        """Give these paths their new content. To the agent's git, they are unstaged edits."""
        if not changes:
            return
        self._checkout.tree, git = None, self._git.configured(EXACT_CASE)
        self._project.objects.set_entries(git, ((c.path, c.new) for c in changes))
        for change in changes:
            target = self.path / change.path
            if change.new is None and real_parent(target) == target.parent:
                remove_tree(target)
                remove_empty_parents(self.path, change.path)
        forget_bytecode(self.path, (change.path for change in changes))
        written = nul_joined(change.path for change in changes if change.new is not None)
        git.run("checkout-index", "--force", "-u", "-z", "--stdin", stdin=written)

    def save_commits(self, file: Path) -> bool:
        """Write the commits and stashes that an agent made as patches. False if it made none."""
        theirs = self.path / ".git/objects"
        if not (oids := "".join(f"{p.parent.name}{p.name}\n" for p in theirs.glob("??/*"))):
            return False
        git = self._git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        kinds = git.line("cat-file", "--batch-check", stdin=os.fsencode(oids)).splitlines()
        if not (commits := "".join(f"{e.split()[0]}\n" for e in kinds if " commit " in e)):
            return False
        form = ("--binary", "--root", "--diff-merges=first-parent", "--no-color", "--no-ext-diff")
        with open(file, "wb") as out, suppress(GitError):
            git.run(
                "log", "--no-walk", *form, "--stdin", stdin=commits.encode(), stdout=out.fileno()
            )
        return True
