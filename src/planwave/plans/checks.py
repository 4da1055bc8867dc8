"""Tells which commands validate a task. Code spans inside prose are never among them."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.graph.task import Task
from planwave.plans.values import code_spans, is_nothing, without_code_spans

_FENCE = regex(r"^[ \t]*+(`{3,}+|~{3,}+)[ \t]*+(\w*+)[^\n`]*+\n(.*?)^[ \t]*+\1", re.M | re.S)
_SHELLS = ("sh", "bash", "zsh", "shell", "console")
_CONNECTIVES = regex(r"(?i)(?:[\s,;.*+&-]|\d+[.)]|\[[ x]\]|and\b|pass(?:es)?\b|succeeds?\b)*+")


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
    found = _commands(_as_typed(task.validation))
    prose = found is None and not is_nothing(task.validation)
    commands = tuple(filter(None, [task.check_command, *(found or [])]))
    if commands:
        return Checks(commands, prose, Validation.VERIFIED)
    reported = prose and not task.run_command
    return Checks((), prose, Validation.REPORTED if reported else Validation.NONE)


def read_command(text: str) -> str:
    """Return the command in a `check_command` or `run_command`, without backticks or a fence."""
    if not (text := _as_typed(text)):
        return ""
    if fence := _FENCE.fullmatch(text):
        return _fenced(fence)
    if commands := _commands(text):
        return "\n".join(commands)
    if text.startswith("`") and re.fullmatch(r"\s*\([^()]*\)\.?", without_code_spans(text)):
        return code_spans(text)[0]
    return "" if text.lower() in ("none", "n/a", "-", "—", "<optional>") else text


def _as_typed(text: str) -> str:
    """Turn no-break spaces, as pasted from a web page, into spaces at which a shell splits."""
    return text.replace("\xa0", " ").strip()


@lru_cache(maxsize=16)
def _commands(text: str) -> tuple[str, ...] | None:
    """Return the commands in the text, or None if it holds anything other than commands."""
    commands: list[str] = []
    at = 0
    for fence in (*_FENCE.finditer(text), None):
        between = text[at : fence.start() if fence else None]
        if re.search(r"```\w*\n", between):  # a fence that never closes
            return None
        if not _CONNECTIVES.fullmatch(without_code_spans(between)):
            return None
        commands += [
            " ".join(map(str.strip, span.split("\n"))).removeprefix("$ ")
            for span in code_spans(between)
        ]
        if fence:
            if fence[2].lower() not in _SHELLS:
                return None
            commands.append(_fenced(fence))
            at = fence.end()
    return tuple(filter(None, commands)) or None


def _fenced(fence: re.Match[str]) -> str:
    import textwrap

    lines = textwrap.dedent(fence[3]).strip().split("\n")
    if not next((line for line in lines if line[:1] not in ("", "#")), "").startswith("$ "):
        return "\n".join(lines)
    typed: list[str] = []  # a transcript: the other lines are output
    for line in lines:
        if line.startswith("$ ") or (typed and typed[-1].endswith("\\")):
            typed.append(line.removeprefix("$ "))
    return "\n".join(typed)
