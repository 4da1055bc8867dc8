"""Decides which tasks start, with which agent and on which work, and when nothing more may."""

from itertools import count

from msgspec.structs import replace

from planwave.core import plan_state, speculation, takeover
from planwave.core.availability import Availability
from planwave.core.landing_queue import LandingQueue
from planwave.core.log_entries import EntryKind
from planwave.core.messages import Forget, Step
from planwave.core.outbox import Outbox
from planwave.core.plan_state import Assignee, PlanState
from planwave.core.retries import closed
from planwave.core.states import STOPPED, Outcome, TaskState
from planwave.core.task_run import Policy, TaskRun
from planwave.core.values import AttemptState, Fault, without_progress
from planwave.graph.scheduler import Job, Scheduler
from planwave.graph.task import Status, Task, TaskId


class Starts:
    def __init__(
        self,
        policy: Policy,
        plan: PlanState,
        tasks: dict[TaskId, TaskRun],
        queue: LandingQueue,
        out: Outbox,
    ) -> None:
        self._policy, self._plan, self._tasks = policy, plan, tasks
        self._queue, self._out = queue, out
        self.scheduler = Scheduler([], policy.slots, policy.schedule)
        self.agents = Availability(policy.fallback)
        self.starting: list[TaskRun] = []
        self.retrying: list[TaskRun] = []
        self.must_replan = True
        self.stopping = False
        self.halted = ""
        """Why nothing more starts in this run."""
        self.spent = self.now = 0.0
        self._tags = count(1)

    def judged(self, run: TaskRun, outcome: Outcome) -> Outcome:
        """Return what an agent's ending means. In an outage, take back the failures before it."""
        agent, on_fallback = self._assignee(run.task).agent, run.current.on_fallback
        judged, hit = self.agents.judged(agent, on_fallback, run.task.id, outcome)
        if not hit:
            return outcome
        is_agents = outcome.fault is not Fault.SETUP and not on_fallback
        if is_agents and (fallback := self.agents.replace(agent)):
            self._out.warn(f"{fallback} takes over, since {judged.reason}")
        else:
            self.halt(f"{judged.reason}; mend the cause, and run again")
        for other in map(self._tasks.__getitem__, hit):
            other.retries.renew()
            if other.state is TaskState.ENDING and other.ending.fruitless:
                other.ending = judged
            elif other.state is TaskState.FAILED and other.ending.fruitless:
                other.move(TaskState.WAITING)
                is_shown = other.task.id not in self._plan.unwritten
                patch = plan_state.reopened if is_shown else plan_state.undone
                self._plan.write(other.task.id, patch(other.current))
                self._out.log(EntryKind.TASK_LEFT, other, "reopened, as an outage is not its fault")
        self.must_replan = True
        return judged

    def take(self) -> None:
        """Give slots to the tasks that can start. The next sync of the plan marks them."""
        plan = self._plan
        # While nothing else has changed, one write of the plan says what has ended and what starts.
        others = any(patch.status is not Status.COMPLETED for patch in plan.unwritten.values())
        if others or (plan.unwritten and (self.must_replan or plan.view.implies_order)):
            return
        if self.must_replan:
            self.scheduler.replan(self.jobs())
            self.must_replan = False
        if (ids := self.scheduler.take()) and self._over_budget():
            for task_id in ids:
                self.scheduler.finished(task_id, completed=False)
            return
        for task in map(plan.view.selection.graph.__getitem__, ids):
            run = self._tasks.setdefault(task.id, TaskRun(task))
            run.move(TaskState.STARTING)
            self._prepare(run, task)
            self.starting.append(run)

    def marked(self, *, started: bool) -> None:
        """Launch the tasks that were starting, if the sync has marked them, or put them back."""
        starting, self.starting = self.starting, []
        for run in starting:
            if started and not (self.stopping or run.base_lost):
                self._launch(run)
            else:
                self._unstart(run, marked=started)

    def want_retry(self, run: TaskRun) -> None:
        run.move(TaskState.STARTING)
        run.awaited_sync = self._plan.read_again()
        self.retrying.append(run)

    def start_retries(self, *, plan_is_frozen: bool) -> None:
        """While the plan cannot be read, a retry goes by the plan as it was last read."""
        self.retrying = [run for run in self.retrying if not self._retry(run, plan_is_frozen)]

    def jobs(self) -> list[Job]:
        """Return the tasks that run, or that should once their blockers are done."""
        selection, jobs = self._plan.view.selection, []
        for task in map(selection.graph.__getitem__, selection.selected):
            run = self._tasks.get(task.id)
            if task.id in self.scheduler.running or self._is_wanted(task, run):
                waits_for = self._waits_for(task)
                job = selection.job(task, in_place=self._policy.in_place, waits_for=waits_for)
                apart = run.retries.apart_from if run else ()
                jobs.append(job._replace(claims=job.claims + apart) if apart else job)
        return jobs

    def _waits_for(self, task: Task) -> list[TaskId]:
        """A blocker in the queue may let it start, so the tasks in doubt are always named too."""
        selection = self._plan.view.selection
        blockers = (*selection.waits_for(task), *selection.doubted_blockers.get(task.id, ()))
        return list(dict.fromkeys(blockers))

    def _is_wanted(self, task: Task, run: TaskRun | None) -> bool:
        """Whether a task that is not running should start, once its blockers are done."""
        if task.done or (run and run.state is not TaskState.WAITING):
            return False
        if self._policy.accepting is not None:
            fits = run is not None and run.can_be_accepted(task, self._policy)
            return fits and task.id == self._policy.accepting
        can_start = self.agents.can_start(
            self._doer(task), retry=bool(run and run.retries.failures)
        )
        return can_start and not self._plan.view.selection.held(task)

    def _assignee(self, task: Task) -> Assignee:
        return self._plan.view.assignees.get(task.id, Assignee())

    def _doer(self, task: Task) -> Assignee:
        who = self._assignee(task)
        return who if task.run_command else self.agents.doer(who)

    def _prepare(self, run: TaskRun, task: Task) -> None:
        """Give a task its next attempt: an earlier one that can go on, or else a new one."""
        # Red work stays in the queue for long, so a task that shares its files must see it.
        paths = self._plan.view.selection.footprints[task.id].paths
        sharing = self._queue.red_with([*paths, *(run.attempt.work.files if run.attempt else ())])
        run.base, run.base_lost = self._queue.with_bases([*self._waits_for(task), *sharing]), None
        speculation.discard_outdated(run, self._tasks, self._out)
        if not run.resume(task, self._policy):
            takeover.discard(run, self._out)
            tag = f"{self._policy.tag}{next(self._tags):X}"
            footprint = self._plan.view.selection.footprints[task.id]
            run.begin(task, footprint, self._doer(task), self._policy, tag, self.now)
            built_on = tuple((each, self._tasks[each].current.folder) for each in run.base)
            run.attempt = replace(run.current, built_on=built_on)

    def _launch(self, run: TaskRun) -> None:
        run.attempt = attempt = replace(run.current, launched=True)
        run.leftover = None
        run.move(TaskState.WORKING)
        details = {"agent": attempt.agent, "resumed": attempt.is_under_way and not attempt.accepted}
        details["work_kept"] = attempt.retry.work_kept and bool(attempt.work.changes)
        details |= {"builds_on": list(run.base)} if run.base else {}
        self._out.log(EntryKind.ATTEMPT_STARTED, run, run.task.subject, **details)
        step = Step.RESUME if attempt.state is AttemptState.WORKED else Step.WORK
        ahead = [self._tasks[each] for each in run.base]
        red = next(filter(None, (self._queue.entries[e].red for e in reversed(run.base))), None)
        self._out.step(step, run, ahead=ahead, red_gate=red, saving=(attempt, *run.unmark()))

    def _unstart(self, run: TaskRun, *, marked: bool) -> None:
        """Put back a task whose attempt never began."""
        attempt = run.current
        if marked:  # The next run must know that the mark is stray, should this one be killed.
            run.attempt = closed(attempt, STOPPED, self.now)
            run.attempt = replace(run.attempt, state=attempt.state) if attempt.job else run.attempt
            run.marked.append(run.attempt)
            self._plan.write(attempt.task, plan_state.undone(attempt))
        elif run.leftover and attempt.is_under_way:
            self._out.save(run.leftover.attempt)
        else:
            self._out.add(Forget(attempt))
        self.free_slot(run, TaskState.WAITING)

    def _retry(self, run: TaskRun, plan_is_frozen: bool) -> bool:
        """Start a retry once it has a slot, or put it back. False if it must wait."""
        plan, task_id = self._plan, run.task.id
        unread = plan.syncs_answered < run.awaited_sync and not plan_is_frozen
        if (unread or task_id in plan.unwritten) and not (self.stopping or plan.fault):
            return False
        run.awaited_sync, selection = 0, plan.view.selection
        task, offered = selection.graph.tasks.get(task_id), self.scheduler.offered
        if (
            task
            and without_progress(task) == without_progress(run.task)
            and not (task.shelved or task_id in selection.faults)
            and all(each in offered for each in self._waits_for(task))
            and not (plan.fault or self.stopping or self._over_budget())
        ):
            others = map(self._tasks.__getitem__, self.scheduler.running)
            # What built on the failed work may share its paths, and is being stopped.
            if any(task_id in each.base for each in others) or not self.scheduler.resume(task_id):
                return False
            self._prepare(run, task._replace(shelved=run.task.shelved))
            self._launch(run)
        else:
            self.put_back(run)
        return True

    def put_back(self, run: TaskRun, state: TaskState = TaskState.WAITING) -> None:
        self._plan.write(run.task.id, plan_state.undone(run.current))
        self.free_slot(run, state)

    def free_slot(self, run: TaskRun, state: TaskState) -> None:
        run.move(state)
        run.base = []
        self.scheduler.finished(run.task.id, completed=False)
        self.must_replan |= state is not TaskState.FAILED

    def _over_budget(self) -> bool:
        """Halt the run if its budget is spent. Return whether it is halted, for whatever reason."""
        budget = self._policy.budget_usd
        if budget is not None and (spent := self.spent) >= budget:
            self.halt(f"${spent:.2f} is spent, and --budget-usd is {budget:g}; raise it to go on")
        return bool(self.halted)

    def halt(self, reason: str) -> None:
        if not self.halted:
            self.halted = reason
            self._out.alert(f"nothing more starts: {reason}")
