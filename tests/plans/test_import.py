"""`planwave import`: each result is read back through `planwave check`."""

import json

import pytest

SPEC_KIT = """\
# Tasks: Login

## Format: `[ID] [P?] Description`

## Phase 1: Setup
**Purpose**: Lay the ground.

- [x] T001 Create the layout per plan.md
- [X] T002 [P] Configure `ruff.toml`
- [ ] T003 [P] Add app/[id]/page.tsx, which serves /login

## Phase 2: User Story 1
**Independent Test**: `curl localhost`

### Tests
- [ ] T004 [P] [US1] Test the store in tests/test_store.py
- [ ] T005 [P] [US1] Test the form in tests/test_form.py

### Code
- [ ] T006 [P] [US1] Write src/store.py
  - Keep it small.
- [ ] T007 [P] [US1] Write src/form.py (depends on T001, T006)
- [ ] **T008** [P] [US1] Write src/page.py
- [ ] T009 [US1] Wire it up (depends on T099)
- [ ] T010 Describe it in docs/

**Exit Criteria**:
- [ ] T004-T005 pass

## Dependencies
- T004 before T005
- T008 depends on T006

```
- [ ] T050 Only an example
```
"""


def imported(box, source, *options):
    notes = box.planwave("import", source, "-o", "plan.md", *options).stderr
    report = box.json("check", "plan.md", "--infer-touches")
    return {task["id"]: task for task in report["tasks"]}, notes


def edges(tasks):
    return {name: " ".join(sorted(task["dependsOn"])) for name, task in tasks.items()}


def done(tasks):
    return [name for name, task in tasks.items() if task["status"] == "completed"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_spec_kit(box, newline):
    box.write("tasks.md", SPEC_KIT.replace("\n", newline))
    tasks, notes = imported(box, "tasks.md")
    assert edges(tasks) == {
        "T001": "",
        "T002": "T001",
        "T003": "T001",
        "T004": "T002 T003",
        "T005": "T002 T003 T004",
        "T006": "T005",
        "T007": "T001 T005 T006",
        "T008": "T005 T006",
        "T009": "T007 T008",
        "T010": "T009",
    }
    assert done(tasks) == ["T001", "T002"]
    paths = [tasks[each]["paths"] for each in ("T001", "T002", "T003", "T010")]
    assert paths == [[], ["ruff.toml"], ["app/[id]/page.tsx"], ["docs/"]]
    assert tasks["T006"]["subject"] == "Write src/store.py"
    assert "Keep it small." in tasks["T006"]["description"]
    assert "Lay the ground." in tasks["T001"]["description"]
    assert ("curl localhost" in tasks["T010"]["validation"], tasks["T010"]["checks"]) == (True, [])
    assert "T099" in notes


def test_a_stated_dependency_beats_the_order(box):
    box.write("tasks.md", "- [ ] T001 A (depends on T002)\n- [ ] T002 B\n- [ ] T003 C\n")
    tasks, notes = imported(box, "tasks.md")
    assert edges(tasks) == {"T001": "T002", "T002": "", "T003": "T001"}
    assert "T002 does not wait for T001" in notes


def test_a_repeated_number_loses_no_task(box):
    box.write("tasks.md", "- [x] T001 A\n- [ ] T001 B in tests/test\\_b.py\n")
    tasks, notes = imported(box, "tasks.md")
    assert edges(tasks) == {"T001": "", "T001_2": "T001"}
    assert (tasks["T001_2"]["paths"], "line 2" in notes) == (["tests/test_b.py"], True)


TASK_MASTER = [
    {"id": 1, "title": "Base", "status": "done", "dependencies": [], "priority": "high"},
    {
        "id": "2",
        "title": "Feature",
        "description": "Why.",
        "details": "How.\n### T9: no task\n- **status**: Completed",
        "testStrategy": "Try it.",
        "status": "in-progress",
        "dependencies": ["1"],
        "subtasks": [
            {"id": 1, "title": "First", "status": "done", "testStrategy": None},
            {"id": 2, "title": "Second", "status": "pending", "dependencies": [1]},
        ],
    },
    {"id": 3, "title": "Later", "status": "deferred", "dependencies": ["2.2", 40]},
]


@pytest.mark.parametrize("data", [{"tasks": TASK_MASTER}, {"master": {"tasks": TASK_MASTER}}])
def test_task_master(box, data):
    box.write("tasks.json", json.dumps(data))
    tasks, notes = imported(box, "tasks.json")
    assert edges(tasks) == {"1": "", "2.1": "1", "2.2": "1 2.1", "2": "1 2.1 2.2", "3": "2.2"}
    assert done(tasks) == ["1", "2.1"]
    assert TASK_MASTER[1]["details"] in tasks["2"]["description"]
    assert (tasks["2"]["validation"], tasks["3"]["shelved"]) == ("Try it.", "deferred")
    assert ("priority" in notes, "40" in notes) == (True, True)


def test_task_master_tags(box):
    tags = {"master": {"tasks": TASK_MASTER}, "fix": {"tasks": [{"id": 7, "title": "Fix"}]}}
    box.write("tasks.json", json.dumps(tags, indent=2))
    failure = box.planwave("import", "tasks.json", "-o", "plan.md", "--tag", "fox", expect=2)
    assert "master, fix" in failure.stderr
    assert list(imported(box, "tasks.json", "--tag", "fix")[0]) == ["7"]


def test_a_task_master_task_that_was_expanded_twice(box):
    subtasks = [{"id": 1, "title": "A"}, {"id": 2, "title": "B", "dependencies": [1]}] * 2
    parent = {"id": 1, "title": "All", "acceptanceCriteria": ["It works"], "subtasks": subtasks}
    box.write("tasks.json", json.dumps({"tasks": [parent]}))
    tasks, notes = imported(box, "tasks.json")
    assert edges(tasks) == {
        "1.1": "",
        "1.2": "1.1",
        "1.1_3": "",
        "1.2_4": "1.1_3",
        "1": "1.1 1.1_3 1.2 1.2_4",
    }
    assert "1.1 is used again" in notes and "It works" in tasks["1"]["validation"]


def issue(name, status="open", **links):
    found = [
        {"issue_id": name, "depends_on_id": other, "type": kind.replace("_", "-")}
        for kind, other in links.items()
    ]
    return json.dumps({"id": name, "title": name, "status": status, "dependencies": found}) + "\n"


def test_beads(box):
    box.write(
        ".beads/issues.jsonl",
        '{"_type": "memory", "key": "style", "value": "Use tabs."}\n'
        + issue("bd-base", "closed")
        + issue("bd-epic", blocks="bd-base")
        + issue("bd-epic.1", parent_child="bd-epic", related="bd-base")
        + issue("bd-epic.2", parent_child="bd-epic", blocks="bd-epic.1")
        + issue("bd-gone", "tombstone")
        + issue("my app-9z", blocked_by="bd-epic"),
    )
    tasks, notes = imported(box, ".beads")
    assert edges(tasks) == {
        "bd-base": "",
        "bd-epic": "bd-base bd-epic.1 bd-epic.2",
        "bd-epic.1": "bd-base",
        "bd-epic.2": "bd-base bd-epic.1",
        "my_app_9z_5": "bd-epic",
    }
    assert all(each in notes for each in ("1 related", "1 memory", "bd-gone", "my app-9z"))
    box.run("--infer-touches")
    assert box.calls() == ["bd-epic.1", "bd-epic.2", "my_app_9z_5"]


def test_a_task_folder(box):
    first = {"id": 1, "subject": "A", "status": "completed", "blocks": [2], "log": "Did it."}
    second = {"id": 2, "subject": "B", "touches": ["b.py"], "check_command": "make", "timeout": 60}
    box.write(".tasks/task_1.json", json.dumps(first))
    box.write(".tasks/task_2.json", json.dumps(second | {"worktree": "b"}))
    tasks, notes = imported(box, ".tasks")
    assert (edges(tasks), done(tasks), tasks["1"]["log"]) == ({"1": "", "2": "1"}, ["1"], "Did it.")
    assert [tasks["2"][key] for key in ("touches", "checks", "timeout")] == [["b.py"], ["make"], 60]
    assert "worktree" in notes


def test_touches_that_no_plan_may_hold_are_left_out(box):
    for number, touches in enumerate((["../x", "a.py"], ["/etc/hosts"]), 1):
        fields = {"id": number, "subject": "S", "touches": touches}
        box.write(f".tasks/task_{number}.json", json.dumps(fields))
    tasks, notes = imported(box, ".tasks")
    assert [each.get("touches") for each in tasks.values()] == [["a.py"], None]
    assert "1: ../x is left out" in notes and "2: /etc/hosts is left out" in notes


def test_claude_codes_task_list(box):
    for item in (
        {"id": "1", "status": "completed", "blocks": ["2"], "blockedBy": []},
        {"id": "2", "status": "in_progress", "owner": "lead", "blocks": [], "blockedBy": []},
        {"id": "10", "status": "pending", "blocks": [], "blockedBy": ["2"]},
    ):
        box.write(f"list/{item['id']}.json", json.dumps(item | {"subject": "S", "activeForm": "S"}))
    box.write("list/.lock", "")
    tasks, notes = imported(box, "list")
    assert list(edges(tasks).items()) == [("1", ""), ("2", "1"), ("10", "2")]
    assert (done(tasks), tasks["2"]["owner"], "lead" in notes) == (["1"], "", True)


def test_nothing_is_overwritten_without_force(box):
    box.write("tasks.md", SPEC_KIT)
    box.write("plan.md", "mine")
    assert "--force" in box.planwave("import", "tasks.md", "-o", "plan.md", expect=2).stderr
    box.planwave("import", "tasks.md", "-o", "tasks.md", "--force", expect=2)
    assert (box.read("plan.md"), box.read("tasks.md")) == ("mine", SPEC_KIT)
    assert len(imported(box, "tasks.md", "--force")[0]) == 10


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        ("Some notes.\n", "no format"),
        ("### T1: A\n", "a Markdown plan already"),
        ('{"tasks": [\n', "not valid JSON"),
        ('{"tasks": []}', "no task found"),
        ('{"tasks": [{"id": 1, "dependencies": 2}]}', "dependencies"),
        (issue("a-1") + "<<<<<<< HEAD\n", "source:2"),
        (issue("a-1") + issue("a-1"), "used twice"),
        (issue("a-1", blocks="a-2") + issue("a-2", blocks="a-1"), "a-1 -> a-2 -> a-1"),
    ],
)
def test_bad_sources(box, content, words):
    if content is not None:
        box.write("source", content)
    assert words in box.planwave("import", "source", "-o", "plan.md", expect=2).stderr
    assert not box.exists("plan.md")


def test_beads_holds_back_what_is_not_ready_work(box):
    def with_keys(name, **keys):
        return json.dumps({"id": name, "title": name, "status": "open", **keys}) + "\n"

    box.write(
        "issues.jsonl",
        issue("b-1")
        + issue("b-2", parent_child="b-1")
        + issue("b-3", parent_child="b-1", waits_for="b-1")
        + issue("b-4", conditional_blocks="b-2")
        + with_keys("b-5", issue_type="gate")
        + with_keys("b-6", defer_until="2999-01-01T00:00:00.123456789Z")
        + issue("b-7", parent_child="b-6")
        + with_keys("b-8", pinned=True)
        + issue("b-9", "pinned")
        + with_keys("b-10", defer_until="2001-01-01T00:00:00Z")
        + issue("b-11", waits_for="b-10")
        + with_keys("b-12", issue_type="gate", status="closed"),
    )
    tasks, notes = imported(box, "issues.jsonl")
    assert (edges(tasks)["b-3"], edges(tasks)["b-11"]) == ("b-2", "b-10")
    assert [name for name in tasks if tasks[name].get("shelved")] == [
        f"b-{n}" for n in range(4, 10)
    ]
    assert "b-4 is needed only if b-2 fails" in notes and done(tasks) == ["b-12"]


def test_a_cycle_among_finished_subtasks_is_broken(box):
    subtasks = [{"id": n, "title": "S", "status": "done", "dependencies": [3 - n]} for n in (1, 2)]
    box.write("tasks.json", json.dumps({"tasks": [{"id": 1, "title": "A", "subtasks": subtasks}]}))
    tasks, notes = imported(box, "tasks.json")
    assert len(tasks["1.1"]["dependsOn"] + tasks["1.2"]["dependsOn"]) == 1
    assert "closes a cycle and both are done" in notes
