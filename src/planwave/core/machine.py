"""The state machine that makes every decision of a run: events go in, and commands come out.

`handle` first takes in what an event says. Then `_advance` asks, whatever the event was, what can
happen now: a landing, a commit, a start, a sync of the plan, or the end of the run.
"""

import math
from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from planwave.core import plan_state, plan_updates, speculation, takeover
from planwave.core.endings import Endings
from planwave.core.gate import Gate
from planwave.core.landings import Landings
from planwave.core.log_entries import EntryKind
from planwave.core.messages import (
    CheckTree,
    Command,
    Event,
    Finish,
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
from planwave.core.plan_state import PlanState, PlanView
from planwave.core.rechecks import Rechecks
from planwave.core.recovery import Leftover
from planwave.core.retries import closed
from planwave.core.starts import Starts
from planwave.core.states import ANY_TREE, AT_WORK, STOPPED, Outcome, Result, TaskState
from planwave.core.task_run import Policy, TaskRun
from planwave.core.values import Attempt, AttemptState
from planwave.graph.scheduler import planned_waves
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed


class RunMachine:
    def __init__(self, policy: Policy, view: PlanView) -> None:
        self.policy = policy
        self.plan = PlanState(view)
        self.tasks: dict[TaskId, TaskRun] = {}
        self._finished = False
        self.leftovers: Sequence[Leftover] | None = ()
        """Earlier runs' attempts, which are set before the first event. None once taken over."""
        self._out = Outbox()
        self._gate = Gate(self._out, enabled=policy.verify)
        self._landings = Landings(self, policy, self.plan, self._gate, self._out)
        self._starts = Starts(policy, self.plan, self.tasks, self._landings.queue, self._out)
        self.scheduler = self._starts.scheduler
        self._endings = Endings(
            policy, self.plan, self.tasks, self._starts, self._landings, self._gate, self._out
        )
        self._rechecks = Rechecks(self._out)
        self._to_commit: deque[TaskRun] = deque()
        self._committing = False
        self._now = 0.0
        self._give_up_at: float | None = None

    @property
    def stopping(self) -> bool:
        return self._starts.stopping

    def planned_waves(self) -> list[list[TaskId]]:
        """Return what it would start with `--schedule waves`, wave by wave, if all went well."""
        return planned_waves(self._starts.jobs(), self.policy.slots)

    def handle(self, event: Event, now: float) -> list[Command]:
        """Take in one event, and return the commands to perform, in order."""
        self._now = self._starts.now = now
        self._out.commands = []
        if self._finished:
            return []
        if isinstance(event, Tick):
            self._tick()
        elif isinstance(event, StopAsked):
            self._stop(at_once=event.at_once)
        elif isinstance(event, RateLimited):
            self._starts.agents.limited[event.agent], self._starts.must_replan = event.until, True
        elif (command := self._out.awaited.pop(event.ticket, None)) is None:
            return []  # a late or repeated answer
        else:
            self._answered(command, event)
        self._advance(just_read=isinstance(event, PlanSynced))
        return self._out.commands

    # What the events say

    def _tick(self) -> None:
        self._starts.must_replan |= self._starts.agents.expire(self._now)
        self.plan.read_again()
        self._out.wake_at = math.inf
        self._out.wake(self._now + self.policy.poll_seconds)

    def _stop(self, *, at_once: bool) -> None:
        """Steps end by themselves when the run stops. This ends the attempts that are in none."""
        self._starts.stopping = True
        if at_once:
            self._out.awaited = {
                k: v for k, v in self._out.awaited.items() if isinstance(v, SyncPlan)
            }
            self._committing = False
            self._to_commit.clear()
            self._endings.hurry()
        busy = self._out.in_steps()
        for run in self.tasks.values():
            if run.state in AT_WORK and run.task.id not in busy:
                self.end(run, STOPPED)
        for run in self.tasks.values():
            if at_once and run.state is TaskState.ENDING:
                # The journal keeps it open, since only the next run can tell how far it got.
                run.attempt = run.ended[run.current.folder] = closed(
                    run.current, STOPPED, self._now
                )
                self._out.log(EntryKind.TASK_LEFT, run, STOPPED.reason)
                self._starts.put_back(run)
            elif (
                at_once and run.state is TaskState.LANDED and run.task.id in self.scheduler.running
            ):
                # Its commit was cut short, so the next run makes that, and then writes the plan.
                run.attempt = run.ended[run.current.folder] = replace(run.current, ended=self._now)
                self.scheduler.finished(run.task.id, completed=False)
                self._out.log(EntryKind.TASK_LEFT, run, STOPPED.reason)

    def _answered(self, command: Request, event: StepEnded | PlanSynced | SaveFailed) -> None:
        if isinstance(event, SaveFailed):
            self._starts.halt(event.error)
            halted = StepEnded(event.ticket, Outcome(Result.HALTED, event.error))
            event = PlanSynced(event.ticket) if isinstance(command, SyncPlan) else halted
            self.plan.read_again()
        if isinstance(command, SyncPlan) and isinstance(event, PlanSynced):
            self._plan_synced(command, event)
        elif isinstance(command, VerifyTree) and isinstance(event, StepEnded):
            self._gate.ended(command.moment, event.outcome)
            self._gate.timed(self._now)
            if event.outcome.result is Result.HALTED:
                self._starts.halt(event.outcome.reason)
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
            self._starts.spent += _cost(attempt) - _cost(own.current)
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
        # A step that returns no attempt never began, and so says nothing of the agent.
        if command.step is Step.WORK and event.attempts and not run.task.run_command:
            outcome = self._starts.judged(run, outcome)
        if command.step is Step.SAVE_DIFF:
            self._endings.diff_saved(
                run, outcome if outcome.result is Result.HALTED else run.ending
            )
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

    def _release(self, *kept_by: Result) -> None:
        """Let the work that was kept for one of these reasons try again."""
        for run in self.tasks.values():
            if run.state is TaskState.KEPT and run.ending.result in kept_by:
                run.move(TaskState.WAITING)
                self._starts.must_replan = True

    def _finished_work(self, run: TaskRun, outcome: Outcome) -> None:
        """Put sound work into the landing queue, unless it has no place there any more."""
        if outcome.passed:
            run.attempt = replace(run.current, state=AttemptState.WORKED)
        outcome = speculation.overruled(run, outcome)
        if self.stopping or not outcome.passed:
            self.end(run, STOPPED if outcome.passed else outcome)
            return
        self._out.save(run.current)
        self._landings.join(run, outcome, self._now)

    def _plan_synced(self, command: SyncPlan, event: PlanSynced) -> None:
        plan, fault = self.plan, self.plan.fault
        plan_updates.take_in(command, event, plan, self.tasks, self._out)
        self._starts.must_replan |= plan.view is event.view
        self._starts.marked(started=event.started)
        if event.unwritable and not command.patches:
            self._starts.halt(event.error)
        elif plan.fault and plan.fault != fault:
            self._out.alert(f"nothing new starts until this is mended: {plan.fault}")
        elif fault and not plan.fault:
            self._out.note("the run goes on")
            self._starts.must_replan, self._give_up_at = True, None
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
        self._starts.start_retries(plan_is_frozen=self._committing)
        for task_id in self._landings.giving_up_slots(self.scheduler.working, self._now):
            self.scheduler.rest(task_id)
        may_land = not (self._to_commit or self._committing)
        self._landings.advance(
            self._now, others_work=bool(self.scheduler.working), may_land=may_land
        )
        self._endings.decide_waiting()
        # Some hooks stash the plan, so it is neither read nor written during `commit_command`.
        if self._to_commit and not (plan.busy or self._committing):
            run, self._committing = self._to_commit.popleft(), True
            self._out.step(Step.COMMIT, run)
        if plan.busy or self._committing:
            return
        self._start_tasks()
        red = sum(bool(entry.red) for entry in self._landings.queue.entries.values())
        at_work = len(self.scheduler.running) > red
        if not (self._starts.starting or plan.sync_wanted or self._out.awaited or at_work):
            self._finish_if_over(just_read=just_read)
        if self._starts.starting or plan.sync_wanted:
            plan.sync_wanted, plan.syncs_asked = False, plan.syncs_asked + 1
            decisive = any(run.awaited_sync for run in self._starts.retrying) or not at_work
            self._out.sync(plan.unwritten, self._starts.starting, decisive=decisive)

    def _start_tasks(self) -> None:
        plan = self.plan
        if self.stopping or self._starts.halted or plan.fault or self.leftovers is not None:
            return
        if self._gate.is_final:
            return
        if not self._gate.ensure_run("start", self._now) and self.policy.in_place:
            return  # there, the gate needs the tree to itself
        self._rechecks.start_next(plan.view)
        self._starts.take()

    def offer(self, run: TaskRun) -> None:
        self.scheduler.offer(run.task.id)

    def can_be_mended(self, group: Sequence[TaskId]) -> bool:
        return speculation.has_hope(group, self.plan.view.selection, self.tasks)

    def landed(self, run: TaskRun, *, in_turn: bool = False) -> None:
        run.move(TaskState.LANDED)
        self._out.save(run.current)
        for dependent in self._endings.built_on(run):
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
        # A task in doubt holds its dependents too.
        self._starts.must_replan |= bool(self.plan.view.selection.doubts)
        if task_id in self.scheduler.running:
            run.ended[attempt.folder] = attempt
            self.scheduler.finished(task_id, completed=True)
            found = {"notes": attempt.work.notes, "weakened": attempt.work.weakened}
            self._out.log(EntryKind.TASK_COMPLETED, run, attempt.validation, **found)

    def end(self, run: TaskRun, outcome: Outcome) -> None:
        self._endings.end(run, outcome)

    def _finish_if_over(self, *, just_read: bool) -> None:
        """Nothing runs, and nothing can start. End the run, unless that may soon change."""
        if not just_read:
            self.plan.read_again()
            return
        if self._starts.agents.limited and not (self.stopping or self._starts.halted):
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
        problems = [] if self.stopping else [self._starts.halted, self.plan.fault, self._gate.fault]
        problems += self._starts.agents.unknown_models.values()
        if landed := [key for key, run in self.tasks.items() if run.state is TaskState.LANDED]:
            unsaid = f"the plan does not yet say that {listed(landed)} landed"
            problems.append(f"{unsaid}; the next run records it")
        self._finished = True
        self._out.add(Finish([*filter(None, dict.fromkeys(problems))]))


def _cost(attempt: Attempt) -> float:
    return attempt.work.usage.cost_usd or 0
