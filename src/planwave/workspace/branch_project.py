"""The project as `--branch` sees it: a branch's tip, in place of the user's tree."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from planwave.core.values import Change, Entry
from planwave.workspace.branch import Branch
from planwave.workspace.checkout import Checkout, Snapshot
from planwave.workspace.file_merge import merge
from planwave.workspace.git import Git, GitError, nul_joined, nul_split
from planwave.workspace.ignored import files_at, is_cache, is_under
from planwave.workspace.objects import Entries
from planwave.workspace.project import Project
from planwave.workspace.repository import Repository

_Files = dict[str, Entry | None]


class BranchProject(Project):
    """Its snapshots also hold the user's plan, its documents and submodules, which never land."""

    def __init__(
        self,
        branch: str,
        plan: Path,
        repository: Repository,
        state: Path,
        scratch: Path,
        snapshots: Path | None = None,
    ) -> None:
        super().__init__(repository, state, scratch, snapshots)
        self.own_branch, self.branch, self.plan = branch, Branch(repository, branch), plan
        self.documents: Callable[[], Sequence[str]] = tuple
        """Lists the plan's companion documents."""
        self.plan_is_away = False
        """While git has the plan put away, snapshots keep it and its documents as last seen."""
        self._forget()

    def _forget(self) -> None:
        self._indexed: str | None = None
        """The commit that the private index holds."""
        self._submodules: list[str] = []
        self._read: dict[str, tuple[object, Entry | None]] = {}
        self._plan_files: _Files = {}
        self._documents: _Files = {}
        self._built: tuple[str, _Files, str] | None = None

    def forget_snapshots(self) -> None:
        with self.locked():
            self._forget()

    def head(self) -> str:
        return self.branch.base()

    def current(self, changes: Iterable[Change]) -> Entries:
        paths = [change.path for change in changes]
        return self.objects.entries(self.tree_at(self.head()), paths)

    def stamps(self, paths: Iterable[str]) -> dict[str, object]:
        return dict.fromkeys(paths, self.head())

    def tree_at(self, commit: str) -> str:
        """Return a name for the tree of a commit, or of none."""
        return f"{commit}^{{tree}}" if commit else self.objects.tree({})

    def uncommittable(self, changes: Sequence[Change]) -> list[str]:
        """Return the changed paths that cannot be part of a commit on the tip.

        They are ignored, or in a submodule, or mixed with the uncommitted text of a document.
        """
        with self.locked():
            self.snapshot()
            assert self._built is not None
            commit, laid, _ = self._built
            submodules = [f"{each}/" for each in self._submodules]
            rule_files = nul_split(self.objects.git.run("ls-files", "-z", ":(glob)**/.gitignore"))
        paths = [change.path for change in changes]
        there = self.objects.entries(self.tree_at(commit), [*paths, *rule_files])
        rules = {path: there[path] for path in rule_files}
        rules |= {c.path: c.new for c in changes if os.path.basename(c.path) == ".gitignore"}
        ignored = self._ignored_by(rules, [c.path for c in changes if not (c.old or there[c.path])])

        def is_mixed(path: str, old: Entry | None, new: Entry | None) -> bool:
            if laid.get(path, there[path]) == there[path] or old in (None, there[path]):
                return False
            return not merge(self.objects, path, old, there[path], new, exact=True)

        return [
            change.path
            for change in changes
            if change.path in ignored or is_under(change.path, submodules) or is_mixed(*change)
        ]

    def in_working_tree(self, changes: Iterable[Change]) -> Entries:
        return super().current(changes)

    def _ignored_by(self, rules: _Files, paths: Sequence[str]) -> set[str]:
        """Return the paths that git ignores where these are the `.gitignore` files."""
        assert self.repository.git_dir is not None
        if not paths:
            return set()
        with self.objects.scratch() as folder:
            for path, entry in rules.items():
                if entry:
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(self.objects.read(entry))
            git = Git(folder).using(GIT_DIR=self.repository.git_dir, GIT_WORK_TREE=folder)
            asked = nul_joined(f"./{path}" for path in paths)
            found = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked).stdout
        return {path.removeprefix("./") for path in nul_split(found)}

    def _snapshot(self) -> Snapshot:
        commit, git = self.head(), self.objects.git
        self._index_commit(commit)
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = tuple(nul_split(git.run(*listing)))
        inner = [path for top in self._submodules for path in Checkout(git).files(top)]
        if not self.plan_is_away:
            self._read_documents(ignored)
        laid = self._fitted(self._documents, commit) | self._plan_files | self._on_disk(inner)
        laid = {path: entry for path, entry in laid.items() if entry}
        self._read = {path: self._read[path] for path in laid.keys() & self._read.keys()}
        if self._built is None or self._built[:2] != (commit, laid):
            entries = (dict.fromkeys(self._submodules) | laid).items()
            self._built = (commit, laid, self.objects.tree_of(entries, self.tree_at(commit)))
        return Snapshot(self._built[2], commit or None, ignored)

    def _index_commit(self, commit: str) -> None:
        if commit != self._indexed:
            self.objects.git.run("read-tree", self.tree_at(commit))
            listing = self.objects.git.run("ls-files", "-z", "--stage")
            links = re.findall(rb"(?:^|\0)160000 [^\t]+\t([^\0]+)", listing)
            self._indexed, self._submodules = commit, list(map(os.fsdecode, links))

    def _read_documents(self, ignored: Sequence[str]) -> None:
        """Read those that git does not ignore. Workspaces get the others as copies."""

        def files(tops: Iterable[str]) -> list[str]:
            inside = (top for top in tops if not top.startswith(("/", "../")))
            found = (path for top in inside for path in files_at(self.root, top))
            return [path for path in found if not (is_cache(path) or is_under(path, ignored))]

        with suppress(FileNotFoundError, GitError):  # the user is switching branch this moment
            self._plan_files = self._on_disk(files([os.path.relpath(self.plan, self.root)]))
            self._documents = self._on_disk(files(self.documents()))

    def _on_disk(self, paths: Sequence[str]) -> _Files:
        stamps = super().stamps(paths)
        changed = [p for p in paths if p not in self._read or self._read[p][0] != stamps[p]]
        entries = self.in_working_tree(Change(path, None, None) for path in changed)
        self._read |= {path: (stamps[path], entry) for path, entry in entries.items()}
        return {path: self._read[path][1] for path in paths}

    def _fitted(self, documents: _Files, commit: str) -> _Files:
        """Return the user's documents with the branch's own edits, which win in a conflict."""
        if not (documents and commit):
            return dict(documents)
        objects = self.objects
        theirs = objects.entries(commit, list(documents))
        if not (differing := [path for path in documents if documents[path] != theirs[path]]):
            return dict(documents)
        fork = objects.git.attempt("merge-base", commit, "HEAD").stdout.decode().strip()
        base, fitted = objects.entries(self.tree_at(fork), differing), dict(documents)
        for path in (path for path in differing if theirs[path] != base[path]):
            self.keep([Change(path, None, documents[path])])  # no snapshot holds it
            merged = merge(objects, path, base[path], theirs[path], documents[path], exact=True)
            fitted[path] = merged or theirs[path]
        return fitted
