"""What stands inside a task and is not the task's own: other statuses, and stray tasks."""

import pytest

from planwave import TaskManager
from planwave.graph.task import Status
from planwave.plans.markdown.document import Document
from planwave.plans.markdown.report import read_report

FIRST = "### T1: First\n- **depends_on**: []\n"
SECOND = "### T2: Second\n- **depends_on**: [T1]\n- **status**: Completed\n"


def reported(plan):
    return [(problem.place.line, problem.warning) for problem in plan.problems]


def behind(margin, text):
    return "".join(margin + line for line in text.splitlines(keepends=True))


def completed(tmp_path, text):
    file = tmp_path / "plan.md"
    file.write_text(text)
    tasks = TaskManager(file, root=tmp_path)
    tasks.update("T1", status="in_progress")
    tasks.update("T1", status="completed", log="Did it.", files=["a.py"])
    assert Document(file.read_text(), "plan.md").graph["T1"].done
    return file.read_text()


@pytest.mark.parametrize(
    "aside",
    [
        "\n**Design review**\n**Status**: Completed\n",
        "\n**Design review**\nHeld in May.\n**Status**: Completed\n",
        "\n**Upstream ticket:**\n\n- **Status**: Done\n",
        "\n**Step 1: Schema**\n- **Files**: a.sql\n- **Status**: Done\n",
        "\n#### Design review\n- **Status**: Completed\n",
        "- **Design review**:\n  - **Status**: Completed\n",
        "- **Design review**:\n  - **done**: true\n",
        "\n1. Schema\n   - Status: done\n",
        "\n---\n\n**Status**: Completed\n",
    ],
)
def test_the_status_of_something_else_is_neither_read_nor_written(tmp_path, aside):
    plan = Document(FIRST + aside, "plan.md")
    assert plan.graph["T1"].status is Status.PENDING
    assert reported(plan) == [((FIRST + aside).count("\n"), True)]
    assert read_report(plan.blank_block("T1")) == ("", "", "")
    text = completed(tmp_path, FIRST + aside)
    assert text.startswith(f"{FIRST}- **status**: Completed\n")
    assert text.endswith(aside)


@pytest.mark.parametrize(
    "text",
    [
        f"{FIRST}- **notes**:\n- **status**: Completed\n",
        f"{FIRST}\n**Steps**\n- a\n- **status**: Completed\n- **log**: Did it.\n",
        f"{FIRST}\n**Steps**\n1. a\n\n**Status**: Completed\n",
        f"{FIRST}\n#### Progress\n- **Status**: Completed\n",
        f"{FIRST}\n#### Checks\n- **validation**: Look.\n- **status**: Completed\n",
        f"{FIRST}\n#### Status\nCompleted\n",
        "### T1: First\n**Depends on:** none\n**Notes:**\n**Status:** Completed\n",
        "### T1: First\nPriority: high\n\n---\n\n- **depends_on**: []\n- **status**: Completed\n",
    ],
)
def test_the_tasks_own_status_counts_below_a_label(tmp_path, text):
    plan = Document(text, "plan.md")
    assert (plan.graph["T1"].done, plan.problems) == (True, [])
    assert completed(tmp_path, text).lower().count("status") == 1


def test_of_two_statuses_the_one_spelled_like_the_task_counts():
    text = f"{FIRST}\nStatus: done\n\n- **status**: Not Completed\n"
    assert Document(text, "plan.md").graph["T1"].status is Status.PENDING


def test_a_rule_inside_a_task_does_not_hide_the_agents_report():
    text = "### T1: First\n**Priority**: high\n**depends_on**: []\n\n---\n\nMore text.\n"
    block = Document(text, "plan.md").blank_block("T1")
    assert read_report(block.replace("Not Completed", "Completed"))[0] == "Completed"


@pytest.mark.parametrize("margin", ["  ", "    ", "\t", "> ", ">"])
@pytest.mark.parametrize("last", ["- **log**:", "- **files edited/created**:", "- **size**: S"])
def test_an_indented_or_quoted_task_is_reported_and_left_as_it_is(tmp_path, margin, last):
    stray = behind(margin, SECOND)
    text = f"{FIRST}{last}\n\n{stray}"
    plan = Document(text, "plan.md")
    assert [(task.id, task.depends_on, task.done) for task in plan.graph] == [("T1", [], False)]
    assert reported(plan) == [(5, True)]
    assert read_report(plan.blank_block("T1")) == ("", "", "")
    assert completed(tmp_path, text).endswith(f"\n\n{stray}")


@pytest.mark.parametrize(
    "example",
    [
        behind("> ", FIRST),
        "> ### Q1: Why\n> - **status**: open\n",
        f"```\n{behind('    ', SECOND)}```\n",
    ],
)
def test_a_quotation_that_is_no_further_task_gives_no_warning(example):
    assert Document(f"{FIRST}\n{example}", "plan.md").problems == []


def test_a_quoted_task_in_a_written_log_stays_text(tmp_path):
    log = "Saw this:\n\n> ### T2: Second\n> status: done"
    tasks = TaskManager(tmp_path / "plan.md", root=tmp_path)
    tasks.create("First", log=log)
    assert (tasks.get("T1").log, tasks.problems()) == (log, [])


@pytest.mark.parametrize(
    "headings", ["## Execution Log\n### T1: First", "## Afterwards\n### T1 notes"]
)
def test_a_log_of_the_work_defines_no_second_task(headings):
    plan = Document(f"{FIRST}{headings}\n- **Status:** done\n", "plan.md")
    assert [(task.id, task.done) for task in plan.graph] == [("T1", False)]
    assert reported(plan) == [(4, True)]


@pytest.mark.parametrize(
    "again",
    [
        "## Phase 2: Reports\n### T1: Other\n- **status**: Not Completed\n",
        "## Notes\n### T1: Other\n- **description**: More work.\n",
        "## Notes\n### T1: Other\n- **depends_on**: []\n",
    ],
)
def test_an_id_that_is_used_twice_is_still_an_error(again):
    assert reported(Document(FIRST + again, "plan.md")) == [(4, False)]
