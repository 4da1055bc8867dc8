"""The user's tree during a run: snapshots of it, and the lock under which it changes."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from planwave.core.values import Change, Entry
from planwave.graph.touches import TouchIndex
from planwave.workspace import storage
from planwave.workspace.checkout import PRIVATE_INDEX, Checkout, Snapshot
from planwave.workspace.files import is_spelled_so
from planwave.workspace.git import Git, batches, nul_joined, nul_split
from planwave.workspace.ignored import CACHES
from planwave.workspace.objects import EXECUTABLE, FILE, SYMLINK, Entries, Objects
from planwave.workspace.repository import Repository, make_git_dir
from planwave.workspace.storage import Pruner


class Project:
    own_branch = ""
    """The branch whose tip stands in for the user's tree, if one does."""
    plan_is_away = False
    """Whether git has put the plan away during a run on such a branch."""

    def __init__(
        self, repository: Repository, state: Path, scratch: Path, snapshots: Path | None = None
    ) -> None:
        """Set up in `state`, which all runs share, and `scratch`, which is private and emptied.

        New objects go into `snapshots`, if that is given, and last only once they are kept.
        """
        self.repository = repository
        self.root = repository.root
        self.state, self.scratch = state, scratch
        self.touches = TouchIndex()
        """The `touches` of the plan's tasks. Ignored files that they name are in every snapshot."""
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True, exist_ok=True)
        self._lasting = state / "objects"
        store = snapshots or self._lasting
        (store / "info").mkdir(parents=True, exist_ok=True)
        borrowed = [repository.common_dir / "objects"] if repository.common_dir else []
        if snapshots:
            self._lasting.mkdir(exist_ok=True)
            # Git would not write into it what it could borrow.
            (self._lasting / "info/alternates").unlink(missing_ok=True)
            borrowed.append(self._lasting)
            for left in snapshots.glob("??/*"):
                if not left.stat().st_size:  # as a power cut leaves it; git would trust it
                    left.unlink()
        (scratch / "alternates").write_bytes(os.fsencode("".join(f"{e}\n" for e in borrowed)))
        os.replace(scratch / "alternates", store / "info/alternates")
        self._stores = [store, *borrowed]
        excludes = scratch / "excludes"
        excludes.write_bytes(b"\n".join([repository.global_excludes(), *map(str.encode, CACHES)]))
        self.git_dir_files = repository.git_dir_files(store, excludes)
        if repository.git_dir is None:
            make_git_dir(scratch / "git", self.git_dir_files)
        self._index = scratch / "index"
        git = Git(self.root).configured(*PRIVATE_INDEX, f"core.excludesFile={excludes}")
        # No agent gets this index, so git 2.40 and later need not spend time on its checksum.
        git = git.configured("index.skipHash=true").using(
            GIT_DIR=repository.git_dir or scratch / "git",
            GIT_WORK_TREE=self.root,
            GIT_INDEX_FILE=self._index,
            GIT_OBJECT_DIRECTORY=store,
        )
        self.objects = Objects(git, store, repository, scratch)
        self.pruner = Pruner(self.objects)
        self.written: dict[str, tuple[object, Entry | None]] = {}
        """What this process last landed at each path, with the stamp that the file then had."""
        self._checkout: Checkout | None = None
        self._refs: tuple[str | None, bytes] | None = None
        self.ignores_case = repository.enabled("core.ignorecase")
        self._trust_modes = repository.enabled("core.filemode", default=True)

    def git_files_at(self, moved: Callable[[Path], Path]) -> dict[str, bytes]:
        """Return what must differ in `git_dir_files` where the user's files are read elsewhere."""
        stores = os.fsencode("".join(f"{moved(store)}\n" for store in self._stores))
        # Git LFS cannot write to the user's storage there, and finds it through the alternates.
        apart = replace(self.repository, common_dir=None)
        config = apart.git_dir_files(self._stores[0], moved(self.scratch / "excludes"))["config"]
        return {"config": config, "objects/info/alternates": stores}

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
        began = time.time()
        snapshot = self._snapshot()
        self.objects.snapshots.append((began, snapshot.tree))
        return snapshot

    def keep(self, changes: Iterable[Change]) -> None:
        """Make the changes outlast this run, a power cut, and whatever the user prunes."""
        storage.keep(self.objects, self._lasting, changes)

    def refs(self, head: str | None) -> bytes:
        """Return the user's branches and tags as `packed-refs`, read again when HEAD has moved."""
        if self._refs is None or self._refs[0] != head:
            self._refs = (head, self.repository.packed_refs())
        return self._refs[1]

    def _snapshot(self) -> Snapshot:
        if self._checkout is not None:
            snapshot = self._checkout.snapshot(self.touches)
            if not self._checkout.rules_changed:
                return snapshot
        # From the start again, or files that have just become ignored would stay in the index.
        self._seed_index()
        self._checkout = Checkout(
            self.objects.git, trust_modes=self._trust_modes, ignores_case=self.ignores_case
        )
        return self._checkout.snapshot(self.touches)

    def forget_snapshots(self) -> None:
        """Make the next snapshot start from the user's index again."""
        with self.locked():
            self._checkout = None

    def current(self, changes: Iterable[Change]) -> Entries:
        """Return what the changed paths hold right now, whether or not git ignores them.

        Hold the lock for a merge with the result, which may take a snapshot to find a rename.
        """
        entries = Entries({}, lambda: self.snapshot().tree)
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
        paths = [change.path for change, _ in files]
        oids = dict(zip(paths, self._hash(paths), strict=True))
        # Git leaves a file that was committed with CRLF as it is, and `hash-object` does not.
        other = {c.path: c.old.oid for c, _ in files if c.old and oids[c.path] != c.old.oid}
        for path, raw in zip(other, self._hash(list(other), "--no-filters"), strict=True):
            oids[path] = raw if raw == other[path] else oids[path]
        entries.update({change.path: Entry(mode, oids[change.path]) for change, mode in files})
        return entries

    def stamps(self, paths: Iterable[str]) -> dict[str, object]:
        """Return a value for each path that changes whenever what the path holds does."""
        return {path: _stamp(f"{self.root}/{path}") for path in paths}

    def head(self) -> str:
        """Return the commit that the next one would go on, or "" if there is none."""
        asked = ("rev-parse", "--quiet", "--verify", "HEAD")
        return self.objects.git.attempt(*asked).stdout.decode().strip()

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
        """Return the path's mode, or 0 if it is missing, behind a link or spelled otherwise."""
        full = os.path.join(self.root, path)
        with suppress(FileNotFoundError, NotADirectoryError):
            mode = os.lstat(full).st_mode
            direct = os.path.realpath(os.path.dirname(full)) == os.path.dirname(full)
            if direct and (not self.ignores_case or is_spelled_so(self.root, path)):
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


def _stamp(path: str) -> object:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


@contextmanager
def read_only_project(
    root: Path, state: Path, make: Callable[[Repository, Path, Path], Project] = Project
) -> Iterator[Project]:
    """Yield a project that reads the lasting objects, and writes only into a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="planwave-") as name:
        project = make(Repository.open(root), Path(name), Path(name, "scratch"))
        with open(project.objects.folder / "info/alternates", "ab") as alternates:
            alternates.write(os.fsencode(f"{state / 'objects'}\n"))
        yield project
