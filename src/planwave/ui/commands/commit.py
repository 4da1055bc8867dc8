import click

from planwave.graph.text import counted, one_line
from planwave.run.committing import commit_plan
from planwave.ui.afterwards import ready_for
from planwave.ui.options import plan_format_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.run_view import EventLines


@click.command("commit")
@plan_argument
@plan_format_option
def command(plan: str, plan_format: str | None) -> None:
    """Make one commit for each task that has landed.

    It does what `run --commit` would have done, through your hooks. Your own edits and the plan
    stay uncommitted. If any commit cannot be made, none is.

    \b
    Example:
      planwave commit plan.md
    """
    ready, out = ready_for("commit", plan, {"plan_format": plan_format}), Output()
    before, made = commit_plan(ready, EventLines(ready.layout.root, out))
    for commit, title in made:
        out.line(one_line(title), lead=f"{commit[:8]} ", colour="yellow")
    if not made:
        out.line("There is nothing to commit.")
        return
    back = f"git reset {before[:12]}" if before else "git update-ref -d HEAD"
    out.line(
        f" To take that back: {back}", lead=f"Made {counted(len(made), 'commit')}.", colour="green"
    )
