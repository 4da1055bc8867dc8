"""Brings the tasks' states in line with a plan that has just been read or written."""

from collections.abc import Mapping

from msgspec.structs import replace

from planwave.core import takeover
from planwave.core.messages import PlanSynced, SyncPlan
from planwave.core.outbox import Outbox
from planwave.core.plan_state import IN_PROGRESS, PlanState, PlanView
from planwave.core.states import TaskState
from planwave.core.task_run import TaskRun
from planwave.core.values import AttemptState
from planwave.graph.task import Patch, Status, Task, TaskId
from planwave.graph.text import listed

_AT_REST = (TaskState.WAITING, TaskState.KEPT, TaskState.ASKING, TaskState.FAILED, TaskState.DONE)


def take_in(
    command: SyncPlan,
    event: PlanSynced,
    plan: PlanState,
    runs: Mapping[TaskId, TaskRun],
    out: Outbox,
) -> None:
    """Take in the plan as a sync found it, and the patches that the sync wrote."""
    plan.syncs_answered += 1
    plan.error, plan.elsewhere = event.error, event.elsewhere
    plan.latest = event.view or plan.latest
    if event.view and not event.view.fault:
        _tell_of_edits(plan.view, event.view, out)
        plan.view = event.view
    for task_id, task in event.written.items():
        if task is not None:
            plan.record(task)
        patch = command.patches.get(task_id)
        if patch is not None and plan.unwritten.get(task_id) is patch:
            del plan.unwritten[task_id]
            _written(runs[task_id], task, patch, out)


def follow(run: TaskRun, plan: PlanState, out: Outbox) -> None:
    """Take in what someone else has written about a task."""
    task = plan.task(run.task.id)
    if task is None or task.id in plan.unwritten or run.state is TaskState.LANDED:
        return
    if run.state not in _AT_REST:
        if task.done:  # Only the run completes a running task. Anyone else's word is a report.
            plan.write(task.id, IN_PROGRESS)
    elif plan.latest.fault:
        return
    elif task.done and run.state is not TaskState.DONE:
        run.move(TaskState.DONE)
        takeover.discard(run, out)
    elif not task.done and run.is_reopened_as(task, plan.view):
        said = "goes on" if run.state is TaskState.ASKING else "was reopened"
        run.move(TaskState.WAITING)
        run.retries.renew()
        in_doubt = task.id in plan.view.selection.doubts
        out.note(f"{task.id} {'no longer counts' if in_doubt else said}", reopened=task.id)


def _tell_of_edits(before: PlanView, after: PlanView, out: Outbox) -> None:
    old, new = before.selection, after.selection
    for task_id, fault in new.faults.items():
        if not new.graph[task_id].done:
            out.warn(f"{task_id} is held back: {fault}")
    for task_id, doubt in new.doubts.items():
        if doubt != old.doubts.get(task_id) and task_id in new.selected:
            out.alert(f"{task_id}: {doubt}")
    old_ids, new_ids = set(old.selected), set(new.selected)
    if added := [each for each in new.selected if each not in old_ids]:
        out.note(f"added to the plan: {listed(added)}")
    if removed := [each for each in old.selected if each not in new_ids]:
        out.note(f"removed from the plan: {listed(removed)}")


def _written(run: TaskRun, task: Task | None, patch: Patch, out: Outbox) -> None:
    if patch.status is Status.COMPLETED:
        run.move(TaskState.DONE)
        run.attempt = replace(run.current, state=AttemptState.COMPLETED, error="")
        run.marked.append(run.attempt)
    elif run.state is TaskState.FAILED:
        run.task = task or run.task
    if patch is not IN_PROGRESS:
        out.save(*run.unmark())
