"""Task folders as other tools, older versions and accidents leave them."""

import json
import shutil
from pathlib import Path

import pytest

from planwave import PlanwaveError, RefusedError, TaskManager

CORPUS = Path(__file__).resolve().parents[4] / "shared/corpus/tasksdir"


@pytest.fixture
def plan():
    return ".tasks"


def put(box, number, **fields):
    task = {"id": number, "subject": f"Task {number}", "status": "pending"} | fields
    return box.write(f".tasks/task_{number}.json", json.dumps(task))


def stored(folder):
    files = (json.loads(file.read_bytes()) for file in folder.glob("task_*.json"))
    return {int(raw["id"]): raw for raw in files}


def test_a_file_has_the_six_keys_and_keeps_a_finished_edge(box, tasks, chain):
    tasks.update(2, "completed")
    assert stored(tasks.path)[3] == {
        "id": 3,
        "subject": "Write tests",
        "description": "",
        "status": "pending",
        "blockedBy": [2],
        "owner": "",
    }
    assert sorted(path.name for path in tasks.path.iterdir()) == [f"task_{n}.json" for n in chain]


def test_tasks_are_listed_in_number_order(box, tasks):
    for number in (10, 9, 100):
        put(box, number)
    assert [task.id for task in tasks.tasks()] == [9, 10, 100]
    assert tasks.create("Next").id == 101


def test_blocks_is_read_as_reverse_edges_and_moved_by_the_first_write(box, tasks):
    put(box, 1, blocks=[2, 3], status="open", activeForm="Doing", meta={"deep": [1.5, None]})
    put(box, 2, blocks=["3"], blocked_by=[1])
    put(box, 3, owner=None)
    before = box.tree()
    assert [task.depends_on for task in tasks.tasks()] == [[], [1], [1, 2]]
    assert box.tree() == before

    tasks.update(3, remove_blocked_by=[1])
    files = stored(tasks.path)
    assert [files[number]["blockedBy"] for number in (1, 2, 3)] == [[], [1], [2]]
    assert not any("blocks" in raw or "blocked_by" in raw for raw in files.values())
    assert (files[1]["activeForm"], files[1]["meta"]) == ("Doing", {"deep": [1.5, None]})


def test_an_edge_in_blocks_counts_for_refusals(box, tasks):
    put(box, 1, blocks=[2])
    put(box, 2)
    before = box.tree()
    for refused in (
        lambda: tasks.update(1, add_blocked_by=[2]),
        lambda: tasks.claim(2, owner="me"),
        lambda: tasks.delete(1),
    ):
        with pytest.raises(RefusedError):
            refused()
    assert box.tree() == before


@pytest.mark.parametrize("source", sorted(CORPUS.glob("*/.tasks")), ids=lambda p: p.parent.name)
def test_real_folders_open_whole_before_and_after_a_write(box, tasks, source):
    shutil.copytree(source, tasks.path, copy_function=shutil.copyfile)
    tasks.path.chmod(0o755)
    files = stored(source)
    edges = {
        (int(blocker), number)
        for number, raw in files.items()
        for blocker in raw.get("blockedBy", []) + raw.get("blocked_by", [])
    } | {(number, int(waiter)) for number, raw in files.items() for waiter in raw.get("blocks", [])}
    before = tasks.tasks()
    assert {task.id: task.subject for task in before} == {n: r["subject"] for n, r in files.items()}
    assert {(blocker, task.id) for task in before for blocker in task.depends_on} == edges
    assert [task.status for task in before] == [
        files[task.id]["status"].replace("open", "pending") for task in before
    ]

    new = tasks.create("One more")
    assert TaskManager(tasks.path).tasks() == [*before, new]
    after = stored(tasks.path)
    assert {(int(e), number) for number, raw in after.items() for e in raw["blockedBy"]} == edges
    for number, raw in files.items():
        kept = {k: v for k, v in raw.items() if k not in ("blocks", "blocked_by", "blockedBy")}
        assert after[number] == kept | {"blockedBy": after[number]["blockedBy"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"id": 2, "subject": "Wri', "not valid JSON"),
        (b'<<<<<<< HEAD\n{"id": 2}', "not valid JSON"),
        (b'{"subject": "caf\xe9"}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"null", "one JSON object"),
        (b'{"id": 1}', "as in the file's name"),
        (b'{"blockedBy": "1"}', "list of task numbers"),
        (b'{"blockedBy": [true]}', "list of task numbers"),
        (b'{"status": "purple"}', "pending, in_progress or completed"),
        (b'{"subject": 7}', "must be text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_and_never_overwritten(box, tasks, chain, content, cause):
    box.write(".tasks/task_2.json", content)
    before = box.tree()
    for call in (
        tasks.list_all,
        lambda: tasks.create("New"),
        lambda: tasks.update(2, "completed"),
        lambda: tasks.delete(2),
        lambda: tasks.claim(owner="me"),
    ):
        with pytest.raises(PlanwaveError, match=rf"task_2\.json.*{cause}"):
            call()
    assert box.tree() == before
    put(box, 2)
    assert len(tasks.tasks()) == 3


def test_a_link_to_nothing_is_a_damaged_file(box, tasks, chain):
    (tasks.path / "task_4.json").symlink_to("gone")
    with pytest.raises(PlanwaveError, match=r"task_4\.json"):
        tasks.create("New")


def test_a_file_as_an_editor_saves_it_is_read_and_other_files_are_ignored(box, tasks):
    box.write(".tasks/task_1.json", '\ufeff{\r\n"id": "1",\r\n"subject": "計画"\r\n}\r\n')
    for name in ("task_1.json~", ".task_1.json.swp", "notes.md", ".DS_Store"):
        box.write(f".tasks/{name}", b"\xff")
    assert tasks.list_all() == "[ ] #1: 計画"
    tasks.update(1, "completed")
    assert "計画" in box.read(".tasks/task_1.json")


def test_a_rewrite_of_the_same_size_in_the_same_instant_is_seen(box, tasks):
    for number in range(100, 400):
        put(box, 1, subject=str(number))
        assert tasks.get(1).subject == str(number)


def test_two_files_for_one_id_are_both_named(box, tasks):
    shutil.copy(put(box, 1), tasks.path / "task_01.json")
    with pytest.raises(PlanwaveError, match=r"task_0?1\.json.*also defined by task_0?1\.json"):
        tasks.list_all()


def test_a_read_only_file_refuses_the_whole_edit(box, tasks, chain):
    (tasks.path / "task_3.json").chmod(0o444)
    before = box.tree()
    with pytest.raises(PlanwaveError, match=r"task_3\.json.*read-only"):
        tasks.insert("New", after=2, before=3)
    assert box.tree() == before


def test_reading_or_a_refusal_makes_no_folder(box, tasks):
    assert (tasks.list_all(), tasks.claim(owner="me")) == ("No tasks.", None)
    with pytest.raises(RefusedError, match="no task 7"):
        tasks.create("New", blocked_by=[7])
    assert not tasks.path.exists()


def test_a_task_can_name_who_runs_it(box, tasks):
    put(box, 1, agent="codex", model="small", queue="gpu", timeout="2m")
    task = tasks.get(1)
    assert (task.agent, task.model, task.queue, task.timeout) == ("codex", "small", "gpu", 120)
