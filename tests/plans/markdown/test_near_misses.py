"""Spellings that are close to the standard one: each is read as meant, or is reported."""

import pytest

from planwave.graph.problems import ProblemError
from planwave.graph.task import Status, Task
from planwave.plans.checks import checks_of
from planwave.plans.importers.convert import convert
from planwave.plans.inference import infer_paths
from planwave.plans.markdown.document import Document
from planwave.plans.scope import Scope
from planwave.plans.values import read_paths, read_status
from planwave.settings import load_settings

from support import task

EARLIER = "".join(f"### T{each}: Earlier\n- **depends_on**: []\n\n" for each in range(1, 5))


def read(body, heading="### T9: Last"):
    plan = Document(f"{EARLIER}{heading}\n{body}\n", "plan.md")
    return plan.graph["T9"], plan.problems


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("[T1] (and maybe T4)", "T1 T4"),
        ("[T1] (and, if it is kept, T4)", "T1 T4"),
        ("[T1] (as well as T4)", "T1 T4"),
        ("[T1] and, optionally, T4", "T1 T4"),
        ("[] (parallel with T1, T2, and T3)", ""),
        ("[T1] (and can run alongside T2)", "T1"),
        ("[T1] (needs nothing from T2)", "T1"),
        ("[T1] (and T2 is not needed)", "T1"),
        ("[T1] (T4 depends on this)", "T1"),
        ("[T1] (needs the schema that T2 describes)", "T1"),
        ("[] (touches only docs, and the code is left to T2)", ""),
        ("T1\u2011T3", "T1 T2 T3"),
        ("T1 - T3", "T1 T2 T3"),
        ("T1 – T3 must be completed", "T1 T2 T3"),
        ("[T1, T2] (and [T4] if it is kept)", "T1 T2 T4"),
        ("[T1]（以及 T3）", "T1 T3"),
        ("T2, T4 — T4 for the API, T2 because of the schema", "T2 T4"),
        ("[T1] (before or after T2)", "T1"),
        ("_none_", ""),
        ("*T1*, *T2*", "T1 T2"),
        ("after T1", "T1"),
        ("\n  - T1: the schema\n    - why\n  - T2: the API", "T1 T2"),
    ],
)
def test_dependencies(value, expected):
    found, problems = read(f"- **depends_on**: {value}")
    assert (found.depends_on, problems) == (expected.split(), [])


@pytest.mark.parametrize(
    "body",
    [
        "- **depends_on**: [T1] (must run after T4)",
        "- **depends_on**: [T1] (also needs the output of T4)",
        "- **depends_on**: [T1] (must be merged after T4)",
        "- **depends_on**: [T1] (cannot start until T4 is done)",
        "- **depends_on**: [T1] (T4 too)",
        "- **depends_on**: [T1] (and T3 or T4)",
        "- **depends_on**: T1 -> T4",
        "- **depends_on**: T1. T4.",
        "- **depends_on**: T1 — T4 can come later",
        "- **depends_on**: T1 - T3 uses it too",
        "- **depends_on**: [T1]\n- **also depends on**: [T4]",
        "- **depends_on**: T1-T4 except T3",
        "- **depends_on**: none except T4",
        "- **depends_on**: T2.*",
        "- **depends_on**:\n  - T1: the schema\n  - the API from T4",
        "- **depends_on**:\n- T4 (the API)",
        "- **depends_on**:\n\n[T4]",
        "- **depnds_on**: [T4]",
        "- **Dependencies (hard)**: T4",
        "- **Dependencies** T4",
        "- **Depends** — T4",
        "- **Depends on (tasks):** 1, 2",
        "Status: todo. Depends: 4",
        "**Description:** Do it. **Depends:** T4.",
    ],
)
def test_a_dependency_in_doubt_is_an_error(body):
    _, (problem,) = read(body)
    assert not problem.warning
    assert problem.place.line >= 14


@pytest.mark.parametrize(
    "body",
    [
        "- **depends_on**: [T1] (do this after T4 lands)",
        "- **depends_on**: [T1] (requires the schema from T4)",
        "- **Förutsätter**: T4",
    ],
)
def test_what_may_be_a_dependency_gives_a_warning(body):
    found, (problem,) = read(body)
    assert problem.warning and "T4" in problem.cause and "T4" not in found.depends_on


@pytest.mark.parametrize("body", ["- **Parallel with**: T4", "It depends on 2 libraries."])
def test_what_is_no_dependency_gives_none(body):
    found, problems = read(body)
    assert (found.depends_on, problems) == ([], [])


@pytest.mark.parametrize(
    "line",
    [
        "**Model:** big. **Depends:** Tasks 1, 2. **Files:** `a.py`. **Status:** done.",
        "- **Size:** M **Depends on:** 1, 2 **Where**: `a.py` **Status:** done **Model:** big.",
        "**Status**: done; **Model**: big, **Files**: `a.py` — **Deps**: T1/T2",
        "- [x] **Depends on:** T1, T2 | **Model:** big | **Files:** `a.py` | **Status:** done",
    ],
)
def test_fields_on_one_line(line):
    found, problems = read(line)
    assert (found.depends_on, found.model, found.location) == (["T1", "T2"], "big", "`a.py`")
    assert (found.done, problems) == (True, [])


def test_a_bold_label_in_prose_is_no_field():
    prose = "Add a badge. **Status:** done is what it shows."
    found, _ = read(f"**Description:** {prose}\n**Notes:** keep the **Model:** menu")
    assert (found.description, found.done, found.model) == (prose, False, "")


@pytest.mark.parametrize(
    "name", ["depends\\_on", "depends\xa0on", "Waiting on", "Run after", "Dep", "依赖项"]
)
def test_field_names(name):
    found, problems = read(f"- **{name}**: T2")
    assert (found.depends_on, problems) == (["T2"], [])


def test_a_misspelled_check_gives_a_warning():
    _, (problem,) = read("- **check_comand**: `make`\n- **Dependents**: T4")
    assert (problem.warning, problem.fix) == (True, "did you mean `check_command`?")


def test_headings():
    assert read("- **depends_on**: []", "### 2.1 T9: Last")[0].subject == "Last"
    assert read("- **depends_on**: []", "### T9: Last (deferred)")[0].shelved == "deferred"
    assert read("- **depends_on**: []", "### T9: List what was skipped")[0].shelved == ""


def test_status():
    undone = ("Done when tests pass", "☐ Completed", "Completed → Reopened", "Done 3 of 5")
    assert {read_status(each) for each in (*undone, "完了していない")} == {(Status.PENDING, "")}
    halfway = (
        "Implemented, not verified",
        "Implemented (awaiting review)",
        "Implemented - untested",
    )
    assert {read_status(each) for each in halfway} == {(Status.PENDING, "")}
    partly = ("✅ 部分完成（测试通过）", "已完成（部分）", "完成一半", "✅ Parcialmente concluído")
    faulty = ("Implemented, unit tests pending", "Done — needs rework", "Completed with failures")
    assert {read_status(each) for each in partly + faulty} == {(Status.PENDING, "")}
    assert read_status("Implemented and tested") == (Status.COMPLETED, "")
    assert read_status("Closed (won't fix)") == (Status.PENDING, "won't fix")
    done = ("~~In Progress~~ Done", "✅ Unit tests pass", "Done (5 of 5)", "Completed 2/5/2026")
    assert {read_status(each) for each in done} == {(Status.COMPLETED, "")}


def test_touches():
    for text in ("`a.py` and `b.py`", "[a.py, and b.py]", "- `a.py` — new, small\n- b.py # old"):
        assert read_paths(text)[0] == ("a.py", "b.py")
    for text in ("[a.py b.py]", "[TBD]", "[a.py, ...]", "[a.py] (and b.py)", "[a.py]\n- b.py"):
        assert read_paths(text)[0] is None


def test_location(tmp_path):
    paths, _ = infer_paths("src/a.py(new), src/<name>/b.py", Scope(tmp_path))
    assert paths == ["src/a.py", "src/*/b.py"]


def test_a_transcript_may_open_with_a_comment():
    validation = "```console\n# first\n$ make\nok\n```"
    assert checks_of(Task("T1", "", validation=validation)).commands == ("make",)


def test_a_conflict_group_is_the_same_however_it_is_written(box):
    groups = ("db", "`db` (shared with T1)", "[api, DB]", "**db**", "none (it only reads)")
    box.plan(*(task(f"T{at}", conflict_group=each) for at, each in enumerate(groups, 1)))
    assert box.json("check", "plan.md")["waves"] == [["T1", "T5"], ["T2"], ["T3"], ["T4"]]


def test_spec_kit_orders_parallel_tasks_that_name_each_other(tmp_path):
    (tmp_path / "tasks.md").write_text(
        "## Phase 1\n- [ ] T001 [P] a\n- [ ] T002 [P] b, in parallel with T001\n"
        "- [ ] T003 [P] c (depends on T001 (model), T002 (store))\n"
        "- [ ] T004 [P] d, with the model from T001\n- [ ] T005 [P] e\n- [ ] T006 [P] f\n"
        "- T007 has no box\n## Dependencies\n- T004 → T005\n- T006: depends on task T005\n"
    )
    imported = convert(tmp_path / "tasks.md")
    waits = [each.depends_on for each in imported.graph]
    assert waits == [[], [], ["T001", "T002"], ["T001"], ["T004"], ["T005"]]
    assert "no checkbox line defines T007: left out" in imported.notes


def test_another_tools_file_points_to_import():
    assert "planwave import" in Document('{"tasks": []}', "tasks.json").no_task_problem().fix


def test_settings_take_values_as_a_plan_spells_them(tmp_path):
    file = tmp_path / "planwave.toml"
    file.write_text('timeout = "10m"\n[agents.x]\nretry-model = "big"\nargs = "-a -b"\n')
    settings = load_settings(tmp_path, {})
    agent = settings.agents["x"]
    assert (settings.timeout, agent.retry_model, agent.args) == (600, "big", ("-a", "-b"))
    file.write_text('commit = "yes"\n')
    with pytest.raises(ProblemError, match="write true or false"):
        load_settings(tmp_path, {})


@pytest.mark.parametrize("footer", ["---\n\nWritten in May.\n", "---\n\n**Status**: Done\n"])
def test_the_plans_footer_outlives_its_last_task(box, footer):
    first = "### T1: First\n- **depends_on**: []\n\n"
    box.write("plan.md", f"{first}### T2: Last\n- **depends_on**: []\n\nIts own.\n\n{footer}")
    box.planwave("task", "delete", "T2", "--plan", "plan.md")
    note = "<!-- planwave: new tasks start at number 3 -->\n\n"
    assert (box.read("plan.md"), box.task("T1").done) == (first + note + footer, False)


def test_the_plans_footer_does_not_complete_its_last_task(box):
    footer = "\n---\n\n**Status**: Completed\n"
    box.write("plan.md", f"### T1: Last\n- **depends_on**: []\n{footer}")
    assert box.task("T1").status is Status.PENDING
    box.planwave("task", "update", "T1", "--status", "in_progress", "--plan", "plan.md")
    assert box.read("plan.md").endswith(f"- **status**: In Progress\n{footer}")


@pytest.mark.parametrize(
    ("text", "line", "warning"),
    [
        ("### T1: a\n- **depends_on**: []\n\n**T2: b**\n- **location**: b.py\n", 4, False),
        ("### T1: a\n```sh\nx\n### T2: b\n- **depends_on**: [T1]\n```sh\ny\n```\n", 4, True),
        ("| Task | Depends on |\n|-|-|\n| T2 | T1 |\n\n### T1: a\n### T2: b\n", 3, True),
        ("## Dependencies\n```\nT1 -> T2\n```\n### T1: a\n### T2: b\n", 3, True),
        ("### T1: a\n- depends_on: []\n### DOC-1: b\n- status: Not Completed\n", 3, True),
        ("### T1.1: a\n### T2: b\n### T3: c\n- **depends_on**: T1.1/2\n", 4, False),
    ],
)
def test_what_would_be_passed_over_is_reported(text, line, warning):
    (problem,) = Document(text, "plan.md").problems
    assert (problem.place.line, problem.warning) == (line, warning)


def test_a_bold_step_of_a_task_is_no_fault():
    assert read("- **depends_on**: []\n\n**T9.1: A step**\n- **files**: a.py")[1] == []


def test_an_id_with_a_no_break_hyphen():
    text = "### AB-1: a\n- depends_on: []\n### AB-2: b\n- depends_on: AB-1\n".replace(
        "B-", "B\u2011"
    )
    assert Document(text, "plan.md").graph["AB-2"].depends_on == ["AB-1"]
