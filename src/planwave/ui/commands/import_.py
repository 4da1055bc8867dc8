import shlex
from pathlib import Path

import click

from planwave.graph.text import counted, one_line
from planwave.ui.options import plan_format_option
from planwave.ui.output import Output


@click.command("import")
@click.argument("source", type=click.Path(readable=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="PLAN.md",
    required=True,
    type=click.Path(readable=False, path_type=Path),
    help="The plan to write.",
)
@click.option("--tag", metavar="NAME", help="The Task Master tag to import.  [default: master]")
@plan_format_option
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
def command(
    source: Path, output: Path, tag: str | None, plan_format: str | None, force: bool
) -> None:
    """Turn another tool's tasks into a Markdown plan.

    SOURCE is any other tool's plan that `run` takes, a Task Master tasks.json, a Beads
    issues.jsonl, a task folder, or a folder of Claude Code tasks. The format is recognised from
    the content.

    \b
    Example:
      planwave import specs/001-login/tasks.md -o plan.md
    """
    from planwave.plans.importers.convert import import_plan

    imported = import_plan(source, output, tag=tag, force=force, plan_format=plan_format or "")
    for note in imported.notes:
        Output(err=True).line(one_line(note), lead="note: ", colour="yellow")
    graph, out = imported.graph, Output()
    done = sum(task.done for task in graph)
    out.line(
        f"{counted(len(graph), 'task')} from {imported.format}, {done} completed.",
        lead=f"Wrote {output}: ",
        colour="green",
    )
    out.line(f"Next: planwave check {shlex.quote(str(output))} --infer-touches")
