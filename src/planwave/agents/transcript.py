"""Formats the entries of a transcript, in the same way for every agent."""

import json
from typing import Any

from planwave.agents.base import at, words
from planwave.graph.text import one_line

_MAIN_ARGUMENTS = ("command", "pattern", "file_path", "filePath", "path", "url", "query")
_WIDTH = 200


def said(text: Any) -> list[str]:
    return [shown] if (shown := words(text).strip()) else []


def main_argument(arguments: Any) -> str:
    """Return the argument that says most about a tool call, or "" if it has none of that kind."""
    return next(filter(None, (words(at(arguments, key)) for key in _MAIN_ARGUMENTS)), "")


def called(tool: Any, arguments: Any) -> list[str]:
    if isinstance(arguments, dict) and arguments:
        arguments = main_argument(arguments) or json.dumps(arguments, ensure_ascii=False)
    detail = one_line(words(arguments), _WIDTH)
    return [one_line(words(tool)) + (f": {detail}" if detail else "")]


def returned(output: Any, *, failed: bool = False) -> list[str]:
    if isinstance(output, list):
        output = " ".join(words(part.get("text")) for part in output if isinstance(part, dict))
    shown = one_line(words(output), _WIDTH)
    return [f"  -> {'failed: ' if failed else ''}{shown}".rstrip(": ")] if shown or failed else []


def trouble(message: Any) -> list[str]:
    return [f"Error: {one_line(words(message), 2 * _WIDTH)}"]
