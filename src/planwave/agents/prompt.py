"""What agents are told."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from planwave.graph.task import Task
from planwave.graph.text import one_line
from planwave.plans.autolab import Autolab
from planwave.plans.checks import Checks
from planwave.plans.preflight import Footprint

if TYPE_CHECKING:
    from jinja2 import Environment


@dataclass(frozen=True, slots=True)
class Setback:
    """Why the attempt before this one did not complete the task."""

    reason: str
    output: str = ""
    work_kept: bool = False


@dataclass(frozen=True, slots=True)
class Brief:
    """All that an agent needs to know about its task."""

    task: Task
    section: str
    plan_path: str
    overview: str
    autolab: Autolab | None
    footprint: Footprint
    checks: Checks
    dependencies: list[Task]
    task_file: str
    setback: Setback | None = None


def task_prompt(brief: Brief) -> str:
    return _templates().get_template("task.md.j2").render(brief=brief, task=brief.task)


def review_prompt(section: str, validation: str, log: str, diff: str) -> str:
    template = _templates().get_template("review.md.j2")
    return template.render(section=section, validation=validation, log=log, diff=diff)


def resumed(prompt: str) -> str:
    return (
        f"{prompt}\n## You were interrupted\n\nA rate limit cut your work on this task short. "
        "Your edits so far are still in place: look at them with `git status` and `git diff`, "
        "and carry on from there.\n"
    )


def fenced(text: str) -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("planwave.agents"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters.update(fenced=fenced, one_line=one_line)
    return templates
