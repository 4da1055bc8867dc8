"""Where each task stands. The summary, `status`, the report and the live view all ask here."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from planwave.core.log_entries import EntryKind
from planwave.core.tally import Activity, Tally
from planwave.graph.scheduler import Job
from planwave.graph.selection import Selection
from planwave.graph.task import QUESTION_NOTE, RUN_NOTE, UNDO_NOTE, Status, Task, TaskId
from planwave.graph.waiting import Cause, Wait, stuck_behind, why_waiting

_IN_QUEUE = ("queued", "check", "review", "verify")
"""The phases in which an attempt has given up its slot."""


class Stage(StrEnum):
    COMPLETED = "completed"
    RUNNING = "running"
    FAILED = "failed"
    QUESTION = "question"
    """It waits for a person's answer. Scripts are told that it has failed."""
    INTERRUPTED = "interrupted"
    """Its attempt was cut short, and the next run takes it up."""
    BLOCKED = "blocked"
    """It cannot start until someone acts: it is held back, or waits for a task that failed."""
    WAITING = "waiting"
    READY = "ready"


class Standing(NamedTuple):
    task: Task
    stage: Stage
    reason: str = ""
    wait: Wait | None = None
    activity: Activity | None = None


def standings(
    selection: Selection, tally: Tally, *, live: bool, limited: Mapping[TaskId, Wait] | None = None
) -> list[Standing]:
    """Return the selected tasks' standings: the plan's word, corrected by the latest run's."""
    tasks = [selection.graph[each] for each in selection.selected]
    known = {
        task.id: found
        for task in tasks
        if (found := _by_attempt(task, tally, selection, live=live))
    }
    done = {each for each, standing in known.items() if standing.stage is Stage.COMPLETED}

    def job(task: Task) -> Job:
        # A run may know more than the plan does, both of what is done and of what is not.
        open_ones = selection.waits_for(task) + [e for e in task.depends_on if e in known]
        blockers = [each for each in dict.fromkeys(open_ones) if each not in done]
        return selection.job(task, in_place=tally.in_place, waits_for=blockers)

    idle = [task for task in tasks if task.id not in known]
    held = _held(selection, idle, live=live)
    waits = why_waiting(
        map(job, idle),
        [job(each.task) for each in known.values() if each.stage is Stage.RUNNING],
        slots=tally.slots + sum(each.phase in _IN_QUEUE for each in tally.active.values()),
        schedule=tally.schedule,
        held=held,
        limited=limited or {},
    )
    # An optional task is in nobody's way, and during a run a claimant may yet finish its task.
    stuck = {
        t.id
        for t in idle
        if t.id in held and not (selection.is_left_out(t) or (live and t.claimant))
    }
    failed = {key for key, each in known.items() if each.stage in (Stage.FAILED, Stage.QUESTION)}
    stuck |= stuck_behind(stuck | failed, waits)
    for task in idle:
        if wait := waits.get(task.id):
            stage = Stage.BLOCKED if task.id in stuck else Stage.WAITING
            known[task.id] = Standing(task, stage, wait.reason, wait)
        elif task.status is Status.IN_PROGRESS and not live:
            reason = "marked in progress, but no run is working on it"
            known[task.id] = Standing(task, Stage.READY, reason)
        elif _last_note(task).startswith(UNDO_NOTE):
            known[task.id] = Standing(task, Stage.READY, UNDO_NOTE.removeprefix(RUN_NOTE))
        else:
            known[task.id] = Standing(task, Stage.READY, "failed in an earlier run" * task.failed)
    return [known[task.id] for task in tasks]


def _by_attempt(task: Task, tally: Tally, selection: Selection, *, live: bool) -> Standing | None:
    """Return the standing of a task that is done or was tried. Any other follows from the graph."""
    if live and (activity := tally.active.get(task.id)):
        return Standing(task, Stage.RUNNING, activity=activity)
    if task.id in selection.doubts:
        return None
    if question := selection.questions.get(task.id):
        return Standing(task, Stage.QUESTION, question.text)
    if task.id in tally.active and not (tally.end and task.done):
        return Standing(task, Stage.INTERRUPTED, "its run ended during the attempt")
    ending = tally.endings.get(task.id)
    kind = ending.kind if ending else None
    said = "" if not ending or ending.message == "interrupted" else ending.message
    if unrecorded := tally.unrecorded.get(task.id):
        return Standing(task, Stage(unrecorded), "" if unrecorded == Stage.COMPLETED else said)
    # Entries are logged before the plan is written, so during a run they have the last word.
    if task.done or (live and kind is EntryKind.TASK_COMPLETED):
        return Standing(task, Stage.COMPLETED)
    if live and ending and kind is EntryKind.TASK_FAILED:
        asked = ending.details.get("question")
        return Standing(task, Stage.QUESTION if asked else Stage.FAILED, asked or said)
    if not live and (task.claimant or task.shelved):
        return None
    if kind is EntryKind.TASK_LEFT:
        return Standing(task, Stage.INTERRUPTED, said)
    # A task folder has no word for failure, so there only the run's note in the log tells.
    note = task.log.rpartition(RUN_NOTE)[2] if RUN_NOTE in task.log else ""
    failed = task.failed or (note and isinstance(task.id, int) and task.status is Status.PENDING)
    is_settled = _last_note(task).startswith((QUESTION_NOTE, UNDO_NOTE))
    failed = failed and not is_settled
    to_try_again = task.id in tally.selected and kind in (None, EntryKind.ATTEMPT_FAILED)
    if failed and not (live or to_try_again):
        return Standing(task, Stage.FAILED, note or "the plan says Blocked")
    if ending and task.status is Status.IN_PROGRESS and not (live or tally.end):
        return Standing(task, Stage.INTERRUPTED, "its run ended before the plan was written")
    return None


def _last_note(task: Task) -> str:
    return task.log.rpartition("\n")[2].lstrip("- ")


def _held(selection: Selection, idle: list[Task], *, live: bool) -> dict[TaskId, Wait]:
    """Return why each of these tasks is passed over, apart from the tasks that it waits for."""
    chosen = set(selection.graph.with_dependencies(selection.named))
    held = {}
    for task in idle:
        if task.claimant:
            held[task.id] = Wait(Cause.CLAIM, f"claimed by {task.claimant}")
        elif live and chosen and task.id not in chosen:
            held[task.id] = Wait(Cause.HELD, "not part of this run")
        elif task.shelved and not live:
            held[task.id] = Wait(Cause.HELD, f"the plan calls it {task.shelved}")
        elif reason := selection.held(task):
            held[task.id] = Wait(Cause.HELD, reason)
    return held
