"""Shortens a command's output to what a reader needs of it."""

from pathlib import Path

from planwave.graph.text import printable
from planwave.system.processes import tail


def excerpt_of(log: Path, start: int = 0, limit: int = 6000) -> str:
    """Return at most about `limit` characters of what a log holds from the byte `start` on."""
    return printable(tail(log, min(limit, log.stat().st_size - start))) if log.exists() else ""
