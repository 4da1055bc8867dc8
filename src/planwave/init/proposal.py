"""Decides which settings a project should be given."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from planwave.init.choices import agents_for, plans_in
from planwave.init.detection import Detected, detect
from planwave.settings import SandboxMode, Settings

RECOMMENDED: dict[str, str | bool] = {
    "infer_touches": True,
    "keep_work": True,
    "prove": True,
    "sandbox": SandboxMode.AUTO.value,
}
"""The settings that are off by default only so that existing scripts keep their results."""

Choose = Callable[[str, Sequence[str]], str]
"""Picks a `plan` or an `agent` from several, with the likeliest first. It may return ""."""


class Proposal(NamedTuple):
    added: Mapping[str, str | bool]
    manifests: Sequence[str]
    """The files from which the added commands were read."""


def propose(
    root: Path, current: Settings, taken: Collection[str], given: Mapping[str, str], choose: Choose
) -> Proposal:
    """Return the settings to add. `taken` are the file's keys, and `given` what the user named."""
    if {"agent", "agent_command"}.intersection(taken):
        taken = {*taken, "agent", "agent_command"}
    # In the user's own tree, the dependencies are installed already.
    if current.in_place or not os.path.lexists(root / ".git"):
        taken = {*taken, "setup"}
    found = Detected() if "setup" in taken and "verify" in taken else detect(root)

    def chosen(key: str, find: Callable[[Path], list[str]]) -> str:
        if key in taken or key in given:
            return given.get(key, "")
        return choose(key, options) if len(options := find(root)) > 1 else "".join(options)

    wanted = {
        "plan": chosen("plan", plans_in),
        "agent": "" if "agent_command" in given else chosen("agent", agents_for),
        "agent_command": given.get("agent_command", ""),
        "setup": found.setup,
        "verify": found.gate,
        **RECOMMENDED,
    }
    added = {key: value for key, value in wanted.items() if value and key not in taken}
    return Proposal(added, found.manifests if added.keys() & {"setup", "verify"} else ())
