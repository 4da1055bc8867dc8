"""Writing back: only the format's own marks change."""

import difflib
import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planwave import PlanwaveError, TaskManager
from planwave.core.values import fingerprint
from planwave.plans.open import open_store

from support.formats import SAMPLES

_MARKS = (
    r"\[[ xX~-]\]|true|false|pending|in_progress|cancelled|(?:Not )?[Cc]ompleted|not started| ✅"
)


def unmarked(text):
    return re.sub(
        _MARKS, "", re.sub(r"\r?\n- \*\*status\*\*: .*ompleted(\r?\n(?=\r?\n\w))?", "", text)
    )


def changed_lines(before, after):
    diff = difflib.ndiff(before.splitlines(), after.splitlines())
    return [line[2:] for line in diff if line[0] == "+"]


def placed(folder, name, text=None):
    path = Path(folder, SAMPLES[name][0])
    Path(folder, ".planwave").mkdir(exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((text or SAMPLES[name][1]).encode())
    return path, TaskManager(path, root=folder)


@given(
    name=st.sampled_from(sorted(SAMPLES)),
    start=st.sampled_from(["", "\ufeff"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    moves=st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=6),
)
def test_completing_or_reopening_any_task_changes_only_its_marks(name, start, newline, moves):
    with tempfile.TemporaryDirectory() as folder:
        path, tasks = placed(folder, name, start + SAMPLES[name][1].replace("\n", newline))
        for pick, done in moves:
            old, before = path.read_bytes().decode(), open_store(path).read()
            task_id = list(before.items)[pick % len(before.items)]
            tasks.update(task_id, "completed" if done else "pending")
            new, after = path.read_bytes().decode(), open_store(path).read()
            assert (after.format, unmarked(new)) == (name, unmarked(old))
            assert {t.id: t.done for t in after.graph} == {t.id: t.done for t in before.graph} | {
                task_id: done
            }
            assert list(map(fingerprint, after.graph)) == list(map(fingerprint, before.graph))
            for other in before.items.keys() - {task_id}:
                assert after.items[other].text == before.items[other].text


@pytest.mark.parametrize(
    ("name", "task_ids", "lines"),
    [
        (
            "kiro",
            ["2.1"],
            [
                "  - [x] 2.1 Store an order in `bakery/orders.py`",
                "    - [x] Refuse an empty basket",
            ],
        ),
        ("kiro", ["2.2"], ["  - [x]* 2.2 Write property tests for orders"]),
        ("speckit", ["T004"], ["- [X] T004 Take an order in bakery/orders.py"]),
        ("superpowers", ["2"], ["- **status**: Completed"]),
        ("ralph", ["US-2"], ['      "passes":true']),
        ("cursor", ["prices"], ['    status: "completed"']),
        ("humanlayer", ["1"], ["- [x] The page is there: `test -f README.md`"]),
        ("headings", ["1.2", "2.1"], ["- **status**: Completed", "", "**Status:** Completed"]),
    ],
)
def test_the_marks_of_each_format(tmp_path, name, task_ids, lines):
    path, tasks = placed(tmp_path, name)
    for each in task_ids:
        tasks.update(each, "completed")
    assert changed_lines(SAMPLES[name][1], path.read_text()) == lines


@pytest.mark.parametrize(
    ("name", "first", "last", "parent"),
    [("kiro", "2.1", "2.3", "] 2. Take"), ("openspec", "1.2.1", "1.2.2", "] 1.2 Take")],
)
def test_a_parent_follows_its_required_children(tmp_path, name, first, last, parent):
    path, tasks = placed(tmp_path, name)
    seen = []
    for task_id, status in ((first, "completed"), (last, "completed"), (first, "pending")):
        tasks.update(task_id, status)
        seen.append(f"x{parent}" in path.read_text())
    assert seen == [False, True, False]


@pytest.mark.parametrize(
    ("name", "task_id", "mark"),
    [
        ("kiro", "2.1", "[-] 2.1"),
        ("conductor", "2", "[~] Task: Take"),
        ("cursor", "orders", "status: in_progress"),
        ("openspec", "1.2.1", "[ ] 1.2.1"),
        ("gsd", "1", ""),
    ],
)
def test_progress_is_written_only_where_the_format_has_a_mark(tmp_path, name, task_id, mark):
    path, tasks = placed(tmp_path, name)
    tasks.claim(task_id, owner="me")
    assert mark in path.read_text()
    assert TaskManager(path).get(task_id).claimant == "me"
    tasks.update(task_id, "pending")
    assert path.read_text() == SAMPLES[name][1]


def test_reopening_keeps_the_steps_that_were_done_before(tmp_path):
    path, tasks = placed(tmp_path, "conductor")
    tasks.update(2, "in_progress")
    path.write_text(path.read_text().replace("[~]", "[x]").replace("[ ] Store", "[x] Store"))
    tasks.update(2, "pending")
    assert path.read_text() == SAMPLES["conductor"][1]


def test_gsd_is_done_when_its_summary_exists(tmp_path):
    path, tasks = placed(tmp_path, "gsd")
    summary = path.with_name("01-01-SUMMARY.md")
    tasks.update(1, "completed", log="Took it.")
    assert not summary.exists()
    tasks.update(2, "completed")
    assert "Took it." in summary.read_text()
    summary.unlink()
    assert [task.done for task in tasks.tasks()] == [False, False]


def test_a_summary_that_comes_during_a_task_completes_nothing(tmp_path):
    path, tasks = placed(tmp_path, "gsd")
    tasks.update(1, "in_progress")
    path.with_name("01-01-SUMMARY.md").write_text("All done!")
    tasks.update(1, "completed")
    assert [task.done for task in tasks.tasks()] == [True, False]


def test_a_story_without_a_flag_gets_the_one_that_the_others_have(tmp_path):
    path, tasks = placed(tmp_path, "ralph", '[{"name": "A", "complete": true}, {"name": "B"}]')
    tasks.update(2, "completed")
    assert json.loads(path.read_text())[1] == {"name": "B", "complete": True}


def test_an_id_and_its_log_stay_with_the_task_when_others_are_added(tmp_path):
    path, tasks = placed(tmp_path, "checklist", "- [ ] A\n- [ ] B\n- [ ] C\n")
    tasks.update(2, log="About B.")
    tasks.update(3, log="About C.")
    path.write_text("- [ ] New\n- [ ] A\n- [ ] B\n- [ ] Other work\n")
    found = [(task.id, task.subject, task.log) for task in tasks.tasks()]
    assert found == [
        ("4", "New", ""),
        ("1", "A", ""),
        ("2", "B", "About B."),
        ("3", "Other work", ""),
    ]


@pytest.mark.parametrize(
    "edit",
    [
        lambda tasks: tasks.create("New"),
        lambda tasks: tasks.insert("New", after=1, before=2),
        lambda tasks: tasks.delete(3),
        lambda tasks: tasks.update(3, remove_blocked_by=[1]),
        lambda tasks: tasks.update(3, "completed", subject="Other"),
    ],
)
def test_an_edit_that_the_format_cannot_hold_is_refused(tmp_path, edit):
    path, tasks = placed(tmp_path, "checklist")
    with pytest.raises(PlanwaveError, match="planwave import"):
        edit(tasks)
    assert path.read_text() == SAMPLES["checklist"][1]


def test_tasks_of_one_title_are_told_apart_by_their_phase(tmp_path):
    parser, lexer = (
        f"## {name}\n- [ ] Task: Test\n- [ ] Task: Write\n" for name in ("Parser", "Lexer")
    )
    path, tasks = placed(tmp_path, "conductor", parser)
    tasks.update(1, log="Begun.")
    path.write_text(lexer + parser)
    tasks.update(1, "completed")
    assert path.read_text() == lexer + parser.replace("[ ]", "[x]", 1)


def test_a_step_for_a_person_is_not_ticked_with_its_task(tmp_path):
    text = "- [ ] Task: Sell\n    - [ ] Write it\n    - [ ] Manual verification: buy one\n"
    path, tasks = placed(tmp_path, "conductor", text)
    assert tasks.update(1, "completed").manual_steps == ("Manual verification: buy one",)
    assert path.read_text() == text.replace("[ ]", "[x]", 2)


def test_a_cancelled_task_that_is_tried_and_left_stays_cancelled(tmp_path):
    _, tasks = placed(tmp_path, "cursor")
    tasks.update("orders", "completed")
    assert tasks.update("cakes", "in_progress").status == "in_progress"
    assert tasks.update("cakes", "pending").shelved == "cancelled"
    assert not tasks.update("cakes", "pending").shelved
