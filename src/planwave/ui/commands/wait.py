import math

import click

from planwave.ui import background
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.background_view import show_sighting


@click.command("wait")
@plan_argument
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    help="After this long, show the progress and exit 3. The run goes on.",
)
def command(plan: str, timeout: float | None) -> int:
    """Wait for a plan's run to end, and show its summary.

    It exits as the run did. If the run has ended already, it returns at once.

    \b
    Example:
      planwave wait plan.md --timeout 60
    """
    layout = background.layout_of(plan)
    seen = background.wait(layout, math.inf if timeout is None else timeout)
    return show_sighting(seen, layout, Output())
