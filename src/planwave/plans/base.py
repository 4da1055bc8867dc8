"""The interfaces of every plan and store, whether it is a Markdown file or a task folder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from pathlib import Path

from planwave.graph.graph import Graph
from planwave.graph.problems import Kind, Place, Problem
from planwave.graph.task import RUN_NOTE, Edit, TaskId
from planwave.graph.text import arrows, nearest, one_line

MAX_TASKS = 100_000
MAX_EDGES = 1_000_000

Edge = tuple[TaskId, TaskId]
"""A task, and one that it waits for."""


OWN_FORMAT = "planwave"
FORMATS = (
    *("kiro", "speckit", "openspec", "superpowers", "conductor", "ralph", "gsd", "cursor"),
    *("humanlayer", "checklist", "headings", OWN_FORMAT),
)


def with_log_entry(log: str, entry: str) -> str:
    """Return the log with one more line, and without an earlier run's note on why it gave up."""
    entry = one_line(entry)
    if one_line(log) in entry:
        return entry
    kept = [line for line in log.split("\n") if not line.startswith(RUN_NOTE)]
    return "\n".join(kept if entry in one_line(" ".join(kept)) else [*kept, entry])


class Plan(ABC):
    """A plan as it was read at one moment."""

    graph: Graph
    problems: list[Problem]
    """What the reader could not make out. Faults of the graph are in `graph_problems`."""
    overview = ""
    iteration = ""
    format = OWN_FORMAT
    """The name that `--plan-format` takes."""
    format_title = "planwave"
    implies_order = False
    """Whether edges follow from where tasks stand, so that completing a task can change them."""
    always_infers = False
    """Whether its tasks are admitted without `touches`."""
    marks_failure = True
    """Whether the format can record `Task.failed`."""
    companions: Sequence[str] = ()
    """Globs for the documents that go with it, from its own folder (`./`) or the project root."""
    has_text = False
    """Whether it is a file with text in it, so that finding no task deserves a warning."""
    record = ""
    """The name of a file beside the plan that also records its progress, as GSD's summary does."""

    @property
    def stated(self) -> Graph:
        """The graph that edits start from. It omits implied edges that an edit could remove."""
        return self.graph

    def context(self, task_id: TaskId) -> str:
        """Return what the plan says about the phase that a task belongs to, as Markdown."""
        return ""

    def before_in_phase(self, task_id: TaskId) -> TaskId | None:
        """Return the task just above this one, if both are steps of one phase of another tool."""
        return None

    def assumes_order(self, task_id: TaskId) -> bool:
        """Whether a task waits for those above it only because nothing else is stated."""
        return self.implies_order

    def edges_to_store(self, wanted: Mapping[TaskId, list[TaskId]]) -> dict[TaskId, list[TaskId]]:
        """Return the `depends_on` to write, for tasks to wait for these and for what is stated."""
        stated = self.stated
        return {
            task_id: list(dict.fromkeys([*stated[task_id].depends_on, *blockers]))
            for task_id, blockers in wanted.items()
            if not set(blockers).issubset(stated[task_id].depends_on)
        }

    def preview(self, edit: Edit) -> "Plan":
        """Return the plan as it would be after an edit that `refines` it, and write nothing."""
        after = copy(self)
        after.graph = Graph(self.graph)
        for task_id, patch in edit.changed.items():
            after.graph.tasks[task_id] = self.graph[task_id]._replace(**patch.given())
        return after

    @abstractmethod
    def find(self, reference: TaskId) -> TaskId | None:
        """Return the ID of the task that someone means by `3`, `"#3"` or `"t3"`."""

    @abstractmethod
    def next_id(self) -> TaskId:
        """Return an ID in the plan's own style that no task has ever had."""

    @abstractmethod
    def place(self, task_id: TaskId, field: str = "") -> Place: ...

    @abstractmethod
    def section(self, task_id: TaskId) -> str:
        """Return all that the plan says about a task, as Markdown."""

    @abstractmethod
    def blank_block(self, task_id: TaskId) -> str:
        """Return the task as standard Markdown, with its status, log and files reset."""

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
    is_folder = False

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
        """Return the plan on disk. It is the same object until someone else changes the plan."""

    @abstractmethod
    def change(self, decide: Callable[[Plan], Edit], *, create: bool = False) -> Plan:
        """Lock the plan, call `decide` with it, and write the resulting edit, all or nothing.

        `decide` may be asked again if an editor saves meanwhile. With `create`, a plan that does
        not exist yet counts as empty.
        """
