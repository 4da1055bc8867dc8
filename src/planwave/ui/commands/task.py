import gc
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from planwave.graph.task import Task
from planwave.graph.text import listed, one_line
from planwave.plans.manager import (
    NOTHING_READY,
    TaskManager,
    default_manager,
    problems_last_seen,
    task_lines,
)
from planwave.ui.output import Output, warn

_Decorated = Callable[..., Any]
_PLAN_HELP = "A task folder or a Markdown plan. [default: $PLANWAVE_PLAN, or .tasks]"

plan_option = click.option(
    "--plan", metavar="PLAN", type=click.Path(readable=False), help=_PLAN_HELP
)


def _common_options(function: _Decorated) -> _Decorated:
    as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    return plan_option(as_json(function))


def _paths(_: click.Context, __: click.Parameter, value: tuple[str, ...]) -> tuple[str, ...] | None:
    return tuple(path for path in value if path not in ("", "[]")) if value else None


def _ids_option(name: str, about: str) -> Callable[[_Decorated], _Decorated]:
    def split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
        return [each.strip() for text in given for each in text.strip("[]").split(",")]

    return click.option(
        name, metavar="ID", multiple=True, callback=split, help=f"{about} Repeatable."
    )


def _detail_options(function: _Decorated) -> _Decorated:
    touches_help = "A file, folder or glob that it may change. Repeatable; '' declares none."
    for option in reversed(
        [
            click.option("--description", metavar="T", help="What to do."),
            click.option(
                "--touches", metavar="PATH", multiple=True, callback=_paths, help=touches_help
            ),
            click.option("--validation", metavar="T", help="Prose, or commands in backticks."),
            click.option("--check-command", metavar="CMD", help="A command that must exit 0."),
            click.option("--run-command", metavar="CMD", help="A command that does the task."),
            click.option("--conflict-group", metavar="NAME", help="Its tasks never run together."),
            click.option("--location", metavar="T", help="Where the work is."),
        ]
    ):
        function = option(function)
    return function


@click.group("task")
@_common_options
@click.pass_context
def command(context: click.Context, plan: str | None, as_json: bool) -> None:
    """Read and edit the task graph, even during a run.

    \b
    Example:
      planwave task create "Setup project"
      planwave task create "Write code" --blocked-by 1
      planwave task list
    """
    gc.disable()  # the process is brief, and a plan is many objects with no garbage among them
    context.obj = (plan, as_json)


def _operation(name: str) -> Callable[[_Decorated], click.Command]:
    """Make a subcommand of a function that takes the manager and returns tasks."""

    def register(function: _Decorated) -> click.Command:
        @wraps(function)
        def invoke(plan: str | None, as_json: bool, **arguments: Any) -> int:
            outer_plan, outer_json = click.get_current_context().obj
            tasks = default_manager(plan or outer_plan)
            result = function(tasks, **arguments)
            for problem in problems_last_seen(tasks):
                warn(problem)
            _show(name, result, as_json=as_json or outer_json)
            return int(result is None)

        subcommand = command.command(name)(invoke)
        return _common_options(subcommand)  # type: ignore[return-value]

    return register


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


@_operation("create")
@click.argument("subject")
@_ids_option("--blocked-by", "A task that it waits for.")
@_detail_options
def create(tasks: TaskManager, subject: str, description: str | None, **details: Any) -> Task:
    """Add a task.

    \b
    Example:
      planwave task create "Write tests" --blocked-by 2 --touches tests/ --validation '`pytest`'
    """
    return tasks.create(subject, description or "", **details)


@_operation("get")
@click.argument("task_id", metavar="ID")
def get(tasks: TaskManager, task_id: str) -> Task:
    """Show one task in full.

    \b
    Example:
      planwave task get T2 --plan plan.md --json
    """
    return tasks.get(task_id)


@_operation("update")
@click.argument("task_id", metavar="ID")
@click.option("--status", metavar="S", help="pending, in_progress or completed.")
@_ids_option("--add-blocked-by", "Make it wait for this task.")
@_ids_option("--remove-blocked-by", "Stop it waiting for this task.")
@click.option("--subject", metavar="T", help="A new subject.")
@_detail_options
@click.option("--owner", metavar="NAME", help="Who has it; '' for nobody.")
@click.option("--log", metavar="T", help="What was done.")
@click.option(
    "--files", metavar="PATH", multiple=True, callback=_paths, help="A file that was changed."
)
def update(tasks: TaskManager, task_id: str, **changes: Any) -> Task:
    """Change a task's status, blockers or fields.

    \b
    Example:
      planwave task update 3 --add-blocked-by 4 --remove-blocked-by 2
    """
    return tasks.update(task_id, **changes)


@_operation("list")
def list_tasks(tasks: TaskManager) -> list[Task]:
    """List every task, with its unfinished blockers.

    \b
    Example:
      planwave task list --plan plan.md
    """
    return tasks.tasks()


@_operation("ready")
def ready(tasks: TaskManager) -> list[Task]:
    """List the pending tasks that wait for nothing.

    \b
    Example:
      planwave task ready --json
    """
    return tasks.ready()


@_operation("claim")
@click.argument("task_id", metavar="[ID]", required=False)
@click.option("--owner", metavar="NAME", required=True, help="Who takes it.")
def claim(tasks: TaskManager, task_id: str | None, owner: str) -> Task | None:
    """Take a task, or the best ready one. Exactly one claimant wins.

    Exits 1 if no task is ready.

    \b
    Example:
      planwave task claim --owner worker-1 --json
    """
    return tasks.claim(task_id, owner=owner)


@_operation("insert")
@click.argument("subject")
@click.option("--after", metavar="ID", required=True, help="The task that it waits for.")
@click.option("--before", metavar="ID", required=True, help="The task that will wait for it.")
@_detail_options
def insert(tasks: TaskManager, subject: str, description: str | None, **details: Any) -> Task:
    """Put a new task between two others, in one step.

    \b
    Example:
      planwave task insert "Deep Thinking" --after 2 --before 3
    """
    return tasks.insert(subject, description or "", **details)


@_operation("delete")
@click.argument("task_id", metavar="ID")
def delete(tasks: TaskManager, task_id: str) -> Task:
    """Delete a task that nothing waits for. Its ID is never used again.

    \b
    Example:
      planwave task delete 4
    """
    return tasks.delete(task_id)
