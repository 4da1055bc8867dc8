"""The first steps of each command that works on what a run has left: its preflight and agent."""

from pathlib import Path
from typing import Any

from planwave.attempt.doers import Doer
from planwave.graph.problems import ProblemError, errors
from planwave.graph.task import Task
from planwave.run.preflight import Readiness, assess_after_run
from planwave.system.places import project_root
from planwave.ui.managers import refuse_inside_attempt
from planwave.workspace.branch import Branch

WITHOUT_AGENTS = {"temporal": "", "dry_run": False, "infer_touches": True, "fallback_agent": ""}


def ready_for(verb: str, plan: str, flags: dict[str, Any]) -> Readiness:
    """Return the plan and the project, with the latest run's options, or raise their problems."""
    ready = assess_after_run(project_root(Path.cwd()), plan, (), flags | WITHOUT_AGENTS)
    name = "" if flags.get("branch") else ready.settings.branch
    if name and ready.repository and not Branch(ready.repository, name).tip():
        return ready_for(verb, plan, flags | {"branch": ""})  # it was merged and deleted
    refuse_inside_attempt(ready.layout.plan, f"an agent cannot {verb} work; the user does that")
    # A fault in a task that has yet to run is in nobody's way here.
    if problems := [
        each for each in errors(ready.problems) if each.task is None or not ready.checked
    ]:
        raise ProblemError(*problems[:20])
    return ready


def default_doer(ready: Readiness) -> Doer:
    """Return the agent and the model for a task that names neither."""
    anyone = Task("", "")
    return Doer(ready.agents.require(anyone), ready.agents.model(anyone))
