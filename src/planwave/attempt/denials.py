"""Decides what the writes that an agent was denied mean for its task."""

import os
from collections.abc import Sequence
from pathlib import Path

from planwave.agents.base import Result
from planwave.attempt.spec import AttemptError
from planwave.core.values import Fault
from planwave.graph.selection import Footprint
from planwave.graph.text import listed
from planwave.graph.touches import covers


def judge_denials(
    result: Result, folder: Path, footprint: Footprint, changed: Sequence[str]
) -> list[str]:
    """Return a note on denied writes, or raise AttemptError if one left declared work undone."""
    denied = list(dict.fromkeys(_as_in_plan(path, folder) for path in result.denied_writes))
    declared = () if footprint.inferred else footprint.paths
    inside = (path for path in denied if not os.path.isabs(path))
    if undone := [path for path in inside if covers(declared, path) and path not in changed]:
        raise AttemptError(
            f"the agent was denied writing {listed(undone, 10)}, which `touches` covers and which "
            f"did not change; allow the write, or give the task to another agent",
            Fault.NO_CHANGE,
        )
    return [f"the agent was denied writing {listed(denied, 10)}"] if denied else []


def _as_in_plan(path: str, folder: Path) -> str:
    """Return a path relative to the folder if it lies within it, and absolute if not."""
    whole = Path(os.path.normpath(folder / path))
    return str(whole.relative_to(folder) if whole.is_relative_to(folder) else whole)
