"""The options that several commands share."""

import click

from planwave.plans.base import FORMATS

plan_format_option = click.option(
    "--plan-format",
    metavar="NAME",
    type=click.Choice(FORMATS, case_sensitive=False),
    help=f"Read the plan in this format, and not as its content suggests: {', '.join(FORMATS)}.",
)
skip_manual_option = click.option(
    "--skip-manual/--no-skip-manual",
    default=None,
    help="Go on past the items that need a person, and leave those open.",
)
with_optional_option = click.option(
    "--with-optional/--no-with-optional",
    default=None,
    help="Also run the tasks that the plan marks as optional.",
)
branch_option = click.option(
    "--branch",
    metavar="NAME",
    help="Work on this branch, or with '' in your tree. [default: as the latest run did]",
)
agent_command_option = click.option(
    "--agent-command", metavar="CMD", help="A shell command that reads the prompt on stdin."
)
attempt_option = click.option(
    "--attempt",
    "number",
    metavar="N",
    type=click.IntRange(min=1),
    help="That attempt, not the latest.",
)
