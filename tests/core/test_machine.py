"""The machine's decisions, one event at a time."""

import pytest
from msgspec.structs import replace

from planwave.core import messages as m
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.machine import RunMachine
from planwave.core.messages import Step
from planwave.core.rate_limits import RateLimits
from planwave.core.recovery import Leftover, taken_over
from planwave.core.states import Outcome, Result, TaskState
from planwave.core.task_run import Policy, TaskRun
from planwave.core.values import Change, Fault, Usage
from planwave.graph.scheduler import Schedule
from planwave.graph.task import Status, Task

from support.fake_plan import FakePlan

PASSED = Outcome()
FAILED = Outcome(Result.FAILED, "bad")
RED = Outcome(Result.RED, "red", mendable=True)


def task(name, after="", **fields):
    return Task(name, name, depends_on=after.split(), **{"touches": (name,)} | fields)


class Run:
    """Answers each sync at once, and leaves each step open until the test ends it."""

    def __init__(self, *tasks, slots=4, gate=PASSED, leftovers=(), **policy):
        self.gate = gate
        self.plan = FakePlan(*tasks)
        self.machine = RunMachine(Policy(slots, **policy), self.plan.open())
        self.machine.leftovers = leftovers
        self.steps, self.started, self.said, self.syncs = {}, [], [], []
        self.now, self.problems, self.cancelled = 0, None, []
        self.tick()

    def send(self, event):
        for each in self.machine.handle(event, self.now):
            command = each.then if isinstance(each, m.Save) else each
            if isinstance(command, m.SyncPlan):
                self.syncs.append(command)
                self.send(self.plan.sync(command))
            elif isinstance(command, m.VerifyTree) and self.gate:
                self.send(m.StepEnded(command.ticket, self.gate))
            elif (
                getattr(command, "step", "") is Step.SAVE_DIFF
                or getattr(command, "step", "") is Step.RESUME
            ):
                self.send(m.StepEnded(command.ticket, Outcome()))
            elif isinstance(command, m.Cancel):
                self.cancelled.append(command.attempt.task)
            elif isinstance(command, m.RunStep):
                self.steps[command.task.id] = command
                self.started += [command.task.id] * (command.step is Step.WORK)
            elif isinstance(command, LogEntry) and command.kind is not EntryKind.ATTEMPT_STARTED:
                self.said.append(command.message)
            elif isinstance(command, m.Finish):
                self.problems = command.problems

    def tick(self, seconds=1):
        self.now += seconds
        self.send(m.Tick())

    def end(self, name, outcome=None, cost=None):
        command = self.steps.pop(name)
        path = command.task.touches[0]
        work = replace(command.attempt.work, changes=[Change(path, None, None)], started=True)
        attempt = replace(
            command.attempt, work=replace(work, usage=work.usage + Usage(cost_usd=cost))
        )
        checks = bool(command.task.check_command)
        passed = Outcome(tree="tree", is_slow=checks, has_checks=checks)
        self.send(m.StepEnded(command.ticket, outcome or passed, (attempt,)))

    def until(self, name, step=None):
        """Pass the task's steps until this one is open, or else to the end of its attempt."""
        folder = self.steps[name].attempt.folder
        while (
            (now := self.steps.get(name)) and now.step is not step and now.attempt.folder == folder
        ):
            self.end(name)

    def state(self, name):
        return self.machine.tasks[name].state


def test_a_task_goes_through_every_step_once():
    run = Run(task("A"), verify=True, commit=True)
    steps = []
    while run.steps:
        steps.append(run.steps["A"].step.name)
        run.end("A")
    assert steps == ["WORK", "CHECK", "VERIFY", "LAND", "COMMIT"]
    states = " ".join(each.name for each in run.machine.tasks["A"].states)
    assert states == "WAITING STARTING WORKING QUEUED CHECKING QUEUED LANDING LANDED DONE"
    assert (run.plan.tasks["A"].done, run.problems) == (True, [])


def test_a_move_that_the_table_lacks_names_the_tasks_history():
    with pytest.raises(AssertionError, match=r"task A cannot .* WAITING -> LANDING"):
        TaskRun(task("A")).move(TaskState.LANDING)


def test_one_write_ends_a_task_and_starts_the_next():
    run = Run(task("A"), task("B", "A"))
    run.until("A")
    assert (list(run.syncs[-1].patches), run.syncs[-1].starts) == (["A"], ("B",))


@pytest.mark.parametrize(("schedule", "started"), [(Schedule.EAGER, "ABC"), (Schedule.WAVES, "AB")])
def test_only_waves_wait_for_the_whole_wave(schedule, started):
    run = Run(task("A"), task("B"), task("C", "A"), schedule=schedule)
    run.until("A")
    assert run.started == [*started]


def test_a_failure_uses_the_retries_with_the_stronger_model_and_blocks_only_dependents():
    run = Run(task("A"), task("B", "A"), task("C"), slots=1)
    run.end("A", FAILED)
    assert (run.steps["A"].attempt.model, run.steps["A"].attempt.retry.reason) == ("large", "bad")
    run.end("A", FAILED)
    run.until("C")
    assert (run.started, run.plan.tasks["A"].failed, run.problems) == ([*"AAC"], True, [])


@pytest.mark.parametrize("mendable", [True, False])
def test_a_retry_goes_on_from_the_work_only_after_a_failed_check(mendable):
    run = Run(task("A"))
    run.end("A", replace(FAILED, mendable=mendable))
    assert bool(run.steps["A"].attempt.work.changes) == mendable


def test_only_the_first_conflict_is_free():
    run = Run(task("A"), retries=0)
    for _ in range(2):
        run.end("A", Outcome(Result.CONFLICT, "conflicts"))
    assert (run.started, run.state("A")) == ([*"AA"], TaskState.FAILED)


def test_a_commit_command_delays_no_retry_and_the_plan_is_left_alone_meanwhile():
    run = Run(task("A"), task("B"), commit=True, commit_at_root=True)
    run.until("A", Step.COMMIT)
    syncs = len(run.syncs)
    run.end("B", FAILED)
    run.tick()
    assert (run.started, len(run.syncs)) == ([*"ABB"], syncs)


def test_a_last_hook_holds_up_only_its_own_dependents():
    run = Run(task("A"), task("B"), task("C", "B"), task("D", "A"), commit=True)
    run.until("A", Step.COMMIT)
    run.until("B")
    assert run.started == [*"ABC"]


def test_work_that_met_a_red_gate_keeps_its_retry_and_lands_once_the_gate_passes():
    run = Run(task("A"), task("B"), verify=True, retries=0)
    run.until("A", Step.VERIFY)
    run.end("A", RED)
    assert "it fails without this task too" in run.machine.tasks["A"].held
    run.until("B", Step.VERIFY)
    run.end("B", Outcome(tree="tree", gate_passed=True))
    run.until("B")
    run.until("A")
    assert (run.started, run.state("A"), run.problems) == ([*"AB"], TaskState.DONE, [])


def test_a_gate_that_was_red_at_the_start_binds_from_its_first_pass():
    tasks = task("A"), task("B", "A"), task("C", "B")
    run = Run(*tasks, verify=True, gate=replace(FAILED, mendable=True))
    for name, outcome in ("A", RED), ("B", Outcome(tree="tree", gate_passed=True)), ("C", RED):
        run.until(name, Step.VERIFY)
        run.end(name, outcome)
        if name in run.steps:
            run.until(name)
    assert [run.state(name).name for name in "ABC"] == ["DONE", "DONE", "KEPT"]


def test_checks_run_again_at_the_front_of_the_queue_if_the_tree_has_moved():
    run = Run(task("A"))
    run.until("A", Step.LAND)
    run.end("A", Outcome(Result.STALE, paths=("other",)))
    assert run.steps["A"].step is Step.VERIFY


def test_work_that_is_gone_holds_up_all_that_builds_on_it_until_it_is_back():
    done = {"status": Status.COMPLETED}
    run = Run(task("A", **done), task("B", "A", **done), task("C"), task("D", "B C"), task("E"))
    run.plan.add_doubt("A")
    run.until("C")
    assert run.started == [*"CE"] and "A: its work is gone" in run.said
    run.plan.clear_doubt("A")
    run.tick()
    assert run.started == [*"CED"]


def test_landings_take_turns():
    run = Run(task("A"), task("B"), verify=True)
    run.until("A", Step.VERIFY)
    run.until("B")
    assert list(run.steps) == ["A"]
    run.until("A")
    assert run.steps["B"].step is Step.VERIFY


def test_work_is_kept_after_five_rounds_of_a_moving_tree():
    run = Run(task("A"), verify=True)
    for _ in range(5):
        run.until("A", Step.LAND)
        run.end("A", Outcome(Result.STALE, paths=("busy.log",)))
    assert "busy.log kept changing" in run.machine.tasks["A"].held


def test_kept_work_lands_after_a_switch_back_without_another_agent():
    run = Run(task("A"), task("B"))
    run.plan.elsewhere = True
    run.until("A")
    assert run.state("A") is TaskState.KEPT
    run.plan.elsewhere = False
    run.tick()
    run.until("A")
    assert (run.started, run.state("A")) == ([*"AB"], TaskState.DONE)


@pytest.mark.parametrize("result", [Result.FAILED, Result.HELD])
def test_someone_else_may_complete_a_task_that_failed_or_is_kept(result):
    run = Run(task("A"), task("B", "A"), task("C"), retries=0)
    run.end("A", Outcome(result, "bad"))
    run.plan.edit("A", status=Status.COMPLETED)
    run.tick()
    assert (run.state("A"), run.started[-1]) == (TaskState.DONE, "B")


def test_completed_on_a_running_task_is_taken_back_and_frees_nothing():
    run = Run(task("A"), task("B", "A"))
    run.plan.edit("A", status=Status.COMPLETED)
    run.tick()
    assert (run.plan.tasks["A"].status, run.started) == (Status.IN_PROGRESS, ["A"])


def test_a_task_that_is_set_free_starts_and_one_that_is_removed_does_not():
    run = Run(task("A"), task("B", "A"), task("C", "A"))
    run.plan.edit("B", depends_on=[])
    run.plan.remove("C")
    run.tick()
    run.until("A")
    assert run.started == [*"AB"] and "removed from the plan: C" in run.said


def test_a_task_that_is_removed_while_it_runs_is_looked_for_twice_and_does_not_land():
    run = Run(task("A"), task("B"))
    run.plan.remove("A")
    run.until("A")
    assert run.state("A") is TaskState.QUEUED
    run.tick()
    assert "the plan no longer asks for it" in run.said and "A" not in run.steps


@pytest.mark.parametrize(
    ("edit", "started"), [({"validation": "new"}, "AA"), ({"description": "new"}, "A")]
)
def test_only_an_edit_that_asks_for_other_work_has_a_running_task_redone(edit, started):
    run = Run(task("A"), retries=0)
    run.plan.edit("A", **edit)
    run.until("A")
    assert run.started == [*started]


@pytest.mark.parametrize("edit", [{"validation": "new"}, {"failed": False}])
def test_a_failed_task_that_is_edited_gets_another_chance(edit):
    run = Run(task("A"), task("B"), retries=0)
    run.end("A", FAILED)
    run.plan.edit("A", **edit)
    run.tick()
    assert run.started == [*"ABA"]


def test_a_broken_plan_lets_attempts_finish_and_is_given_a_second_look():
    run = Run(task("A"), task("B", "A"))
    run.plan.toggle_broken()
    run.until("A")
    assert (run.plan.tasks["A"].done, run.problems) == (True, None)
    run.tick()
    assert (run.started, run.problems) == (["A"], ["a cycle"])


def test_a_rate_limit_holds_only_that_agents_starts():
    run = Run(task("A"), task("B", "A", agent="busy"), task("C", "A"))
    run.send(m.RateLimited("busy", run.now + 10))
    run.until("A")
    run.until("C")
    assert (run.started, run.problems) == ([*"AC"], None)
    run.tick(10)
    assert run.started == [*"ACB"]


def test_an_unknown_model_stops_only_its_own_tasks_and_uses_no_retry():
    run = Run(task("A"), task("B"), task("C", agent="other"), slots=1, retries=0)
    run.end("A", Outcome(Result.UNKNOWN_MODEL, "no such model"))
    run.until("C")
    assert (run.started, run.problems) == ([*"AC"], ["no such model"])
    assert not run.plan.tasks["A"].failed


def test_the_wait_for_a_limit_doubles_or_is_as_stated_and_is_bounded():
    limits = RateLimits(max_wait=60)
    assert [limits.hit("a", None, now) for now in (0, 1, 3)] == [(3, True), (3, True), (9, True)]
    assert [limits.hit("b", until, 0) for until in (50, 500)] == [(50, True), (500, False)]


def test_a_budget_stops_new_starts():
    run = Run(task("A"), task("B"), slots=1, budget_usd=1)
    run.end("A", cost=1)
    run.until("A")
    assert run.started == ["A"] and "$1.00 is spent" in run.problems[0]


def test_a_repeated_answer_is_ignored():
    run = Run(task("A"))
    answer = m.StepEnded(run.steps["A"].ticket, Outcome())
    run.send(answer)
    assert run.machine.handle(answer, run.now) == []


def test_a_second_interrupt_during_a_commit_ends_the_run_and_leaves_the_record_to_the_next():
    run = Run(task("A"), commit=True)
    run.until("A", Step.COMMIT)
    run.send(m.StopAsked(at_once=True))
    assert "the next run records it" in run.problems[0] and not run.plan.tasks["A"].done


def test_a_task_without_a_subject_is_committed_too():
    run = Run(task("A")._replace(subject=""), commit=True)
    run.until("A", Step.COMMIT)
    assert run.steps["A"].step is Step.COMMIT


def test_nothing_starts_once_the_last_run_of_a_red_gate_has_begun():
    run = Run(task("A"), verify=True, gate=replace(FAILED, mendable=True))
    run.gate = None
    run.until("A")
    run.plan.add(task("B"))
    run.tick()
    assert run.started == ["A"]


@pytest.mark.parametrize("launched", [True, False])
def test_after_a_kill_a_tick_is_doubted_only_if_an_agent_could_have_made_it(launched):
    attempt = replace(Run(task("A")).steps["A"].attempt, launched=launched)
    ticked = task("A", status=Status.COMPLETED)
    assert taken_over(Leftover(attempt), ticked, now=1).marked == launched


@pytest.mark.parametrize("status", [Status.IN_PROGRESS, Status.COMPLETED])
def test_kept_work_with_feedback_goes_to_an_agent_whatever_mark_a_kill_has_left(status):
    killed = Run(task("A"))
    killed.until("A", Step.CHECK)
    left = Leftover(killed.steps["A"].attempt, restorable=True, has_feedback=True)
    assert Run(task("A", status=status), leftovers=[left]).started == ["A"]


OFFLINE = Outcome(Result.FAILED, "no network", fruitless=True)


def test_an_outage_reopens_no_task_that_the_user_has_just_completed():
    run = Run(*map(task, "ABC"), retries=0)
    run.end("A", OFFLINE)
    run.end("B", OFFLINE)
    run.plan.edit("A", status=Status.COMPLETED, failed=False)
    run.end("C", OFFLINE)
    assert [(each.done, each.failed) for each in run.plan.tasks.values()] == [
        (True, False),
        (False, False),
        (False, False),
    ]


def test_an_attempt_that_never_began_does_not_hide_an_outage():
    run = Run(*map(task, "ABCD"), retries=0)
    run.end("A", OFFLINE)
    run.end("B", OFFLINE)
    run.send(m.SaveFailed(run.steps.pop("C").ticket, "disk full"))
    run.end("D", OFFLINE)
    assert not any(each.failed for each in run.plan.tasks.values())


GREEN = Outcome(tree="tree", gate_passed=True)
BROKEN = Outcome(Result.FAILED, "broken", mendable=True, fault=Fault.GATE, gate_passed=True)


def members(command):
    return "".join(each.task for each in command.batch)


def gate_until_idle(run, is_broken):
    """Answer each run of the gate and each landing, and return the batches that were gated."""
    batches = []
    while due := [e for e in run.steps.values() if e.step is not Step.WORK]:
        if due[0].step is Step.VERIFY:
            batches.append(members(due[0]))
            run.end(due[0].task.id, BROKEN if is_broken(batches[-1]) else GREEN)
        else:
            run.end(due[0].task.id)
    return batches


def test_the_first_run_of_the_gate_holds_up_landings_and_no_agent():
    run = Run(task("A"), task("B"), slots=1, verify=True, gate=None)
    run.until("A")
    assert run.started == ["A"]
    run.tick(2)
    assert (run.started, list(run.steps)) == ([*"AB"], ["B"])


def test_a_batch_is_split_until_the_guilty_task_is_found():
    run = Run(*map(task, "ABCDEFGH"), slots=8, verify=True)
    for name in "ABCDEFGH":
        run.until(name, Step.VERIFY)
    batches = gate_until_idle(run, lambda batch: "F" in batch)
    assert batches == ["A", "BCDEFGH", "BCD", "EF", "E", "F", "GH"]
    assert run.started == [*"ABCDEFGHF"]


def test_checks_run_once_on_the_work_ahead_and_again_only_if_that_is_thrown_out():
    run = Run(*(task(name, check_command="test") for name in "ABCD"), slots=3, retries=0)
    for name in "ABCD":
        run.end(name)
    under = {name: [e.task for e in step.ahead] for name, step in run.steps.items()}
    assert under == {"A": [], "B": ["A"], "C": ["A", "B"]}
    run.end("B", replace(FAILED, fault=Fault.CHECK))
    assert run.state("B") is TaskState.QUEUED and len(run.steps["D"].ahead) == 2
    run.end("A", replace(FAILED, fault=Fault.CHECK))
    assert (run.state("A"), run.steps["B"].ahead) == (TaskState.FAILED, ())


def test_judged_work_overtakes_checks_that_take_much_longer():
    run = Run(task("A", check_command="slow"), task("B"))
    run.end("A")
    run.until("B")
    assert run.state("B") is TaskState.QUEUED
    run.tick(5)
    run.until("B")
    run.end("A")
    assert (run.state("B"), run.steps["A"].step) == (TaskState.DONE, Step.CHECK)


def test_red_tests_wait_for_a_dependent_that_waits_for_a_task_with_the_same_paths():
    tests = {"touches": ("tests/test_a.py",)}
    run = Run(task("A", **tests), task("Z", **tests), task("B", "A Z"), verify=True)
    run.until("A", Step.VERIFY)
    run.end("A", BROKEN)
    run.until("Z")
    run.end("B")
    assert gate_until_idle(run, lambda _: False) == ["AB"]
    assert (run.started, run.problems) == ([*"AZB"], [])


def test_a_check_that_fails_on_top_of_red_tests_names_them_too():
    tests = task("A", touches=("tests/test_a.py",))
    run = Run(tests, task("B", "A", check_command="test"), verify=True)
    run.until("A", Step.VERIFY)
    run.end("A", BROKEN)
    run.until("B", Step.CHECK)
    run.end("B", replace(FAILED, fault=Fault.CHECK))
    assert "bad; the fault may instead be in the waiting work of A" in run.said


def test_speculative_work_is_stopped_and_kept_at_no_cost_when_its_blocker_fails():
    run = Run(task("A"), task("B", "A"), verify=True, speculate=True)
    run.until("A", Step.VERIFY)
    run.end("A", BROKEN)
    assert (run.cancelled, run.started) == (["B"], [*"AB"])
    run.end("B", FAILED)
    run.end("A")
    again = run.steps["B"].attempt
    assert again.retry.work_kept and again.work.changes and again.model == "small"


def test_a_new_blocker_holds_back_only_the_next_attempt():
    run = Run(task("A"), task("B"), task("C"))
    run.plan.edit("A", depends_on=["C"])
    run.plan.edit("B", depends_on=["C"])
    run.until("A")
    run.end("B", FAILED)
    assert (run.state("A"), run.state("B")) == (TaskState.DONE, TaskState.WAITING)


def test_a_second_interrupt_during_a_landing_leaves_its_batch_to_the_next_run():
    run = Run(task("A"))
    run.until("A", Step.LAND)
    run.send(m.StopAsked(at_once=True))
    assert run.machine.tasks["A"].current.is_under_way and run.problems == []


@pytest.mark.parametrize("slots", [1, 2, 4])
def test_the_planned_waves_are_those_of_the_run(slots):
    shared = {"touches": ("shared",)}
    tasks = [task("A"), task("B", **shared), task("C", **shared), task("D", "A"), task("E", "B D")]
    planned = RunMachine(Policy(slots), FakePlan(*tasks).open()).planned_waves()
    run, waves = Run(*tasks, slots=slots, schedule=Schedule.WAVES), []
    while run.steps:
        waves.append(sorted(run.steps))
        for name in waves[-1]:
            run.until(name)
    assert planned == waves
    assert sorted(name for wave in waves for name in wave) == list("ABCDE")
