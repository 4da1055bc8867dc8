"""The landing queue with --temporal: batches, tests that come first, --speculate and a kill."""

import pytest

from support import task
from support.cluster import provide_cluster
from support.queueing import HOLD, TESTS, queue_in_order

cluster = pytest.fixture(provide_cluster)

TREE = 'echo $(ls t?.txt 2> /dev/null) >> "$SIDE/gated"'


def lines(box, name):
    return (box.side / name).read_text().splitlines()


def titles(box):
    log = box.git("log", "--reverse", "--format=%s").splitlines()
    return [line.split(":")[0] for line in log if ": " in line]


def test_a_batch_passes_the_gate_in_one_run_and_workers_check_on_the_work_ahead(box, cluster):
    check = '`echo $WORKER $PLANWAVE_TASK_ID $(cat LOG) >> "$SIDE/checked"`'
    box.write("planwave.toml", "always_allow = ['LOG']\n")
    box.write("LOG", "start\n")
    scripts = dict.fromkeys(("T1", "T2", "T3"), "echo $id >> LOG; work; report")
    box.plan(*(task(each, check_command=check) for each in scripts))
    cluster.worker("one", "-j", "4")
    refs = cluster.refs()
    run = queue_in_order(box, TREE, scripts, "--commit", cluster=cluster)
    box.signal("go")
    cluster.finish(run)
    assert lines(box, "gated") == ["", "t1.txt t2.txt t3.txt"]
    assert lines(box, "checked") == [
        "one T1 start T1",
        *("one T2 start T2", "one T2 start T1 T2"),
        *("one T3 start T3", "one T3 start T1 T2 T3"),
    ]
    assert (box.read("LOG"), titles(box)) == ("start\nT1\nT2\nT3\n", ["T1", "T2", "T3"])
    assert cluster.refs() == refs


def test_only_the_guilty_task_of_a_batch_is_retried_and_none_of_it_lands(box, cluster):
    box.write("planwave.toml", "always_allow = ['LOG']\n")
    box.write("LOG", "start\n")
    scripts = dict.fromkeys(("T1", "T2", "T3"), "echo $id >> LOG; work; report")
    box.plan(task("T1"), task("T2"), task("T3", check_command='`echo $(cat LOG) > "$SIDE/saw"`'))
    cluster.worker("one", "-j", "4")
    run = queue_in_order(
        box, f"{TREE}; test ! -e t2.txt", scripts, "--retries", "1", cluster=cluster
    )
    box.signal("go")
    cluster.finish(run, 1)
    assert lines(box, "gated")[1] == "t1.txt t2.txt t3.txt"
    assert sorted(box.calls()) == ["T1", "T2", "T2", "T3"]
    assert box.statuses() == {"T1": "Completed", "T2": "Failed", "T3": "Completed"}
    assert (box.read("LOG"), lines(box, "saw")) == ("start\nT1\nT3\n", ["start T1 T3"])


def test_a_dependent_of_work_that_is_thrown_out_is_stopped_and_keeps_its_retry(box, cluster):
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T1", "echo $PLANWAVE_ATTEMPT > t1.txt; report")
    box.script(
        "T2",
        """cat t1.txt >> t2.txt
        case $PLANWAVE_ATTEMPT in 1) signal go; sleep 600;; 2) exit 1;; esac
        report""",
    )
    box.commit()
    cluster.worker("one", "-j", "2")
    gate = f"{HOLD}; ! grep -s 1 t1.txt"
    cluster.run("--verify", gate, "--speculate", "--retries", "1", "--commit")
    assert box.calls() == ["T1", "T2", "T1", "T2", "T2"]
    assert "it built on work of T1 that was thrown out" in box.prompt("T2", 2)
    assert "edits are still in place" in box.prompt("T2", 2)
    assert (box.read("t1.txt"), titles(box)) == ("2\n", ["T1", "T2"])


def test_tests_that_come_first_land_with_the_tasks_that_make_them_pass(box, cluster):
    box.plan(task("T1", "tests/"), task("T2", after="T1"), task("T3", after="T2"))
    test = "echo not yet; test -e t2.txt -a -e t3.txt"
    box.script("T1", f"mkdir tests; echo '{test}' > tests/a.sh; report")
    box.script("T3", f"test -e tests/a.sh -a -e t2.txt -a ! -e {box.root}/tests; work; report")
    box.commit()
    cluster.worker("one")
    cluster.run("--verify", TESTS, "--retries", "0", "--commit")
    assert box.calls() == titles(box) == ["T1", "T2", "T3"]
    assert "not yet" in box.prompt("T2")


def test_a_kill_loses_neither_the_queue_nor_an_agent_that_works_on_top_of_it(box, cluster):
    box.plan(
        task("T1"),
        task("T2", after="T1", check_command="`grep T1 t2.txt`"),
        task("T3", after="T2", check_command="`grep T1 t3.txt`"),
    )
    box.script("T3", "signal began; await killed; cp t2.txt t3.txt; report")
    scripts = {"T1": "work; report", "T2": "cp t1.txt t2.txt; report"}
    cluster.worker("one", "-j", "4")
    refs = cluster.refs()
    run = queue_in_order(box, "true", scripts, "--speculate", cluster=cluster)
    box.await_signal("began")
    run.kill()
    box.finish(run, None)
    assert not box.exists("t1.txt") and not box.exists("t2.txt")
    box.signal("killed")
    cluster.run("--verify", "true", "--speculate", "--retries", "0", "--commit")
    assert box.calls() == titles(box) == ["T1", "T2", "T3"]
    assert (box.read("t3.txt"), cluster.refs()) == ("T1\n", refs)
