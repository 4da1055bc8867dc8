"""Lists what needs the user, each with the command that settles it."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from planwave.core.status import Stage, Standing
from planwave.graph.selection import Selection
from planwave.graph.task import TaskId
from planwave.graph.text import one_line
from planwave.history.doubts import Doubt, Kind
from planwave.system import disk
from planwave.system.state_folder import Layout

FAILED, MANUAL = "failed", "manual"


class Need(NamedTuple):
    task: TaskId | None
    kind: str
    message: str
    command: str


def needs_you(
    layout: Layout, selection: Selection, standings: Iterable[Standing], doubts: Iterable[Doubt]
) -> list[Need]:
    plan = disk.shown(layout.plan)

    def command(verb: str, task_id: TaskId) -> str:
        if verb in ("completed", "pending"):
            words = ["task", "update", str(task_id), "--status", verb, "--plan", plan]
        else:
            words = [verb, plan, str(task_id)]
        return shlex.join(["planwave", *words])

    verbs = {Kind.MISSING_WORK: "accept", Kind.FAILED_CHECKS: "pending"}
    needs = [
        Need(
            each.task,
            each.kind,
            each.message,
            command(verbs.get(each.kind, "completed"), each.task),
        )
        for each in doubts
    ]
    for task, stage, reason, *_ in standings:
        if stage is Stage.FAILED:
            needs.append(Need(task.id, FAILED, reason, command("run", task.id)))
        elif stage is Stage.BLOCKED and (needed := selection.person_for(task)) is not None:
            what = one_line(task.subject) if needed == task.id else "its manual steps"
            needs.append(Need(needed, MANUAL, what, command("completed", needed)))
    return list(dict.fromkeys(needs))
