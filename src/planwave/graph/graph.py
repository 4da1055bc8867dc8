"""The task graph, derived from `depends_on` alone. Nothing here recurses, as chains get long."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter

from planwave.graph.task import Status, Task, TaskId

Edges = Mapping[TaskId, Iterable[TaskId]]
"""For each task, the tasks that it waits for."""


class Graph:
    def __init__(self, tasks: Iterable[Task] = ()) -> None:
        self.tasks: dict[TaskId, Task] = {task.id: task for task in tasks}

    def __iter__(self) -> Iterator[Task]:
        return iter(self.tasks.values())

    def __len__(self) -> int:
        return len(self.tasks)

    def __contains__(self, task_id: object) -> bool:
        return task_id in self.tasks

    def __getitem__(self, task_id: TaskId) -> Task:
        return self.tasks[task_id]

    def edges(self) -> Edges:
        return {task.id: task.depends_on for task in self}

    def unfinished(
        self, ids: Iterable[TaskId], left_out: Callable[[Task], bool] = attrgetter("optional")
    ) -> list[TaskId]:
        """Return those of these tasks that still block whatever waits for them.

        A missing task counts, since nobody can tell that its work was done. A task that is
        `left_out` does not, but what it waits for does.
        """
        found, queue = [], list(ids)
        seen: set[TaskId] = set()
        for each in queue:
            if (task := self.tasks.get(each)) is None or not (task.done or left_out(task)):
                found.append(each)
            elif not task.done:
                seen = seen or set(queue)
                queue += [blocker for blocker in task.depends_on if blocker not in seen]
                seen.update(task.depends_on)
        return found

    def behind(self, task_id: TaskId) -> Iterator[tuple[Task, bool]]:
        """Yield all that a task waits for, nearest first, and whether it waits for each directly.

        It waits directly for whatever an optional or manual blocker waits for.
        """
        seen = {task_id}
        direct, indirect = deque([task_id] if task_id in self.tasks else []), deque[TaskId]()
        for queue in (direct, indirect):
            while queue:
                for each in self.tasks[queue.popleft()].depends_on:
                    if each not in seen and (task := self.tasks.get(each)):
                        seen.add(each)
                        (queue if task.optional or task.manual else indirect).append(each)
                        yield task, queue is direct

    def around(self, task_id: TaskId, count: int) -> tuple[int, list[Task]]:
        """Return the `count` tasks nearest to this one in plan order, after how many come first."""
        ids = list(self.tasks)
        at = ids.index(task_id) if task_id in self.tasks else 0
        start = max(0, min(at - count // 2, len(ids) - count))
        return start, [self.tasks[each] for each in ids[start : start + count]]

    def view(self, task_id: TaskId) -> Task:
        task = self.tasks[task_id]
        blockers = self.unfinished(task.depends_on)
        return task._replace(depends_on=[*task.depends_on], blocked_by=blockers)

    def ready(self) -> list[Task]:
        """Return the pending tasks that an agent could start now."""
        return [
            task
            for task in self
            if task.status is Status.PENDING
            and not (task.shelved or task.manual or task.optional or task.paused)
            and not self.unfinished(task.depends_on)
        ]

    def completed_dependents(self, ids: Iterable[TaskId]) -> list[TaskId]:
        """Return the other completed tasks that build on these, however indirectly."""
        own = set(ids)
        found = all_dependents(self.edges(), own) - own
        return [task.id for task in self if task.done and task.id in found]

    def with_dependencies(self, ids: Iterable[TaskId]) -> list[TaskId]:
        """Return these tasks and all that they wait for, however indirectly, in plan order."""
        found = set(reachable(self._blockers_of, ids))
        return [each for each in self.tasks if each in found]

    def path(self, start: TaskId, goal: TaskId) -> list[TaskId] | None:
        return shortest_path(self._blockers_of, start, goal)

    def cycles(self) -> list[list[TaskId]]:
        """Return cycles that share no task, each with its first task repeated at the end."""
        cycles: list[list[TaskId]] = []
        settled: set[TaskId] = set()
        for first, task in self.tasks.items():
            if first in settled or settled.issuperset(task.depends_on):
                settled.add(first)
                continue
            trail = {first: iter(task.depends_on)}
            while trail:
                blocker = next(trail[next(reversed(trail))], None)
                if blocker is None:
                    settled.add(trail.popitem()[0])
                elif blocker in trail:
                    cycle = [blocker]
                    while blocker in trail:
                        cycle.append(trail.popitem()[0])
                    settled.update(cycle)
                    cycles.append(cycle[::-1])
                elif blocker in self.tasks and blocker not in settled:
                    trail[blocker] = iter(self.tasks[blocker].depends_on)
        return cycles

    def _blockers_of(self, task_id: TaskId) -> Iterable[TaskId]:
        return self.tasks[task_id].depends_on if task_id in self.tasks else ()


def reachable(step: Callable[[TaskId], Iterable[TaskId]], ids: Iterable[TaskId]) -> list[TaskId]:
    """Return these tasks and all that repeated steps lead to, nearest first."""
    found = list(dict.fromkeys(ids))
    seen = set(found)
    for current in found:
        for each in step(current):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found


def dependents_of(edges: Edges) -> dict[TaskId, list[TaskId]]:
    """Turn the edges round. A task that nothing waits for is left out."""
    dependents: dict[TaskId, list[TaskId]] = {}
    for task_id, blockers in edges.items():
        for blocker in blockers:
            dependents.setdefault(blocker, []).append(task_id)
    return dependents


def all_dependents(edges: Edges, ids: Iterable[TaskId]) -> set[TaskId]:
    """Return the tasks that wait for one of these, however indirectly."""
    dependents = dependents_of(edges)
    direct = [task_id for each in ids for task_id in dependents.get(each, ())]
    return set(reachable(lambda each: dependents.get(each, ()), direct))


def shortest_path(
    blockers_of: Callable[[TaskId], Iterable[TaskId]], start: TaskId, goal: TaskId
) -> list[TaskId] | None:
    """Return the shortest chain of dependencies from `start` to `goal`, both included."""
    came_from: dict[TaskId, TaskId] = {start: start}
    queue = deque([start])
    while queue:
        current = queue.popleft()
        if current == goal:
            chain = [current]
            while chain[-1] != start:
                chain.append(came_from[chain[-1]])
            return chain[::-1]
        for blocker in blockers_of(current):
            if blocker not in came_from:
                came_from[blocker] = current
                queue.append(blocker)
    return None


def chain_lengths(edges: Edges) -> dict[TaskId, int]:
    """Return, for each task, how many tasks are on the longest chain that starts with it."""
    lengths = dict.fromkeys(edges, 1)
    waiters = dict.fromkeys(edges, 0)
    for blockers in edges.values():
        for blocker in blockers:
            if blocker in waiters:
                waiters[blocker] += 1
    stack = [each for each, count in waiters.items() if count == 0]
    while stack:
        current = stack.pop()
        for blocker in edges[current]:
            if blocker in waiters:
                lengths[blocker] = max(lengths[blocker], lengths[current] + 1)
                waiters[blocker] -= 1
                if waiters[blocker] == 0:
                    stack.append(blocker)
    return lengths
