"""Reads and writes a task's JSON, old spellings included. Unknown keys are kept."""

from collections.abc import Callable
from itertools import filterfalse, repeat
from pathlib import Path
from typing import Any, NamedTuple

from planwave.graph.problems import unreadable
from planwave.graph.regex import regex
from planwave.graph.task import Patch, Task, TaskId
from planwave.plans import values
from planwave.plans.base import with_log_entry
from planwave.plans.checks import read_command
from planwave.system import disk

TASK_NAME = regex(r"task_(\d{1,18})\.json")
BLANK = {"subject": "", "description": "", "status": "pending", "blockedBy": [], "owner": ""}
"""What every new task's file holds after its ID."""
_EDGE_KEYS = ("blockedBy", "blocked_by", "depends_on", "dependsOn")
_OLD_KEYS = frozenset(("blocks", *_EDGE_KEYS[1:]))
_FILES_KEY = "files edited/created"
_BASIC_KEYS = frozenset(("id", *BLANK))
_TEXT_READERS: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("location", "validation", "agent", "model", "log"), str),
    **dict.fromkeys(("conflict_group", "queue"), values.read_name),
    **dict.fromkeys(("check_command", "run_command"), read_command),
}


class Record(NamedTuple):
    raw: dict[str, Any]
    task: Task
    blocks: list[TaskId]

    @property
    def outdated(self) -> bool:
        return not _OLD_KEYS.isdisjoint(self.raw)


class _BadValueError(Exception):
    def __init__(self, key: str, wanted: str) -> None:
        super().__init__(f"`{key}` must be {wanted}")


def read_record(raw: object, folder: Path, name: str) -> Record:
    task_id = int(name[5:-5])
    try:
        if not isinstance(raw, dict):
            raise _BadValueError("the file", "one JSON object")
        if str(raw.get("id", task_id)) != str(task_id):
            raise _BadValueError("id", f"{task_id}, as in the file's name")
        return Record(raw, _task(raw, task_id), _ids(raw, "blocks"))
    except _BadValueError as error:
        fix = "mend the file in a text editor"
        raise unreadable(disk.shown(folder / name), str(error), fix) from None


def _task(raw: dict[str, Any], task_id: int) -> Task:
    status = values.read_status(_text(raw, "status"))
    if status is None:
        raise _BadValueError("status", "pending, in_progress or completed")
    fields: dict[str, Any] = {
        "id": task_id,
        "subject": _text(raw, "subject") or _text(raw, "title"),
        "description": _text(raw, "description"),
        "status": status[0],
        "shelved": status[1],
        "depends_on": _ids(raw, "blockedBy"),
        "owner": _text(raw, "owner"),
    }
    for key in filterfalse(_BASIC_KEYS.__contains__, raw):
        if key in _TEXT_READERS:
            if text := _text(raw, key):
                fields[key] = _TEXT_READERS[key](text)
        elif raw[key] is not None:
            fields |= _optional(raw, key)
    return Task(**fields)


def _optional(raw: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the fields that a non-text key sets. For speed, absent keys are never looked up."""
    value = raw[key]
    match key:
        case "touches" if isinstance(value, str):
            return {"touches": values.read_paths(value)[0], "loose_touches": value}
        case "touches":
            if not _is_strings(value):
                raise _BadValueError("touches", "a list of paths")
            return {"touches": tuple(value)}
        case "scope_ok":
            return {"scope_ok": values.read_yes(str(value))}
        case "manual":
            return {"manual": bool(values.read_yes(str(value)))}
        case "timeout" if value:
            if (seconds := values.read_seconds(str(value))) is None:
                raise _BadValueError("timeout", "a number of seconds")
            return {"timeout": seconds}
        case "files":
            return {"location": _text(raw, "location") or _text(raw, "files")}
    if key == _FILES_KEY:
        return {"files": _text(raw, key)}
    if key in _EDGE_KEYS:
        return {"depends_on": list(dict.fromkeys(e for k in _EDGE_KEYS for e in _ids(raw, k)))}
    return {}


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and all(map(isinstance, value, repeat(str)))


def _text(raw: dict[str, Any], key: str) -> str:
    value = raw.get(key)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if _is_strings(value):
        return "\n".join(value)
    raise _BadValueError(key, "text")


def _ids(raw: dict[str, Any], key: str) -> list[TaskId]:
    value = raw.get(key)
    if value is None or value == []:
        return []
    if not isinstance(value, list) or not all(map(_is_id, value)):
        raise _BadValueError(key, "a list of task numbers, such as [1, 2]")
    return [*dict.fromkeys(map(int, value))]


def _is_id(value: object) -> bool:
    return (text := str(value)).isdecimal() and len(text) <= 18


def file_name(task_id: TaskId) -> str:
    return f"task_{task_id}.json"


def modernised(raw: dict[str, Any], depends_on: list[TaskId]) -> dict[str, Any]:
    """Return the JSON with every edge in `blockedBy`, and the older keys for edges removed."""
    renamed = {("blockedBy" if key in _EDGE_KEYS else key): value for key, value in raw.items()}
    renamed.pop("blocks", None)
    return renamed | {"blockedBy": depends_on}


def patched(raw: dict[str, Any], patch: Patch) -> dict[str, Any]:
    raw = dict(raw)
    for key, value in patch.given().items():
        if key == "log_entry":
            raw["log"] = with_log_entry(_text(raw, "log"), value)
        elif key == "shelved":
            raw["status"] = value
        elif key != "failed":
            name = {"depends_on": "blockedBy", "files": _FILES_KEY}.get(key, key)
            raw[name] = list(value) if isinstance(value, tuple) else value
    return raw
