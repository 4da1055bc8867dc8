import click

from planwave.run.history import read_history
from planwave.ui.output import Answer
from planwave.ui.status_view import show_status, status_json


@click.command("status")
@click.argument("plan", type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
def command(plan: str, as_json: bool) -> None:
    """Show what runs, what waits and why, and the cost.

    It works from another terminal during a run, and after one. It changes nothing.

    \b
    Example:
      planwave status plan.md
    """
    history = read_history(plan)
    if as_json:
        Answer().json(status_json(history))
    else:
        show_status(history, Answer())
