import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import click

from planwave.core.values import LANDED, AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Task
from planwave.history.changes import whole_change
from planwave.history.patches import patches
from planwave.history.reader import attempts_of, choose_attempt, find_task
from planwave.plans.open import open_store
from planwave.system.places import project_root
from planwave.system.state_folder import Layout
from planwave.ui.options import attempt_option
from planwave.ui.output import Answer, Output
from planwave.ui.plan_argument import plan_argument

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("diff")
@plan_argument
@click.argument("task", metavar="[ID]", required=False)
@attempt_option
def command(plan: str, task: str | None, number: int | None) -> None:
    """Show a plan's whole change, what a task landed, or what a failed attempt tried.

    The output is a patch for `git apply`, with paths from the project root.

    \b
    Example:
      planwave diff plan.md
      planwave diff plan.md T2
      planwave diff plan.md T2 --attempt 1 | git apply
    """
    if task is None:
        if number is not None:
            raise click.UsageError("--attempt needs a task's ID")
        store = open_store(plan)
        _print_landed(Layout(project_root(Path.cwd()), store.path), list(store.read().graph))
        return
    layout, found = find_task(plan, task)
    attempts = attempts_of(layout, found.id)
    attempt = choose_attempt(found.id, attempts, number)
    if number is None and attempt.state in LANDED and sum(e.state in LANDED for e in attempts) > 1:
        _print_landed(layout, [found])
        return
    if number is None and attempt.state not in (*LANDED, AttemptState.RUNNING):
        attempt = next((each for each in reversed(attempts) if each.work.changes), attempt)
    which, err = f"attempt {attempt.number} at {found.id}", Output(err=True)
    which += f" in run {attempt.run}" * (attempt.run != attempts[-1].run)
    if attempt.state is AttemptState.RUNNING and layout.running_pid():
        from planwave.history.needs import command_line

        watch = f"{command_line('logs', layout, found.id)} --follow"
        raise PlanwaveError(f"{which} is still running, so it has no diff yet; try `{watch}`")
    if attempt.state is AttemptState.RUNNING:
        raise PlanwaveError(f"the run was killed during {which}; the next run saves its diff")
    if not attempt.work.changes:
        others = [each.number for each in attempts if each.work.changes and each.run == attempt.run]
        hint = f"; --attempt {others[-1]} did" if others else ""
        err.line(f"{which} changed no file{hint}", lead="note: ")
        return
    if attempt.state not in LANDED:
        fate = "failed, and its edits stay in your tree" if attempt.in_place else "has not landed"
        fate = "was undone" if attempt.state is AttemptState.UNDONE else fate
        err.line(f"{which} {fate}", lead="note: ")
    with patches(layout) as source, source.open(attempt, binary=not sys.stdout.isatty()) as patch:
        _print(layout, patch)


def _print_landed(layout: Layout, tasks: list[Task]) -> None:
    """Print all landings of one task or of the plan as one patch, and say what it lacks."""
    with whole_change(layout, tasks) as (objects, changes, notes), TemporaryFile() as patch:
        for note in notes:
            Output(err=True).line(note, lead="note: ")
        if changes:
            objects.save_patch(changes, patch.fileno(), binary=not sys.stdout.isatty())
            patch.seek(0)
            _print(layout, patch)


def _print(layout: Layout, patch: BinaryIO) -> None:
    out = Answer()
    if sys.stdout.isatty():
        _show(patch, out)
        return
    if Path.cwd() != layout.root:
        skips = "anywhere else it silently skips files"
        Output(err=True).line(f"run `git apply` in {layout.root}: {skips}", lead="note: ")
    while data := patch.read(1 << 20):
        out.exact(data)


def _show(patch: BinaryIO, out: Output) -> None:
    for data in patch:
        line = data.decode(errors="replace").rstrip("\r\n")
        if line[:1] in _COLOURS or line.startswith("diff "):
            out.line(lead=line, colour=_COLOURS.get(line[:1]))
        else:
            out.line(line)
