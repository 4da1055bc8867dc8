"""Remembers how a plan's latest run checked and landed work, for the commands that follow it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from planwave.graph.errors import PlanwaveError
from planwave.system import disk
from planwave.system.state_folder import Layout

LASTING = (
    *("setup", "verify", "in_place", "timeout"),
    *("infer_touches", "skip_manual", "with_optional"),
)
"""Not `commit`, since git is changed only on request, and no agent, since that costs money."""


def save_options(layout: Layout, options: Mapping[str, Any]) -> None:
    if options or _file(layout).exists():
        _file(layout).parent.mkdir(exist_ok=True)
        disk.replace(_file(layout), disk.json_bytes(options))


def latest_options(layout: Layout) -> dict[str, Any]:
    with suppress(PlanwaveError, AttributeError):
        return {k: v for k, v in disk.read_json(_file(layout)).items() if k in LASTING}
    return {}


def _file(layout: Layout) -> Path:
    return layout.state / "options" / f"{layout.key}.json"
