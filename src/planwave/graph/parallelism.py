"""How parallel a plan can be, and what holds it back, if every task takes one step."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from math import ceil

from planwave.graph.paths import critical_path
from planwave.graph.scheduler import Claim, Claims, Job, planned_waves
from planwave.graph.task import TaskId

_TRIAL_BUDGET = 6000
"""How many tasks are simulated in all while looking for the bottleneck, so large plans try few."""
_MIN_TRIALS = 2


@dataclass(frozen=True, slots=True)
class Edge:
    task: TaskId
    blocker: TaskId

    def lifted(self, job: Job) -> Job:
        if job.id != self.task:
            return job
        return job._replace(waits_for=tuple(e for e in job.waits_for if e != self.blocker))


@dataclass(frozen=True, slots=True)
class Overlap:
    claim: Claim

    def lifted(self, job: Job) -> Job:
        if self.claim not in job.claims:
            return job
        return job._replace(claims=tuple(each for each in job.claims if each != self.claim))


@dataclass(frozen=True, slots=True)
class Bottleneck:
    constraint: Edge | Overlap
    tasks: list[TaskId]
    """The tasks whose fields would have to change."""
    steps: int
    """How many steps the plan would take without this constraint."""


@dataclass(frozen=True, slots=True)
class Parallelism:
    tasks: int
    slots: int
    steps: int
    unlimited_steps: int
    """How many steps the plan would take with as many slots as it can use."""
    widest: int
    critical_path: list[TaskId]
    bottleneck: Bottleneck | None

    def speedup(self, steps: int) -> float:
        return round(self.tasks / steps, 2) if steps else 1.0


def analyse(jobs: list[Job], slots: int, unlimited: list[list[TaskId]]) -> Parallelism:
    """Measure the plan, ignoring jobs that never start. `unlimited` is `planned_waves(jobs)`."""
    startable = set(chain.from_iterable(unlimited))
    jobs = [job for job in jobs if job.id in startable]
    widest = max(map(len, unlimited), default=0)
    waves = unlimited if widest <= slots else planned_waves(jobs, slots)
    return Parallelism(
        tasks=len(jobs),
        slots=slots,
        steps=len(waves),
        unlimited_steps=len(unlimited),
        widest=widest,
        critical_path=critical_path({job.id: job.waits_for for job in jobs}),
        bottleneck=_bottleneck(jobs, slots, waves),
    )


def _bottleneck(jobs: list[Job], slots: int, waves: list[list[TaskId]]) -> Bottleneck | None:
    """Find the edge or overlap whose removal saves most steps, by simulating each candidate."""
    best, steps, fewest = None, len(waves), ceil(len(jobs) / slots)
    if steps == fewest:
        return None
    for candidate in islice(_candidates(jobs, waves), max(_MIN_TRIALS, _TRIAL_BUDGET // len(jobs))):
        freed = [candidate.lifted(job) for job in jobs]
        if (without := len(planned_waves(freed, slots))) < steps:
            changed = [old.id for old, new in zip(jobs, freed, strict=True) if old is not new]
            best, steps = Bottleneck(candidate, changed, without), without
        if steps == fewest:
            break
    return best


def _candidates(jobs: list[Job], waves: list[list[TaskId]]) -> Iterator[Edge | Overlap]:
    """Return likely bottlenecks, starting with the commonest overlap and the mid-chain edge."""
    found = list(_delays({job.id: job for job in jobs}, waves))
    overlaps = [e for e, _ in Counter(e for e in found if isinstance(e, Overlap)).most_common()]
    outwards = sorted(range(len(found)), key=lambda at: abs(2 * at + 1 - len(found)))
    edges = [found[at] for at in outwards if isinstance(found[at], Edge)]
    return filter(None, chain.from_iterable(zip_longest(overlaps, edges)))


def _delays(jobs: dict[TaskId, Job], waves: list[list[TaskId]]) -> Iterator[Edge | Overlap]:
    """Yield the edge or overlap that kept a task out of each wave, walking back from the last."""
    current = waves[-1][:1]
    for at in range(len(waves) - 1, 0, -1):
        before = dict.fromkeys(waves[at - 1])
        holders = None
        # A task that waited only for a slot ends the trail, and its neighbours take it up.
        for job in map(jobs.__getitem__, chain(current, waves[at])):
            if current := [each for each in job.waits_for if each in before][:1]:
                yield Edge(job.id, current[0])
                break
            holders = holders or Claims(map(jobs.__getitem__, before))
            if mine := holders.collision(job):
                current = [mine[1]]
                theirs = Claims([job]).collision(jobs[mine[1]]) or mine
                yield from map(Overlap, dict.fromkeys([theirs[0], mine[0]]))
                break
