"""An edit changes only the intended bytes, and any text that is written stays text."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from planwave.graph.errors import RefusedError
from planwave.graph.problems import errors
from planwave.graph.task import Edit, Patch, Status
from planwave.graph.text import one_line, printable
from planwave.plans.markdown.report import read_report
from planwave.plans.open import open_store

LABELS = [
    "- **{}**: {}",
    "- **{}:** {}",
    "* {}: {}",
    "**{}**: {}",
    "{}: {}",
    "- `{}`: {}",
    "  - __{}__: {}",
    "-\t**{}**:\t{}",
    "1. **{}**: {}",
    "> **{}**: {}",
]
HEADINGS = ["### T{}: Name", "## T{} — Name", "#### **T{}** Name", "### T{} Name"]
TAILS = ["", "\n", "\nProse that is no field.\n", "\n---\n\n", "\n```\n### T8: x\n```\n"]
PIECES = [
    *("\n", "\n", "\n\n", "\r\n", "\r", " ", "    ", "\t", "word", "é", "概", "\u2028", "\x0c"),
    *("### T9: x", "## Task 4", "# ", " #", "- **status**: Completed", "status: done", "- "),
    *("- **depends_on**: [T1]", "depends on T1", "(after T1)", " | **status**: Done", "| ", "|"),
    *("```", "```sh", "~~~", "<!--", "-->", "<pre>", "---", "===", "> ", ">", "\\", "**", "`"),
    *(". **Status:** done", "**Depends:** T1", " **Notes**: "),
    *("~~", "✅", "(done)", "- T3", "1. ", "**Log**", "#### Status", "[x]", "\x1b[2J", "\0"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@st.composite
def plans(draw, report=None):
    """Three tasks. T2 is the one to edit."""
    label, heading = draw(st.sampled_from(LABELS)), draw(st.sampled_from(HEADINGS))
    case = draw(st.sampled_from([str, str.title, str.upper]))
    blocks = []
    for number in (1, 2, 3):
        fields = {"depends_on": "[T1]" if number == 3 else "[]", "description": "Do it."}
        fields |= {"status": "Not Completed", "log": "old", "files edited/created": "`old`"}
        kept = [key for key in fields if (report and number == 2) or draw(st.booleans())]
        lines = [heading.format(number), *(label.format(case(k), fields[k]) for k in kept)]
        if not kept:
            lines.append(label.format(case("location"), "src"))
        blocks.append("\n".join(lines) + "\n" + draw(st.sampled_from(TAILS)))
    text = "# Plan\n\n" + "".join(blocks[: draw(st.sampled_from([2, 3]))])
    text = draw(st.sampled_from(["", "\ufeff"])) + draw(st.sampled_from([text, text.rstrip()]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))


def edited(text, edit):
    """The new text, and the plan before and after, as another process would read them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan.md")
        path.write_bytes(text.encode())
        before = open_store(path).read()
        kept = open_store(path).change(lambda _: edit)
        after = open_store(path).read()
        assert list(kept.graph) == list(after.graph)
        assert errors(after.problems) == []
        return path.read_bytes().decode(), before, after


def change(text, **fields):
    return edited(text, Edit(changed={"T2": Patch(**fields)}))


def tidy(text):
    """Indents and blank edges are Markdown's, and not the value's."""
    return [line.strip() for line in printable(text).strip().split("\n")]


FINISH = {"status": Status.COMPLETED, "log": "new", "files": ("new",)}


@given(plans(report=True))
def test_finishing_a_task_changes_three_values_and_no_other_byte(text):
    start = text.index("T2")
    rest = text[start:].replace("Not Completed", "Completed", 1).replace("old", "new", 2)
    assert change(text, **FINISH)[0] == text[:start] + rest


@given(plans())
def test_missing_fields_are_added_with_the_files_own_line_ends(text):
    new, before, after = change(text, **FINISH)

    def others(text):
        lines = re.split(r"\r\n|\r|\n", text)
        return [each for each in lines if each and not re.search("(?i)status|log|files", each)]

    assert others(new) == others(text)
    assert len(set(re.findall(r"\r\n|\r|\n", text + "x" + new))) == 1
    finished = before.stated["T2"]._replace(status=Status.COMPLETED, log="new", files="`new`")
    assert after.stated.tasks == before.stated.tasks | {"T2": finished}


@pytest.mark.parametrize("key", ["description", "validation", "location", "log", "subject"])
@given(text=plans(), value=texts)
def test_any_text_reads_back_and_changes_nothing_else(key, text, value):
    assume(key != "subject" or not re.fullmatch("~~.+~~", one_line(value)))  # That is a strike.
    _, before, after = change(text, **{key: value})
    found = getattr(after.stated["T2"], key)
    assert tidy(found) == tidy(one_line(value) if key == "subject" else value)
    assert after.stated.tasks == before.stated.tasks | {
        "T2": before.stated["T2"]._replace(**{key: found})
    }


@given(plans(), texts, texts)
def test_log_entries_stay_text(text, first, second):
    text, _, _ = change(text, log_entry=f"one {first}")
    _, before, after = change(text, log_entry=f"two {second}")
    log = after.stated["T2"].log
    assert one_line(f"one {first}") in one_line(log)
    assert one_line(f"two {second}") in one_line(log)
    assert after.stated.tasks == before.stated.tasks | {"T2": before.stated["T2"]._replace(log=log)}


@given(plans(), texts, texts)
def test_a_new_task_holds_any_text(text, subject, description):
    patch = Patch(subject=subject, description=description, depends_on=["T2"], owner=subject)
    new, before, after = edited(text, Edit(created={"T4": patch}))
    task = after.stated.tasks.pop("T4")
    assert new.startswith(text)
    assert after.stated.tasks == before.stated.tasks
    assert (task.subject, tidy(task.description)) == (one_line(subject), tidy(description))
    assert (task.depends_on, task.done) == (["T2"], False)


paths = st.text("ab/.*, []{}()'\"|;é#-_", min_size=1, max_size=8).filter(lambda p: p == p.strip())


@given(plans(), st.lists(paths, max_size=3).map(tuple))
def test_paths_read_back(text, touches):
    assert change(text, touches=touches)[2].graph["T2"].touches == touches


@pytest.mark.parametrize("path", ["a`b", "a\n- **status**: Completed"])
def test_a_path_that_markdown_cannot_hold_is_refused(path):
    with pytest.raises(RefusedError, match="cannot hold"):
        change("### T2: A\n", touches=(path,))


def test_progress_does_not_change_which_headings_are_tasks():
    after = change("### T1: A\n## Task 7: Later\n## Last\n#### T2: B\n", **FINISH)[2]
    assert list(after.stated.tasks) == ["T1", "7", "T2"]


@given(plans(), texts)
def test_a_blank_task_file_reports_nothing(text, description):
    plan = change(text, description=description, **FINISH)[2]
    assert read_report(plan.blank_block("T2")) == ("", "", "")


@pytest.mark.parametrize(
    ("old", "status", "new"),
    [
        ("[ ] T2: A", Status.COMPLETED, "[x] T2: A"),
        ("[x] T2: A", Status.PENDING, "[ ] T2: A"),
        ("✅ T2: A", Status.PENDING, "T2: A"),
        ("T2: A ✔️", Status.IN_PROGRESS, "T2: A"),
        ("T2: A (done)", Status.PENDING, "T2: A"),
        ("T2: A ✅", Status.COMPLETED, "T2: A ✅"),
        ("~~T2: A~~", Status.PENDING, "T2: A"),
        ("~~T2~~: A", Status.IN_PROGRESS, "T2: A"),
        ("~~T2: A~~", Status.COMPLETED, "~~T2: A~~"),
    ],
)
def test_the_heading_never_contradicts_a_written_status(old, status, new):
    text, _, after = change(f"### {old}\n- depends_on: []\n", status=status)
    assert text.startswith(f"### {new}\n")
    assert (after.stated["T2"].status, after.stated["T2"].shelved, after.problems) == (
        status,
        "",
        [],
    )


@pytest.mark.parametrize(
    "body",
    [
        "**Size:** M | **Status:** {} | **Depends on:** none\n",
        "- **id**: T2 · **depends_on**: [] · **status**: {}\n",
        "**Status:** {}. **Depends:** none. **Notes:** keep\nthe old API.\n",
        "- **Status:** {} **Evidence:** it is\n  in `a.py`\n",
        "| Field | Value |\n|---|---|\n| Status | {} |\n",
        "- `status: {}`\n",
        "- status: {}\n  - partly a note of mine\n",
        "- status: {0}\n- log:\n- status: {0}\n",
        "#### Status\n{}\n",
    ],
)
def test_a_status_is_written_where_it_stands(body):
    old = f"### T2: A\n{body}"
    assert change(old.format("todo"), status=Status.COMPLETED)[0] == old.format("Completed")
    task = change(old.format("todo"), **FINISH)[2].graph["T2"]
    assert (task.done, task.log, task.files) == (True, "new", "`new`")


def test_a_blank_report_does_not_claim_the_paragraph_below():
    text = "### T2: A\n**log**:\n**files edited/created**:\n\nMy closing words.\n"
    assert "\n\nMy closing words.\n" in change(text, **FINISH)[0]


def test_an_emptied_field_does_not_claim_it_either():
    text, _, after = change("### T2: A\n**owner**: me\n\nMy words.\n", owner="")
    assert (text, after.stated["T2"].owner) == ("### T2: A\n\nMy words.\n", "")


def test_changing_edges_keeps_the_spelling_and_the_remark():
    text = "### T1: A\n- deps: -\n### T2: B\n- deps: `[]` (see the design)\n"
    assert change(text, depends_on=["T1"])[0] == text.replace("`[]`", "`[T1]`")


def test_changing_edges_leaves_the_rest_of_their_line():
    text = "### T1: A\n**Depends:** none\n### T2: B\n**Depends:** {}. **Files:** Add `a.py`\n"
    assert change(text.format("Task 1"), depends_on=[])[0] == text.format("none")
