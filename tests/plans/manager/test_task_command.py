"""`planwave task`, as a person or an agent types it."""

import pytest

from support import task

KEYS = {"id", "subject", "description", "status", "blockedBy", "dependsOn", "owner"}


def test_every_subcommand_in_text(box, plan):
    def said(*arguments):
        return box.planwave("task", *arguments, "--plan", plan).stdout.replace("#T", "#")

    assert said("create", "Setup project") == "[ ] #1: Setup project\n"
    said("create", "Write code", "--blocked-by", 1)
    said("create", "Write tests", "--blocked-by", "1, 2", "--description", "All\nof them")
    said("insert", "Deep Thinking", "--after", 2, "--before", 3)
    assert said("claim", "--owner", "me") == "[>] #1: Setup project\n"
    assert said("ready") == "No task is ready.\n"
    said("update", 1, "--status", "completed")
    assert said("ready") == "[ ] #2: Write code\n"
    assert "  description: All\n    of them\n" in said("get", 3)
    assert sorted(said("list").replace("[T", "[").splitlines()) == [
        "[ ] #2: Write code",
        "[ ] #3: Write tests (blocked by: [4])",
        "[ ] #4: Deep Thinking (blocked by: [2])",
        "[x] #1: Setup project",
    ]
    assert said("delete", 3) == "Deleted #3: Write tests\n"


def test_json_is_one_task_or_an_array(box, plan, chain):
    first, second, _ = chain
    done = box.json("task", "update", first, "--status", "completed", "--plan", plan)
    assert done.keys() >= KEYS and (done["id"], done["status"]) == (first, "completed")
    (ready,) = box.json("task", "--plan", plan, "ready")
    assert (ready["id"], ready["blockedBy"], ready["dependsOn"]) == (second, [], [first])
    assert box.json("task", "claim", "--owner", "me", "--plan", plan)["owner"] == "me"
    assert box.json("task", "claim", "--owner", "you", "--plan", plan, expect=1) is None
    assert (
        "already claimed by me"
        in (box.json("task", "claim", second, "--owner", "you", "--plan", plan, expect=2)["error"])
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["update", 1, "--add-blocks", 2], "No such option"),
        (["get", 9], "there is no task 9"),
        (["list", "--plan", "typo.md"], "typo.md"),
        (["create", "New", "--plan", "README.md/tasks"], "README.md/tasks"),
    ],
)
def test_a_mistake_exits_2_and_changes_nothing(box, arguments, said):
    before = box.tree()
    assert said in box.planwave("task", *arguments, expect=2).stderr
    assert box.tree() == before


def test_a_dangling_edge_is_a_warning_beside_the_json(box):
    box.write(".tasks/task_1.json", '{"id": 1, "subject": "Waits", "blockedBy": [7]}')
    assert "depends on 7" in box.planwave("task", "list", "--json").stderr
    assert box.json("task", "list")[0]["blockedBy"] == [7]
    assert box.planwave("task", "update", 1, "--remove-blocked-by", 7).stderr == ""


def test_the_default_folder_is_at_the_project_root(box):
    box.write("src/a.py", "")
    box.planwave("task", "create", "From below", cwd=box.root / "src")
    assert box.task(1, ".tasks").subject == "From below"


def test_a_task_cannot_control_the_terminal(box):
    box.write(".tasks/task_1.json", r'{"subject": "a\u001b[2J\n[x] #2: b\ud800"}')
    assert box.planwave("task", "list").stdout == "[ ] #1: a [x] #2: b\ufffd\n"


def test_a_graph_made_with_the_command_can_be_checked_and_run(box, plan):
    for name, edge in (("a", []), ("b", ["--blocked-by", 1])):
        fields = ["--touches", f"{name}.txt", "--run-command", f"ls > {name}.txt"]
        box.planwave("task", "create", f"Make {name}", *fields, *edge, "--plan", plan)
    assert len(box.json("check", plan)["waves"]) == 2
    box.planwave("run", plan)
    assert "a.txt" in box.read("b.txt")
    assert {each["status"] for each in box.json("task", "list", "--plan", plan)} == {"completed"}


def test_a_call_from_a_workspace_reaches_the_real_graph_or_says_why_not(box):
    box.plan(task("T1"))
    box.script(
        "T1",
        """
        planwave task create "By default" --touches t2.txt
        planwave task create "By name" --touches t3.txt --plan plan.md
        ! env -u PLANWAVE_ROOT -u PLANWAVE_PLAN planwave task create Lost 2> "$SIDE/said"
        work; report
        """,
    )
    box.run()
    assert [box.task(each).subject for each in ("T2", "T3")] == ["By default", "By name"]
    assert "attempt's workspace" in (box.side / "said").read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tasks.json", '{"tasks": [{"id": 1, "title": "A"}]}\n'),
        ("spec.md", "# Login\n\n## Acceptance criteria\n\n- [ ] It is fast\n"),
        ("main.py", "print(1)\n"),
    ],
)
def test_a_file_that_is_no_plan_is_not_taken_for_an_empty_one(box, name, text):
    box.write(name, text)
    for call in (["list"], ["create", "New"]):
        said = box.planwave("task", *call, "--plan", name, expect=2).stderr
        assert name in said and "no task found" in said
    assert box.read(name) == text


@pytest.mark.parametrize(("name", "text"), [("plan.md", "# Plan\n"), ("auth.plan", "")])
def test_a_plan_may_start_and_end_without_tasks(box, name, text):
    box.write(name, text)
    for expected in ("T1", "T2"):
        assert box.json("task", "create", "New", "--plan", name)["id"] == expected
        box.planwave("task", "delete", expected, "--plan", name)
    assert box.planwave("task", "list", "--plan", name).stdout == "No tasks.\n"


def test_no_blockers_are_spelled_as_an_empty_list(box):
    assert box.json("task", "create", "First", "--blocked-by", "[]")["dependsOn"] == []
    assert "empty ID" in box.json("task", "create", "Next", "--blocked-by", "", expect=2)["error"]


def test_bad_usage_is_json_too(box):
    assert "--owner" in box.json("task", "claim", expect=2)["error"]
