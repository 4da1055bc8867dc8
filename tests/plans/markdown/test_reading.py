"""The spellings that people use, each in a plan of a few lines."""

import pytest

from planwave.graph.task import Status
from planwave.plans.markdown.document import Document
from planwave.plans.open import open_store

EARLIER = "".join(
    f"### {each}: Earlier\n- **depends_on**: []\n\n" for each in ("T1", "T2", "T3", "T3a", "T4")
)


def read(text):
    return Document(text, "plan.md")


def edges(text):
    plan = read(text)
    assert plan.problems + plan.graph_problems() == []
    return {task.id: task.depends_on for task in plan.graph}


def last(body, heading="### T9: Last"):
    plan = read(f"{EARLIER}{heading}\n{body}\n")
    assert plan.problems + plan.graph_problems() == []
    return plan.graph["T9"]


def only_problem(text):
    plan = read(text)
    (problem,) = plan.problems + plan.graph_problems()
    return problem


@pytest.mark.parametrize(
    ("heading", "task_id"),
    [
        *((f"{'#' * level} T1: Name", "T1") for level in range(1, 7)),
        *((f"### T1{mark}Name", "T1") for mark in (" - ", " — ", " – ", ". ", ") ", " ", "：")),
        *((f"### {each}: Name", each) for each in ("T0", "T2.1", "T3a", "S1A", "TOR-33")),
        *((f"### {each}: Name", each) for each in ("T040-1", "T_A.1", "Task_2", "set-up-db")),
        ("### T1 · Name", "T1"),
        ("### [ ] T1: Name", "T1"),
        ("### **T1**: Name", "T1"),
        ("### **T1: Name**", "T1"),
        ("### `T1` Name", "T1"),
        ("### [T1] Name", "T1"),
        ("### T1: Name ###", "T1"),
        ("###T1: Name", "T1"),
        ("## Task 3: Name", "3"),
        ("## Task T3 — Name", "T3"),
        ("## Step 1.2: Name", "1.2"),
        ("## 任务 3：Name", "3"),
        ("T1: Name\n--------", "T1"),
        ("## 4. Name\n- **id**: `T2`", "T2"),
        ("## Name\n- id: intro", "intro"),
        ("## T02\n- **title**: Name", "T02"),
    ],
)
def test_heading(heading, task_id):
    plan = read(f"{heading}\n- **depends_on**: []\n")
    assert [(task.id, task.subject) for task in plan.graph] == [(task_id, "Name")]


@pytest.mark.parametrize(
    "other",
    [
        "## Phase 2: Storage\n",
        "### S3: Why we chose it\nProse.\n",
        "## 2. Risks\n",
        "## Context\n**Depends on**: the login feature\n## Tasks\n",
        "### T1 notes\nProse.\n",
        "```md\n### T7: Example\n- **depends_on**: [T1]\n```\n",
        "~~~\n### T7: Example\n\n### T8: Example\n~~~\n",
        "````\n```\n### T7: Example\n```\n### T8: Example\n````\n",
        "<!--\n### T7: Dropped\n- **depends_on**: []\n-->\n",
    ],
)
def test_what_is_no_task(other):
    text = f"### T1: A\n- depends_on: []\n\n{other}\n### T2: B\n- depends_on: [T1]\n"
    assert edges(text) == {"T1": [], "T2": ["T1"]}


@pytest.mark.parametrize(
    "line",
    [
        "- **depends_on**: {}",
        "- **Depends On:** {}",
        "* __depends on__: {}",
        "**DEPENDS_ON**: {}  ",
        "depends_on: {}",
        "- `depends_on`: {}",
        "`depends_on: {}`",
        "1. Dependencies: {}",
        "\t- Blocked by:\t{}",
        "    - **depends_on**: {}",
        "> **Depends on**: {}",
        "- 🔗 **Depends on**: {}",
        "- **依赖**：{}",
        "- **Prerequisites**: {}",
        "**Size:** M | **Depends on:** {} | **Area:** T4",
        "- **id**: T9 · **validation**: look · **depends_on**: {}",
        "| Field | Value |\n|---|---|\n| **Depends on** | {} |",
        "#### Dependencies\n\n{}",
        "**Depends on**\n{}",
        "**Metadata:**\n- depends_on: {}",
        "```yaml\nsize: M\ndepends_on: {}\n```",
    ],
)
def test_field_spelling(line):
    assert last(line.format("[T1, T2]")).depends_on == ["T1", "T2"]


@pytest.mark.parametrize("note", ["(depends_on: [T1, T2])", "(after T1, T2)", "— depends on T1-T2"])
def test_dependencies_in_the_heading(note):
    assert last("Prose.", f"### T9: Last {note}").depends_on == ["T1", "T2"]


def test_requirements_that_are_no_tasks_are_no_edges():
    assert last("- **Requires**: Node 1 or later").depends_on == []


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((each, "") for each in ("[]", "[ ]", "none", "None.", "-", "—", "N/A", "(none)", "")),
        *((each, "T1 T2") for each in ("T1, T2", "`T1`, `T2`", "`[T1, T2]`", '["T1","T2"]')),
        *((each, "T1 T2") for each in ("T1 and T2", "T1 + T2", "T1、T2", "t1 t2", "Tasks 1, 2")),
        *((f"T2{link}T4", "T2 T3 T3a T4") for link in ("-", "–", " - ", " through ", "..")),
        ("[T1-2, T4]", "T1 T2 T4"),
        ("\n  - T1 (schema)\n  - `T2`: the API", "T1 T2"),
        ("[T1,\n  T2]", "T1 T2"),
        ("[T1](#t1), [T2](#t2)", "T1 T2"),
        ("[] (independent of T1)", ""),
        ("[T1] — can run beside T2", "T1"),
        ("[T1]  # not T2", "T1"),
        ("[T1] <!-- T2 later -->", "T1"),
        ("none; T2 can run at the same time", ""),
        ("[T1]\n  - T2 is unrelated", "T1"),
        ("[T1] (and T4 if it is kept)", "T1 T4"),
        ("[T1] and T2 for the tests", "T1 T2"),
        ("[T1 sign-off]", "T1"),
        ("T1 ✅, T2 (done)", "T1 T2"),
    ],
)
def test_dependency_value(value, expected):
    assert last(f"- **depends_on**: {value}").depends_on == expected.split()


@pytest.mark.parametrize(
    "body",
    [
        "- **depends_on**: all earlier tasks",
        "- **depends_on**: [T1, Phase 2]",
        "- **depends_on**: T1 or T2",
        "- **depends_on**: [T3.x]",
        "- **depends_on**: T4-T1",
        "- **depends_on**: T1-T7",
        "- **depends_on**: [T1] (or T2)",
        "- **depends_on**: [T1], T2 for the tests",
        "- **depends_on**: T1; T2 can run in parallel",
        "- **depends_on**: TBD",
        "- **depends_on**: [T1]\n- **depends_on**: [T2]",
        "- **depends_on**:\n- T1",
        "This depends on T1.",
        "- **depends_on**: []\n### Cleanup\n- **depends_on**: [T9]",
        "- **depends_on**: []\n### T6-T8: Tests\n- **depends_on**: [T9]",
    ],
)
def test_an_uncertain_dependency_is_an_error_at_its_line(body):
    text = f"{EARLIER}### T9: Last\n{body}\n"
    problem = only_problem(text)
    assert (problem.warning, problem.place.line) == (False, text.count("\n"))


def test_a_second_source_of_edges_is_pointed_out():
    problem = only_problem(f"{EARLIER}### T9: Last (after T2)\n- depends_on: [T1]\n")
    assert problem.warning
    assert "T2" in problem.cause


@pytest.mark.parametrize(("own_list", "warning"), [("", False), ("- depends_on: []\n", True)])
def test_a_blocks_field_that_is_not_confirmed_is_reported(own_list, warning):
    problem = only_problem(f"### T1: A\n- blocks: T2\n### T2: B\n{own_list}")
    assert (problem.place.line, problem.warning) == (2, warning)
    assert edges("### T1: A\n- blocks: T2\n### T2: B\n- depends_on: T1\n")["T2"] == ["T1"]


def test_two_statuses_that_disagree_are_not_done():
    text = "### T1: A\n- status: Completed\n- status: Blocked\n"
    assert (only_problem(text).warning, read(text).graph["T1"].done) == (True, False)


def test_task_0_may_be_called_t0():
    assert edges("## Task 0: A\nDepends on: -\n## Task 1: B\nDepends on: T0\n")["1"] == ["0"]


@pytest.mark.parametrize("opening", ["```", "<!--"])
def test_a_block_left_open_does_not_hide_tasks(opening):
    problem = only_problem(f"### T1: A\n- depends_on: []\n\n{opening}\n\n### T2: B\n")
    assert (problem.place.line, problem.warning) == (4, False)


@pytest.mark.parametrize(
    ("word", "status"),
    [
        *((w, "completed") for w in ("Completed", "done", "✅", "[x]", "✅ **DONE** (1a2b3c)")),
        *((w, "completed") for w in ("`complete`", "Completed for the API", "已完成")),
        *((w, "in_progress") for w in ("In Progress", "in_progress", "🚧 WIP")),
        *((w, "pending") for w in ("Not Completed", "Partially Completed", "not done", "[ ]")),
        *((w, "pending") for w in ("Incomplete", "Blocked", "Done (partial)", "未完成", "")),
        *((w, "pending") for w in ("✅ Partially done", "Completed | Not Completed", "Planned")),
    ],
)
def test_status(word, status):
    assert last(f"- **status**: {word}").status == status


@pytest.mark.parametrize(
    "heading",
    [
        *("[x] T9: A", "✅ T9: A", "T9: A ✅", "T9: ✔️ A", "T9: A (done)", "T9: A — DONE"),
        *("T9: A [COMPLETED]", "T9: A ✅ DONE (May)", "~~T9: A~~ ✅"),
    ],
)
def test_a_heading_that_says_done(heading):
    assert last("- depends_on: []", f"### {heading}").done


@pytest.mark.parametrize("heading", ["T9: Mark as done", "T9: A (not done)", "[ ] T9: A"])
def test_a_heading_that_does_not(heading):
    assert not last("- depends_on: []", f"### {heading}").done


@pytest.mark.parametrize(
    ("heading", "status", "shelved"),
    [
        ("T9: A", "Deferred to v2", "deferred"),
        ("T9: A", "❌ Cancelled", "cancelled"),
        ("~~T9: A~~", "", "struck out"),
        ("~~T9: A~~", "Not Completed", "struck out"),
        ("~~T9: A~~", "Completed", ""),
    ],
)
def test_shelved(heading, status, shelved):
    assert last(f"- status: {status}", f"### {heading}").shelved == shelved


def test_an_unknown_status_is_not_done_and_is_pointed_out():
    text = "### T1: A\n- status: Splendid\n"
    assert only_problem(text).warning
    assert read(text).graph["T1"].status is Status.PENDING


@pytest.mark.parametrize(
    "body",
    [
        "- **description**: one\n  two\n- **status**: Done",
        "- **description**: one\ntwo\n- **status**: Done",
        "- description: |\n    one\n    two\n- status: Done",
        "**Description**:\none\ntwo\n\n**Status**: Done",
        "#### Description\none\ntwo\n#### Status\nDone",
        "> **Description**: one\n> two\n> **Status**: Done",
    ],
)
def test_a_value_of_several_lines(body):
    task = last(body)
    assert (task.description, task.done) == ("one\ntwo", True)


@pytest.mark.parametrize("line", ["- **queue**: gpu", "Task Queue: `gpu`"])
def test_queue(line):
    assert last(line).queue == "gpu"


def test_a_field_inside_another_value_is_text():
    assert not last("- **description**:\n  - status: done\n- **status**: Not Completed").done


@pytest.mark.parametrize(
    ("value", "paths"),
    [
        ("[]", ()),
        ("none", ()),
        ("[a.py, src/**]", ("a.py", "src/**")),
        ("`a.py`, `my file.py` (new)", ("a.py", "my file.py")),
        ("\n  - a.py\n  - `b/`", ("a.py", "b/")),
        ("[src/{a,b}.py, app/[id]/page.tsx]", ("src/{a,b}.py", "app/[id]/page.tsx")),
        ("[src\\a.py]", ("src/a.py",)),
        ("whatever the parser needs", None),
    ],
)
def test_touches(value, paths):
    assert last(f"- **touches**: {value}").touches == paths


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: f"\ufeff{text}",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("- ", "-\t").replace(": ", ":\t"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace(": ", ":\xa0"),
        lambda text: f"---\ntitle: x\n# T5: a comment\nstatus: done\n---\n{text}",
        str.rstrip,
    ],
)
def test_files_as_they_are_saved(tmp_path, saved):
    text = (
        "### T1: Überblick 概要\n- **depends_on**: []\n- **status**: Completed\n"
        "### T2: مهمة\n- **depends_on**: [T1]\n- **touches**: [é.py]\n- **validation**: `make`\n"
    )
    (tmp_path / "plan.md").write_bytes(saved(text).encode())
    plan = open_store(tmp_path / "plan.md").read()
    assert (list(plan.graph), plan.problems) == (list(read(text).graph), [])
