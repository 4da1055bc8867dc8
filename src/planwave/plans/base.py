"""What every kind of plan offers, whether it is a Markdown file or a task folder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from planwave.graph.graph import Graph
from planwave.graph.task import Edit, TaskId
from planwave.graph.text import arrows, nearest
from planwave.plans.problems import Kind, Place, Problem

MAX_TASKS = 100_000
MAX_EDGES = 1_000_000

Edge = tuple[TaskId, TaskId]
"""A task, and one that it waits for."""

RUN_NOTE = "planwave: "
"""Starts a log entry that tells why a run gave up. The next entry replaces it."""


class Plan(ABC):
    """A plan as it was read at one moment."""

    graph: Graph
    problems: list[Problem]
    """What the reader could not make out. Faults of the graph are in `graph_problems`."""
    overview = ""
    iteration = ""

    @abstractmethod
    def find(self, reference: TaskId) -> TaskId | None:
        """The task that someone means by `3`, `"#3"` or `"t3"`."""

    @abstractmethod
    def next_id(self) -> TaskId:
        """An ID in the plan's own style that no task has ever had."""

    @abstractmethod
    def place(self, task_id: TaskId, field: str = "") -> Place: ...

    @abstractmethod
    def section(self, task_id: TaskId) -> str:
        """All that the plan says about a task, as Markdown."""

    @abstractmethod
    def blank_block(self, task_id: TaskId) -> str:
        """The task in the standard spelling, with status, log and files reset."""

    @abstractmethod
    def no_task_problem(self) -> Problem: ...

    def graph_problems(self) -> list[Problem]:
        problems: list[Problem] = []
        for task in self.graph:
            for blocker in task.depends_on:
                if blocker in self.graph.tasks:
                    continue
                # Looking for a near ID reads every ID, so only the first few get one.
                near = (
                    nearest(blocker, self.graph.tasks.keys() - {task.id})
                    if len(problems) < 10
                    else None
                )
                problems.append(
                    Problem(
                        Kind.UNKNOWN_DEPENDENCY,
                        self.place(task.id, "depends_on"),
                        f"{task.id} depends on {blocker}, which is not a task in this plan",
                        f"correct it{f' (the nearest ID is {near})' if near else ''} or remove it",
                    )
                )
        problems += [
            Problem(
                Kind.CYCLE,
                self.place(cycle[0], "depends_on"),
                f"these tasks wait for each other: {arrows(cycle)}",
                "remove one of those dependencies",
            )
            for cycle in self.graph.cycles()
        ]
        return problems


class Store(ABC):
    always_infers = False

    def __init__(self, path: Path) -> None:
        self.path = path

    def for_tasks(self, references: Sequence[TaskId], adding: Sequence[Edge] = ()) -> "Store":
        """Return a store for one call that needs only these tasks and their direct blockers.

        Its plan may leave out other tasks, though only if nothing is wrong with any of them, and
        none of the edges that the call is `adding` would close a cycle.
        """
        return self

    @abstractmethod
    def read(self) -> Plan:
        """The plan on disk. It is the same object until someone else changes the plan."""

    @abstractmethod
    def change(self, decide: Callable[[Plan], Edit], *, create: bool = False) -> Plan:
        """Under the lock, ask `decide` about the plan on disk and write its edit, all or nothing.

        `decide` may be asked again if an editor saves meanwhile. With `create`, a plan that does
        not exist yet counts as empty.
        """
