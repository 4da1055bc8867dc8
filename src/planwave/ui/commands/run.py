import math
import os
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TextIO

import click

from planwave.graph.problems import Kind
from planwave.graph.scheduler import Schedule
from planwave.history.event_log import Listener, logging_events
from planwave.run.preflight import Readiness, assess
from planwave.run.start import run_plan
from planwave.settings import SandboxMode
from planwave.system.places import project_root
from planwave.ui.options import (
    agent_command_option,
    plan_format_option,
    skip_manual_option,
    with_optional_option,
)
from planwave.ui.output import Output, can_redraw
from planwave.ui.plan_argument import plan_argument
from planwave.ui.views import preflight_view
from planwave.ui.views.run_view import EventLines, show_ending


class _Amount(click.FloatRange):
    """`nan` is in every range, and would switch a limit off."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("give a number", param, ctx)
        return number


_SECONDS = _Amount(min=0, min_open=True)


def _words(_: click.Context, __: click.Parameter, value: str | None) -> tuple[str, ...] | None:
    try:
        return None if value is None else tuple(shlex.split(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("run")
@plan_argument
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--agent",
    metavar="NAME",
    help="claude, codex, gemini, opencode, api, or a name from planwave.toml.",
)
@agent_command_option
@click.option(
    "--agent-args", metavar="ARGS", callback=_words, help="Further arguments for the agent."
)
@click.option("--model", metavar="M", help="The agent's model.")
@click.option("--retry-model", metavar="M", help="A stronger model for retries.")
@click.option(
    "--fallback-agent", metavar="NAME", help="Takes over while the first agent is paused."
)
@click.option(
    "--keep-work/--no-keep-work",
    default=None,
    help="Whether a retry goes on from any failed attempt's work. [default: for built-in agents]",
)
@click.option(
    "--fresh-sessions/--no-fresh-sessions",
    default=None,
    help="In another tool's plan, start a new session for every task of a phase.",
)
@click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Tasks at a time. [default: 4]"
)
@click.option(
    "--schedule",
    type=click.Choice(Schedule, case_sensitive=False),
    help="Start each task as soon as it may, or wait for each whole wave. [default: eager]",
)
@click.option(
    "--retries",
    metavar="N",
    type=click.IntRange(min=0),
    help="Retries of a failed task. [default: 1]",
)
@click.option(
    "--timeout", metavar="SECONDS", type=_SECONDS, help="For each agent or command. [default: 3600]"
)
@click.option(
    "--idle-timeout",
    metavar="SECONDS",
    type=_SECONDS,
    help="Stop an agent that prints, changes and computes nothing for this long.",
)
@click.option(
    "--max-wait",
    metavar="SECONDS",
    type=_Amount(min=0),
    help="The longest wait for a rate limit or an outage to end. [default: 21600]",
)
@click.option(
    "--budget-usd",
    metavar="X",
    type=_Amount(min=0),
    help="Start nothing more once X is spent.",
)
@click.option(
    "--infer-touches/--no-infer-touches",
    default=None,
    help="Admit tasks without touches or scope_ok, and take their paths from location.",
)
@plan_format_option
@skip_manual_option
@with_optional_option
@click.option(
    "--in-place/--no-in-place", default=None, help="Work in your own tree, not in workspaces."
)
@click.option(
    "--sandbox",
    type=click.Choice(SandboxMode, case_sensitive=False),
    help="Confine agents and checks to their workspace; auto does if it can. [default: off]",
)
@click.option("--setup", metavar="CMD", help="Runs before each attempt, as in 'npm ci'.")
@click.option(
    "--verify", metavar="CMD", help="The project's own gate, which each landing must pass."
)
@click.option(
    "--speculate/--no-speculate",
    default=None,
    help="Start a task as soon as its blockers' work is in the landing queue.",
)
@click.option(
    "--prove/--no-prove",
    default=None,
    help="Have agents name checks, and see that each check fails without the task's change.",
)
@click.option("--review", metavar="AGENT", help="A second agent that judges prose validation.")
@click.option("--review-command", metavar="CMD", help="A shell command as that second agent.")
@click.option("--commit/--no-commit", default=None, help="Make one commit for each task.")
@click.option(
    "--branch",
    metavar="NAME",
    help="Land each task as a commit on this branch, and leave your own tree as it is.",
)
@click.option(
    "--events",
    metavar="FILE",
    type=click.Path(dir_okay=False, readable=False),
    help="Append each event to FILE as a line of JSON.",
)
@click.option(
    "--notify",
    metavar="CMD",
    help="Gets an event as JSON on stdin when a task needs you or fails, and when the run ends.",
)
@click.option(
    "--temporal", metavar="HOST:PORT", help="Run attempts on this Temporal server's workers."
)
@click.option(
    "--remote",
    metavar="GIT_URL",
    help="Where trees, uncommitted files included, are pushed for them.",
)
@click.option("--task-queue", metavar="NAME", help="For tasks that name none. [default: planwave]")
@click.option(
    "--heartbeat-timeout",
    metavar="SECONDS",
    type=_SECONDS,
    help="When a silent worker counts as lost. [default: 30]",
)
@click.option("--dry-run/--no-dry-run", default=None, help="Show what would run, and stop.")
@click.option("--prompt", metavar="ID", help="A dry run that prints only this task's prompt.")
@click.option(
    "--json/--no-json", default=None, help="Print the summary as JSON, and progress on stderr."
)
def command(plan: str, ids: tuple[str, ...], prompt: str | None, **flags: Any) -> int:
    """Run a plan's unfinished tasks, and record them in the plan.

    IDs select those tasks and all that they depend on. Any option can be set in planwave.toml at
    the project root. Exits 0 if every selected task is complete, 1 if not, and 2 if preflight
    fails.

    \b
    Example:
      planwave run plan.md --agent claude --setup 'npm ci' --verify 'npm test'
    """
    for name in ("agent", "review"):
        if flags[name] and flags[f"{name}_command"]:
            raise click.UsageError(f"give --{name} or --{name}-command, not both")
    if prompt is not None:
        flags["dry_run"] = True
    if flags["events"]:
        flags["events"] = os.path.abspath(os.path.expanduser(flags["events"]))
    ready = assess(project_root(Path.cwd()), plan, ids, flags, to_run=True)
    as_json = bool(flags["json"] or ready.settings.json)
    out, err = Output(), Output(err=True)
    preflight_view.show_format(ready, out if ready.ok and not (as_json or prompt) else err)
    if not ready.ok:
        preflight_view.show_failure(ready, err)
        if as_json:
            out.json(preflight_view.preflight_json(ready))
        return 2
    if ready.settings.dry_run:
        from planwave.ui.views import dry_run_view

        preflight_view.show_problems(ready.problems, err)
        asked = {} if prompt is None else {"prompt": dry_run_view.prompt_of(ready, prompt)}
        if as_json:
            out.json(dry_run_view.dry_run_json(ready) | asked)
        elif asked:
            out.line(asked["prompt"].rstrip("\n"))
        else:
            dry_run_view.show_dry_run(ready, out)
        return 0
    # A claim may be a killed run's leftover, so held tasks are told of in the summary only.
    preflight_view.show_problems((p for p in ready.problems if p.kind is not Kind.HELD), err)
    progress = err if as_json else out
    stream = sys.stderr if as_json else sys.stdout
    with (
        _view(ready, stream, progress) as view,
        logging_events(ready.layout, ready.settings.events, view) as (ready.layout, listener),
    ):
        ending = run_plan(ready, listener)
    show_ending(ending, ready.layout, progress)
    if ready.settings.branch:
        from planwave.ui.views.branch_view import show_branch

        show_branch(ready, progress, finished=ending.exit_code == 0)
    if as_json:
        out.json(ending.summary)
    return ending.exit_code


def _view(ready: Readiness, stream: TextIO, lines: Output) -> AbstractContextManager[Listener]:
    if not can_redraw(stream):
        return nullcontext(EventLines(ready.layout.root, lines))
    from planwave.ui.views.live_view import live_view

    return live_view(ready, stream)
