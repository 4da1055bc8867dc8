"""Opens a plan for a person's edits, and remembers the statuses and checks that they give."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from planwave.graph.errors import RefusedError
from planwave.graph.task import Edit, Patch, Status, Task, TaskId
from planwave.plans.attempt_guard import inside_attempt, restore_variables
from planwave.plans.base import OWN_FORMAT, Plan, Store
from planwave.plans.manager import TaskManager, default_manager
from planwave.system.places import STATE_FOLDER
from planwave.ui.default_plan import default_plan

if TYPE_CHECKING:
    from planwave.history.doubts import Doubts


def user_manager(path: str | None = None, plan_format: str = "") -> TaskManager:
    restore_variables()
    if path is None and not os.environ.get("PLANWAVE_PLAN"):
        path = default_plan()
    tasks = default_manager(path, plan_format)
    if inside_attempt():
        return tasks
    return _UserManager(tasks.path, tasks.root, plan_format)


def refuse_inside_attempt(plan: Path, reason: str) -> None:
    """Refuse to let an agent speak for the user in the plan that it is working on."""
    running = os.environ.get("PLANWAVE_PLAN")
    if running and "PLANWAVE_TASK_FILE" in os.environ and Path(running).name == plan.name:
        raise RefusedError(reason)


class _UserManager(TaskManager):
    """Imports the history only when an edit bears on it, since that is slow to load."""

    def __init__(self, path: Path, root: Path, plan_format: str) -> None:
        super().__init__(path, root=root, plan_format=plan_format)
        self._on_status = self._note_word

    def _edit(
        self,
        decide: Callable[[Plan], Edit],
        store: Store | None = None,
        *,
        about: TaskId | None = None,
        create: bool = False,
    ) -> Task:
        given = Patch()

        def with_record(plan: Plan) -> Edit:
            nonlocal given
            edit = decide(plan)
            if about is None or not edit.changed or not self._has_history():
                return edit
            ((task_id, given),) = edit.changed.items()
            if given.status is None or plan.graph[task_id].done:
                return edit
            return edit._replace(changed={task_id: self._with_lost_record(plan, task_id, given)})

        task = super()._edit(with_record, store, about=about, create=create)
        if given.validation is not None or given.check_command is not None:
            with self._doubts() as doubts:
                doubts.note_given_checks(task)
        return task

    def _with_lost_record(self, plan: Plan, task_id: TaskId, patch: Patch) -> Patch:
        """Add the log and the files to a patch that completes a task whose record is lost."""
        from planwave.core.plan_state import completed
        from planwave.history.doubts import Kind
        from planwave.plans.autolab import lintable

        with self._doubts() as doubts:
            # A plan of the own format goes on showing the loss, and may be read only in part.
            found = doubts.find(plan, remember=plan.format != OWN_FORMAT)
        is_lost = any((each.task, each.kind) == (task_id, Kind.LOST_RECORD) for each in found)
        if not (is_lost and patch.status is Status.COMPLETED):
            return patch
        record = completed(doubts.landings.of_task[task_id][-1])
        record = lintable(record) if self._is_linted_by_autolab(plan) else record
        return record._replace(**patch.given())

    def _note_word(self, task: Task) -> None:
        if self._has_history():
            with self._doubts() as doubts:
                doubts.note_word(task)

    def _has_history(self) -> bool:
        return (self.root / STATE_FOLDER / "journal.db").exists()

    def _doubts(self) -> AbstractContextManager["Doubts"]:
        from planwave.history.doubts import doubts_of
        from planwave.system.state_folder import Layout

        return doubts_of(Layout(self.root, self.path))
