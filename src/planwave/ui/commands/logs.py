import click

from planwave.history.reader import find_task
from planwave.ui.options import attempt_option
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.log_view import LogView


@click.command("logs")
@plan_argument
@click.argument("task", metavar="ID")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the task has ended.")
@attempt_option
@click.option("--raw", is_flag=True, help="Only the agent's own output, as it wrote it.")
def command(plan: str, task: str, follow: bool, number: int | None, raw: bool) -> None:
    """Show what a task's agent and checks printed.

    \b
    Example:
      planwave logs plan.md T2 --follow
    """
    view = LogView(*find_task(plan, task), raw=raw)
    if follow:
        view.follow(number)
    else:
        view.show(number)
