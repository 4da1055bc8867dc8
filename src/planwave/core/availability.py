"""Keeps track of the agents and models that cannot work just now, and of who stands in."""

import re

from msgspec.structs import replace

from planwave.core.plan_state import Assignee
from planwave.core.states import Outcome, Result
from planwave.graph.task import TaskId
from planwave.graph.text import listed

_TASKS_IN_AN_OUTAGE = 3
_VARYING = (
    r"\b\d[\d.]* ?(?:[mµn]?s|secs?|(?:milli)?seconds?)\b|\b\d{1,4}[:-]\d\d[:-][\d:.TZ+-]+"
    r"|(?<![\w/.-])(?=(?:[a-zA-Z_-]*\d){3})[\w-]{8,}(?![\w/-]|\.\w)"
)
"""Durations, times and the IDs of requests, by which one error differs from task to task."""


class Availability:
    def __init__(self, fallback: Assignee | None) -> None:
        self.limited: dict[str, float] = {}
        """Until when each agent is paused."""
        self.unknown_models: dict[tuple[str, str], str] = {}
        """What the service said of each, by agent and model."""
        self._fallback = fallback
        self._replaced: set[str] = set()
        self._streaks: dict[tuple[str, bool], tuple[str, dict[TaskId, None]]] = {}
        """For each agent or its fallback, its latest error and the tasks in a row that had it."""

    def expire(self, now: float) -> bool:
        """End the pauses that are over, and return whether there were any."""
        before, self.limited = self.limited, {k: v for k, v in self.limited.items() if v > now}
        return before != self.limited

    def doer(self, who: Assignee) -> Assignee:
        return self._fallback if self._fallback and who.agent in self._replaced else who

    def can_start(self, who: Assignee, *, retry: bool) -> bool:
        model = who.retry_model if retry else who.model
        return who.agent not in self.limited and (who.agent, model) not in self.unknown_models

    def judged(
        self, agent: str, on_fallback: bool, task_id: TaskId, outcome: Outcome
    ) -> tuple[Outcome, list[TaskId]]:
        """Take in how an agent ended. If that shows an outage, return it and the tasks it hit."""
        key, error = (agent, on_fallback), re.sub(_VARYING, "", outcome.reason)
        earlier, tasks = self._streaks.pop(key, ("", {}))
        if not outcome.fruitless:
            return outcome, []
        tasks = (tasks if error == earlier else {}) | {task_id: None}
        self._streaks[key] = error, tasks
        if len(tasks) < _TASKS_IN_AN_OUTAGE:
            return outcome, []
        reason = (
            f"{listed(list(tasks)[:_TASKS_IN_AN_OUTAGE])} failed alike with nothing changed, "
            f"which looks like an outage: {outcome.reason}"
        )
        return replace(outcome, result=Result.OUTAGE, reason=reason), list(tasks)

    def replace(self, agent: str) -> str:
        """Give an agent's tasks to the fallback from now on. Return its name, if there is one."""
        self._replaced.add(agent)
        return self._fallback.agent if self._fallback else ""
