"""The subcommands of `planwave task`: what each takes, does and prints.

They are data here, and not click's decorators, so that a plain call need not load click.
"""

import gc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from planwave.graph.task import Task
from planwave.graph.text import listed, one_line
from planwave.plans.manager import (
    NOTHING_READY,
    TaskManager,
    problems_last_seen,
    task_lines,
)
from planwave.ui.managers import user_manager
from planwave.ui.output import Output, warn


class Option(NamedTuple):
    flag: str
    metavar: str
    help: str
    gather: Callable[[Sequence[str]], object] | None = None
    """Makes one value of all that a repeatable option was given."""
    required: bool = False

    @property
    def name(self) -> str:
        return self.flag[2:].replace("-", "_")

    def value(self, given: Sequence[str]) -> object:
        return self.gather(given) if self.gather else given[-1] if given else None


class Operation(NamedTuple):
    call: Callable[..., Task | list[Task] | None]
    """Takes the manager, the argument if there is one, and the options by name."""
    help: str
    example: str
    argument: str = ""
    """The argument's name as usage shows it, in brackets if it is optional."""
    options: tuple[Option, ...] = ()

    @property
    def needs_argument(self) -> bool:
        return self.argument.isalpha()


def _paths(given: Sequence[str]) -> tuple[str, ...] | None:
    return tuple(path for path in given if path not in ("", "[]")) if given else None


def _ids(given: Sequence[str]) -> list[str]:
    """Split lists of IDs. An empty one is kept to be refused, as it is likely an unset variable."""
    lists = (text.strip("[], ") for text in given if text != "[]")
    return [each.strip() for text in lists for each in text.split(",")]


_TOUCHES = "Files, folders or globs that it may change. Repeatable; '' declares none."
_DETAILS = (
    Option("--description", "T", "What to do."),
    Option("--touches", "PATH", _TOUCHES, _paths),
    Option("--validation", "T", "Prose, or commands in backticks."),
    Option("--check-command", "CMD", "A command that must exit 0."),
    Option("--run-command", "CMD", "A command that does the task."),
    Option("--conflict-group", "NAME", "Its tasks never run together."),
    Option("--location", "T", "Where the work is."),
)
OPERATIONS = {
    "create": Operation(
        TaskManager.create,
        "Add a task.",
        """"Write tests" --blocked-by 2 --touches tests/ --validation '`pytest`'""",
        "SUBJECT",
        (Option("--blocked-by", "ID", "A task that it waits for. Repeatable.", _ids), *_DETAILS),
    ),
    "get": Operation(TaskManager.get, "Show one task in full.", "T2 --plan plan.md --json", "ID"),
    "update": Operation(
        TaskManager.update,
        "Change a task's status, blockers or fields.",
        "3 --add-blocked-by 4 --remove-blocked-by 2",
        "ID",
        (
            Option("--status", "S", "pending, in_progress or completed."),
            Option("--add-blocked-by", "ID", "Make it wait for this task. Repeatable.", _ids),
            Option("--remove-blocked-by", "ID", "Stop it waiting for this task. Repeatable.", _ids),
            Option("--subject", "T", "A new subject."),
            *_DETAILS,
            Option("--owner", "NAME", "Who has it; '' for nobody."),
            Option("--log", "T", "What was done."),
            Option("--files", "PATH", "A file that was changed. Repeatable.", _paths),
        ),
    ),
    "list": Operation(
        TaskManager.tasks, "List every task, with its unfinished blockers.", "--plan plan.md"
    ),
    "ready": Operation(
        TaskManager.ready, "List the pending tasks that wait for nothing.", "--json"
    ),
    "claim": Operation(
        TaskManager.claim,
        "Take a task, or the best ready one. Exactly one claimant wins.\n\n"
        "Exits 1 if no task is ready.",
        "--owner worker-1 --json",
        "[ID]",
        (Option("--owner", "NAME", "Who takes it.", required=True),),
    ),
    "insert": Operation(
        TaskManager.insert,
        "Put a new task between two others, in one step.",
        '"Deep Thinking" --after 2 --before 3',
        "SUBJECT",
        (
            Option("--after", "ID", "The task that it waits for.", required=True),
            Option("--before", "ID", "The task that will wait for it.", required=True),
            *_DETAILS,
        ),
    ),
    "delete": Operation(
        TaskManager.delete,
        "Delete a task that nothing waits for. Its ID is never used again.",
        "4",
        "ID",
    ),
}


class Call(NamedTuple):
    operation: str
    argument: str | None
    options: dict[str, Any]
    plan: str | None
    as_json: bool
    plan_format: str = ""

    def perform(self) -> int:
        gc.disable()  # the process is brief, and a plan is many objects with no garbage among them
        tasks = user_manager(self.plan or None, self.plan_format)
        arguments = [] if self.argument is None else [self.argument]
        given = {name: value for name, value in self.options.items() if value is not None}
        result = OPERATIONS[self.operation].call(tasks, *arguments, **given)
        for problem in problems_last_seen(tasks):
            warn(problem)
        _show(self.operation, result, as_json=self.as_json)
        return int(result is None)


def _show(operation: str, result: Task | list[Task] | None, *, as_json: bool) -> None:
    out = Output()
    if result is None:
        Output(err=True).line(NOTHING_READY)
        if as_json:
            out.json(None)
    elif as_json:
        out.json(
            [each.to_json() for each in result] if isinstance(result, list) else result.to_json()
        )
    elif isinstance(result, list):
        out.line(task_lines(result) if result or operation == "list" else NOTHING_READY)
    elif operation == "delete":
        out.line(f"Deleted #{result.id}: {one_line(result.subject)}")
    else:
        out.line(task_lines([result]))
        for key, value in result.to_json().items() if operation == "get" else ():
            if key not in ("id", "subject", "blockedBy") and (value or key == "touches"):
                text = f"[{listed(value, 1000)}]" if isinstance(value, list) else str(value)
                out.line(f"  {key}: " + text.replace("\n", "\n    "))
