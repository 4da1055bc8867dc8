"""What must hold at every moment of a simulation. It knows only what the world could see."""

import re
from collections import Counter
from itertools import takewhile

from planwave.core.log_entries import EntryKind
from planwave.core.messages import Step, VerifyTree
from planwave.core.states import Result
from planwave.core.status import Stage, standings
from planwave.core.tally import Tally
from planwave.core.values import LANDED, OPEN, AttemptState, Fault, fingerprint
from planwave.graph.task import Status

_ENDINGS = (
    EntryKind.ATTEMPT_FAILED,
    EntryKind.TASK_FAILED,
    EntryKind.TASK_LEFT,
    EntryKind.TASK_COMPLETED,
)
_COUNTED = ("bad", "broken", "no network", "red in place")
"""The failures that use a retry."""
_PROGRESS = {"status", "failed", "shelved", "log_entry", "files"}


class Promises:
    """A piece of work goes by the folder of the attempt that made it."""

    def __init__(self, world):
        self.world = world
        self.ticked_by_user = set()
        self._made, self._kept, self._landed = set(), set(), []
        self._checked, self._verified = {}, {}
        """For each piece of work, what was under it at its checks, and at the gate."""
        self._done = {}
        """For each task, the attempt that landed since it was last reopened or rewritten."""
        self._ever_landed, self._ever_red = set(), set()
        self._asking = set()
        """The tasks whose question is on record, and that nobody has answered or edited."""

    def begin_run(self, policy):
        self._policy, self.gate_has_passed, self.committing = policy, False, False
        self._active, self._failures, self._spent = {}, Counter(), 0
        self._working, self._checking, self._to_blame = {}, set(), {}
        self._gating, self._red, self._base = False, set(), {}
        self._tree_is_gated = False
        self._tally = Tally(selected=set(self.world.plan.tasks))
        self._offline = {}
        """The tasks in a row that have met the outage."""
        self._cleared = {}
        """For each task, its fingerprint in the plan at the last sync."""

    def has_landed(self, attempt):
        return attempt.folder in self._landed

    def checks_are_stale(self, command):
        stale = (self._checked.get(each.folder, ()) is None for each in command.batch)
        return any(stale) and not self._policy.in_place

    def user_edits_the_work(self):
        """As when the user saves a file that is being checked, which only the landing can see."""
        self._checked = dict.fromkeys(self._checked)

    def _under(self, ahead):
        return [*self._landed, *(each.folder for each in ahead if not self.has_landed(each))]

    def diff_kept(self, attempt):
        self._kept.add(attempt.folder)

    def is_in_use(self, task_id):
        """A tick on such a task is only a report."""
        attempts = self.world.journal.values()
        if task_id in self.world.machine.plan.unwritten:
            return True
        return any(a.task == task_id and (a.marked or a.state in OPEN) for a in attempts)

    def may_be_tried_again(self, task_id):
        self._failures.pop(task_id, None)
        self._asking.discard(task_id)

    def may_be_done_again(self, task_id):
        self.may_be_tried_again(task_id)
        self._done.pop(task_id, None)
        self.ticked_by_user.discard(task_id)

    def trial_begins(self, command):
        if isinstance(command, VerifyTree):
            self._tree_is_gated = True
            assert not (self._policy.in_place and self._active), "the gate shares the tree"

    def gate_ends(self, *, passed):
        self._tree_is_gated = False
        self.gate_has_passed |= passed

    def _begins_in_place(self, command):
        assert not command.ahead, "work in place is put on top of other work"
        if not command.is_first:
            return
        task, others = command.task, self._active.values()
        assert not self._tree_is_gated, "the gate shares the tree"
        assert len(others) < self._policy.slots, "a task in place gives up its slot before it lands"
        have_paths = all(each.touches for each in (task, *others))
        assert have_paths or not others, "a task without paths shares the tree"

    def step_begins(self, command):
        attempt, task, journal = command.attempt, command.task, self.world.journal
        if self._policy.in_place:
            self._begins_in_place(command)
        if command.step is Step.COMMIT:
            assert self._policy.commit, "git stays yours: a commit that nobody asked for"
            self.committing = self._policy.commit_at_root
        if command.step is Step.LAND and not self.world.machine.plan.error:
            for each in command.batch:
                wanted = self._cleared.get(each.task)
                assert wanted == each.fingerprint, "completed is true: the plan asks for other work"
        if command.step is Step.CHECK and self.world.has_checks(attempt):
            self._checking.add(attempt.folder)
            assert len(self._checking) <= self._policy.slots, "more checks run than there are slots"
        if command.step is Step.VERIFY:
            assert not self._gating, "two runs of the gate at once"
            self._gating = True
        if not command.is_first:
            return
        budget, others = self._policy.budget_usd, self._policy.slots - 1 + len(self._active)
        assert budget is None or self._spent - others < budget, "a task starts past the budget"
        assert attempt.folder in journal, "nothing is lost: the journal does not know the attempt"
        assert attempt.folder not in self.world.feedback, "no agent reads the user's feedback"
        assert attempt.in_place == self._policy.in_place, "work is looked for in the wrong tree"
        for other in self._active.values():
            allowed = other.id in command.base or other.id in self._may_overlap()
            overlap = task.touches and other.touches == task.touches
            assert not overlap or allowed, "two working tasks overlap"
        self._active[task.id] = self._working[task.id] = task
        assert len(self._working) <= self._policy.slots, "more tasks run than there are slots"
        for each in command.ahead:
            waits = self._policy.speculate or each.task in self._red
            assert waits, "a task starts before its dependencies"
        self._base[attempt.folder] = [each.folder for each in command.ahead]
        assert self._failures[task.id] <= self._policy.retries, "a retry too many"
        if command.step is Step.WORK and not attempt.job:
            assert task.id not in self._done, "work that has landed is paid for twice"
            answered = task.id not in self._asking or self.world.plan.answers_at_once
            assert answered, "a question is paid for again"
            self._goes_on_from_kept_work(attempt)
            for old in self._earlier(attempt):
                same = old.fingerprint == attempt.fingerprint and not old.built_on
                same = same and old.folder not in self.world.feedback
                assert not same or old.state is not AttemptState.WORKED, "work is paid for twice"

    def _may_overlap(self):
        """Red work gives up its paths when nothing else can go on, and landed work needs none."""
        landed = {each.task for each in self.world.journal.values() if self.has_landed(each)}
        return self._red | landed

    def _earlier(self, attempt):
        """The task's attempts, latest first, as far back as a switch to or from `--in-place`."""
        own = (a for a in reversed(self.world.journal.values()) if a.task == attempt.task)
        return [*takewhile(lambda a: a.in_place == attempt.in_place, own)][1:]

    def _goes_on_from_kept_work(self, attempt):
        last = next((a for a in self._earlier(attempt) if a.work.started), None)
        if not last or last.state in LANDED:
            return
        if attempt.in_place:
            assert attempt.work.changes == last.work.changes, "edits in place are nobody's"
        elif self.world.plan.keeps_work or last.question or last.fault is Fault.BLOCKER:
            assert attempt.work.changes == last.work.changes, "good work is thrown away"

    def _count_outage(self, attempt, outcome):
        if attempt.on_fallback:
            return
        self._offline = self._offline | {attempt.task: None} if outcome.fruitless else {}
        for task_id in self._offline if len(self._offline) >= 3 else ():
            self._failures.pop(task_id, None)

    def step_ends(self, command, attempt, outcome):
        step, work, passed = command.step, attempt.folder, outcome.result is Result.PASSED
        if command.is_first:
            del self._working[attempt.task]
        self._checking.discard(work)
        self._gating &= step is not Step.VERIFY
        if outcome.reason == "broken":
            is_own = work in self.world.bad | self.world.tests_first
            shares = is_own or any(each.task in self._red for each in command.ahead)
            self._to_blame[work] = (
                set() if shares else {*self._under(command.ahead)} & self.world.bad
            )
        self.committing &= step is not Step.COMMIT
        self.gate_has_passed |= outcome.gate_passed
        if step is Step.WORK:
            self._made.add(work)
            self._count_outage(attempt, outcome)
            self._spent += attempt.work.usage.cost_usd - (command.attempt.work.usage.cost_usd or 0)
        elif step in (Step.SAVE_DIFF, Step.DISCARD):
            self._kept.add(work)
        elif passed and step is Step.CHECK:
            self._checked[work] = self._under(command.ahead)
        elif step is Step.VERIFY and (passed or outcome.result is Result.RED):
            stale = False
            for at, each in enumerate(command.batch):
                if stale := stale or self._checked.get(each.folder, ()) is None:
                    self._checked[each.folder] = self._under(command.ahead[:at])
            self._verified[work] = (self.world.tree, self._under(command.ahead)) if passed else None
        elif passed and step is Step.LAND:
            if self._policy.verify and self.gate_has_passed:
                on_this_tree = (self.world.tree, self._under(command.ahead))
                verified = self._verified.get(work) == on_this_tree
                assert verified, "completed is true: --verify did not pass on this tree"
            for each in command.batch:
                self._lands(each)

    def _lands(self, attempt):
        work = attempt.folder
        assert work not in self._landed, "work lands twice"
        assert work in self._checked, "completed is true: work lands unchecked"
        if self.world.has_checks(attempt) and not attempt.in_place:
            in_order = self._checked[work] == self._landed
            assert in_order, "completed is true: work was checked on another tree"
        assert {*self._base[work]} <= {*self._landed}, "work lands before what it builds on"
        self._landed.append(work)
        self._ever_landed.add(attempt.task)
        now = self.world.plan.tasks.get(attempt.task)
        if now and fingerprint(now) == attempt.fingerprint:
            self._done[attempt.task] = attempt

    def logged(self, entry):
        self._tally.add(entry)
        if entry.kind is EntryKind.NOTE and "waits for the tasks that depend" in entry.message:
            assert not self._policy.in_place, "tests wait in place"
            self._red.add(entry.task)
            self._ever_red.add(entry.task)
            self.world.seen["red work waits"] += 1
        if entry.kind in (EntryKind.ATTEMPT_FAILED, EntryKind.TASK_FAILED):
            assert entry.message != "red", "a task is blamed for a gate that is red without it"
            self._failures[entry.task] += entry.message.partition("; the fault")[0] in _COUNTED
            if entry.message.startswith("broken"):
                others = self._to_blame[entry.details["folder"]].difference(self._landed)
                named = self._ever_red.intersection(re.findall(r"T\d+", entry.message))
                guilty = {self.world.journal[each].task for each in others}
                assert guilty <= named, "a task is blamed for another's work"
        if entry.kind in _ENDINGS:
            self._active.pop(entry.task, None)
            self._working.pop(entry.task, None)
            self._red.discard(entry.task)

    def before_sync(self, command):
        assert not self.committing, "the plan is touched while a hook may have stashed it"
        for task_id, patch in command.patches.items():
            assert patch.given().keys() <= _PROGRESS, "a run writes more than progress"
            if patch.status is Status.COMPLETED:
                assert task_id in self._ever_landed, "completed is true: nothing has landed"

    def after_sync(self, command, event):
        tasks = self.world.plan.tasks
        for task_id in command.patches.keys() & tasks.keys() if not event.error else ():
            self._asking |= {task_id} if self.world.plan.asks(task_id) else set()
        if not event.error:
            self._cleared = {task.id: fingerprint(task) for task in tasks.values()}
        for task in map(tasks.get, command.starts if event.started else ()):
            for blocker in task.depends_on:
                truly = blocker in self._ever_landed or blocker in self.ticked_by_user
                queued = blocker in self._active and blocker not in self._working
                early = blocker in self._ever_red or self._policy.speculate
                thrown = self.world.machine.tasks[task.id].base_lost
                assert queued or thrown or (truly and (tasks[blocker].done or early)), (
                    "a task starts before its dependencies"
                )
            gone = self.world.plan.doubts.keys() & self._builds_on(task)
            assert not gone, "completed is true: a task starts on work that is gone"

    def _builds_on(self, task):
        blockers = (self.world.plan.tasks[each] for each in task.depends_on)
        return {task.id}.union(*(self._builds_on(each) for each in blockers if each.done))

    def after_event(self):
        for task_id in self.ticked_by_user & self.world.plan.tasks.keys():
            assert self.world.plan.tasks[task_id].done, "the user's tick is overwritten"

    def run_finished(self, machine):
        """The log alone gives the same states as the machine holds."""
        assert not self._active, "the run ends with an attempt under way"
        found = standings(machine.plan.view.selection, self._tally, live=True)
        for each in found if not machine.plan.fault else ():
            if run := machine.tasks.get(each.task.id):
                name = run.state.name
                blamed = name == "FAILED" and run.ending.fruitless and run.task.id in self._offline
                assert not (blamed and len(self._offline) >= 3), "an outage fails a task"
                assert each.stage is Stage.QUESTION or name != "ASKING", "status disagrees"
                assert (each.stage is Stage.FAILED) == (name == "FAILED"), "status disagrees"
                assert each.stage is Stage.COMPLETED or name != "DONE", "status disagrees"

    def at_the_end(self, problems):
        assert not problems, f"a run without faults ends with {problems}"
        for task in self.world.plan.tasks.values():
            assert task.done, f"{task.id} is left undone by a run without faults"
            truly = task.id in self._ever_landed or task.id in self.ticked_by_user
            assert truly, "completed is true: an agent's word stands"
        assert self._made <= {*self._landed, *self._kept}, "nothing is lost: a diff was not kept"
        for attempt in self.world.journal.values():
            assert attempt.state not in OPEN and not attempt.marked, "an attempt is never settled"
