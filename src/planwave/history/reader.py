"""A plan and its past runs, for commands that only look. Nothing is created or changed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from planwave.agents.selection import AgentSelection
from planwave.core.status import Standing, standings
from planwave.core.tally import Tally
from planwave.core.values import Attempt
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import ProblemError, errors
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.history.doubts import Doubt, doubts_of
from planwave.history.journal import Journal, Run
from planwave.history.limits import limited_tasks
from planwave.history.questions import open_questions
from planwave.history.receipts import Receipts
from planwave.plans.base import Plan
from planwave.plans.open import open_store
from planwave.plans.preflight import Preflight, preflight
from planwave.plans.scope import Scope
from planwave.settings import Settings, load_settings
from planwave.system.places import project_root
from planwave.system.state_folder import Layout


class RunState(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    KILLED = "killed"
    """Its process is gone, and it never wrote a summary."""


@dataclass(slots=True)
class History:
    layout: Layout
    checked: Preflight
    receipts: Receipts
    runs: list[Run] = field(default_factory=list)
    attempts: dict[TaskId, list[Attempt]] = field(default_factory=lambda: defaultdict(list))
    """Each task's, oldest first."""
    tally: Tally = field(default_factory=Tally)
    """Of the latest run."""
    pid: int | None = None
    """Of the run that is under way."""
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def state(self) -> RunState | None:
        if not self.runs:
            return None
        if self.pid:
            return RunState.RUNNING
        if self.runs[-1].ended is None:
            return RunState.KILLED
        stopped = self.tally.end and self.tally.end.message == "interrupted"
        return RunState.INTERRUPTED if stopped else RunState.FINISHED

    def standings(self) -> list[Standing]:
        settings = Settings()
        if self.pid and self.tally.limits:  # they only tell whose agent is rate limited
            with suppress(ProblemError):
                settings = load_settings(self.layout.root, {"agent": self._usual_agent()})
        limited = limited_tasks(self.checked.graph, self.tally, AgentSelection(settings))
        return standings(
            self.checked, self.tally, live=bool(self.pid), limited=limited if self.pid else {}
        )

    def _usual_agent(self) -> str:
        """The run's own agent may have been a flag, which only its attempts remember."""
        graph, run = self.checked.plan.graph, self.runs[-1].id
        latest = (each[-1] for task, each in self.attempts.items() if each and task in graph)
        agents = (
            a.agent for a in latest if a.run == run and a.agent != graph[a.task].agent.lower()
        )
        return next(filter(None, agents), "")


@contextmanager
def existing_journal(layout: Layout) -> Iterator[Journal | None]:
    if not layout.journal.exists():
        yield None
        return
    with closing(Journal(layout.journal, layout.plan_file)) as journal:
        yield journal


def read_history(plan_path: str, plan_format: str | None = None) -> History:
    """The plan must be a sound graph. It need not declare `touches`."""
    root, store = project_root(Path.cwd()), open_store(plan_path, plan_format or "")
    layout = Layout(root, store.path)
    pid = layout.running_pid()
    runs, attempts, events = [], [], []
    with existing_journal(layout) as journal:
        if journal and (runs := journal.runs()):
            events, attempts = journal.events(runs[-1].id), journal.attempts()
    checked = preflight(store, store.read(), Scope(root), infer=True)
    if unsound := [problem for problem in errors(checked.problems) if problem.task is None]:
        raise ProblemError(*unsound[:20])
    history = History(layout, checked, Receipts(layout, attempts), runs)
    if runs and runs[-1].ended is None:
        history.pid = pid or layout.running_pid()  # it may have started since the first look
    for attempt in attempts:
        history.attempts[attempt.task].append(attempt)
    for event in events:
        history.tally.add(event)
    checked.choices = history.tally.choices
    checked.named = {each for each in history.tally.named if each in checked.plan.graph}
    if attempts:
        checked.questions = open_questions(layout, checked.plan)
        with doubts_of(layout) as doubts:
            history.doubts = doubts.find(checked.plan)
        checked.doubt({each.task: each.message for each in history.doubts if each.holds})
    return history


def find_task(plan_path: str, reference: str) -> tuple[Layout, Task]:
    """Works on a plan with faults elsewhere: its logs may be what explains them."""
    store = open_store(plan_path)
    plan, layout = store.read(), Layout(project_root(Path.cwd()), store.path)
    if plan.find(reference) is None and (removed := attempts_of(layout, reference)):
        return layout, Task(removed[0].task, "(no longer in the plan)")
    return layout, task_in(plan, reference, plan_path)


def task_in(plan: Plan, reference: str, plan_path: str) -> Task:
    if (found := plan.find(reference)) is not None:
        return plan.graph[found]
    if not plan.graph:
        raise ProblemError(*(errors(plan.problems)[:20] or [plan.no_task_problem()]))
    raise PlanwaveError(f"{plan_path}: no task {reference}; choose from {listed(plan.graph.tasks)}")


def attempts_of(layout: Layout, task_id: TaskId) -> list[Attempt]:
    with existing_journal(layout) as journal:
        return journal.attempts(task=task_id) if journal else []


def choose_attempt(task_id: TaskId, attempts: list[Attempt], number: int | None) -> Attempt:
    """Each run counts from 1, so a number means the latest attempt that had it."""
    if not attempts:
        raise PlanwaveError(
            f"{task_id} has no attempt on record: it has not run yet, or its run was cleaned"
        )
    matching = [each for each in attempts if number in (None, each.number)]
    if not matching:
        numbers = listed(sorted({each.number for each in attempts}))
        raise PlanwaveError(f"{task_id} has no attempt {number}; choose from {numbers}")
    return matching[-1]
