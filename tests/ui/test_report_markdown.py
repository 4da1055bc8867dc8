"""The report as a pull request's description."""

import re
import shlex
from pathlib import Path

import pyromark
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planwave.system.state_folder import Layout
from planwave.ui.report.harmless import Harmless
from planwave.ui.report.purpose import Block, purpose_of

from support import task
from support.formats import SAMPLES
from support.scenes import HOLD, HOSTILE, titled

GITHUB = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_MATH
)
ACTIVE = [
    *("@octocat", "Fixes #12", "`closes o/r#3`", "resolved: GH-4", "![i](//e.test/i.png)"),
    *("[a b](c)", "fix https://e.test/o/r/issues/5", "www.e.test", "<b>", "<!--", "&commat;x"),
    *("[ ] ", "[x]: y", "| a | b |", "```", "``", "`", "\\", "# ", "- ", "1. ", "> ", "---"),
    *("~~a~~", "$a$", "*a*", "_a_", "**a**", "[^1]", "\n", " ", "(", ")", "a", "\x1b[2J"),
]


def described(box, *arguments, plan="plan.md", **options):
    return box.planwave("report", plan, "--format", "markdown", *arguments, **options)


def assert_harmless(text, tags=("h2", "p", "ul", "li", "strong", "code")):
    shown = pyromark.html(text, options=GITHUB)
    assert set(re.findall(r"</?([^\s>]+)", shown)) <= set(tags)
    assert not re.search(r"(?i)@|#\d|gh-\d|://|www\.", re.sub(r"<code>.*?</code>", " ", shown))
    assert not re.search(r"(?i)\b(fix(es)?|closes|resolved):? +(#|o/r#|gh-|http\S*/)\d", text)


def test_it_tells_of_a_run_in_the_order_in_which_a_reviewer_needs_it(box):
    box.plan(
        task("T1", validation="`true`"),
        task("T2", validation="`echo raw output | tr a-z A-Z; false`"),
        task("T3", after="T2"),
        task("T4", after="T3"),
    )
    box.script("T1", "work; report; printf 'Residual risks: slow.\n\nTODO:\n- an index'")
    box.run(expect=1)
    failure = "failed after 2 attempts: `echo raw output | tr a-z A-Z; false` exited 1"
    assert described(box).stdout.rpartition("Written by")[0] == (
        f"## Needs you\n\n- **T2** Do T2 (failed): {failure}\n"
        "  - Waiting on it: T3, T4\n  - To try again: `planwave run plan.md T2`\n\n"
        "## Risks and follow-ups\n\n"
        "- **T1** Do T1 (risk): slow.\n- **T1** Do T1 (follow-up): an index\n\n"
        "## What this is for\n\nThe plan is `plan.md`: Plan\n\nA plan for a test.\n\n"
        "## What was done\n\nCompleted: 1 of 4 tasks (1 checked by a command).\n\n"
        "- **T1** Do T1\n  - Did T1.\n  - Files: `t1.txt`\n  - Checked: `true` passed\n\n"
        f"## Not done\n\n- **T2** Do T2 (failed): {failure}\n"
        "- **T3** Do T3 (blocked): waits for T2, because T2 failed\n"
        "- **T4** Do T4 (blocked): waits for T3, because T2 failed\n\n"
    )


def test_text_from_plans_and_agents_is_harmless_and_names_no_local_path(box):
    hostile = f"{' '.join(each for each in ACTIVE if each.strip())} {HOSTILE}"
    box.plan(titled("T1", hostile, touches="*.txt"), task("T2"))
    box.write("plan.md", box.read("plan.md").replace("A plan for", f"- [ ] {hostile}\n\n"))
    paths = f"$PWD/a.txt {box.root}/b.txt {box.root} $HOME/.ssh/key $SIDE/c /api/users"
    said = f'"{paths} "{shlex.quote(hostile)}'
    box.script("T1", f"echo > '@x `y` #1.txt'; report {said}; echo Residual risks: {said}")
    box.script("T2", f"report {said} none Blocked")
    box.run("--verify", f"test -d {box.side}/missing", expect=1)
    text = described(box, plan=box.root / "plan.md", cwd=box.write("sub/x", "").parent).stdout
    assert_harmless(text)
    assert text.count("a.txt b.txt . …/key …/c /api/users `@octocat` Fixes `#12`") == 4
    assert "**The run** failed" in text
    assert "`planwave answer plan.md T2 'YOUR ANSWER'`" in text
    assert not any(each in text for each in (box.root.parent.name, ".planwave", "\x1b"))


@given(st.lists(st.sampled_from(ACTIVE), max_size=8).map("".join), st.integers(5, 80))
def test_no_text_becomes_markup_wherever_it_is_cut(text, limit):
    harmless = Harmless(Layout(Path("/project"), Path("/project/plan.md")))
    prose, code = harmless.text(text, limit), harmless.code(text, limit)
    assert_harmless(f"{prose}\n\n- {prose}\n- {code} and {prose}\n", ("p", "ul", "li", "code"))


@pytest.mark.parametrize("failed", [0, 500])
def test_1000_tasks_fit_in_a_pull_request(box, failed):
    status = ["Blocked"] * failed + ["Completed"] * (1000 - failed)
    subject, log = (
        ("長い<題>" * 40, "Residual risks: " + "many & " * 90) if failed else ("It", "x" * 90)
    )
    box.plan(*(titled(f"T{n}", subject, status=status[n], log=log) for n in range(1000)))
    text = described(box).stdout
    assert 25_000 < len(text.encode()) < 65_536
    assert_harmless(text)
    assert f"Completed: {1000 - failed} of 1000 tasks" in text
    sections = text.split("\n## ")
    counts = [
        len(re.findall(r"(?m)^- \*\*T", each)) + sum(map(int, re.findall(r"room for (\d+)", each)))
        for each in sections
    ]
    assert counts == ([500, 500, 0, 500, 500] if failed else [0, 0, 1000])
    assert ("no room" in text) == bool(failed)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_described_with_no_run_on_record(box, name):
    path, plan = SAMPLES[name]
    box.write(path, plan)
    text = described(box, plan=path).stdout
    assert_harmless(text)
    assert "There is no run on record." in text
    assert all(f"- **{each['id']}** " in text for each in box.json("status", path)["tasks"])
    assert not box.exists(".planwave")


def test_the_purpose_leaves_out_what_is_meant_for_agents():
    overview = (
        "# Bakery\n\n> **For agents:** use a skill.\n\n## Conventions\nTabs.\n\n## Goal\n"
        "Sell bread.\n- [ ] at noon\n\n```\n# code\n```\n| a | b |\n<!-- note -->"
    )
    assert purpose_of(overview) == ("Bakery", [Block("Sell bread."), Block("at noon", True)])


def test_during_a_run(box):
    box.plan(task("T1"))
    box.script("T1", HOLD)
    run = box.start_run()
    box.await_signal("T1")
    text = described(box).stdout
    box.signal("go")
    box.finish(run)
    assert all(each in text for each in ("A run is under way", "- **T1** Do T1 (running)"))


def test_only_a_description_that_nobody_has_edited_is_replaced(box):
    box.plan(task("T1"))
    described(box, "-o", "pr.md")
    text = box.read("pr.md")
    assert text == described(box).stdout
    box.run()
    assert described(box, "-o", "pr.md").stdout == ""
    assert "Completed: 1 of 1" in box.read("pr.md")

    theirs = {"notes.md": "mine", "edited.md": f"Mine.\n{text}", "a.html": "<p>", "__init__.py": ""}
    for path, content in theirs.items():
        box.write(path, content)
    box.commit()
    box.write("empty.md", "")
    (box.root / "link.html").symlink_to("notes.md")
    before = box.tree(records=True)
    for path in (*theirs, "empty.md", "link.html", "plan.md"):
        assert "give -o a new file" in described(box, "-o", path, expect=2).stderr
    for path in ("pr.md", "link.html"):
        assert "no HTML file" in box.planwave("report", "plan.md", "-o", path, expect=2).stderr
    assert box.tree(records=True) == before

    (box.side / "tmp.x1").touch()
    described(box, "-o", box.side / "tmp.x1")
    assert "Missing option '-o'" in box.planwave("report", "plan.md", expect=2).stderr


def test_a_device_keeps_its_path_and_a_file_in_shared_memory_does_not():
    harmless = Harmless(Layout(Path("/project"), Path("/project/plan.md")))
    assert harmless.text("/dev/null /dev/shm/secret/file") == "/dev/null …/file"
