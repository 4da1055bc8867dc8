"""The agents that planwave knows by name."""

import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from planwave.agents.base import Agent, json_event
from planwave.agents.claude import Claude
from planwave.agents.codex import Codex
from planwave.agents.gemini import Gemini
from planwave.agents.opencode import Opencode


class Known(NamedTuple):
    adapter: type[Agent]
    install: str


KNOWN = {
    "claude": Known(Claude, "npm install -g @anthropic-ai/claude-code"),
    "codex": Known(Codex, "npm install -g @openai/codex"),
    "gemini": Known(Gemini, "npm install -g @google/gemini-cli"),
    "opencode": Known(Opencode, "npm install -g opencode-ai"),
}


def installed() -> list[str]:
    return [name for name in KNOWN if shutil.which(name)]


def find_agent(kind: str, name: str, arguments: Sequence[str]) -> Agent | None:
    """None if the program is not installed."""
    program = shutil.which(kind)
    if program is None:
        return None
    return KNOWN[kind].adapter(name, os.path.abspath(program), tuple(arguments))


def transcript(line: str) -> list[str]:
    """One line of any agent's output, as entries to read. A line that is no event stays as it is.

    The agent's own words may span lines. Tool calls and their results take one short line each.
    """
    event = json_event(line)
    readings = (known.adapter.entries(event) for known in KNOWN.values())
    return next((entries for entries in readings if entries is not None), [line])
