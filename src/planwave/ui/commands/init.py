import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from planwave.agents.adapters import KNOWN
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import Kind, ProblemError, errors
from planwave.graph.text import listed
from planwave.init.proposal import propose
from planwave.init.settings_file import add_settings, keys_in
from planwave.init.trial import try_commands
from planwave.plans.open import open_store
from planwave.run.preflight import Readiness, assess
from planwave.settings import Settings, load_settings
from planwave.system import disk
from planwave.system.places import SETTINGS_FILE, STATE_FOLDER, make_state_folder, project_root
from planwave.ui.default_plan import default_plan
from planwave.ui.options import agent_command_option
from planwave.ui.output import Output
from planwave.ui.views import init_view, preflight_view
from planwave.ui.views.run_view import EventLines

_MAX_OPTIONS = 20


@click.command("init")
@click.argument("plan", type=click.Path(readable=False), required=False)
@click.option(
    "--agent", metavar="NAME", help="claude, codex, gemini, opencode or api. [default: one on PATH]"
)
@agent_command_option
def command(plan: str | None, **agent: str | None) -> int:
    """Write planwave.toml for this project, and try it.

    It names the plan and the agent, and reads the setup and the gate from the project's manifests.
    Then it tries both in a workspace, which costs nothing. It never changes a setting that you
    have. Exits 0 if the project is ready for `planwave run`, and 1 if something needs you first.

    \b
    Example:
      planwave init specs/001-login/tasks.md
      planwave run
    """
    root, out = project_root(Path.cwd()), Output()
    settings = load_settings(root, {})
    given = _given(root, settings, plan, {key: value for key, value in agent.items() if value})
    proposal = propose(root, settings, taken := keys_in(root), given, _choose)
    if proposal.added:
        add_settings(root, proposal.added)
    init_view.show_proposal(proposal, disk.shown(root / SETTINGS_FILE), out, is_new=not taken)
    settings = load_settings(root, {})
    init_view.show_kept(given, settings, out)
    init_view.show_absent(settings, out)
    out.line()
    plan = plan or default_plan()
    ready = _assess(root, plan)
    passed = _try(ready, out)
    if plan is None:
        out.line("Name your plan with `planwave init PLAN`.", lead="No plan is set. ", colour="red")
        return 1
    preflight_view.show_problems((p for p in ready.problems if p.kind is not Kind.HELD), out)
    if not ready.ok:
        out.line("Mend the errors above, and run `planwave init` again.", lead="Next: ")
    elif passed:
        preflight_view.show_format(ready, out)
        other = [plan] * (given.get("plan", settings.plan) != settings.plan)
        out.line(shlex.join(["planwave", "run", *other]), lead="Ready. Next: ", colour="green")
    return int(not (ready.ok and passed))


def _given(
    root: Path, settings: Settings, plan: str | None, agent: dict[str, str]
) -> dict[str, str]:
    """Return the user's choices as settings. Refuse a wrong one, which init would never replace."""
    if len(agent) > 1:
        raise click.UsageError("give --agent or --agent-command, not both")
    name = agent.get("agent")
    if name and name.lower() not in KNOWN and name not in settings.agents:
        choices = listed(dict.fromkeys([*KNOWN, *settings.agents]))
        raise PlanwaveError(f"there is no agent named {name}; choose from {choices}")
    if plan is None:
        return agent
    store = open_store(plan, settings.plan_format)
    if not (read := store.read()).graph:
        if faults := errors(read.problems):
            raise ProblemError(*faults[:5])
        raise PlanwaveError(f"{plan}: no task found; name a plan's file, such as its tasks.md")
    path = Path(os.path.abspath(plan))
    inside = (each.relative_to(root) for each in (path, store.path) if each.is_relative_to(root))
    return {"plan": str(next(inside, path))} | agent


def _choose(key: str, options: Sequence[str]) -> str:
    out = Output()
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        # Any agent can do the work, but the wrong plan would be paid for.
        init_view.note(f"There are several {key}s: {listed(options, _MAX_OPTIONS)}.", out)
        return options[0] if key == "agent" else ""
    for number, option in enumerate(options := options[:_MAX_OPTIONS], 1):
        out.line(option, lead=f"{number:3} ")
    picked: int = click.prompt(f"Which {key}?", 1, type=click.IntRange(1, len(options)))
    return options[picked - 1]


def _assess(root: Path, plan: str | None) -> Readiness:
    if plan is None:  # the commands can be tried all the same, for an empty task folder
        with disk.writing(root / STATE_FOLDER):
            make_state_folder(root / STATE_FOLDER)
            (empty := root / STATE_FOLDER / "no-plan").mkdir(exist_ok=True)
        plan = str(empty)
    return assess(root, plan, (), {"dry_run": False, "temporal": "", "branch": ""}, to_run=True)


def _try(ready: Readiness, out: Output) -> bool:
    """Try the setup and the gate, and say whether they passed."""
    root, settings = ready.layout.root, ready.settings
    if not (settings.setup or settings.verify):
        return True
    if not ready.checked or any(each.kind is Kind.PROJECT for each in errors(ready.problems)):
        return False
    where = "your own tree" if ready.in_place else "a workspace"
    out.line(f"Trying the commands in {where}{', in the sandbox' * ready.sandboxed}.")
    lines, file = EventLines(root, out), disk.shown(root / SETTINGS_FILE)
    try:
        failure = try_commands(ready, lines)
        if failure and failure.key == "verify" and _may_need_network(ready):
            out.line("The gate failed. The sandbox gave it no network, so it is tried with one.")
            ready.settings = replace(settings, check_network=True)
            if not (failure := try_commands(ready, lines)):
                add_settings(root, {"check_network": True})
                out.line("check_network = true", lead=f"Added to {file}: ", colour="green")
    except PlanwaveError as error:
        out.line(f"{error}\n", lead="They cannot be tried: ", colour="red")
        return False
    if failure:
        init_view.show_failure(failure, file, out)
    else:
        init_view.show_passed(settings, out)
    out.line()
    return failure is None


def _may_need_network(ready: Readiness) -> bool:
    """Whether the sandbox cuts the gate off from the network, and the user has not chosen that."""
    is_cut_off = ready.confiner is not None and ready.confiner.can_mount
    return is_cut_off and "check_network" not in keys_in(ready.layout.root)
