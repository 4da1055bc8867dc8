"""The state machine that makes every decision of a run: events go in, and commands come out.

`handle` first takes in what an event says. Then `_advance` asks, whatever the event was, what can
happen now: a landing, a commit, a start, a sync of the plan, or the end of the run.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from planwave.core import plan_state, plan_updates, speculation, takeover
from planwave.core.availability import Availability
from planwave.core.gate import Gate
from planwave.core.landings import Landings
from planwave.core.log_entries import EntryKind
from planwave.core.messages import (
    Cancel,
    CheckTree,
    Command,
    Event,
    Finish,
    Forget,
    PlanSynced,
    RateLimited,
    Request,
    RunStep,
    SaveFailed,
    Step,
    StepEnded,
    StopAsked,
    SyncPlan,
    Tick,
    VerifyTree,
)
from planwave.core.outbox import Outbox
from planwave.core.plan_state import Assignee, PlanState, PlanView
from planwave.core.rechecks import Rechecks
from planwave.core.recovery import Leftover
from planwave.core.retries import Next, closed
from planwave.core.states import ANY_TREE, STOPPED, Outcome, Result, TaskState
from planwave.core.task_run import Policy, TaskRun
from planwave.core.values import Attempt, AttemptState, Fault, without_progress
from planwave.graph.scheduler import Job, Scheduler
from planwave.graph.task import Status, Task, TaskId
from planwave.graph.text import listed

_AT_WORK = (TaskState.WORKING, TaskState.CHECKING, TaskState.QUEUED, TaskState.LANDING)


class RunMachine:
    def __init__(self, policy: Policy, view: PlanView) -> None:
        self.policy = policy
        self.plan = PlanState(view)
        self.tasks: dict[TaskId, TaskRun] = {}
        self.scheduler = Scheduler([], policy.slots, policy.schedule)
        self.stopping = False
        self._at_once = self._finished = False
        self._halted = ""
        """Why nothing more starts in this run."""
        self.leftovers: Sequence[Leftover] | None = ()
        """Earlier runs' attempts, which are set before the first event. None once taken over."""
        self._out = Outbox()
        self._gate = Gate(self._out, enabled=policy.verify)
        self._landings = Landings(self, policy, self.plan, self._gate, self._out)
        self._rechecks = Rechecks(self._out)
        self._starting: list[TaskRun] = []
        self._retrying: list[TaskRun] = []
        self._to_commit: deque[TaskRun] = deque()
        self._committing = False
        self._tags = count(1)
        self._agents = Availability(policy.fallback)
        self._spent = self._now = 0.0
        self._give_up_at: float | None = None
        self._must_replan = True

    def handle(self, event: Event, now: float) -> list[Command]:
        """Take in one event, and return the commands to perform, in order."""
        self._now, self._out.commands = now, []
        if self._finished:
            return []
        if isinstance(event, Tick):
            self._tick()
        elif isinstance(event, StopAsked):
            self._stop(at_once=event.at_once)
        elif isinstance(event, RateLimited):
            self._agents.limited[event.agent], self._must_replan = event.until, True
        elif (command := self._out.awaited.pop(event.ticket, None)) is None:
            return []  # a late or repeated answer
        else:
            self._answered(command, event)
        self._advance(just_read=isinstance(event, PlanSynced))
        return self._out.commands

    # What the events say

    def _tick(self) -> None:
        self._must_replan |= self._agents.expire(self._now)
        self.plan.read_again()
        self._out.wake_at = math.inf
        self._out.wake(self._now + self.policy.poll_seconds)

    def _stop(self, *, at_once: bool) -> None:
        """Steps end by themselves when the run stops. This ends the attempts that are in none."""
        self.stopping, self._at_once = True, at_once or self._at_once
        if at_once:
            self._out.awaited = {
                k: v for k, v in self._out.awaited.items() if isinstance(v, SyncPlan)
            }
            self._committing = False
            self._to_commit.clear()
        busy = self._out.in_steps()
        for run in self.tasks.values():
            if run.state in _AT_WORK and run.task.id not in busy:
                self.end(run, STOPPED)
        for run in self.tasks.values():
            if at_once and run.state is TaskState.ENDING:
                # The journal keeps it open, since only the next run can tell how far it got.
                run.attempt = run.ended[run.current.folder] = closed(
                    run.current, STOPPED, self._now
                )
                self._out.log(EntryKind.TASK_LEFT, run, STOPPED.reason)
                self._put_back(run)
            elif (
                at_once and run.state is TaskState.LANDED and run.task.id in self.scheduler.running
            ):
                # Its commit was cut short, so the next run makes that, and then writes the plan.
                run.attempt = run.ended[run.current.folder] = replace(run.current, ended=self._now)
                self.scheduler.finished(run.task.id, completed=False)
                self._out.log(EntryKind.TASK_LEFT, run, STOPPED.reason)

    def _answered(self, command: Request, event: StepEnded | PlanSynced | SaveFailed) -> None:
        if isinstance(event, SaveFailed):
            self._halt(event.error)
            halted = StepEnded(event.ticket, Outcome(Result.HALTED, event.error))
            event = PlanSynced(event.ticket) if isinstance(command, SyncPlan) else halted
            self.plan.read_again()
        if isinstance(command, SyncPlan) and isinstance(event, PlanSynced):
            self._plan_synced(command, event)
        elif isinstance(command, VerifyTree) and isinstance(event, StepEnded):
            self._gate.ended(command.moment, event.outcome)
            self._gate.timed(self._now)
            if event.outcome.result is Result.HALTED:
                self._halt(event.outcome.reason)
        elif isinstance(command, CheckTree):
            self._rechecks.busy = False
            self.plan.read_again()
        elif isinstance(command, RunStep) and isinstance(event, StepEnded):
            self._step_ended(command, event)

    def _step_ended(self, command: RunStep, event: StepEnded) -> None:
        run, outcome = self.tasks[command.attempt.task], event.outcome
        if command.step is Step.DISCARD:
            takeover.discarded(run, command.attempt, self.plan, self._out)
            return
        for attempt in event.attempts:
            own = self.tasks[attempt.task]
            self._spent += _cost(attempt) - _cost(own.current)
            # A landing only merges the work, and those behind it were checked on that merge.
            if attempt.work.changes != own.current.work.changes and command.step is not Step.LAND:
                self._landings.rewritten(own)
            own.attempt = attempt
        if outcome.gate_passed:
            self._gate.timed(self._now)
            self._gate.passed()
            self._release(Result.RED)
        elif outcome.result is Result.RED:
            outcome = self._red(outcome)
        if command.step is Step.WORK and not run.task.run_command:
            outcome = self._worked(run, outcome)
        if command.step is Step.SAVE_DIFF:
            self._ended(run, outcome if outcome.result is Result.HALTED else run.ending)
        elif command.step is Step.COMMIT:
            self._committing = False
            self._complete(run)
        elif command.step in (Step.VERIFY, Step.LAND):
            self._landings.batch_ended(command, outcome)
        elif command.step is Step.CHECK and not run.base_lost:
            self._landings.checked(run, outcome, self._now)
        else:
            self._finished_work(run, outcome)

    def _red(self, outcome: Outcome) -> Outcome:
        """Return what it means for a task that the gate fails, and perhaps without it too."""
        if self._gate.is_required and self.policy.in_place:  # there, it cannot be tried without
            return replace(outcome, result=Result.FAILED)
        self._gate.fault = outcome.reason
        if not self._gate.is_required:
            return Outcome(tree=ANY_TREE)
        # The user may have mended it meanwhile.
        return replace(outcome, result=Result.STALE) if outcome.paths else outcome

    def _worked(self, run: TaskRun, outcome: Outcome) -> Outcome:
        """Return what an agent's ending means. In an outage, take back the failures before it."""
        agent, on_fallback = self._assignee(run.task).agent, run.current.on_fallback
        judged, hit = self._agents.judged(agent, on_fallback, run.task.id, outcome)
        if not hit:
            return outcome
        is_agents = outcome.fault is not Fault.SETUP and not on_fallback
        if is_agents and (fallback := self._agents.replace(agent)):
            self._out.warn(f"{fallback} takes over, since {judged.reason}")
        else:
            self._halt(f"{judged.reason}; mend the cause, and run again")
        for other in map(self.tasks.__getitem__, hit):
            other.retries.renew()
            if other.state is TaskState.ENDING and other.ending.fruitless:
                other.ending = judged
            elif other.state is TaskState.FAILED and other.ending.fruitless:
                other.move(TaskState.WAITING)
                self.plan.write(other.task.id, plan_state.undone(other.current))
                self._out.log(EntryKind.TASK_LEFT, other, "reopened, as an outage is not its fault")
        self._must_replan = True
        return judged

    def _release(self, *kept_by: Result) -> None:
        """Let the work that was kept for one of these reasons try again."""
        for run in self.tasks.values():
            if run.state is TaskState.KEPT and run.ending.result in kept_by:
                run.move(TaskState.WAITING)
                self._must_replan = True

    def _finished_work(self, run: TaskRun, outcome: Outcome) -> None:
        """Put sound work into the landing queue, unless it has no place there any more."""
        if outcome.passed:
            run.attempt = replace(run.current, state=AttemptState.WORKED)
        outcome = speculation.overruled(run, outcome)
        if self.stopping or not outcome.passed:
            self.end(run, STOPPED if outcome.passed else outcome)
            return
        self._out.save(run.current)
        # With nothing to wait for it lands at once, and the next agent had better see that.
        if (self.policy.verify or outcome.is_slow) and not self.policy.in_place:
            self.scheduler.rest(run.task.id)
        self._landings.join(run, outcome)

    def _plan_synced(self, command: SyncPlan, event: PlanSynced) -> None:
        plan, fault = self.plan, self.plan.fault
        plan_updates.take_in(command, event, plan, self.tasks, self._out)
        self._must_replan |= plan.view is event.view
        starting, self._starting = self._starting, []
        for run in starting:
            if event.started and not (self.stopping or run.base_lost):
                self._launch(run)
            else:
                self._unstart(run, marked=event.started)
        if event.unwritable and not command.patches:
            self._halt(event.error)
        elif plan.fault and plan.fault != fault:
            self._out.alert(f"nothing new starts until this is mended: {plan.fault}")
        elif fault and not plan.fault:
            self._out.note("the run goes on")
            self._must_replan, self._give_up_at = True, None
            self._release(Result.HELD)
        if event.view:
            for run in self.tasks.values():
                plan_updates.follow(run, plan, self._out)
        if self.leftovers is not None and not event.error:
            self._take_over(self.leftovers)

    def _take_over(self, leftovers: Sequence[Leftover]) -> None:
        self.leftovers, landed = None, []
        for each in leftovers:
            task = self.plan.task(each.attempt.task) or Task(each.attempt.task, "")
            run = self.tasks.setdefault(task.id, TaskRun(task))
            if takeover.take_over(run, each, self.plan, self._out, self._now):
                landed.append(run)
        for run in sorted(landed, key=lambda each: each.current.landed_at):
            self.landed(run, in_turn=True)  # the commits of a batch may build on each other

    # What can happen now

    def _advance(self, *, just_read: bool) -> None:
        plan = self.plan
        self._retrying = [run for run in self._retrying if not self._retry(run)]
        may_land = not (self._to_commit or self._committing)
        self._landings.advance(
            self._now, others_work=bool(self.scheduler.working), may_land=may_land
        )
        # Some hooks stash the plan, so it is neither read nor written during `commit_command`.
        if self._to_commit and not (plan.busy or self._committing):
            run, self._committing = self._to_commit.popleft(), True
            self._out.step(Step.COMMIT, run)
        if plan.busy or self._committing:
            return
        self._start_tasks()
        red = sum(bool(entry.red) for entry in self._landings.queue.entries.values())
        at_work = len(self.scheduler.running) > red
        if not (self._starting or plan.sync_wanted or self._out.awaited or at_work):
            self._finish_if_over(just_read=just_read)
        if self._starting or plan.sync_wanted:
            plan.sync_wanted, plan.syncs_asked = False, plan.syncs_asked + 1
            decisive = any(run.awaited_sync for run in self._retrying) or not at_work
            self._out.sync(plan.unwritten, self._starting, decisive=decisive)

    def _start_tasks(self) -> None:
        plan = self.plan
        if self.stopping or self._halted or plan.fault or self.leftovers is not None:
            return
        if self._gate.is_final:
            return
        if not self._gate.ensure_run("start", self._now) and self.policy.in_place:
            return  # there, the gate needs the tree to itself
        self._rechecks.start_next(plan.view)
        # While nothing else has changed, one write of the plan says what has ended and what starts.
        others = any(patch.status is not Status.COMPLETED for patch in plan.unwritten.values())
        if others or (plan.unwritten and (self._must_replan or plan.view.implies_order)):
            return
        if self._must_replan:
            self.scheduler.replan(self._jobs())
            self._must_replan = False
        if (ids := self.scheduler.take()) and self._over_budget():
            for task_id in ids:
                self.scheduler.finished(task_id, completed=False)
            return
        for task in map(plan.view.selection.graph.__getitem__, ids):
            run = self.tasks.setdefault(task.id, TaskRun(task))
            run.move(TaskState.STARTING)
            self._prepare(run, task)
            self._starting.append(run)

    def _jobs(self) -> list[Job]:
        selection, jobs = self.plan.view.selection, []
        for task in map(selection.graph.__getitem__, selection.selected):
            run = self.tasks.get(task.id)
            if task.id in self.scheduler.running or self._is_wanted(task, run):
                waits_for = self._waits_for(task)
                job = selection.job(task, in_place=self.policy.in_place, waits_for=waits_for)
                apart = run.retries.apart_from if run else ()
                jobs.append(job._replace(claims=job.claims + apart) if apart else job)
        return jobs

    def _waits_for(self, task: Task) -> list[TaskId]:
        """A blocker in the queue may let it start, so the tasks in doubt are always named too."""
        selection = self.plan.view.selection
        blockers = (*selection.waits_for(task), *selection.doubted_blockers.get(task.id, ()))
        return list(dict.fromkeys(blockers))

    def _is_wanted(self, task: Task, run: TaskRun | None) -> bool:
        """Whether a task that is not running should start, once its blockers are done."""
        if task.done or (run and run.state is not TaskState.WAITING):
            return False
        if self.policy.accepting is not None:
            fits = run is not None and run.can_be_accepted(task, self.policy)
            return fits and task.id == self.policy.accepting
        can_start = self._agents.can_start(
            self._doer(task), retry=bool(run and run.retries.failures)
        )
        return can_start and not self.plan.view.selection.held(task)

    def _assignee(self, task: Task) -> Assignee:
        return self.plan.view.assignees.get(task.id, Assignee())

    def _doer(self, task: Task) -> Assignee:
        who = self._assignee(task)
        return who if task.run_command else self._agents.doer(who)

    def _prepare(self, run: TaskRun, task: Task) -> None:
        """Give a task its next attempt: an earlier one that can go on, or else a new one."""
        queued = self._landings.queue.entries
        direct = [queued[each].run for each in self._waits_for(task) if each in queued]
        base = {each for blocker in direct for each in (blocker.task.id, *blocker.base)}
        run.base, run.base_lost = [each for each in queued if each in base], None
        speculation.discard_outdated(run, self.tasks, self._out)
        if not run.resume(task, self.policy):
            takeover.discard(run, self._out)
            tag = f"{self.policy.tag}{next(self._tags):X}"
            footprint = self.plan.view.selection.footprints[task.id]
            run.begin(task, footprint, self._doer(task), self.policy, tag, self._now)
            built_on = tuple((each, self.tasks[each].current.folder) for each in run.base)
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
        ahead = [self.tasks[each] for each in run.base]
        self._out.step(step, run, ahead=ahead, saving=(attempt, *run.unmark()))

    def _unstart(self, run: TaskRun, *, marked: bool) -> None:
        """Put back a task whose attempt never began."""
        attempt = run.current
        if marked:  # The next run must know that the mark is stray, should this one be killed.
            run.attempt = closed(attempt, STOPPED, self._now)
            run.attempt = replace(run.attempt, state=attempt.state) if attempt.job else run.attempt
            run.marked.append(run.attempt)
            self.plan.write(attempt.task, plan_state.undone(attempt))
        elif run.leftover and attempt.is_under_way:
            self._out.save(run.leftover.attempt)
        else:
            self._out.add(Forget(attempt))
        self._free_slot(run, TaskState.WAITING)

    def _retry(self, run: TaskRun) -> bool:
        """Start a retry once it has a slot, or put it back. False if it must wait."""
        plan, task_id = self.plan, run.task.id
        unread = plan.syncs_answered < run.awaited_sync and not self._committing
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
            others = map(self.tasks.__getitem__, self.scheduler.running)
            # What built on the failed work may share its paths, and is being stopped.
            if any(task_id in each.base for each in others) or not self.scheduler.resume(task_id):
                return False
            self._prepare(run, task._replace(shelved=run.task.shelved))
            self._launch(run)
        else:
            self._put_back(run)
        return True

    def offer(self, run: TaskRun) -> None:
        self.scheduler.offer(run.task.id)

    def can_be_mended(self, group: Sequence[TaskId]) -> bool:
        return speculation.has_hope(group, self.plan.view.selection, self.tasks)

    def _built_on(self, run: TaskRun) -> list[TaskRun]:
        running = self.scheduler.running if run.task.id in self.scheduler.offered else ()
        return [each for each in map(self.tasks.__getitem__, running) if run.task.id in each.base]

    def landed(self, run: TaskRun, *, in_turn: bool = False) -> None:
        run.move(TaskState.LANDED)
        self._out.save(run.current)
        for dependent in self._built_on(run):
            dependent.base.remove(run.task.id)
        known = run.task.id in self.scheduler.running or self.plan.task(run.task.id)
        if not (self.policy.commit and known):
            self._complete(run)
        elif self.policy.commit_at_root or in_turn:
            self._to_commit.append(run)
        else:
            self._out.step(Step.COMMIT, run)

    def _complete(self, run: TaskRun) -> None:
        task_id = run.task.id
        run.attempt = attempt = replace(run.current, ended=run.current.ended or self._now)
        self.plan.write(task_id, plan_state.completed(attempt))
        self._must_replan |= bool(self.plan.view.selection.doubts)  # which hold its dependents too
        if task_id in self.scheduler.running:
            run.ended[attempt.folder] = attempt
            self.scheduler.finished(task_id, completed=True)
            found = {"notes": attempt.work.notes, "weakened": attempt.work.weakened}
            self._out.log(EntryKind.TASK_COMPLETED, run, attempt.validation, **found)

    def end(self, run: TaskRun, outcome: Outcome) -> None:
        """End an attempt that will not land. Its diff is saved before anything is decided."""
        if run.state is TaskState.ENDING:
            return  # with the work that it was built on
        run.move(TaskState.ENDING)
        run.ending, dependents = outcome, self._built_on(run)
        self._landings.leave(run.task.id)
        if run.task.id in self.scheduler.offered:
            self.scheduler.withdraw(run.task.id)
            self._must_replan = True
        if not self._at_once:
            self._out.step(Step.SAVE_DIFF, run)
        for dependent in dependents:
            self._lose_base(dependent, speculation.without_base(run, outcome))

    def _lose_base(self, run: TaskRun, outcome: Outcome) -> None:
        """End an attempt whose base has left the queue, as soon as its step allows."""
        if run.base_lost and run.base_lost.result is Result.OUTDATED:
            return
        run.base_lost = outcome
        if run.state is TaskState.QUEUED and run.task.id not in self._out.in_steps():
            self.end(run, outcome)
        elif run.state in _AT_WORK and outcome.result is Result.OUTDATED:
            self._out.add(Cancel(run.current))

    def _ended(self, run: TaskRun, outcome: Outcome) -> None:
        run.base = []
        run.ending, run.attempt = outcome, closed(run.current, outcome, self._now)
        attempt = run.ended[run.attempt.folder] = run.attempt
        run.marked.append(attempt)
        self._out.save(attempt)
        if attempt.is_under_way:
            run.leftover = Leftover(attempt, restorable=True)
        if outcome.result is Result.UNKNOWN_MODEL:
            self._agents.unknown_models[attempt.agent, attempt.model] = outcome.reason
            self._out.warn(f"no more tasks start with this model: {outcome.reason}")
        elif attempt.halted and outcome.result is not Result.OUTAGE:
            self._halt(outcome.reason)
        decision = run.retries.after(attempt, outcome, self.policy.retries)
        if decision is Next.GIVE_UP:
            self.plan.write(attempt.task, plan_state.failed(attempt, len(run.ended)))
            self._free_slot(run, TaskState.FAILED)
            self._out.log(EntryKind.TASK_FAILED, run, attempt.error)
        elif decision is Next.ASK:
            self.plan.write(attempt.task, plan_state.asked(attempt))
            self._free_slot(run, TaskState.ASKING)
            asks = {"question": attempt.question, "fault": attempt.fault}
            self._out.log(EntryKind.TASK_FAILED, run, attempt.error, **asks)
        elif decision is Next.RETRY and outcome.result is Result.FAILED:
            self._out.log(EntryKind.ATTEMPT_FAILED, run, attempt.error)
            run.move(TaskState.STARTING)
            run.awaited_sync = self.plan.read_again()
            self._retrying.append(run)
        elif decision is Next.LEAVE:
            kept = outcome.result in (Result.HELD, Result.RED)
            self._put_back(run, TaskState.KEPT if kept else TaskState.WAITING)
            said = "left for the next run" if attempt.halted and self._halted else attempt.error
            self._out.log(EntryKind.TASK_LEFT, run, run.held or said)
        else:
            when = "later" if outcome.result is Result.OUTDATED else "on the new tree"
            again = f"; redoing it {when}" * (decision is Next.REDO)
            self._out.log(EntryKind.ATTEMPT_FAILED, run, attempt.error + again)
            self._put_back(run)

    def _put_back(self, run: TaskRun, state: TaskState = TaskState.WAITING) -> None:
        self.plan.write(run.task.id, plan_state.undone(run.current))
        self._free_slot(run, state)

    def _free_slot(self, run: TaskRun, state: TaskState) -> None:
        run.move(state)
        run.base = []
        self.scheduler.finished(run.task.id, completed=False)
        self._must_replan |= state is not TaskState.FAILED

    def _finish_if_over(self, *, just_read: bool) -> None:
        """Nothing runs, and nothing can start. End the run, unless that may soon change."""
        if not just_read:
            self.plan.read_again()
            return
        if self._agents.limited and not (self.stopping or self._halted):
            return
        # An editor that is saving leaves the plan empty for a moment.
        if self.plan.fault and not self.stopping:
            self._give_up_at = self._give_up_at or self._now + self.policy.poll_seconds
            if self._now < self._give_up_at:
                return
        if waiting := list(self._landings.queue.entries):
            # A dependent may wait for a task that is only kept out by the red work's own paths.
            if not sum(map(self.scheduler.drop_claims, waiting)):
                self._landings.settle_red()
            self.plan.read_again()
            return
        tried = any(run.ended for run in self.tasks.values())
        is_due = self._gate.fault and tried and not self.stopping
        if is_due and not self._gate.ensure_run("end", self._now):
            return
        problems = [] if self.stopping else [self._halted, self.plan.fault, self._gate.fault]
        problems += self._agents.unknown_models.values()
        if landed := [key for key, run in self.tasks.items() if run.state is TaskState.LANDED]:
            unsaid = f"the plan does not yet say that {listed(landed)} landed"
            problems.append(f"{unsaid}; the next run records it")
        self._finished = True
        self._out.add(Finish([*filter(None, dict.fromkeys(problems))]))

    def _over_budget(self) -> bool:
        """Halt the run if its budget is spent. Return whether it is halted, for whatever reason."""
        budget = self.policy.budget_usd
        if budget is not None and (spent := self._spent) >= budget:
            self._halt(f"${spent:.2f} is spent, and --budget-usd is {budget:g}; raise it to go on")
        return bool(self._halted)

    def _halt(self, reason: str) -> None:
        if not self._halted:
            self._halted = reason
            self._out.alert(f"nothing more starts: {reason}")


def _cost(attempt: Attempt) -> float:
    return attempt.work.usage.cost_usd or 0
