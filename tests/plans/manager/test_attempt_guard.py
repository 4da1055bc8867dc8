"""What an agent may do to the plan of its own run."""

import pytest

from planwave import TaskManager
from planwave.graph.errors import RefusedError

from support.plans import task


@pytest.fixture
def attempt(box, tasks, chain, monkeypatch):
    """Put this process inside an attempt at the first task, and return the three IDs."""
    tasks.update(chain[1], validation="`make`", touches=["a.py"])
    (box.side / "task.md").write_text(f"### {chain[0]}: Setup project\n")
    monkeypatch.setenv("PLANWAVE_PLAN", str(tasks.path))
    monkeypatch.setenv("PLANWAVE_TASK_ID", str(chain[0]))
    monkeypatch.setenv("PLANWAVE_TASK_FILE", str(box.side / "task.md"))
    return chain


@pytest.mark.parametrize(
    "change",
    [
        {"validation": ""},
        {"check_command": "true"},
        {"run_command": "true"},
        {"touches": ["**"]},
        {"location": "src"},
    ],
)
def test_only_its_new_tasks_take_other_checks_and_paths(tasks, attempt, change):
    before = tasks.tasks()
    for each in attempt[:2] if "validation" not in change else attempt[1:2]:
        with pytest.raises(RefusedError, match=next(iter(change))):
            tasks.update(each, log="Tried.", **change)
    assert tasks.tasks() == before
    new = tasks.insert("More", after=attempt[0], before=attempt[1], validation="`make`")
    assert TaskManager(tasks.path, root=tasks.root).update(new.id, **change) != new


def test_it_completes_no_task_but_its_own(tasks, attempt, monkeypatch):
    for each in (attempt[1], tasks.create("More").id):
        with pytest.raises(RefusedError, match="cannot complete"):
            tasks.update(each, "completed")
    assert tasks.update(attempt[0], "completed").done
    tasks.update(attempt[0], "pending")
    monkeypatch.delenv("PLANWAVE_TASK_ID")
    assert tasks.update(attempt[0], "completed").done


def test_it_deletes_only_what_it_created(tasks, attempt):
    with pytest.raises(RefusedError, match="cannot delete"):
        tasks.delete(attempt[2])
    tasks.delete(tasks.create("More").id)
    assert [each.id for each in tasks.tasks()] == list(attempt)


def test_it_rewires_and_repeats_a_value(tasks, attempt):
    changed = tasks.update(
        attempt[1], None, [], [attempt[0]], validation="`make`", touches=["a.py"]
    )
    assert changed.depends_on == []


def test_another_plan_is_not_guarded(box, attempt):
    scratch = TaskManager(box.write("scratch.md", task("T7")), root=box.root)
    assert scratch.update("T7", "completed", validation="`true`").done


def test_a_status_is_announced_except_inside_an_attempt(box, tasks, chain, monkeypatch):
    monkeypatch.delenv("PLANWAVE_TASK_FILE", raising=False)
    told = []
    tasks._on_status = told.append
    tasks.update(chain[0], log="Nearly.")
    with pytest.raises(RefusedError):
        tasks.update(chain[1], "in_progress")
    done = [tasks.update(chain[0], "completed") for _ in range(2)]
    monkeypatch.setenv("PLANWAVE_TASK_FILE", str(box.side / "task.md"))
    tasks.update(chain[0], "completed")
    assert told == done


def test_the_command_refuses_inside_a_real_attempt(box):
    box.plan(task("T1"), task("T2", after="T1", validation="`test -f t2.txt`"))
    refused = 'planwave task update T2 --status completed 2> "$SIDE/said" || work; report'
    box.script("T1", refused)
    box.run()
    assert box.calls() == ["T1", "T2"]
    assert "cannot complete task T2" in (box.side / "said").read_text()
