import sys
from pathlib import Path
from typing import Any

import click

from planwave.graph.text import listed
from planwave.history.reader import task_in
from planwave.run.preflight import assess_after_run
from planwave.run.redoing import reopen_with
from planwave.system.places import project_root
from planwave.ui.commands import run, start
from planwave.ui.managers import refuse_inside_attempt
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views import preflight_view

_NOT_FROM_RUN = ("plan", "ids", "dry_run", "prompt")


@click.command("redo")
@plan_argument
@click.argument("task", metavar="ID")
@click.option("-m", "--message", metavar="TEXT", required=True, help="What should be different.")
@click.option("--background", is_flag=True, help="Return once it is under way, as `start` does.")
def command(plan: str, task: str, message: str, background: bool, **flags: Any) -> int:
    """Run a task again, on the tree as it is, with your feedback.

    It takes the options of `run`. `planwave undo PLAN --last-run` takes the result back.

    \b
    Example:
      planwave redo plan.md T2 -m 'Keep the sessions for 30 days.' --agent claude
    """
    if background:
        words = sys.argv[sys.argv.index("redo") + 1 :]
        words.remove("--background")
        return start.in_background(plan, words, "redo")
    root, err = project_root(Path.cwd()), Output(err=True)
    ready = assess_after_run(root, plan, [task], flags | {"dry_run": False}, to_run=True)
    refuse_inside_attempt(ready.layout.plan, "an agent cannot redo work; the user does that")
    if not (ready.ok and ready.checked):
        preflight_view.show_failure(ready, err)
        return 2
    found = task_in(ready.checked.plan, task, plan)
    dependents = ready.checked.plan.graph.completed_dependents([found.id])
    reopen_with(ready, found, message)
    assert run.command.callback is not None
    options = flags | ready.options | {"dry_run": False}
    code: int = run.command.callback(plan=plan, ids=(str(found.id),), prompt=None, **options)
    if dependents:
        said = f"completed on top of the earlier work, and not done again: {listed(dependents)}"
        (err if flags["json"] else Output()).line(said, lead="note: ", colour="yellow")
    return code


command.params += [each for each in run.command.params if each.name not in _NOT_FROM_RUN]
