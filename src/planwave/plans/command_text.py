"""Reads Markdown that is nothing but commands, in code spans or shell fences."""

import re
from functools import lru_cache

from planwave.graph.regex import regex
from planwave.plans.values import code_spans, without_code_spans

FENCE = regex(r"^[ \t]*+(`{3,}+|~{3,}+)[ \t]*+(\w*+)[^\n`]*+\n(.*?)^[ \t]*+\1", re.M | re.S)
_SHELLS = ("sh", "bash", "zsh", "shell", "console")
_CONNECTIVES = regex(r"(?i)(?:[\s,;.*+&-]|\d+[.)]|\[[ x]\]|and\b|pass(?:es)?\b|succeeds?\b)*+")


@lru_cache(maxsize=16)
def commands_in(text: str) -> tuple[str, ...] | None:
    """Return the commands in the text, or None if it holds anything other than commands."""
    commands: list[str] = []
    at = 0
    for fence in (*FENCE.finditer(text), None):
        between = text[at : fence.start() if fence else None]
        if re.search(r"```\w*\n", between):  # a fence that never closes
            return None
        if not _CONNECTIVES.fullmatch(without_code_spans(between)):
            return None
        commands += [
            " ".join(map(str.strip, span.split("\n"))).removeprefix("$ ")
            for span in code_spans(between)
        ]
        if fence:
            if fence[2].lower() not in _SHELLS:
                return None
            commands.append(fenced(fence))
            at = fence.end()
    return tuple(filter(None, commands)) or None


def fenced(fence: re.Match[str]) -> str:
    """Return the script in a fence, without the prompts and output of a transcript."""
    import textwrap

    lines = textwrap.dedent(fence[3]).strip().split("\n")
    if not next((line for line in lines if line[:1] not in ("", "#")), "").startswith("$ "):
        return "\n".join(lines)
    typed: list[str] = []  # a transcript: the other lines are output
    for line in lines:
        if line.startswith("$ ") or (typed and typed[-1].endswith("\\")):
            typed.append(line.removeprefix("$ "))
    return "\n".join(typed)
