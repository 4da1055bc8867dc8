"""The JSON form of a task, old spellings included. Keys that planwave does not know are kept."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from planwave.graph.task import Patch, Status, Task, TaskId
from planwave.graph.text import one_line
from planwave.plans import disk, values
from planwave.plans.checks import read_command
from planwave.plans.problems import unreadable
from planwave.plans.store import RUN_NOTE

_EDGE_KEYS = ("blockedBy", "blocked_by", "depends_on", "dependsOn")
_FILES_KEY = "files edited/created"


@dataclass(frozen=True, slots=True)
class Record:
    raw: dict[str, Any]
    task: Task
    blocks: list[TaskId]

    @property
    def outdated(self) -> bool:
        return any(key in self.raw for key in ("blocks", *_EDGE_KEYS[1:]))


class _BadValueError(Exception):
    def __init__(self, key: str, wanted: str) -> None:
        super().__init__(f"`{key}` must be {wanted}")


def read_record(raw: object, task_id: int, path: Path) -> Record:
    try:
        if not isinstance(raw, dict):
            raise _BadValueError("the file", "one JSON object")
        if str(raw.get("id", task_id)) != str(task_id):
            raise _BadValueError("id", f"{task_id}, as in the file's name")
        return Record(raw, _task(raw, task_id), _ids(raw, "blocks"))
    except _BadValueError as error:
        raise unreadable(disk.shown(path), str(error), "mend the file in a text editor") from None


def _task(raw: dict[str, Any], task_id: int) -> Task:
    status = values.read_status(_text(raw, "status"))
    if status is None:
        raise _BadValueError("status", "pending, in_progress or completed")
    touches: Any = raw.get("touches")
    loose = ""
    if isinstance(touches, str):
        touches, loose = values.read_paths(touches)[0], touches
    elif touches is not None and not _is_strings(touches):
        raise _BadValueError("touches", "a list of paths")
    timeout = None
    if raw.get("timeout") and (timeout := values.read_seconds(str(raw["timeout"]))) is None:
        raise _BadValueError("timeout", "a number of seconds")
    scope_ok = raw.get("scope_ok")
    return Task(
        id=task_id,
        subject=_text(raw, "subject") or _text(raw, "title"),
        description=_text(raw, "description"),
        status=status[0],
        shelved=status[1],
        depends_on=list(dict.fromkeys(each for key in _EDGE_KEYS for each in _ids(raw, key))),
        owner=_text(raw, "owner"),
        touches=None if touches is None else tuple(touches),
        loose_touches=loose,
        scope_ok=None if scope_ok is None else values.read_yes(str(scope_ok)),
        location=_text(raw, "location") or _text(raw, "files"),
        conflict_group=values.read_name(_text(raw, "conflict_group")),
        validation=_text(raw, "validation"),
        check_command=read_command(_text(raw, "check_command")),
        run_command=read_command(_text(raw, "run_command")),
        agent=_text(raw, "agent"),
        model=_text(raw, "model"),
        queue=values.read_name(_text(raw, "queue")),
        timeout=timeout,
        log=_text(raw, "log"),
        files=_text(raw, _FILES_KEY),
    )


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _text(raw: dict[str, Any], key: str) -> str:
    value = raw.get(key)
    if value is None or isinstance(value, str):
        return value or ""
    if _is_strings(value):
        return "\n".join(value)
    raise _BadValueError(key, "text")


def _ids(raw: dict[str, Any], key: str) -> list[TaskId]:
    value = raw.get(key)
    if value is None:
        return []
    if not isinstance(value, list) or not all(re.fullmatch(r"\d{1,18}", str(e)) for e in value):
        raise _BadValueError(key, "a list of task numbers, such as [1, 2]")
    return [int(each) for each in value]


def waiting_for(task: Task, blocker: TaskId) -> Task:
    return replace(task, depends_on=[*task.depends_on, blocker])


def blank(task_id: TaskId) -> dict[str, Any]:
    return {
        "id": task_id,
        "subject": "",
        "description": "",
        "status": Status.PENDING.value,
        "blockedBy": [],
        "owner": "",
    }


def modernised(raw: dict[str, Any], depends_on: list[TaskId]) -> dict[str, Any]:
    """Every edge in `blockedBy`, and nowhere else."""
    renamed = {("blockedBy" if key in _EDGE_KEYS else key): value for key, value in raw.items()}
    renamed.pop("blocks", None)
    return renamed | {"blockedBy": depends_on}


def patched(raw: dict[str, Any], patch: Patch) -> dict[str, Any]:
    raw = dict(raw)
    for key, value in patch.given().items():
        if key == "log_entry":
            raw["log"] = _with_entry(_text(raw, "log"), one_line(value))
        elif key != "failed":
            name = {"depends_on": "blockedBy", "files": _FILES_KEY}.get(key, key)
            raw[name] = list(value) if isinstance(value, tuple) else value
    return raw


def _with_entry(log: str, entry: str) -> str:
    if one_line(log) in entry:
        return entry
    kept = [line for line in log.split("\n") if not line.startswith(RUN_NOTE)]
    return "\n".join(kept if entry in one_line(" ".join(kept)) else [*kept, entry])
