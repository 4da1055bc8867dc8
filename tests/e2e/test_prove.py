"""--prove, and the evidence that every view gives for a completed task."""

import html
import signal

import pytest

from support import task

OLD, NEW = "def double(n):\n    return n + 2\n", "def double(n):\n    return n * 2\n"
TEST = "import calc\nassert calc.double(3) == 6\n"
RUN = "PYTHONPATH=. python tests/test_calc.py"
ONCE = ("--prove", "--retries", "0")


@pytest.fixture
def project(box):
    box.write("calc.py", OLD)
    box.write("notes.txt", "notes\n")
    box.commit()
    (box.side / "new.py").write_text(NEW)
    (box.side / "test.py").write_text(TEST)
    return box


def mend(box, check="", test=TEST, also="", task_id="T1"):
    """Have the agent mend `double` and keep the file's size, add a test and name a check."""
    (box.side / "test.py").write_text(test)
    (box.side / "named").write_text(f"- **check**: `{check}`\n" * bool(check))
    box.script(
        task_id,
        'cp "$SIDE/new.py" calc.py; mkdir -p tests; cp "$SIDE/test.py" tests/test_calc.py\n'
        f'{also}\nreport; cat "$SIDE/named" >> "$PLANWAVE_TASK_FILE"',
    )


def mending(**fields):
    return task("T1", touches="calc.py, tests/, extra.py", **fields)


def evidence(box, task_id="T1"):
    row = box.rows()[task_id]
    return row["evidence"], row["evidence_detail"]


def test_every_view_gives_each_tasks_evidence_even_after_clean(project):
    box = project
    box.plan(mending(), task("T2"), task("T3", check_command="`test -f t3.txt`"))
    mend(box, RUN)
    shown = [box.run("--prove").stdout, box.planwave("status", "plan.md").stdout]
    assert "- **check**:" in box.prompt("T1")
    assert "- **check**:" not in box.prompt("T3")
    assert [evidence(box, each)[0] for each in box.rows()] == ["proven", "reported", "checked"]
    assert box.rows()["T1"]["own_check"] == RUN
    assert (box.read("calc.py"), box.read("tests/test_calc.py")) == (NEW, TEST)
    logs = box.planwave("logs", "plan.md", "T1").stdout
    assert "AssertionError" in logs and logs.endswith(", proven)\n")
    box.planwave("clean", "plan.md", "--all")
    assert "Validation:" not in box.run().stdout and box.rows()["T1"]["own_check"] == RUN
    box.planwave("report", "plan.md", "-o", "report.html")
    shown.append(box.planwave("report", "plan.md", "--format", "markdown").stdout)
    page = html.unescape(box.read("report.html")).replace("</code>", "`")
    for text in (*shown, page.replace("<code>", "`")):
        assert f"the agent's own check `{RUN}` fails without the change and passes with it" in text
        assert "only the agent's word; no proof, as the agent named no check" in text
        assert "`test -f t3.txt` passed; no proof, as no check runs any of the project's" in text


def test_without_the_flag_a_named_check_is_not_run_and_the_gate_counts(project):
    project.plan(mending())
    mend(project, RUN, test="raise SystemExit(1)")
    project.run("--verify", "true")
    assert "**check**" not in project.prompt("T1")
    assert evidence(project) == ("checked", "the project's gate `true` passed")


def test_an_own_check_must_pass_and_never_replaces_the_review(project):
    project.plan(mending())
    mend(project, RUN, test="raise SystemExit('wrong')")
    project.run("--prove", expect=1)
    assert project.rows()["T1"]["error"] == f"the agent's own check `{RUN}` exited 1"
    assert "wrong" in project.prompt("T1", 2)
    mend(project, RUN)
    project.run(*ONCE, "--review-command", "echo VERDICT: fail", expect=1)
    assert project.read("calc.py") == OLD
    project.planwave("accept", "plan.md", "T1")
    assert evidence(project)[0] == "accepted"


IS_OLD = "import calc, os, time\nif calc.double(3) != 6: "
EVERY_OTHER = """import os
with open(os.environ["SIDE"] + "/runs", "a") as file:
    assert file.write("x") and file.tell() % 2
"""


@pytest.mark.parametrize(
    ("check", "test", "why"),
    [
        (RUN, "import calc", "it passes without the change too"),
        (f"grep -q '[*]' calc.py && {RUN}", "import calc", f"code, `{RUN}`, passes without"),
        ("python extra.py", TEST, "there is no extra.py"),
        ("./ex*.py", TEST, "finds nothing to run"),
        (
            RUN.replace("python", "timeout 2 python"),
            IS_OLD + "time.sleep(600)",
            "was stopped before its end",
        ),
        (RUN, EVERY_OTHER, "does not give the same result each time"),
    ],
)
def test_a_failure_for_another_reason_is_no_proof(project, check, test, why):
    project.plan(mending(check_command=f"`{check}`"))
    mend(project, test=test, also="echo > extra.py; chmod +x extra.py")
    project.run(*ONCE)
    level, detail = evidence(project)
    assert (level, why in detail) == ("checked", True), detail


@pytest.mark.parametrize(
    ("check", "test", "why"),
    [
        ("true", TEST, "runs none of the project's code"),
        (f'rm -r "$SIDE/bin" && {RUN}', TEST, "was not run"),
        (RUN, "open('notes.txt', 'w').write('x')", "changes notes.txt"),
        (RUN, "import os; os.remove('calc.py'); exit(1)", "changes calc.py"),
        (RUN, "import time; time.sleep(600)", "timed out after 5 s and was stopped"),
        (RUN, "exit('Connection refused')", "needs a service"),
    ],
)
def test_an_own_check_that_cannot_count_is_reported_and_harms_nothing(project, check, test, why):
    project.plan(mending(timeout="5" if "sleep" in test else "600"))
    mend(project, check, test)
    project.run(*ONCE)
    level, detail = evidence(project)
    assert (level, why in detail) == ("reported", True), detail
    assert (project.read("calc.py"), project.read("notes.txt")) == (NEW, "notes\n")
    assert (project.side / "bin").exists()


def test_what_setup_builds_is_built_again_and_tests_adds_globs(project):
    project.write(".gitignore", "built.py\n")
    project.write(
        "planwave.toml", 'prove = true\nsetup = "cp calc.py built.py"\ntests = "extra.py"'
    )
    project.plan(mending(check_command="`python extra.py`"))
    mend(project, also="echo 'import built; assert built.double(3) == 6' > extra.py")
    project.run("--retries", "0", "--verify", "test ! -f extra.py || python extra.py")
    assert evidence(project)[0] == "proven", evidence(project)


def test_a_new_dependency_and_a_rust_files_test_module_stay_without_the_change(box):
    source = "fn one() -> u8 {{\n    {}\n}}\n\n#[cfg(test)]\nmod tests {{\n    {}\n}}\n".format
    box.write("lib.rs", source(0, "fn a() {}"))
    box.write("show.sh", 'cat lib.rs Cargo.toml >> "$SIDE/seen"')
    box.commit()
    (box.side / "new.rs").write_text(source(1, "fn b() {}"))
    box.plan(task("T1", "lib.rs, Cargo.toml", check_command="`sh show.sh`"))
    box.script("T1", 'cp "$SIDE/new.rs" lib.rs; echo new > Cargo.toml; report')
    box.run(*ONCE)
    assert source(0, "fn b() {}") + "new\n" in (box.side / "seen").read_text()


def test_a_check_that_a_later_task_breaks_needs_you_until_it_passes_again(project):
    box = project
    later = [task("T2", after="T1"), task("T3", after="T2", touches="calc.py")]
    box.plan(mending(), *later, task("T4", after="T3"))
    mend(box, RUN)
    box.script("T3", "sed -i 's/n . 2/n - 2/' calc.py; report")
    said = f"T1: on the final tree its agent's own check `{RUN}` exited 1, and passed until task T3"
    assert said in box.run("--prove").stdout
    assert said in box.planwave("status", "plan.md").stdout
    assert [each["kind"] for each in box.rows()["T1"]["findings"]] == ["broken_check"]
    assert "failed at the end of the run" in evidence(box)[1]
    box.write("calc.py", f"{NEW}# mended\n")
    box.run("--prove")
    assert box.json("status", "plan.md")["needs_you"] == []


@pytest.mark.parametrize(
    ("edit", "again"), [("true", ["T1"]), ('echo > "$PLANWAVE_ROOT/mine.txt"', ["T1", "T2"])]
)
def test_a_check_that_has_passed_on_the_final_tree_is_not_run_there_again(project, edit, again):
    box = project
    check = '`test -n "$PLANWAVE_ATTEMPT" || echo $PLANWAVE_TASK_ID >> "$SIDE/final"; {}`'.format
    last = task("T2", after="T1", check_command=check(edit))
    box.plan(task("T1", check_command=check("true")), last)
    box.run("--prove")
    assert (box.side / "final").read_text().split() == again


def test_an_interrupt_stops_the_checks_on_the_final_tree(project):
    check = 'test -z "$PLANWAVE_ATTEMPT" || exit 0; touch "$SIDE/final"; sleep 600'
    project.plan(task("T1", check_command=f"`{check}`"), task("T2", after="T1"))
    run = project.start_run("--prove")
    project.await_signal("final")
    run.send_signal(signal.SIGINT)
    project.finish(run, expect=130)
    assert "findings" not in project.rows()["T1"]


def test_in_place_no_check_is_asked_for_and_nothing_is_taken_out(project):
    project.plan(mending(check_command=f"`{RUN}`"), task("T2", after="T1"))
    mend(project)
    assert "no change can be taken out" in project.run("--prove", "--in-place").stdout
    assert evidence(project) == ("checked", f"`{RUN}` passed")
    assert "**check**" not in project.prompt("T2")
