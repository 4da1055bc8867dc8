import threading
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Task
from planwave.system import disk
from planwave.ui.options import agent_command_option
from planwave.ui.output import Output


@click.command("worker")
@click.option("--temporal", metavar="HOST:PORT", help="The Temporal server.")
@click.option("--remote", metavar="GIT_URL", help="The git repository through which trees travel.")
@click.option("--agent", metavar="NAME", help="A built-in agent, or a name from DIR/planwave.toml.")
@agent_command_option
@click.option("--model", metavar="M", help="For attempts whose run and task name none.")
@click.option("--fallback-agent", metavar="NAME", help="For runs that name none.")
@click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Attempts at a time. [default: 4]"
)
@click.option(
    "--sandbox",
    type=click.Choice(["on", "auto", "off"]),
    help="Confine every attempt, whatever its run asks for. [default: off]",
)
@click.option("--task-queue", metavar="NAME", help="The queue to serve. [default: planwave]")
@click.option(
    "--dir",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="This worker's own folder, for workspaces and git objects.",
)
def command(folder: Path, **flags: Any) -> None:
    """Do attempts for runs on other machines, through Temporal.

    Whoever can submit to the task queue can run commands here, with this user's rights. Options
    and agents can also be set in DIR/planwave.toml.

    \b
    Example:
      planwave worker --temporal host:7233 --remote ssh://host/app.git --agent claude --dir work
    """
    import asyncio

    from planwave.attempt.temporal import requirements
    from planwave.settings import load_settings
    from planwave.system.state_folder import exclusively

    folder = folder.resolve()
    settings = load_settings(folder, flags)
    if not (settings.temporal and settings.remote):
        raise click.UsageError("a worker needs --temporal and --remote")
    if find_spec("temporalio") is None:
        raise PlanwaveError(f"{requirements.NO_SDK}; {requirements.INSTALL_SDK}")
    from planwave.attempt.temporal.job import WorkerProject
    from planwave.attempt.temporal.worker import serve

    out, printing = Output(), threading.Lock()

    def say(text: str) -> None:
        with printing:
            out.line(f"{time.strftime('%H:%M:%S')} {text}")

    marker = folder / "worker.lock"
    if not marker.exists() and any(path.name != "planwave.toml" for path in folder.glob("*")):
        raise PlanwaveError(
            f"{disk.shown(folder)}: holds other files; give the worker an empty folder"
        )
    with disk.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        marker.touch()
        # Inside a project, the folder would otherwise travel with every attempt.
        (folder / ".gitignore").write_text("*\n")
    with exclusively(marker, f"{disk.shown(folder)}: another worker is using this folder"):
        project = WorkerProject(folder, settings)
        project.remote.refs("HEAD", tries=1)
        if not project.sandbox("off", check_network=False) and settings.sandbox == "auto":
            out.line("attempts run with no sandbox here; --sandbox on would say why")
        if settings.agent or settings.agent_command:
            who = project.agents.assignee(Task("", ""))
            project.agent(who.agent, who.model)
        else:
            out.line("no agent is set, so only run_command tasks can be done here")
        if fallback := project.agents.fallback():
            project.agent(fallback.agent, fallback.model)
        asyncio.run(serve(project, say))
