"""Drives the real state machine through a made-up world, and checks the promises as it goes.

One seed decides the plan, the settings, every result and every fault, so a failure replays exactly:
`PLANWAVE_TEST_SEED=N pytest tests/simulation` prints its trace.
"""

import random
from collections import Counter
from functools import partial

from msgspec.structs import replace

from planwave.core import messages as m
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.machine import RunMachine
from planwave.core.plan_state import Assignee
from planwave.core.recovery import Leftover
from planwave.core.states import ANY_TREE, STOPPED, Outcome, Result
from planwave.core.task_run import Policy
from planwave.core.values import OPEN, AttemptState, Change, Entry, Fault, Usage
from planwave.graph.scheduler import Schedule
from planwave.graph.task import Status, Task

from support.fake_plan import FakePlan
from support.promises import Promises

MAX_EVENTS = 20_000
ACTS = (
    *("add", "rewrite", "tick", "reopen", "remove", "break", "switch", "save", "spoil", "revert"),
    *("answer", "answer", "cut the network", "block"),
)


class KilledError(Exception):
    pass


class Simulation:
    """Runs one plan again and again, with faults, until the faults stop and it is complete."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.trace = []
        self.plan = FakePlan(implies_order=dice.random() < 0.2, keeps_work=dice.random() < 0.5)
        for _ in range(dice.randint(1, 7)):
            self._add_task()
        self._settings = Policy(
            dice.randint(1, 3),
            dice.choice(list(Schedule)),
            retries=dice.randint(0, 2),
            in_place=dice.random() < 0.2,
            verify=dice.random() < 0.5,
            commit=dice.random() < 0.3,
            commit_at_root=dice.random() < 0.5,
            speculate=dice.random() < 0.4,
            on_workers=dice.random() < 0.2,
            fallback=Assignee("other", keeps_work=self.plan.keeps_work)
            if dice.random() < 0.3
            else None,
            poll_seconds=2,
        )
        self.journal = {}
        """Attempts by folder, oldest first."""
        self.tree = 0
        """Goes up with each change to the user's tree."""
        self.bad = set()
        """The pieces of work, by folder, with which every check and the gate fail."""
        self.tests_first = set()
        """The pieces of work with which the gate fails, unless a dependent's is there too."""
        self.edits = {}
        """For each task, the attempt in place whose edits are in the user's tree, unlanded."""
        self.feedback = set()
        """The pieces of work that the user has asked to have changed."""
        self.cancelled = set()
        self.red = dice.random() < 0.1
        """Whether the gate fails on the user's tree itself."""
        self.offline = dice.random() < 0.1
        """Whether every agent but the fallback breaks off with the same error."""
        self.now = 0.0
        self.faults_left = dice.randint(0, 25)
        self.promises = Promises(self)
        self.seen = Counter()
        """What has happened, so that a test can tell that the simulation reaches every corner."""

    def play(self):
        for run in range(1, 100):
            calm = not self.faults_left
            if calm:
                self.plan.mend()
                self.red = self.offline = False
                self.bad, self.tests_first = set(), set()
                self.plan.answers_at_once = True
                self.plan.doubts.clear()
            self.policy = self._next_policy(run)
            try:
                problems = self._run(self.policy)
            except KilledError:
                self._log("killed")
                continue
            if calm:
                return self.promises.at_the_end(problems)
            self.faults_left = max(0, self.faults_left - 1)
        raise AssertionError("the faults never stop")

    def _next_policy(self, run):
        """Now and then a run has a budget, or differs from the others in `--in-place`."""
        budget = self.dice.randint(1, 4) if self._fault(0.1) else None
        policy = replace(self._settings, run=run, budget_usd=budget)
        if policy.in_place == self._fault(0.05):
            return replace(policy, in_place=False)
        slots = 1 if policy.verify else policy.slots
        return replace(policy, in_place=True, slots=slots, speculate=False, on_workers=False)

    def _run(self, policy):
        self.machine = machine = RunMachine(policy, self.plan.open())
        machine.leftovers = self._leftovers()
        self.promises.begin_run(policy)
        self.cancelled.clear()
        self.pending, self.wake_at, self.stopping, answered = [], self.now, False, []
        for _ in range(MAX_EVENTS):
            event = self._next_event(answered)
            self._log(type(event).__name__, event)
            answered += [event] * hasattr(event, "ticket")
            for command in machine.handle(event, self.now):
                if isinstance(command, m.Finish):
                    self.promises.run_finished(machine)
                    return command.problems
                self._perform(command)
            self.promises.after_event()
        raise AssertionError("the run does not end")

    def _leftovers(self):
        latest = {each.task: each.folder for each in self.journal.values()}
        found = []
        for attempt in self.journal.values():
            is_latest = latest[attempt.task] == attempt.folder
            if attempt.state is AttemptState.RUNNING and not attempt.job:
                self.promises.diff_kept(attempt)
            wanted = attempt.state in OPEN or attempt.marked or is_latest
            if attempt.is_under_way and self._fault(0.1):
                self.feedback.add(attempt.folder)
            if wanted and attempt.state is not AttemptState.COMPLETED:
                facts = True, self.promises.has_landed(attempt), is_latest
                found.append(Leftover(attempt, *facts, (), attempt.folder in self.feedback))
        return found

    def _next_event(self, answered):
        dice = self.dice
        self.now += dice.random() / 4
        if self._fault(0.04):
            self._user_acts()
        if self._fault(0.004) or (self.stopping and self._fault(0.05)):
            at_once, self.stopping = self.stopping, True
            if at_once:
                self.promises.committing, self.faults_left = False, 0  # so that no kill ends a hang
                self.pending = [each for each in self.pending if each.func != self._step]
            return m.StopAsked(at_once)
        if self._fault(0.005):
            return m.RateLimited(dice.choice(["", "other"]), self.now + dice.uniform(0, 5))
        if answered and self._fault(0.01):
            self._log("repeated")
            return dice.choice(answered)
        if not self.pending or self.now >= self.wake_at:
            self.now = max(self.now, self.wake_at)
            return m.Tick()
        # The gate is slow, so that work gathers behind it.
        speeds = [1 if _is_gate(each.args[0]) else 8 for each in self.pending]
        event = self.pending.pop(dice.choices(range(len(speeds)), speeds)[0])()
        self._may_be_killed()
        return event

    def _perform(self, command):
        self._may_be_killed()
        self._log(str(getattr(command, "step", type(command).__name__)), command)
        if isinstance(command, m.WakeAt):
            self.wake_at = command.time
        elif isinstance(command, m.Forget):
            self.journal.pop(command.attempt.folder, None)
        elif isinstance(command, m.Cancel):
            self.cancelled.add(command.attempt.folder)
        elif isinstance(command, m.Save):
            if command.then and self._fault(0.01):
                self.pending.append(partial(m.SaveFailed, command.then.ticket, "disk full"))
                return
            self.journal.update({each.folder: each for each in command.attempts})
            if command.then:
                self._perform(command.then)
        elif isinstance(command, m.SyncPlan):
            self.pending.append(partial(self._sync, command))
        elif isinstance(command, m.VerifyTree | m.CheckTree):
            self.promises.trial_begins(command)
            self.pending.append(partial(self._step, command))
        elif isinstance(command, m.RunStep):
            self.promises.step_begins(command)
            self.pending.append(partial(self._step, command))
        elif isinstance(command, LogEntry):
            self.promises.logged(command)
            self.seen[command.kind] += command.kind is not EntryKind.NOTE

    def _sync(self, command):
        self.promises.before_sync(command)
        event = self.plan.sync(command, fails=self._fault(0.02))
        self.promises.after_sync(command, event)
        return event

    def _step(self, command):
        if isinstance(command, m.VerifyTree):
            red = self.red or self._fault(0.1)
            red |= self._is_broken(self.edits.values())
            self.promises.gate_ends(passed=not red)
            outcome = Outcome(Result.FAILED, "red", mendable=True) if red else Outcome()
            return m.StepEnded(command.ticket, STOPPED if self.stopping else outcome)
        if isinstance(command, m.CheckTree):
            if self.dice.random() < 0.5:
                self.plan.clear_doubt(command.task.id)
            return m.StepEnded(command.ticket, Outcome())
        attempt, step = command.attempt, command.step
        if step is m.Step.WORK:
            attempt = self._work(attempt)
        outcome = self._outcome(command, attempt)
        self.promises.step_ends(command, attempt, outcome)
        if outcome.passed and step is m.Step.LAND:
            for each in command.batch:
                self.journal[each.folder] = replace(each, state=AttemptState.LANDED)
                self.edits.pop(each.task, None)
            self.tree += 1
            self.seen["work lands in place"] += attempt.in_place
            self.seen["a batch lands"] += bool(command.ahead)
        self.seen[outcome.result] += 1
        return m.StepEnded(command.ticket, outcome, (*command.batch[:-1], attempt))

    def _work(self, attempt):
        path = "/".join([*attempt.touches, attempt.task])
        if self._fault(0.1):
            self.bad.add(attempt.folder)
        elif self.policy.verify and self._fault(0.25):
            self.tests_first.add(attempt.folder)
            path += ".test.ts"
        change = Change(path, None, Entry("100644", attempt.folder))
        work = replace(attempt.work, changes=[change], usage=Usage(cost_usd=1), started=True)
        attempt = replace(attempt, work=work, job="job" * self.policy.on_workers)
        self.journal[attempt.folder] = attempt
        if attempt.in_place:
            self.edits[attempt.task], self.tree = attempt, self.tree + 1
        if attempt.task in self.plan.tasks and self._fault(0.1):
            self._log("the agent marks its task completed")
            self.plan.edit(attempt.task, status=Status.COMPLETED)
        return attempt

    def _outcome(self, command, attempt):
        step = command.step
        if step in (m.Step.SAVE_DIFF, m.Step.DISCARD, m.Step.COMMIT):
            return Outcome()
        if (self.stopping or attempt.folder in self.cancelled) and self.dice.random() < 0.8:
            return STOPPED
        checks = self.has_checks(attempt)
        passed = Outcome(tree=ANY_TREE, is_slow=checks, has_checks=checks)
        if step is m.Step.RESUME:
            return passed
        moved = command.tree not in ("", ANY_TREE, str(self.tree))
        if step is m.Step.LAND and (moved or self.promises.checks_are_stale(command)):
            return Outcome(Result.STALE, paths=("mine",))
        gated = step is m.Step.VERIFY and self.policy.verify
        there = [e for e in (*command.ahead, attempt) if not self.promises.has_landed(e)]
        if gated and attempt.in_place and (self.red or self._is_broken(self.edits.values())):
            result = Result.RED if command.blame else Result.FAILED
            return Outcome(result, "red in place", mendable=True, fault=Fault.GATE)
        if gated and self.red:
            return Outcome(Result.RED, "red", mendable=True, paths=("mine",) * self._fault(0.2))
        if gated and self._is_broken(there):
            failed = {"mendable": True, "fault": Fault.GATE, "gate_passed": command.blame}
            return Outcome(Result.FAILED, "broken", **failed)
        if step is m.Step.CHECK and checks and any(each.folder in self.bad for each in there):
            return Outcome(Result.FAILED, "broken", mendable=True, fault=Fault.CHECK)
        if step is m.Step.LAND and self.plan.elsewhere:
            return Outcome(Result.HELD, "switched")
        if step is m.Step.WORK and self.offline and not attempt.on_fallback:
            return Outcome(Result.FAILED, "no network", fruitless=True)
        if step is m.Step.WORK and self._fault(0.06):
            return Outcome(Result.ASKED, "asks", fault=Fault.QUESTION, question="which?")
        if not self._fault(0.15):
            tree = ANY_TREE if attempt.in_place else str(self.tree)
            return Outcome(tree=tree, gate_passed=True) if gated else passed
        on_worker = [Result.DETACHED] * bool(attempt.job)
        bad = {
            m.Step.WORK: [
                Result.FAILED,
                Result.FAILED,
                Result.HALTED,
                Result.UNKNOWN_MODEL,
                *on_worker,
            ],
            m.Step.CHECK: [Result.FAILED, Result.CONFLICT, Result.HALTED],
            m.Step.VERIFY: [Result.FAILED, Result.CONFLICT],
            m.Step.LAND: [Result.CONFLICT, Result.HELD, Result.STALE],
        }
        result = self.dice.choice(bad[step])
        guilty = gated and result is Result.FAILED
        return Outcome(result, "bad", mendable=step is not m.Step.WORK, gate_passed=guilty)

    def has_checks(self, attempt):
        return int(attempt.task[1:]) % 2 == 0

    def _is_broken(self, there):
        """Whether the gate fails on this work. A dependent's work mends tests that came first."""
        red = [each.task for each in there if each.folder in self.tests_first]
        mending = [each for each in there if each.folder not in self.tests_first]
        bases = (self.machine.tasks[each.task].base for each in mending if not each.in_place)
        mended = {task for base in bases for task in base}
        return any(each.folder in self.bad for each in there) or not mended.issuperset(red)

    def _user_acts(self):
        plan, dice = self.plan, self.dice
        task = dice.choice(list(plan.tasks.values()))
        act = dice.choice(ACTS)
        self._log(f"the user does: {act}", task.id)
        if act == "add":
            self._add_task()
        elif act == "rewrite" and not task.done:
            plan.edit(task.id, subject=f"{task.subject}!", log="")
            self.promises.may_be_done_again(task.id)
        elif act == "tick" and not self.promises.is_in_use(task.id):
            plan.edit(task.id, status=Status.COMPLETED, failed=False)
            self.promises.ticked_by_user.add(task.id)
        elif act == "reopen" and (task.done or task.failed):
            plan.edit(task.id, status=Status.PENDING, failed=False)
            self.promises.may_be_done_again(task.id)
        elif act == "remove" and len(plan.tasks) > 1:
            for other in plan.tasks.values():
                if task.id in other.depends_on and not other.done:
                    self.promises.may_be_tried_again(other.id)
            plan.remove(task.id)
        elif act == "block" and not task.done:
            blocker = plan.next_id()
            plan.add(Task(blocker, blocker, blocker, touches=(dice.choice("abcd"),)))
            plan.edit(task.id, depends_on=[*task.depends_on, blocker])
            self.promises.may_be_tried_again(task.id)
        elif act == "answer" and (asking := next(filter(plan.asks, plan.tasks), None)):
            plan.answer(asking)
            self.promises.may_be_tried_again(asking)
        elif act == "cut the network":
            self.offline = not self.offline
        elif act == "break":
            plan.toggle_broken()
        elif act == "switch":
            plan.elsewhere = not plan.elsewhere
        elif act == "save":
            self._user_edits()
            self.promises.user_edits_the_work()
        elif act == "spoil":
            self._user_edits()
            self.red = not self.red
        elif act == "revert" and task.done and not self.promises.is_in_use(task.id):
            self._user_edits()
            plan.add_doubt(task.id, to_check=dice.random() < 0.5)

    def _user_edits(self):
        """In place, no landing can tell the user's edits from an agent's."""
        self.tree += not self.policy.in_place

    def _add_task(self):
        known = list(self.plan.tasks)
        blockers = self.dice.sample(known, min(len(known), self.dice.randint(0, 2)))
        task_id = self.plan.next_id()
        touches = (self.dice.choice("abcd"),) if self.dice.random() < 0.9 else None
        self.plan.add(Task(task_id, task_id, task_id, depends_on=blockers, touches=touches))

    def _may_be_killed(self):
        if self._fault(0.006):
            raise KilledError

    def _fault(self, chance):
        happens = self.faults_left > 0 and self.dice.random() < chance
        self.faults_left -= happens
        return happens

    def _log(self, what, detail=None):
        self.seen[what] += 1
        self.trace.append((round(self.now, 3), what, detail))


def _is_gate(command):
    return isinstance(command, m.VerifyTree) or getattr(command, "step", "") is m.Step.VERIFY


def failure_of(seed):
    """What went wrong with this seed, with the end of its trace; or ""."""
    simulation = Simulation(seed)
    try:
        simulation.play()
    except AssertionError as error:
        lines = [f"{now:8} {what} {_brief(detail)}" for now, what, detail in simulation.trace[-60:]]
        return "\n".join([*lines, f"{simulation.policy}", f"seed {seed}: {error}"])
    return ""


def _brief(detail):
    if isinstance(detail, m.RunStep):
        return f"#{detail.ticket} {detail.attempt.folder} on {[e.task for e in detail.ahead]}"
    if isinstance(detail, m.Save):
        return [(each.folder, each.state.value, each.marked) for each in detail.attempts]
    if isinstance(detail, m.SyncPlan):
        return (
            f"#{detail.ticket}",
            {k: p.status.value for k, p in detail.patches.items()},
            detail.starts,
        )
    if isinstance(detail, m.PlanSynced):
        return f"#{detail.ticket} new={bool(detail.view)} started={detail.started} {detail.error}"
    if isinstance(detail, m.StepEnded):
        return f"#{detail.ticket} {detail.outcome.result.name}"
    return detail.message if isinstance(detail, LogEntry) else detail or ""
