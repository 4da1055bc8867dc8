"""The agents that planwave knows by name."""

import os
import shutil
import sys
from collections.abc import Sequence

from planwave.agents.api import Api, missing
from planwave.agents.base import Agent, Lack, json_event
from planwave.agents.claude import Claude
from planwave.agents.codex import Codex
from planwave.agents.gemini import Gemini
from planwave.agents.opencode import Opencode

KNOWN: dict[str, type[Agent]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": Opencode,
    "api": Api,
}
_NPM_PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
}


def installed() -> list[str]:
    """The agents' programs that are on PATH."""
    return [name for name in _NPM_PACKAGES if shutil.which(name)]


def find_agent(kind: str, name: str, arguments: Sequence[str]) -> Agent | Lack:
    if KNOWN[kind] is Api:
        if lack := missing():
            return Lack(f"the agent {kind} cannot start: {lack[0]}", lack[1])
        return Api(name, sys.executable, tuple(arguments))
    program = shutil.which(kind)
    if program is None:
        install = f"npm install -g {_NPM_PACKAGES[kind]}"
        fix = f"install it with `{install}`, or choose another with --agent"
        return Lack(f"the agent {kind} is not installed, or not on PATH", fix)
    return KNOWN[kind](name, os.path.abspath(program), tuple(arguments))


def transcript(line: str) -> list[str]:
    """One line of any agent's output, as entries to read. A line that is no event stays as it is.

    The agent's own words may span lines. Tool calls and their results take one short line each.
    """
    event = json_event(line)
    readings = (adapter.entries(event) for adapter in KNOWN.values())
    return next((entries for entries in readings if entries is not None), [line])
