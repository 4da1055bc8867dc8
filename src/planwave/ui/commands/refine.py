import shlex

import click

from planwave.core.values import Usage
from planwave.graph.errors import RefusedError
from planwave.history.proposals import Proposal, Proposals, wording
from planwave.plans.base import OWN_FORMAT, Plan
from planwave.plans.proposal import is_open
from planwave.plans.stored import refinements_path
from planwave.run import refining
from planwave.run.preflight import Readiness
from planwave.system import disk
from planwave.ui.afterwards import default_doer, ready_for
from planwave.ui.options import agent_command_option, plan_format_option
from planwave.ui.output import Output
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views.refine_view import refinement_json, show_refinement
from planwave.ui.views.run_view import EventLines
from planwave.ui.views.wording import dollars


@click.command("refine")
@plan_argument
@click.option("--agent", metavar="NAME", help="By default, the settings' `agent`.")
@agent_command_option
@click.option("--model", metavar="M", help="The agent's model.")
@click.option(
    "--write", is_flag=True, help="Store the proposal that was last shown, or else a new one."
)
@plan_format_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
def command(plan: str, write: bool, as_json: bool, **flags: str | None) -> int:
    """Have an agent propose dependencies, paths and checks.

    They let tasks run side by side, and let planwave check each one. No task is added, removed or
    reworded, and no proposed command is run. Only --write stores the proposal.

    \b
    Example:
      planwave refine tasks.md --agent claude
      planwave refine tasks.md --write
    """
    if flags["agent"] and flags["agent_command"]:
        raise click.UsageError("give --agent or --agent-command, not both")
    ready, out = ready_for("refine", plan, dict(flags)), Output()
    read, usage = ready.store.read(), Usage()
    if not any(map(is_open, read.graph)):
        raise RefusedError(f"{plan}: no task is left for an agent, so there is nothing to refine")
    names_agent = any(flags[key] for key in ("agent", "agent_command", "model"))
    proposal = _last_shown(ready, read, names_agent=names_agent) if write else None
    progress = EventLines(ready.layout.root, Output(err=True))
    if proposal is None:
        proposal, usage = refining.ask_for_proposal(ready, default_doer(ready), progress)
    elif not as_json:
        out.line("This is the proposal that was last shown, so no agent is asked.")
    found = refining.refinement_of(ready, read, proposal.text)
    if not as_json:
        show_refinement(ready, found, out)
    path = ready.store.path
    target = disk.shown(path if read.format == OWN_FORMAT else refinements_path(path))
    written = write and bool(found.changed())
    if written:
        refining.store(ready, proposal)
    elif not found.changed():
        Proposals(ready.layout).forget()
    if as_json:
        result = {"ok": True, "written": written, "file": target, "cost_usd": usage.cost_usd}
        out.json(result | refinement_json(ready, found))
        return 0
    if usage.cost_usd is not None:
        out.line(dollars(usage.cost_usd), lead="Cost: ")
    if written:
        out.line(lead=f"Stored in {target}.", colour="green")
    elif found.changed():
        out.line("Nothing is stored yet. Once it is, runs use these checks, and a task that")
        out.line("changes a file outside its `touches` fails. To store this very proposal:")
        named = f" --plan-format {flags['plan_format']}" * bool(flags["plan_format"])
        out.line(f"  planwave refine {shlex.quote(plan)}{named} --write")
    else:
        out.line("The proposal adds nothing to the plan.")
    return 0


def _last_shown(ready: Readiness, plan: Plan, *, names_agent: bool) -> Proposal | None:
    """Return the proposal that `--write` means, or None if the user is asking for a new one."""
    if (last := Proposals(ready.layout).latest()) is None:
        return None
    fits = last.tasks == wording(plan.graph)
    if names_agent:
        return last if fits and last.agent == refining.signature(default_doer(ready)) else None
    if not fits:
        raise refining.outdated(ready)
    return last
