"""`planwave check`, as a user runs it."""

import json

import pytest

from support import inferred, plan_of, task

CONTEXT = ".autolab/prompts/rendered/implementation.context.json"


def refused(box, *arguments, plan="plan.md"):
    """The errors, which the text and the JSON must both hold. Nothing may change."""
    before = box.tree(records=True)
    text = box.planwave("check", plan, *arguments, expect=2).stderr
    report = box.json("check", plan, *arguments, expect=2)
    found = [each for each in report["problems"] if each["severity"] == "error"]
    assert report["ok"] is False
    assert box.tree(records=True) == before
    for problem in found:
        assert all(part in text for part in problem["message"].split("; ")), text
    return found


def line_of(box, words):
    return box.read("plan.md").partition(words)[0].count("\n") + 1


def autolab(box, **scope):
    box.write(".autolab/state.json", '{"iteration_id": "iter_7", "stage": "implementation"}')
    box.write(CONTEXT, json.dumps({"runner_scope": scope}))


def test_a_good_plan_shows_its_waves_and_validation(box):
    box.plan(
        task("T1", status="Completed"),
        task("T2", "src/**", "T1", validation="`make test`"),
        task("T3", "src/api/", "T1", validation="Look at `it`."),
        task("T4", "", "T1"),
    )
    report = box.json("check", "plan.md")
    assert (report["ok"], report["problems"]) == (True, [])
    assert report["waves"] == [["T2", "T4"], ["T3"]]
    assert [(t["blockedBy"], t["dependsOn"]) for t in report["tasks"]][:2] == [
        ([], []),
        ([], ["T1"]),
    ]
    text = box.planwave("check", "plan.md").stdout
    assert all(each in text for each in ("Wave 2", "verified by `make test`", "reported", "none"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, ["plan.md", "No such file"]),
        (b"### T1: A\n\xff\n", ["plan.md:2", "UTF-8"]),
        ("### T1: A\n".encode("utf-16"), ["UTF-8"]),
        ("", ["no headings", "### T1: name"]),
        ("# Plan\n## Goals\n", ['"Plan"', '"Goals"', "### T1: name"]),
        (task("T1") + task("T1"), ["line 1", "line 8"]),
        (task("T10") + task("T2", after="T100"), ["plan.md:9", "T100", "nearest ID is T10"]),
        (
            task("T1", after="T3") + task("T2", after="T1") + task("T3", after="T2"),
            ["T1 -> T3 -> T2 -> T1"],
        ),
        (task("T1", after="T1"), ["T1 -> T1"]),
        (inferred("T1"), ["T1", "`touches` or `scope_ok`", "--infer-touches"]),
        (task("T1", scope_ok=None), ["T1", "no `scope_ok`", "--infer-touches"]),
        (task("T1", scope_ok="false"), ["plan.md:4", "T1", "scope_ok"]),
        (task("T1", scope_ok="true/false"), ["T1", "scope_ok"]),
        (task("T1", "../up.txt"), ["plan.md:3", "../up.txt", "allowed folder"]),
        (task("T1", "{a,../up}"), ["{a,../up}"]),
        (task("T1", "/etc/hosts"), ["/etc/hosts", "absolute"]),
        (task("T1", "link/a.txt"), ["link/a.txt", "symbolic link"]),
        (task("T1", ".git/hooks/*"), [".git/hooks/*", "inside .git"]),
        (task("T1", timeout="soon"), ["timeout", "600"]),
    ],
)
def test_each_problem(box, content, words):
    (box.root / "link").symlink_to(box.side)
    if content is not None:
        box.write("plan.md", content)
    (problem,) = refused(box)
    assert [each for each in words if each not in problem["message"]] == [], problem


def test_every_problem_is_reported_at_once(box):
    box.plan(
        task("T1", after="T2"),
        task("T2", "../x", "T1"),
        task("T3", after="T77", scope_ok="no"),
        inferred("T4"),
        task("T4"),
    )
    found = {each["kind"]: each for each in refused(box, "T9")}
    assert list(found) == [
        *("duplicate", "unknown_dependency", "cycle", "unknown_id"),
        *("undeclared", "unconfirmed", "out_of_scope"),
    ]
    assert found["unknown_dependency"]["line"] == line_of(box, "T77")
    assert "T1, T2, T3, T4" in found["unknown_id"]["message"]


def test_ids_select_tasks_and_all_that_they_wait_for(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3"), task("T4", after="T2"))
    report = box.json("check", "plan.md", "t4")
    assert [each["id"] for each in report["tasks"]] == ["T1", "T2", "T4"]
    assert report["waves"] == [["T1"], ["T2"], ["T4"]]


def test_inference_takes_what_it_can_and_notes_the_rest(box):
    box.plan(
        inferred("T1", location="`src/a.py` (new), `/elsewhere/b.py`"),
        inferred("T2", files="src/"),
        inferred("T3") + "- **touches**: whatever is needed\n",
    )
    report = box.json("check", "plan.md", "--infer-touches")
    assert report["waves"] == [["T1", "T3"], ["T2"]]
    (note,) = report["problems"]
    assert (note["severity"], "/elsewhere/b.py" in note["message"]) == ("warning", True)
    box.write("planwave.toml", "infer_touches = true\n")
    assert box.json("check", "plan.md") == report


def test_inference_does_not_excuse_what_is_declared(box):
    box.plan(inferred("T1") + "- **scope_ok**: false\n", task("T2", "../x", scope_ok=None))
    assert [each["kind"] for each in refused(box, "--infer-touches")] == [
        "unconfirmed",
        "out_of_scope",
    ]


@pytest.mark.parametrize("nothing", ["", "none", "<optional>"])
def test_conflict_groups(box, nothing):
    box.plan(
        *(task(each, conflict_group="db") for each in ("T1", "T2")),
        *(task(each, conflict_group=nothing) for each in ("T3", "T4")),
    )
    assert box.json("check", "plan.md")["waves"] == [["T1", "T3", "T4"], ["T2"]]


def test_autolab_limits_the_scope(box):
    autolab(box, allowed_edit_dirs=["src/"], workspace_dir=str(box.root / "runs/7"))
    box.plan(task("T1", "src/a.py, runs/7/**"), task("T2", "src_old/a.py"), task("T3", "**/a.py"))
    first, second = (each["message"] for each in refused(box))
    assert "src_old/a.py" in first
    assert "src, runs/7" in first
    assert "**/a.py" in second


def test_autolab_without_folders_sets_no_limit(box):
    autolab(box, allowed_edit_dirs=[])
    box.plan(task("T1"))
    assert box.json("check", "plan.md")["ok"]


def test_autolab_reaches_the_prompt_the_summary_and_the_log(box):
    autolab(box)
    box.plan(task("T1"))
    box.script("T1", "work; report 'TODO: <name> and {{more}}...'")
    box.run()
    assert "iter_7" in box.prompt("T1")
    assert "implementation" in box.prompt("T1")
    assert box.summary()["iteration_id"] == "iter_7"
    assert box.task("T1").log.startswith("to-do: (name) and (more)..")


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        (".autolab/state.json", "{\n  nope", "state.json:2: not valid JSON"),
        (".autolab/state.json", "[]", "Expected `object`"),
        (".autolab/state.json", '{"stage": "a\\u0000"}', "stage"),
        (CONTEXT, '{"runner_scope": {"allowed_edit_dirs": "src"}}', "allowed_edit_dirs"),
        (CONTEXT, '{"runner_scope": {"workspace_dir": "a\\u0000"}}', "workspace_dir"),
        (CONTEXT, b"\xff", "UTF-8"),
        ("planwave.toml", "jobs = 2\nagent = claude\n", "planwave.toml:2: not valid TOML"),
        ("planwave.toml", "\ninfer_touch = true\n", "did you mean `infer_touches`"),
        ("planwave.toml", "agent = “claude”\n", "curly quotes"),
        ("planwave.toml", 'setup = "tr \\u0000 x"\n', "planwave.toml:1: `setup` holds a NUL"),
        ("planwave.toml", "jobs = 0\n", "planwave.toml:1: `jobs`"),
        ("planwave.toml", "timeout = nan\n", "`timeout`"),
        ("planwave.toml", 'schedule = "fast"\n', "eager, waves"),
        ("planwave.toml", 'agent_args = "\'"\n', "agent_args"),
        ("planwave.toml", "[run]\njobs = 2\n", "remove the line `[run]`"),
        ("planwave.toml", "in_place = true\nin-place = false\n", "twice"),
    ],
)
def test_unreadable_project_files(box, path, content, words):
    autolab(box)
    box.write(path, content)
    box.write("plan.md", plan_of(task("T1", after="T5")))
    unreadable, unknown = refused(box)
    assert path in unreadable["message"]
    assert words in unreadable["message"]
    assert unknown["kind"] == "unknown_dependency"
