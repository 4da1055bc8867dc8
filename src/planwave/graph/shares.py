"""Fits texts into a number of characters."""

from collections.abc import Sequence


def fair_share(lengths: Sequence[int], budget: int) -> int:
    """Return the length to cut texts to, so that they fit. Short ones leave more for the rest."""
    left = budget
    for taken, length in enumerate(sorted(lengths)):
        if length > (share := left // (len(lengths) - taken)):
            return share
        left -= length
    return budget


def shortened(text: str, limit: int) -> str:
    """Return the text, or its start and its end with a note of how much is left out between."""
    if len(text) <= limit:
        return text
    note = " [... {:,} characters left out ...] "
    kept = max(0, limit - len(note.format(len(text))))
    end = kept // 4
    return text[: kept - end] + note.format(len(text) - kept) + text[len(text) - end :]
