import click

from planwave.history.reader import read_history
from planwave.ui.options import plan_format_option
from planwave.ui.output import Answer
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views import graph_view


@click.command("graph")
@plan_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "mermaid", "dot"], case_sensitive=False),
    default="text",
    show_default=True,
    help="For the terminal, for Markdown pages, or for Graphviz.",
)
@plan_format_option
def command(plan: str, form: str, plan_format: str | None) -> None:
    """Draw the plan, with status and the critical path.

    \b
    Example:
      planwave graph plan.md
      planwave graph plan.md --format dot | dot -Tsvg > plan.svg
    """
    drawing, out = graph_view.Drawing(read_history(plan, plan_format).standings()), Answer()
    if form == "text":
        graph_view.show_text(drawing, out)
    else:
        out.line(graph_view.mermaid(drawing) if form == "mermaid" else graph_view.dot(drawing))
