"""planwave's own git objects. They borrow the user's, and add nothing to the user's repository."""

import hashlib
import os
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from planwave.core.values import Change, Entry
from planwave.workspace.git import Git, batches, nul_joined, nul_split

FILE, EXECUTABLE, SYMLINK, TREE = "100644", "100755", "120000", "040000"


class Objects:
    def __init__(self, git: Git, folder: Path, object_format: str, scratch: Path) -> None:
        self.git = git
        self.folder = folder
        self._format = object_format
        self._scratch = scratch

    def write(self, kind: str, content: bytes) -> str:
        """Write a loose object. A git process for each small one would cost more than the task."""
        data = f"{kind} {len(content)}\0".encode() + content
        oid = hashlib.new(self._format, data).hexdigest()
        path = self.folder / oid[:2] / oid[2:]
        if not path.exists():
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

    def entries(self, tree: str, paths: Sequence[str]) -> dict[str, Entry | None]:
        """What a tree holds at each of these paths."""
        git = self.git.using(GIT_LITERAL_PATHSPECS="1")
        found: dict[str, Entry] = {}
        for batch in batches(paths):
            found |= parse_listing(git.run("ls-tree", "-r", "-z", tree, "--", *batch))
        return {path: found.get(path) for path in paths}

    def can_restore(self, changes: Iterable[Change]) -> bool:
        """False once the objects have been deleted, or pruned from the user's repository."""
        entries = (entry for change in changes for entry in (change.old, change.new) if entry)
        asked = "".join(f"{entry.oid}\n" for entry in entries).encode()
        answer = self.git.attempt("cat-file", "--batch-check", stdin=asked)
        return answer.returncode == 0 and b" missing" not in answer.stdout

    def save_patch(
        self, changes: Sequence[Change], descriptor: int, *, binary: bool = True
    ) -> None:
        """Write the changes to an open file, in a form that `git apply` takes."""
        old = self.tree_of((change.path, change.old) for change in changes)
        new = self.tree_of((change.path, change.new) for change in changes)
        form = "--binary" if binary else "--patch"
        self.git.run("diff-tree", "-r", form, "-M", old, new, stdout=descriptor)

    @contextmanager
    def index_of(
        self, entries: Iterable[tuple[str, Entry | None]], base: str = ""
    ) -> Iterator[Git]:
        """Git with a temporary index that holds these entries, on top of a tree or alone."""
        with self.scratch() as folder:
            git = self.git.using(GIT_INDEX_FILE=folder / "index")
            if base:
                git.run("read-tree", base)
            self.set_entries(git, entries)
            yield git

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
