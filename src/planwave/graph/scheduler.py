"""Decides what may start. It is told what happened, and never does anything itself."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import StrEnum
from heapq import heappop, heappush
from typing import NamedTuple

from planwave.graph.graph import chain_lengths
from planwave.graph.task import TaskId
from planwave.graph.touches import TouchIndex


class Schedule(StrEnum):
    EAGER = "eager"
    WAVES = "waves"


Claim = tuple[str, str]
"""Something that a running task keeps to itself: a namespace, and an entry within it."""


class Job(NamedTuple):
    """An unfinished task, as far as scheduling cares."""

    id: TaskId
    waits_for: tuple[TaskId, ...] = ()
    """Unfinished blockers. One that is no job never finishes, so this job never starts."""
    claims: tuple[Claim, ...] = ()
    follows: tuple[TaskId, ...] = ()
    """Finished blockers, whose waves this job's wave must still exceed."""


class Claims:
    """Which tasks hold which claims."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._namespaces: dict[str, TouchIndex] = defaultdict(TouchIndex)
        for job in jobs:
            self.add(job)

    def add(self, job: Job) -> None:
        for namespace, entry in job.claims:
            self._namespaces[namespace].add(entry, job.id)

    def remove(self, job: Job) -> None:
        for namespace, entry in job.claims:
            self._namespaces[namespace].remove(entry, job.id)

    def holder(self, claim: Claim) -> TaskId | None:
        """A task whose claims collide with this one."""
        return self._namespaces[claim[0]].holder(claim[1])

    def collision(self, job: Job) -> tuple[Claim, TaskId] | None:
        """Return the first of the job's claims that is taken, and the task that has it."""
        return next(((c, other) for c in job.claims if (other := self.holder(c)) is not None), None)


class _WaveNumbers:
    """Gives out the lowest wave, from some floor, that holds nothing in conflict with a job."""

    def __init__(self) -> None:
        self._waves: dict[int, Claims] = defaultdict(Claims)
        # Waves only gain claims, so a wave once closed to a claim is never looked at again.
        self._skip: dict[Claim, dict[int, int]] = defaultdict(dict)

    def assign(self, job: Job, floor: int) -> int:
        wave = floor
        while (later := max((self._open(c, wave) for c in job.claims), default=wave)) > wave:
            wave = later
        self._waves[wave].add(job)
        return wave

    def _open(self, claim: Claim, wave: int) -> int:
        skip = self._skip[claim]
        closed = []
        while wave in skip or self._waves[wave].holder(claim) is not None:
            closed.append(wave)
            wave = skip.get(wave, wave + 1)
        skip.update(dict.fromkeys(closed, wave))
        return wave


_Rank = tuple[int, int]
"""Longest remaining chain first, then plan order. The second item indexes the job."""


class Scheduler:
    def __init__(self, jobs: Iterable[Job], slots: int, schedule: Schedule) -> None:
        self.waves: dict[TaskId, int] = {}
        """The wave of each task that has started."""
        self._slots = slots
        self._schedule = schedule
        self._running: dict[TaskId, Job] = {}
        self._busy = Claims()
        self._working: set[TaskId] = set()
        """The running tasks that hold a slot."""
        self._offered: dict[TaskId, Claims] = {}
        """The running tasks whose dependents may start, with what they keep from all others."""
        self._numbers = _WaveNumbers()
        self._last_batch = 0
        self.replan(jobs)

    @property
    def running(self) -> Collection[TaskId]:
        return self._running.keys()

    @property
    def working(self) -> Collection[TaskId]:
        return self._working

    @property
    def offered(self) -> Collection[TaskId]:
        return self._offered.keys()

    def replan(self, jobs: Iterable[Job]) -> None:
        """Replace all that is left to do. Running tasks go on, and keep their claims."""
        self._jobs = list(jobs)
        chains = chain_lengths({job.id: job.waits_for for job in self._jobs})
        self._ranks = {job.id: (-chains[job.id], at) for at, job in enumerate(self._jobs)}
        self._blockers: dict[TaskId, int] = {}
        self._held_back: dict[TaskId, list[_Rank]] = defaultdict(list)
        self._dependents: dict[TaskId, list[TaskId]] = defaultdict(list)
        self._ready: list[_Rank] = []
        # A job that finds a claim taken queues behind it, and only the head of a queue is tried
        # again. Otherwise each finish would look at every task that shares one file.
        self._queues: dict[Claim, list[_Rank]] = defaultdict(list)
        self._woken_from: dict[_Rank, Claim] = {}
        self._asleep: dict[TaskId, set[Claim]] = defaultdict(set)
        for job in self._jobs:
            if job.id in self._running:
                continue  # it has started, even if it has since been given a new blocker
            blockers = [each for each in job.waits_for if each not in self._offered]
            self._blockers[job.id] = len(blockers)
            for blocker in blockers:
                self._dependents[blocker].append(job.id)
            if not blockers:
                heappush(self._ready, self._ranks[job.id])

    def take(self) -> list[TaskId]:
        """The tasks to start now, which count as running from here on."""
        if self._schedule is Schedule.WAVES and len(self._running) > len(self._offered):
            return []
        started: list[Job] = []
        while self._ready and len(self._working) < self._slots:
            rank = heappop(self._ready)
            job = self._jobs[rank[1]]
            if (holder := self._offered_holder(job)) is not None:
                self._held_back[holder].append(rank)
            elif (collision := self._busy.collision(job)) is None:
                self._running[job.id] = job
                self._working.add(job.id)
                self._busy.add(job)
                started.append(job)
            else:
                heappush(self._queues[collision[0]], rank)
                self._wake_or_sleep(collision[0])
            if (queue := self._woken_from.pop(rank, None)) is not None:
                self._wake_or_sleep(queue)
        self._number(started)
        return [job.id for job in started]

    def rest(self, task_id: TaskId) -> None:
        """Give up a running task's slot. It keeps its claims."""
        self._working.discard(task_id)

    def resume(self, task_id: TaskId) -> bool:
        """Give a running task a slot again, and say whether it has one."""
        if len(self._working) < self._slots:
            self._working.add(task_id)
        return task_id in self._working

    def offer(self, task_id: TaskId) -> None:
        """Let a running task's dependents start, even if their claims collide with its own."""
        if task_id not in self._offered:
            self.rest(task_id)
            self._release(task_id)
            self._offered[task_id] = Claims([self._running[task_id]])
            self._unblock(task_id)

    def withdraw(self, task_id: TaskId) -> None:
        """Take an offer back. Call `replan` before the next `take`."""
        del self._offered[task_id]
        self._busy.add(self._running[task_id])

    def drop_claims(self, task_id: TaskId) -> bool:
        """Let an offered task keep nothing to itself. Return whether that frees any other."""
        self._offered[task_id] = Claims()
        held = self._held_back.pop(task_id, ())
        for rank in held:
            heappush(self._ready, rank)
        return bool(held)

    def finished(self, task_id: TaskId, *, completed: bool) -> None:
        """A task that did not complete starts again only if `replan` names it again."""
        self.rest(task_id)
        if task_id in self._offered:
            self.drop_claims(task_id)
            del self._offered[task_id]
        else:
            self._release(task_id)
        del self._running[task_id]
        if completed:
            self._unblock(task_id)

    def _release(self, task_id: TaskId) -> None:
        self._busy.remove(self._running[task_id])
        for claim in self._asleep.pop(task_id, ()):
            self._wake_or_sleep(claim)

    def _unblock(self, task_id: TaskId) -> None:
        for dependent in self._dependents.pop(task_id, ()):
            self._blockers[dependent] -= 1
            if self._blockers[dependent] == 0:
                heappush(self._ready, self._ranks[dependent])

    def _offered_holder(self, job: Job) -> TaskId | None:
        """Return an offered task that the job collides with, and does not depend on."""
        behind, stack = set(), list(job.waits_for if self._offered else ())
        while stack:
            if (each := stack.pop()) in self._offered and each not in behind:
                behind.add(each)
                stack += self._running[each].waits_for
        others = (each for each in self._offered if each not in behind)
        return next((each for each in others if self._offered[each].collision(job)), None)

    def _wake_or_sleep(self, claim: Claim) -> None:
        if not self._queues[claim]:
            return
        if (holder := self._busy.holder(claim)) is not None:
            self._asleep[holder].add(claim)
        else:
            rank = heappop(self._queues[claim])
            self._woken_from[rank] = claim
            heappush(self._ready, rank)

    def _number(self, started: list[Job]) -> None:
        self._last_batch += bool(started)
        for job in started:
            if self._schedule is Schedule.WAVES:
                self.waves[job.id] = self._last_batch
                continue
            before = (self.waves.get(each, 0) for each in job.waits_for + job.follows)
            floor = max(before, default=0) + 1
            if self.waves.get(job.id, 0) < floor:  # a task that starts again keeps its wave
                self.waves[job.id] = self._numbers.assign(job, floor)


def planned_waves(jobs: list[Job], slots: int | None = None) -> list[list[TaskId]]:
    """The waves of a run in which every task succeeds, each in plan order."""
    scheduler = Scheduler(jobs, slots or len(jobs), Schedule.WAVES)
    position = {job.id: at for at, job in enumerate(jobs)}
    waves = []
    while wave := scheduler.take():
        waves.append(sorted(wave, key=position.__getitem__))
        for task_id in wave:
            scheduler.finished(task_id, completed=True)
    return waves
