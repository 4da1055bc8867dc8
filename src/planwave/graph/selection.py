"""The tasks that a run is asked to do, and what each of them must wait for or keep to itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planwave.graph.graph import Graph, dependents_of
from planwave.graph.scheduler import Claim, Job
from planwave.graph.task import Status, Task, TaskId


class Footprint(NamedTuple):
    """The paths that a task is expected to change."""

    paths: tuple[str, ...]
    inferred: bool
    """Inferred paths steer scheduling. Declared ones also bind the task."""


class Choices(NamedTuple):
    """What a run does with the tasks that are not simply an agent's to do."""

    skip_manual: bool = False
    with_optional: bool = False


class Question(NamedTuple):
    """What a person must settle before a task goes on."""

    text: str
    nothing_to_do: bool = False
    """Whether it is only that the agent found the task done already."""


@dataclass(slots=True)
class Selection:
    graph: Graph
    selected: list[TaskId] = field(default_factory=list)
    named: set[TaskId] = field(default_factory=set)
    """The tasks that the user asked for by ID. `selected` adds all that those wait for."""
    footprints: dict[TaskId, Footprint] = field(default_factory=dict)
    groups: dict[TaskId, tuple[str, ...]] = field(default_factory=dict)
    """Each task's conflict groups."""
    faults: dict[TaskId, str] = field(default_factory=dict)
    """What is wrong with single tasks. A run that is under way goes on without those."""
    choices: Choices = field(default_factory=Choices)
    doubts: dict[TaskId, str] = field(default_factory=dict)
    """Why some tasks neither count as done nor are run, whatever the plan calls them."""
    doubted_blockers: dict[TaskId, list[TaskId]] = field(default_factory=dict)
    """For each task, those in doubt that it builds on by way of other tasks."""
    questions: dict[TaskId, Question] = field(default_factory=dict)

    def doubt(self, doubts: dict[TaskId, str]) -> None:
        """Count these tasks as unfinished, and hold them and all that builds on them."""
        if not doubts:
            return
        self.doubts, self.graph = doubts, Graph(self.graph)
        for task in self.graph:
            if task.id in doubts:
                self.graph.tasks[task.id] = task._replace(status=Status.PENDING, failed=False)
        dependents = dependents_of(self.graph.edges())
        # Naming one is enough to hold a task, so each is visited once.
        stack = [(each, between) for each in doubts for between in dependents.get(each, ())]
        while stack:
            doubted, between = stack.pop()
            for task_id in dependents.pop(between, ()):
                self.doubted_blockers.setdefault(task_id, [doubted])
                stack.append((doubted, task_id))

    def is_left_out(self, task: Task) -> bool:
        """Whether this is an unfinished optional task that nobody has asked for."""
        wanted = self.choices.with_optional or task.id in self.named
        return task.optional and not (task.done or wanted)

    def holds_nothing_up(self, task: Task) -> bool:
        return self.is_left_out(task) or (task.manual and self.choices.skip_manual)

    def waits_for(self, task: Task) -> list[TaskId]:
        direct = self.graph.unfinished(task.depends_on, self.holds_nothing_up)
        return direct or list(self.doubted_blockers.get(task.id, ()))

    def needs_person(self, task: Task) -> str:
        """What a person must do before the run can pass this unfinished task, or ""."""
        if task.manual and not self.is_left_out(task):
            return "it needs you: it is a person's item"
        if task.paused and not self.choices.skip_manual:
            return f"it needs you: the plan says to check {task.paused} by hand first"
        return ""

    def person_for(self, task: Task) -> TaskId | None:
        """Return the task that a person must settle next for this one to go on, if any."""
        if not self.needs_person(task) or self.waits_for(task):
            return None
        return task.paused if task.paused and not self.choices.skip_manual else task.id

    def held(self, task: Task) -> str:
        """Why a run leaves this unfinished task alone, or ""."""
        if reason := self.faults.get(task.id) or self.doubts.get(task.id):
            return reason
        if task.id in self.questions:
            return "it waits for your answer"
        if task.shelved and task.id not in self.named:
            return f"the plan calls it {task.shelved}"
        if self.is_left_out(task):
            return "it is optional"
        return f"claimed by {task.claimant}" if task.claimant else self.needs_person(task)

    def job(self, task: Task, *, in_place: bool, waits_for: Sequence[TaskId]) -> Job:
        """Return the task as the scheduler sees it."""
        footprint = self.footprints[task.id]
        claims: list[Claim] = [("path", path) for path in footprint.paths]
        claims += [(f"group {name}", ".") for name in self.groups.get(task.id, ())]
        if footprint.inferred:
            # A task that is redone after a conflict claims this whole namespace.
            claims.append(("inferred", str(task.id)))
        if in_place:
            alone = footprint.inferred and not footprint.paths
            claims.append(("tree", "." if alone else str(task.id)))
        finished = set(task.depends_on).difference(waits_for)
        return Job(task.id, tuple(waits_for), tuple(claims), tuple(finished))

    def jobs(self, *, in_place: bool) -> list[Job]:
        """What a run would do, if it started now."""
        return [
            self.job(task, in_place=in_place, waits_for=self.waits_for(task))
            for task in map(self.graph.__getitem__, self.selected)
            if not task.done and not self.held(task)
        ]
