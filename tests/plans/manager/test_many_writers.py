"""Real processes that write at the same time, or are killed as they write."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from planwave import TaskManager

EACH = 25 if "PLANWAVE_TEST_STORM" in os.environ else 6
WORKER = """
import json, sys
from planwave import RefusedError, TaskManager
tasks, me = TaskManager(sys.argv[1]), int(sys.argv[2])
for line in sys.stdin:
    try:
        print(json.dumps(eval(line)), flush=True)
    except RefusedError as error:
        print(json.dumps({"refused": str(error)}), flush=True)
"""

DOOMED = """
import os, signal, sys
from planwave.ui.cli import main
sys.dont_write_bytecode = True
left = int(sys.argv.pop(1))
def before(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.rename", "os.remove", "os.chmod"):
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        left -= 1
sys.addaudithook(before)
main()
"""


def python(box, source):
    """The command that runs this source. Given as a file, it can be started as a fork."""
    (box.side / "main.py").write_text(source)
    return sys.executable, "-P", box.side / "main.py"


class Workers:
    """Processes that are started first, so that they all begin each piece of work together."""

    def __init__(self, box, plan, number):
        program = python(box, WORKER)
        self.all = [
            box.start(plan, me, program=program, stdin=subprocess.PIPE) for me in range(number)
        ]
        self.ask("'ready'")

    def ask(self, expression):
        for process in self.all:
            print(expression, file=process.stdin, flush=True)
        lines = [process.stdout.readline() or process.stderr.read() for process in self.all]
        assert all("Traceback" not in line for line in lines), lines
        return list(map(json.loads, lines))


def test_8_processes_create_link_and_claim_at_once(box, plan, tasks):
    workers = Workers(box, plan, 8)

    # Every write is followed by a read, which would fail on a torn file.
    made = workers.ask(f"[tasks.get(tasks.create(f'{{me}}-{{n}}').id).id for n in range({EACH})]")
    subjects = {each: f"{me}-{n}" for me, ids in enumerate(made) for n, each in enumerate(ids)}
    assert len(subjects) == 8 * EACH
    assert {task.id: task.subject for task in tasks.tasks()} == subjects

    hub = tasks.create("Waits for all").id
    workers.ask(f"[tasks.update({hub!r}, add_blocked_by=[each]).id for each in {made}[me]]")
    assert sorted(tasks.get(hub).depends_on) == sorted(subjects)

    won = workers.ask("[task.id for task in iter(lambda: tasks.claim(owner=f'w{me}'), None)]")
    assert sum(map(len, won)) == 8 * EACH
    owners = {each: f"w{me}" for me, ids in enumerate(won) for each in ids}
    assert {task.id: task.owner for task in tasks.tasks() if task.id != hub} == owners


def test_of_8_claimants_of_one_task_exactly_one_wins(box, plan, tasks):
    workers = Workers(box, plan, 8)
    for _ in range(5):
        wanted = tasks.create("Wanted").id
        answers = workers.ask(f"tasks.claim({wanted!r}, owner=f'w{{me}}').owner")
        (winner,) = (each for each in answers if isinstance(each, str))
        assert tasks.get(wanted).owner == winner
        assert sum(f"claimed by {winner}" in str(each) for each in answers) == 7


def test_of_two_opposite_edges_exactly_one_wins(box, plan, tasks):
    workers = Workers(box, plan, 2)
    for _ in range(25):
        pair = [tasks.create("A").id, tasks.create("B").id]
        answers = workers.ask(f"tasks.update({pair}[me], add_blocked_by=[{pair}[1 - me]]).id")
        (winner,) = (each for each in answers if each in pair)
        assert sum("cycle" in str(each) for each in answers) == 1
        assert [each for each in pair if tasks.get(each).depends_on] == [winner]


def test_threads_may_share_a_manager(tasks):
    first = tasks.create("First").id

    def work(number):
        tasks.update(first, add_blocked_by=[tasks.create(f"Task {number}").id])
        return tasks.list_all()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))
    assert len(set(tasks.get(first).depends_on)) == 60


def killed_at_each_write(box, plan, *arguments):
    """Yields after each kill, from the same start, until the command gets through."""
    shutil.rmtree(box.root / ".git/hooks", ignore_errors=True)  # most of what there is to copy
    shutil.copytree(box.root, box.side / "start")
    for writes in count():
        shutil.rmtree(box.root)
        shutil.copytree(box.side / "start", box.root)
        program = (*python(box, DOOMED), str(writes))
        done = box.planwave("task", *arguments, "--plan", plan, program=program, expect=None)
        yield
        if done.returncode == 0:
            assert writes >= 4
            return
        assert done.returncode == -signal.SIGKILL, done.output


def shape(box, plan):
    tasks = TaskManager(box.root / plan, root=box.root).tasks()
    subjects = {task.id: task.subject for task in tasks}
    return {task.subject: [subjects[each] for each in task.depends_on] for task in tasks}


def old_format(box):
    for number, subject, blocks in ((1, "B", [2]), (2, "C", [])):
        task = {"id": number, "subject": subject, "status": "open", "blocks": blocks}
        box.write(f".tasks/task_{number}.json", json.dumps(task))


@pytest.mark.parametrize("start", ["folder", "old folder", "markdown"])
def test_insert_killed_at_each_write_is_all_or_nothing(box, start):
    plan = "plan.md" if start == "markdown" else ".tasks"
    tasks = TaskManager(box.root / plan, root=box.root)
    if start == "old folder":
        old_format(box)
    else:
        tasks.create("C", blocked_by=[tasks.create("B").id])
    outcomes = [{"B": [], "C": ["B"]}, {"B": [], "New": ["B"], "C": ["New"]}]
    seen = []
    for _ in killed_at_each_write(box, plan, "insert", "New", "--after", 1, "--before", 2):
        seen.append(outcomes.index(shape(box, plan)))
        if plan == ".tasks":  # a tool that reads only the task files finds C waiting too
            first, second = (json.loads(box.read(f".tasks/task_{n}.json")) for n in (1, 2))
            waits_for = second.get("blockedBy", []) + [1] * (2 in first.get("blocks", []))
            assert waits_for and all(box.exists(f".tasks/task_{n}.json") for n in waits_for)
        tasks.update(1, "completed")
        assert shape(box, plan) == outcomes[seen[-1]]
        assert [task.subject for task in tasks.ready()] == [["C"], ["New"]][seen[-1]]
        assert not [*box.root.glob(".planwave.tmp"), *box.root.glob(".tasks/.*")]
    assert seen == sorted(seen) and set(seen) == {0, 1}


def test_delete_killed_at_each_write_never_frees_the_id(box, plan, tasks):
    tasks.create("Stays")
    doomed = tasks.create("Goes").id
    for _ in killed_at_each_write(box, plan, "delete", doomed):
        assert str(tasks.create("Next").id).endswith("3")


def test_finishing_a_killed_edit_spares_a_file_that_was_edited_meanwhile(box):
    old_format(box)
    tasks = TaskManager(box.root / ".tasks", root=box.root)
    for _ in killed_at_each_write(box, ".tasks", "insert", "New", "--after", 1, "--before", 2):
        if box.exists(".tasks/.unfinished_edit"):
            break
    box.write(".tasks/task_2.json", '{"id": 2, "subject": "Mine", "blockedBy": [1, 3]}')
    tasks.create("Next")
    assert shape(box, ".tasks") == {"B": [], "Mine": ["B", "New"], "New": ["B"], "Next": []}
