"""The prompt for a review of a plan's whole change, and the findings in its answer."""

import re
from collections.abc import Sequence

from planwave.agents.prompt import document, fenced
from planwave.graph.text import excerpt, one_line

_MAX_PLAN = 100_000
_MAX_FINDINGS = 50
_FINDING = (
    r"(?ims)^[\W\d]{0,12}finding(?: #?\d+)?[*_ ]*[:(\[][*_ ]*(.+?)"
    r"(?=\n\s*\n|\n[\W\d]{0,12}(?:finding|verdict)\b|\Z)"
)
_NONE = r"(?i)\W*(?:none|n/?a|no findings?)\W*"

_OPENING = """\
You are reviewing another agent's work on a whole plan. Each task was done and judged by itself, so
look above all for what that misses: parts of the plan that are not done, tasks that do not fit
together, code that is written twice, and tests that were weakened. The current directory holds the
project with all the work in it. Read whatever you need, and change nothing."""

_ANSWER = """\
Give each fault that the user must know of a paragraph of its own, with enough detail to mend it.
Start it with `FINDING: ID:`, where ID is the task that should be done again, or with `FINDING:` if
it is no one task's. Leave out matters of taste, and tasks that are not completed yet. Then end with
one line that holds only `VERDICT: pass` if you found nothing, or else only `VERDICT: fail`."""


def plan_review_prompt(
    path: str, overview: str, tasks: Sequence[str], files: str, diff: str
) -> str:
    share = max(200, _MAX_PLAN // max(1, len(tasks)))
    plan = "\n\n".join([overview, *(excerpt(each, share) for each in tasks)]).strip()
    sections = {
        f"The plan, {path}": fenced(excerpt(plan, 2 * _MAX_PLAN)),
        "The files that it changed": files,
        "The change": fenced(diff.rstrip("\n")),
        "Your answer": _ANSWER,
    }
    return document(_OPENING, sections)


def findings_in(answer: str, verdict: str) -> list[str]:
    """Return the findings. An answer that marks none, and is no plain pass, is one as a whole."""
    marked = [each for each in re.findall(_FINDING, answer) if not re.fullmatch(_NONE, each)]
    if not marked and verdict != "pass":
        rest = re.sub(r"(?im)^\W*verdict\b.*", "", answer).strip()
        marked = re.findall(r"(?m)^(?:[-*]|\d+[.)]) +(.+(?:\n +.+)*)", rest) or [
            rest or "The reviewer failed it, and gave no reason."
        ]
    return [one_line(each, 1000) for each in marked[:_MAX_FINDINGS]]
