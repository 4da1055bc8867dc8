"""planwave's own git objects. They borrow the user's, and add nothing to the user's repository."""

import hashlib
import os
import tempfile
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from planwave.core.values import Change, Entry
from planwave.workspace.git import Git, batches, nul_joined, nul_split
from planwave.workspace.repository import Repository

FILE, EXECUTABLE, SYMLINK, TREE = "100644", "100755", "120000", "040000"
DURABLE = "core.fsync=all"
"""The setting with which git 2.36 and later flushes what it writes."""


class Entries(dict[str, Entry | None]):
    """What some paths hold. `tree` gives all that is around them, where a missing one may be."""

    def __init__(self, entries: Mapping[str, Entry | None], tree: Callable[[], str]) -> None:
        super().__init__(entries)
        self.tree = tree


class Objects:
    def __init__(self, git: Git, folder: Path, repository: Repository, scratch: Path) -> None:
        self.git = git
        self.folder = folder
        self.config = repository.config
        self._format = repository.object_format
        self._scratch = scratch
        self.always_allow: tuple[str, ...] = ()
        """The files in which lines that both sides add at one place are all kept by a merge."""
        self.admits: Callable[[str], bool] = lambda _: True
        """Whether a merge may follow a renamed file to this path."""
        self.snapshots: deque[tuple[float, str]] = deque()
        """The snapshots of the user's tree that are still stored: when each began, and its tree."""

    def read(self, entry: Entry) -> bytes:
        return self.git.run("cat-file", "blob", entry.oid)

    def write(self, kind: str, content: bytes) -> str:
        """Write a loose object. A git process for each small one would cost more than the task."""
        data = f"{kind} {len(content)}\0".encode() + content
        oid = hashlib.new(self._format, data).hexdigest()
        path = self.folder / oid[:2] / oid[2:]
        try:
            os.utime(path)  # as git does, so that pruning sees that it is in use
        except FileNotFoundError:
            path.parent.mkdir(exist_ok=True)
            descriptor, temporary = tempfile.mkstemp(prefix="tmp_obj_", dir=path.parent)
            with open(descriptor, "wb") as file:
                file.write(zlib.compress(data, 1))
            os.replace(temporary, path)
        return oid

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        person = f"planwave <planwave@localhost> {int(time.time())} +0000"
        parents = f"parent {parent}\n" if parent else ""
        header = f"tree {tree}\n{parents}author {person}\ncommitter {person}\n"
        return self.write("commit", f"{header}\n{message}\n".encode())

    def tree(self, entries: Mapping[str, Entry]) -> str:
        """A tree of one level."""
        ordered = sorted(
            entries.items(), key=lambda e: os.fsencode(e[0] + "/" * (e[1].mode == TREE))
        )
        rows = (
            os.fsencode(f"{int(e.mode)} {name}\0") + bytes.fromhex(e.oid) for name, e in ordered
        )
        return self.write("tree", b"".join(rows))

    def tree_of(self, entries: Iterable[tuple[str, Entry | None]], base: str = "") -> str:
        """The base tree, or an empty one, with these paths set."""
        with self.index_of(entries, base) as git:
            return git.line("write-tree")

    def diff(self, old_tree: str, new_tree: str) -> list[Change]:
        if old_tree == new_tree:
            return []
        return parse_raw_diff(
            self.git.run("diff-tree", "-r", "-z", "--no-renames", old_tree, new_tree)
        )

    def entries(self, tree: str, paths: Sequence[str]) -> Entries:
        """What a tree holds at each of these paths."""
        git = self.git.using(GIT_LITERAL_PATHSPECS="1")
        found: dict[str, Entry] = {}
        for batch in batches(paths):
            found |= parse_listing(git.run("ls-tree", "-r", "-z", tree, "--", *batch))
        return Entries({path: found.get(path) for path in paths}, lambda: tree)

    def missing(self, oids: Iterable[str]) -> set[str]:
        """Return the objects that have been deleted, or pruned from the user's repository."""
        asked = set(oids)
        answer = self.git.attempt("cat-file", "--batch-check", stdin=_lines(asked)).stdout.decode()
        return asked - {line.split()[0] for line in answer.splitlines() if " blob " in line}

    def can_restore(self, changes: Iterable[Change]) -> bool:
        return not self.missing(blobs_of(changes))

    def copy(self, oids: Iterable[str], to: Git) -> None:
        """Write these objects into another repository or object folder, and flush them."""
        pack = self.git.run("pack-objects", "-q", "--stdout", "--window=0", stdin=_lines(oids))
        to.configured(DURABLE).run("unpack-objects", "-q", stdin=pack)

    def save_patch(
        self, changes: Sequence[Change], descriptor: int, *, binary: bool = True
    ) -> None:
        """Write the changes to an open file, in a form that `git apply` takes.

        A file whose old version has been pruned from the user's repository shows as a new one.
        """
        gone = self.missing(change.old.oid for change in changes if change.old)
        old = self.tree_of((c.path, c.old) for c in changes if c.old and c.old.oid not in gone)
        new = self.tree_of((change.path, change.new) for change in changes)
        form = "--binary" if binary else "--patch"
        self.git.run("diff-tree", "-r", form, "-M", old, new, stdout=descriptor)

    @contextmanager
    def index_of(
        self, entries: Iterable[tuple[str, Entry | None]], base: str = ""
    ) -> Iterator[Git]:
        """Git with a temporary index that holds these entries, on top of a tree or alone."""
        index = self._scratch / f"index-{os.urandom(8).hex()}"
        git = self.git.using(GIT_INDEX_FILE=index)
        try:
            if base:
                git.run("read-tree", base)
            self.set_entries(git, entries)
            yield git
        finally:
            index.unlink(missing_ok=True)

    def set_entries(self, git: Git, entries: Iterable[tuple[str, Entry | None]]) -> None:
        gone = Entry("0", "0" * hashlib.new(self._format).digest_size * 2)
        # Removals go first, so that a file can take the place of a folder.
        ordered = sorted(entries, key=lambda item: item[1] is not None)
        lines = (f"{(entry or gone).mode} {(entry or gone).oid}\t{path}" for path, entry in ordered)
        git.run("update-index", "--replace", "-z", "--index-info", stdin=nul_joined(lines))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)


def blobs_of(changes: Iterable[Change]) -> set[str]:
    return {entry.oid for change in changes for entry in (change.old, change.new) if entry}


def _lines(oids: Iterable[str]) -> bytes:
    return "".join(f"{oid}\n" for oid in oids).encode()


def parse_raw_diff(output: bytes) -> list[Change]:
    words = nul_split(output)
    changes = []
    for header, path in zip(words[::2], words[1::2], strict=True):
        old_mode, new_mode, old_oid, new_oid, _ = header[1:].split()
        old = Entry(old_mode, old_oid) if int(old_mode) else None
        changes.append(Change(path, old, Entry(new_mode, new_oid) if int(new_mode) else None))
    return changes


def parse_listing(output: bytes) -> dict[str, Entry]:
    """The output of `ls-tree -z` or of `ls-files --stage -z`."""
    rows = (line.partition("\t") for line in nul_split(output))
    return {path: Entry(head[:6], max(head.split(), key=len)) for head, _, path in rows}
