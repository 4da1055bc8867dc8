"""Writes the parts of a prompt that tell of the plan's other tasks, each within a limit."""

from typing import NamedTuple

from planwave.graph.shares import fair_share, shortened
from planwave.graph.task import Task, TaskId
from planwave.graph.text import counted, one_line

_MAX_TITLE = 100
_MAX_TEXT = 2000
_MAX_DIRECT, _DIRECT_BUDGET = 40, 12_000
_MAX_INDIRECT, _INDIRECT_BUDGET = 15, 6000


class OtherTasks(NamedTuple):
    direct: list[Task]
    """The finished tasks with a report that the task itself waits for."""
    indirect: list[Task]
    """Those behind them, nearest first."""
    nearby: list[Task]
    """A stretch of the plan that holds the task. `above` and `below` count the rest."""
    above: int
    below: int


def titles(others: OtherTasks, own: TaskId) -> str:
    if len(others.nearby) < 2:
        return ""
    lines = [f"- ({counted(others.above, 'earlier task')})"] * bool(others.above)
    lines += [f"- [{'YOURS' if e.id == own else _state(e)}] {_title(e)}" for e in others.nearby]
    lines += [f"- ({counted(others.below, 'later task')})"] * bool(others.below)
    lead = "Do only yours. The work of a task that is not done may be missing from the project."
    return "\n".join([lead, "", *lines])


def reports(direct: list[Task], indirect: list[Task]) -> str:
    parts = [_reports(direct[:_MAX_DIRECT], _DIRECT_BUDGET)] * bool(direct)
    if indirect:
        parts += ["Further back, nearest first:"] * bool(direct)
        parts.append(_reports(indirect[:_MAX_INDIRECT], _INDIRECT_BUDGET))
    if len(direct) > _MAX_DIRECT or len(indirect) > _MAX_INDIRECT:
        parts.append("It builds on more tasks than these, whose reports are left out.")
    lead = "Their work is in the project. This is what was reported of it:"
    return "\n\n".join([lead, *parts]) if parts else ""


def _reports(tasks: list[Task], budget: int) -> str:
    lengths = [min(len(text), _MAX_TEXT) for task in tasks for text in (task.log, task.files)]
    share = min(fair_share(lengths, budget), _MAX_TEXT)
    lines = []
    for task in tasks:
        said = {"log": task.log, "files": task.files}
        lines.append(f"- {_title(task)}")
        lines += [
            f"  - {k}: {one_line(shortened(text, share))}" for k, text in said.items() if text
        ]
    return "\n".join(lines)


def _title(task: Task) -> str:
    return one_line(f"{task.id}: {task.subject[: 2 * _MAX_TITLE]}", _MAX_TITLE)


def _state(task: Task) -> str:
    if task.done:
        return "done"
    remark = "for a person" if task.manual else "optional" if task.optional else task.shelved
    return f"not done, {one_line(remark, 20)}" if remark else "not done"
