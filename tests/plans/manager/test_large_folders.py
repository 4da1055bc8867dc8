"""With an index, a call on a large folder gives the same answer as reading every file."""

import json
import os
import random
import shutil
from contextlib import suppress

import pytest

from planwave import PlanwaveError, RefusedError, TaskManager
from planwave.plans.folder import index
from planwave.plans.folder.stamps import stamps_of
from planwave.plans.manager import problems_last_seen
from planwave.plans.open import open_store

from support.sandbox import wait_until

LAST = 100
FEW = 3  # the task, its blocker and the highest


def put(folder, number, name=None, **fields):
    """Writes in place, as many editors do."""
    task = {"id": number, "subject": "Old", "blockedBy": [number - 1] * (number > 1)} | fields
    (folder / (name or f"task_{number}.json")).write_text(json.dumps(task))


def fresh(folder):
    return TaskManager(folder, root=folder.parent)


def tasks_read(folder):
    return len(open_store(folder).for_tasks([5]).read().graph)


def uses_index(folder):
    return tasks_read(folder) < index.MIN_TASKS


def settle(folder):
    """A file that is indexed while too new for its stamp to be trusted is read on each call."""
    opened = os.open(folder, os.O_RDONLY)
    wait_until(lambda: None not in stamps_of(opened, os.listdir(folder)).values())
    os.close(opened)


@pytest.fixture
def cache(box, monkeypatch):
    monkeypatch.setenv("HOME", str(box.home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(box.home / "cache"))
    return box.home


def indexed_chain(folder, length):
    folder.mkdir()
    for number in range(1, length + 1):
        put(folder, number)
    settle(folder)
    fresh(folder).get(5)
    assert tasks_read(folder) == FEW
    return folder


@pytest.fixture
def folder(box, cache, monkeypatch):
    """A short chain that counts as large."""
    monkeypatch.setattr(index, "MIN_TASKS", LAST - 5)
    return indexed_chain(box.root / ".tasks", LAST)


def indexes(cache):
    return list(cache.glob("**/planwave/indexes/*"))


def outcome(folder, *, whole):
    tasks = fresh(folder)
    try:
        if whole:
            return next(task for task in tasks.tasks() if task.id == 5), tasks.problems()
        return tasks.get(5), problems_last_seen(tasks)
    except PlanwaveError as error:
        return str(error)


def same_size_and_time(folder):
    file = folder / "task_70.json"
    before = file.stat()
    file.write_text("x" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def killed_edit(folder):
    change = {"was": None, "now": {"subject": "New", "blocks": [5]}}
    (folder / ".unfinished_edit").write_text(json.dumps({"task_5000.json": change}))


def two_new_tasks_in_a_cycle(folder):
    put(folder, 2001, blockedBy=[2002])
    put(folder, 2002, blockedBy=[2001])


OUTSIDE_EDITS = {
    "the task itself": lambda folder: put(folder, 5, subject="New"),
    "its blocker is done": lambda folder: put(folder, 4, status="completed"),
    "blocks far away": lambda folder: put(folder, 70, blocks=[5]),
    "blocks in a new file": lambda folder: put(folder, 2000, blockedBy=[], blocks=[5]),
    "a cycle far away": lambda folder: put(folder, 70, blockedBy=[71]),
    "a cycle of new tasks": two_new_tasks_in_a_cycle,
    "a new task with a loose edge": lambda folder: put(folder, 2000),
    "a removed file": lambda folder: (folder / "task_70.json").unlink(),
    "a second file for an ID": lambda folder: put(folder, 70, "task_070.json"),
    "a bad value": lambda folder: put(folder, 70, status="purple"),
    "damage that keeps size and time": same_size_and_time,
    "a killed edit": killed_edit,
}


@pytest.mark.parametrize("edit", OUTSIDE_EDITS)
def test_an_outside_edit_is_seen_at_once_and_from_then_on(folder, edit):
    before = outcome(folder, whole=False)
    OUTSIDE_EDITS[edit](folder)
    first, second = outcome(folder, whole=False), outcome(folder, whole=False)
    assert before != first == second == outcome(folder, whole=True)


def test_edits_keep_the_index_and_their_refusals(box, cache):
    last = index.MIN_TASKS + 5
    folder = indexed_chain(box.root / ".tasks", last)
    assert box.json("task", "create", "New", "--blocked-by", "5")["blockedBy"] == [5]
    assert fresh(folder).create("Newer").id == last + 2
    with pytest.raises(RefusedError, match="blocked by 4"):
        fresh(folder).update(5, "in_progress")
    with pytest.raises(RefusedError, match="cycle"):
        fresh(folder).update(5, add_blocked_by=[70])
    with pytest.raises(RefusedError, match="no task 9999; choose from 1, 2, 3"):
        fresh(folder).get(9999)
    assert fresh(folder).update(5, "in_progress", remove_blocked_by=[4]).depends_on == []
    assert uses_index(folder)
    assert len(fresh(folder).tasks()) == len(os.listdir(folder)) == last + 2


def test_an_edge_in_either_direction_keeps_the_index_and_counts_towards_cycles(folder):
    new = fresh(folder).create("New", blocked_by=[2]).id
    assert fresh(folder).update(4, add_blocked_by=[new]).depends_on == [3, new]
    assert uses_index(folder)
    put(folder, 90, blockedBy=[89, 7])
    assert uses_index(folder)
    with pytest.raises(RefusedError, match=f"cycle {new} -> 5 -> 4 -> {new};"):
        fresh(folder).update(new, add_blocked_by=[5])
    put(folder, new, blockedBy=[80])
    assert outcome(folder, whole=False) == outcome(folder, whole=True)
    assert "wait for each other" in outcome(folder, whole=False)[1][0]


def test_random_edits_by_editor_and_by_call_agree_with_a_whole_reading(folder):
    chance = random.Random(8)
    numbers = [3, 4, 5, 6, LAST, LAST + 1, LAST + 2]
    for _ in range(40):
        number, blockers = chance.choice(numbers), chance.sample(numbers, chance.randint(0, 1))
        if chance.random() < 0.7:
            put(folder, number, blockedBy=blockers, status=chance.choice(["pending", "completed"]))
        else:
            cycles = [each for each in fresh(folder).problems() if "each other" in each]
            with suppress(RefusedError):
                fresh(folder).update(number, add_blocked_by=blockers)
            assert cycles or not any("each other" in each for each in fresh(folder).problems())
        assert outcome(folder, whole=False) == outcome(folder, whole=True)


def test_many_edits_bring_the_index_up_to_date(folder):
    for number in range(30, 70):
        put(folder, number, subject="New")
    settle(folder)
    assert [tasks_read(folder), tasks_read(folder)] == [FEW + 40, FEW]
    assert fresh(folder).get(50).subject == "New"


def test_a_deleted_id_is_not_used_again(folder):
    for expected in (LAST + 1, LAST + 2):
        assert fresh(folder).create("New").id == expected
        fresh(folder).delete(expected)
    fresh(folder).delete(LAST)
    assert [fresh(folder).create("New").id for _ in range(2)] == [LAST + 3, LAST + 4]


def test_a_damaged_index_is_replaced(cache, folder):
    [file] = indexes(cache)
    good = file.read_bytes()
    for damaged in (b"", good[:100], good[:-1] + b"\xff", b"junk" * 50):
        file.write_bytes(damaged)
        assert not uses_index(folder)
        assert uses_index(folder)


def test_a_cache_that_cannot_be_written_costs_only_time(cache, folder):
    place = indexes(cache)[0].parent
    shutil.rmtree(place)
    place.write_text("in the way")
    assert fresh(folder).update(5, subject="New").subject == "New"
    assert not uses_index(folder)


def test_a_small_folder_gets_no_index(box, cache):
    box.planwave("task", "create", "One")
    box.planwave("task", "get", "1")
    assert indexes(cache) == []
