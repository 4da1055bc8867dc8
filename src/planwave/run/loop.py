"""Feeds the state machine one event at a time, and carries out its commands.

Whatever can be slow runs on a thread of its own, which answers with an event.
"""

import queue
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from planwave.attempt.executor import Executor
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptSpec
from planwave.core.log_entries import LogEntry
from planwave.core.machine import RunMachine
from planwave.core.messages import (
    Cancel,
    CheckTree,
    Command,
    Event,
    Finish,
    Forget,
    RunStep,
    Save,
    SaveFailed,
    Step,
    StopAsked,
    SyncPlan,
    Tick,
    VerifyTree,
    WakeAt,
)
from planwave.core.values import AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.history.journal import Journal
from planwave.plans.checks import Checks, Validation
from planwave.plans.preflight import Preflight
from planwave.run.accepting import Acceptance
from planwave.run.leftovers import end_gate_processes
from planwave.run.opening import watch_touches
from planwave.run.phases import session_before
from planwave.run.plan_sync import PlanSync
from planwave.run.preflight import Readiness
from planwave.run.specs import attempt_spec
from planwave.system.processes import PID_FILE, end_leftovers
from planwave.system.threads import Threads

Inbox = queue.SimpleQueue[Event | tuple[Event, Preflight | None] | BaseException]
"""Holds events, the new preflight that may come with one, and the bugs of other threads."""


class Loop:
    def __init__(
        self,
        machine: RunMachine,
        inbox: Inbox,
        ready: Readiness,
        services: Services,
        journal: Journal,
        plan: PlanSync,
        executor: Executor,
        accepting: Acceptance | None,
    ) -> None:
        assert ready.checked is not None
        self._machine, self._inbox, self._ready = machine, inbox, ready
        self._services, self._journal = services, journal
        self._plan, self._executor = plan, executor
        self._waives_checks = accepting is not None and not accepting.check
        self._specs: dict[TaskId, AttemptSpec] = {}
        self._steps: dict[int, RunStep] = {}
        """The steps that are under way, by ticket."""
        self._threads = Threads[Event](inbox.put)
        self._plan_thread = Threads[tuple[Event, Preflight | None]](inbox.put)
        """Apart from the others, as each thread keeps the memory that it needed for the plan."""
        self._wake_at = 0.0
        self._take(ready.checked)

    def run(self, on_tick: Callable[[], None]) -> list[str]:
        """Run to the end, leave no process behind, and return what went wrong with the run."""
        try:
            while True:
                event = self._next_event()
                if isinstance(event, StopAsked) and event.at_once:
                    self._kill_steps()
                elif isinstance(event, Tick):
                    on_tick()
                for command in self._machine.handle(event, time.time()):
                    if isinstance(command, Finish):
                        return command.problems
                    self._perform(command)
        except BaseException:
            self._kill_steps()
            raise

    def _take(self, checked: Preflight) -> None:
        """Write specs from this plan from now on."""
        self._checked = checked
        watch_touches(self._services.project, checked)

    def _next_event(self) -> Event:
        if (wait := self._wake_at - time.monotonic()) <= 0:
            return Tick()
        try:
            arrived = self._inbox.get(timeout=wait)
        except queue.Empty:
            return Tick()
        if isinstance(arrived, BaseException):
            raise arrived
        event, checked = arrived if isinstance(arrived, tuple) else (arrived, None)
        if checked is not None:  # only now, so that specs and decisions rest on the same plan
            self._take(checked)
        return event

    def _perform(self, command: Command) -> None:
        if isinstance(command, LogEntry):
            self._services.log.tell(command)
        elif isinstance(command, WakeAt):
            self._wake_at = time.monotonic() + max(command.time - time.time(), 0.01)
        elif isinstance(command, Save | Forget):
            self._write_journal(command)
        elif isinstance(command, Cancel):
            self._executor.cancel(command.attempt)
        elif isinstance(command, SyncPlan):
            self._plan_thread.start(partial(self._plan.sync, command))
        elif isinstance(command, VerifyTree):
            self._threads.start(partial(self._executor.trials.verify_tree, command))
        elif isinstance(command, CheckTree):
            self._threads.start(partial(self._executor.trials.check_tree, command))
        elif isinstance(command, RunStep):
            if command.is_first:
                self._specs[command.task.id] = self._spec(command)
            self._steps[command.ticket] = command
            self._threads.start(partial(self._step, command))

    def _write_journal(self, command: Save | Forget) -> None:
        then = command.then if isinstance(command, Save) else None
        try:
            if isinstance(command, Forget):
                self._journal.forget(command.attempt)
            for attempt in command.attempts if isinstance(command, Save) else ():
                # The step flushes before its agent starts, and a landing has flushed its own end.
                starts = isinstance(then, RunStep) and then.step is Step.WORK
                landed = attempt.state is AttemptState.LANDED and not attempt.in_place
                self._journal.save(attempt, flush=not (starts or landed))
        except PlanwaveError as error:
            if then is None:  # The next run finds the older record, and settles it.
                self._services.log.warn(str(error))
            else:
                self._inbox.put(SaveFailed(then.ticket, str(error)))
        else:
            if then is not None:
                self._perform(then)

    def _spec(self, command: RunStep) -> AttemptSpec:
        attempt, started = command.attempt, self._plan.started[command.task.id]
        started.clear_report()
        ready, checked, task = self._ready, self._checked, command.task
        session = (
            None
            if ready.settings.fresh_sessions
            else session_before(checked.plan, task, self._machine.tasks)
        )
        spec = attempt_spec(
            ready,
            checked,
            task,
            section=started.section,
            attempt=attempt,
            session=session,
            base=command.ahead,
            red_gate=command.red_gate,
        )
        waived = Checks((), prose=False, level=Validation.REPORTED)
        return replace(spec, checks=waived) if self._waives_checks else spec

    def _step(self, command: RunStep) -> Event:
        event = self._executor.perform(command, self._specs)
        if event.outcome.question:
            event.attempts[-1].asked_about = self._plan.wording(command.task.id, self._checked.plan)
        if command.step is Step.LAND and event.outcome.passed:
            for attempt in command.batch:  # prompts would be most of a long run's memory
                del self._specs[attempt.task]
        del self._steps[command.ticket]
        return event

    def _kill_steps(self) -> None:
        """Kill every step's processes. The journal keeps those attempts open for the next run."""
        layout = self._services.layout
        self._services.stop.request()
        end_gate_processes(layout, [self._machine.policy.run], grace=0)
        for attempt in [attempt for each in list(self._steps.values()) for attempt in each.batch]:
            end_leftovers(attempt.tag, layout.root / attempt.folder / PID_FILE, grace=0)
