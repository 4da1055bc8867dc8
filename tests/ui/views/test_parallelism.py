"""The pure analyses: the critical path, the bottleneck, and why a task waits."""

from hypothesis import given
from hypothesis import strategies as st

from planwave.graph.parallelism import Edge, Overlap, analyse
from planwave.graph.paths import critical_path, in_order
from planwave.graph.scheduler import Job, Schedule, Scheduler, planned_waves
from planwave.graph.waiting import Cause, why_waiting

CLAIMS = [("path", p) for p in ("a", "b", "src", "src/x", "src/y")] + [("group db", ".")]


@st.composite
def plans(draw):
    jobs = []
    for number in range(draw(st.integers(1, 9))):
        blockers = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ()
        claims = draw(st.lists(st.sampled_from(CLAIMS), max_size=2, unique=True))
        jobs.append(Job(number, tuple(blockers), tuple(claims)))
    return draw(st.permutations(jobs))


def job(name, after="", *paths):
    return Job(name, tuple(after), tuple(("path", path) for path in paths))


def analysed(jobs, slots=4):
    return analyse(jobs, slots, planned_waves(jobs))


def test_the_critical_path_follows_costs_when_it_has_them():
    edges = {"d": "bc", "b": "a", "a": "", "c": ""}
    assert in_order(edges) == ["a", "b", "c", "d"]
    assert critical_path(edges) == ["a", "b", "d"]
    assert critical_path(edges, {"a": 1, "b": 1, "c": 5, "d": 1}) == ["c", "d"]


def test_a_long_chain_is_best_cut_in_the_middle():
    found = analysed([Job(n, (n - 1,) * bool(n)) for n in range(4000)])
    assert found.critical_path == list(range(4000))
    assert (found.bottleneck.constraint, found.bottleneck.steps) == (Edge(2000, 1999), 2000)


def test_the_broad_entry_is_blamed_and_not_those_inside_it():
    found = analysed([job("a", "", "src/a"), job("b", "", "src"), job("c", "", "src/c")])
    assert found.bottleneck.constraint == Overlap(("path", "src"))
    assert (found.bottleneck.tasks, found.steps, found.bottleneck.steps) == (["b"], 2, 1)


def test_nothing_is_blamed_when_only_slots_are_short():
    found = analysed([job(name) for name in "abcdefgh"], slots=2)
    assert (found.steps, found.unlimited_steps, found.widest, found.bottleneck) == (4, 1, 8, None)


def test_a_task_that_can_never_start_is_left_out():
    found = analysed([job("a"), job("b", "x"), job("c", "b")])
    assert (found.tasks, found.critical_path) == (1, ["a"])


@given(plans())
def test_without_overlaps_no_other_edge_costs_more(jobs):
    jobs = [each._replace(claims=()) for each in jobs]
    found = analysed(jobs, slots=len(jobs))
    edges = [Edge(each.id, blocker) for each in jobs for blocker in each.waits_for]
    without = [len(planned_waves([edge.lifted(each) for each in jobs])) for edge in edges]
    assert len(found.critical_path) == found.steps
    assert (found.bottleneck or found).steps == min(without, default=1)


@given(plans(), st.integers(1, 4), st.sampled_from(Schedule), st.randoms(use_true_random=False))
def test_each_task_that_the_scheduler_leaves_has_a_true_reason(jobs, slots, schedule, random):
    scheduler, left = Scheduler(jobs, slots, schedule), {each.id: each for each in jobs}
    while left:
        now = {
            each.id: each._replace(waits_for=tuple(b for b in each.waits_for if b in left))
            for each in left.values()
        }

        def explained(now=now):
            running = [now[each] for each in scheduler.running]
            idle = [each for each in now.values() if each not in running]
            waits = why_waiting(idle, running, slots=slots, schedule=schedule, held={}, limited={})
            return waits, {each.id for each in idle} - waits.keys()

        ready = explained()[1]
        assert set(scheduler.take()) <= ready
        waits, ready = explained()
        assert not ready
        for wait in waits.values():
            if wait.cause in (Cause.OVERLAP, Cause.CONFLICT_GROUP):
                assert wait.on[0] in scheduler.running
        ended = random.choice([*scheduler.running])
        scheduler.finished(ended, completed=True)
        del left[ended]
