"""Snapshots of a folder: git trees, written through an index that is planwave's own."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field

from planwave.graph.touches import TouchIndex
from planwave.workspace.files import is_spelled_so
from planwave.workspace.git import Git, GitError, nul_joined, nul_split
from planwave.workspace.ignored import files_at, is_cache, named_files

PRIVATE_INDEX = (
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",  # a shared index would be written into the user's git folder
    "core.ignoreStat=false",
    "core.safecrlf=false",
)
EXACT_CASE = "core.ignorecase=false"
_ADD = ("--add", "--remove", "--replace")
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all"),
)


class Snapshot(Struct, frozen=True):
    tree: str
    head: str | None = None
    ignored: tuple[str, ...] = ()
    forced: frozenset[str] = frozenset()
    """Ignored files that are in the tree all the same, because `touches` names them."""
    landing: str = ""
    """The name of the latest landing in it, by any plan, and of any queued work on top."""
    own_landings: int = 0
    other_landings: int = 0
    """Goes up when anyone but this run has landed something."""
    below: str = ""
    """The user's tree, if this is that with queued work on top."""

    @property
    def users_tree(self) -> str:
        return self.below or self.tree


class Survey(Struct):
    """How a folder differs from its index, as `git status` reports it."""

    head: str | None = None
    modified: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """The files that git could not add, with its reasons."""


class Checkout:
    def __init__(self, git: Git, *, trust_modes: bool = True, ignores_case: bool = False) -> None:
        self.git = git
        self._ignores_case = ignores_case
        self._trust_modes = trust_modes
        self.tree: str | None = None
        """The tree that the index holds, if that is known."""
        self.rules_changed = False
        """Whether the last refresh found a new or changed `.gitignore`."""
        self._forced: frozenset[str] = frozenset()
        self._times_saved = -math.inf

    def survey(self, *within: str) -> Survey:
        survey = Survey()
        paths = (f":(literal){path}" for path in within)
        for line in nul_split(self._status_git().run(*_STATUS, "--", *paths)):
            if line[0] == "1" and line[3] == ".":
                continue  # it differs only from HEAD, as all that has landed does
            if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
                survey.head = line.split()[2]
            elif line[0] == "?":
                survey.untracked.append(line[2:])
            elif line[0] == "!":
                survey.ignored.append(line[2:])
            elif line[0] == "u":
                survey.modified.append(line.split(" ", 10)[10])
            elif line[0] == "1":
                changed = survey.deleted if line[3] == "D" else survey.modified
                changed.append(line.split(" ", 8)[8])
        return survey

    def _status_git(self) -> Git:
        """Return a git that saves file times at most once a second, as git distrusts newer ones."""
        if time.monotonic() - self._times_saved < 1:
            return self.git.using(GIT_OPTIONAL_LOCKS="0")
        self._times_saved = time.monotonic()
        return self.git

    def snapshot(self, touches: TouchIndex) -> Snapshot:
        survey = self.refresh(touches)
        if self.tree is None:
            # Trees hardly compress, and without the option git looks up every blob in them.
            plain = self.git.configured("core.looseCompression=0")
            self.tree = plain.line("write-tree", "--missing-ok")
        return Snapshot(self.tree, survey.head, tuple(survey.ignored), self._forced)

    def refresh(self, touches: TouchIndex, *, salvage: bool = False) -> Survey:
        """Update the index to match the folder. With `salvage`, skip the files that git refuses."""
        try:
            return self._refresh(touches, salvage=False)
        except GitError:
            return self._refresh(touches, salvage)  # a file may have been saved while git read it

    def _refresh(self, touches: TouchIndex, salvage: bool) -> Survey:
        survey = self.survey()
        if self._ignores_case:
            self._find_respelled(survey)
        forced = set(named_files(self.git, survey.ignored, touches))
        new = [path for item in survey.untracked for path in self.files(item)]
        added = new + [path for item in survey.modified for path in self.files(item)]
        self._update(self.git, ["--force-remove"], survey.deleted)
        if salvage:
            survey.refused = self._salvage([*added, *forced])
        else:
            if not self._trust_modes:  # or a script that has just landed could not be run
                self._update(self.git.configured("core.filemode=true"), _ADD, new)
            self._update(self.git, _ADD, [*added, *forced])
        self.rules_changed = any(path.endswith(".gitignore") for path in added)
        if forced:
            self._forced |= forced
        return survey

    def _find_respelled(self, survey: Survey) -> None:
        """Add the renames that change only the case, which `core.ignorecase` hides from git."""
        exact = self.git.configured(EXACT_CASE)
        others = set(nul_split(exact.run("ls-files", "-z", "--others", "--exclude-standard")))
        if not (hidden := others.difference(survey.untracked)):
            return
        known = {path.casefold(): path for path in nul_split(self.git.run("ls-files", "-z"))}
        for path in hidden:
            if old := known.get(path.casefold()):
                survey.untracked.append(path)
                if not is_spelled_so(self.git.folder, old):
                    survey.deleted.append(old)
                    survey.modified = [each for each in survey.modified if each != old]

    def _update(self, git: Git, options: Sequence[str], paths: Sequence[str]) -> None:
        if paths:
            self.tree = None
            git.configured(EXACT_CASE).run(
                "update-index", *options, "-z", "--stdin", stdin=nul_joined(paths)
            )

    def _salvage(self, paths: Sequence[str]) -> dict[str, str]:
        """Add files, and return the refused ones. Git adds all or none, so bisect the list."""
        try:
            self._update(self.git, _ADD, paths)
        except GitError as error:
            if not (half := len(paths) // 2):
                return {paths[0]: str(error)}
            return self._salvage(paths[:half]) | self._salvage(paths[half:])
        return {}

    def files(self, item: str) -> Iterator[str]:
        """Yield the files at a path, treating a submodule or nested repository as a folder."""
        folder = os.path.join(self.git.folder, item)
        if not os.path.isdir(folder) or os.path.islink(folder):
            yield item
            return
        inner = Git(Path(folder)).using(GIT_DIR=".git").configured("core.fsmonitor=false")
        listing = inner.attempt("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        if listing.returncode != 0:
            yield from (p for p in files_at(self.git.folder, item.rstrip("/")) if not is_cache(p))
            return
        for name in nul_split(listing.stdout):
            if not is_cache(name):
                yield from self.files(f"{item.rstrip('/')}/{name}")
