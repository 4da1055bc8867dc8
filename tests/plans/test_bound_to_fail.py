"""Input with which a task must fail is mended or refused before any agent is paid."""

import json

import pytest

from planwave import RefusedError, TaskManager

from support import task

UNUSABLE = {"\0": "a NUL character", "\ud800": "U+D800", "x" * 140_000: "120,000 bytes"}


def write_task(box, number, **fields):
    given = {"id": number, "subject": "Do", "status": "pending", "touches": [f"{number}.txt"]}
    return box.write(f".tasks/task_{number}.json", json.dumps(given | fields))


@pytest.mark.parametrize("plan", ["plan.md", ".tasks"])
def test_touches_given_as_a_list(box, plan):
    box.plan(task("T1"))
    for name in ("x.a, y.b", "Smith, J/old", "src/a"):
        box.write(name, "")
    meant = {
        "a.txt, b.txt": ["a.txt", "b.txt"],
        "a.txt,b.txt": ["a.txt", "b.txt"],
        "src, docs/; Makefile,": ["src", "docs/", "Makefile"],
        '["a", "b, c"]': ["a", "b, c"],
        "[a.txt]": ["a.txt"],
        "`a.txt`": ["a.txt"],
        " a.txt ": ["a.txt"],
        "src\\new.py": ["src/new.py"],
        "src/{a,{b,c}}.py, *.{c, h}": ["src/{a,{b,c}}.py", "*.{c,h}"],
        "x.a, y.b": ["x.a, y.b"],
        "c.txt, x.a, y.b, d.txt": ["c.txt", "x.a, y.b", "d.txt"],
        "Smith, J/new.md": ["Smith, J/new.md"],
        "data/a,b.csv": ["data/a,b.csv"],
        "rcs.c,v": ["rcs.c,v"],
        "my notes.txt": ["my notes.txt"],
        "[id]": ["[id]"],
        "[id]/[...rest]": ["[id]/[...rest]"],
        "Doe, Jane.md": ["Doe, Jane.md", "Doe", "Jane.md"],
        "a.txt b.txt": ["a.txt b.txt", "a.txt", "b.txt"],
    }
    tasks = TaskManager(box.root / plan, root=box.root)
    assert {text: list(tasks.create("New", touches=[text]).touches) for text in meant} == meant
    box.planwave("check", plan)
    with pytest.raises(RefusedError, match="outside the project"):
        tasks.create("New", touches="a.txt, ../b.txt")


def test_each_command_takes_a_list_and_the_task_lands_at_once(box):
    box.plan(task("T1"), task("T2", after="T1"))
    for words in (
        ["update", "T2"],
        ["insert", "New", "--after", "T1", "--before", "T2"],
        ["create", "New"],
    ):
        made = box.json("task", *words, "--plan", "plan.md", "--touches", "a.txt, b.txt")
        box.script(made["id"], "echo $id | tee -a a.txt >> b.txt; report")
    box.run()
    assert sorted(box.calls()) == ["T1", "T2", "T3", "T4"]


def test_spaces_in_braces_are_no_part_of_a_name(box):
    box.plan(task("T1", "{a, t1}.txt"))
    box.run("--retries", "0")


@pytest.mark.parametrize("text", UNUSABLE, ids=UNUSABLE.values())
def test_text_that_no_process_can_be_given(box, text):
    fields = ["run_command", "check_command", "validation", "model", "agent", "queue"]
    for number, field in enumerate(fields, 1):
        write_task(box, number, **{field: f"`test a{text}b`"})
    said = box.run(plan=".tasks", expect=2).stderr
    for number, field in enumerate(fields, 1):
        lines = [line for line in said.splitlines() if f"task_{number}.json" in line]
        assert any(f"{UNUSABLE[text]} in `{field}`" in line for line in lines), said
    with pytest.raises(RefusedError, match="in `run_command`"):
        TaskManager(box.root / ".tasks", root=box.root).update(1, run_command=f"a{text}b")


@pytest.mark.parametrize("text", ["\0", "\ud800", "\udc80"], ids=ascii)
def test_such_text_in_any_other_field_does_no_harm(box, text):
    fields = ["subject", "description", "location", "conflict_group", "owner", "log", "validation"]
    write_task(box, 1, **dict.fromkeys(fields, f"a{text}b/c.txt"))
    write_task(box, 2, touches=None, blockedBy=[1], location=f"`a{text}b/c.txt`")
    box.run("--commit", plan=".tasks")
    assert box.calls() == ["1", "2"]
    write_task(box, 3, touches=[f"a{text}b"])
    assert box.planwave("check", ".tasks", expect=None).returncode == 2 * (text != "\udc80")


@pytest.mark.parametrize("status", ["pending", "completed"])
@pytest.mark.parametrize("edited", [1, 2])
def test_such_text_that_arrives_during_a_run_stops_only_its_task(box, edited, status):
    fields = {"blockedBy": [1] * (edited == 2), "status": status, "check_command": "test a\0b"}
    write_task(box, edited, **fields).rename(box.side / "edit")
    write_task(box, 1)
    write_task(box, 2, blockedBy=[1])
    write_task(box, 3)
    box.script(1, f'cp "$SIDE/edit" "$PLANWAVE_ROOT/.tasks/task_{edited}.json"; work; report')
    said = box.run(plan=".tasks", expect=1).output
    assert f"{edited} has a NUL character in `check_command`" in said
    assert sorted(box.calls()) == ["1", "3"]
    assert box.exists("3.txt")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"check_command": "grep -q 'a b.txt"}, "the shell cannot read"),
        ({"run_command": "make &&"}, "the shell cannot read"),
        ({"check_command": "if true; then make"}, "the shell cannot read"),
        ({"touches": "plan.md"}, "touches only the plan"),
        ({"touches": "`a.txt, b.txt`"}, "write [a.txt, b.txt]"),
    ],
)
def test_other_tasks_that_must_fail_get_a_warning_unless_they_are_done(box, fields, said):
    box.plan(task("T1", **fields))
    assert said in box.planwave("check", "plan.md").output
    box.plan(task("T1", status="Completed", **fields))
    assert said not in box.planwave("check", "plan.md").output


def test_a_command_that_only_looks_unfinished_is_neither_doubted_nor_run(box):
    box.plan(task("T1", check_command='''touch "it's ("'''))
    assert "warning" not in box.planwave("check", "plan.md").output
    assert not box.exists("it's (")
