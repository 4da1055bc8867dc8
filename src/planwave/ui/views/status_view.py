"""`status`: where each task stands, during a run or after it."""

import textwrap
import time
from collections.abc import Sequence
from typing import Any

from planwave.core.status import Stage, Standing
from planwave.core.values import Attempt, Usage
from planwave.graph.text import counted, one_line
from planwave.history.evidence import Statement
from planwave.history.limits import rate_limit
from planwave.history.logs import latest_action
from planwave.history.needs import Need, command_line, needs_you, to_go_on
from planwave.history.reader import History, RunState
from planwave.history.remarks import follow_ups, residual_risks
from planwave.plans.checks import Validation
from planwave.system import disk
from planwave.ui.output import Output
from planwave.ui.views.needs_view import show_needs, show_remarks
from planwave.ui.views.stages import LOOKS, stage_count, stage_counts
from planwave.ui.views.wording import clipped, columns, dollars, duration, padded

_MIN_COLUMN = 20
_RUN_COLOURS = {RunState.RUNNING: "cyan", RunState.KILLED: "red", RunState.INTERRUPTED: "yellow"}


def usage_of(attempts: Sequence[Attempt]) -> Usage:
    return sum((each.work.usage for each in attempts), Usage())


def status_json(history: History) -> dict[str, Any]:
    """Return the status for scripts, to which a task with a question has failed."""
    status = _status(history)
    status["counts"][Stage.FAILED] += status["counts"].pop(Stage.QUESTION)
    for task in status["tasks"]:
        if task["state"] is Stage.QUESTION:
            task |= {"state": Stage.FAILED, "question": task["detail"]}
    return status


def _status(history: History) -> dict[str, Any]:
    standings = history.standings()
    needs = needs_you(history.layout, history.checked, standings, history.doubts)
    return {
        "plan_file": history.layout.plan_file,
        "run": _run_json(history),
        "needs_you": [each._asdict() for each in needs],
        "counts": stage_counts(standings),
        "cost_usd": usage_of([a for each in history.attempts.values() for a in each]).cost_usd,
        "tasks": [_task_json(history, each) for each in standings],
    }


def _run_json(history: History) -> dict[str, Any] | None:
    if not history.runs:
        return None
    run, end = history.runs[-1], history.tally.end
    return {
        "id": run.id,
        "state": history.state,
        "pid": history.pid,
        "started": run.started,
        "ended": run.ended,
        "exit_code": end.details["exit_code"] if end else None,
        "problems": end.details["problems"] if end else [],
    }


def _task_json(history: History, standing: Standing) -> dict[str, Any]:
    task, activity = standing.task, standing.activity
    attempts = history.attempts[task.id]
    reason, wait = standing.reason, standing.wait
    evidence = history.receipts.evidence(task) if standing.stage is Stage.COMPLETED else None
    seconds = attempts[-1].ended - attempts[-1].started if attempts and attempts[-1].ended else None
    if activity:
        seconds = time.time() - activity.started
        reason = activity.doing
        if activity.phase in ("agent", "run_command"):
            wait = rate_limit(history.tally, activity.agent)
            said = latest_action(history.layout, activity.folder, activity.phase)
            reason = wait.reason if wait else said or reason
    elif standing.stage is Stage.COMPLETED:
        level = history.receipts.validation(task)
        reason = "not validated" if level == Validation.NONE else level
    return history.checked.plan.graph.view(task.id).to_json() | {
        "state": standing.stage,
        "detail": reason,
        "evidence": evidence and evidence.level,
        "evidence_detail": evidence and evidence.detail,
        "cause": wait.cause if wait else None,
        "attempts": len(attempts),
        "seconds": None if seconds is None else round(seconds, 3),
        "cost_usd": usage_of(attempts).cost_usd,
    }


def show_status(history: History, out: Output) -> None:
    status = _status(history)
    colour = _RUN_COLOURS.get(history.state) if history.state else None
    out.line(describe_run(history), lead=f"{disk.shown(history.layout.plan)}: ", colour=colour)
    show_needs([Need(**each) for each in status["needs_you"]], out)
    done = (each["id"] for each in status["tasks"] if each["state"] is Stage.COMPLETED)
    words = {key: history.attempts[key][-1].work.summary for key in done if history.attempts[key]}
    risks, later = (
        {k: said for k, v in words.items() if (said := find(v))}
        for find in (residual_risks, follow_ups)
    )
    show_remarks(risks, later, out)
    out.line()
    _show_tasks(status["tasks"], out)
    out.line()
    counts = ", ".join(stage_count(*each) for each in status["counts"].items() if each[1])
    cost = dollars(status["cost_usd"])
    out.line(f"{counted(len(status['tasks']), 'task')}: {counts}.{cost and f' Cost: {cost}.'}")
    for problem in status["run"]["problems"] if status["run"] else ():
        out.line(problem, lead="error: ", colour="red")
    for task in [t for t in status["tasks"] if t["state"] is Stage.FAILED and t["attempts"]][:1]:
        out.line(f"To see why it failed: {command_line('logs', history.layout, task['id'])}")
    if history.state in (RunState.KILLED, RunState.INTERRUPTED):
        out.line(to_go_on(history.layout))


def describe_run(history: History) -> str:
    if not history.runs:
        return "no run on record"
    run = history.runs[-1]
    started = time.strftime("%F %T", time.localtime(run.started))
    took = duration((run.ended or time.time()) - run.started)
    if history.state is RunState.RUNNING:
        gate = history.tally.gate and f", now at {history.tally.gate}"
        return f"running for {took} (run {run.id}, pid {history.pid}){gate}"
    if history.state is RunState.KILLED:
        return f"run {run.id} was killed before it could end (started {started})"
    ended = "finished in" if history.state is RunState.FINISHED else "was interrupted after"
    return f"run {run.id} {ended} {took} (started {started})"


def _show_tasks(tasks: list[dict[str, Any]], out: Output) -> None:
    rows = [
        (
            one_line(str(task["id"])),
            clipped(task["subject"], 32),
            "" if task["seconds"] is None else duration(task["seconds"]),
            dollars(task["cost_usd"]),
        )
        for task in tasks
    ]
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    state_width = max(len(task["state"]) for task in tasks)
    for task, row in zip(tasks, rows, strict=True):
        cells = [padded(row[at], widths[at]) for at in (0, 1) if widths[at]]
        cells += [row[at].rjust(widths[at]) for at in (2, 3) if widths[at]]
        look = LOOKS[task["state"]]
        lead, text = f"{look.mark} {task['state']:{state_width}}", "  ".join(["", *cells, ""])
        evidence = task["evidence"] and Statement(task["evidence"], task["evidence_detail"])
        detail = one_line(str(evidence or task["detail"]), 400 if evidence else 300)
        # A reason is worth a second line, and an agent's latest words are not.
        if task["state"] is Stage.RUNNING and not task["cause"] and (width := out.width()):
            detail = clipped(detail, max(12, width - 1 - columns(lead + text)))
        first, *rest = _wrapped(detail, columns(lead + text), out) if evidence else [detail]
        out.line(f"{text}{first}".rstrip(), lead=lead, colour=look.colour)
        for line in rest:
            out.line(line)


def _wrapped(text: str, indent: int, out: Output) -> list[str]:
    """Break a text that starts at `indent` into lines that fit a terminal, one below the other."""
    width, margin = out.width(), " " * indent
    if not width or width - indent < _MIN_COLUMN:
        return [text]
    first, *rest = textwrap.wrap(text, width - 1 - indent, break_on_hyphens=False)
    return [first, *(margin + line for line in rest)]
