from functools import partial

import click

from planwave.ui.commands.task import plan_option
from planwave.ui.managers import user_manager
from planwave.ui.options import plan_format_option


@click.command("mcp")
@plan_option
@plan_format_option
def command(plan: str | None, plan_format: str | None) -> None:
    """Serve the task and plan tools to an agent, over MCP.

    The agent starts this command itself, and talks to it on stdin and stdout.

    \b
    Example:
      claude mcp add planwave -- planwave mcp --plan plan.md
    """
    from planwave.ui.mcp_server import serve

    serve(partial(user_manager, plan, plan_format or ""))
