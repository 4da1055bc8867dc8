"""Work outlasts `git gc` and a power cut, and what is stored grows in step with it."""

import os
import re
import sys

import pytest

from support import task

PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"


def test_a_diff_outlasts_the_users_own_objects(box):
    box.sh("echo draft >> README.md; git add README.md")
    box.plan(task("T1", "README.md"))
    box.script("T1", "echo polished > README.md; report")
    box.run()
    box.sh(f"git commit -qam done; {PRUNE}")
    assert "-draft" in box.planwave("diff", "plan.md", "T1").stdout


@pytest.mark.parametrize("ending", ["exit 1", "report"])
def test_work_on_a_commit_that_is_pruned_meanwhile_is_kept(box, ending):
    box.write("src/deep/file", "dropped\n")
    box.commit()
    box.plan(task("T1", "src/"))
    drop = f'(cd "$PLANWAVE_ROOT"; git reset -q --hard HEAD~; {PRUNE})'
    box.script("T1", f"echo valuable >> src/deep/file; {drop}; {ending}")
    box.run("--retries", "0", expect=1)
    assert "+valuable" in box.read(".planwave/runs/1/T1/1/change.diff")


@pytest.mark.parametrize(
    "hide", ["git stash -qu", "git switch -qc own; git add .; git commit -qm x; git switch -q -"]
)
def test_work_that_an_agent_hid_in_its_own_git_is_kept(box, hide):
    box.plan(task("T1"))
    box.script("T1", f"echo valuable > t1.txt; {hide}; exit 1")
    assert "stashed or committed is kept in" in box.run("--retries", "0", expect=1).stdout
    assert "+valuable" in box.read(".planwave/runs/1/T1/1/commits.patch")


def test_old_snapshots_go_during_a_run_and_all_at_its_end(box):
    size, count = 100_000, 30
    box.write("dev.db", os.urandom(size))
    box.plan(*(task(f"T{n}", check_command="true") for n in range(count)))
    measure = 'find "$PLANWAVE_ROOT/.planwave" -type f -size +90k ! -name "journal*" | wc -l'
    for n in range(count):
        row = 'echo row >> "$PLANWAVE_ROOT/dev.db"'
        box.script(f"T{n}", f'{row}; {measure} >> "$SIDE/copies"; work; report')
    box.run("-j", "1", "--retries", "0")
    assert max(map(int, (box.side / "copies").read_text().split())) < count / 2
    stored = (path for path in box.root.glob(".planwave/*/**/*") if path.is_file())
    assert all(path.stat().st_size < size for path in stored)


TRACE = """
import os, sqlite3, sys
from planwave.ui.cli import main

def note(what):
    with open(os.environ["SIDE"] + "/trace", "a") as file:
        print(what.replace(os.getcwd(), "."), file=file)

fsync, connect = os.fsync, sqlite3.connect
os.fsync = lambda fd: note("flush " + os.readlink(f"/proc/self/fd/{fd}")) or fsync(fd)
sys.addaudithook(lambda event, words: event == "os.rename" and note(f"rename {words[1]}"))

def traced(*words, **options):
    connection = connect(*words, **options)
    def statement(text):
        if text.startswith("UPDATE attempts") and mode[0].endswith("FULL"):
            note("journal " + text.split("state = ")[1].split()[0].strip("',"))
        if text.startswith("PRAGMA synchronous"):
            mode[0] = text
    mode = [""]
    connection.set_trace_callback(statement)
    return connection

sqlite3.connect = traced
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_step_of_a_landing_is_on_the_disk_before_the_next(box):
    box.plan(task("T1", "src/"))
    box.script("T1", "mkdir src; touch src/new; report")
    box.forks = False
    box.run(program=(sys.executable, "-c", TRACE))
    steps = iter(re.sub(r"batch-\d+", "1", (box.side / "trace").read_text()).splitlines())
    expected = [
        "flush ./.planwave/objects/",
        "journal worked",
        "flush ./.planwave/landing/1/new/src/new",
        "rename ./.planwave/landing/1/steps",
        "flush ./.planwave/landing/1",
        "rename ./src/new",
        "flush ./src",
        "flush .",
        "journal landed",
        "rename ./plan.md",
    ]
    assert [each for each in expected if any(step.startswith(each) for step in steps)] == expected
