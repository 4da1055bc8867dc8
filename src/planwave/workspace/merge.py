"""Three-way merges of changes, path by path."""

from collections.abc import Iterable, Mapping, Sequence

from planwave.core.values import Change, Entry
from planwave.graph.text import listed
from planwave.workspace.objects import SYMLINK, Objects


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"conflicts with newer changes to {listed(paths, 5)}")
        self.paths = paths


def onto(objects: Objects, changes: Sequence[Change], tree: str) -> list[Change]:
    """Redo the changes on a tree."""
    return rebase(objects, changes, objects.entries(tree, [change.path for change in changes]))


def rebase(
    objects: Objects, changes: Iterable[Change], current: Mapping[str, Entry | None]
) -> list[Change]:
    """Redo the changes on the paths' current content. A path not in `current` is unchanged."""
    rebased, conflicts = [], []
    for change in changes:
        now = current.get(change.path, change.old)
        if now == change.old:
            rebased.append(change)
        elif now != change.new:
            merged = merge(objects, change.old, now, change.new)
            if merged is None:
                conflicts.append(change.path)
            elif merged != now:
                rebased.append(Change(change.path, now, merged))
    if conflicts:
        raise ConflictError(conflicts)
    return rebased


def merge(
    objects: Objects, base: Entry | None, ours: Entry | None, theirs: Entry | None
) -> Entry | None:
    """Merge both sides' edits of one file, or return None if they conflict."""
    if base is None or ours is None or theirs is None:
        return None
    if SYMLINK in (base.mode, ours.mode, theirs.mode):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if ours.oid in (base.oid, theirs.oid):
        return Entry(mode, theirs.oid)
    if theirs.oid == base.oid:
        return Entry(mode, ours.oid)
    with objects.scratch() as folder:
        files = [str(folder / name) for name in ("ours", "base", "theirs")]
        for name, entry in zip(files, (ours, base, theirs), strict=True):
            with open(name, "wb") as file:
                objects.git.run("cat-file", "blob", entry.oid, stdout=file.fileno())
        if objects.git.attempt("merge-file", "--quiet", *files).returncode != 0:
            return None
        return Entry(mode, objects.git.line("hash-object", "-w", "--no-filters", files[0]))
