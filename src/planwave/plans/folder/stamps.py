"""Tells whether a file has changed, without reading it.

A stamp mixes the inode with the change time, which every write moves and no program can set back.
"""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

Stamp = int | None
"""Identifies a version of a file. None means that the version could not be recognised again."""


def stamps_of(folder: int, names: Iterable[str]) -> dict[str, Stamp]:
    """Return the files' stamps. Call it before reading them, so a write in between is noticed."""
    now = time.time_ns()
    return {name: _stamp(folder, name, now) for name in names}


def unlike(folder: int, stamps: Mapping[str, Stamp]) -> list[str]:
    """Return the files that changed since they were stamped. This loop is most of a call's time."""
    return [
        name
        for name, stamp in stamps.items()
        if stamp != ((info := os.stat(name, dir_fd=folder)).st_ctime_ns ^ info.st_ino)
    ]


def _stamp(folder: int, name: str, now: int) -> Stamp:
    """Return the file's stamp, or None if it is so new that another write might not change it.

    File times advance in ticks: a few milliseconds, or whole seconds on some file systems.
    """
    with suppress(OSError):  # reading it tells what is wrong
        info = os.stat(name, dir_fd=folder)
        tick = 50_000_000 if info.st_ctime_ns % 10**9 else 2 * 10**9
        if now - info.st_ctime_ns >= tick:
            return info.st_ctime_ns ^ info.st_ino
    return None
