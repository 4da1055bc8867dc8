from typing import Any

import click

from planwave.graph.text import listed
from planwave.history.needs import command_line
from planwave.history.reader import task_in
from planwave.run.undoing import Undo, undo
from planwave.ui.afterwards import ready_for
from planwave.ui.options import branch_option, plan_format_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.run_view import EventLines


@click.command("undo")
@plan_argument
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--last-run", is_flag=True, help="Undo all that the latest run landed.")
@click.option("--with-dependents", is_flag=True, help="Also undo the tasks that build on these.")
@click.option("--no-check", is_flag=True, help="Do it even if checks or the gate would then fail.")
@click.option("--setup", metavar="CMD", help="Runs before the checks, as in `run`.")
@click.option("--verify", metavar="CMD", help="The project's own gate, as in `run`.")
@branch_option
@plan_format_option
def command(
    plan: str,
    ids: tuple[str, ...],
    last_run: bool,
    with_dependents: bool,
    no_check: bool,
    **flags: Any,
) -> None:
    """Take tasks' changes out again, and reopen the tasks.

    Your later edits stay. Nothing changes if that is not possible, if a completed task builds on
    one of these, or if the gate or another task's checks would newly fail. `planwave accept` brings
    a change back.

    \b
    Example:
      planwave undo plan.md T2
      planwave undo plan.md --last-run
    """
    if bool(ids) == last_run:
        raise click.UsageError("name the tasks to undo, or give --last-run, but not both")
    ready, out = ready_for("undo", plan, flags), Output()
    assert ready.checked is not None
    tasks = [task_in(ready.checked.plan, each, plan).id for each in ids]
    asked = Undo(tasks, with_dependents, check=not no_check)
    undone = undo(ready, asked, EventLines(ready.layout.root, out))
    files = f" ({listed(undone.paths, 5)})" * bool(undone.paths)
    files += f", on the branch {ready.settings.branch}" * bool(ready.settings.branch)
    out.line(files, lead=f"Undone: {listed(undone.reopened)}", colour="green")
    if stay := [task for task, reopened in undone.reopened.items() if not reopened]:
        out.line(f"Still complete, as before the redo: {listed(stay)}")
    back = command_line("accept", ready.layout, next(iter(undone.reopened)))
    out.line(f"To bring it back: {back}{', and so on' * (len(undone.reopened) > 1)}")
