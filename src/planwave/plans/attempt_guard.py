"""Keeps an agent from completing other tasks, or changing the checks and paths that judge it."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from planwave.graph.errors import RefusedError
from planwave.graph.task import Edit, Patch, Status, TaskId
from planwave.graph.text import listed
from planwave.plans.base import Plan, Store
from planwave.system.places import STATE_FOLDER, project_root

_PROTECTED = ("validation", "check_command", "run_command", "touches", "scope_ok", "location")
RUN_ADDRESS = "run-address"
"""The file beside a sandboxed attempt's task file that names the socket of its run."""
RUN_VARIABLES = "run-variables.json"
"""The file beside it that holds the variables which lead to the run's plan."""
_CLAIMS = "claimed-tasks.jsonl"
_INSTEAD = "say in your own task's log what should change, and the user will decide"


def inside_attempt() -> bool:
    return bool(os.environ.get("PLANWAVE_TASK_FILE"))


def restore_variables() -> None:
    """In a sandboxed attempt, set those that an agent has not passed on, as to an MCP server."""
    with suppress(ValueError, TypeError, KeyError):
        saved = json.loads(_text(project_root(Path.cwd()) / STATE_FOLDER / RUN_VARIABLES))
        for name in ("PLANWAVE_ROOT", "PLANWAVE_PLAN", "PLANWAVE_TASK_FILE", "PLANWAVE_TASK_ID"):
            os.environ.setdefault(name, saved[name])


class AttemptGuard:
    """The limits on what an attempt may do to its run's plan. Its notes lie beside `task_file`."""

    def __init__(self, task_file: Path, task_id: str) -> None:
        self._task_file, self._task_id = task_file, task_id
        self._record = task_file.with_name("created-tasks.txt")

    def run_address(self) -> str:
        """Return the socket through which the attempt must edit, or "" if it writes by itself."""
        return _text(self._task_file.with_name(RUN_ADDRESS))

    def check(self, plan: Plan, edit: Edit) -> None:
        """Raise `RefusedError` if the attempt may not make this edit."""
        for task_id in edit.deleted:  # or else it could be made again with other checks
            if not self._created(task_id):
                raise RefusedError(
                    f"an attempt cannot delete task {task_id}, which it did not create; {_INSTEAD}"
                )
        for task_id, patch in edit.changed.items():
            task, given = plan.graph[task_id], patch.given()
            if patch.status is Status.COMPLETED and not task.done and not self._is_own(task_id):
                raise RefusedError(
                    f"an attempt cannot complete task {task_id}, which is not its own; "
                    f"leave that task to the run, which does it and checks it"
                )
            changed = [
                key for key in _PROTECTED if key in given and given[key] != getattr(task, key)
            ]
            if changed and not self._created(task_id):
                raise RefusedError(
                    f"an attempt cannot change {listed(changed)} of task {task_id}, "
                    f"which it did not create; {_INSTEAD}"
                )

    def note_claims(self, plan: Plan, edit: Edit) -> None:
        """Record the claims that this edit makes, before it does, so that each can be ended."""
        for task_id, patch in edit.changed.items():
            task = plan.graph[task_id]
            owner = task.owner if patch.owner is None else patch.owner
            if owner and (patch.status or task.status) is Status.IN_PROGRESS and not task.claimant:
                with suppress(OSError), open(self._task_file.with_name(_CLAIMS), "a") as file:
                    file.write(json.dumps([task_id, owner, task.owner, task.status]) + "\n")

    def note_created(self, task_id: TaskId) -> None:
        # Without the note, the new task is only protected like any other.
        with suppress(OSError), open(self._record, "a", encoding="utf-8") as file:
            file.write(f"{task_id}\n")

    def _created(self, task_id: TaskId) -> bool:
        return str(task_id) in _text(self._record).split("\n")

    def _is_own(self, task_id: TaskId) -> bool:
        if self._task_id:
            return str(task_id) == self._task_id
        # An agent may pass only some of the variables on to an MCP server.
        return _text(self._task_file).startswith(f"### {task_id}: ")


def end_claims(task_file: Path, store: Callable[[], Store]) -> None:
    """Put the tasks that an attempt claimed back as they were, unless someone else has them."""
    record, claims = task_file.with_name(_CLAIMS), {}
    for line in _text(record).splitlines():
        with suppress(ValueError, TypeError):
            task_id, owner, before, status = json.loads(line)
            claims[task_id] = owner, Patch(owner=str(before), status=Status(status))

    def release(plan: Plan) -> Edit:
        held = (task for task in map(plan.graph.tasks.get, claims) if task and task.claimant)
        return Edit(changed={t.id: claims[t.id][1] for t in held if t.owner == claims[t.id][0]})

    if claims:
        store().change(release)
        record.unlink()


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace")
    except OSError:
        return ""


def guard_for(plan: Path) -> AttemptGuard | None:
    """Return the guard if this is the plan of the run that started this process."""
    own = os.environ.get("PLANWAVE_PLAN")
    with suppress(OSError):
        if inside_attempt() and own and os.path.samefile(own, plan):
            task_file = Path(os.environ["PLANWAVE_TASK_FILE"])
            return AttemptGuard(task_file, os.environ.get("PLANWAVE_TASK_ID", ""))
    return None
