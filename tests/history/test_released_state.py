"""Today's commands read, and go on from, what release 0.1.0 left in a project."""

import hashlib
import html
import json
import os
import re
import secrets
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent / "release_0_1"


def restore(box, name):
    """Rebuild a saved state without any of planwave's code, which may have changed since."""
    digest = hashlib.sha256(os.fsencode(box.root)).hexdigest()[:10]
    cache = box.home / "cache/planwave" / f"{box.root.name}-{digest}"

    def read(file):
        text = (RELEASED / name / file).read_text()
        return text.replace("@CACHE@", str(cache)).replace("@UNIQUE@", secrets.token_hex(4).upper())

    box.write("plan.md", read("plan.md"))
    for path, text in json.loads(read("files.json")).items():
        box.write(path, text)
    with closing(sqlite3.connect(box.root / ".planwave/journal.db")) as journal:
        journal.executescript(read("journal.sql"))

    box.write(".planwave/objects/info/alternates", f"{box.root}/.git/objects\n")
    env = box.env | {"GIT_OBJECT_DIRECTORY": str(box.root / ".planwave/objects")}
    objects = json.loads(read("objects.json"))
    for kind, command in ("blob", "git hash-object -w --stdin"), ("tree", "git mktree"):
        for object_id, content in objects[kind].items():
            written = subprocess.check_output(
                command.split(), input=content, cwd=box.root, env=env, text=True
            )
            assert written.strip() == object_id
    return box


@pytest.fixture
def finished(box):
    return restore(box, "finished")


@pytest.fixture
def killed(box):
    return restore(box, "killed")


def columns(status, *keys):
    return {row["id"]: tuple(row[key] for key in keys) for row in status["tasks"]}


def added(patch):
    """The lines that a patch adds to each file."""
    parts = re.split(r"^\+\+\+ b/(.*)\n", patch, flags=re.M)
    return {
        path: re.findall(r"^\+(.*)", hunks, re.M)
        for path, hunks in zip(parts[1::2], parts[2::2], strict=True)
    }


def diff(box, *arguments):
    return added(box.planwave("diff", "plan.md", *arguments).stdout)


def report_text(box):
    box.planwave("report", "plan.md", "-o", box.side / "report.html")
    page = re.sub(r"<[^>]*>", " ", (box.side / "report.html").read_text())
    return " ".join(html.unescape(page).split())


def texts(box):
    return {path: content.decode() for path, (content, _) in box.tree().items()}


def test_status_of_a_finished_run(finished):
    status = finished.json("status", "plan.md")
    run = status["run"]
    assert (run["id"], run["state"], run["exit_code"]) == (1, "finished", 1)
    assert run["ended"] - run["started"] == pytest.approx(0.331, abs=0.001)
    assert columns(status, "state", "attempts", "seconds", "detail") == {
        "T1": ("completed", 1, 0.155, "verified"),
        "T2": ("failed", 2, 0.144, "failed after 2 attempts: `echo T2 is wrong; false` exited 1"),
        "T3": ("blocked", 0, None, "waits for T2"),
    }


def test_logs_of_a_finished_run(finished):
    latest = finished.planwave("logs", "plan.md", "T2").stdout
    for said in ("attempt 2 of run 1", "Try 2 at T2.", "\nT2 is wrong\n", "exited 1"):
        assert said in latest
    first = finished.planwave("logs", "plan.md", "T2", "--attempt", "1", "--raw").stdout
    assert first == "Try 1 at T2.\n"


def test_diffs_of_a_finished_run(finished):
    assert diff(finished, "T1") == {"README.md": ["world"], "t1.txt": ["T1"]}
    assert diff(finished, "T2") == {"t2.txt": ["T2", "T2"]}
    assert diff(finished, "T2", "--attempt", "1") == {"t2.txt": ["T2"]}


def test_report_of_a_finished_run(finished):
    text = report_text(finished)
    for said in ("Run 1 finished", "1 of 3", "1 checked", "3 attempts", "Try 1 at T2.", "+world"):
        assert said in text


def test_description_of_a_finished_run(finished):
    text = finished.planwave("report", "plan.md", "--format", "markdown").stdout
    for said in (
        "`planwave run plan.md T2`",
        "Files: `README.md`, `t1.txt`",
        "(1 checked by a command)",
    ):
        assert said in text


def test_the_work_of_a_finished_run_is_undone_accepted_and_committed(finished):
    landed = texts(finished)
    assert diff(finished) == diff(finished, "T1")
    finished.planwave("undo", "plan.md", "T1")
    assert texts(finished) == {"README.md": "hello\n"}
    finished.planwave("accept", "plan.md", "T1")
    finished.planwave("commit", "plan.md")
    assert texts(finished) == landed and finished.git("show", "HEAD:t1.txt") == "T1\n"


def test_clean_keeps_a_finished_run_until_told_otherwise(finished):
    said = finished.planwave("clean", "--dry-run").stdout
    assert "kept run 1 of plan.md: it is the latest" in said
    assert "would remove run 1" in finished.planwave("clean", "--dry-run", "--all").stdout
    finished.planwave("clean")
    assert diff(finished, "T1") == {"README.md": ["world"], "t1.txt": ["T1"]}


def test_a_run_after_a_finished_one_does_only_the_rest(finished):
    finished.write("plan.md", finished.read("plan.md").replace("echo T2 is wrong; false", "true"))
    finished.run()
    assert finished.calls() == ["T2", "T3"]
    status = finished.json("status", "plan.md")
    assert (status["run"]["id"], status["counts"]["completed"]) == (2, 3)
    assert columns(status, "detail")["T1"] == ("verified",)


def test_status_of_a_killed_run(killed):
    status = killed.json("status", "plan.md")
    assert [status["run"][key] for key in ("id", "state", "pid")] == [1, "killed", None]
    assert columns(status, "state", "attempts", "detail") == {
        "T1": ("completed", 1, "not validated"),
        "T2": ("interrupted", 1, "its run ended during the attempt"),
        "T3": ("interrupted", 1, "its run ended during the attempt"),
        "T4": ("interrupted", 1, "its run ended before the plan was written"),
        "T5": ("waiting", 0, "waits for T2, T3, T4"),
    }


def test_logs_of_a_killed_run(killed):
    logs = killed.planwave("logs", "plan.md", "T2").stdout
    for said in ("attempt 1 of run 1", "Working on T2.", "Checking T2.", "interrupted"):
        assert said in logs


def test_diffs_of_a_killed_run(killed):
    assert diff(killed, "T2") == {"README.md": ["world"], "t2.txt": ["T2"]}
    assert diff(killed, "T4") == {"t4.txt": ["T4"]}
    assert (
        "the next run saves its diff" in killed.planwave("diff", "plan.md", "T3", expect=2).stderr
    )


def test_report_of_a_killed_run(killed):
    text = report_text(killed)
    for said in ("Run 1 was killed", "1 of 5", "3 interrupted", "Working on T3.", "+world", "+T4"):
        assert said in text


def test_clean_keeps_all_that_a_killed_run_needs(killed):
    said = killed.planwave("clean", "--dry-run", "--all").stdout
    for kept in ("the workspaces", "run 1"):
        assert f"kept {kept} of plan.md: needed to recover unfinished work" in said
    assert "would remove" not in said


def test_a_run_goes_on_from_a_killed_one_without_redoing_finished_work(killed):
    (killed.side / "check.sh").write_text('cat t2.txt >> "$SIDE/checked"')
    killed.run()

    assert killed.calls() == ["T3", "T5"]
    assert (killed.side / "checked").read_text() == "T2\n"
    assert texts(killed) == {
        "README.md": "hello\nworld\n",
        **{f"t{n}.txt": f"T{n}\n" for n in range(1, 6)},
    }
    fields = r"\*\*status\*\*: (.*)\n- \*\*log\*\*: (.*)\n- \*\*files edited/created\*\*: (.*)"
    assert re.findall(fields, killed.read("plan.md")) == [
        ("Completed", "Did T1.", "`t1.txt`"),
        ("Completed", "Did T2 before the kill.", "`README.md`, `t2.txt`"),
        ("Completed", "Did T3.", "`t3.txt`"),
        ("Completed", "Did T4 before the kill.", "`t4.txt`"),
        ("Completed", "Did T5.", "`t5.txt`"),
    ]
    assert added(killed.read(".planwave/runs/1/T3/1/change.diff")) == {"t3.txt": ["half"]}
    status = killed.json("status", "plan.md")
    assert [status["run"][key] for key in ("id", "state", "exit_code")] == [2, "finished", 0]
    assert columns(status, "detail")["T2"] == ("verified",)
