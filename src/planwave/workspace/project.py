"""The user's tree during a run: snapshots of it, and the lock under which it changes."""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from planwave.core.values import Change, Entry
from planwave.graph.touches import TouchIndex
from planwave.workspace.checkout import PRIVATE_INDEX, Checkout, Snapshot
from planwave.workspace.git import Git, batches, nul_joined, nul_split
from planwave.workspace.ignored import CACHES
from planwave.workspace.objects import EXECUTABLE, FILE, SYMLINK, Objects
from planwave.workspace.repository import Repository, make_git_dir


class Project:
    def __init__(self, repository: Repository, state: Path, scratch: Path) -> None:
        """Set up in `state`, which all runs share, and `scratch`, which is private and emptied."""
        self.repository = repository
        self.root = repository.root
        self.state = state
        self.touches = TouchIndex()
        """The `touches` of the plan's tasks. Ignored files that they name are in every snapshot."""
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True, exist_ok=True)
        store = state / "objects"
        (store / "info").mkdir(parents=True, exist_ok=True)
        borrowed = f"{repository.common_dir}/objects\n" if repository.common_dir else ""
        (scratch / "alternates").write_bytes(os.fsencode(borrowed))
        os.replace(scratch / "alternates", store / "info/alternates")
        excludes = scratch / "excludes"
        excludes.write_bytes(b"\n".join([repository.global_excludes(), *map(str.encode, CACHES)]))
        self.git_dir_files = repository.git_dir_files(store, excludes)
        if repository.git_dir is None:
            make_git_dir(scratch / "git", self.git_dir_files)
        self._index = scratch / "index"
        git = Git(self.root).configured(*PRIVATE_INDEX, f"core.excludesFile={excludes}")
        git = git.using(
            GIT_DIR=repository.git_dir or scratch / "git",
            GIT_WORK_TREE=self.root,
            GIT_INDEX_FILE=self._index,
            GIT_OBJECT_DIRECTORY=store,
        )
        self.objects = Objects(git, store, repository.object_format, scratch)
        self._checkout: Checkout | None = None
        self._trust_modes = repository.enabled("core.filemode", default=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the project against the snapshots and landings of other threads and runs."""
        descriptor = os.open(self.state, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def snapshot(self) -> Snapshot:
        """Snapshot the tree, uncommitted and untracked files included. Hold the lock."""
        if self._checkout is not None:
            snapshot = self._checkout.snapshot(self.touches)
            if not self._checkout.rules_changed:
                return snapshot
        # From the start again, or files that have just become ignored would stay in the index.
        self._seed_index()
        self._checkout = Checkout(self.objects.git, trust_modes=self._trust_modes)
        return self._checkout.snapshot(self.touches)

    def forget_snapshots(self) -> None:
        """Make the next snapshot start from the user's index again."""
        with self.locked():
            self._checkout = None

    def current(self, changes: Iterable[Change]) -> dict[str, Entry | None]:
        """Return what the changed paths hold right now, whether or not git ignores them."""
        entries: dict[str, Entry | None] = {}
        files: list[tuple[Change, str]] = []
        for change in changes:
            entries[change.path] = None
            mode = self._mode_on_disk(change.path)
            if stat.S_ISLNK(mode):
                target = os.fsencode(os.readlink(self.root / change.path))
                entries[change.path] = Entry(SYMLINK, self.objects.write("blob", target))
            elif stat.S_ISREG(mode):
                seen = EXECUTABLE if mode & stat.S_IXUSR else FILE
                recorded = change.old.mode if change.old else seen
                files.append((change, seen if self._trust_modes else recorded))
        oids = self._hash([change.path for change, _ in files])
        for (change, file_mode), oid in zip(files, oids, strict=True):
            # Git leaves a file that was committed with CRLF as it is, and `hash-object` does not.
            if change.old and oid != change.old.oid:
                raw = self._hash([change.path], "--no-filters")[0]
                oid = raw if raw == change.old.oid else oid
            entries[change.path] = Entry(file_mode, oid)
        return entries

    def filtered(self, changes: Iterable[Change]) -> list[str]:
        """Return the changed files that git sees only through a clean filter, like nbstripout."""
        drivers = {key.split(".")[1] for key in self.repository.config if key.startswith("filter.")}
        paths = [c.path for c in changes if c.old and stat.S_ISREG(self._mode_on_disk(c.path))]
        if not paths or not drivers - {"lfs"}:
            return []
        asked = nul_joined(paths)
        words = nul_split(
            self.objects.git.run("check-attr", "-z", "--stdin", "filter", stdin=asked)
        )
        return [
            path
            for path, name in zip(words[::3], words[2::3], strict=True)
            if name in drivers - {"lfs"}
        ]

    def _mode_on_disk(self, path: str) -> int:
        """Return the path's mode, or 0 if it does not exist or lies behind a symbolic link."""
        full = os.path.join(self.root, path)
        with suppress(FileNotFoundError, NotADirectoryError):
            mode = os.lstat(full).st_mode
            if os.path.realpath(os.path.dirname(full)) == os.path.dirname(full):
                return mode
        return 0

    def _hash(self, paths: list[str], *options: str) -> list[str]:
        oids: list[str] = []
        for batch in batches(paths):
            oids += self.objects.git.line("hash-object", "-w", *options, "--", *batch).split()
        return oids

    def _seed_index(self) -> None:
        """Copy the user's index, to spare reading every file, and clear what hides edits in it."""
        git_dir, git = self.repository.git_dir, self.objects.git
        self._index.unlink(missing_ok=True)
        if git_dir is None or not (git_dir / "index").exists():
            return
        with open(git_dir / "index", "rb") as source, open(self._index, "wb") as copy:
            shutil.copyfileobj(source, copy)
            written = os.fstat(source.fileno()).st_mtime_ns
        os.utime(self._index, ns=(written, written))  # git compares each file's time with this
        submodules, assumed, skipped = [], [], []
        sparse = self.repository.enabled("core.sparsecheckout")
        for line in nul_split(git.run("ls-files", "-z", "-v", "--stage")):
            details, _, path = line.partition("\t")
            if details[2:8] == "160000":
                submodules.append(path)
                continue
            if details[0].islower():
                assumed.append(path)
            if details[0] in "Ss" and not sparse:
                skipped.append(path)
        for option, paths in (
            ("--force-remove", submodules),
            ("--no-assume-unchanged", assumed),
            ("--no-skip-worktree", skipped),
        ):
            if paths:
                git.run("update-index", option, "-z", "--stdin", stdin=nul_joined(paths))
