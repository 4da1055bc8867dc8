"""What both reports say: what needs the user, what waits on it, and what agents remarked."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from planwave.core.status import Stage, Standing
from planwave.core.values import LANDED, Attempt
from planwave.graph.graph import reachable
from planwave.graph.regex import regex
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.graph.waiting import Cause
from planwave.history.evidence import totals
from planwave.history.needs import Need, needs_you
from planwave.history.reader import History
from planwave.history.remarks import follow_ups, residual_risks
from planwave.ui.views.needs_view import LEADS

NAMED_LOG = regex(r" \(see (\.planwave/runs/\d+/verify-at-[\w.-]+/[\w-]+\.log)\)")
"""How a message names the output of a gate or a check that ran on the user's tree."""
_ROOT_WORDS = {Stage.FAILED: "failed", Stage.QUESTION: "needs your answer"}


class Remark(NamedTuple):
    task: TaskId
    kind: str
    text: str


class Account:
    def __init__(self, history: History) -> None:
        self._history = history
        standings, end = history.standings(), history.tally.end
        self.standings = {each.task.id: each for each in standings}
        self.completed = [each.task for each in standings if each.stage is Stage.COMPLETED]
        self.evidence = {task.id: history.receipts.evidence(task) for task in self.completed}
        self.totals = totals(each.level for each in self.evidence.values())
        self.remarks = {task.id: self._remarks(task) for task in self.completed}
        self.needs = needs_you(history.layout, history.checked, standings, history.doubts)
        said = {need.message for need in self.needs}
        problems: list[str] = end.details["problems"] if end else []
        self.problems = [each for each in problems if each not in said]
        """What went wrong with the latest run as a whole."""
        self.behind = _behind(standings)
        """For each task that is stuck by itself, all those that wait on it."""
        self.roots: dict[TaskId, list[TaskId]] = defaultdict(list)
        """The other way round."""
        for root, waiting in self.behind.items():
            for each in waiting:
                self.roots[each].append(root)

    def all_remarks(self) -> list[Remark]:
        """Return the risks, and then the follow-ups."""
        return sorted(chain(*self.remarks.values()), key=lambda each: each.kind != "risk")

    def landings(self, task: Task) -> list[Attempt]:
        attempts = self._history.attempts[task.id]
        return [each for each in attempts if each.state in LANDED and each.is_about(task)]

    def why(self, task_id: TaskId) -> str:
        """Return why a task is not done. One that is blocked names what is stuck at the root."""
        standing, roots = self.standings[task_id], self.roots.get(task_id, [])
        causes = [
            f"{each} {_ROOT_WORDS.get(self.standings[each].stage, 'is held back')}"
            for each in roots
        ]
        return f"{standing.reason}, because {listed(causes, 3)}" if causes else standing.reason

    def _remarks(self, task: Task) -> list[Remark]:
        words = next((each.work.summary for each in reversed(self.landings(task))), "")
        found = {
            "risk": residual_risks(words) or residual_risks(task.log),
            "follow-up": follow_ups(words) or follow_ups(task.log),
        }
        return [Remark(task.id, kind, text) for kind, text in found.items() if text]


def kind_of(need: Need) -> str:
    return need.kind.replace("_", " ")


def lead_of(need: Need) -> str:
    return LEADS.get(need.kind, "to settle it").capitalize()


def _behind(standings: list[Standing]) -> dict[TaskId, list[TaskId]]:
    dependents: dict[TaskId, list[TaskId]] = defaultdict(list)
    roots = []
    for each in standings:
        if each.wait and each.wait.cause is Cause.DEPENDENCY:
            for blocker in each.wait.on:
                dependents[blocker].append(each.task.id)
        elif each.stage in (Stage.FAILED, Stage.QUESTION, Stage.BLOCKED):
            roots.append(each.task.id)
    return {root: reachable(dependents.__getitem__, [root])[1:] for root in roots}
