"""One of the user's branches, which planwave moves without checking it out."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from planwave.workspace.git import Git, GitError
from planwave.workspace.objects import DURABLE
from planwave.workspace.repository import Repository, checked_out_in

_UNDER_WAY = {
    "rebase-merge/head-name": "being rebased",
    "rebase-merge/update-refs": "being rebased",
    "rebase-apply/head-name": "being rebased",
    "BISECT_START": "being bisected",
}
"""The files of a worktree's git folder that name a branch while its HEAD is detached."""


class Branch:
    def __init__(self, repository: Repository, name: str) -> None:
        self.name, self.ref = name, f"refs/heads/{name}"
        self._repository, self._git = repository, Git(repository.root)

    def tip(self) -> str:
        """Return its commit, or "" if it does not exist."""
        return self._commit_of(self.ref)

    def base(self) -> str:
        """Return what its next commit goes on: its tip, or else HEAD, or else ""."""
        return self.tip() or self._commit_of("HEAD")

    def holds(self, commit: str) -> bool:
        return self._git.attempt("merge-base", "--is-ancestor", commit, self.ref).returncode == 0

    def commits_ahead(self) -> int:
        """Count its commits that HEAD lacks."""
        known = [f"^{head}" for head in [self._commit_of("HEAD")] if head]
        return int(self._git.attempt("rev-list", "--count", self.ref, *known, "--").stdout or 0)

    def move(self, old: str, new: str, reason: str) -> bool:
        """Move it if it is still at `old`, or create it if `old` is "". Return whether it was."""
        git = self._git.configured(DURABLE)
        done = git.attempt("update-ref", "--no-deref", "-m", reason, self.ref, new, old)
        if done.returncode != 0 and self.tip() == old:
            said = " ".join(done.stderr.decode(errors="replace").split())[:400]
            raise GitError(f"git cannot move the branch {self.name}: {said}")
        return done.returncode == 0

    def in_use(self) -> str:
        """Return why it must not be moved now, and what ends that; or ""."""
        for git_dir, folder in self._worktrees():
            if self._is_named(checked_out_in(git_dir)):
                return f"the branch {self.name} is checked out in {folder}; switch away from it"
            for name, doing in _UNDER_WAY.items():
                with suppress(OSError):
                    lines = os.fsdecode((git_dir / name).read_bytes()).split("\n")
                    if any(self._is_named(line.removeprefix("refs/heads/")) for line in lines):
                        return f"the branch {self.name} is {doing} in {folder}; finish that"
        return ""

    def name_fault(self) -> str:
        """Return why no branch of this name can be used, or ""."""
        name = self.name
        reserved = name in ("HEAD", "@") or name.startswith(("-", "refs/"))
        if reserved or self._git.attempt("check-ref-format", self.ref).returncode != 0:
            return "is not a valid name for a branch"
        listing = ("for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
        refs = dict(line.split(" ") for line in self._git.line(*listing).split("\n") if line)
        if self.ref in refs:
            return refs[self.ref] and f"is only another name for {refs[self.ref]}"
        if f"refs/remotes/{name}" in refs:
            return "is the name of a remote's branch"
        for other in (e.removeprefix("refs/heads/") for e in refs if e.startswith("refs/heads/")):
            if (
                other.startswith(f"{name}/")
                or name.startswith(f"{other}/")
                or self._is_named(other)
            ):
                return f"cannot exist beside the branch {other}"
        return ""

    def _is_named(self, name: str) -> bool:
        if self._repository.enabled("core.ignorecase"):
            return name.casefold() == self.name.casefold()
        return name == self.name

    def _worktrees(self) -> Iterator[tuple[Path, Path]]:
        """Yield the git folder and the place of each worktree."""
        common = self._repository.common_dir
        assert common is not None
        if not self._repository.enabled("core.bare"):
            yield (
                common,
                self._repository.root if common == self._repository.git_dir else common.parent,
            )
        for link in common.glob("worktrees/*/gitdir"):
            with suppress(OSError):  # it is being removed
                place = link.parent / os.fsdecode(link.read_bytes()).strip()
                yield link.parent, Path(os.path.normpath(place.parent))

    def _commit_of(self, ref: str) -> str:
        # `rev-parse` would also take a tag that is named like the missing branch's ref.
        done = self._git.attempt("show-ref", "--verify", "--hash", ref)
        return done.stdout.decode().strip() if done.returncode == 0 else ""
