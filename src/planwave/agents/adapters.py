"""The agents that planwave knows by name."""

import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from planwave.agents.base import Agent, Unavailable, json_event
from planwave.agents.location import Location

KNOWN = ("claude", "codex", "gemini", "opencode", "api")
_NPM_PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
}


@cache
def adapter(kind: str) -> type[Agent]:
    """Import and return an agent's adapter: the class of that name in the module of that name."""
    found: type[Agent] = getattr(import_module(f"planwave.agents.{kind}"), kind.capitalize())
    return found


def installed() -> list[str]:
    """Return the names of the known agents whose programs are on PATH."""
    return [name for name in _NPM_PACKAGES if shutil.which(name)]


def find_agent(
    kind: str, name: str, arguments: Sequence[str], location: Location | None = None
) -> Agent | Unavailable:
    if kind == "api":
        from planwave.agents.builtin.model import missing

        if lack := missing():
            return Unavailable(f"the agent {kind} cannot start: {lack[0]}", lack[1])
        return adapter(kind)(name, sys.executable, tuple(arguments))
    program = shutil.which(kind)
    if program is None:
        install = f"npm install -g {_NPM_PACKAGES[kind]}"
        fix = f"install it with `{install}`, or choose another with --agent"
        return Unavailable(f"the agent {kind} is not installed, or not on PATH", fix)
    return adapter(kind)(name, os.path.abspath(program), tuple(arguments), location)


def transcript(line: str) -> list[str]:
    """Turn a line of any agent's output into readable entries. One that is no event stays as is.

    The agent's own words may span lines. Tool calls and their results take one short line each.
    """
    event = json_event(line)
    readings = (adapter(kind).entries(event) for kind in (*KNOWN, "acp"))
    return next((entries for entries in readings if entries is not None), [line])
