"""Finds a project's manifests, and joins their commands into one setup and one gate."""

import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from planwave.init.compiled import cargo_part, go_part, make_part
from planwave.init.folders import Folder, Part, project_folder, within
from planwave.init.node import node_part
from planwave.init.python import python_part
from planwave.workspace.lockfiles import suggested_setup

_READERS = (python_part, node_part, cargo_part, go_part)
_DEPTH = 3


class Detected(NamedTuple):
    setup: str = ""
    gate: str = ""
    manifests: tuple[str, ...] = ()


def detect(root: Path) -> Detected:
    top = project_folder(root)
    found = [each for read in _READERS for each in dict(_parts(top, read, _DEPTH)).items()]
    # Without tests of its own at the root, a project's Makefile knows best how to run them all.
    if not any(part.gate for path, part in found if not path) and (make := make_part(top)):
        found = [(path, part._replace(gate="")) for path, part in found] + [("", make)]
    if not any(part.setup for _, part in found) and (locked := suggested_setup(root)):
        found.append(("", Part(*locked, "")))
    found.sort(key=lambda each: each[0])
    return Detected(
        " && ".join(within(path, part.setup) for path, part in found if part.setup),
        " && ".join(within(path, part.gate) for path, part in found if part.gate),
        tuple(posixpath.join(path, part.manifest) for path, part in found),
    )


def _parts(
    folder: Folder, read: Callable[[Folder], Part | None], depth: int
) -> Iterator[tuple[str, Part]]:
    """Yield one stack's parts. One that has a gate or members speaks for the folders below it."""
    if part := read(folder):
        yield folder.path, part
    below = part.apart if part and (part.gate or part.has_members) else folder.children()
    for child in below if depth else ():
        yield from _parts(child, read, depth - 1)
