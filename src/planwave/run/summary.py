"""The account of a run: `plan_execution_summary.json`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from planwave.agents.base import Usage
from planwave.attempt.local import DIFF_FILE
from planwave.core.values import Attempt, AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.regex import regex
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.history.receipts import Receipts
from planwave.plans import values
from planwave.plans.checks import Validation
from planwave.plans.preflight import Preflight
from planwave.run.agenda import Agenda
from planwave.run.context import Context
from planwave.run.preflight import Readiness
from planwave.system import disk
from planwave.system.state_folder import OWN_SUMMARY_FILE, SUMMARY_FILE

Row = dict[str, Any]

_KEYS = (
    *("schema_version", "iteration_id", "plan_file", "tasks_total", "tasks_completed"),
    *("tasks_failed", "tasks_blocked", "waves_executed", "task_details"),
)
_RISKS = regex(
    r"(?is)(?:residual risks?|(?:^|\n)[\s#*_>-]*+(?:remaining )?risks?(?=[*_\s]*+[:\n]))"
    r"[*_:\s—–-]*+(.*?)(?=\n\s*\n[^-*\s\d]|\n#|\Z)"
)


def summarise(context: Context, agenda: Agenda, cut_short: str) -> dict[str, Any]:
    """`cut_short` says why tasks that could have run did not."""
    checked, layout, autolab = agenda.checked, context.layout, context.ready.autolab
    attempts: list[Attempt] = []
    with suppress(PlanwaveError):
        attempts = context.journal.attempts()
    receipts = Receipts(layout, attempts)
    selected = map(checked.plan.graph.__getitem__, checked.selected)
    tasks = [task for task in selected if not checked.is_left_out(task)]
    rows = {task.id: _row(agenda, task, receipts) for task in tasks}
    _mark_blocked({task.id: _blockers(checked, task) for task in tasks}, rows)
    for row in rows.values():
        if row["status"] == "Pending" and cut_short:
            row.setdefault("error", cut_short)
    counts = Counter(row["status"] for row in rows.values())
    iteration = (autolab and autolab.iteration_id) or checked.plan.iteration or layout.plan.stem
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


def clashing_plan(context: Context, path: Path) -> str:
    """Another plan whose summary has, or will have, the same path."""
    layout = context.layout
    with suppress(PlanwaveError, AttributeError):
        if (other := disk.read_json(path).get("plan_file", layout.plan_file)) != layout.plan_file:
            return str(other)
    return next((o.plan_file for o in context.other_runs() if o.plan.parent == path.parent), "")


def residual_risks(summary: str) -> str:
    found = _RISKS.findall(summary)
    return "" if not found or values.is_nothing(found[-1]) else one_line(found[-1], 600)


def _row(agenda: Agenda, task: Task, receipts: Receipts) -> Row:
    checked, progress = agenda.checked, agenda.progress.get(task.id)
    attempts = progress.attempts if progress else []
    row: Row = {"id": task.id, "status": "Pending"}
    if attempts:
        row["wave"] = agenda.scheduler.waves[task.id]
    row["attempts"] = len(attempts)
    last = attempts[-1] if attempts else None
    landed = last is not None and progress is not None and progress.completed
    if landed or (task.done and task.id not in agenda.scheduler.running):
        known = last.validation if last and landed else receipts.validation(task)
        said = Validation.REPORTED if task.validation else Validation.NONE
        row |= {"status": "Completed", "validation": str(known or said)}
    elif progress and progress.gave_up_on and last:
        row |= {"status": "Failed", "error": last.error}
    elif progress and progress.held:
        row["error"] = progress.held
    # The run's own `In Progress` may still be there, and make a role look like a claim.
    elif not (attempts and task.claimant) and (obstacle := agenda.obstacle(task)):
        row |= {"status": "Blocked", "error": obstacle}
    elif task.shelved:
        row |= {"status": "Blocked", "error": f"the plan calls it {task.shelved}"}
    row["subject"] = task.subject
    if row["status"] == "Blocked" and checked.needs_person(task) and not checked.waits_for(task):
        paused = task.paused and not checked.choices.skip_manual
        row["needs_you"] = task.paused if paused else task.id
        row["manual_steps"] = list(checked.plan.graph[task.paused].manual_steps) if paused else []
    if row["status"] == "Completed" and task.manual_steps:
        row["manual_steps"] = list(task.manual_steps)
    if last is not None:
        row |= _details(last, sum((each.work.usage for each in attempts), Usage()), landed=landed)
        if row["status"] == "Completed" and last.state is AttemptState.FAILED:
            marked = f"marked completed by someone else, after it failed: {last.error}"
            row["notes"] = [*last.work.notes, marked]
    return row


def _details(last: Attempt, usage: Usage, *, landed: bool) -> Row:
    work = last.work
    details = {
        "files_changed": work.files if landed or last.in_place else [],
        "summary": work.summary,
        "risks": residual_risks(work.summary),
        "notes": work.notes,
        "agent": last.agent,
        "model": last.model,
        "logs": last.folder,
        "diff": f"{last.folder}/{DIFF_FILE}" if work.changes and not landed else "",
    }
    given = {key: value for key, value in details.items() if value}
    return given | {"usage": asdict(usage)} if last.agent else given


def _blockers(checked: Preflight, task: Task) -> list[TaskId]:
    return [] if task.done else checked.waits_for(task)


def _mark_blocked(blockers: dict[TaskId, list[TaskId]], rows: dict[TaskId, Row]) -> None:
    """A task is blocked if anything that it waits for, however indirectly, failed or is held."""
    dependents: dict[TaskId, list[TaskId]] = {}
    for task_id, waits_for in blockers.items():
        for blocker in waits_for:
            dependents.setdefault(blocker, []).append(task_id)
    stack = [each for each, row in rows.items() if row["status"] in ("Failed", "Blocked")]
    while stack:
        for task_id in dependents.get(stack.pop(), ()):
            if rows[task_id]["status"] == "Pending":
                open_ones = [e for e in blockers[task_id] if rows[e]["status"] != "Completed"]
                rows[task_id] |= {"status": "Blocked", "error": f"waits for {listed(open_ones)}"}
                stack.append(task_id)
