"""A run as plain lines: one for each event, and the closing summary."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.values import Fault
from planwave.graph.text import counted, listed, one_line
from planwave.history.doubts import Kind
from planwave.history.evidence import LABELS, Statement, totals
from planwave.history.logs import last_lines
from planwave.history.needs import FAILED, command_line, need
from planwave.plans.checks import Validation
from planwave.run.ending import Ending
from planwave.system import disk
from planwave.system.state_folder import Layout
from planwave.ui.output import Output
from planwave.ui.views.needs_view import LEADS, show_needs, show_remarks
from planwave.ui.views.wording import dollars, duration

_MAX_PENDING_ROWS = 8
_MAX_BELOW_FAILED = 4
"""More tasks than this push the failures off a small screen, so those are named again."""
_LABELS = {
    EntryKind.RUN_STARTED: ("run", "cyan"),
    EntryKind.ATTEMPT_STARTED: ("start", "cyan"),
    EntryKind.PHASE: ("", None),
    EntryKind.ATTEMPT_FAILED: ("retry", "yellow"),
    EntryKind.TASK_COMPLETED: ("done", "green"),
    EntryKind.TASK_FAILED: ("failed", "red"),
    EntryKind.TASK_LEFT: ("left", "yellow"),
    EntryKind.PAUSED: ("pause", "yellow"),
    EntryKind.NOTE: ("note", None),
    EntryKind.WARNING: ("warning", "yellow"),
}
_QUIET_PHASES = ("agent", "run_command", "queued", "landing")
_MARGIN = " " * 17
_ASKING = "Waiting for you"
_AFTER = {
    Fault.AGENT: "an agent's error",
    Fault.TIMEOUT: "a timeout",
    Fault.REPORT: "a missing report",
    Fault.NO_CHANGE: "a missing change",
    Fault.SCOPE: "an edit outside touches",
    Fault.SETUP: "a failed setup",
    Fault.CHECK: "a failed check",
    Fault.REVIEW: "a failed review",
    Fault.GATE: "a failed gate",
    Fault.CONFLICT: "a conflict",
    Fault.EDITED: "an edit of the task",
    Fault.BLOCKER: "a blocker's failure",
    Fault.QUESTION: "a question",
    Fault.NOTHING_TO_DO: "finding nothing to do",
    Fault.OUTAGE: "an outage",
    Fault.INTERRUPTED: "an interrupt",
}


class EventLines:
    def __init__(self, root: Path, out: Output) -> None:
        self._root = root
        self._out = out
        self._layout: Layout | None = None

    def __call__(self, event: LogEntry) -> None:
        if event.kind is EntryKind.RUN_STARTED:
            self._layout = Layout(self._root, (self._root / event.details["plan"]).resolve())
        if event.kind not in _LABELS or event.details.get("phase") in _QUIET_PHASES:
            return
        label, colour = ("asks", "yellow") if "question" in event.details else _LABELS[event.kind]
        clock = time.strftime("%H:%M:%S", time.localtime(event.time))
        who = "" if event.task is None else f"{event.task}: "
        text = self._text(event).replace("\n", f"\n{_MARGIN}")
        self._out.line(f"{who}{text}", lead=f"{clock} {label:7} ", colour=colour)
        for line in self._further(event):
            self._out.line(f"{_MARGIN}{line}")

    def _text(self, event: LogEntry) -> str:
        details = event.details
        if event.kind is EntryKind.ATTEMPT_STARTED:
            if details["resumed"]:
                return f"{event.message} (going on from an earlier start)"
            said = [f"attempt {event.attempt}"] * (event.attempt != 1)
            said += ["going on from the work so far"] * bool(details.get("work_kept"))
            return event.message + f" ({', '.join(said)})" * bool(said)
        if event.kind is EntryKind.TASK_COMPLETED:
            level = LABELS[details["evidence"]] if "evidence" in details else event.message
            cost = "" if details["cost_usd"] is None else f", ${details['cost_usd']:.2f}"
            files = listed(details["files"], 3) or "no change"
            return f"{level}, {duration(details['seconds'])}{cost} ({files})"
        return details.get("question") or event.message

    def _further(self, event: LogEntry) -> list[str]:
        details = event.details
        lines = [f"note: {note}" for note in details.get("notes", ())]
        if "log" in details:
            lines += [f"| {line[:200]}" for line in last_lines(self._root / details["log"], 8)]
            lines.append(f"full output: {disk.shown(self._root / details['log'])}")
        if "diff" in details and details["in_place"]:
            lines.append(f"its edits stay in your tree: {listed(details['files'], 5)}")
        elif "diff" in details:
            lines.append(f"its diff is kept: {disk.shown(self._root / details['diff'])}")
        if event.kind is EntryKind.TASK_FAILED and self._layout and event.task is not None:
            if "question" in details:
                asked = need(self._layout, event.task, details["fault"], "")
                lines.append(f"{LEADS[asked.kind]}: {asked.command}")
            else:
                lines.append(f"next: {command_line('logs', self._layout, event.task)}")
        return lines


def show_ending(ending: Ending, layout: Layout, out: Output) -> None:
    rows: list[dict[str, Any]] = ending.summary["task_details"]
    risks, later = ({e["id"]: e[key] for e in rows if key in e} for key in ("risks", "follow_ups"))
    if ending.needs or risks or later:
        out.line()
    show_needs(ending.needs, out)
    show_remarks(risks, later, out, limit=len(rows))
    by_status: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        untouched = row["status"] == "Completed" and not row["attempts"]
        status = _ASKING if "question" in row or "nothing_to_do" in row else row["status"]
        by_status.setdefault("earlier" if untouched else status, []).append(row)
    for status, colour in (
        ("Completed", "green"),
        ("Failed", "red"),
        (_ASKING, "yellow"),
        ("Blocked", "yellow"),
        ("Pending", None),
    ):
        if status in by_status:
            out.line()
            out.line(lead=f"{status} ({len(by_status[status])})", colour=colour)
        _show_rows(by_status.get(status, []), layout, out)
    out.line()
    ticked = {need.task for need in ending.needs if need.kind == Kind.NO_WORK}
    if earlier := [row["id"] for row in by_status.get("earlier", ()) if row["id"] not in ticked]:
        out.line(f"Complete before this run: {listed(earlier)}")
    if marked := [row["id"] for row in by_status.get("earlier", ()) if row["id"] in ticked]:
        out.line(f"Marked complete with no attempt: {listed(marked)}")
    levels = Counter(row["validation"] for row in rows if "validation" in row)
    coverage = ", ".join(f"{levels[level]} {level}" for level in Validation if levels[level])
    if not any("own_check" in row for row in rows):  # it counts only what the plan states
        out.line(f"Validation: {coverage or 'no task is complete'}")
    if evidence := totals(row["evidence"] for row in rows if "evidence" in row):
        out.line(f"Evidence: {', '.join(evidence)}")
    if used := [row["usage"] for row in rows if "usage" in row]:
        out.line(f"Cost: {_cost(used)}")
    if retries := [each for row in rows for each in row.get("retries", ())]:
        out.line(f"Retries: {_retries(retries, sum(row.get('sessions', 0) for row in rows))}")
    out.line(f"Plan: {disk.shown(layout.plan)}")
    if ending.summary_path:
        out.line(f"Summary: {disk.shown(ending.summary_path)}")
    below = len(by_status.get("Blocked", ())) + len(by_status.get("Pending", ()))
    if (failed := [row["id"] for row in by_status.get("Failed", ())]) and below > _MAX_BELOW_FAILED:
        why = command_line("logs", layout, failed[0])
        out.line(f"{listed(failed, 5)}. To see why: {why}", lead="Failed: ", colour="red")
    to_settle = [each for each in ending.needs if each.kind != FAILED]
    if to_settle and len(rows) > _MAX_BELOW_FAILED:
        ids = listed(dict.fromkeys(each.task or "the plan" for each in to_settle), 5)
        out.line(
            f"{ids}. To see what: {command_line('status', layout)}",
            lead="Needs you: ",
            colour="yellow",
        )
    for problem in ending.problems:
        out.line(problem, lead="error: ", colour="red")
    done = f"{ending.summary['tasks_completed']} of {counted(len(rows), 'task')} complete."
    if ending.exit_code == 0:
        out.line(lead=done, colour="green")
    else:
        first = "Settle what needs you, and run" if to_settle else "Run"
        again = (
            f" {first} the plan again to do the rest."
            if by_status.keys() - {"Completed", "earlier"}
            else ""
        )
        out.line(again, lead=f"Interrupted: {done}" if ending.interrupted else done, colour="red")


def _show_rows(rows: list[dict[str, Any]], layout: Layout, out: Output) -> None:
    """Many tasks that an early end left undone would push all else off the screen."""
    pending: dict[str, list[object]] = {}
    for at, row in enumerate(rows):
        if row["status"] == "Pending" and len(rows) > _MAX_PENDING_ROWS:
            pending.setdefault(row.get("error", "not started"), []).append(row["id"])
        elif row.get("error", "").startswith("waits for") and at >= _MAX_PENDING_ROWS:
            pending.setdefault("wait for the tasks above", []).append(row["id"])
        else:
            _show_row(row, layout, out)
    for reason, ids in pending.items():
        out.line(f"  {listed(ids, 10)}")
        out.line(f"      {one_line(reason)}")


def _show_row(row: dict[str, Any], layout: Layout, out: Output) -> None:
    out.line(f"  {row['id']}: {one_line(row['subject'])}")
    if "evidence" in row:
        out.line(f"      {Statement(row['evidence'], row['evidence_detail'])}")
    asks = "question" in row or "nothing_to_do" in row  # which is shown above
    if "error" in row and not asks:
        out.line(f"      {one_line(row['error'])}")
    for step in row.get("manual_steps", ()):
        out.line(f"      check by hand: {step}")
    for note in row.get("notes", ()):
        out.line(f"      note: {one_line(note)}")
    if row["status"] == "Failed" and "logs" in row and not asks:
        out.line(f"      logs: {disk.shown(layout.root / row['logs'])}")
        out.line(f"      read them: {command_line('logs', layout, row['id'])}")
        if "diff" in row:
            out.line(f"      see what it tried: {command_line('diff', layout, row['id'])}")
            out.line(f"      if that is good enough: {command_line('accept', layout, row['id'])}")


def _retries(retries: list[dict[str, Any]], sessions: int) -> str:
    """Say how many sessions and dollars went to retries, and why, the dearest reason first."""

    def priced(text: str, rows: list[dict[str, Any]]) -> str:
        return f"{text} ({dollars(sum(costs))})" if (costs := _known_costs(rows)) else text

    by_reason: dict[str, list[dict[str, Any]]] = {}
    for each in retries:
        by_reason.setdefault(_AFTER[each["why"]], []).append(each)
    ranked = sorted(by_reason.items(), key=lambda e: (-sum(_known_costs(e[1])), -len(e[1])))
    reasons = ", ".join(priced(f"{len(rows)} after {why}", rows) for why, rows in ranked)
    share = priced(f"{len(retries)} of {counted(sessions, 'session')}", retries)
    return f"{share}: {reasons}"


def _cost(used: list[dict[str, Any]]) -> str:
    costs = _known_costs(used)
    text = f"${sum(costs):.2f}" if costs else "unknown"
    if 0 < len(costs) < len(used):
        text += f", and unknown for {counted(len(used) - len(costs), 'task')}"
    if counts := [each for each in used if each["input_tokens"] is not None]:
        read, written = (
            sum(e[key] or 0 for e in counts) for key in ("input_tokens", "output_tokens")
        )
        text += f" ({read:,} tokens in, {written:,} out)"
    return text


def _known_costs(rows: list[dict[str, Any]]) -> list[float]:
    return [each["cost_usd"] for each in rows if each["cost_usd"] is not None]
