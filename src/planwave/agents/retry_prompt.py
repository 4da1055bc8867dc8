"""Writes the parts of a prompt that tell an agent what happened before it started."""

from collections.abc import Sequence

from planwave.agents.prompt import fenced
from planwave.core.values import Fault, Retry
from planwave.graph.text import listed

_MAX_ANSWERS = 10
_LOOK = "`git status` and `git diff` show them"
_CUT_SHORT = (Fault.INTERRUPTED, Fault.OUTAGE, Fault.EDITED, Fault.BLOCKER)
_ASKED = (Fault.QUESTION, Fault.NOTHING_TO_DO)

_FEEDBACK = """\
This task has been worked on before, and the project may hold that work. The user wants it changed,
as follows, with the latest words last. These go before the task's own text."""

INTERRUPTED = f"""
## You were interrupted

A rate limit or an outage cut the work on this task short. The edits so far are still in place:
{_LOOK}. Carry on from there.
"""


def history(
    retry: Retry, answers: Sequence[tuple[str, str]], *, has_edits: bool, in_place: bool
) -> dict[str, str]:
    """Return the sections on the last attempt, and on each question with its answer."""
    sections = {}
    if retry.fault:
        title, said = _ending(retry, answered=any(retry.reason == asked for asked, _ in answers))
        parts = [
            said,
            retry.output and fenced(retry.output),
            retry.log and f"This is what was reported of the work:\n\n{fenced(retry.log)}",
            "The task has been edited since, so read it again." * retry.edited,
            _edits(retry, has_edits=has_edits),
            "Others work in this folder too. Leave alone any change that is not yours." * in_place,
        ]
        sections[title] = "\n\n".join(filter(None, parts))
    sections["The user's answers"] = "\n\n".join(
        f"The question was:\n\n{fenced(question)}\n\nThe user answered:\n\n{fenced(answer)}"
        for question, answer in answers[-_MAX_ANSWERS:]
        if question
    )
    if feedback := [fenced(text) for question, text in answers[-_MAX_ANSWERS:] if not question]:
        sections["The user's feedback"] = "\n\n".join([_FEEDBACK, *feedback])
    return {title: text for title, text in sections.items() if text}


def on_red_gate(output: str, retry: Retry) -> dict[str, str]:
    """Return the section for a task that builds on tests which do not pass yet."""
    said = (
        "Earlier tasks wrote tests before their code. Their work is here, but lands only once the "
        "gate passes. Make those tests pass as far as your task goes. The gate last printed:"
    )
    way_out = (
        "\n\nIf an earlier task's work keeps the gate red, and you may not mend it, do not work "
        "around it. Report `Blocked`, and name that task and what is wrong."
    ) * (retry.fault is Fault.GATE)
    return {"The gate is red": f"{said}\n\n{fenced(output)}{way_out}"}


def left_out(strays: Sequence[str], conflicts: Sequence[str], diff: str) -> str:
    """Return a last section on the earlier edits that are not in place, or ""."""
    parts = []
    if strays:
        parts.append(
            f"This task may not change {listed(strays, 50)}, so those edits were taken out. If it "
            f"cannot be done without them, report `Blocked` and say why."
        )
    if conflicts:
        parts.append(
            f"The edits to {listed(conflicts, 50)} conflict with newer work, which must stay. They "
            f"were taken out, so make them again where they still apply:\n\n{fenced(diff)}"
        )
    return "\n\n".join(["\n## Earlier edits that are not in place", *parts]) + "\n" if parts else ""


def _ending(retry: Retry, *, answered: bool) -> tuple[str, str]:
    if retry.fault in _ASKED:
        unanswered = f"{fenced(retry.reason)}\n\nThe user has not answered, but asks for a new try."
        return "The previous attempt needed the user", "See below." if answered else unanswered
    if retry.fault in _CUT_SHORT:
        why = "" if retry.reason in ("", "interrupted") else f": {retry.reason}"
        return "The previous attempt was cut short", f"That was not its fault{why}."
    is_conflict = retry.fault is Fault.CONFLICT
    return (
        "The previous attempt failed",
        f"Its work {retry.reason}." if is_conflict else retry.reason,
    )


def _edits(retry: Retry, *, has_edits: bool) -> str:
    if not retry.work_kept:
        return "That attempt's edits were discarded. You start from the project as it is now."
    if not has_edits:
        return "That attempt left no edits."
    then = "carry on" if retry.fault in (*_CUT_SHORT, *_ASKED) else "mend what is wrong"
    return (
        f"That attempt's edits are still in place: {_LOOK}. Read them, and {then}. Other work may "
        f"have landed meanwhile. The task block is blank again, so report anew, and list the files "
        f"of that attempt too."
    )
