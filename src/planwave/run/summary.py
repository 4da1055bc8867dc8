"""The account of a run: `plan_execution_summary.json`."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from planwave.attempt.steps import outside_note
from planwave.core.machine import RunMachine
from planwave.core.status import Stage, Standing
from planwave.core.values import DIFF_FILE, LANDED, Attempt, AttemptState, Usage
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed
from planwave.history.doubts import Kind
from planwave.history.journal import Journal
from planwave.history.needs import Need
from planwave.history.receipts import Receipts
from planwave.history.remarks import follow_ups, residual_risks
from planwave.plans.checks import Validation
from planwave.run.preflight import Readiness
from planwave.system.state_folder import OWN_SUMMARY_FILE, SUMMARY_FILE

Row = dict[str, Any]

_KEYS = (
    *("schema_version", "iteration_id", "plan_file", "tasks_total", "tasks_completed"),
    *("tasks_failed", "tasks_blocked", "waves_executed", "task_details"),
)
_WORDS = {
    Stage.COMPLETED: "Completed",
    Stage.FAILED: "Failed",
    Stage.QUESTION: "Failed",
    Stage.BLOCKED: "Blocked",
}
"""The summary's word for each stage. Any other is `Pending`."""


def summarise(
    ready: Readiness,
    machine: RunMachine,
    standings: list[Standing],
    needs: list[Need],
    journal: Journal,
    cut_short: str,
) -> dict[str, Any]:
    """Return the summary. `cut_short` says why tasks that could have run did not."""
    assert ready.checked is not None
    selection, layout, autolab = machine.plan.view.selection, ready.layout, ready.autolab
    attempts: Iterable[Attempt] = ()
    with suppress(PlanwaveError):
        attempts = journal.each_attempt()
    receipts = Receipts(layout, attempts)
    rows = {
        each.task.id: _row(machine, each, receipts, cut_short)
        for each in standings
        if not selection.is_left_out(each.task)
    }
    for task_id, kind, message, command in needs:
        if isinstance(kind, Kind) and task_id in rows:
            finding = {"kind": kind.value, "message": message, "command": command}
            rows[task_id].setdefault("findings", []).append(finding)
    counts = Counter(row["status"] for row in rows.values())
    iteration = (
        (autolab and autolab.iteration_id) or ready.checked.plan.iteration or layout.plan.stem
    )
    return {
        "schema_version": "1.0",
        "iteration_id": iteration,
        "plan_file": layout.plan_file,
        "tasks_total": len(rows),
        "tasks_completed": counts["Completed"],
        "tasks_failed": counts["Failed"],
        "tasks_blocked": counts["Blocked"],
        "waves_executed": max((row.get("wave", 0) for row in rows.values()), default=0),
        "task_details": list(rows.values()),
    }


def summary_path(ready: Readiness) -> tuple[Path, str]:
    """Where the summary goes, and why if that is not the usual place."""
    folder = ready.layout.plan.parent
    if lacking := [key for key in ready.summary_keys if key not in _KEYS]:
        why = (
            f"this project's Autolab schema for {SUMMARY_FILE} requires "
            f"{listed(lacking, 4)}, so the summary is {OWN_SUMMARY_FILE}"
        )
        return folder / OWN_SUMMARY_FILE, why
    return folder / SUMMARY_FILE, ""


def _row(machine: RunMachine, standing: Standing, receipts: Receipts, cut_short: str) -> Row:
    task, stage, selection = standing.task, standing.stage, machine.plan.view.selection
    run = machine.tasks.get(task.id)
    attempts = list(run.ended.values()) if run else []
    last = attempts[-1] if attempts else None
    landed = last is not None and last.state in LANDED and stage is Stage.COMPLETED
    row: Row = {"id": task.id, "status": _WORDS.get(stage, "Pending")}
    if attempts:
        row["wave"] = machine.scheduler.waves[task.id]
    row["attempts"] = len(attempts)
    if stage is Stage.COMPLETED:
        known = last.validation if last and landed else receipts.validation(task)
        row["validation"] = str(
            known or (Validation.REPORTED if task.validation else Validation.NONE)
        )
        row["evidence"], row["evidence_detail"] = receipts.evidence(task, last if landed else None)
        grounds = receipts.grounds(task, last if landed else None)
        if grounds and grounds.proof.own_check:
            row["own_check"] = grounds.proof.own_check
    elif stage in _WORDS:
        row["error"] = last.error if last and stage is not Stage.BLOCKED else standing.reason
    elif error := (run and run.held) or cut_short:
        row["error"] = error
    row["subject"] = task.subject
    if question := selection.questions.get(task.id):
        row["nothing_to_do" if question.nothing_to_do else "question"] = question.text
    if retries := [_retry(e) for e in attempts if e.retry.fault and e.work.agent]:
        row["retries"] = retries
    if sessions := sum(bool(each.work.agent) for each in attempts):
        row["sessions"] = sessions
    if stage is Stage.BLOCKED and (needed := selection.person_for(task)) is not None:
        row["needs_you"] = needed
        row["manual_steps"] = list(selection.graph[needed].manual_steps) * (needed != task.id)
    if stage is Stage.COMPLETED and task.manual_steps:
        row["manual_steps"] = list(task.manual_steps)
    if last is not None:
        row |= _details(last, sum((each.work.usage for each in attempts), Usage()), landed=landed)
        if stage is Stage.COMPLETED and last.state is AttemptState.FAILED:
            marked = f"marked completed by someone else, after it failed: {last.error}"
            row["notes"] = [*last.work.notes, marked]
        if outside := sorted({path for each in attempts for path in each.work.outside}):
            row["notes"] = [*row.get("notes", ()), outside_note(outside)]
    return row


def _retry(attempt: Attempt) -> Row:
    retry, cost = attempt.retry, attempt.work.usage.cost_usd
    return {
        "attempt": attempt.number,
        "why": retry.fault,
        "work_kept": retry.work_kept,
        "cost_usd": cost,
    }


def _details(last: Attempt, usage: Usage, *, landed: bool) -> Row:
    work = last.work
    details = {
        "files_changed": work.files if landed or last.in_place else [],
        "summary": work.summary,
        "risks": residual_risks(work.summary),
        "follow_ups": follow_ups(work.summary),
        "notes": work.notes,
        "agent": last.agent,
        "model": last.model,
        "logs": last.folder,
        "diff": f"{last.folder}/{DIFF_FILE}" if work.changes and not landed else "",
    }
    given = {key: value for key, value in details.items() if value}
    return given | {"usage": asdict(usage)} if last.agent else given
