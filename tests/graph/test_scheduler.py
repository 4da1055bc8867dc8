from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from planwave.graph.graph import Graph
from planwave.graph.scheduler import Job, Schedule, Scheduler, planned_waves
from planwave.graph.task import Task

from support.overlap import overlap

CLAIMS = [
    *(("path", entry) for entry in ("a", "a/x", "a/y", "a/*.py", "b", "b/x.py", "**/*.py", "c")),
    ("group db", "."),
    ("group ui", "."),
]


@st.composite
def random_jobs(draw):
    jobs = []
    for number in range(draw(st.integers(1, 14))):
        blockers = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ()
        claims = draw(st.lists(st.sampled_from(CLAIMS), max_size=3))
        jobs.append(Job(number, tuple(blockers), tuple(claims)))
    return draw(st.permutations(jobs))


def conflict(first, second):
    return any(a[0] == b[0] and overlap(a[1], b[1]) for a in first.claims for b in second.claims)


@given(random_jobs(), st.integers(1, 5), st.sampled_from(Schedule), st.data())
def test_any_run_keeps_the_rules(jobs, slots, schedule, data):
    by_id = {job.id: job for job in jobs}
    scheduler = Scheduler(jobs, slots, schedule)
    started, running, completed = [], set(), set()

    def may_start(job):
        free = not any(conflict(job, by_id[other]) for other in running)
        return job.id not in started and completed >= set(job.waits_for) and free

    while True:
        was_idle = not running
        batch = scheduler.take()
        assert was_idle or not batch or schedule is Schedule.EAGER
        for task_id in batch:
            assert may_start(by_id[task_id])
            started.append(task_id)
            running.add(task_id)
        assert len(running) <= slots
        if len(running) < slots and (was_idle or schedule is Schedule.EAGER):
            assert not any(map(may_start, jobs))
        if not running:
            break
        ending = data.draw(st.sampled_from(sorted(running)))
        running.remove(ending)
        if success := data.draw(st.integers(0, 5)) > 0:
            completed.add(ending)
        scheduler.finished(ending, completed=success)
        if data.draw(st.booleans()):  # as after an edit of the plan
            scheduler.replan(
                Job(
                    j.id,
                    tuple(set(j.waits_for) - completed),
                    j.claims,
                    tuple(set(j.waits_for) & completed),
                )
                for j in jobs
                if j.id not in started or j.id in running
            )

    waves = scheduler.waves
    for first, second in combinations(started, 2):
        assert waves[first] != waves[second] or not conflict(by_id[first], by_id[second])
    for at, task_id in enumerate(started):
        floor = max((waves[each] for each in by_id[task_id].waits_for), default=0) + 1
        assert waves[task_id] >= floor
        taken = {waves[other] for other in started[:at] if conflict(by_id[task_id], by_id[other])}
        assert schedule is Schedule.WAVES or taken >= set(range(floor, waves[task_id]))


def test_the_longest_remaining_chain_starts_first():
    jobs = [Job("short"), Job("long"), Job("next", ("long",))]
    assert Scheduler(jobs, 1, Schedule.EAGER).take() == ["long"]


def test_a_task_that_starts_again_keeps_its_wave():
    jobs = [Job("a", claims=(("path", "x"),))]
    scheduler = Scheduler(jobs, 1, Schedule.EAGER)
    scheduler.take()
    scheduler.finished("a", completed=False)
    scheduler.replan(jobs)
    assert (scheduler.take(), scheduler.waves) == (["a"], {"a": 1})


def test_long_chains_and_cycles_need_no_recursion():
    count = 20_000
    assert len(planned_waves([Job(n, (n - 1,) if n else ()) for n in range(count)])) == count
    ring = Graph(Task(n, "", depends_on=[(n + 1) % count]) for n in range(count))
    assert ring.cycles() == [[*range(count), 0]]
