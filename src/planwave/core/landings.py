"""Takes finished work through the landing queue: its checks, the gate, and the landing."""

from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from planwave.core import clearance
from planwave.core.gate import Gate
from planwave.core.landing_queue import Entry, LandingQueue, Place
from planwave.core.log_entries import EntryKind
from planwave.core.messages import RunStep, Step
from planwave.core.outbox import Outbox
from planwave.core.plan_state import PlanState
from planwave.core.states import STOPPED, Outcome, Result, TaskState
from planwave.core.task_run import RED_TESTS, Policy, TaskRun
from planwave.core.values import AttemptState, Fault
from planwave.graph.task import TaskId
from planwave.graph.testfiles import is_test_file
from planwave.graph.text import listed

_ROUNDS = 5
_PATIENCE_SECONDS = 4.0
"""How long judged work waits for the checks ahead of it, since overtaking has both run again."""
_ONE_SLOT_SECONDS = 2.0
"""With `-j 1`, work that lands this soon keeps its slot, so that the next agent sees it."""
_DOUBTFUL = (Result.FAILED, Result.CONFLICT, Result.HELD)
"""The endings that other work in the same tree may have caused."""


class Tasks(Protocol):
    """What the queue needs of the machine."""

    @property
    def stopping(self) -> bool: ...

    def end(self, run: TaskRun, outcome: Outcome) -> None: ...

    def landed(self, run: TaskRun) -> None: ...

    def offer(self, run: TaskRun) -> None:
        """Let its dependents start on top of its work."""

    def can_be_mended(self, group: Sequence[TaskId]) -> bool:
        """Whether these tasks have another dependent that may yet be done."""


class Batch(Struct):
    """Work that passes the gate together, and lands all or not at all."""

    entries: list[Entry]
    awaited_sync: int = 0
    busy: bool = False
    verified: str = ""
    """The tree on top of which it has been verified."""
    rounds: int = 0
    """How often the tree has moved under it."""
    missing_since: float | None = None

    @property
    def live(self) -> list[Entry]:
        """The entries after which it can be split."""
        return [entry for entry in self.entries if not entry.red]


class Landings:
    def __init__(
        self, tasks: Tasks, policy: Policy, plan: PlanState, gate: Gate, out: Outbox
    ) -> None:
        self.queue = LandingQueue(stacks=not policy.in_place)
        self._tasks, self._policy, self._plan = tasks, policy, plan
        self._gate, self._out = gate, out
        self._batch: Batch | None = None
        self._suspects: list[Entry] = []
        """What is left of the smallest batch that has failed."""
        self._narrowed = False
        """Whether the gate has passed on the rest of that batch since."""
        # `commit_command` works in the user's tree, where it could take in a neighbour's work.
        self._one_by_one = policy.in_place or (policy.commit and policy.commit_at_root)
        self._ready: tuple[float, float, int] | None = None
        """When the first and the latest entry of the next batch became ready, and their count."""

    def join(self, run: TaskRun, worked: Outcome, now: float) -> None:
        run.move(TaskState.QUEUED)
        self.queue.entries[run.task.id] = Entry(run, now, worked.is_slow, worked.has_checks)
        if self._policy.speculate:
            self._tasks.offer(run)

    def giving_up_slots(self, working: Collection[TaskId], now: float) -> list[TaskId]:
        """Return those of these tasks that have something to wait for in the queue."""
        if self._policy.in_place:
            return []
        wait = _ONE_SLOT_SECONDS if self._policy.slots == 1 else 0
        queued = filter(None, map(self.queue.entries.get, working))
        return [
            e.id for e in queued if (e.is_slow or self._gate.enabled) and now >= e.joined + wait
        ]

    def leave(self, task_id: TaskId) -> None:
        """Take out work that will not land. What was checked on top of it is checked again."""
        entry = self.queue.entries.pop(task_id, None)
        if self._batch and entry in self._batch.entries:
            self._batch = None
        if entry in self._suspects:
            self._suspects = []

    def rewritten(self, run: TaskRun) -> None:
        if entry := self.queue.entries.get(run.task.id):
            entry.edition += 1

    def advance(self, now: float, *, others_work: bool, may_land: bool) -> None:
        """Start the checks that are due, and take the front of the queue a step further."""
        while self.queue.entries and not self._tasks.stopping:
            self._join_red_tests()
            line, places = self.queue.places()
            if not (self._blame(places) or self._overtake(line, places, now)):
                self._start_checks(line, places, now)
                if may_land and not self._batch:
                    self._batch = self._next_batch(places, now, others_work=others_work)
                if not (self._batch and self._end_unwanted(self._batch, now)):
                    break
        for entry in self.queue.entries.values():
            waits = entry.run.state is TaskState.QUEUED and not entry.announced
            if waits and not (self._batch and entry in self._batch.entries):
                entry.announced = True
                said = "for a dependent to mend the gate" if entry.red else "in the landing queue"
                self._out.phase(entry.run, "queued", f"waits {said}")

    def _join_red_tests(self) -> None:
        """Have tests build on the red tests that share a file with them, to show any conflict."""
        entries, batch = self.queue.entries.values(), self._batch.entries if self._batch else ()
        red = [entry for entry in entries if entry.red]
        for entry in entries if red else ():
            if not (entry.red or entry in batch) and self._has_only_tests(entry):
                sharing = self.queue.red_with(entry.run.current.work.files)
                entry.run.base = self.queue.with_bases([*entry.run.base, *sharing])

    def _has_only_tests(self, entry: Entry) -> bool:
        changes = entry.run.current.work.changes
        return all(is_test_file(change.path, self._policy.tests) for change in changes)

    # Checks

    def _blame(self, places: list[Place]) -> bool:
        """End the first entry whose checks failed with nothing ahead that could be to blame."""
        for place in places:
            if (verdict := place.verdict) and not verdict.passed and not place.ahead:
                others = _other_suspects(place.waiting) * (verdict.fault is Fault.CHECK)
                self._tasks.end(place.entry.run, replace(verdict, reason=verdict.reason + others))
                return True
        return False

    def _overtake(self, line: list[Entry], places: list[Place], now: float) -> bool:
        """Let judged work pass an entry whose first checks, review or hooks take much longer."""
        running = ((at, e) for at, e in enumerate(line) if e.run.state is TaskState.CHECKING)
        slow = [(at, e) for at, e in running if e.is_slow and e.ended is None]
        for place in places if slow else ():
            entry = place.entry
            if place.verdict is None or entry.ended is None:
                continue
            for at, other in slow:
                patience = _PATIENCE_SECONDS * other.has_checks
                patience += (entry.ended - entry.began) * entry.has_checks
                is_free = at < place.ahead and other.id not in entry.run.base
                if is_free and now >= entry.ended + patience:
                    other.overtaken = True
                    return True
        return False

    def _start_checks(self, line: list[Entry], places: list[Place], now: float) -> None:
        entries, batch = self.queue.entries.values(), self._batch.entries if self._batch else ()
        busy = sum(e.is_slow and e.run.state is TaskState.CHECKING for e in entries)
        for place in places:
            entry = place.entry
            is_due = entry.run.state is TaskState.QUEUED and place.verdict is None
            if is_due and entry not in batch and (busy < self._policy.slots or not entry.is_slow):
                busy += entry.is_slow
                entry.checked_on, entry.verdict, entry.announced = place.stack, None, False
                entry.began = now
                entry.run.move(TaskState.CHECKING)
                ahead = [each.run for each in (*line[: place.ahead], *place.waiting)]
                self._out.step(Step.CHECK, entry.run, ahead=ahead, alone=not place.ahead)

    def checked(self, run: TaskRun, outcome: Outcome, now: float) -> None:
        entry = self.queue.entries[run.task.id]
        in_doubt = (
            outcome.result in (*_DOUBTFUL, Result.STALE) and outcome.fault is not Fault.REVIEW
        )
        if self._tasks.stopping:
            self._tasks.end(run, STOPPED if outcome.passed or in_doubt else outcome)
        elif outcome.passed or in_doubt:
            run.move(TaskState.QUEUED)
            entry.verdict, entry.ended = outcome, now
            entry.has_checks = outcome.has_checks or not outcome.passed
            if entry.overtaken:
                self.queue.rejoin(entry)
        else:
            self._tasks.end(run, outcome)

    # Batches

    def _next_batch(self, places: list[Place], now: float, *, others_work: bool) -> Batch | None:
        """Return all the checked work at the front, or the next part of a batch that failed."""
        ready: list[Entry] = []
        for place in places:
            if (verdict := place.verdict) and verdict.passed:
                ready.append(place.entry)
            elif not self._policy.in_place:
                break
        ends = [at for at, entry in enumerate(ready, 1) if not entry.red]
        if not ends:
            self._ready = None
            return None
        if self._needs_gate(ready) and self._gate.is_running:
            return None
        # In a batch, a task that breaks a red gate could hide that an earlier one has mended it.
        one_by_one = self._one_by_one or (self._gate.enabled and not self._gate.is_required)
        if one_by_one or self._suspects:
            size = 1 if one_by_one else max(1, len(self._suspects) // 2)
            return Batch(ready[: ends[:size][-1]])
        more = others_work or len(ready) < len(places)
        if self._needs_gate(ready) and more and now < (until := self._gathering(len(ready), now)):
            self._out.wake(until)
            return None
        self._ready = None
        return Batch(ready[: ends[-1]])

    def _gathering(self, count: int, now: float) -> float:
        """Return until when to wait for more work, as tasks that start together end together."""
        first, latest, before = self._ready or (now, now, count)
        self._ready = first, latest, _ = first, now if count > before else latest, count
        pause = min(self._gate.seconds / 10, 2)
        return min(latest + pause, first + 3 * pause)

    def _needs_gate(self, entries: list[Entry]) -> bool:
        changes = self._policy.in_place or any(e.run.current.work.changes for e in entries)
        return self._gate.enabled and changes

    def _end_unwanted(self, batch: Batch, now: float) -> bool:
        """Once the plan is read again, end an entry that it no longer wants, or else go on."""
        plan = self._plan
        if batch.busy:
            return False
        batch.awaited_sync = batch.awaited_sync or plan.read_again()
        if plan.syncs_answered < batch.awaited_sync:
            return False
        if not (plan.elsewhere or all(plan.task(entry.id) for entry in batch.entries)):
            batch.missing_since = now if batch.missing_since is None else batch.missing_since
            if now < batch.missing_since + clearance.SAVING_SECONDS:
                batch.awaited_sync = plan.syncs_asked + 1
                return False
        for entry in batch.entries:
            if not (outcome := clearance.clearance(entry.run.task, plan)).passed:
                self._tasks.end(entry.run, outcome)
                return True
        self._go_on(batch, now)
        return False

    def _go_on(self, batch: Batch, now: float) -> None:
        batch.awaited_sync, batch.busy = 0, True
        for entry in batch.entries:
            entry.announced = False
        *ahead, last = runs = [entry.run for entry in batch.entries]
        if (self._needs_gate(batch.entries) or batch.rounds) and not batch.verified:
            alone, cleared = len(batch.live) == 1, bool(self._suspects and self._narrowed)
            blame = (alone and not cleared) or not self._gate.is_green
            self._gate.began(now)
            self._out.step(Step.VERIFY, last, ahead=ahead, alone=alone, blame=blame)
            return
        for run in runs:
            work, task = run.current.work, self._plan.task(run.task.id) or run.task
            if task.description != run.task.description and clearance.REWORDED not in work.notes:
                notes = [*work.notes, clearance.REWORDED]
                run.attempt = replace(run.current, work=replace(work, notes=notes))
            run.move(TaskState.LANDING)
        self._out.step(Step.LAND, last, ahead=ahead, tree=batch.verified)

    def batch_ended(self, command: RunStep, outcome: Outcome) -> None:
        """Take in how the step `VERIFY` or `LAND` has ended."""
        batch = self._batch
        assert batch is not None
        batch.busy = False
        if outcome.passed and command.step is Step.LAND:
            self._landed(batch)
            return
        for entry in batch.entries if command.step is Step.LAND else ():
            entry.run.move(TaskState.QUEUED)
        blames = outcome.result in _DOUBTFUL and len(batch.live) > 1
        if self._tasks.stopping:
            known = outcome.result in (Result.FAILED, Result.CONFLICT) and len(batch.entries) == 1
            self._end_all(batch, outcome if known else STOPPED)
        elif outcome.passed:
            batch.verified = outcome.tree
        elif outcome.result is Result.STALE:
            batch.verified, batch.rounds = "", batch.rounds + 1
            if batch.rounds >= _ROUNDS:
                what = "--verify" if self._gate.enabled else "its checks"
                moved = f"{listed(outcome.paths, 3)} kept changing during {what}"
                self._end_all(
                    batch, Outcome(Result.HELD, f"{moved}; have git ignore that, or let it rest")
                )
        elif blames:
            self._split(batch, outcome)
        elif outcome.result in (Result.FAILED, Result.CONFLICT):
            self._failed(batch, outcome)
        else:
            self._end_all(batch, outcome)

    def _landed(self, batch: Batch) -> None:
        self._batch, self._narrowed = None, True
        self._suspects = [entry for entry in self._suspects if entry not in batch.entries]
        for entry in batch.entries:
            self.queue.landed(entry)
            entry.run.attempt = replace(entry.run.current, state=AttemptState.LANDED)
            self._tasks.landed(entry.run)

    def _split(self, batch: Batch, outcome: Outcome) -> None:
        self._batch, self._suspects, self._narrowed = None, batch.live, False
        self._one_by_one |= outcome.result is Result.FAILED and bool(outcome.paths)
        names = listed([entry.id for entry in batch.entries], 10)
        self._out.note(f"{names} cannot land together, so the batch is split: {outcome.reason}")

    def _failed(self, batch: Batch, outcome: Outcome) -> None:
        """Blame the one live entry of a batch, or let it wait for a dependent to mend the gate."""
        *red, last = batch.entries
        may_wait = outcome.fault is Fault.GATE and not self._policy.in_place
        may_wait &= bool(red) or self._has_only_tests(last)
        group = [entry.id for entry in batch.entries]
        if may_wait and (last.red_on is not None or self._tasks.can_be_mended(group)):
            if last.red_on is None:
                said = "is still red" if red else "is red with its tests"
                said = f"the gate {said}, so it waits for the tasks that depend on it"
                self._out.log(EntryKind.NOTE, last.run, said)
            self._batch, self._suspects = None, []
            last.red, last.red_on = outcome, self.queue.landed_stack
            self._tasks.offer(last.run)
            return
        guilty = next((entry for entry in red if entry.id == outcome.task), last)
        if outcome.fault is Fault.GATE:
            outcome = replace(outcome, reason=outcome.reason + _other_suspects(red))
        self._tasks.end(guilty.run, outcome)

    def _end_all(self, batch: Batch, outcome: Outcome) -> None:
        for entry in reversed(batch.entries):
            self._tasks.end(entry.run, outcome)

    def settle_red(self) -> None:
        """Nothing else can happen in this run, so fail the red work or keep it for the next."""
        for group in list(self.queue.red_groups()):
            if group[-1].red_on != self.queue.landed_stack:  # what has landed since may mend it
                group[-1].red = None
                continue
            hope = self._tasks.can_be_mended([entry.id for entry in group])
            for entry in (entry for entry in group if not entry.run.base):
                assert entry.red is not None
                outcome = clearance.clearance(entry.run.task, self._plan)
                if outcome.passed and hope:
                    said = f"{RED_TESTS}; have the tasks that depend on it done"
                    outcome = Outcome(Result.HELD, said)
                elif outcome.passed:
                    said = (
                        f"{entry.red.reason}, and no task that depends on it is left to mend that"
                    )
                    said += _other_suspects([each for each in group if each is not entry])
                    # A retry would have all that was built on it done again.
                    outcome = replace(entry.red, reason=said, is_final=len(group) > 1)
                self._tasks.end(entry.run, outcome)


def _other_suspects(red: Sequence[Entry]) -> str:
    """Nothing tells whose fault a failure on top of red work is, so it names all of that work."""
    names = listed([entry.id for entry in red], 10)
    return f"; the fault may instead be in the waiting work of {names}" if red else ""
