"""Where each task stands: the plan's word, corrected by what the latest run has done."""

import time
from dataclasses import dataclass
from enum import StrEnum

from planwave.agents.selection import AgentSelection
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.tally import Activity, Tally
from planwave.graph.problems import errors
from planwave.graph.scheduler import Job
from planwave.graph.task import Status, Task, TaskId
from planwave.graph.waiting import Cause, Wait, stuck_behind, why_waiting
from planwave.plans.base import RUN_NOTE
from planwave.plans.preflight import Preflight


class Stage(StrEnum):
    COMPLETED = "completed"
    RUNNING = "running"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    """Its attempt was cut short, and the next run takes it up."""
    BLOCKED = "blocked"
    """It cannot start until someone acts: it is held back, or waits for a task that failed."""
    WAITING = "waiting"
    READY = "ready"


@dataclass(frozen=True, slots=True)
class Standing:
    task: Task
    stage: Stage
    reason: str = ""
    wait: Wait | None = None
    activity: Activity | None = None


def standings(
    checked: Preflight, tally: Tally, agents: AgentSelection, *, live: bool
) -> list[Standing]:
    """For the selected tasks, in plan order."""
    tasks = [checked.plan.graph[each] for each in checked.selected]
    read = _in_live_run if live else _at_rest
    known = {task.id: found for task in tasks if (found := read(task, tally))}
    done = {each for each, standing in known.items() if standing.stage is Stage.COMPLETED}
    active = known.keys() - done

    def job(task: Task) -> Job:
        # During a run, `done` knows more than the plan does.
        open_ones = checked.waits_for(task) + [e for e in task.depends_on if e in active]
        blockers = [each for each in dict.fromkeys(open_ones) if each not in done]
        return checked.job(task, in_place=tally.in_place, waits_for=blockers)

    idle = [task for task in tasks if task.id not in known]
    limits = {name: rate_limit(tally, name) for name in tally.limits if live}
    waits = why_waiting(
        map(job, idle),
        [job(each.task) for each in known.values() if each.stage is Stage.RUNNING],
        slots=tally.slots,
        schedule=tally.schedule,
        held=_held(checked, idle, tally.named if live else []),
        limited={t.id: wait for t in idle if limits and (wait := limits.get(agents.agent_name(t)))},
    )
    held = {each for each, wait in waits.items() if wait.cause is Cause.HELD}
    held -= {task.id for task in idle if checked.is_left_out(task)}
    failed = {each for each, standing in known.items() if standing.stage is Stage.FAILED}
    blocked = held | stuck_behind(held | failed, waits)
    for task in idle:
        if wait := waits.get(task.id):
            stage = Stage.BLOCKED if task.id in blocked else Stage.WAITING
            known[task.id] = Standing(task, stage, wait.reason, wait)
        else:
            marked = task.status is Status.IN_PROGRESS and not live
            reason = "marked in progress, but no run is working on it" if marked else ""
            known[task.id] = Standing(task, Stage.READY, reason)
    return [known[task.id] for task in tasks]


def rate_limit(tally: Tally, agent: str) -> Wait | None:
    if (until := tally.limits.get(agent, 0)) <= time.time():
        return None
    clock = time.strftime("%H:%M:%S", time.localtime(until))
    return Wait(Cause.RATE_LIMIT, f"rate limit until {clock} ({agent})")


def _in_live_run(task: Task, tally: Tally) -> Standing | None:
    """Events come before the plan is written, so they have the last word."""
    if activity := tally.active.get(task.id):
        return Standing(task, Stage.RUNNING, activity=activity)
    ending = tally.endings.get(task.id)
    if task.done or (ending and ending.kind is EntryKind.TASK_COMPLETED):
        return Standing(task, Stage.COMPLETED)
    if ending and ending.kind is EntryKind.TASK_FAILED:
        return Standing(task, Stage.FAILED, ending.message)
    if ending and ending.kind is EntryKind.TASK_LEFT:
        return _left(task, ending)
    return None


def _at_rest(task: Task, tally: Tally) -> Standing | None:
    ending = tally.endings.get(task.id)
    # A task folder has no word for failure, so there only the run's note in the log tells.
    note = task.log.rpartition(RUN_NOTE)[2] if RUN_NOTE in task.log else ""
    if task.id in tally.active and not (tally.end and task.done):
        return Standing(task, Stage.INTERRUPTED, "its run ended during the attempt")
    if task.done:
        return Standing(task, Stage.COMPLETED)
    if task.claimant or task.shelved:
        return None
    if ending and ending.kind is EntryKind.TASK_LEFT:
        return _left(task, ending)
    if task.failed or (note and isinstance(task.id, int) and task.status is Status.PENDING):
        return Standing(task, Stage.FAILED, note or "the plan says Blocked")
    if ending and task.status is Status.IN_PROGRESS and not tally.end:
        return Standing(task, Stage.INTERRUPTED, "its run ended before the plan was written")
    return None


def _left(task: Task, ending: LogEntry) -> Standing:
    return Standing(
        task, Stage.INTERRUPTED, "" if ending.message == "interrupted" else ending.message
    )


def _held(checked: Preflight, idle: list[Task], named: list[TaskId]) -> dict[TaskId, Wait]:
    faults = {problem.task: problem.cause for problem in errors(checked.problems)}
    chosen = set(checked.plan.graph.with_dependencies(named))
    held = {}
    for task in idle:
        if task.claimant:
            held[task.id] = Wait(Cause.CLAIM, checked.held(task))
        elif named and task.id not in chosen:
            held[task.id] = Wait(Cause.HELD, "not part of this run")
        elif reason := faults.get(task.id) or (
            checked.needs_person(task) if task.id in named else checked.held(task)
        ):
            held[task.id] = Wait(Cause.HELD, reason)
    return held
