"""A run from its lock to its summary: builds the parts, starts the loop, and handles signals."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from msgspec.structs import replace

from planwave.attempt.committing import Committer
from planwave.attempt.executor import Executor
from planwave.attempt.services import RunLog, Services
from planwave.attempt.trials import Trials
from planwave.attempt.uncommitted import Uncommitted
from planwave.attempt.workdirs import Workdirs
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.machine import RunMachine
from planwave.core.messages import RateLimited, StopAsked
from planwave.core.status import standings
from planwave.core.tally import Tally
from planwave.core.task_run import Policy
from planwave.core.values import LANDED, Attempt, AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.graph import Graph
from planwave.graph.text import counted, listed
from planwave.history.doubts import Doubts
from planwave.history.journal import Journal
from planwave.history.needs import Need, needs_you
from planwave.history.options import save_options
from planwave.run.accepting import Acceptance, kept_work, offer
from planwave.run.ending import Ending, conclude, warn_of_clash
from planwave.run.leftovers import find_leftovers
from planwave.run.loop import Inbox, Loop
from planwave.run.opening import opened
from planwave.run.plan_memory import PlanMemory
from planwave.run.plan_sync import PlanSync
from planwave.run.preflight import Readiness
from planwave.run.summary import summary_path
from planwave.system import disk
from planwave.system.processes import new_tag
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.pool import Pool, cache_folder
from planwave.workspace.targets.base import LandingTarget


def run_plan(
    ready: Readiness, listener: Callable[[LogEntry], None], accepting: Acceptance | None = None
) -> Ending:
    """Run a plan that passed preflight. PlanwaveError means that nothing was started."""
    assert ready.repository is not None and ready.checked is not None
    settings, inbox, tally = ready.settings, Inbox(), Tally()
    notifier = None

    def on_entry(entry: LogEntry) -> None:
        with suppress(PlanwaveError):  # a full disk is reported by the writes that matter
            journal.add_event(run, entry)
        if entry.kind is EntryKind.PAUSED and not settings.temporal:
            inbox.put(RateLimited(entry.details["agent"], entry.details["until"]))
        tally.add(entry)
        listener(entry)
        if notifier:
            notifier.on_entry(entry)

    def graph_now() -> Graph:
        return machine.plan.view.selection.graph

    def needs_now() -> list[Need]:
        selection = machine.plan.view.selection
        return needs_you(layout, selection, standings(selection, tally, live=True), plan.doubts)

    with ExitStack() as stack:
        journal, target, doubts, services, _ = stack.enter_context(
            opened(ready, on_entry, lambda at_once: inbox.put(StopAsked(at_once)))
        )
        layout, stop = services.layout, services.stop
        with disk.writing(layout.state):
            memory = None
            if isinstance(target.project, BranchProject):
                memory = PlanMemory(layout, target.project, ready.checked.plan, services.log)
            plan = PlanSync(ready, target, doubts, memory)
            services = replace(services, reported_in_plan=plan.report, end_claims=plan.end_claims)
            kept = accepting and kept_work(ready, accepting, journal, target, doubts)
            target.begin()
            run = journal.begin_run()
            if not accepting:
                save_options(layout, ready.options)
        policy = _policy(ready, run, target, accepting)
        executor = _executor(stack, ready, services, target, journal, doubts, run, graph_now)
        if settings.notify and not accepting:
            from planwave.run.notifying import Notifier

            notifier = stack.enter_context(closing(Notifier(services, run)))
        machine = RunMachine(policy, ready.view(ready.checked))
        loop = Loop(machine, inbox, ready, services, journal, plan, executor, accepting)
        _announce(ready, run, services.log, accepting)
        warn_of_clash(ready, run, target, services.log)
        try:
            if kept:
                offer(ready, kept, policy, journal, target)
            with suppress(KeyboardInterrupt), stop.interruptible():
                if memory:
                    memory.reopen_attempts(ready.checked, journal, doubts.landings)
                machine.leftovers = find_leftovers(
                    services, journal, target, ready.agents, ready.checked.plan
                )
            for each in machine.leftovers or ():
                if (task := machine.plan.task(each.attempt.task)) and not task.done:
                    executor.workdirs.reserve(each.attempt.work.session)
            problems = loop.run(partial(notifier.look, needs_now) if notifier else lambda: None)
        except (PlanwaveError, OSError) as error:
            problems = [str(error)]
        if memory:
            memory.warn_of_owed()
        found = plan.doubts
        if settings.prove and not (stop.requested or target.elsewhere()):
            from planwave.run.final_checks import check_final_tree

            selection = machine.plan.view.selection
            found = check_final_tree(executor.trials, services, doubts, found, selection, run)
        return conclude(ready, machine, tally, journal, target, services, problems, found)


def _executor(
    stack: ExitStack,
    ready: Readiness,
    services: Services,
    target: LandingTarget,
    journal: Journal,
    doubts: Doubts,
    run: int,
    graph: Callable[[], Graph],
) -> Executor:
    def save(attempt: Attempt) -> int:
        services.project.keep(attempt.work.changes)
        return journal.save(attempt)

    workers = committer = None
    folder = cache_folder(ready.layout.root) / ready.layout.key
    if ready.settings.temporal:
        from planwave.attempt.temporal.executor import TemporalExecutor

        # Each job that is sent builds on the one before, so all objects stay until the end.
        stack.enter_context(services.project.pruner.sparing())
        workers = TemporalExecutor(services, save, partial(_open_jobs, journal))
        stack.callback(workers.close)
    if ready.settings.commit:
        uncommitted = Uncommitted(services.project, journal.attempts(states=LANDED), graph)
        pool = Pool(services.project, folder / "hooks")
        committer = Committer(services, target, pool, uncommitted)
    workdirs = Workdirs(services, folder, in_place=ready.in_place)
    trials = Trials(services, workdirs, ready.layout.run_folder(run), doubts.note_checks)
    return Executor(services, target, ready.agents, save, workdirs, trials, committer, workers)


def _policy(
    ready: Readiness, run: int, target: LandingTarget, accepting: Acceptance | None
) -> Policy:
    settings = ready.settings
    return Policy(
        ready.slots,
        settings.schedule,
        retries=settings.retries,
        budget_usd=settings.budget_usd,
        in_place=ready.in_place,
        verify=bool(settings.verify),
        commit=settings.commit,
        commit_at_root=bool(settings.commit_command),
        speculate=settings.speculate and not ready.in_place,
        tests=settings.tests,
        accepting=accepting.task if accepting else None,
        on_workers=bool(settings.temporal),
        fallback=ready.agents.fallback(),
        run=run,
        branch=target.branch,
        tag=new_tag(),
    )


def _open_jobs(journal: Journal) -> list[str]:
    return [each.job for each in journal.attempts(states=[AttemptState.RUNNING])]


def _announce(ready: Readiness, run: int, log: RunLog, accepting: Acceptance | None) -> None:
    """Log the start of the run, with all that the user should know before it gets going."""
    settings = ready.settings
    assert ready.checked is not None
    selected = [ready.checked.plan.graph[each] for each in ready.checked.selected]
    tasks = [task for task in selected if not ready.checked.is_left_out(task)]
    left = [
        task
        for task in tasks
        if not task.done and (not task.shelved or task.id in ready.checked.named)
    ]
    message = f"{disk.shown(ready.layout.plan)}: {len(left)} of {counted(len(tasks), 'task')} to do"
    details = {
        "run": run,
        "plan": ready.layout.plan_file,
        "tasks": ready.checked.selected,
        "named": sorted(ready.checked.named, key=str),
        "jobs": ready.slots,
        "schedule": settings.schedule.value,
        "in_place": ready.in_place,
        **({"branch": settings.branch} if settings.branch else {}),
        **ready.checked.choices._asdict(),
    }
    message += f", up to {ready.slots} at a time"
    if accepting:
        message = f"{disk.shown(ready.layout.plan)}: accepting the work of {accepting.task}"
        details["tasks"] = [accepting.task]
    log.tell(LogEntry(EntryKind.RUN_STARTED, message, details=details))
    if optional := [task.id for task in selected if ready.checked.is_left_out(task)]:
        log.note(f"left out as optional: {listed(optional)}; --with-optional runs those too")
    if asking := [task.id for task in left if task.id in ready.checked.questions and not accepting]:
        log.note(f"passed over until you answer: {listed(asking)}")
    if ready.autolab:
        log.note(str(ready.autolab))
    if ready.in_place:
        why = "" if settings.in_place else "this folder is not in a git repository, so "
        log.note(f"{why}agents work in place, in your own tree: a failed attempt's edits stay")
    if ready.confiner:
        how = (
            "at the project's own path" if ready.confiner.can_mount else "which limits only writes"
        )
        log.note(f"setup, agents and checks run in a sandbox, {how}")
    if ready.in_place and settings.speculate:
        log.note("in place, no work waits in a queue, so --speculate does nothing")
    if ready.in_place and settings.prove:
        log.note("in place, no change can be taken out, so --prove only repeats checks at the end")
    if settings.branch:
        log.note(f"work lands on the branch {settings.branch}, and your own tree stays as it is")
    if ready.slots < settings.jobs:
        log.note("in place, --verify can judge only one task at a time")
    if settings.budget_usd is not None and not settings.temporal:
        agents = [
            *(ready.agents.agent(t) for t in left if not ready.checked.held(t)),
            ready.agents.reviewer(),
        ]
        if silent := sorted({each.name for each in agents if each and not each.reports_cost}):
            log.warn(f"--budget-usd cannot count what reports no cost: {listed(silent)}")
    if why := summary_path(ready)[1]:
        log.note(why)
