"""Tells which commands validate a task. Code spans inside prose are never among them."""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from planwave.graph.task import Task
from planwave.plans.command_text import FENCE, commands_in, fenced
from planwave.plans.values import code_spans, is_nothing, without_code_spans


class Validation(StrEnum):
    VERIFIED = "verified"
    REVIEWED = "reviewed"
    REPORTED = "reported"
    NONE = "none"


class Checks(NamedTuple):
    commands: tuple[str, ...]
    prose: bool
    """Whether some of the validation is prose, which no command can check."""
    level: Validation
    """The level that the task gets if it passes without a review."""


def checks_of(task: Task) -> Checks:
    text = _as_typed(task.validation)
    prose = commands_in(text) is None and not is_nothing(text)
    commands = tuple(filter(None, [task.check_command, *_scripts(text)]))
    if commands:
        return Checks(commands, prose, Validation.VERIFIED)
    reported = prose and not task.run_command
    return Checks((), prose, Validation.REPORTED if reported else Validation.NONE)


def doubted_commands(task: Task) -> tuple[tuple[str, str], ...]:
    """Return each command that the validation seems to state and that is not run, and why."""
    if not (text := _as_typed(task.validation)) or commands_in(text):
        return ()
    from planwave.plans.check_lines import read_lines

    return tuple(each for each in read_lines(text).doubts if each[0] != task.check_command)


def _scripts(text: str) -> Sequence[str]:
    whole = commands_in(text) or ()
    if len(whole) == 1 or not ("`" in text or "~~~" in text):
        return whole
    # Most plans give one command or none, and never need these modules.
    from planwave.plans.check_lines import items_of, read_lines
    from planwave.plans.shell_state import as_scripts

    if not whole:
        return as_scripts(read_lines(text).items)
    items = items_of(text)
    return as_scripts(items if tuple(chain(*items)) == whole else [whole])


def read_command(text: str) -> str:
    """Return the command in a `check_command` or `run_command`, without backticks or a fence."""
    if not (text := _as_typed(text)):
        return ""
    if fence := FENCE.fullmatch(text):
        return fenced(fence)
    if commands := commands_in(text):
        return "\n".join(commands)
    if text.startswith("`") and re.fullmatch(r"\s*\([^()]*\)\.?", without_code_spans(text)):
        return code_spans(text)[0]
    return "" if text.lower() in ("none", "n/a", "-", "—", "<optional>") else text


def _as_typed(text: str) -> str:
    """Turn no-break spaces, as pasted from a web page, into spaces at which a shell splits."""
    return text.replace("\xa0", " ").strip()
