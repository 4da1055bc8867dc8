"""Changes several files of a task folder together or not at all, even if the process is killed.

The whole change is first written to one file. Once that file exists the change counts: readers
see it as made, and the next writer finishes it. The caller holds the folder's lock.
"""

from pathlib import Path

from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import unreadable
from planwave.graph.regex import regex
from planwave.system import disk

Files = dict[str, object]
"""JSON values by file name. None deletes the file."""

_INTENT = ".unfinished_edit"
_OWN_NAME = regex(r"\.last_id|task_\d+\.json")


def write(folder: Path, files: Files) -> None:
    for name in files:
        with disk.writing(folder / name):
            pass  # refuse a read-only file before anything is written
    if len(files) == 1:
        _put(folder, files)
        return
    intent = {name: {"was": _digest(folder / name), "now": new} for name, new in files.items()}
    data = disk.json_bytes(intent)
    if len(data) > disk.MAX_BYTES:
        cause = f"this edit would rewrite more than the limit of {disk.MAX_BYTES >> 20} MB at once"
        raise unreadable(disk.shown(folder), cause, "split the folder")
    disk.replace(folder / _INTENT, data)
    try:
        _put(folder, files)
    except PlanwaveError as error:
        raise PlanwaveError(f"{error} (the edit is recorded, so do not repeat it)") from None
    (folder / _INTENT).unlink()


def unfinished(folder: Path) -> Files:
    """Return the files that a killed write has yet to change, except any edited since."""
    path = folder / _INTENT
    if not path.exists():
        return {}
    intent = disk.read_json(path)
    if not isinstance(intent, dict) or not all(
        _OWN_NAME.fullmatch(name) and isinstance(change, dict) and change.keys() == {"was", "now"}
        for name, change in intent.items()
    ):
        raise unreadable(disk.shown(path), "not an edit that planwave wrote", "delete it")
    return {name: e["now"] for name, e in intent.items() if e["was"] == _digest(folder / name)}


def finish(folder: Path) -> None:
    if (path := folder / _INTENT).exists():
        _put(folder, unfinished(folder))
        with disk.writing(folder):
            path.unlink()


def _put(folder: Path, files: Files) -> None:
    for name, content in files.items():
        if content is None:
            with disk.writing(folder / name):
                (folder / name).unlink(missing_ok=True)
        else:
            disk.replace(folder / name, disk.json_bytes(content))


def _digest(path: Path) -> str | None:
    import hashlib  # slow to load, and most edits change one file

    return hashlib.sha256(disk.read_bytes(path)).hexdigest() if path.exists() else None
