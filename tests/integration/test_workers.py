"""Attempts on Temporal workers: a real server, real workers, and a git remote between them."""

import base64
import json
import re
import signal
import time

import pytest

from support import Sandbox, alive, task, wait_until
from support.cluster import TEMPORAL, Cluster
from support.tls_front import TlsFront

PATIENT = ("--heartbeat-timeout", "40")
IMPATIENT = ("--heartbeat-timeout", "8")


@pytest.fixture
def cluster(box):
    if not TEMPORAL.exists():
        pytest.skip("Temporal is not installed; run scripts/install-temporal")
    return Cluster(box)


def forty_tasks(box):
    """A binary tree. Each task builds on its parent's file."""
    box.write("README.md", "hello\nuncommitted\n")
    blocks = [task("T1")]
    for n in range(2, 41):
        check = f"grep -q T{n} t{n}.txt" if n % 5 == 0 else None
        blocks.append(task(f"T{n}", f"t{n}.txt", f"T{n // 2}", check_command=check))
        box.script(f"T{n}", f"cat README.md t{n // 2}.txt > t{n}.txt; work; report")
    box.plan(*blocks)


@pytest.fixture(scope="module")
def local_result(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("local"))
    forty_tasks(box)
    box.run()
    return box.tree(), box.read("plan.md")


@pytest.mark.parametrize("fault", ["none", "worker killed", "run killed", "server restarted"])
def test_forty_tasks_end_as_a_local_run_does(box, cluster, local_result, fault):
    forty_tasks(box)
    pause = 'echo $WORKER > "$SIDE/who"; signal began; await go; '
    box.script("T6", pause + (box.side / "script.T6").read_text())
    workers = {name: cluster.worker(name) for name in ("one", "two")}
    refs, git_folder = cluster.refs(), box.git_folder()
    options = ("-j", "8", "--retries", "0", *(IMPATIENT if fault == "worker killed" else PATIENT))
    run = cluster.start_run(*options)
    box.await_signal("began")
    if fault == "worker killed":
        workers[(box.side / "who").read_text().strip()].kill()
    elif fault == "run killed":
        run.kill()
        box.finish(run, None)
        run = cluster.start_run(*options)
    elif fault == "server restarted":
        cluster.server.kill()
        next(line for line in run.stdout if "does not answer" in line)
        cluster.start_server()
    box.signal("go")
    shown = box.finish(run).stdout
    assert (box.tree(), box.read("plan.md")) == local_result
    assert (cluster.refs(), box.git_folder()) == (refs, git_folder)
    assert max(row["attempts"] for row in box.rows().values()) == 1
    if fault == "worker killed":
        assert "T6: its worker was lost" in shown
    elif fault != "server restarted":  # a server that dies may lose track of an attempt
        assert len(box.calls()) == 40
    assert all("starting" in (box.side / f"{name}.log").read_text() for name in workers)


def test_a_late_result_from_a_lost_worker_never_lands(box, cluster):
    box.plan(task("T1"))
    box.script("T1", "signal $WORKER-began; await $WORKER-go; echo $WORKER > t1.txt; report")
    slow = cluster.worker("slow")
    refs = cluster.refs()
    run = cluster.start_run(*IMPATIENT)
    box.await_signal("slow-began")
    slow.send_signal(signal.SIGSTOP)
    try:
        box.signal("slow-go")
        cluster.worker("quick")
        box.await_signal("quick-began")
    finally:
        slow.send_signal(signal.SIGCONT)
    wait_until(lambda: re.search("finished|gave up", (box.side / "slow.log").read_text()))
    box.signal("quick-go")
    box.finish(run)
    assert (box.read("t1.txt"), cluster.refs()) == ("quick\n", refs)


def test_failures_retries_and_scope_are_as_they_are_locally(box, cluster):
    check = "echo $((6 * 7)) wanted; test $(wc -l < t1.txt) = 2"
    box.plan(
        task("T1", check_command=check), task("T2"), task("T3", run_command="cp set-up t3.txt")
    )
    box.script(
        "T2", "planwave task list 2>&1 | grep 'on a worker'; work; echo x >> README.md; report"
    )
    cluster.worker("one")
    cluster.run("--setup", "echo ready > set-up", "--verify", "test ! -e x", expect=1)
    assert box.statuses() == {"T1": "Completed", "T2": "Failed", "T3": "Completed"}
    assert (box.read("t1.txt"), box.read("README.md")) == ("T1\nT1\n", "hello\n")
    assert "42 wanted" in box.prompt("T1", 2)
    assert "+x" in box.planwave("diff", "plan.md", "T2").stdout
    assert not box.exists("set-up")


def test_checks_run_again_on_the_merged_tree(box, cluster):
    box.plan(task("T1"), task("T2", check_command="test ! -f t1.txt"))
    box.script("T1", "await began; work; report")
    box.script("T2", 'signal began; wait_for test -f "$PLANWAVE_ROOT/t1.txt"; work; report')
    cluster.worker("one")
    cluster.run("--retries", "0", expect=1)
    assert box.rows()["T2"]["error"] == "`test ! -f t1.txt` exited 1"


def test_the_run_judges_scope_even_if_the_worker_does_not(box, cluster):
    (box.side / "sitecustomize.py").write_text(
        "from planwave.run.judgement import Judge\nJudge.judge = lambda *_: []\n"
    )
    box.plan(task("T1"))
    box.script("T1", "work; touch stray; report")
    cluster.worker("lax", PYTHONPATH=str(box.side))
    cluster.run("--retries", "0", expect=1)
    assert box.rows()["T1"]["error"].endswith("changed: stray")


def test_large_logs_arrive_live_and_secrets_do_not(box, cluster):
    secret = "sk-not-a-real-key-0123456789"
    box.write(".gitignore", ".env\n")
    box.write(".env", "PASSWORD=local")
    box.plan(task("T1", "t1.txt, large", description="Words of the plan."))
    box.script(
        "T1",
        """test ! -e .env; echo "key: $MODEL_API_KEY"; await go; seq 1000000
        head -c 6000000 /dev/urandom > large; work; report "Used $MODEL_API_KEY." """,
    )
    cluster.worker("one", MODEL_API_KEY=secret)
    run = cluster.start_run()
    wait_until(lambda: "key: ***" in box.planwave("logs", "plan.md", "T1", expect=None).stdout)
    box.signal("go")
    box.finish(run)
    output = box.read(f"{box.rows()['T1']['logs']}/agent.out")
    assert output == f"key: {'*' * len(secret)}\n" + "".join(f"{n}\n" for n in range(1, 1000001))
    assert (box.root / "large").stat().st_size == 6_000_000
    assert secret not in box.read("plan.md")
    (listed,) = json.loads(cluster.ask("activity", "list", "--output", "json").stdout)
    asked = ("activity", "describe", "--activity-id", listed["activityId"], "--output", "json")
    history = cluster.ask(*asked).stdout
    payloads = [base64.b64decode(data) for data in re.findall(r'"data": "([\w+/=]+)"', history)]
    history += b"".join(payloads).decode()
    assert "refs/planwave" in history
    assert not any(text in history for text in (secret, "Words of the plan", str(cluster.remote)))


def test_an_interrupt_cancels_the_attempt_and_keeps_its_diff(box, cluster):
    box.plan(task("T1"))
    box.script("T1", 'work; echo $$ > "$SIDE/agent"; signal began; sleep 600')
    cluster.worker("one")
    refs = cluster.refs()
    run = cluster.start_run()
    box.await_signal("began")
    run.send_signal(signal.SIGINT)
    box.finish(run, 130)
    assert not alive((box.side / "agent").read_text())
    assert "+T1" in box.read(box.rows()["T1"]["diff"])
    assert cluster.refs() == refs


def test_a_stopped_worker_hands_its_attempt_on_and_a_restarted_one_clears_up(box, cluster):
    box.plan(task("T1"))
    box.script(
        "T1", 'echo $$ > "$SIDE/$LIFE.pid"; signal $LIFE; [ $LIFE = c ] || sleep 600; work; report'
    )
    run = cluster.start_run(*IMPATIENT, "--retries", "0")
    for life, number in (("a", signal.SIGTERM), ("b", signal.SIGKILL)):
        worker = cluster.worker("one", LIFE=life)
        box.await_signal(life)
        worker.send_signal(number)
        worker.wait()
    cluster.worker("one", LIFE="c")
    box.finish(run)
    assert not any(alive((box.side / f"{life}.pid").read_text()) for life in "ab")


def test_an_outage_of_the_remote_loses_no_work(box, cluster):
    box.write(".git/info/exclude", "*.tmp\n")
    box.plan(task("T1"))
    box.script("T1", 'work; touch a.tmp; report; mv "$SIDE/remote.git" "$SIDE/away"; signal gone')
    cluster.worker("one")
    run = cluster.start_run()
    box.await_signal("gone")
    time.sleep(6)  # longer than a single push keeps trying
    (box.side / "away").rename(cluster.remote)
    box.finish(run)
    assert box.calls() == ["T1"]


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
    wait_until(lambda: not alive((box.side / "agent").read_text()) and cluster.refs() == refs)


def test_queues_and_namespaces(box, cluster):
    box.env["TEMPORAL_NAMESPACE"] = "other"
    box.plan(task("T1"), task("T2", queue="gpu"))
    for name in ("T1", "T2"):
        box.script(name, f'echo "$WORKER$TEMPORAL_NAMESPACE" > {name.lower()}.txt; report')
    cluster.worker("plain")
    shown = cluster.run("--max-wait", "1", expect=1).stdout
    assert "no worker is free on the task queue gpu" in shown
    assert box.statuses() == {"T1": "Completed", "T2": "Pending"}
    cluster.worker("large", "--task-queue", "gpu")
    cluster.run()
    assert (box.read("t1.txt"), box.read("t2.txt")) == ("plain\n", "large\n")


def test_mutual_tls_and_an_api_key(box, cluster):
    box.plan(task("T1"))
    box.script("T1", "env > t1.txt; report")
    with TlsFront(box.side, cluster.port) as front:
        cluster.options[1] = front.address
        assert f"cannot use Temporal at {front.address}" in cluster.run(expect=2).stderr
        box.env |= front.variables | {"TEMPORAL_API_KEY": "dummy-temporal-key"}
        worker = cluster.worker("one")
        cluster.run()
        worker.terminate()
        worker.wait()
    assert front.authorizations == {"Bearer dummy-temporal-key"}
    assert "WORKER=one" in box.read("t1.txt") and "TEMPORAL_" not in box.read("t1.txt")


def test_what_cannot_be_reached_is_said_at_once(box, cluster):
    box.plan(task("T1"))
    box.env["TEMPORAL_NAMESPACE"] = "missing"
    assert "missing" in cluster.run(expect=2).stderr
    cluster.server.kill()
    cluster.server.wait()
    assert f"cannot use Temporal at {cluster.address}" in cluster.run(expect=2).stderr
    assert (
        "gone.git cannot be used" in cluster.run("--remote", box.side / "gone.git", expect=2).stderr
    )
    assert not box.exists(".planwave")
    worker = ("worker", *cluster.options, *box.agent, "--dir", box.side / "one")
    assert "cannot use Temporal" in box.planwave(*worker, expect=2).stderr
