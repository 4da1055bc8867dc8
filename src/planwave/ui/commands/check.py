from pathlib import Path

import click

from planwave.graph.text import counted
from planwave.run.preflight import assess
from planwave.system import disk
from planwave.system.places import project_root
from planwave.ui.options import plan_format_option, skip_manual_option, with_optional_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views import preflight_view
from planwave.ui.views.parallelism_view import parallelism_json, parallelism_of, show_parallelism


@click.command("check")
@plan_argument
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--infer-touches/--no-infer-touches",
    default=None,
    help="Admit tasks without touches or scope_ok, and take their paths from location.",
)
@plan_format_option
@skip_manual_option
@with_optional_option
@click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    help="Tasks at a time, for the speed-up. [default: 4]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
def command(plan: str, ids: tuple[str, ...], as_json: bool, **flags: object) -> int:
    """Check a plan, and show how it would run.

    It reports every problem at once, says what limits the plan's parallelism, and changes nothing.
    IDs select those tasks and all that they depend on.

    \b
    Example:
      planwave check plan.md --infer-touches
    """
    ready = assess(project_root(Path.cwd()), plan, ids, flags, to_run=False)
    out = Output()
    if as_json:
        result = preflight_view.preflight_json(ready)
        result["parallelism"] = None
        if ready.ok:
            found = parallelism_of(ready, result["waves"])
            result["parallelism"] = parallelism_json(found)
        out.json(result)
    elif not ready.ok or ready.checked is None:
        preflight_view.show_format(ready, Output(err=True))
        preflight_view.show_failure(ready, Output(err=True))
    else:
        preflight_view.show_format(ready, out)
        preflight_view.show_problems(ready.problems, Output(err=True))
        waves = preflight_view.waves_of(ready)
        preflight_view.show_waves(ready, waves, out)
        preflight_view.show_not_for_agents(ready.checked, out)
        show_parallelism(parallelism_of(ready, waves), out)
        total, left = len(ready.checked.selected), sum(map(len, waves))
        out.line(
            f"{counted(total, 'task')}, {left} to do in {counted(len(waves), 'wave')}.",
            lead=f"{disk.shown(ready.store.path)} is ready: ",
            colour="green",
        )
    return 0 if ready.ok else 2
