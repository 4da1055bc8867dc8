"""Shows what needs the user, with the command that settles each thing, and agents' remarks."""

from collections.abc import Mapping, Sequence

from planwave.graph.task import TaskId
from planwave.graph.text import listed, one_line
from planwave.history.doubts import Kind
from planwave.history.needs import (
    CLAIM,
    FAILED,
    KEPT,
    MANUAL,
    NOTHING_TO_DO,
    QUESTION,
    REVIEW,
    Need,
)
from planwave.ui.output import Output

_MAX_SHOWN = 10
LEADS = {
    QUESTION: "to answer",
    FAILED: "to try again",
    KEPT: "to land it",
    REVIEW: "to settle it",
    NOTHING_TO_DO: "if it is done",
    CLAIM: "to end the claim",
    MANUAL: "when it is done",
    Kind.MISSING_WORK: "to land it again",
    Kind.FAILED_CHECKS: "to have it done",
    Kind.NO_WORK: "to have it done",
    Kind.LOST_RECORD: "to record it again",
    Kind.WEAKENED_CHECKS: "if that is fine",
    Kind.BROKEN_CHECK: "once it is mended, or if that is fine",
}


def show_needs(needs: Sequence[Need], out: Output, limit: int = _MAX_SHOWN) -> None:
    for need in needs[:limit]:
        about = "" if need.task is None else f"{need.task}: "
        out.line(f"{about}{one_line(need.message)}", lead="Needs you: ", colour="yellow")
        out.line(f"  {LEADS[need.kind]}: {need.command}")
    if rest := [each.task or "the plan" for each in needs[limit:]]:
        more = f"also {listed(rest)}; `planwave status --json` lists them all"
        out.line(more, lead="Needs you: ", colour="yellow")


def show_remarks(
    risks: Mapping[TaskId, str],
    follow_ups: Mapping[TaskId, str],
    out: Output,
    limit: int = _MAX_SHOWN,
) -> None:
    """Show what the agents said is still open."""
    for label, said in (("residual risks", risks), ("follow-ups", follow_ups)):
        for task_id in list(said)[:limit]:
            out.line(f"{label}: {said[task_id]}", lead=f"{task_id}: ")
        if rest := list(said)[limit:]:
            out.line(f"{listed(rest, 5)} have {label} too; `planwave report` lists them all")
