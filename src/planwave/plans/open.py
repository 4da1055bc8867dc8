"""Chooses the store for a plan's path."""

import os
from pathlib import Path

from planwave.plans.base import Store


def open_store(path: str | Path) -> Store:
    """A symbolic link is followed, so that writing replaces the plan and not the link."""
    real = Path(os.path.realpath(path))
    if real.is_dir() or (not real.exists() and real.suffix.lower() not in (".md", ".markdown")):
        from planwave.plans.folder.store import FolderStore

        return FolderStore(real)
    from planwave.plans.markdown.store import MarkdownStore

    return MarkdownStore(real)
