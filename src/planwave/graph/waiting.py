"""Why each task that is not running has not started. The scheduler decides; this explains."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from planwave.graph.graph import all_dependents
from planwave.graph.scheduler import Claim, Claims, Job, Schedule
from planwave.graph.task import TaskId
from planwave.graph.text import listed


class Cause(StrEnum):
    """In the order in which a view with little room shows them."""

    RATE_LIMIT = "rate_limit"
    OVERLAP = "overlap"
    CONFLICT_GROUP = "conflict_group"
    CLAIM = "claim"
    WAVE = "wave"
    SLOT = "slot"
    DEPENDENCY = "dependency"
    HELD = "held"
    """The plan, or the choice of tasks for this run, leaves it out."""


@dataclass(frozen=True, slots=True)
class Wait:
    cause: Cause
    reason: str
    on: tuple[TaskId, ...] = ()


def group_of(claim: Claim) -> str:
    """The conflict group that a claim stands for, or ""."""
    return claim[0].partition("group ")[2]


def why_waiting(
    jobs: Iterable[Job],
    running: Collection[Job],
    *,
    slots: int,
    schedule: Schedule,
    held: Mapping[TaskId, Wait],
    limited: Mapping[TaskId, Wait],
) -> dict[TaskId, Wait]:
    """The most lasting reason for each job. One that is left out may start now."""
    holders = Claims(running)
    no_room = None
    if running and schedule is Schedule.WAVES:
        no_room = Wait(Cause.WAVE, "waits for this wave to end")
    elif len(running) >= slots:
        no_room = Wait(Cause.SLOT, "waits for a free slot")
    waits = {}
    for job in jobs:
        wait = held.get(job.id)
        if wait is None and job.waits_for:
            wait = Wait(Cause.DEPENDENCY, f"waits for {listed(job.waits_for, 6)}", job.waits_for)
        if wait := wait or limited.get(job.id) or _collision(holders, job) or no_room:
            waits[job.id] = wait
    return waits


def stuck_behind(obstacles: Iterable[TaskId], waits: Mapping[TaskId, Wait]) -> set[TaskId]:
    """The tasks that depend on one of these, however indirectly."""
    edges = {task_id: wait.on for task_id, wait in waits.items() if wait.cause is Cause.DEPENDENCY}
    return all_dependents(edges, obstacles)


def _collision(holders: Claims, job: Job) -> Wait | None:
    if (found := holders.collision(job)) is None:
        return None
    claim, holder = found
    if group := group_of(claim):
        return Wait(Cause.CONFLICT_GROUP, f"shares group {group} with {holder}", (holder,))
    if claim[0] == "path":
        return Wait(Cause.OVERLAP, f"overlaps {holder} on {claim[1]}", (holder,))
    return Wait(Cause.OVERLAP, f"may overlap {holder}: paths unknown", (holder,))
