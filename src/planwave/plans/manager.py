"""The task operations. The command line, the MCP server and the chat are thin views of these."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, Unpack, cast

from planwave.graph import edits
from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.problems import ProblemError, errors
from planwave.graph.task import Edit, Status, Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.plans.attempt_guard import AttemptGuard, guard_for, inside_attempt
from planwave.plans.base import OWN_FORMAT, Plan, Store
from planwave.plans.details import Details, patch_of
from planwave.plans.folder.plan import FolderPlan
from planwave.plans.open import open_store
from planwave.plans.values import read_name
from planwave.system.places import STATE_FOLDER, TASK_FILE, project_root

DEFAULT_FOLDER = ".tasks"
NOTHING_READY = "No task is ready."
_MAX_PROBLEMS = 20
_MARKS = {Status.PENDING: "[ ]", Status.IN_PROGRESS: "[>]", Status.COMPLETED: "[x]"}
EDITS: set[str] = set()
"""The names of the methods that write."""
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _edits(method: _Method) -> _Method:
    """Mark a method that writes. In a sandbox, the run calls it on the attempt's behalf."""

    @wraps(method)
    def call(self: "TaskManager", *arguments: Any, **named: Any) -> Any:
        if (guard := self._guard()) and (address := guard.run_address()):
            from planwave.plans.relay import relayed

            self._last_seen = None
            return relayed(address, method.__name__, arguments, named)
        return method(self, *arguments, **named)

    EDITS.add(method.__name__)
    return cast(_Method, call)


class TaskManager:
    """Reads and edits a task folder or plan file. Calls are atomic across processes and threads.

    An edit that would break the graph raises `RefusedError`, and a plan that cannot be read or
    written raises `PlanwaveError`. `touches` are relative to `root`, by default the project that
    holds the current folder. `plan_format` names a file's format, as `--plan-format` does.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] = DEFAULT_FOLDER,
        *,
        root: str | os.PathLike[str] | None = None,
        plan_format: str = "",
    ) -> None:
        self._store = open_store(Path(path), plan_format)
        self._root = project_root(Path.cwd()) if root is None else Path(root).resolve()
        self._lock = threading.Lock()
        self._last_seen: Plan | None = None
        self._on_status: Callable[[Task], None] = lambda task: None
        """Called after each `update` that was given a status, except inside an attempt."""

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def root(self) -> Path:
        return self._root

    def get(self, task_id: TaskId) -> Task:
        with self._reading(self._store.for_tasks([task_id])) as plan:
            return plan.graph.view(_known(plan, task_id))

    def tasks(self) -> list[Task]:
        """Return every task, in ID order for a task folder and in file order for a plan file."""
        with self._reading() as plan:
            return [plan.graph.view(task.id) for task in plan.graph]

    def ready(self) -> list[Task]:
        """Return the pending tasks that wait for nothing."""
        with self._reading() as plan:
            return [plan.graph.view(task.id) for task in plan.graph.ready()]

    def list_all(self) -> str:
        return task_lines(self.tasks())

    def problems(self) -> list[str]:
        """List the first few missing dependencies, cycles and doubtful values. Edits mend these."""
        with self._reading() as plan:
            return _problems(plan)

    @_edits
    def create(
        self,
        subject: str,
        description: str = "",
        *,
        blocked_by: Iterable[TaskId] = (),
        **details: Unpack[Details],
    ) -> Task:
        patch = patch_of(self._root, subject or "", description, None, details)
        blockers = _references(blocked_by)
        return self._edit(
            lambda plan: edits.create(plan.next_id(), patch, [_known(plan, b) for b in blockers]),
            self._store.for_tasks(blockers),
            create=True,
        )

    @_edits
    def update(
        self,
        task_id: TaskId,
        status: str | None = None,
        add_blocked_by: Iterable[TaskId] | None = None,
        remove_blocked_by: Iterable[TaskId] | None = None,
        *,
        subject: str | None = None,
        description: str | None = None,
        **details: Unpack[Details],
    ) -> Task:
        patch = patch_of(self._root, subject, description, status, details)
        add, remove = _references(add_blocked_by), _references(remove_blocked_by)

        def decide(plan: Plan) -> Edit:
            known = _known(plan, task_id)
            removed = [_blocker(plan, known, each) for each in remove]
            return edits.update(plan.stated, known, patch, [_known(plan, e) for e in add], removed)

        store = self._store.for_tasks([task_id, *add, *remove], [(task_id, each) for each in add])
        task = self._edit(decide, store, about=task_id)
        if status is not None and not inside_attempt():
            self._on_status(task)
        return task

    @_edits
    def insert(
        self,
        subject: str,
        description: str = "",
        *,
        after: TaskId,
        before: TaskId,
        **details: Unpack[Details],
    ) -> Task:
        """Put a new task between two others: `after -> before` becomes `after -> new -> before`."""
        patch = patch_of(self._root, subject or "", description, None, details)
        return self._edit(
            lambda plan: edits.insert(
                plan.stated, plan.next_id(), patch, _known(plan, after), _known(plan, before)
            )
        )

    @_edits
    def claim(self, task_id: TaskId | None = None, *, owner: str) -> Task | None:
        """Claim that task, or else the best ready one. Return None if no task is ready."""
        if not read_name(owner := one_line(owner)):  # a plan reads `none` and `n/a` as nobody
            raise RefusedError("a claim needs an owner; give a name")

        def decide(plan: Plan) -> Edit:
            chosen = edits.best_ready(plan.graph) if task_id is None else _known(plan, task_id)
            if chosen is None:
                raise _NothingReadyError
            return edits.claim(plan.stated, chosen, owner)

        try:
            return self._edit(decide)
        except _NothingReadyError:
            return None

    @_edits
    def delete(self, task_id: TaskId) -> Task:
        """Delete a task, and return it as it was. Its ID is never given out again."""
        return self._edit(lambda plan: edits.delete(plan.stated, _known(plan, task_id)))

    def _guard(self) -> AttemptGuard | None:
        return guard_for(self.path)

    @contextmanager
    def _reading(self, store: Store | None = None) -> Iterator[Plan]:
        """Lock and yield the plan. A missing folder is empty; a missing file is likely a typo."""
        with self._lock:
            if self._store.is_folder and not self.path.exists():
                yield FolderPlan(self.path, {}, [])
            else:
                self._last_seen = _without_errors((store or self._store).read())
                yield self._last_seen

    def _edit(
        self,
        decide: Callable[[Plan], Edit],
        store: Store | None = None,
        *,
        about: TaskId | None = None,
        create: bool = False,
    ) -> Task:
        """Make the edit, and return the task that it is about."""
        guard, edit = self._guard(), Edit()
        task_id: TaskId = ""
        deleted: Task | None = None

        def checked(plan: Plan) -> Edit:
            nonlocal edit, task_id, deleted
            edit = decide(_without_errors(plan))
            if guard:
                guard.check(plan, edit)
                guard.note_claims(plan, edit)
            if edit.created and self._is_linted_by_autolab(plan):
                from planwave.plans.autolab import refuse_incomplete  # slow to load

                refuse_incomplete(*edit.created.values())
            ids = [*edit.created, *edit.changed, *edit.deleted]
            task_id = ids[0] if about is None else _known(plan, about)
            deleted = plan.graph.view(task_id) if edit.deleted else None
            return edit

        with self._lock:
            store = store or self._store
            plan = store.change(checked, create=create or store.is_folder)
            self._last_seen = plan
            if guard and edit.created:
                guard.note_created(task_id)
            return deleted or plan.graph.view(task_id)

    def _is_linted_by_autolab(self, plan: Plan) -> bool:
        is_markdown = plan.format == OWN_FORMAT and not self._store.is_folder
        in_project = self.path.is_relative_to(self._root)
        return is_markdown and in_project and (self._root / ".autolab/state.json").exists()


def default_manager(path: str | None = None, plan_format: str = "") -> TaskManager:
    """Open `path`, or else the run's own plan inside an attempt, or else the project's `.tasks`."""
    if "PLANWAVE_WORKER" in os.environ:
        raise PlanwaveError(
            "this attempt runs on a worker, and the plan is on another machine; "
            "report the change in your task's log"
        )
    given_root = os.environ.get("PLANWAVE_ROOT")
    here = project_root(Path.cwd())
    root = Path(given_root) if given_root else here
    in_workspace = (here / STATE_FOLDER / TASK_FILE).exists()
    if in_workspace and not given_root and (here / (path or "")).resolve().is_relative_to(here):
        raise PlanwaveError(
            f"{here} is an attempt's workspace, whose copy of the plan is thrown away; "
            f"pass PLANWAVE_ROOT, PLANWAVE_PLAN and PLANWAVE_TASK_FILE on to this command"
        )
    if path is None:
        usual = os.environ.get("PLANWAVE_PLAN") or root / DEFAULT_FOLDER
        return TaskManager(usual, root=root, plan_format=plan_format)
    plan = Path(os.path.abspath(path))
    task_file = Path(os.environ.get("PLANWAVE_TASK_FILE", "/"))
    if given_root and task_file.is_relative_to(here) and plan.is_relative_to(here):
        plan = root / plan.relative_to(here)  # the workspace's copy of a plan never lands
    return TaskManager(plan, root=root, plan_format=plan_format)


def problems_last_seen(tasks: TaskManager) -> list[str]:
    """Return `tasks.problems()` as of its latest call, without reading the plan again."""
    return tasks.problems() if tasks._last_seen is None else _problems(tasks._last_seen)


def task_lines(tasks: Iterable[Task], *, empty: str = "No tasks.") -> str:
    return "\n".join(map(_task_line, tasks)) or empty


def _task_line(task: Task) -> str:
    shelved = f" ({task.shelved})"
    if not task.shelved or task.subject.lower().endswith(shelved):
        shelved = ""
    blocked = f" (blocked by: [{', '.join(map(str, task.blocked_by))}])" if task.blocked_by else ""
    kinds = " (optional)" * task.optional + " (for a person)" * task.manual
    if task.paused:
        blocked += f" (after the manual steps of #{task.paused})"
    return f"{_MARKS[task.status]} #{task.id}: {one_line(task.subject + shelved)}{kinds}{blocked}"


class _NothingReadyError(Exception):
    pass


def _problems(plan: Plan) -> list[str]:
    problems = plan.graph_problems() + plan.problems
    if not plan.graph and plan.has_text:
        problems.append(plan.no_task_problem())
    return [str(problem) for problem in problems[:_MAX_PROBLEMS]]


def _without_errors(plan: Plan) -> Plan:
    """Return the plan, or raise its read errors, since a partly read graph gives wrong answers."""
    if found := errors(plan.problems):
        raise ProblemError(*found[:_MAX_PROBLEMS])
    return plan


def _known(plan: Plan, reference: TaskId) -> TaskId:
    if (found := plan.find(reference)) is None:
        choices = f"choose from {listed(plan.graph.tasks)}" if plan.graph else "create one first"
        name = str(reference).strip() or "with an empty ID"
        raise RefusedError(f"there is no task {name}; {choices}")
    return found


def _blocker(plan: Plan, waiter: TaskId, reference: TaskId) -> TaskId:
    """Resolve a blocker to remove, which may be a missing task that only `waiter` still names."""
    name = str(reference).strip().removeprefix("#").casefold()
    for each in plan.graph[waiter].depends_on:
        if each not in plan.graph and str(each).casefold() == name:
            return each
    return _known(plan, reference)


def _references(given: Iterable[TaskId] | None) -> list[TaskId]:
    # A lone "12" must not be taken for tasks 1 and 2.
    return [given] if isinstance(given, str | int) else list(given or ())
