import click

from planwave.attempt.doers import Doer
from planwave.graph.text import counted
from planwave.history.needs import review_need
from planwave.history.reviews import Reviews
from planwave.run.reviewing import review_plan
from planwave.ui.afterwards import default_doer, ready_for
from planwave.ui.options import agent_command_option, plan_format_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.needs_view import show_needs
from planwave.ui.views.run_view import EventLines
from planwave.ui.views.wording import dollars


@click.command("review")
@plan_argument
@click.option("--agent", metavar="NAME", help="By default, the settings' `review` or `agent`.")
@agent_command_option
@click.option("--model", metavar="M", help="The reviewer's model.")
@click.option("--dismiss", is_flag=True, help="Run no agent, and drop the last review's findings.")
@plan_format_option
def command(plan: str, dismiss: bool, **flags: str | None) -> int:
    """Have a second agent read the plan's whole change.

    Its findings need you, until their task is done again or the next review replaces them. Exits 1
    if there are any.

    \b
    Example:
      planwave review plan.md --agent codex
    """
    if flags["agent"] and flags["agent_command"]:
        raise click.UsageError("give --agent or --agent-command, not both")
    ready, out = ready_for("review", plan, dict(flags)), Output()
    assert ready.checked is not None
    if dismiss:
        reviews = Reviews(ready.layout)
        if count := len(reviews.open_findings(ready.checked.graph)):
            reviews.save([])
        out.line(f"Dismissed {counted(count, 'finding')}.")
        return 0
    if not (flags["agent"] or flags["agent_command"]) and (own := ready.agents.reviewer()):
        reviewer = Doer(own, flags["model"] or ready.agents.review_model())
    else:
        reviewer = default_doer(ready)
    findings, usage = review_plan(ready, reviewer, EventLines(ready.layout.root, out))
    show_needs([review_need(ready.layout, each) for each in findings], out, limit=len(findings))
    cost = f" Cost: {dollars(usage.cost_usd)}." * (usage.cost_usd is not None)
    said = f"The review has {counted(len(findings), 'finding') if findings else 'no finding'}."
    out.line(cost, lead=said, colour="red" if findings else "green")
    return int(bool(findings))
