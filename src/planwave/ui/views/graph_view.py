"""`graph`: the plan as text, Mermaid or DOT."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from planwave.core.status import Stage, Standing
from planwave.graph.graph import Edges
from planwave.graph.paths import critical_path, in_order
from planwave.graph.task import TaskId
from planwave.graph.text import arrows, listed, one_line
from planwave.ui.output import Output
from planwave.ui.views.stages import LOOKS
from planwave.ui.views.wording import clipped, columns, padded

_MAX_LANES = 12
_FILLS = {
    Stage.COMPLETED: "#d3f2dc",
    Stage.RUNNING: "#cfe6ff",
    Stage.FAILED: "#ffd7d5",
    Stage.QUESTION: "#fff1c2",
    Stage.INTERRUPTED: "#ffe2bd",
    Stage.BLOCKED: "#fff3c2",
    Stage.WAITING: "#eef0f2",
    Stage.READY: "#ffffff",
}
_CRITICAL = "#8250df"


class Drawing:
    def __init__(self, standings: Sequence[Standing]) -> None:
        self.tasks = {each.task.id: each for each in standings}
        self.edges = {each.task.id: list(dict.fromkeys(each.task.depends_on)) for each in standings}
        left = {
            each.task.id: each.task.depends_on
            for each in standings
            if each.stage is not Stage.COMPLETED
        }
        path = critical_path(left or self.edges)
        self.path = path if len(path) > 1 else []
        self.critical = set(self.path)
        # A task's own ID could be a keyword of the format, so nodes are numbered.
        self.names = {task_id: f"n{at}" for at, task_id in enumerate(self.tasks, 1)}

    def links(self) -> Iterator[tuple[str, str, bool]]:
        """From each blocker to its dependent, and whether that is on the critical path."""
        on_path = set(pairwise(self.path))
        for task_id, blockers in self.edges.items():
            for blocker in blockers:
                yield self.names[blocker], self.names[task_id], (blocker, task_id) in on_path

    def title(self, task_id: TaskId) -> str:
        return f"{one_line(str(task_id))}: {clipped(self.tasks[task_id].task.subject, 60)}"


def mermaid(drawing: Drawing) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[^\w ,./-]|_", lambda found: f"#{ord(found[0])};", text)

    lines = ["flowchart TD"]
    for task_id, standing in drawing.tasks.items():
        label = f"{escaped(drawing.title(task_id))}<br>{standing.stage}".replace("#58; ", ": ")
        lines.append(f'  {drawing.names[task_id]}["{label}"]:::{standing.stage}')
    lines += [f"  {a} {'==>' if critical else '-->'} {b}" for a, b, critical in drawing.links()]
    for stage in dict.fromkeys(each.stage for each in drawing.tasks.values()):
        lines.append(f"  classDef {stage} fill:{_FILLS[stage]},stroke:#8c959f,color:#1f2328")
    if drawing.path:
        lines.append(f"  classDef critical stroke:{_CRITICAL},stroke-width:3px")
        lines.append(f"  class {','.join(drawing.names[each] for each in drawing.path)} critical")
    return "\n".join(lines)


def dot(drawing: Drawing) -> str:
    def escaped(text: str) -> str:
        return re.sub(r'["\\]', r"\\\g<0>", text).replace("&", "&amp;")

    marked = f'color="{_CRITICAL}", penwidth=2.5'
    lines = ["digraph plan {", '  node [shape=box, style="rounded,filled", fontname="Helvetica"];']
    for task_id, standing in drawing.tasks.items():
        label = f"{escaped(drawing.title(task_id))}\\n{standing.stage}"
        looks = f'fillcolor="{_FILLS[standing.stage]}"' + f", {marked}" * (
            task_id in drawing.critical
        )
        lines.append(f'  {drawing.names[task_id]} [label="{label}", {looks}];')
    lines += [f"  {a} -> {b}{f' [{marked}]' * critical};" for a, b, critical in drawing.links()]
    return "\n".join([*lines, "}"])


def show_text(drawing: Drawing, out: Output) -> None:
    order = in_order(drawing.edges)
    lanes = _lanes(order, drawing.edges) or ["@"] * len(order)
    names = [one_line(str(each)) for each in order]
    subjects = [clipped(drawing.tasks[each].task.subject, 36) for each in order]
    lane_width, name_width, subject_width = (max(map(columns, c)) for c in (lanes, names, subjects))
    stage_width = max(len(each.stage) for each in drawing.tasks.values())
    for task_id, lane, name, subject in zip(order, lanes, names, subjects, strict=True):
        stage, blockers = drawing.tasks[task_id].stage, drawing.edges[task_id]
        star = "*" if task_id in drawing.critical else " "
        after = f"after {listed(blockers, 8)}" if blockers else ""
        lead = f"{lane:{lane_width}} {star} {name:{name_width}}".replace("@", LOOKS[stage].mark, 1)
        text = f"  {padded(subject, subject_width)}  {stage:{stage_width}}  {after}".rstrip()
        out.line(text, lead=lead, colour=LOOKS[stage].colour)
    if drawing.path:
        out.line()
        out.line(f"* critical path: {arrows(drawing.path)}")


def _lanes(order: list[TaskId], edges: Edges) -> list[str] | None:
    """Each row of a drawing like git's, with @ for its task. None if that would be too wide.

    A task keeps a lane until its last dependent has joined it.
    """
    dependents = Counter(blocker for blockers in edges.values() for blocker in blockers)
    lanes: dict[TaskId, int] = {}
    rows = []
    for task_id in order:
        above, joined = set(lanes.values()), {lanes[each] for each in edges[task_id]}
        for blocker in edges[task_id]:
            dependents[blocker] -= 1
            if not dependents[blocker]:
                del lanes[blocker]
        below = set(lanes.values())
        own = min(joined - below, default=next(at for at in count() if at not in above))
        if own >= _MAX_LANES:
            return None
        if dependents[task_id]:
            lanes[task_id] = own
        first, last = min(joined | {own}), max(joined | {own})
        row = ""
        for at in range(max(above | {own}) + 1):
            if at == own:
                row += "@"
            elif at in joined:
                corners = "├┼┤" if at in below else "╰┴╯"
                row += corners[(at > first) + (at == last)]
            else:
                row += "│" if at in above else "─" if first < at < last else " "
            row += "─" if first <= at < last else " "
        rows.append(row.rstrip())
    return rows
