"""Finds renamed files, by git's own measure of likeness."""

import os
from collections import defaultdict
from collections.abc import Sequence

from planwave.core.values import Change
from planwave.workspace.git import nul_split
from planwave.workspace.objects import Objects


def renamed_by(objects: Objects, changes: Sequence[Change]) -> dict[str, str]:
    """Return the new path of each file that these changes rename."""
    deleted = [(change.path, change.old) for change in changes if change.new is None]
    created = [(change.path, change.new) for change in changes if change.old is None]
    if not (deleted and created):
        return {}
    return _between(objects, objects.tree_of(deleted), objects.tree_of(created))


def renamed_in(objects: Objects, tree: str, paths: Sequence[str]) -> dict[str, str]:
    """Return where a tree has these files, which it lacks under their own names.

    Each is looked for among the files that are new since it was last seen, so that a file which
    was always much like a deleted one is not taken for it.
    """
    by_tree = defaultdict(list)
    for path in paths:
        by_tree[_last_seen(objects, path)].append(path)
    found: dict[str, str] = {}
    for old in filter(None, by_tree):
        renames = _between(objects, old, tree)
        found |= {path: renames[path] for path in by_tree[old] if path in renames}
    return found


def has_folder(objects: Objects, tree: str, folder: str) -> bool:
    return objects.git.attempt("cat-file", "-e", f"{tree}:{folder}").returncode == 0


def _last_seen(objects: Objects, path: str) -> str:
    """Return the latest snapshot that holds a file, or else the user's latest commit that does."""
    if "\n" in path:
        return ""
    trees = list(dict.fromkeys([*(tree for _, tree in list(objects.snapshots)[::-1]), "HEAD"]))
    names = os.fsencode("".join(f"{tree}:{path}\n" for tree in trees))
    kinds = objects.git.attempt("cat-file", "--batch-check=%(objecttype)", stdin=names).stdout
    for tree, kind in zip(trees, kinds.split(b"\n"), strict=False):
        if kind == b"blob":
            return tree
    ask = ("rev-list", "-1", "--first-parent", "HEAD", "--", f":(literal){path}")
    removal = objects.git.attempt(*ask).stdout.decode().strip()
    return removal and f"{removal}^"


def _between(objects: Objects, old: str, new: str) -> dict[str, str]:
    """Git fails if the user has pruned what it would compare, and then nothing is found."""
    options = ("-r", "-z", "-M", "-l0", "--no-rename-empty", "--diff-filter=R", "--name-status")
    words = nul_split(objects.git.attempt("diff-tree", *options, old, new, "--").stdout)
    return dict(zip(words[1::3], words[2::3], strict=False))
