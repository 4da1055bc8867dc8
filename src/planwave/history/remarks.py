"""Finds the risks and the follow-ups that an agent names in its closing words."""

import re

from planwave.graph.text import one_line
from planwave.plans import values

_LINE_START = r"(?:^|\n)[ \t#*_>-]*+"
_AS_LABEL = r"(?=[*_ \t\r]*+[:\n])"
_RISKS = rf"residual risks?|{_LINE_START}(?:remaining )?risks?{_AS_LABEL}"
_FOLLOW_UPS = (
    rf"(?:{_LINE_START}|(?<=[.!] )[*_]*+)(?:(?:suggested|recommended|possible) )?"
    rf"(?:follow[- ]?ups?(?: work| tasks| items)?|next steps?|to-?dos?){_AS_LABEL}"
)


def residual_risks(summary: str) -> str:
    return _text_under(_RISKS, summary, before=_FOLLOW_UPS)


def follow_ups(summary: str) -> str:
    """Return what stands under "Follow-ups", "Next steps" or "TODO"."""
    return _text_under(_FOLLOW_UPS, summary, before=_RISKS)


def _text_under(label: str, summary: str, *, before: str) -> str:
    """Return what follows the last such label, as one line.

    It ends at a heading, at the other kind of label, or at a paragraph that is no item of a list.
    """
    if not summary:
        return ""  # compiling the pattern takes longer than the rest of a short run's summary
    gap = rf"(?:(?!\n#|{before})[*_:\s—–-])*+"
    end = rf"\n\s*\n[^-*\s\d]|\n#|{before}|\Z"
    found = re.findall(rf"(?is)(?:{label}){gap}(.*?)(?={end})", summary)
    text = re.sub(r"\s[*_-]+\Z", "", found[-1]) if found else ""
    return "" if values.is_nothing(text) else one_line(text, 600)
