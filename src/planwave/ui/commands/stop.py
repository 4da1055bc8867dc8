import click

from planwave.graph.errors import PlanwaveError
from planwave.system import disk
from planwave.ui import background
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.background_view import STILL_RUNNING, show_sighting

_MAX_WAIT_SECONDS = 30


@click.command("stop")
@plan_argument
def command(plan: str) -> int:
    """Stop a plan's run as Ctrl-C would, and show its summary.

    Finished tasks stay, and running the plan again does the rest. Exits 0 once no run is left,
    and 3 if it is still winding up after 30 seconds.

    \b
    Example:
      planwave stop plan.md
    """
    layout = background.layout_of(plan)
    if not background.stop(layout):
        if not layout.plan.exists():
            raise PlanwaveError(f"{plan}: there is no such plan; check the path")
        Output().line(f"{disk.shown(layout.plan)} is not running.")
        return 0
    code = show_sighting(background.wait(layout, _MAX_WAIT_SECONDS), layout, Output())
    return code if code == STILL_RUNNING else 0
