"""Shows what needs the user, with the command that settles each thing."""

from collections.abc import Sequence

from planwave.graph.text import listed, one_line
from planwave.history.doubts import Kind
from planwave.history.needs import CLAIM, FAILED, MANUAL, NOTHING_TO_DO, QUESTION, Need
from planwave.ui.output import Output

_MAX_SHOWN = 10
LEADS = {
    QUESTION: "to answer",
    FAILED: "to try again",
    NOTHING_TO_DO: "if it is done",
    CLAIM: "to end the claim",
    MANUAL: "when it is done",
    Kind.MISSING_WORK: "to land it again",
    Kind.FAILED_CHECKS: "to have it done",
    Kind.LOST_RECORD: "to record it again",
    Kind.WEAKENED_CHECKS: "if that is fine",
}


def show_needs(needs: Sequence[Need], out: Output) -> None:
    for need in needs[:_MAX_SHOWN]:
        out.line(f"{need.task}: {one_line(need.message)}", lead="Needs you: ", colour="yellow")
        out.line(f"  {LEADS[need.kind]}: {need.command}")
    if rest := [each.task for each in needs[_MAX_SHOWN:]]:
        more = f"also {listed(rest)}; `planwave status --json` lists them all"
        out.line(more, lead="Needs you: ", colour="yellow")
