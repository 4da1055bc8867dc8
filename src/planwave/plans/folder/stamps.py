"""Tells whether a file has changed, without reading it.

A stamp mixes the inode with the change time, which every write moves and no program can set back.
"""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

Stamp = int | None
"""None is no version that could be recognised again."""


def stamps_of(folder: int, names: Iterable[str]) -> dict[str, Stamp]:
    """Take them before reading the files: a write in between then shows as a change."""
    now = time.time_ns()
    return {name: _stamp(folder, name, now) for name in names}


def unlike(folder: int, stamps: Mapping[str, Stamp]) -> list[str]:
    """The files that have changed since they were stamped. This loop is most of a call's time."""
    return [
        name
        for name, stamp in stamps.items()
        if stamp != ((info := os.stat(name, dir_fd=folder)).st_ctime_ns ^ info.st_ino)
    ]


def _stamp(folder: int, name: str, now: int) -> Stamp:
    """None while the file is so new that another write could leave the same stamp.

    File times advance in ticks: a few milliseconds, or whole seconds on some file systems.
    """
    with suppress(OSError):  # reading it tells what is wrong
        info = os.stat(name, dir_fd=folder)
        tick = 50_000_000 if info.st_ctime_ns % 10**9 else 2 * 10**9
        if now - info.st_ctime_ns >= tick:
            return info.st_ctime_ns ^ info.st_ino
    return None
