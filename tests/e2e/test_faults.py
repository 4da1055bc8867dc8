"""Signals, rival runs, and agents and disks that misbehave."""

import fcntl
import os
import pty
import resource
import shutil
import signal
import sqlite3
import threading

import pytest

from planwave.system.state_folder import Layout

from support import alive, kill_watchdog, plan_of, task

LINGER = """work
    python3 -c 'import os, time; os.setsid(); time.sleep(600)' & echo $! > "$SIDE/child"
    echo $$ > "$SIDE/agent"; signal began; sleep 600"""


def lingering(box):
    return [name for name in ("agent", "child") if alive((box.side / name).read_text())]


def end_at(box, moment, number, *arguments, expect=None):
    run = box.start_run(*arguments)
    box.await_signal(moment)
    if number == signal.SIGKILL:
        kill_watchdog(run)
    os.killpg(run.pid, number)
    return box.finish(run, expect)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_everything_and_loses_nothing(box, number):
    box.plan(task("T1"), task("T2", after="T1"), task("T3", after="T2"))
    box.script("T2", LINGER)
    assert "Interrupted: 1 of 3" in end_at(box, "began", number, expect=130).stdout
    assert (lingering(box), box.calls()) == ([], ["T1", "T2"])
    assert list(box.statuses().values()) == ["Completed", "Pending", "Pending"]
    assert box.task("T2").status == "pending"
    assert "+T2" in box.read(box.rows()["T2"]["diff"])
    assert not box.exists("t2.txt")


def test_an_interrupted_task_that_was_deferred_stays_so(box):
    before = box.plan(task("T1", status="Deferred")).read_text()
    box.script("T1", LINGER)
    end_at(box, "began", signal.SIGINT, "T1", expect=130)
    assert box.read("plan.md") == before


def test_a_closed_terminal(box):
    box.plan(task("T1"))
    box.script("T1", LINGER)
    ours, theirs = pty.openpty()
    name = os.ttyname(theirs)
    run = box.start_run(
        stdout=theirs, stderr=theirs, preexec_fn=lambda: os.close(os.open(name, os.O_RDWR))
    )
    box.await_signal("began")
    os.close(theirs)
    os.close(ours)
    box.finish(run, 130)
    assert (lingering(box), box.statuses()) == ([], {"T1": "Pending"})


@pytest.mark.parametrize("closed", ["| true", ">&-", "<&- >&- 2>&-"])
def test_closed_output_does_not_end_the_run(box, closed):
    box.plan(task("T1"), task("T2", after="T1"))
    box.sh(f"planwave run plan.md --agent-command '{box.agent[1]}' {closed}")
    assert box.summary()["tasks_completed"] == 2


def test_a_second_interrupt_does_not_wait_and_the_next_run_keeps_the_diff(box):
    box.plan(task("T1"))
    stubborn = LINGER.replace("sleep 600", "while :; do sleep 0.1 || :; done")
    box.script("T1", f"trap 'signal asked' TERM; {stubborn}")
    run = box.start_run()
    box.await_signal("began")
    run.send_signal(signal.SIGINT)
    box.await_signal("asked")
    run.send_signal(signal.SIGINT)
    box.finish(run, 130)
    assert (lingering(box), box.statuses()) == ([], {"T1": "Pending"})
    box.script("T1", "work; report")
    box.run()
    assert "+T1" in box.read(".planwave/runs/1/T1/1/change.diff")


def test_a_second_interrupt_while_the_diff_is_saved_leaves_it_to_the_next_run(box):
    box.plan(task("T1"))
    box.script("T1", LINGER)
    hold = 'touch "$SIDE/saving"; until [ -f "$SIDE/go" ]; do sleep 0.02; done; exit 1'
    wrapper = box.side / "bin/git"
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *--binary*) [ -f "$SIDE/go" ] || {{ {hold}; }};; esac\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    wrapper.chmod(0o755)
    run = box.start_run()
    for moment in ("began", "saving"):
        box.await_signal(moment)
        run.send_signal(signal.SIGINT)
    box.finish(run, 130)
    box.signal("go")
    box.script("T1", "work; report")
    box.run()
    assert "+T1" in box.read(".planwave/runs/1/T1/1/change.diff")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_finished_work_is_not_paid_for_again_but_is_checked(box, number):
    first = '[ -f "$SIDE/checking" ] || { touch "$SIDE/checking"; sleep 600; }'
    box.plan(task("T1", check_command=f'{first}; touch "$SIDE/checked"'))
    end_at(box, "checking", number)
    box.run()
    assert (box.calls(), box.read("t1.txt")) == (["T1"], "T1\n")
    assert (box.side / "checked").exists()


def test_work_for_a_task_that_has_since_been_rewritten_is_not_used(box):
    box.plan(task("T1", check_command='touch "$SIDE/checking"; sleep 600'))
    end_at(box, "checking", signal.SIGKILL)
    box.plan(task("T1", description="Something else."))
    box.run()
    assert box.calls() == ["T1", "T1"]
    assert "+T1" in box.read(".planwave/runs/1/T1/1/change.diff")


def test_after_a_kill_agents_are_stopped_and_their_word_is_not_taken(box):
    box.plan(task("T1", owner="backend"))
    box.script("T1", LINGER)
    end_at(box, "began", signal.SIGKILL)
    box.planwave("task", "update", "T1", "--status", "completed", "--plan", "plan.md")
    stranger = box.start("600", program=["sleep"])
    with open(box.root / ".planwave/runs/1/T1/1/processes", "a") as roll:
        roll.write(f"{stranger.pid} 1.5\n")  # as if the agent's pid had been given out again
    assert lingering(box) == ["agent", "child"]
    box.script("T1", "work; report")
    assert "so it is reopened" in box.run().stdout
    assert (lingering(box), alive(stranger.pid)) == ([], True)
    assert box.read("t1.txt") == "T1\n"
    assert "+T1" in box.read(".planwave/runs/1/T1/1/change.diff")


def test_edits_in_place_outlast_attempts_that_add_nothing(box):
    box.plan(task("T1"))
    for moment in ("first", "second"):
        box.script("T1", f"echo same > t1.txt; signal {moment}; sleep 600")
        end_at(box, moment, signal.SIGKILL, "--in-place")
    box.run("--in-place", "--setup", "false", expect=1)
    box.script("T1", "echo same > t1.txt; report")
    box.run("--in-place")
    assert box.task("T1").files == "`t1.txt`"


def test_after_a_kill_the_gate_is_stopped_too(box):
    box.plan(task("T1"))
    gate = 'echo $$ > "$SIDE/gate"; touch "$SIDE/began"; sleep 600'
    end_at(box, "began", signal.SIGKILL, "--verify", gate)
    box.run()
    assert not alive((box.side / "gate").read_text())


def test_a_second_run_of_a_plan_is_refused(box):
    box.plan(task("T1"))
    box.script("T1", "signal began; await go; work; report")
    first = box.start_run()
    box.await_signal("began")
    assert f"pid {first.pid}," in box.run(plan="./plan.md", expect=2).stderr
    box.signal("go")
    box.finish(first)


def test_a_slow_look_at_the_lock_is_not_taken_for_a_run(box):
    layout = Layout(box.root, box.plan(task("T1")))
    layout.create_state()
    with open(layout.state / "locks" / layout.key, "w") as looking:
        fcntl.flock(looking, fcntl.LOCK_SH)
        threading.Timer(1, looking.close).start()
        with layout.run_lock():
            assert layout.running_pid() == os.getpid()


def test_two_plans_share_a_repository(box):
    box.write("shared", "a\n" + "-\n" * 9 + "b\n")
    for name, other in ("ab", "ba"):
        first, *rest = (f"{name.upper()}{n}" for n in range(1, 6))
        box.write(f"{name}.md", plan_of(task(first, "shared"), *map(task, rest)))
        edit = f"sed s/{name}/{name.upper()}/ shared > new; mv new shared"
        box.script(first, f"signal {name}; await {other}; {edit}; report")
    runs = [box.start_run("--retries", "0", plan=f"{name}.md") for name in "ab"]
    assert "is also the summary of" in "".join(box.finish(run).stdout for run in runs)
    assert box.read("shared") == "A\n" + "-\n" * 9 + "B\n"
    assert len(list(box.root.glob("*.txt"))) == 8


def test_an_agent_that_reads_no_prompt_and_prints_garbage(box):
    box.plan(task("T1", description="word " * 100_000))
    noise = r"head -c 50000000 /dev/zero; printf '\377\376'; printf '\377' >&2"
    command = f'{noise}; bash "$SIDE/agent.sh" < /dev/null'
    box.planwave("run", "plan.md", "--agent-command", command)
    assert len(box.read("plan_execution_summary.json")) < 100_000


def test_an_agent_that_prints_without_end_is_stopped(box):
    box.plan(task("T1"))
    # A hole makes the output as long as two gigabytes without filling the disk.
    box.script("T1", "python3 -c 'import os; os.ftruncate(1, 2 << 30)'; sleep 600")
    box.run("--retries", "0", expect=1)
    assert "printed more than the limit of 1 GB" in box.rows()["T1"]["error"]


def test_a_read_only_plan_is_refused(box):
    box.plan(task("T1")).chmod(0o444)
    assert "plan.md: is read-only" in box.run(expect=2).stderr
    assert box.calls() == []


def test_a_plan_that_becomes_read_only_is_brought_up_to_date_later(box):
    plan = box.plan(task("T1"), task("T2", after="T1"))
    box.script("T1", 'chmod 444 "$PLANWAVE_PLAN"; work; report')
    assert "does not yet say that T1 landed" in box.run(expect=1).stdout
    plan.chmod(0o644)
    box.run()
    assert (box.calls(), box.read("t1.txt")) == (["T1", "T2"], "T1\n")


def limited_to(size):
    """A limit on the size of files makes writes fail as a full disk does."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_no_room_for_a_landing_leaves_nothing_half_written(box):
    box.plan(task("T1", "."))
    box.script("T1", "ulimit -f unlimited; work; head -c 3000000 /dev/zero > zeros; report")
    before = box.tree()
    assert "its work is kept" in box.run(expect=1, preexec_fn=limited_to(2_000_000)).stdout
    assert (box.tree(), box.task("T1").done) == (before, False)
    box.run()
    assert box.calls() == ["T1"]
    assert len(box.read("zeros")) == 3_000_000


@pytest.mark.parametrize("size", [0, 2_000, 40_000, 100_000, 1_000_000])
def test_no_room_for_the_records_is_a_clear_failure(box, size):
    box.plan(task("T1", description="word " * 300_000), task("T2", after="T1"))
    before = box.read("plan.md")
    done = box.run(expect=None, preexec_fn=limited_to(size))
    assert done.returncode in (1, 2)
    assert "disk" in done.output
    assert box.read("plan.md") == before
    box.run()


def test_a_journal_from_a_newer_release_is_left_alone(box):
    box.plan(task("T1"))
    box.run()
    with sqlite3.connect(box.root / ".planwave/journal.db") as journal:
        assert journal.execute("PRAGMA user_version").fetchone() == (1,)
        journal.execute("PRAGMA user_version = 99")
    journal.close()
    assert "written by a newer planwave" in box.run(expect=2).stderr


def test_the_state_folder_may_be_deleted_between_runs(box):
    box.plan(task("T1"), task("T2"))
    box.run("T1")
    box.sh("rm -rf .planwave")
    box.run()
    assert box.exists("t2.txt")


def test_losing_the_state_folder_in_mid_run_is_not_blamed_on_the_task(box):
    box.plan(task("T1"))
    box.script("T1", 'work; report; rm -rf "$PLANWAVE_ROOT/.planwave"')
    assert ".planwave was deleted during the run" in box.run(expect=1).stdout
    assert (box.statuses(), box.calls()) == ({"T1": "Pending"}, ["T1"])
    assert ".planwave" not in box.git("status", "--short")


def test_a_project_that_git_cannot_read_fails_no_task(box):
    box.sh("git config filter.x.required true; echo '*.db filter=x' > .gitattributes; echo > a.db")
    box.plan(task("T1"))
    assert "the project cannot be read" in box.run(expect=1).stdout
    assert box.statuses() == {"T1": "Pending"}
