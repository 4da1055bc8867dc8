"""Redoes a change on files that have been edited or renamed since it was made."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from planwave.core.values import Change, Entry
from planwave.graph.text import listed
from planwave.workspace.file_merge import merge
from planwave.workspace.objects import Entries, Objects
from planwave.workspace.renames import has_folder, renamed_by, renamed_in


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"conflicts with newer changes to {listed(paths, 5)}")
        self.paths = paths
        self.position: int | None = None
        """Which of several changes it is, for `in_order`."""


def onto(objects: Objects, changes: Sequence[Change], tree: str) -> list[Change]:
    """Redo the changes on a tree."""
    return rebase(objects, changes, objects.entries(tree, [change.path for change in changes]))


def in_order(
    objects: Objects,
    parts: Sequence[Sequence[Change]],
    current: Callable[[list[Change]], Entries],
) -> list[list[Change]]:
    """Redo each change on top of those before it. `current` says what paths hold to begin with."""
    start = current([change for part in parts for change in part])
    written: dict[str, Entry | None] = {}

    def tree() -> str:
        return objects.tree_of(written.items(), start.tree()) if written else start.tree()

    merged = []
    for position, part in enumerate(parts):
        now = Entries({c.path: written.get(c.path, start[c.path]) for c in part}, tree)
        try:
            merged.append(rebase(objects, part, now))
        except ConflictError as error:
            error.position = position
            raise
        written |= {change.path: change.new for change in merged[-1]}
    return merged


def rebase(
    objects: Objects,
    changes: Iterable[Change],
    current: Mapping[str, Entry | None],
    *,
    exact: bool = False,
) -> list[Change]:
    """Redo the changes on the paths' current content. A path not in `current` is unchanged.

    What is there already is left out, and the edit of a renamed file comes back under its new
    path. A ConflictError names the given paths, and both ends of a rename among them. `exact` is
    for telling a change from other edits: no merge driver or union then settles a conflict.
    """
    given = list(changes)
    if all(current.get(change.path, change.old) == change.old for change in given):
        return given
    return _Rebase(objects, given, current, exact).result()


class _Rebase:
    def __init__(
        self,
        objects: Objects,
        changes: list[Change],
        current: Mapping[str, Entry | None],
        exact: bool,
    ) -> None:
        self._objects, self._current, self._exact = objects, current, exact
        self._changes = {change.path: change for change in changes}
        self._now = {change.path: current.get(change.path, change.old) for change in changes}
        self._rebased: list[Change] = []
        self._conflicts: list[str] = []
        self._followed: set[str] = set()

    def result(self) -> list[Change]:
        changes, now = self._changes, self._now
        disturbed = {c.path for c in changes.values() if not c.new and now[c.path] != c.old}
        own = renamed_by(self._objects, list(changes.values())) if disturbed else {}
        own = {old: new for old, new in own.items() if old in disturbed}
        targets = set(own.values())
        for path, change in changes.items():
            if path in own:
                self._rename(change, changes[own[path]])
            elif path in self._moved:
                self._follow(change, self._moved[path])
            elif path not in targets:
                self._edit(change, path, now[path])
        if self._conflicts:
            raise ConflictError(self._conflicts)
        return self._rebased

    def _edit(self, change: Change, path: str, now: Entry | None) -> None:
        if now == change.new:
            return
        if now == change.old:
            self._rebased.append(change._replace(path=path))
        elif not (merged := self._merge(path, change.old, now, change.new)):
            self._conflicts.append(change.path)
        elif merged != now:
            self._rebased.append(Change(path, now, merged))

    def _follow(self, change: Change, path: str) -> None:
        """Redo the change of a file that has been renamed to this path."""
        if change.new is None and (self._exact or path in self._changes):
            return
        taken = path in self._changes or path in self._followed
        self._followed.add(path)
        if change.new is None or taken or not self._objects.admits(path):
            self._conflicts.append(change.path)
        else:
            self._edit(change, path, self._at_new_paths[path])

    def _rename(self, source: Change, target: Change) -> None:
        """Redo the change's own rename of a file that has been edited, renamed or deleted."""
        at_source, at_target = self._now[source.path], self._now[target.path]
        elsewhere = self._moved.get(source.path, target.path) not in self._changes
        if not (at_source or at_target or elsewhere):
            self._rebased.append(target)
            return
        now = None if elsewhere or (at_source and at_target) else at_source or at_target
        if not (merged := self._merge(target.path, source.old, now, target.new)):
            self._conflicts += [source.path, target.path]
            return
        steps = (Change(source.path, at_source, None), Change(target.path, at_target, merged))
        self._rebased += [step for step in steps if step.old != step.new]

    def _merge(
        self, path: str, base: Entry | None, ours: Entry | None, theirs: Entry | None
    ) -> Entry | None:
        return merge(self._objects, path, base, ours, theirs, exact=self._exact)

    @cached_property
    def _tree(self) -> str:
        return self._current.tree() if isinstance(self._current, Entries) else ""

    @cached_property
    def _moved(self) -> dict[str, str]:
        """The new path of each file that was renamed, or that is new in a folder that was."""
        absent = [change for change in self._changes.values() if self._now[change.path] is None]
        if not ((gone := [change.path for change in absent if change.old]) and self._tree):
            return {}
        files = renamed_in(self._objects, self._tree, gone)
        folders = self._moved_folders(files)
        for path in (change.path for change in absent if not change.old):
            if above := [folder for folder in folders if path.startswith(folder)]:
                nearest = max(above, key=len)
                files[path] = folders[nearest] + path.removeprefix(nearest)
        return files

    def _moved_folders(self, files: Mapping[str, str]) -> dict[str, str]:
        """Return the folders that are gone, and whose files went to one place. Each ends in `/`."""
        places: dict[str, set[str]] = {}
        for old, new in files.items():
            while posixpath.basename(old) == posixpath.basename(new) and "/" in old:
                old, new = posixpath.dirname(old), posixpath.dirname(new)
                places.setdefault(old, set()).add(posixpath.join(new, ""))
        return {
            f"{old}/": new.pop()
            for old, new in places.items()
            if len(new) == 1 and not has_folder(self._objects, self._tree, old)
        }

    @cached_property
    def _at_new_paths(self) -> Entries:
        return self._objects.entries(self._tree, list(self._moved.values()))
