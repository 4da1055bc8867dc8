"""Chooses the store for a plan's path."""

import os
from pathlib import Path

from planwave.graph.errors import RefusedError
from planwave.graph.text import listed
from planwave.plans.base import FORMATS, Store


def open_store(path: str | Path, plan_format: str = "") -> Store:
    """Return the store for a path, following a symbolic link so that a write keeps the link.

    Without `plan_format`, a file's format is recognised from its content.
    """
    if plan_format and plan_format not in FORMATS:
        raise RefusedError(f"there is no plan format {plan_format}; choose from {listed(FORMATS)}")
    real = Path(os.path.realpath(path))
    if real.is_dir() or (not real.exists() and real.suffix.lower() not in (".md", ".markdown")):
        from planwave.plans.folder.store import FolderStore

        return FolderStore(real)
    from planwave.plans.file_store import FileStore

    return FileStore(real, plan_format)
