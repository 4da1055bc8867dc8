"""Removing and renewing folders, in whatever state an agent has left them."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize


def real_parent(path: Path) -> Path:
    """Return the parent with links resolved. `Path.resolve` would raise on a loop of links."""
    return Path(os.path.realpath(path.parent))


def is_spelled_so(root: Path, path: str) -> bool:
    """Whether the folders list the path in just this case, even on a disk that ignores case."""
    for name in path.split("/"):
        try:
            names = os.listdir(root)
        except OSError:
            return False
        # macOS may list an accented letter as two characters.
        if name not in names and normalize("NFD", name) not in names:
            return False
        root /= name
    return True


def with_folders(root: Path, paths: Iterable[str]) -> Iterator[Path]:
    """Yield these files, and each folder above them up to the root."""
    for path in map(Path, paths):
        yield from (root / each for each in (path, *path.parents))


def remove_tree(path: Path) -> None:
    """Remove a file or a folder, even if an agent or a package manager left folders read-only."""
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def remove_empty_parents(root: Path, path: str) -> None:
    with suppress(OSError):
        for parent in list(Path(path).parents)[:-1]:
            if root / parent == Path.cwd():
                return  # the user's shell is in it
            (root / parent).rmdir()


def renew(folder: str, files: Mapping[str, bytes]) -> None:
    """Make a folder hold just these files. What is right already is not rewritten."""
    own = {name: content for name, content in files.items() if "/" not in name}
    below: dict[str, dict[str, bytes]] = {}
    for name, content in files.items():
        top, slash, rest = name.partition("/")
        if slash:
            below.setdefault(top, {})[rest] = content
    if os.path.islink(folder) or not os.path.isdir(folder):
        remove_tree(Path(folder))
        os.mkdir(folder)
    for entry in list(os.scandir(folder)):
        if not entry.is_file(follow_symlinks=False):
            if entry.name not in below:
                remove_tree(Path(entry.path))
        elif entry.name not in own or not _can_be_rewritten(entry):
            os.unlink(entry.path)
        elif _holds(entry.path, own[entry.name]):
            del own[entry.name]
    for name, content in own.items():
        rewrite(f"{folder}/{name}", content)
    for name, inside in below.items():
        renew(f"{folder}/{name}", inside)


def rewrite(path: Path | str, content: bytes) -> None:
    """Write over a file. To empty or replace it would cost the file system several times more."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.write(content)
        file.truncate()


def _can_be_rewritten(file: os.DirEntry[str]) -> bool:
    """A write to a hard link would also change the file that it was made from."""
    info = file.stat()
    return info.st_nlink == 1 and info.st_mode & 0o600 == 0o600


def _holds(path: str, content: bytes) -> bool:
    with open(path, "rb", buffering=0) as file:
        return file.read(len(content) + 1) == content


def forget_bytecode(root: Path, paths: Iterable[str]) -> None:
    """Delete these files' bytecode, as Python misses a same-size edit within the same second."""
    for source in (root / path for path in paths if path.endswith(".py")):
        with suppress(OSError):
            for compiled in (source.parent / "__pycache__").iterdir():
                if compiled.name.startswith(f"{source.stem}."):
                    compiled.unlink()
