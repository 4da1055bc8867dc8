"""Knows whose commit was refused, so that no task is committed without what it builds on."""

from collections.abc import Callable, Iterable

from planwave.core.values import Attempt
from planwave.graph.graph import Graph
from planwave.graph.task import TaskId
from planwave.workspace import commits
from planwave.workspace.project import Project


class Uncommitted:
    def __init__(
        self, project: Project, landed: Iterable[Attempt], graph: Callable[[], Graph]
    ) -> None:
        """`landed` are the attempts that earlier runs landed, oldest first."""
        self._project, self._graph = project, graph
        self._refused: dict[TaskId, Attempt] = {}
        for attempt in landed:
            self.record(attempt)

    def record(self, attempt: Attempt) -> None:
        """Note what became of a landed attempt's commit."""
        if attempt.commit_refusal:
            self._refused[attempt.task] = attempt
        else:
            self._refused.pop(attempt.task, None)

    def behind(self, attempt: Attempt) -> TaskId | None:
        """Return the nearest task that this one builds on whose refused work is uncommitted."""
        for task, _ in self._graph().behind(attempt.task) if self._refused else ():
            refused = self._refused.get(task.id)
            if (
                refused
                and refused.is_about(task)
                and commits.is_left(
                    self._project, refused.work.changes, refused.head, attempt.work.changes
                )
            ):
                return task.id
        return None
