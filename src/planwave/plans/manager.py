"""The task operations. The command line, the MCP server and the chat are thin views of these."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from planwave.graph import edits
from planwave.graph.errors import RefusedError
from planwave.graph.graph import Graph
from planwave.graph.task import Edit, Patch, Status, Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.plans.problems import ProblemError, errors
from planwave.plans.scope import project_root
from planwave.plans.store import Plan, open_store

DEFAULT_FOLDER = ".tasks"
NOTHING_READY = "No task is ready."
_MAX_PROBLEMS = 20
_MARKS = {Status.PENDING: "[ ]", Status.IN_PROGRESS: "[>]", Status.COMPLETED: "[x]"}


class Details(TypedDict, total=False):
    """The optional fields that `create`, `insert` and `update` take. None leaves one alone."""

    touches: Iterable[str] | None
    validation: str | None
    check_command: str | None
    run_command: str | None
    conflict_group: str | None
    location: str | None
    owner: str | None
    log: str | None
    files: Iterable[str] | None


class TaskManager:
    """A task folder or a Markdown plan. Each call is all or nothing, across processes.

    An edit that would break the graph raises `RefusedError`, and a plan that cannot be read or
    written raises `PlanwaveError`. `touches` are relative to `root`, by default the project that
    holds the current folder.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] = DEFAULT_FOLDER,
        *,
        root: str | os.PathLike[str] | None = None,
    ) -> None:
        self._store = open_store(Path(path))
        self._root = project_root(Path.cwd()) if root is None else Path(root).resolve()

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def root(self) -> Path:
        return self._root

    def get(self, task_id: TaskId) -> Task:
        plan = self._read()
        if plan is None:
            raise RefusedError(f"there is no task {task_id}: there are no tasks yet")
        return plan.graph.view(_known(plan, task_id))

    def tasks(self) -> list[Task]:
        """In ID order for a task folder, and in file order for a Markdown plan."""
        graph = self._graph()
        return [graph.view(task.id) for task in graph]

    def ready(self) -> list[Task]:
        """The pending tasks that wait for nothing."""
        graph = self._graph()
        return [graph.view(task.id) for task in graph.ready()]

    def list_all(self) -> str:
        return task_lines(self.tasks())

    def problems(self) -> list[str]:
        """The first few edges to missing tasks, cycles and doubtful values. Edits mend these."""
        plan = self._read()
        found = [] if plan is None else plan.graph_problems() + plan.problems
        return [str(problem) for problem in found[:_MAX_PROBLEMS]]

    def create(
        self,
        subject: str,
        description: str = "",
        *,
        blocked_by: Iterable[TaskId] = (),
        **details: Unpack[Details],
    ) -> Task:
        patch = self._patch(subject, description, None, details)
        blockers = _references(blocked_by)
        return self._edit(
            lambda plan: edits.create(plan.next_id(), patch, [_known(plan, b) for b in blockers]),
            create=True,
        )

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
        patch = self._patch(subject, description, status, details)
        add, remove = _references(add_blocked_by), _references(remove_blocked_by)

        def decide(plan: Plan) -> Edit:
            known = _known(plan, task_id)
            # An edge to a task that no longer exists is removed by the name it has there.
            stored = {str(each): each for each in plan.graph[known].depends_on}
            removed = [stored[str(e)] if str(e) in stored else _known(plan, e) for e in remove]
            return edits.update(plan.graph, known, patch, [_known(plan, e) for e in add], removed)

        return self._edit(decide, about=task_id)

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
        patch = self._patch(subject, description, None, details)
        return self._edit(
            lambda plan: edits.insert(
                plan.graph, plan.next_id(), patch, _known(plan, after), _known(plan, before)
            )
        )

    def claim(self, task_id: TaskId | None = None, *, owner: str) -> Task | None:
        """Take that task, or the best ready one. None means that no task is ready."""
        if not (owner := one_line(owner)):
            raise RefusedError("a claim needs an owner; give a name")

        def decide(plan: Plan) -> Edit:
            chosen = edits.best_ready(plan.graph) if task_id is None else _known(plan, task_id)
            if chosen is None:
                raise _NothingReadyError
            return edits.claim(plan.graph, chosen, owner)

        try:
            return self._edit(decide)
        except _NothingReadyError:
            return None

    def delete(self, task_id: TaskId) -> Task:
        """Returns the task as it was. Its ID is never given out again."""
        return self._edit(lambda plan: edits.delete(plan.graph, _known(plan, task_id)))

    def _read(self) -> Plan | None:
        """A task folder that does not exist yet is empty. A missing file is more likely a typo."""
        if self._store.always_infers and not self.path.exists():
            return None
        return _sound(self._store.read())

    def _graph(self) -> Graph:
        plan = self._read()
        return Graph() if plan is None else plan.graph

    def _edit(
        self, decide: Callable[[Plan], Edit], *, about: TaskId | None = None, create: bool = False
    ) -> Task:
        """Make the edit, and return the task that it is about."""
        before: dict[TaskId, Task | None] = {}

        def checked(plan: Plan) -> Edit:
            edit = decide(_sound(plan))
            ids = [*edit.created, *edit.changed, *edit.deleted]
            task_id = ids[0] if about is None else _known(plan, about)
            before.clear()
            before[task_id] = plan.graph.view(task_id) if edit.deleted else None
            return edit

        plan = self._store.change(checked, create=create or self._store.always_infers)
        task_id, deleted = before.popitem()
        return deleted or plan.graph.view(task_id)

    def _patch(
        self, subject: str | None, description: str | None, status: str | None, details: Details
    ) -> Patch:
        if unknown := details.keys() - Details.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {listed(map(repr, sorted(unknown)))}")
        if subject is not None and not (subject := one_line(subject)):
            raise RefusedError("a task needs a subject; give it a few words")
        owner, files = details.get("owner"), details.get("files")
        patch = Patch(
            subject=subject,
            description=description,
            status=None if status is None else _status(status),
            validation=details.get("validation"),
            check_command=details.get("check_command"),
            run_command=details.get("run_command"),
            conflict_group=details.get("conflict_group"),
            location=details.get("location"),
            owner=None if owner is None else one_line(owner),
            log=details.get("log"),
            files=None if files is None else _paths(files),
        )
        touches = details.get("touches")
        if touches is None:
            return patch
        return replace(patch, touches=self._in_scope(_paths(touches)), scope_ok=True)

    def _in_scope(self, touches: tuple[str, ...]) -> tuple[str, ...]:
        from planwave.plans.autolab import project_scope

        scope = project_scope(self._root)
        for entry in touches:
            if fault := scope.fault(entry) or ("\n" in entry and "is not a path"):
                raise RefusedError(
                    f"touches: {entry} {fault}; "
                    f"give a path relative to the project root ({scope.describe()})"
                )
        return touches


def default_manager(path: str | None = None) -> TaskManager:
    """Inside an attempt, the run's own plan and root. Elsewhere, `.tasks` at the project root."""
    given_root = os.environ.get("PLANWAVE_ROOT")
    here = project_root(Path.cwd())
    root = Path(given_root) if given_root else here
    if path is None:
        return TaskManager(os.environ.get("PLANWAVE_PLAN") or root / DEFAULT_FOLDER, root=root)
    plan = Path(os.path.abspath(path))
    task_file = Path(os.environ.get("PLANWAVE_TASK_FILE", "/"))
    if given_root and task_file.is_relative_to(here) and plan.is_relative_to(here):
        plan = root / plan.relative_to(here)  # the workspace's copy of a plan never lands
    return TaskManager(plan, root=root)


def task_lines(tasks: Iterable[Task], *, empty: str = "No tasks.") -> str:
    lines = [
        f"{_MARKS[task.status]} #{task.id}: {one_line(task.subject)}"
        + (f" (blocked by: [{', '.join(map(str, task.blocked_by))}])" if task.blocked_by else "")
        for task in tasks
    ]
    return "\n".join(lines) or empty


class _NothingReadyError(Exception):
    pass


def _sound(plan: Plan) -> Plan:
    """A graph that was read only in part would give wrong answers."""
    if found := errors(plan.problems):
        raise ProblemError(*found[:_MAX_PROBLEMS])
    return plan


def _known(plan: Plan, reference: TaskId) -> TaskId:
    if (found := plan.find(reference)) is None:
        choices = f"choose from {listed(plan.graph.tasks)}" if plan.graph else "create one first"
        raise RefusedError(f"there is no task {reference}; {choices}")
    return found


def _status(word: str) -> Status:
    name = word.strip().lower().replace(" ", "_").replace("-", "_")
    try:
        return Status.PENDING if name == "not_completed" else Status(name)
    except ValueError:
        raise RefusedError(f"unknown status {word!r}; choose from {listed(Status)}") from None


def _references(given: Iterable[TaskId] | None) -> list[TaskId]:
    # A lone "12" must not be taken for tasks 1 and 2.
    return [given] if isinstance(given, str | int) else list(given or ())


def _paths(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
