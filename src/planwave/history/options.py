"""Remembers how a plan's latest run checked and landed work, for the commands that follow it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from planwave.graph.errors import PlanwaveError
from planwave.settings import load_settings
from planwave.system import disk
from planwave.system.state_folder import Layout

LASTING = (
    *("setup", "verify", "in_place", "timeout", "branch", "sandbox", "prove"),
    *("infer_touches", "skip_manual", "with_optional"),
)
"""Not `commit`, since git is changed only on request, and no agent, since that costs money."""


def save_options(layout: Layout, options: Mapping[str, Any]) -> None:
    if options or _file(layout).exists():
        _file(layout).parent.mkdir(exist_ok=True)
        with disk.locked(_file(layout).parent):  # other plans write here too
            disk.replace(_file(layout), disk.json_bytes(options))


def latest_options(layout: Layout) -> dict[str, Any]:
    with suppress(PlanwaveError, AttributeError):
        return {k: v for k, v in disk.read_json(_file(layout)).items() if k in LASTING}
    return {}


def latest_branch(layout: Layout) -> str:
    """Return the branch on which the plan's work lands, or "" for the working tree."""
    if (branch := latest_options(layout).get("branch")) is not None:
        return str(branch)
    with suppress(PlanwaveError):
        return load_settings(layout.root, {}).branch
    return ""


def latest_flags(layout: Layout) -> list[str]:
    """Return those options as flags, so that a suggested `run` keeps its gate and its sandbox."""
    flags = []
    for key, value in latest_options(layout).items():
        name = key.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{name}" if value else f"--no-{name}")
        else:
            flags += [f"--{name}", str(value)]
    return flags


def _file(layout: Layout) -> Path:
    return layout.state / "options" / f"{layout.key}.json"
