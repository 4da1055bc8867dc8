"""Finds the documents that go with a plan, such as its requirements and its design."""

import glob
import os
from pathlib import Path

from planwave.plans.base import Plan

_MAX_DOCUMENTS = 40


def companion_documents(plan: Plan, path: Path, root: Path) -> tuple[str, ...]:
    """List the plan's existing documents, relative to the root. Only its folder may lie outside."""
    found: dict[str, None] = {}
    for pattern in (each for each in plan.companions if "\0" not in each):
        if len(found) >= _MAX_DOCUMENTS:
            break
        folder = path.parent if pattern.startswith("./") else root
        pattern = pattern.removeprefix("./")
        for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)):
            real = Path(os.path.realpath(folder / name))
            if real.is_relative_to(root) and real != path:
                found[os.path.relpath(real, root)] = None
            elif real.is_relative_to(path.parent) and real != path:
                found[str(real)] = None
    return tuple(found)[:_MAX_DOCUMENTS]
