"""`TaskManager` as tools, for the MCP server, the chat and the built-in agent alike."""

import json
from collections.abc import Callable
from typing import Any

from planwave.agents.builtin.tools import Argument, Tool
from planwave.graph.task import Task, TaskId
from planwave.plans.manager import NOTHING_READY, TaskManager, task_lines

GUIDE = (
    "The task graph is kept on disk, and outlasts this conversation. An edge is stored once, on "
    "the task that waits: to make B follow A, give B the blocker A. A task's blockedBy lists its "
    "unfinished blockers, and dependsOn lists all of them. Completing a task unblocks the tasks "
    "that wait for it. To put a new task between two others, use task_insert."
)
_ONE_EDGE = (
    "An edge is changed only on the task that waits: to make task A block task B, "
    "call task_update with task_id B and addBlockedBy [A]."
)
_TASK_ID = Argument(TaskId, "The task's ID, as task_list shows it.", required=True)
_SUBJECT = Argument(str, "A title of a few words.", required=True)
_DETAILS = {
    "description": Argument(str, "What to do, in enough detail for someone else to do it."),
    "touches": Argument(
        list[str],
        "The files, folders and globs that the task may change, relative to the project root. "
        "An empty list declares that it changes nothing. A run of a Markdown plan needs this.",
    ),
    "location": Argument(str, "Where the work is. A plan in an Autolab project needs this."),
    "validation": Argument(str, "How to tell that it is done: prose, or commands in backticks."),
    "check_command": Argument(str, "A shell command that must exit 0 for the task to pass."),
    "conflict_group": Argument(str, "Tasks that share this name never run together."),
}
_CHANGES = {
    "task_id": _TASK_ID,
    "status": Argument(str, "pending, in_progress or completed."),
    "add_blocked_by": Argument(
        list[TaskId], "IDs of further tasks that this one must wait for.", also="addBlockedBy"
    ),
    "remove_blocked_by": Argument(
        list[TaskId], "IDs of tasks that this one no longer waits for.", also="removeBlockedBy"
    ),
    "subject": _SUBJECT._replace(required=False),
    **_DETAILS,
    "owner": Argument(str, "Who has the task. An empty string means nobody."),
    "log": Argument(str, "What was done. It replaces the log."),
    "files": Argument(list[str], "The files that were edited or created."),
}


def task_tools(manager: Callable[[], TaskManager]) -> list[Tool]:
    """Build the task tools. Each call asks `manager`, so an unreachable plan fails just that."""

    def one(operation: Callable[..., Task | None]) -> Callable[..., str]:
        def call(**arguments: Any) -> str:
            if (task := operation(manager(), **arguments)) is None:
                return NOTHING_READY
            return json.dumps(task.to_json(), indent=2, ensure_ascii=False)

        return call

    def lines(text: Callable[[TaskManager], str]) -> Callable[[], str]:
        def call() -> str:
            tasks = manager()
            return "\n".join([text(tasks), *(f"warning: {each}" for each in tasks.problems())])

        return call

    blockers = Argument(list[TaskId], "IDs of the tasks that it must wait for.", also="blockedBy")
    return [
        Tool(
            "task_create",
            "Add a pending task. Returns it, with its new ID.",
            {"subject": _SUBJECT, "blocked_by": blockers, **_DETAILS},
            one(TaskManager.create),
            hint=_ONE_EDGE,
        ),
        Tool(
            "task_update",
            "Change a task's status, its blockers or its fields, all or nothing. Completing a "
            "task unblocks those that wait for it, and reopening it blocks them again.",
            _CHANGES,
            one(TaskManager.update),
            hint=_ONE_EDGE,
        ),
        Tool(
            "task_get",
            "Show one task in full.",
            {"task_id": _TASK_ID},
            one(TaskManager.get),
            read_only=True,
        ),
        Tool(
            "task_list",
            "List every task with its unfinished blockers: [ ] pending, [>] in progress, [x] done.",
            {},
            lines(TaskManager.list_all),
            read_only=True,
        ),
        Tool(
            "task_ready",
            "List the pending tasks that wait for nothing.",
            {},
            lines(lambda tasks: task_lines(tasks.ready(), empty=NOTHING_READY)),
            read_only=True,
        ),
        Tool(
            "task_claim",
            "Take a ready task and mark it in progress. Of several claimants, exactly one wins.",
            {
                "task_id": Argument(TaskId, "Leave it out to take the best ready task."),
                "owner": Argument(str, "Your name.", required=True),
            },
            one(TaskManager.claim),
        ),
        Tool(
            "task_insert",
            "Put a new task between two others in one step: B -> C becomes B -> new -> C.",
            {
                "subject": _SUBJECT,
                "after": Argument(TaskId, "B, the task that comes first.", required=True),
                "before": Argument(TaskId, "C, the task that will wait for it.", required=True),
                **_DETAILS,
            },
            one(TaskManager.insert),
        ),
        Tool(
            "task_delete",
            "Delete a task that no other task waits for. Its ID is never used again.",
            {"task_id": _TASK_ID},
            one(TaskManager.delete),
        ),
    ]
