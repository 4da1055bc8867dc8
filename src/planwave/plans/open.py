"""Chooses the store for a plan's path."""

import os
import unicodedata
from contextlib import suppress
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
    real = _as_listed(Path(os.path.realpath(path)))
    if real.is_dir() or (not real.exists() and real.suffix.lower() not in (".md", ".markdown")):
        from planwave.plans.folder.store import FolderStore

        return FolderStore(real)
    from planwave.plans.file_store import FileStore

    return FileStore(real, plan_format)


def _as_listed(path: Path) -> Path:
    """Spell a path as its folders list it, so that a plan has one lock where case is ignored."""
    folder, *names = path.parts
    for name in names:
        folder = os.path.join(folder, _listed_name(folder, name))
    return Path(folder)


def _listed_name(folder: str, name: str) -> str:
    others = {name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))}
    # Listing is slow in a large folder, so it is done only if another spelling leads somewhere.
    if any(os.path.lexists(os.path.join(folder, other)) for other in others - {name}):
        with suppress(OSError):
            entries = os.listdir(folder)
            if name not in entries and os.path.lexists(os.path.join(folder, name)):
                return next((each for each in entries if _folded(each) == _folded(name)), name)
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
