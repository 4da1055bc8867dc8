import click

from planwave.history.reader import read_history
from planwave.ui.options import plan_format_option
from planwave.ui.output import Answer
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.status_view import show_status, status_json


@click.command("status")
@plan_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
@plan_format_option
def command(plan: str, as_json: bool, plan_format: str | None) -> None:
    """Show what runs, what waits and why, and the cost.

    It works from another terminal during a run, and after one. It changes nothing.

    \b
    Example:
      planwave status plan.md
    """
    history = read_history(plan, plan_format)
    if as_json:
        Answer().json(status_json(history))
    else:
        show_status(history, Answer())
