from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from planwave.graph.task import QUESTION_NOTE, RUN_NOTE, Edit, Patch
from planwave.history.needs import FAILED
from planwave.history.reader import task_in
from planwave.run.accepting import Acceptance, NothingToLandError
from planwave.run.preflight import assess_after_run
from planwave.run.start import run_plan
from planwave.system.places import project_root
from planwave.ui.afterwards import WITHOUT_AGENTS
from planwave.ui.managers import refuse_inside_attempt, user_manager
from planwave.ui.options import branch_option, plan_format_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views import preflight_view
from planwave.ui.views.needs_view import show_needs
from planwave.ui.views.run_view import EventLines


@click.command("accept")
@plan_argument
@click.argument("task", metavar="ID")
@click.option("--no-check", is_flag=True, help="Land it without its checks and the gate.")
@click.option("--setup", metavar="CMD", help="Runs before the checks, as in `run`.")
@click.option("--verify", metavar="CMD", help="The project's own gate, as in `run`.")
@click.option("--in-place/--no-in-place", default=None, help="Check it in your own tree.")
@click.option("--commit/--no-commit", default=None, help="Also make the task's commit.")
@branch_option
@plan_format_option
def command(plan: str, task: str, no_check: bool, **flags: Any) -> int:
    """Land a task's kept work, and complete it. No agent runs.

    The work is that of a failed attempt, or a landed change that has gone from your tree. It
    lands once its checks and the gate pass. With nothing to land, your word completes the task.
    Without --setup or --verify, those of the plan's latest run apply.

    \b
    Example:
      planwave accept plan.md T2
    """
    root, out = project_root(Path.cwd()), Output()
    unused = WITHOUT_AGENTS | {"review": "", "retries": 0}
    ready = assess_after_run(root, plan, (), flags | unused)
    refusal = "an agent cannot accept work; say in your log what should be accepted"
    refuse_inside_attempt(ready.layout.plan, refusal)
    if not (ready.ok and ready.checked):
        preflight_view.show_failure(ready, Output(err=True))
        return 2
    task_id = task_in(ready.checked.plan, task, plan).id
    ready.runs_agents = False
    if no_check:
        ready.settings = replace(ready.settings, verify="")
    try:
        ending = run_plan(ready, EventLines(root, out), Acceptance(task_id, not no_check))
    except NothingToLandError as nothing:
        log = user_manager(plan, ready.settings.plan_format).update(task_id, "completed").log
        if RUN_NOTE in log:  # which the next entry replaces
            said = log.rpartition(QUESTION_NOTE if QUESTION_NOTE in log else RUN_NOTE)[2]
            entry = Patch(log_entry=f"Accepted by hand, after this: {said}")
            ready.store.change(lambda _: Edit(changed={task_id: entry}))
        if nothing.lost_record:
            out.line(f"{task_id} had landed already, and its record is restored.")
        else:
            out.line(f"{task_id} has nothing more to land, and is complete on your word.")
        return 0
    row = next(each for each in ending.summary["task_details"] if each["id"] == task_id)
    show_needs([each for each in ending.needs if each.kind != FAILED], out)
    for problem in ending.problems:
        out.line(problem, lead="error: ", colour="red")
    if row["status"] == "Completed" and "diff" not in row and row["attempts"]:
        out.line(lead=f"{task_id} is complete.", colour="green")
        return 0
    waive = "" if no_check else " With --no-check, it lands unchecked."
    out.line(f" Its work is still kept.{waive}", lead=f"{task_id} has not landed.", colour="red")
    return ending.exit_code or 1
