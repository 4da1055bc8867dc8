from pathlib import Path

import click

from planwave.graph.errors import PlanwaveError
from planwave.history.reader import read_history
from planwave.system import disk
from planwave.ui.options import plan_format_option
from planwave.ui.output import Answer, Output
from planwave.ui.plan_argument import plan_argument
from planwave.workspace.git import Git

_EXAMPLES = {"html": "report.html", "markdown": "pr.md"}


@click.command("report")
@plan_argument
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The file to write. Without it, Markdown goes to stdout.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_EXAMPLES)),
    default="html",
    show_default=True,
    help="A page, or a pull request's description.",
)
@plan_format_option
def command(plan: str, output: Path | None, form: str, plan_format: str | None) -> None:
    """Write the plan and its runs as one HTML page, or as a pull request's description.

    The page holds what needs you, the graph, a timeline, and each task's validation, log, diff
    and cost, and works offline. It shows your code and what agents printed, so read it before
    you share it.

    \b
    Example:
      planwave report plan.md -o report.html
      planwave report plan.md --format markdown -o pr.md
    """
    if form == "html":
        if output is None:
            raise click.UsageError("Missing option '-o': give a file, or use --format markdown.")
        if str(output) == "-":
            raise PlanwaveError("-o takes a file; give one like report.html, or /dev/stdout")
        from planwave.ui.report.page import render
    else:
        from planwave.ui.report.description import render

    history = read_history(plan, plan_format)
    if output is None or str(output) == "-":
        Answer().exact(render(history).encode())
        return
    advice = f"give -o a new file, such as {_EXAMPLES[form]}"
    if output.resolve().is_relative_to(history.layout.plan):
        raise PlanwaveError(f"{output}: is part of the plan; {advice}")
    if output.is_file() and not _may_replace(output, form):
        what = "no HTML file" if form == "html" else "not a description as planwave wrote it"
        raise PlanwaveError(f"{output}: exists, and is {what}; remove it, or {advice}")
    text = render(history)
    with disk.writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    if output.is_file():
        Output(err=True).line(output.resolve().as_uri(), lead="wrote ", colour="green")


def _may_replace(output: Path, form: str) -> bool:
    file = output.resolve()
    if form == "html" and file.suffix.lower() in (".html", ".htm"):
        return True
    if not output.stat().st_size:  # as `mktemp` or a shell's `>` leaves it
        tracked = Git(file.parent).attempt("ls-files", "--", f":(literal){file.name}").stdout
        return not tracked and output.suffix.lower() not in (".md", ".markdown")
    from planwave.ui.report.description import is_untouched

    return form == "markdown" and is_untouched(disk.read_bytes(file).decode(errors="replace"))
