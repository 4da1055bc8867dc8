"""Ends the attempts that will not land, and decides what becomes of their tasks."""

from planwave.core import plan_state, speculation
from planwave.core.gate import Gate
from planwave.core.landings import Landings
from planwave.core.log_entries import EntryKind
from planwave.core.messages import Cancel, Step
from planwave.core.outbox import Outbox
from planwave.core.plan_state import PlanState
from planwave.core.recovery import Leftover
from planwave.core.retries import Next, closed
from planwave.core.starts import Starts
from planwave.core.states import AT_WORK, STOPPED, Outcome, Result, TaskState
from planwave.core.task_run import Policy, TaskRun
from planwave.graph.task import TaskId
from planwave.graph.text import listed


class Endings:
    def __init__(
        self,
        policy: Policy,
        plan: PlanState,
        tasks: dict[TaskId, TaskRun],
        starts: Starts,
        landings: Landings,
        gate: Gate,
        out: Outbox,
    ) -> None:
        self._policy, self._plan, self._tasks = policy, plan, tasks
        self._starts, self._landings, self._gate, self._out = starts, landings, gate, out
        self._scheduler = starts.scheduler
        self._at_once = False
        self._undecided: list[TaskRun] = []
        """Failures on top of work that may yet be thrown out, and would then not count."""

    def end(self, run: TaskRun, outcome: Outcome) -> None:
        """End an attempt that will not land. Its diff is saved before anything is decided."""
        if run.state is TaskState.ENDING:
            return  # with the work that it was built on
        run.move(TaskState.ENDING)
        run.ending, dependents = outcome, self.built_on(run)
        self._landings.leave(run.task.id)
        if run.task.id in self._scheduler.offered:
            self._scheduler.withdraw(run.task.id)
            self._starts.must_replan = True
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
        elif run.state in AT_WORK and outcome.result is Result.OUTDATED:
            self._out.add(Cancel(run.current))

    def diff_saved(self, run: TaskRun, outcome: Outcome) -> None:
        run.ending = outcome
        if not self._decide(run):
            # Its workspace is free, so a kill must not find the attempt still open.
            asked = outcome.result is Result.ASKED
            self._out.save(closed(run.current, outcome if asked else STOPPED, self._starts.now))
            self._out.phase(run, "queued", f"waits to see if {listed(run.base, 5)} will land")
            self._scheduler.rest(run.task.id)
            self._undecided.append(run)

    def decide_waiting(self) -> None:
        """Count the failures whose base has now landed, or has been thrown out."""
        self._undecided = [run for run in self._undecided if not self._decide(run)]

    def hurry(self) -> None:
        """After a second interrupt, save no more diffs and count no more failures."""
        self._at_once = True
        self._undecided.clear()

    def _decide(self, run: TaskRun) -> bool:
        """Count an attempt's ending, unless that must wait for the fate of the work under it."""
        queued = self._landings.queue.entries
        is_open = any(each in queued and not queued[each].red for each in run.base)
        outcome = speculation.as_counted(run, is_open=is_open, stopping=self._starts.stopping)
        if outcome:
            self._ended(run, outcome)
        return outcome is not None

    def _ended(self, run: TaskRun, outcome: Outcome) -> None:
        run.base = []
        run.ending, run.attempt = outcome, closed(run.current, outcome, self._starts.now)
        attempt = run.ended[run.attempt.folder] = run.attempt
        run.marked.append(attempt)
        self._out.save(attempt)
        if attempt.is_under_way:
            run.leftover = Leftover(attempt, restorable=True)
        if outcome.result is Result.UNKNOWN_MODEL:
            self._starts.agents.unknown_models[attempt.agent, attempt.model] = outcome.reason
            self._out.warn(f"no more tasks start with this model: {outcome.reason}")
        elif attempt.halted and outcome.result is not Result.OUTAGE:
            self._starts.halt(outcome.reason)
        decision = run.retries.after(attempt, outcome, self._policy.retries)
        if decision is Next.GIVE_UP:
            self._plan.write(attempt.task, plan_state.failed(attempt, len(run.ended)))
            self._starts.free_slot(run, TaskState.FAILED)
            self._out.log(EntryKind.TASK_FAILED, run, attempt.error)
        elif decision is Next.ASK:
            self._plan.write(attempt.task, plan_state.asked(attempt))
            self._starts.free_slot(run, TaskState.ASKING)
            asks = {"question": attempt.question, "fault": attempt.fault}
            self._out.log(EntryKind.TASK_FAILED, run, attempt.error, **asks)
        elif decision is Next.RETRY and outcome.result is Result.FAILED:
            self._out.log(EntryKind.ATTEMPT_FAILED, run, attempt.error)
            self._starts.want_retry(run)
        elif decision is Next.LEAVE:
            is_red = outcome.result is Result.RED and self._gate.fault
            kept = outcome.result is Result.HELD or is_red
            self._starts.put_back(run, TaskState.KEPT if kept else TaskState.WAITING)
            said = (
                "left for the next run" if attempt.halted and self._starts.halted else attempt.error
            )
            self._out.log(EntryKind.TASK_LEFT, run, run.held or said)
        else:
            when = "later" if outcome.result is Result.OUTDATED else "on the new tree"
            again = f"; redoing it {when}" * (decision is Next.REDO)
            self._out.log(EntryKind.ATTEMPT_FAILED, run, attempt.error + again)
            self._starts.put_back(run)

    def built_on(self, run: TaskRun) -> list[TaskRun]:
        """Return the running tasks whose attempts are on top of this one's queued work."""
        running = self._scheduler.running if run.task.id in self._scheduler.offered else ()
        return [each for each in map(self._tasks.__getitem__, running) if run.task.id in each.base]
