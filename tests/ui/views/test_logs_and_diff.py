import json
import os

import pytest

from planwave.history.logs import LogReader, latest_action
from planwave.system.state_folder import Layout

from support import task, wait_until
from support.scenes import HOLD, says, tool_call


def save_diff(box, *arguments):
    with open(box.side / "patch", "wb") as file:
        box.planwave("diff", "plan.md", *arguments, stdout=file)
    return box.side / "patch"


def test_a_transcript_is_readable_and_raw_is_exact(box):
    box.plan(task("T1", validation="`echo all good`"))
    call = tool_call("Bash", command="make lint")
    box.script("T1", says(call) + r"printf '\033[2Jplain\n'; echo oops >&2; work; report")
    box.run("--setup", "echo installing")
    text = box.planwave("logs", "plan.md", "t1").stdout
    parts = ["\ninstalling", "Bash: make lint", "\nplain", "oops", "\nall good", "completed"]
    assert sorted(parts, key=text.index) == parts
    assert "\x1b" not in text
    assert "tool_use" not in text
    raw = box.planwave("logs", "plan.md", "T1", "--raw")
    assert (raw.stdout, raw.stderr) == (f"{json.dumps(call)}\n\x1b[2Jplain\n", "oops\n")


def test_follow_waits_for_the_task_and_stays_through_its_retry(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T1", HOLD)
    box.script(
        "T2",
        'echo "try $PLANWAVE_ATTEMPT"; await seen; [ $PLANWAVE_ATTEMPT = 2 ]; work; report',
    )
    run = box.start_run()
    box.await_signal("T1")
    follower = box.start("logs", "plan.md", "T2", "--follow")
    assert "waiting" in follower.stderr.readline()
    box.signal("go")
    assert "try 1\n" in iter(follower.stdout.readline, "")
    box.signal("seen")
    rest = follower.stdout.read()
    assert "try 1" not in rest.splitlines()
    assert rest.index("failed") < rest.index("try 2") < rest.index("completed")
    box.finish(follower)
    box.finish(run)
    assert "try 1" in box.planwave("logs", "plan.md", "T2", "--attempt", "1").stdout
    refusal = box.planwave("logs", "plan.md", "T2", "--attempt", "3", expect=2)
    assert "choose from 1, 2" in refusal.stderr


def test_a_log_that_is_set_aside_is_not_read_twice(tmp_path):
    (tmp_path / "agent.out").write_text("one\ntw")
    reader = LogReader(tmp_path)
    assert [line.data for line in reader.lines(final=False)] == [b"one\n"]
    (tmp_path / "agent.out").rename(tmp_path / "agent.1.out")
    (tmp_path / "agent.out").write_text("three\n")
    assert [line.data for line in reader.lines(final=False)] == [b"tw", b"three\n"]


def test_the_latest_action_is_the_last_whole_event(tmp_path):
    call = json.dumps(tool_call("Read", file_path=f"{tmp_path}/a.py"))
    (tmp_path / "agent.out").write_text("x" * 10**6 + f"\n{call}\n{call[:30]}")
    assert latest_action(Layout(tmp_path, tmp_path / "plan.md"), ".", "agent") == "Read: a.py"


def test_the_diff_of_what_landed_rebuilds_it_and_changes_nothing(box):
    box.sh("seq 50 > old.txt; echo bye > gone.txt")
    box.commit()
    box.plan(task("T1", touches="`**`"))
    box.script(
        "T1",
        r"mv old.txt new.txt; rm gone.txt; printf 'a\r\n\033[1m\351\n' >> README.md;"
        r"printf '\0\1\2' > 'bin é'; chmod +x 'bin é'; ln -s new.txt link; report",
    )
    box.run()
    landed, state = box.tree(), sorted((box.root / ".planwave").rglob("*"))
    box.sh("git checkout -q . && git clean -fq -e plan.md")
    git_folder = box.git_folder()
    patch = save_diff(box, "T1")
    assert (box.git_folder(), sorted((box.root / ".planwave").rglob("*"))) == (git_folder, state)
    box.git("apply", patch)
    assert box.tree() == landed


def test_each_failed_attempt_keeps_its_own_diff(box):
    box.plan(task("T1"), task("T2", touches=""))
    box.script("T1", 'echo "try $PLANWAVE_ATTEMPT" > t1.txt; exit 1')
    box.script("T2", "report")
    box.run(expect=1)
    assert "+try 2" in save_diff(box, "T1").read_text()
    box.git("apply", save_diff(box, "T1", "--attempt", "1"))
    assert box.read("t1.txt") == "try 1\n"
    empty = box.planwave("diff", "plan.md", "T2")
    assert (empty.stdout, "changed no file" in empty.stderr) == ("", True)


def test_lost_objects_are_explained(box):
    box.plan(task("T1"))
    box.run()
    box.sh("rm -r .planwave/objects")
    assert "can no longer be made" in box.planwave("diff", "plan.md", "T1", expect=2).stderr


def test_logs_show_a_workers_checks_on_the_merged_tree(box):
    box.plan(task("T1", check_command="echo alone"))
    box.run()
    box.write(".planwave/runs/1/T1/1/merged-check.log", "together\n")
    shown = box.planwave("logs", "plan.md", "T1").stdout
    assert shown.index("alone") < shown.index("── merged-check\ntogether")


def test_a_follower_that_lags_behind_the_whole_run_still_tells_how_it_ended(box):
    box.plan(task("T1"))
    box.script("T1", f"seq 60000; {HOLD}")
    run = box.start_run()
    box.await_signal("T1")
    readers = [box.start("logs", "plan.md", "T1", *follow) for follow in ([], ["--follow"])]
    for each in readers:  # the full pipe then holds it up
        assert "1\n" in iter(each.stdout.readline, "")
    box.signal("go")
    box.finish(run)
    once, followed = (each.stdout.read().splitlines()[-1] for each in readers)
    assert (once, followed.split()[1]) == ("── running", "completed")


def test_following_ends_when_nobody_reads(box):
    box.plan(task("T1"))
    box.script("T1", 'signal T1; until test -e "$SIDE/go"; do echo more; sleep 0.05; done')
    run = box.start_run()
    box.await_signal("T1")
    follower = box.start("logs", "plan.md", "T1", "--follow")
    follower.stdout.close()
    wait_until(lambda: follower.poll() is not None)
    assert (follower.returncode, follower.stderr.read(), run.poll()) == (0, "", None)
    run.terminate()
    box.finish(run, expect=130)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_cannot_be_saved_is_an_error(box):
    box.plan(task("T1", run_command="`echo hi | tee t1.txt`"))
    box.run()
    for verb, *rest in (["diff", "T1"], ["logs", "T1", "--raw"], ["graph"], ["status", "--json"]):
        with open("/dev/full", "w") as full:
            said = box.planwave(verb, "plan.md", *rest, stdout=full, expect=2).stderr
        assert "the output is incomplete" in said


def test_a_patch_made_in_a_subfolder_says_where_it_applies(box):
    box.plan(task("T1"))
    below = box.write("src/a.py", "").parent
    box.run()
    assert box.planwave("diff", "plan.md", "T1").stderr == ""
    said = box.planwave("diff", "../plan.md", "T1", cwd=below).stderr
    assert f"run `git apply` in {box.root}:" in said
