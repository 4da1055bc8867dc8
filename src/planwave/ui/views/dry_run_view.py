"""`run --dry-run`: the order of the tasks, and the commands that would run."""

import shlex
from pathlib import Path
from typing import Any

from planwave.agents.base import Launch
from planwave.agents.command import CommandAgent
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Task
from planwave.graph.text import one_line
from planwave.history.reader import task_in
from planwave.plans.checks import checks_of
from planwave.run.preflight import Readiness
from planwave.run.specs import attempt_spec
from planwave.system import disk
from planwave.ui.output import Output
from planwave.ui.views.preflight_view import preflight_json, waves_of


def dry_run_json(ready: Readiness) -> dict[str, Any]:
    assert ready.checked is not None
    waves = waves_of(ready, ready.slots)
    tasks = (ready.checked.plan.graph[each] for wave in waves for each in wave)
    commands = {str(task.id): _commands(ready, task) for task in tasks}
    return preflight_json(ready) | {"waves": waves, "commands": commands}


def show_dry_run(ready: Readiness, out: Output) -> None:
    assert ready.checked is not None
    planned = dry_run_json(ready)
    for number, wave in enumerate(planned["waves"], 1):
        out.line(lead=f"Wave {number}")
        for task in map(ready.checked.plan.graph.__getitem__, wave):
            out.line(f"  {task.id}: {one_line(task.subject)}")
            for step, command in planned["commands"][str(task.id)]:
                out.line(f"      {step:7}" + command.replace("\n", "\n" + " " * 13))
    out.line("This was a dry run: nothing was started, and no file was changed.")


def prompt_of(ready: Readiness, reference: str) -> str:
    """What the task's agent would be told on a first attempt, if it started now."""
    assert ready.checked is not None
    name = disk.shown(ready.layout.plan)
    task = task_in(ready.checked.plan, reference, name)
    if task.run_command:
        raise PlanwaveError(
            f"{name}: {task.id} has a run_command, so it has no agent and no prompt"
        )
    return attempt_spec(
        ready, ready.checked, task, section=ready.checked.plan.section(task.id)
    ).prompt


def _commands(ready: Readiness, task: Task) -> list[tuple[str, str]]:
    settings, checks = ready.settings, checks_of(task)
    steps = [("setup", settings.setup), ("run", task.run_command)]
    if not task.run_command:
        steps.append(("agent", _agent_command(ready, task)))
    steps += [("check", command) for command in checks.commands]
    if not task.run_command and (checks.prose or not checks.commands):
        steps.append(("review", settings.review_command or settings.review))
    steps.append(("verify", settings.verify))
    if settings.commit:
        steps.append(("commit", settings.commit_command or "git commit"))
    return [step for step in steps if step[1]]


def _agent_command(ready: Readiness, task: Task) -> str:
    if ready.settings.temporal:
        return "(each worker's own)"
    try:
        agent = ready.agents.agent(task)
    except PlanwaveError:
        return "(none)"  # preflight has said why
    assert agent is not None
    if isinstance(agent, CommandAgent):
        return agent.program
    return shlex.join(agent.command(Launch(Path("WORKSPACE"), ready.agents.model(task))))
