"""Finds commands that would not work as written in this machine's shell, such as bash 3.2."""

import os
import re
import subprocess
from collections.abc import Iterable

from planwave.graph.problems import Kind, Place, Problem
from planwave.graph.regex import regex
from planwave.graph.text import one_line
from planwave.plans.scripts import with_piped_failures
from planwave.system.processes import shell

_NEEDS_BASH_4 = regex(
    r"\b(?:globstar|mapfile|readarray|coproc)\b|\|&|&>>|;;&|\b(?:declare|local|typeset) -\w*A"
    r"|\$\{\w++[,^]"
)
_NESTED_TEST = regex(r"(?m)(?:^[ \t]++|\b(?:do|then|else)\s++|\{\s++)(?:\[\[ |\(\()")
"""A failed `[[ ]]` or `(( ))` inside a loop or an `if` does not stop a script in bash 3."""


def old_shell_problem(commands: Iterable[str]) -> Problem | None:
    """Warn if a command needs bash 4 and the shell is older. Only then is the shell started."""
    ask = shell('echo "$BASH_VERSION"')
    has_bash = os.path.basename(ask[0]) == "bash"
    for command in commands:
        nested = "\n" in command and _NESTED_TEST.search(command)
        piped = not has_bash and with_piped_failures(command) != command
        if nested or piped or _NEEDS_BASH_4.search(command):
            break
    else:
        return None
    try:
        answer = subprocess.run(ask, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(r"(?m)^(\d+)\.\d+", answer.stdout.decode(errors="replace"))
    if version and int(version[1]) >= 4:
        return None
    found = f"is bash {version[0]}" if version else "is not bash"
    cause = f"{found}, in which `{one_line(command, 60)}` may fail, or pass when it should not"
    fix = "install bash 4 or later (on macOS, `brew install bash`), and put it first on PATH"
    return Problem(Kind.PROJECT, Place(ask[0]), cause, fix, warning=True)
