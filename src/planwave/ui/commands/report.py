from pathlib import Path

import click

from planwave.graph.errors import PlanwaveError
from planwave.graph.text import printable
from planwave.history.reader import read_history
from planwave.system import disk
from planwave.ui.options import plan_format_option
from planwave.ui.output import Output


@click.command("report")
@click.argument("plan", type=click.Path(readable=False))
@click.option(
    "-o",
    "--output",
    metavar="FILE.html",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The file to write.",
)
@plan_format_option
def command(plan: str, output: Path, plan_format: str | None) -> None:
    """Write the plan and its runs as one HTML page.

    It holds the graph, a timeline, and each task's validation, log, diff and cost, and works
    offline. It shows your code and what agents printed, so read it before you share it.

    \b
    Example:
      planwave report plan.md -o report.html
    """
    from planwave.ui.report.page import render

    if str(output) == "-":
        raise PlanwaveError("-o takes a file; give one like report.html, or /dev/stdout")
    history = read_history(plan, plan_format)
    if output.resolve().is_relative_to(history.layout.plan):
        raise PlanwaveError(f"{output}: is part of the plan; give -o a file such as report.html")
    if (
        output.is_file()
        and output.stat().st_size
        and output.suffix.lower() not in (".html", ".htm")
    ):
        raise PlanwaveError(f"{output}: exists, and is no HTML file; give -o one like report.html")
    page = printable(render(history))
    with disk.writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(page, encoding="utf-8")
    if output.is_file():
        Output(err=True).line(output.resolve().as_uri(), lead="wrote ", colour="green")
