"""Reading, locking and atomically replacing the user's files."""

import errno
import fcntl
import io
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import unreadable

MAX_BYTES = 32 * 1024 * 1024
_SMALL_BYTES = 64 * 1024


def shown(path: Path) -> str:
    """Return the path as the user would type it from the current folder."""
    with suppress(ValueError, OSError):
        return str(path.relative_to(Path.cwd()))
    return str(path)


def read_bytes(path: Path) -> bytes:
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        with open(path, "rb", opener=lambda p, flags: os.open(p, flags | os.O_NONBLOCK)) as file:
            info = os.fstat(file.fileno())
            if not stat.S_ISREG(info.st_mode):
                raise unreadable(shown(path), "not a regular file", "save it as a file")
            if info.st_size > MAX_BYTES:
                cause = f"larger than the limit of {MAX_BYTES >> 20} MB"
                raise unreadable(shown(path), cause, "split it into smaller files")
            return file.read()
    except OSError as error:
        missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        fix = "check the path" if missing else "make it a file that you can read"
        raise unreadable(shown(path), f"cannot be read: {error.strerror}", fix) from None


def decode(data: bytes, path: Path) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise unreadable(shown(path), "not UTF-8 text", "save it as UTF-8", line) from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_json(path: Path) -> Any:
    fix = "mend the file, or restore it from a backup"
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise unreadable(shown(path), f"not valid JSON: {error.msg}", fix, error.lineno) from None
    except (RecursionError, ValueError):
        raise unreadable(shown(path), "JSON nested too deeply or too large", fix) from None


def read_listed_json(entry: os.DirEntry[str], folder: Path, descriptor: int) -> Any:
    """Read JSON from a file in an open folder. A small, valid one takes only three system calls."""
    try:
        if entry.is_file():
            file = os.open(entry.name, os.O_RDONLY | os.O_NONBLOCK, dir_fd=descriptor)
            try:
                data = os.read(file, _SMALL_BYTES)
            finally:
                os.close(file)
            if len(data) < _SMALL_BYTES:
                return json.loads(data.decode())
    except (OSError, ValueError, RecursionError):
        pass  # the full reading tells what is wrong
    return read_json(folder / entry.name)


def json_bytes(value: object) -> bytes:
    # Half of a surrogate pair is not UTF-8, but its backslash form is valid JSON.
    with io.TextIOWrapper(data := io.BytesIO(), "utf-8", "backslashreplace") as text:
        json.dump(value, text, indent=2, ensure_ascii=False)  # `dumps` would keep every token
        print(file=text, flush=True)
        return data.getvalue()


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[int]:
    """Open and lock the folder itself: that leaves no file behind, and ends with the process."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        cause = f"cannot be opened: {error.strerror}"
        raise unreadable(shown(folder), cause, "check the path") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def is_read_only(path: Path) -> bool:
    """Whether a file is read-only, by its mode too, since a rename or root would ignore that."""
    return path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Refuse a read-only file, and turn an OSError in the block into a message with a fix."""
    try:
        if is_read_only(path):
            raise PermissionError(errno.EACCES, "it is read-only")
        yield
    except OSError as error:
        fix = "make the file and its folder writable"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            fix = "free some disk space and try again"
        elif "PLANWAVE_TASK_FILE" in os.environ:
            fix = "this agent's sandbox may forbid it, so report the change in your task's log"
        raise PlanwaveError(f"{shown(path)}: cannot be written: {error.strerror}; {fix}") from None


def flush(paths: Iterable[Path]) -> None:
    """Wait until these files and folders are on the disk. Links and missing paths are skipped."""
    for path in dict.fromkeys(paths):
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            continue
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some disks cannot flush a folder
            raise


def replace(path: Path, data: bytes, *, provided: Callable[[], bool] = lambda: True) -> bool:
    """Write the whole file or none of it, if `provided` still holds at the last moment.

    The caller holds the folder's lock, so one temporary name serves, and a killed write's
    leftover is taken up by the next.
    """
    temporary = path.with_name(".planwave.tmp")
    with writing(path):
        try:
            temporary.unlink(missing_ok=True)
            with open(temporary, "xb") as file:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
                file.write(data)
                file.flush()
                _flush(file.fileno())
            if not provided():
                return False
            os.replace(temporary, path)
            flush([path.parent])
            return True
        finally:
            with suppress(OSError):
                temporary.unlink()
