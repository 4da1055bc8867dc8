"""The PLAN argument of the commands, which may be left out if the settings name a plan."""

import glob
import os
from contextlib import suppress

import click

from planwave.graph.errors import PlanwaveError
from planwave.plans.open import open_store
from planwave.system.places import SETTINGS_FILE
from planwave.ui.default_plan import default_plan
from planwave.ui.output import Output

_PLAN_ENDINGS = (".md", ".markdown", ".json")


class _PlanArgument(click.Argument):
    """Required for click, since `with_plan` has filled it in by the time that click reads it."""

    def get_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[PLAN]"]


plan_argument = click.argument("plan", cls=_PlanArgument, type=click.Path(readable=False))


def with_plan(command: click.Command, parent: click.Context, words: list[str]) -> list[str]:
    """Return a command's words, with the settings' plan in front if they leave PLAN out."""
    context = click.Context(
        command, parent, command.name, resilient_parsing=True, **command.context_settings
    )
    arguments = [each for each in command.get_params(context) if isinstance(each, click.Argument)]
    if parent.resilient_parsing or not any(isinstance(each, _PlanArgument) for each in arguments):
        return words
    given = command.make_parser(context).parse_args(list(words))[0]
    first, help_option = given.get("plan"), command.get_help_option(context)
    if help_option and help_option.name in given:
        return words
    if isinstance(first, str) and (len(arguments) == 1 or _is_plan(first)):
        return words
    if plan := default_plan():
        if not os.path.lexists(plan):  # or the error would name a path that the user never typed
            said = f"PLAN is left out, so `plan` in {SETTINGS_FILE} is used, and that is not there"
            Output(err=True).line(said, lead="note: ", colour="yellow")
        return [f"./{plan}" if plan.startswith("-") else plan, *words]
    if "plan" in given and not isinstance(first, str):
        fix = "Give one, or let `planwave init PLAN` name it in planwave.toml."
        raise click.UsageError(f"Missing argument 'PLAN'. {fix}", context)
    return words


def _is_plan(word: str) -> bool:
    """Whether a command's first argument is meant as a plan, and not as a task's ID."""
    # An unset shell variable gives an empty word, which must not stand for the settings' plan.
    if not word or word.lower().endswith(_PLAN_ENDINGS):
        return True
    is_path = "/" in word or word.startswith(".") or os.path.isfile(word)
    return (is_path or any(glob.iglob("task_*.json", root_dir=word))) and not _is_task(word)


def _is_task(word: str) -> bool:
    """Whether the settings' plan has this task. A stray file named `3` must not hide task 3."""
    with suppress(PlanwaveError):
        if plan := default_plan():
            return open_store(plan).read().find(word) is not None
    return False
