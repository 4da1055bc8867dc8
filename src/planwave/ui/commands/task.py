from typing import Any

import click

from planwave.ui.options import plan_format_option
from planwave.ui.task_operations import OPERATIONS, Call, Operation

_PLAN_HELP = (
    "A task folder or a plan file. [default: $PLANWAVE_PLAN, `plan` in planwave.toml, or .tasks]"
)

plan_option = click.option(
    "--plan", metavar="PLAN", type=click.Path(readable=False), help=_PLAN_HELP
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group("task")
@plan_option
@_json_option
@click.pass_context
def command(context: click.Context, plan: str | None, as_json: bool) -> None:
    """Read and edit the task graph, even during a run.

    \b
    Example:
      planwave task create "Setup project"
      planwave task create "Write code" --blocked-by 1
      planwave task list
    """
    context.obj = (plan, as_json)


def _subcommand(name: str, operation: Operation) -> click.Command:
    def invoke(plan: str | None, as_json: bool, argument: str | None = None, **given: Any) -> int:
        outer_plan, outer_json = click.get_current_context().obj
        options = {each.name: each.value(given[each.name]) for each in operation.options}
        where = (plan or outer_plan, as_json or outer_json, given["plan_format"] or "")
        return Call(name, argument, options, *where).perform()

    params: list[click.Parameter] = [
        click.Option([o.flag], metavar=o.metavar, help=o.help, multiple=True, required=o.required)
        for o in operation.options
    ]
    if operation.argument:
        required = operation.needs_argument
        params.append(click.Argument(["argument"], required, metavar=operation.argument))
    text = f"{operation.help}\n\n\b\nExample:\n  planwave task {name} {operation.example}"
    bare = click.Command(name, callback=invoke, params=params, help=text)
    return _json_option(plan_format_option(plan_option(bare)))


for _name, _operation in OPERATIONS.items():
    command.add_command(_subcommand(_name, _operation))
