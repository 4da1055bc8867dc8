from pathlib import Path

import click

from planwave.history.clean import Cleaner, Verdict
from planwave.plans.open import open_store
from planwave.system.places import project_root
from planwave.ui.output import Output


@click.command("clean")
@click.argument("plan", type=click.Path(readable=False), required=False)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Also remove the latest run, and the diffs of tasks that are not complete.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be removed, and stop.")
def command(plan: str | None, everything: bool, dry_run: bool) -> None:
    """Remove old runs' logs, and the cached workspaces.

    Without PLAN it cleans every plan of the project. It never touches your files or the plan, nor
    what a live run or the recovery of a killed one needs.

    \b
    Example:
      planwave clean --dry-run
      planwave clean plan.md --all
    """
    out = Output()
    verdicts: list[Verdict] = []

    def tell(verdict: Verdict) -> None:
        verdicts.append(verdict)
        if verdict.kept_because:
            out.line(f"{verdict.what}: {verdict.kept_because}", lead="kept ", colour="yellow")
        else:
            lead = "would remove " if dry_run else "removed "
            out.line(f"{verdict.what} ({_size(verdict.size)})", lead=lead, colour="green")

    only = None if plan is None else open_store(plan).path
    Cleaner(project_root(Path.cwd()), tell, everything=everything, dry_run=dry_run).clean(only)
    if freed := [verdict.size for verdict in verdicts if not verdict.kept_because]:
        out.line(f"{'Would free' if dry_run else 'Freed'} {_size(sum(freed))}.")
    else:
        out.line("Nothing to remove.")


def _size(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"
