"""`TaskManager`, on a task folder and on a Markdown plan alike."""

import pytest

from planwave import RefusedError, TaskManager

from support import task


def test_the_documented_example(box, monkeypatch):
    monkeypatch.chdir(box.root)
    tasks = TaskManager(".tasks")
    tasks.create("Setup project")
    tasks.create("Write code", blocked_by=[1])
    tasks.create("Write tests", blocked_by=[2])
    deep = tasks.create("Deep Thinking")
    tasks.update(deep.id, add_blocked_by=[2])
    tasks.update(3, add_blocked_by=[deep.id], remove_blocked_by=[2])
    tasks.update(1, status="completed")
    assert tasks.list_all().splitlines() == [
        "[x] #1: Setup project",
        "[ ] #2: Write code",
        "[ ] #3: Write tests (blocked by: [4])",
        "[ ] #4: Deep Thinking (blocked by: [2])",
    ]


def test_reopening_a_task_blocks_its_dependents_again(tasks, chain):
    first, second, _ = chain
    tasks.update(first, "completed")
    assert (tasks.get(second).blocked_by, tasks.get(second).depends_on) == ([], [first])
    tasks.update(first, "pending")
    assert tasks.get(second).blocked_by == [first]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda t: t.update(1, add_blocked_by=[3]), "cycle T?1 -> T?3 -> T?2 -> T?1"),
        (lambda t: t.update(1, add_blocked_by=[1]), "itself"),
        (lambda t: t.update(1, "completed", add_blocked_by=[9]), "no task 9; choose from T?1, "),
        (lambda t: t.update(3, remove_blocked_by=[9]), "no task 9"),
        (lambda t: t.update(3, add_blocked_by=[1], remove_blocked_by=[1]), "at once"),
        (lambda t: t.update(1, "finished"), "pending, in_progress, completed"),
        (lambda t: t.update(2, "in_progress"), "blocked by T?1"),
        (lambda t: t.claim(2, owner="me"), "blocked by T?1"),
        (lambda t: t.claim(1, owner=" "), "needs an owner"),
        (lambda t: t.claim(1, owner="n/a"), "needs an owner"),
        (lambda t: t.create(None), "needs a subject"),
        (lambda t: t.delete(2), "wait for it: T?3"),
        (lambda t: t.insert("New", after=3, before=1), "cycle"),
        (lambda t: t.create(" \n"), "needs a subject"),
        (lambda t: t.create("New", "x" * 1_000_001), "limit"),
        (lambda t: t.create("New", touches=["../elsewhere"]), "outside the project"),
        (lambda t: t.update(1, touches=[".git/config"]), r"inside \.git"),
    ],
)
def test_a_refusal_gives_the_reason_and_changes_nothing(box, tasks, chain, call, reason):
    before = box.tree(records=True)
    with pytest.raises(RefusedError, match=reason):
        call(tasks)
    assert box.tree(records=True) == before


def test_there_is_no_way_to_store_an_edge_on_the_blocker(tasks, chain):
    with pytest.raises(TypeError, match="add_blocks"):
        tasks.update(1, add_blocks=[3])


def test_a_deleted_id_is_never_given_out_again(tasks, chain):
    for each in reversed(chain):
        assert tasks.delete(each).id == each
    assert tasks.list_all() == "No tasks."
    assert TaskManager(tasks.path).create("Next").id in (4, "T4")


def test_an_edge_to_a_missing_task_blocks_is_reported_and_can_be_removed(box, plan, tasks):
    box.write(".tasks/task_1.json", '{"id": 1, "subject": "Waits", "blockedBy": [2]}')
    box.plan(task("T1", after="T2"))
    missing = tasks.get(1).blocked_by[0]
    assert f"depends on {missing}, which is not a task" in tasks.problems()[0]
    assert tasks.ready() == []
    assert tasks.create("Not the missing one").id != missing
    assert tasks.update(1, remove_blocked_by=[f"#{missing}".lower()]).depends_on == []
    assert tasks.problems() == []


def test_a_cycle_made_by_hand_is_reported_and_can_be_broken(box, plan, tasks):
    for number in (1, 2):
        box.write(f".tasks/task_{number}.json", f'{{"blockedBy": [{3 - number}]}}')
    box.plan(task("T1", after="T2"), task("T2", after="T1"))
    assert "wait for each other" in tasks.problems()[0]
    assert tasks.claim(owner="me") is None
    tasks.update(1, remove_blocked_by=[2])
    assert tasks.problems() == []


def test_every_optional_field_is_read_back_as_given(tasks):
    fields = {
        "touches": ("src/a b.py", "app/[id]/page.tsx", "tests/**"),
        "validation": "`pytest -q`",
        "check_command": "test -f 'a b' && echo `date`",
        "run_command": "make\nmake install",
        "conflict_group": "db",
        "location": "src/",
        "owner": "backend",
        "log": "Nothing yet.",
    }
    created, updated = tasks.create("A", **fields), tasks.update(tasks.create("B").id, **fields)
    for each in (created, updated, *TaskManager(tasks.path).tasks()):
        assert {name: getattr(each, name) for name in fields} == fields
        assert each.scope_ok is True


def test_a_returned_task_is_the_callers_own(tasks, chain):
    tasks.get(2).depends_on.clear()
    assert tasks.get(2).depends_on == [chain[0]]


def test_a_new_task_takes_the_plans_own_id_style(box):
    box.plan(task("TASK-007"), task("TASK-009", after="TASK-007"))
    tasks = TaskManager(box.root / "plan.md", root=box.root)
    assert tasks.insert("New", after="task-007", before="TASK-009").id == "TASK-010"
    assert [each.id for each in tasks.tasks()] == ["TASK-007", "TASK-010", "TASK-009"]


def test_a_shelved_task_is_not_ready_until_it_is_reopened(box):
    box.plan(task("T1", status="Deferred"))
    tasks = TaskManager(box.root / "plan.md", root=box.root)
    assert tasks.claim(owner="me") is None
    assert tasks.list_all() == "[ ] #T1: Do T1 (deferred)"
    tasks.update("T1", "pending")
    assert tasks.claim(owner="me").id == "T1"
    box.plan("### T1: Later (Deferred)\n")
    assert tasks.list_all() == "[ ] #T1: Later (Deferred)"
