"""What macOS and Windows do differently, imitated."""

import os
import resource
import signal
import sys
import unicodedata

import pytest

from planwave.plans.open import open_store

from support import alive, kill_watchdog, task, wait_until

ENVIRON = "import psutil\ndef environ(_): {}\npsutil.Process.environ = environ"
# The orphan is in a session of its own, and its parent ends once `go` is signalled.
ORPHAN = f"""
{sys.executable} -c 'import os; os.setsid(); os.execvp("sleep", ["sleep", "600"])' &
echo $! > "$SIDE/orphan"; echo $$ > "$SIDE/agent"; signal started; await go; work; report
"""


def after(code):
    """The command, in a Python that first runs this code."""
    return (sys.executable, "-c", f"{code}\nfrom planwave.ui.cli import main\nmain()")


def test_without_fcntl_one_line_names_wsl(box):
    windows = after("import sys\nsys.modules['fcntl'] = sys.modules['resource'] = None")
    for words in (["--help"], ["task", "list"]):
        (line,) = box.planwave(*words, program=windows, expect=2).output.splitlines()
        assert "WSL" in line


@pytest.mark.parametrize(("soft", "hard", "count"), [(48, None, 50), (256, 256, 100)])
@pytest.mark.slow
def test_many_tasks_run_at_once_with_few_open_files(box, soft, hard, count):
    ids = [f"T{number}" for number in range(1, count + 1)]
    box.plan(*map(task, ids))
    gate = box.side / "gate"
    os.mkfifo(gate)
    for each in ids:
        box.script(each, 'exec 3< "$SIDE/gate"; signal "in.$id"; cat <&3; work; report')
    limits = soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]

    with open(gate, "r+b", buffering=0):
        run = box.start_run(
            *("-j", count, "--retries", "0"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits),
        )
        wait_until(lambda: run.poll() is not None or len(list(box.side.glob("in.*"))) == count)
    box.finish(run)

    assert list(box.statuses().values()) == ["Completed"] * count


def test_an_error_in_reading_an_environment_does_not_end_the_run(box):
    box.plan(task("T1"))
    box.script("T1", "signal started; await go; work; report")
    run = box.start_run(program=after(ENVIRON.format("raise SystemError")))
    box.await_signal("started")
    stranger = box.start(program=("sleep", "600"))  # only newer processes are examined
    box.signal("go")
    box.finish(run)
    assert box.task("T1").done and stranger.poll() is None


@pytest.mark.parametrize("killed", [False, True], ids=["finished", "killed"])
def test_an_orphan_whose_environment_is_hidden_is_ended(box, killed):
    hiding = after(ENVIRON.format("return {}"))
    box.plan(task("T1"))
    box.script("T1", ORPHAN)
    run = box.start_run(program=hiding)
    box.await_signal("started")
    orphan, agent = (int((box.side / name).read_text()) for name in ("orphan", "agent"))
    noted = next(box.root.glob(".planwave/runs/1/T1/*/processes"))
    try:
        wait_until(lambda: str(orphan) in noted.read_text().split())
        if killed:
            kill_watchdog(run)
            run.kill()
            box.finish(run, expect=-signal.SIGKILL)
        box.signal("go")
        wait_until(lambda: not alive(agent))
        if killed:
            box.script("T1", "work; report")
            run = box.start_run(program=hiding)
        box.finish(run)
        assert not alive(orphan)
    finally:
        if alive(orphan):
            os.kill(orphan, signal.SIGKILL)


def ignoring_case(folder, listed):
    """Code after which a folder lists one name of a file that has several."""
    return (
        f"import os\nlistdir = os.listdir\n"
        f"os.listdir = lambda path='.': [{listed!r}] if path == {str(folder)!r} else listdir(path)"
    )


def test_two_spellings_of_a_plan_share_one_lock(box):
    plan = box.plan(task("T1"))
    box.script("T1", "signal started; await go; work; report")
    first = box.start_run()
    box.await_signal("started")
    for other in (box.root / "Plan.md", box.root / "pLAN.MD"):
        if not other.exists():
            os.link(plan, other)

    second = box.run(plan="Plan.md", program=after(ignoring_case(box.root, "plan.md")), expect=2)

    assert "plan.md: another run of this plan is under way" in second.output
    box.signal("go")
    box.finish(first)


def test_a_folder_takes_the_accents_that_its_parent_lists(tmp_path, monkeypatch):
    listed, typed = (unicodedata.normalize(form, "café") for form in ("NFD", "NFC"))
    for name in (listed, typed):
        (tmp_path / name).mkdir(exist_ok=True)
    monkeypatch.setattr(os, "listdir", lambda _: [listed])
    assert open_store(tmp_path / typed / "plan.md").path.parent.name == listed


def test_two_plans_that_differ_in_case_stay_apart_where_case_counts(tmp_path):
    for name in ("plan.md", "PLAN.MD"):
        (tmp_path / name).touch()
    names = {open_store(tmp_path / name).path.name for name in ("plan.md", "PLAN.MD")}
    assert names == {path.name for path in tmp_path.iterdir()}
