"""The agents that planwave knows by name."""

import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from planwave.agents.base import Agent
from planwave.agents.claude import Claude
from planwave.agents.codex import Codex


class Known(NamedTuple):
    adapter: type[Agent]
    install: str


KNOWN = {
    "claude": Known(Claude, "npm install -g @anthropic-ai/claude-code"),
    "codex": Known(Codex, "npm install -g @openai/codex"),
}


def installed() -> list[str]:
    return [name for name in KNOWN if shutil.which(name)]


def find_agent(kind: str, name: str, arguments: Sequence[str]) -> Agent | None:
    """None if the program is not installed."""
    program = shutil.which(kind)
    if program is None:
        return None
    return KNOWN[kind].adapter(name, os.path.abspath(program), tuple(arguments))
