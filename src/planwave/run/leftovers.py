"""Clears up after a run that was killed or could not write the plan, before anything starts."""

import time
from contextlib import suppress
from pathlib import Path

from planwave.attempt.commands import PID_FILE
from planwave.attempt.local import DIFF_FILE, save_diff
from planwave.attempt.workdir import declared
from planwave.core.values import Attempt, AttemptState, fingerprint
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Patch, Status, TaskId
from planwave.graph.text import listed
from planwave.graph.touches import covers
from planwave.run.context import Context
from planwave.run.gate import end_leftover_gate
from planwave.run.recording import record_completed
from planwave.system.processes import end_leftovers
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.objects import Change
from planwave.workspace.pool import Workspace
from planwave.workspace.task_commit import commit_task

OPEN = (AttemptState.RUNNING, AttemptState.WORKED, AttemptState.LANDED)
_UNDONE = (AttemptState.FAILED, AttemptState.CONFLICTED, AttemptState.ABANDONED)


def recover(context: Context) -> dict[TaskId, Attempt]:
    """Returns the attempts to go on with: their agents are done, or are at work on a worker."""
    root = context.layout.root
    ended = end_leftover_gate(context)
    for attempt in context.journal.attempts(states=OPEN):
        ended += end_leftovers(attempt.tag, root / attempt.folder / PID_FILE)
    if ended:
        context.note(f"stopped the processes that a killed run left behind ({ended})")
    with context.tree():
        pass  # which finishes or takes back a half-written landing
    for attempt in context.journal.attempts(states=_UNDONE):
        if attempt.marked:
            _release(context, attempt)
    worked = {}
    for attempt in context.journal.attempts(states=OPEN):
        if attempt.state is AttemptState.LANDED and _is_still_true(context, attempt):
            _finish(context, attempt)
            continue
        if attempt.state is AttemptState.LANDED:
            attempt.state = AttemptState.WORKED
        if attempt.state is AttemptState.WORKED or attempt.job:
            worked[attempt.task] = attempt
        else:
            _keep_diff(context, attempt)
        if attempt.ended is None or attempt.marked:
            _release(context, attempt)
    context.keeper.refresh()
    return worked


def _is_still_true(context: Context, attempt: Attempt) -> bool:
    """Since it landed, the user may have built on it, thrown it away or rewritten the task."""
    task = context.keeper.refresh().graph.tasks.get(attempt.task)
    if task is not None and not task.done and fingerprint(task) != attempt.fingerprint:
        return False
    changes = attempt.work.changes
    with context.tree() as project:
        try:
            return not rebase(project.objects, changes, project.current(changes))
        except ConflictError as error:
            attempt.work.notes.append(f"edited since it landed: {listed(error.paths)}")
            return attempt.branch == context.keeper.branch


def _finish(context: Context, attempt: Attempt) -> None:
    task = context.keeper.refresh().graph.tasks.get(attempt.task)
    if context.settings.commit and task is not None:
        commit_task(context, attempt, task.subject)
    attempt.ended = attempt.ended or time.time()
    context.note(f"{attempt.task} had landed when its run was cut short; recording it")
    record_completed(context, attempt)


def _keep_diff(context: Context, attempt: Attempt) -> None:
    if not attempt.base:
        return
    with suppress(PlanwaveError, OSError):  # the cache may have been emptied since
        if attempt.in_place:
            changes = context.changes(attempt.base, context.snapshot().tree)
            own = [c for c in changes if not attempt.touches or covers(attempt.touches, c.path)]
            own = _combined(attempt.work.changes, own)
        else:
            workspace = Workspace(context.project, Path(attempt.slot))
            workspace.prepare()
            own = context.changes(attempt.base, workspace.snapshot(declared(attempt.touches)).tree)
        attempt.work.changes = own
        save_diff(context, attempt)
        if own:
            context.note(
                f"{attempt.task} was interrupted; its diff is {attempt.folder}/{DIFF_FILE}"
            )


def _combined(earlier: list[Change], later: list[Change]) -> list[Change]:
    old = {change.path: change.old for change in (*later, *earlier)}
    new = {change.path: change.new for change in (*earlier, *later)}
    return [Change(path, old[path], new[path]) for path in new if old[path] != new[path]]


def _release(context: Context, attempt: Attempt) -> None:
    """Undo the earlier run's `In Progress`, and any `Completed` that was only an agent's word."""

    def written() -> None:
        attempt.marked = False
        if attempt.ended is None:
            attempt.ended, attempt.error = time.time(), "interrupted"
        if attempt.state is AttemptState.RUNNING and not attempt.job:
            attempt.state = AttemptState.ABANDONED
        context.journal.save(attempt)

    task = context.keeper.refresh().graph.tasks.get(attempt.task)
    if task is not None and task.done:
        context.warn(
            f"{task.id} was marked Completed during an attempt that never landed, so it is reopened"
        )
    context.keeper.end(
        attempt.task, Patch(status=Status.PENDING, shelved=attempt.shelved or None), written
    )
