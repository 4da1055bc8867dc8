"""One frame of the live view. Every line is built as plain text, so nothing in it is markup."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text

from planwave.core.status import Stage, Standing
from planwave.core.tally import Activity, Tally
from planwave.graph.text import one_line
from planwave.graph.waiting import Cause
from planwave.history.limits import rate_limit
from planwave.ui.views.stages import LOOKS, stage_count, stage_counts
from planwave.ui.views.wording import dollars, duration

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MAX_WAITING = 7
_MAX_ASKING = 3
_CAUSES = list(Cause)


class Board:
    """The tasks, sorted once for all the frames until something changes."""

    def __init__(self, standings: Sequence[Standing]) -> None:
        self.total = len(standings)
        self.counts = stage_counts(standings)
        self.running = [each for each in standings if each.activity]
        self.asking = [each for each in standings if each.stage is Stage.QUESTION]
        idle = [each for each in standings if each.stage in (Stage.WAITING, Stage.READY)]
        self.causes = Counter(map(_cause, idle))
        self.waiting = _varied(idle)
        self.id_width = min(12, max((cell_len(str(s.task.id)) for s in standings), default=0))
        self.subject_width = max((cell_len(s.task.subject[:60]) for s in standings), default=0)


def frame(
    board: Board,
    tally: Tally,
    action: Callable[[Activity], str],
    *,
    elapsed: float,
    width: int,
    height: int,
) -> Text:
    lines = [Text(), _header(board, tally, elapsed, width)]
    if tally.gate and not board.running:
        lines.append(Text.assemble((f"{_spinner(elapsed)} ", "cyan"), one_line(tally.gate)))
    for standing in board.asking[: min(_MAX_ASKING, height // 6)]:
        line = _row(board, standing, Text(LOOKS[standing.stage].mark, "yellow"), "", width)
        lines.append(line.append(one_line(standing.reason), "yellow"))
    room = height - 2 - len(lines)
    idle = board.causes.total()
    # Running tasks come first, but a few of those that wait stay in sight.
    for_waiting = min(idle, _MAX_WAITING + 1, max(room - len(board.running), room // 5, 1))
    running = _fitting(board.running, len(board.running), room - for_waiting)
    for standing in running:
        lines.append(_running_row(board, standing, tally, action, elapsed, width))
    if hidden := len(board.running) - len(running):
        lines.append(Text(f"  and {hidden} more running", "cyan"))
    shown = sorted(_fitting(board.waiting, idle, for_waiting), key=_rank)
    for standing in shown:
        line = _row(board, standing, Text(LOOKS[standing.stage].mark), "", width)
        line.append(one_line(standing.reason) or "ready")
        line.stylize("dim")
        lines.append(line)
    if rest := board.causes - Counter(map(_cause, shown)):
        causes = ", ".join(f"{count} {cause}" for cause, count in rest.most_common())
        lines.append(Text(f"  and {rest.total()} more waiting: {causes}", "dim"))
    for line in lines:
        # The cursor rests on the last line, and an echoed ^C must not make that one wrap.
        line.truncate(max(1, width - (3 if line is lines[-1] else 1)), overflow="ellipsis")
    return Text("\n", no_wrap=True).join(lines[-max(1, height - 1) :])


def _fitting(rows: list[Standing], total: int, room: int) -> list[Standing]:
    """If not all fit, one line is left to count the rest."""
    return rows if total <= room else rows[: max(0, room - 1)]


def _header(board: Board, tally: Tally, elapsed: float, width: int) -> Text:
    counts, size = board.counts, max(5, min(30, width // 4))
    bar, seen = Text(), 0
    for stage in (Stage.COMPLETED, Stage.FAILED, Stage.QUESTION, Stage.BLOCKED):
        seen += counts[stage]
        bar.append("━" * (size * seen // max(1, board.total) - len(bar)), LOOKS[stage].colour)
    bar.append("─" * (size - len(bar)), "dim")
    totals = [Text(f"{counts[Stage.COMPLETED]}/{board.total} done", "bold")]
    totals += [Text(each) for each in (_clock(elapsed), dollars(tally.cost_usd)) if each]
    totals += [
        Text(stage_count(stage, counts[stage]), LOOKS[stage].colour or "")
        for stage in (Stage.RUNNING, Stage.FAILED, Stage.QUESTION, Stage.BLOCKED)
        if counts[stage]
    ]
    return Text("  ").join([bar, *totals])


def _running_row(
    board: Board,
    standing: Standing,
    tally: Tally,
    action: Callable[[Activity], str],
    elapsed: float,
    width: int,
) -> Text:
    activity = standing.activity
    assert activity is not None
    limit = rate_limit(tally, activity.agent) if activity.phase == "agent" else None
    mark = Text("‖", "yellow") if limit else Text(_spinner(elapsed), "cyan")
    line = _row(board, standing, mark, _clock(time.time() - activity.started), width)
    if activity.number > 1:
        line.append(f"try {activity.number}: ", "yellow")
    if limit:
        line.append(one_line(limit.reason), "yellow")
    elif activity.phase in ("agent", "run_command"):
        line.append(action(activity) or one_line(activity.doing))
    else:
        line.append(one_line(activity.doing), "magenta")
    return line


def _row(board: Board, standing: Standing, mark: Text, clock: str, width: int) -> Text:
    name = Text(one_line(str(standing.task.id)), "bold" if standing.activity else "")
    name.truncate(board.id_width, overflow="ellipsis", pad=True)
    subject = Text(one_line(standing.task.subject[:200]))
    subject.truncate(max(1, min(board.subject_width, width // 3)), overflow="ellipsis", pad=True)
    return Text.assemble(mark, " ", name, "  ", subject, (f" {clock:>6}  ", "dim"))


def _varied(idle: list[Standing]) -> list[Standing]:
    """The first few, taking each cause in turn, so that a common one hides no rare one."""
    seen: Counter[str] = Counter()
    turns = []
    for at, standing in enumerate(idle):
        seen[_cause(standing)] += 1
        turns.append((seen[_cause(standing)], _rank(standing), at))
    return [idle[at] for *_, at in sorted(turns)[: _MAX_WAITING + 1]]


def _cause(standing: Standing) -> str:
    return standing.wait.cause.replace("_", " ") if standing.wait else "ready"


def _rank(standing: Standing) -> int:
    return _CAUSES.index(standing.wait.cause) if standing.wait else -1


def _spinner(elapsed: float) -> str:
    return _SPINNER[int(elapsed * 5) % len(_SPINNER)]


def _clock(seconds: float) -> str:
    return f"{max(0, int(seconds))}s" if seconds < 60 else duration(seconds)
