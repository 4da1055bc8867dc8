"""What the HTML report holds. tests/integration/test_report_page.py has how it is laid out."""

import html
import re

import pytest

from planwave.history.needs import Need
from planwave.history.reader import read_history
from planwave.ui.report import account, description, page
from planwave.ui.report.diagram import distinct_labels

from support import task
from support.scenes import titled


def written(box):
    box.planwave("report", "plan.md", "-o", box.side / "report.html")
    return (box.side / "report.html").read_text().partition("<body>")[2]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


@pytest.mark.parametrize("length", [30_000, 300_000])
def test_a_long_line_hides_no_error_before_it(box, length):
    loud = f"echo \"$1 went wrong\"; printf '%0{length}d\\n' 0"
    (box.side / "loud.sh").write_text(loud)
    box.plan(task("T1", validation='`sh "$SIDE/loud.sh" check; false`'))
    box.script("T1", 'sh "$SIDE/loud.sh" agent; sh "$SIDE/loud.sh" stderr >&2; work; report')
    box.run(expect=1)
    text = words(written(box).partition('id="tasks"')[2])
    assert all(f"{each} went wrong 000" in text for each in ("check", "agent", "stderr"))
    assert len(text) < 10_000


@pytest.mark.parametrize("check", ["true", "false"])
def test_each_file_of_a_diff_is_shown_truly(box, check):
    box.write("ends.txt", "one\n")
    box.write("old name.txt", "stays the same\n")
    box.plan(task("T1", touches="*.txt, *.py, *.bin, *.lock", validation=f"`{check}`"))
    box.script(
        "T1",
        r"""
        seq 40000 > a.lock; printf '%0200000d\n' 0 > b.lock; printf '\0\1%0900d' 7 > c.bin
        printf 'one\r\n' > ends.txt; printf '\033[31mred \377 \342\200\256 <b>\n' > 日本語.py
        [ -e 'né "w".txt' ] || mv 'old name.txt' 'né "w".txt'; echo last > z.txt; report
        """,
    )
    box.run(expect=int(check == "false"))
    markup = written(box)
    text = words(markup)
    for said in (
        "diff of 7 files a.lock +40000 −0 new",
        "Only the start is shown",
        "[... 198,001 more bytes in this line] c.bin new, binary ends.txt",
        r"-one +one\r",
        'né "w".txt renamed from old name.txt',
        "+last 日本語.py",
        r"+\x1b[31mred \xff U+202E <b>",
    ):
        assert said in text
    assert r"<mark>\r</mark>" in markup
    assert "+39999" not in text


def test_a_question_is_no_failure(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T1", "report 'Which database?' none Blocked")
    box.run(expect=1)
    markup = written(box)
    assert "Needs you question T1 Do T1 Which database?" in words(markup)
    assert "because T1 needs your answer" in words(markup)
    assert "failed" not in markup
    assert 'class="error"' not in markup


def test_a_need_of_any_kind_is_shown_even_without_a_task(box, monkeypatch):
    box.plan(task("T1"))
    needs = [Need(None, "new_kind", "look <here>", "planwave x"), Need("T9", "other", "gone", "")]
    monkeypatch.setattr(account, "needs_you", lambda *_: needs)
    monkeypatch.chdir(box.root)
    history = read_history("plan.md")
    assert "new kind look <here> To settle it: planwave x other T9 gone" in words(
        page.render(history)
    )
    assert description.render(history).startswith(
        "## Needs you\n\n- **The plan** (new kind): look &lt;here&gt;\n"
        "  - To settle it: `planwave x`\n- **T9** (other): gone\n\n"
    )


def test_an_escape_sequence_takes_no_markup_with_it(box):
    box.plan(titled("T1", "a \x07 b \x1b]0;c", validation="`echo '\x1b]'`, `echo '\x07'`"))
    markup = written(box)
    assert markup.count("<code>echo") == 2


@pytest.mark.parametrize(
    "pattern",
    ["a-long-common-prefix-{}", "{}-and-a-common-suffix", "a-long-start-{}-a-long-ending"],
)
def test_labels_are_short_and_differ(pattern):
    ids = [pattern.format(n) for n in range(40)]
    labels = distinct_labels([*ids, 7])
    assert (len(set(labels.values())), labels[7]) == (41, "7")
    assert all(len(labels[each]) < len(each) for each in ids)


def test_an_undone_task_keeps_its_diff_and_loses_its_remarks(box):
    box.plan(task("T1"))
    box.script("T1", "work; report; echo 'Residual risks: slow.'")
    box.run()
    assert "Risks and follow-ups" in written(box)
    box.planwave("undo", "plan.md", "T1")
    text = words(written(box))
    assert all(each in text for each in ("Attempt 1 of run 1 undone", "+T1"))
    assert "Risks and follow-ups" not in text
    markdown = box.planwave("report", "plan.md", "--format", "markdown").stdout
    assert "## Not done\n\n- **T1**" in markdown
