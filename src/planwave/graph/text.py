"""Helpers that format text for the messages of every layer."""

from collections.abc import Iterable, Sequence

from planwave.graph.regex import regex

_ESCAPE_SEQUENCE = regex(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text without the escape sequences and control characters that a terminal obeys."""
    if text.isprintable():
        return text
    lines = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("\ufffd", lines)


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if limit is None or len(line) <= limit else f"{line[:limit]} [cut]"


def excerpt(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[more in the plan]"


def listed(items: Iterable[object], limit: int = 20) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def arrows(ids: Sequence[object]) -> str:
    shown = ids if len(ids) <= 60 else [*ids[:30], f"({len(ids) - 40} more)", *ids[-10:]]
    return " -> ".join(str(each) for each in shown)


def nearest(word: object, choices: Iterable[object], cutoff: float = 0) -> str | None:
    from difflib import get_close_matches

    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    close = get_close_matches(str(word).casefold()[:100], by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None
