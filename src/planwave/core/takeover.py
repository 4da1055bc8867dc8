"""Takes over the attempts that earlier runs left unsettled, and gives up the unwanted ones."""

from msgspec.structs import replace

from planwave.core import plan_state, recovery
from planwave.core.messages import Step
from planwave.core.outbox import Outbox
from planwave.core.plan_state import PlanState
from planwave.core.recovery import Leftover
from planwave.core.task_run import TaskRun
from planwave.core.values import Attempt, AttemptState


def take_over(run: TaskRun, leftover: Leftover, plan: PlanState, out: Outbox, now: float) -> bool:
    """Give a task an earlier run's attempt. Return whether that has landed."""
    task = plan.task(task_id := run.task.id)
    attempt = recovery.taken_over(leftover, task, now)
    discard(run, out)
    if attempt.state is AttemptState.LANDED and leftover.is_latest:
        run.attempt, run.leftover = attempt, None
        plan.unwritten.pop(task_id, None)
        out.note(f"{task_id} had landed when its run was cut short; recording it")
        return True
    run.leftover = replace(leftover, attempt=attempt)
    if attempt != leftover.attempt:
        out.save(attempt)
    if attempt.marked:
        run.marked.append(attempt)
        plan.write(task_id, (plan_state.asked if attempt.question else plan_state.undone)(attempt))
    if is_reopened := attempt.marked and task and task.done:
        never = "during an attempt that never landed, so it is reopened"
        out.warn(f"{task_id} was marked Completed {never}")
    if task is None or (task.done and not is_reopened) or leftover.has_feedback:
        discard(run, out)
    return False


def discard(run: TaskRun, out: Outbox) -> None:
    """Give up an attempt that was kept to go on with."""
    if run.leftover and run.leftover.attempt.is_under_way:
        attempt = replace(run.leftover.attempt, state=AttemptState.ABANDONED)
        run.leftover = replace(run.leftover, attempt=attempt)
        run.marked = [each for each in run.marked if each.folder != attempt.folder]
        out.step(Step.DISCARD, run, attempt=attempt)


def discarded(run: TaskRun, attempt: Attempt, plan: PlanState, out: Outbox) -> None:
    """Close such an attempt only once its diff is saved, so that a kill does not lose that."""
    attempt = replace(attempt, marked=attempt.marked and attempt.task in plan.unwritten)
    run.marked += [attempt] * attempt.marked
    out.save(attempt)
