import click

from planwave.history.reader import find_task
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.log_view import LogView


@click.command("logs")
@plan_argument
@click.argument("task", metavar="ID")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the task has ended.")
@click.option(
    "--attempt", metavar="N", type=click.IntRange(min=1), help="That attempt, not the latest."
)
@click.option("--raw", is_flag=True, help="Only the agent's own output, as it wrote it.")
def command(plan: str, task: str, follow: bool, attempt: int | None, raw: bool) -> None:
    """Show what a task's agent and checks printed.

    \b
    Example:
      planwave logs plan.md T2 --follow
    """
    view = LogView(*find_task(plan, task), raw=raw)
    if follow:
        view.follow(attempt)
    else:
        view.show(attempt)
