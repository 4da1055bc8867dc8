"""Clears up after earlier runs, and finds out what became of their attempts. It decides nothing."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from planwave.agents.selection import AgentSelection
from planwave.attempt.executor import save_diff
from planwave.attempt.isolated import COMMITS_FILE
from planwave.attempt.judge import question_in
from planwave.attempt.services import Services
from planwave.attempt.session import count
from planwave.attempt.spec import Report
from planwave.attempt.steps import with_earlier
from planwave.attempt.workdir import WORKSPACE_TASK_FILE, declared
from planwave.core.recovery import Leftover
from planwave.core.values import (
    DIFF_FILE,
    OPEN,
    Attempt,
    AttemptState,
    Fault,
    combined,
    fingerprint,
)
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.graph.text import listed
from planwave.graph.touches import covers
from planwave.history.answers import Answers
from planwave.history.journal import Journal
from planwave.history.questions import wording_of
from planwave.plans.base import Plan
from planwave.plans.markdown.report import read_report
from planwave.system import disk
from planwave.system.places import TASK_FILE
from planwave.system.processes import PID_FILE, end_leftovers
from planwave.system.state_folder import Layout
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.targets.base import LandingTarget
from planwave.workspace.workspace import Workspace


def find_leftovers(
    services: Services, journal: Journal, target: LandingTarget, agents: AgentSelection, plan: Plan
) -> list[Leftover]:
    """End a killed run's processes, and return the attempts that this run must deal with."""
    layout = services.layout
    ended = end_gate_processes(layout, (e.id for e in journal.runs()[-4:-1] if e.ended is None))
    for attempt in journal.attempts(states=OPEN):
        ended += end_leftovers(attempt.tag, layout.root / attempt.folder / PID_FILE)
    if ended:
        services.log.note(f"stopped the processes that a killed run left behind ({ended})")
    with target.locked():
        pass  # which finishes or takes back a half-written landing
    attempts = journal.attempts(states=set(AttemptState) - {AttemptState.COMPLETED})
    latest = journal.latest_attempts()
    with_feedback = {each.folder for each in Answers(layout).read() if not each.question}
    found = []
    for attempt in attempts:
        if attempt.state is AttemptState.RUNNING and not attempt.job:
            _keep_diff(services, attempt)
            _close_session(services, attempt, agents, plan)
        if attempt.state in OPEN or attempt.marked or attempt.id in latest:
            in_tree = attempt.state is AttemptState.LANDED and _is_in_tree(target, attempt)
            facts = _can_restore(target, attempt), in_tree, attempt.id in latest
            redone = _redone(journal, attempt)
            found.append(Leftover(attempt, *facts, redone, attempt.folder in with_feedback))
    return found


def _redone(journal: Journal, attempt: Attempt) -> tuple[TaskId, ...]:
    def last_worked(task: TaskId) -> list[str]:
        own = journal.attempts(task=task)
        return [each.folder for each in own if each.work.started and not each.accepted][-1:]

    bases = attempt.built_on if attempt.state in OPEN else ()
    return tuple(task for task, folder in bases if last_worked(task) not in ([], [folder]))


def end_gate_processes(layout: Layout, runs: Iterable[int], grace: float = 3) -> int:
    """End what these runs started outside any attempt, as for `--verify`, and count it."""
    ended = 0
    for file in (each for run in runs for each in layout.run_folder(run).glob("*/tag")):
        with suppress(OSError):
            if tag := file.read_text():
                ended += end_leftovers(tag, file.parent / PID_FILE, grace)
    return ended


def _can_restore(target: LandingTarget, attempt: Attempt) -> bool:
    changes, project = attempt.work.changes, target.project
    if attempt.in_place and attempt.state in OPEN:
        return project.current(changes) == {change.path: change.new for change in changes}
    return project.objects.can_restore(changes)


def _is_in_tree(target: LandingTarget, attempt: Attempt) -> bool:
    """Whether a change that landed is still there. The user may have built on it since."""
    changes = attempt.work.changes
    with target.locked() as project:
        try:
            return not rebase(project.objects, changes, project.current(changes), exact=True)
        except ConflictError as error:
            attempt.work.notes.append(f"edited since it landed: {listed(error.paths)}")
            return (attempt.branch, attempt.landed_on) == (target.branch, target.own_branch)


def _close_session(
    services: Services, attempt: Attempt, agents: AgentSelection, plan: Plan
) -> None:
    """Take in what a killed run's agent used, reported or asked, and end its claims."""
    logs, work = services.layout.root / attempt.folder, attempt.work
    folder = services.layout.root if attempt.in_place else Path(attempt.slot, "tree")
    if work.started:
        task_file = logs / TASK_FILE if attempt.in_place else folder / WORKSPACE_TASK_FILE
        for guarded in {task_file, logs / TASK_FILE}:  # the second is a sandboxed attempt's
            services.end_claims(guarded)
        with suppress(PlanwaveError, KeyError):
            text = disk.read_bytes(task_file).decode("utf-8-sig", errors="replace")
            report = Report(*read_report(text, plan.blank_block(attempt.task)))
            work.log = with_earlier(work.log, report.log)
            if (asked := question_in(report, "")) and attempt.fingerprint == fingerprint(
                plan.graph[attempt.task]
            ):
                attempt.question, attempt.fault = asked.outcome.question, Fault.QUESTION
                attempt.asked_about = wording_of(plan, attempt.task)
    with suppress(PlanwaveError, OSError):  # this run may have other agents
        if work.agent:
            agent = agents.named(work.agent)
            count(work, agent.read(logs / "agent.out", logs / "agent.err"), folder)


def _keep_diff(services: Services, attempt: Attempt) -> None:
    """Measure what an interrupted attempt had changed, and save that as its diff."""
    if not attempt.base:
        return
    with suppress(PlanwaveError, OSError):  # the cache may have been emptied since
        if attempt.in_place:
            changes = services.changes(attempt.base, services.snapshot().tree)
            own = [c for c in changes if not attempt.touches or covers(attempt.touches, c.path)]
            own = combined(attempt.work.changes, own)
        else:
            workspace = Workspace(services.project, Path(attempt.slot))
            workspace.prepare()
            own = services.changes(attempt.base, workspace.snapshot(declared(attempt.touches)).tree)
            workspace.save_commits(services.layout.root / attempt.folder / COMMITS_FILE)
        attempt.work.changes = own
        services.project.keep(own)
        save_diff(services, attempt)
        if own:
            services.log.note(
                f"{attempt.task} was interrupted; its diff is {attempt.folder}/{DIFF_FILE}"
            )
