from typing import Any

import click

from planwave.history.needs import command_line
from planwave.ui import background
from planwave.ui.commands import run
from planwave.ui.output import Output

_AS_TYPED = "planwave.arguments"
_FROM_RUN = [each for each in run.command.params if each.name != "json"]


class _AsTyped(click.Command):
    """Keeps its arguments as they were typed, to pass them on."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_AS_TYPED] = list(args)
        return super().parse_args(ctx, args)


@click.command("start", cls=_AsTyped, params=_FROM_RUN)
@click.pass_context
def command(context: click.Context, /, plan: str, **_: Any) -> int:
    """Start `planwave run` in the background.

    It returns once the run is under way, or with exit code 2 if preflight fails. The run outlives
    this command and its terminal.

    \b
    Example:
      planwave start plan.md --agent claude && planwave wait plan.md
    """
    return in_background(plan, context.meta[_AS_TYPED], "run")


def in_background(plan: str, arguments: list[str], verb: str) -> int:
    layout = background.layout_of(plan)
    started = background.start(layout, arguments, verb)
    if started.output:
        Output(err=bool(started.exit_code)).line(started.output.rstrip())
    if started.exit_code is None:
        follow, end = (command_line(name, layout) for name in ("wait", "stop"))
        how = f"To follow it: {follow}\nTo end it: {end}"
        Output().line(how, lead="Started in the background.\n", colour="green")
    return started.exit_code or 0
