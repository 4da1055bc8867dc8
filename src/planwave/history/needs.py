"""Lists what needs the user, each with the command that settles it."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from planwave.core.status import Stage, Standing
from planwave.core.task_run import BUILDS_ON, RED_TESTS, WORK_IS_KEPT
from planwave.core.values import Fault
from planwave.graph.selection import Selection
from planwave.graph.task import TaskId
from planwave.graph.text import one_line
from planwave.history.doubts import Doubt, Kind
from planwave.history.options import latest_flags
from planwave.history.reviews import ReviewFinding, Reviews
from planwave.system import disk
from planwave.system.state_folder import Layout

FAILED, MANUAL, CLAIM, KEPT, REVIEW = "failed", "manual", "claim", "kept_work", "review"
QUESTION, NOTHING_TO_DO = Fault.QUESTION.value, Fault.NOTHING_TO_DO.value
ANY_ANSWER = "YOUR ANSWER"
_WITH_OTHERS = tuple(f"{WORK_IS_KEPT}: {reason}" for reason in (RED_TESTS, BUILDS_ON))
_VERBS = {
    FAILED: "run",
    KEPT: "run",
    QUESTION: "answer",
    NOTHING_TO_DO: "accept",
    Kind.MISSING_WORK: "accept",
    Kind.FAILED_CHECKS: "pending",
    Kind.NO_WORK: "pending",
    CLAIM: "pending",
}


class Need(NamedTuple):
    task: TaskId | None
    kind: str
    message: str
    command: str


def command_line(verb: str, layout: Layout, *words: object) -> str:
    """A command that can be pasted into the shell from which planwave was started."""
    flags = latest_flags(layout) if verb == "run" else []
    return shlex.join(["planwave", verb, disk.shown(layout.plan), *map(str, words), *flags])


def to_go_on(layout: Layout) -> str:
    """Say how to run the rest of a plan. The agent and `--commit` are among the other options."""
    return f"To go on, with any other options that you gave: {command_line('run', layout)}"


def need(layout: Layout, task_id: TaskId, kind: str, message: str) -> Need:
    verb = _VERBS.get(kind, "completed")
    if verb in ("completed", "pending"):
        options = ["--status", verb, "--plan", disk.shown(layout.plan)]
        command = shlex.join(["planwave", "task", "update", str(task_id), *options])
    elif kind == KEPT and message.startswith(_WITH_OTHERS):
        command = command_line(verb, layout)
    else:
        command = command_line(verb, layout, task_id, *[ANY_ANSWER] * (kind == QUESTION))
    return Need(task_id, kind, message, command)


def review_need(layout: Layout, finding: ReviewFinding) -> Need:
    if finding.task is None:
        command = command_line("review", layout, "--dismiss")
    else:
        command = command_line("redo", layout, finding.task, "-m", finding.text)
    return Need(finding.task, REVIEW, finding.text, command)


def needs_you(
    layout: Layout, selection: Selection, standings: Iterable[Standing], doubts: Iterable[Doubt]
) -> list[Need]:
    asking, needs = [], [need(layout, each.task, each.kind, each.message) for each in doubts]
    for task, stage, reason, *_ in standings:
        if stage is Stage.QUESTION and (question := selection.questions.get(task.id)):
            kind = NOTHING_TO_DO if question.nothing_to_do else QUESTION
            asking.append(need(layout, task.id, kind, reason))
        elif stage is Stage.FAILED:
            needs.append(need(layout, task.id, FAILED, reason))
        elif stage is Stage.INTERRUPTED and reason.startswith(WORK_IS_KEPT):
            needs.append(need(layout, task.id, KEPT, reason))
        elif stage is Stage.BLOCKED and task.claimant:
            needs.append(need(layout, task.id, CLAIM, f"{reason}, so no run starts it"))
        elif stage is Stage.BLOCKED and (needed := selection.person_for(task)) is not None:
            what = one_line(task.subject) if needed == task.id else "its manual steps"
            needs.append(need(layout, needed, MANUAL, what))
    needs += [review_need(layout, e) for e in Reviews(layout).open_findings(selection.graph)]
    return list(dict.fromkeys(asking + needs))
