"""Lost workers, outages and interrupts, one attempt at a time."""

import signal

import pytest

from support import alive, kill_watchdog, task, wait_until
from support.cluster import IMPATIENT, provide_cluster

cluster = pytest.fixture(provide_cluster)

TWO_TRIES = """
if mkdir "$SIDE/first" 2>/dev/null; then echo early; await first-go; echo first > t1.txt
else signal second; await second-go; echo second > t1.txt
fi
report
"""


@pytest.fixture(autouse=True)
def one_task(box):
    box.plan(task("T1"))


def test_a_late_result_from_a_lost_worker_never_lands(box, cluster):
    box.script("T1", TWO_TRIES)
    slow = cluster.worker("slow", "-j", "1")  # with a free slot, it would be offered the next try
    refs = cluster.refs()
    run = cluster.start_run(*IMPATIENT)
    box.await_signal("first")
    slow.send_signal(signal.SIGSTOP)
    try:
        box.signal("first-go")
        cluster.worker("quick")
        box.await_signal("second")
    finally:
        slow.send_signal(signal.SIGCONT)
    cluster.await_words("slow", "finished|gave up")
    box.signal("second-go")
    cluster.finish(run)
    assert (box.read("t1.txt"), cluster.refs()) == ("second\n", refs)


def test_a_stopped_worker_hands_its_attempt_on_and_a_restarted_one_clears_up(box, cluster):
    box.script(
        "T1", '[ $LIFE = c ] || { echo $$ >> "$SIDE/pids"; signal $LIFE; sleep 600; }; work; report'
    )
    run = cluster.start_run(*IMPATIENT, "--retries", "0")
    cluster.await_words("run", "no worker is free")
    for life, number in (("a", signal.SIGTERM), ("b", signal.SIGKILL)):
        worker = cluster.worker("one", LIFE=life)
        box.await_signal(life)
        cluster.await_words("run", f":one:{worker.pid}\n")
        if number == signal.SIGKILL:
            kill_watchdog(worker)
        worker.send_signal(number)
        worker.wait()
    # Said anew, though the server still lists the dead worker.
    cluster.await_words("run", f":one:{worker.pid}\n.*no worker is free")
    cluster.worker("one", LIFE="c")
    cluster.finish(run)
    assert not any(map(alive, (box.side / "pids").read_text().split()))


def test_a_worker_that_was_lost_while_the_run_did_not_look_is_mentioned(box, cluster):
    box.script(
        "T1",
        '[ $WORKER = two ] || { echo $$ > "$SIDE/agent"; signal began; sleep 600; }\nwork; report',
    )
    one = cluster.worker("one", "-j", "1")
    run = cluster.start_run()
    box.await_signal("began")
    run.kill()
    box.finish(run, None)
    one.send_signal(signal.SIGHUP)  # its terminal is closed
    assert one.wait() == 0
    assert not alive((box.side / "agent").read_text())
    cluster.worker("two")
    cluster.await_completed()
    assert cluster.run().stdout.count("T1: its worker was lost") == 1


def test_a_try_that_the_server_has_forgotten_leaves_the_next_one_s_result_alone(box, cluster):
    box.script("T1", TWO_TRIES)
    old = cluster.worker("old", "-j", "1")
    run = cluster.start_run()
    wait_until(lambda: "/reply" in cluster.refs(), "the first try's log")
    cluster.kill_server()
    cluster.await_words("old", "waiting for Temporal")
    old.send_signal(signal.SIGSTOP)
    try:
        cluster.start_server(database="empty.db")
        cluster.worker("new")
        box.await_signal("second")
        run.kill()
        box.finish(run, None)
        box.signal("second-go")
        cluster.await_completed()
    finally:
        old.send_signal(signal.SIGCONT)
    old.terminate()  # it takes back what it has sent
    old.wait()
    cluster.run()
    assert box.read("t1.txt") == "second\n"


def test_an_outage_of_the_remote_is_told_and_loses_no_work(box, cluster):
    box.write(".git/info/exclude", "*.tmp\n")
    box.script("T1", 'work; touch a.tmp; report; mv "$SIDE/remote.git" "$SIDE/away"')
    cluster.worker("one")
    run = cluster.start_run()
    cluster.await_words("one", "cannot deliver.*remote.git cannot be used")
    cluster.await_words("run", "cannot push its result to the remote")
    (box.side / "away").rename(cluster.remote)
    cluster.finish(run)
    assert box.calls() == ["T1"]


def test_a_result_that_is_gone_from_the_remote_is_not_waited_for_for_ever(box, cluster):
    box.script("T1", "signal began; await go; work; report")
    cluster.worker("one")
    run = cluster.start_run()
    box.await_signal("began")
    run.kill()
    box.finish(run, None)
    box.signal("go")
    cluster.await_completed()
    gone = [word for word in cluster.refs().split() if word.startswith("refs/planwave/")]
    box.git("push", "--delete", cluster.remote, *gone)
    assert "it was deleted" in cluster.run(expect=1).stdout
    cluster.run()
    assert box.read("t1.txt") == "T1\n"


def test_an_interrupt_cancels_the_attempt_and_keeps_its_diff(box, cluster):
    box.script("T1", 'work; echo $$ > "$SIDE/agent"; signal began; sleep 600')
    cluster.worker("one")
    refs = cluster.refs()
    run = cluster.start_run()
    box.await_signal("began")
    run.send_signal(signal.SIGINT)
    cluster.finish(run, 130)
    assert not alive((box.side / "agent").read_text())
    assert "+T1" in box.read(box.rows()["T1"]["diff"])
    assert cluster.refs() == refs


def test_an_interrupt_during_the_push_leaves_no_job_and_no_ref(box, cluster):
    cluster.hook(
        "pre-receive",
        """read old new ref; echo $ref > "$SIDE/ref"; touch "$SIDE/pushing"
        for _ in $(seq 3000); do [ -e "$SIDE/go" ] || sleep 0.02; done""",
    )
    # A worker's reply that comes just as the run clears up.
    cluster.hook(
        "post-receive",
        """read old new ref
        case $new:$ref in 0000000000*/job) git update-ref ${ref%job}reply HEAD;; esac""",
    )
    refs = cluster.refs()
    run = cluster.start_run()
    box.await_signal("pushing")
    job = (box.side / "ref").read_text().split("/")[3]
    run.send_signal(signal.SIGINT)
    box.signal("go")
    assert "may still be running" not in cluster.finish(run, 130).stdout
    assert cluster.refs() == refs

    def is_over():
        found = cluster.ask("activity", "describe", "--activity-id", job)
        return "not found" in found.stderr or "Canceled" in found.stdout

    wait_until(is_over)


def test_an_attempt_whose_task_was_removed_after_a_kill_is_cancelled(box, cluster):
    box.plan(task("T1"), task("T2", status="Completed"))
    box.script("T1", 'echo $$ > "$SIDE/agent"; signal began; sleep 600')
    cluster.worker("one")
    refs = cluster.refs()
    run = cluster.start_run()
    box.await_signal("began")
    run.kill()
    box.finish(run, None)
    box.plan(task("T2", status="Completed"))
    cluster.run()
    cluster.await_words("one", "finished")
    assert not alive((box.side / "agent").read_text())
    assert cluster.refs() == refs
