"""Remembers, in the user's cache folder, that a task folder was read whole and found faultless.

An index holds no task's text or status. One that is missing or damaged costs only time.
"""

import marshal
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planwave import __version__
from planwave.graph.task import TaskId
from planwave.plans.folder.stamps import Stamp
from planwave.system.places import user_cache

# Another version may find fault with a file that this one accepts.
_SEED = zlib.crc32(f"{__version__} {marshal.version}".encode())
_NO_CACHE = (OSError, RuntimeError)

Blockers = dict[TaskId, tuple[TaskId, ...]]


class Index(NamedTuple):
    stamps: dict[str, Stamp]
    edges: Blockers


def index_folder() -> Path:
    return user_cache() / "indexes"


def load(folder: int) -> Index | None:
    try:
        saved = memoryview(_file(folder).read_bytes())
    except _NO_CACHE:
        return None
    checksum, data = saved[:4], saved[4:]
    return Index(*marshal.loads(data)) if checksum == _checksum(data) else None


def save(folder: int, index: Index) -> None:
    """Cache the index without a lock. A concurrent or killed write only fails the checksum."""
    data = marshal.dumps(tuple(index))
    with suppress(*_NO_CACHE):
        file = _file(folder)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_checksum(data) + data)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data, _SEED).to_bytes(4)


def _file(folder: int) -> Path:
    info = os.fstat(folder)
    return index_folder() / f"{info.st_dev}-{info.st_ino}"
