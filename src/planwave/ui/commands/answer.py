import sys

import click

from planwave.ui.answering import give_answer
from planwave.ui.options import plan_format_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument


@click.command("answer", context_settings={"ignore_unknown_options": True})
@plan_argument
@click.argument("task", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@plan_format_option
def command(plan: str, task: str, words: tuple[str, ...], plan_format: str | None) -> None:
    """Answer the question of a task's agent.

    A live run takes the task up again at once, and otherwise the next run does. The agent goes on
    from its work so far. With - as TEXT, the answer is read from stdin.

    \b
    Example:
      planwave answer plan.md T2 'Use PostgreSQL, as the other services do.'
    """
    from planwave.history.answers import MAX_ANSWER

    text = " ".join(words)
    if text == "-":
        text = sys.stdin.buffer.read(8 * MAX_ANSWER).decode("utf-8-sig", errors="replace")
    Output().line(give_answer(plan, task, text, plan_format or ""))
