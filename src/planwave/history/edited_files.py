"""Looks for landed changes in versions of a file that no landing made, line by line."""

from collections.abc import Iterable
from io import BytesIO

from planwave.core.lines import LineChange, Text
from planwave.core.values import Change, Entry
from planwave.workspace.git import Git

_LARGEST_FILE = 500_000
_MOST_BYTES = 30_000_000
"""How much is read for one look. What is left unread is trusted."""


class EditedFiles:
    """Each answer is kept by its blobs, and files are read only for a new question."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._answers: dict[tuple[str, str, str], bool] = {}
        self.expect(())

    def expect(self, versions: Iterable[Entry | None]) -> None:
        """Name the versions that the next questions are about, so that all are read at once."""
        self._expected = dict.fromkeys(each.oid for each in versions if each)
        self._texts: dict[str, Text] = {}
        self._changes: dict[tuple[str, str], LineChange] = {}

    def is_out(self, change: Change, version: Entry | None) -> bool:
        if not (change.old and change.new and version):
            return False
        if (key := (change.old.oid, change.new.oid, version.oid)) not in self._answers:
            self._answers[key] = self._compare(*key)
        return self._answers[key]

    def _compare(self, old: str, new: str, version: str) -> bool:
        if self._expected:
            self._read()
        texts = self._texts
        if not texts.keys() >= {old, new, version}:
            return False
        if (old, new) not in self._changes:
            self._changes[old, new] = LineChange(texts[old], texts[new])
        return self._changes[old, new].is_out_of(texts[version])

    def _read(self) -> None:
        asked, self._expected = "".join(f"{oid}\n" for oid in self._expected).encode(), {}
        wanted, left = [], _MOST_BYTES
        for line in self._git.run("cat-file", "--batch-check", stdin=asked).splitlines():
            oid, kind, *size = line.split()
            if kind == b"blob" and int(size[0]) <= min(left, _LARGEST_FILE):
                wanted.append(oid + b"\n")
                left -= int(size[0])
        answer = BytesIO(self._git.run("cat-file", "--batch", stdin=b"".join(wanted)))
        for header in answer:
            oid, _, *size = header.split()
            if size and b"\0" not in (content := answer.read(int(size[0]) + 1)[:-1]):
                self._texts[oid.decode()] = Text(content)
