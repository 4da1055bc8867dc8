"""Finds what makes a task fail whatever its agent does, before a session is paid for it."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from planwave.graph.task import Task
from planwave.graph.text import listed, one_line
from planwave.plans.checks import checks_of

_MAX_BYTES = 120_000
"""Linux gives a process no argument or variable above 128 KiB, and a script grows a little."""
_BLOCKS = (("; then", "; fi"), ("; do ", "; done"))


class Flaw(NamedTuple):
    field: str
    cause: str
    """Words to follow the task's name."""
    fix: str
    warning: bool = False
    """Whether a run can start all the same, and do the other tasks."""


def _text_flaw(field: str, text: str) -> Flaw | None:
    """Return why no process can be given this text, if none can."""
    if "\0" in text:
        return Flaw(
            field, f"has a NUL character in `{field}`", "remove it, or escape its backslash"
        )
    try:
        # An ID is also stored, so not even the stray byte of a file name may stand in it.
        size = len(text.encode() if field == "id" else os.fsencode(text))
    except UnicodeEncodeError as error:
        cause = f"has U+{ord(text[error.start]):04X} in `{field}`, which no command can be given"
        return Flaw(field, cause, "remove it, or write the whole character")
    if size > _MAX_BYTES:
        cause = f"has more than {_MAX_BYTES:,} bytes in `{field}`, which no command can be given"
        return Flaw(field, cause, "put a long script in a file, and name the file")
    return None


def command_flaws(task: Task, *, syntax: bool = True) -> list[Flaw]:
    """Look at each field that reaches a command line or the environment, and then at `syntax`."""
    commands = list(_commands(task))
    names = {"id": str(task.id), "agent": task.agent, "model": task.model, "queue": task.queue}
    texts = (_text_flaw(field, text) for field, text in (*names.items(), *commands) if text)
    if (flaws := list(dict.fromkeys(filter(None, texts)))) or not syntax:
        return flaws
    for field, command in commands:
        if _looks_unfinished(command) and (said := _syntax_error(command)):
            cause = f"has a command that the shell cannot read, `{one_line(command, 60)}` ({said})"
            flaws.append(Flaw(field, cause, f"correct it in `{field}`", warning=True))
    return flaws


def touches_flaws(touches: tuple[str, ...], root: Path, plan: str) -> Iterator[Flaw]:
    """`plan` is the path of the plan, relative to the root."""
    if touches and all(os.path.normpath(entry) == plan for entry in touches):
        cause = "touches only the plan, and a task's edits of the plan never land"
        yield Flaw("touches", cause, "name its files, or declare `touches: []`", warning=True)
    for entry in touches:
        if "," in entry or ";" in entry:
            from planwave.plans.path_lists import paths_meant

            if entry not in (paths := paths_meant(entry, root)) and paths:
                cause = f'touches "{one_line(entry, 100)}", which is read as it stands'
                fix = f"write [{listed(paths, 5)}], or `?` for a comma that is part of a name"
                yield Flaw("touches", cause, fix, warning=True)


def _commands(task: Task) -> Iterator[tuple[str, str]]:
    if task.run_command:
        yield "run_command", task.run_command
    for command in checks_of(task).commands if task.check_command or task.validation else ():
        yield "check_command" if command == task.check_command else "validation", command


def _looks_unfinished(command: str) -> bool:
    """Whether to ask the shell, since a process for every check would slow a large plan down."""
    return (
        any(command.count(quote) % 2 for quote in "'\"`")
        or any(command.count(opening) != command.count(end) for opening, end in ("()", "{}"))
        or any(command.count(opening) > command.count(end) for opening, end in _BLOCKS)
        or command.endswith(("&&", "|", "<", ">"))
    )


@lru_cache(maxsize=1024)
def _syntax_error(command: str) -> str:
    import subprocess

    from planwave.system.processes import shell

    if "extglob" in command:  # which changes the syntax only once it has run
        return ""
    program, *rest = shell(command)
    try:
        done = subprocess.run([program, "-n", *rest], input=b"", capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    said = re.search(r"(?i)(?:syntax error|unexpected).*", done.stderr.decode(errors="replace"))
    return one_line(said[0], 100) if done.returncode and said else ""
