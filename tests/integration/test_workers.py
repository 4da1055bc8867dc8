"""Attempts on Temporal workers: a real server, real workers, and a git remote between them."""

import base64
import re

import pytest

from support import Sandbox, task, wait_until
from support.cluster import IMPATIENT, provide_cluster
from support.fake_claude import install, sessions
from support.tls_front import TlsFront

cluster = pytest.fixture(provide_cluster)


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
    for n in range(1, 41):
        first = "signal $WORKER-used; "
        if n == 6:
            first += 'echo $WORKER >> "$SIDE/who"; signal began; await go; '
        elif n > 20:  # so that one worker cannot do it all
            first += "await one-used; await two-used; "
        script = box.side / f"script.T{n}"
        box.script(f"T{n}", first + (script.read_text() if n > 1 else "work; report"))
    workers = {name: cluster.worker(name) for name in ("one", "two")}
    refs, git_folder = cluster.refs(), box.git_folder()
    options = ("-j", "8", "--retries", "0", *(IMPATIENT if fault == "worker killed" else ()))
    run = cluster.start_run(*options)
    box.await_signal("began")
    if fault == "worker killed":
        workers[(box.side / "who").read_text().split()[0]].kill()
    elif fault == "run killed":
        run.kill()
        box.finish(run, None)
        run = cluster.start_run(*options)
    elif fault == "server restarted":
        cluster.kill_server()
        cluster.await_words("run", "does not answer")
        cluster.start_server()
    box.signal("go")
    shown = cluster.finish(run).stdout
    assert (box.tree(), box.read("plan.md")) == local_result
    assert (cluster.refs(), box.git_folder()) == (refs, git_folder)
    assert max(row["attempts"] for row in box.rows().values()) == 1
    if fault == "worker killed":
        assert "T6: its worker was lost" in shown
    elif fault != "server restarted":  # a server that dies may lose track of an attempt
        assert len(box.calls()) == 40
    for log in map(cluster.log, workers):
        assert "starting" in log and "WARN" not in log
        assert not re.search(r"\S\d\d:\d\d:\d\d ", log), "two lines ran together"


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
        "from planwave.attempt.judge import Judge\nJudge.judge = lambda *_: []\n"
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
    cluster.finish(run)
    output = box.read(f"{box.rows()['T1']['logs']}/agent.out")
    assert output == f"key: {'*' * len(secret)}\n" + "".join(f"{n}\n" for n in range(1, 1000001))
    assert (box.root / "large").stat().st_size == 6_000_000
    assert secret not in box.read("plan.md")
    asked = ("activity", "describe", "--activity-id", cluster.await_completed(), "--output", "json")
    history = wait_until(lambda: cluster.ask(*asked).stdout)
    payloads = [base64.b64decode(data) for data in re.findall(r'"data": "([\w+/=]+)"', history)]
    history += b"".join(payloads).decode()
    assert "refs/planwave" in history
    assert not any(text in history for text in (secret, "Words of the plan", str(cluster.remote)))


def test_a_worker_s_folder_inside_the_project_does_not_travel(box, cluster):
    (box.side / "one").symlink_to(box.root / "work")
    cluster.worker("one")
    assert box.exists("work/repository")
    assert box.git("status", "--porcelain") == ""


def test_queues_and_namespaces(box, cluster):
    box.env["TEMPORAL_NAMESPACE"] = "other"
    box.plan(task("T1"), task("T2", queue="gpu"))
    for name in ("T1", "T2"):
        box.script(name, f'echo "$WORKER$TEMPORAL_NAMESPACE" > {name.lower()}.txt; report')
    cluster.worker("plain")
    cluster.run("T1")
    # With so little patience, a run can also give up on a server that is merely slow.
    advice = "--max-wait is over; start one with `planwave worker --task-queue gpu`"
    wait_until(lambda: advice in cluster.run("--max-wait", "0", expect=1).stdout)
    assert box.statuses() == {"T1": "Completed", "T2": "Pending"}
    run = cluster.start_run()
    cluster.await_words("run", "no worker is free on the task queue gpu")
    cluster.worker("large", "--task-queue", "gpu")
    cluster.finish(run)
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
    cluster.kill_server()
    assert f"cannot use Temporal at {cluster.address}" in cluster.run(expect=2).stderr
    said = cluster.run("--remote", f"file://me:pass@word@{box.side}/gone.git", expect=2).stderr
    assert f"file://{box.side}/gone.git cannot be used" in said
    assert not box.exists(".planwave")
    worker = ("worker", *cluster.options, *box.agent, "--dir", box.side / "one")
    assert "cannot use Temporal" in box.planwave(*worker, expect=2).stderr
    assert "has no name" in box.planwave(*worker, "--task-queue", "", expect=2).stderr
    url = ("--temporal", f"http://{cluster.address}")
    assert "give HOST:PORT" in box.planwave(*worker, *url, expect=2).stderr


def test_kept_work_questions_and_idle_agents_are_as_they_are_locally(box, cluster):
    check = "grep -q mended t1.txt || { echo $((6 * 7)) wanted; false; }"
    box.plan(
        task("T1", check_command=check),
        task("T2"),
        task("T3"),
        task("T4", validation="`true && true`"),
    )
    box.script(
        "T1", "[ -e t1.txt ] && { echo mended >> t1.txt; report; } || { work; touch stray; }"
    )
    box.script("T2", "[ -e t2.txt ] && report || { work; report 'Tabs?' t2.txt Blocked; }")
    box.script("T3", "work; report; exec sleep 600")
    box.script("T4", "report 'It was there.' none")
    cluster.worker("one")
    options = ("--keep-work", "--idle-timeout", "3")
    cluster.finish(cluster.start_run(*options), 1)
    assert list(box.statuses().values()) == ["Completed", "Failed", "Completed", "Failed"]
    assert box.read("t1.txt") == "T1\nmended\n" and not box.exists("stray")
    assert "42 wanted" in box.prompt("T1", 2) and "may not change stray" in box.prompt("T1", 2)
    assert box.rows()["T2"]["question"] == "Tabs?" and "nothing_to_do" in box.rows()["T4"]
    box.planwave("answer", "plan.md", "T2", "Spaces.")
    box.planwave("accept", "plan.md", "T4")
    cluster.finish(cluster.start_run(*options))
    assert box.read("t2.txt") == "T2\n" and "Spaces." in box.prompt("T2")


def test_an_outage_on_workers_fails_no_task_and_a_fallback_takes_over(box, cluster):
    box.plan(*(task(f"T{number}") for number in range(1, 5)))
    for number in range(1, 5):
        box.script(f"T{number}", '[ -n "$SPARE" ] || { echo offline >&2; exit 1; }; work; report')
    settings = box.side / "one/planwave.toml"
    settings.parent.mkdir()
    settings.write_text("""[agents.spare]\ncommand = 'SPARE=1 bash "$SIDE/agent.sh"'""")
    cluster.worker("one")
    assert "looks like an outage" in cluster.finish(cluster.start_run(), 1).stdout
    assert set(box.statuses().values()) == {"Pending"}
    cluster.finish(cluster.start_run("--fallback-agent", "spare"))
    assert {row["agent"] for row in box.rows().values()} == {"spare"}


def test_a_worker_resumes_its_agents_session_on_the_kept_work(box, cluster):
    install(box).plan(task("T1"))
    box.script("T1", "[ -e t1.txt ] && report || work")
    cluster.worker("one")
    assert "Cost: $2.00" in cluster.run().stdout
    assert sessions(box) == [["T1", "T1"]] and box.read("t1.txt") == "T1\n"


def test_a_worker_confines_an_attempt_when_the_run_asks(box, cluster, sandboxed):
    box.plan(task("T1", check_command="test ! -w ~/.gitconfig"))
    box.write("planwave.toml", "sandbox = 'on'\n")
    agent = box.side / "agent.sh"
    agent.write_text(agent.read_text().replace('> "$SIDE/', '> "/tmp/'))
    box.script("T1", "git log > /dev/null; touch ~/escaped || work; report")
    cluster.worker("one")
    assert "no sandbox" not in cluster.finish(cluster.start_run()).stdout
    assert box.read("t1.txt") == "T1\n"


def test_a_worker_proves_a_task_and_runs_its_own_check_again_on_the_merged_tree(box, cluster):
    box.plan(task("T1", "calc.sh, tests/"), task("T2"))
    box.script(
        "T1",
        """signal began; wait_for test -e "$SIDE/../project/t2.txt"
        mkdir tests; echo 'echo 6' > calc.sh
        echo 'test "$(sh calc.sh)" = 6' > tests/calc.sh
        report; echo '- **check**: `sh tests/calc.sh`' >> "$PLANWAVE_TASK_FILE" """,
    )
    box.script("T2", "await began; work; report")
    cluster.worker("one")
    box.finish(cluster.start_run("--prove"))
    row = box.rows()["T1"]
    assert (row["evidence"], row["own_check"]) == ("proven", "sh tests/calc.sh")
    assert "$ sh tests/calc.sh" in box.read(f"{row['logs']}/merged-check.log")
