"""Opens a plan for a person's edits, and remembers the statuses that they give on purpose."""

import os
from functools import partial
from pathlib import Path

from planwave.graph.errors import RefusedError
from planwave.graph.task import Task
from planwave.plans.manager import TaskManager, default_manager
from planwave.system.places import STATE_FOLDER


def user_manager(path: str | None = None, plan_format: str = "") -> TaskManager:
    tasks = default_manager(path, plan_format)
    tasks._on_status = partial(_note_word, tasks.root, tasks.path)
    return tasks


def refuse_inside_attempt(plan: Path, reason: str) -> None:
    """Refuse to let an agent speak for the user in the plan that it is working on."""
    running = os.environ.get("PLANWAVE_PLAN")
    if running and "PLANWAVE_TASK_FILE" in os.environ and Path(running).name == plan.name:
        raise RefusedError(reason)


def _note_word(root: Path, plan: Path, task: Task) -> None:
    if (root / STATE_FOLDER / "journal.db").exists():  # these are slow to load
        from planwave.history.doubts import doubts_of
        from planwave.system.state_folder import Layout

        with doubts_of(Layout(root, plan)) as doubts:
            doubts.note_word(task)
