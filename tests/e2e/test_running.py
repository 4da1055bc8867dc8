"""The course of an ordinary run."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support import plan_of, task

EXAMPLES = Path(__file__).parents[2] / "examples"

COUNTING_WRITES = """
import os, sys
from planwave.ui.cli import main
def audit(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("/plan.md"):
        os.write(2, b"written")
sys.addaudithook(audit)
main()
"""


def test_a_run_records_its_work_and_nothing_else(box):
    plan = box.plan(task("T1"), task("T2", after="T1", validation="`test -f t1.txt`"))
    text = plan.read_text().replace("\n", "\r\n")
    plan.write_bytes(text.encode())
    box.script("T2", "work; report; printf 'Changed t2.txt.\nResidual risks: it may be slow.\n'")
    done = box.run("--json")
    for n in (1, 2):
        text = text.replace(
            "Not Completed\r\n- **log**:\r\n- **files edited/created**:\r\n",
            f"Completed\r\n- **log**: Did T{n}.\r\n- **files edited/created**: `t{n}.txt`\r\n",
            1,
        )
    assert box.read("plan.md") == text
    summary = json.loads(done.stdout)
    assert summary == box.summary()
    details = summary.pop("task_details")
    assert summary == {
        "schema_version": "1.0",
        "iteration_id": "plan",
        "plan_file": "plan.md",
        "tasks_total": 2,
        "tasks_completed": 2,
        "tasks_failed": 0,
        "tasks_blocked": 0,
        "waves_executed": 2,
    }
    assert [(r["id"], r["wave"], r["attempts"]) for r in details] == [("T1", 1, 1), ("T2", 2, 1)]
    assert "residual risks: it may be slow." in done.stderr
    assert "Changed t2.txt." in box.read(f"{details[1]['logs']}/agent.out")
    assert ".planwave" not in box.git("status", "--short")


def test_the_prompt_the_task_file_and_the_variables(box):
    box.plan(
        task("T1"), task("T2", after="T1", validation="It works.", status="Blocked", log="Old.")
    )
    box.script(
        "T2",
        """cp "$PLANWAVE_TASK_FILE" "$SIDE/block"; cp "$PLANWAVE_PLAN" "$SIDE/plan"
        echo "$PLANWAVE_ROOT $PLANWAVE_PLAN $PLANWAVE_MODEL" > "$SIDE/variables"
        case $PLANWAVE_TASK_FILE in "$PWD"/*) work; report;; esac""",
    )
    (box.root / "sub").mkdir()
    box.run("--model", "large", plan="../plan.md", cwd=box.root / "sub")
    prompt = box.prompt("T2")
    for part in ("Plan: plan.md", "A plan for a test.", "### T2: Do T2", "It works.", "Did T1."):
        assert part in prompt
    assert "`t1.txt`" in prompt
    assert "Do not stage or commit" in prompt
    assert (box.side / "block").read_text() == task("T2", after="T1", validation="It works.")
    assert "- **status**: In Progress" in (box.side / "plan").read_text()
    assert (box.side / "variables").read_text() == f"{box.root} {box.root}/plan.md large\n"


def test_independent_tasks_run_together_and_eager_does_not_wait_for_a_wave(box):
    box.plan(task("T1"), task("T2"), task("T3", after="T2"))
    box.script("T1", "signal one; await three; work; report")
    box.script("T2", "await one; work; report")
    box.script("T3", "signal three; work; report")
    box.run("--retries", "0")


def test_waves_wait_for_the_whole_wave(box):
    box.plan(task("T1"), task("T2"), task("T3", after="T2", check_command="test -f t1.txt"))
    box.script("T1", 'wait_for test -f "$PLANWAVE_ROOT/t2.txt"; sleep 0.5; work; report')
    box.run("--schedule", "waves", "--retries", "0")
    assert [row["wave"] for row in box.rows().values()] == [1, 1, 2]


@pytest.mark.parametrize("shared", [{"touches": "*.txt"}, {"conflict_group": "db"}])
def test_conflicting_tasks_never_run_together(box, shared):
    box.plan(*(task(f"T{n}", **shared) for n in (1, 2, 3)))
    for n in (1, 2, 3):
        box.script(f"T{n}", 'mkdir "$SIDE/busy"; sleep 0.2; work; rmdir "$SIDE/busy"; report')
    box.run("--retries", "0")
    assert box.summary()["waves_executed"] == 3


def test_a_failure_blocks_only_its_dependents_and_a_second_run_does_the_rest(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3", after="T2"), task("T4"))
    box.script("T1", "exit 1")
    assert "waits for T2" in box.run(expect=1).stdout
    assert list(box.statuses().values()) == ["Failed", "Blocked", "Blocked", "Completed"]
    box.script("T1", "work; report")
    box.run()
    assert box.calls().count("T4") == 1
    assert box.summary()["tasks_completed"] == 4
    assert box.rows()["T4"]["attempts"] == 0
    assert box.task("T1").log == "Did T1."


def test_ids_select_tasks_with_their_dependencies(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3"))
    box.run("T2")
    assert box.statuses() == {"T1": "Completed", "T2": "Completed"}
    assert not box.task("T3").done


def test_a_deferred_task_runs_only_when_named(box):
    box.plan(task("T1", status="Deferred"), task("T2", after="T1"))
    before = box.read("plan.md")
    box.run("T2", expect=1)
    assert box.rows()["T1"]["error"] == "the plan calls it deferred"
    assert box.rows()["T2"]["error"] == "waits for T1"
    assert box.read("plan.md") == before
    box.run("T1", "T2")


def test_settings_apply_and_flags_win(box):
    box.write("planwave.toml", "agent_command = 'exit 7'\nretries = 2\n")
    box.plan(task("T1"))
    box.planwave("run", "plan.md", expect=1)
    assert box.rows()["T1"]["attempts"] == 3
    box.run()


def test_an_unknown_agent_in_a_task_is_a_role(box):
    box.plan(task("T1", agent="backend-engineer", owner="platform team"))
    assert 'the agent "backend-engineer" is unknown' in box.run().stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["plan.md"], "found on PATH: codex"),
        (["plan.md", "--agent", "claude"], "claude is not installed"),
        (["plan.md", "--agent", "nobody"], "no agent named nobody"),
        (["missing.md", "--agent-command", "true"], "missing.md: cannot be read"),
        (["plan.md", "T7", "--agent-command", "true"], "choose from T1"),
        (["plan.md", "-j", "0"], "--jobs"),
        (["plan.md", "--agent-command", "true", "--budget-usd", "nan"], "give a number"),
    ],
)
def test_bad_input_changes_nothing(box, arguments, said):
    box.plan(task("T1"))
    (box.side / "bin/codex").symlink_to(shutil.which("true"))
    before = box.tree(records=True)
    assert said in box.planwave("run", *arguments, expect=2).stderr
    assert box.tree(records=True) == before
    assert not box.exists(".planwave")


def test_a_dry_run_changes_nothing(box):
    box.plan(task("T1", check_command="make check"))
    before = box.tree(records=True)
    assert "make check" in box.run("--dry-run").stdout
    assert (box.tree(records=True), box.calls()) == (before, [])


def test_the_demo_shows_a_question_a_proof_and_an_undo(box):
    box.env["TMPDIR"] = str(box.side)
    shown = box.sh(f"'{EXAMPLES}/demo/run.sh'")
    asked, answered, undone = re.split(r"\$ planwave (?:answer|undo) ", shown)
    assert "Needs you: T3: I found no usual style." in asked
    assert "6 of 6 tasks complete." in answered
    assert "5 proven by a check that fails without the change, 1 checked" in answered
    assert " not *\n" in answered
    assert " be **\n" in undone
    assert re.search(r"ready +T6 .* its change was undone", undone)


def test_the_example_for_agents_passes_preflight(box):
    waves = box.json("check", EXAMPLES / "agents/plan.md")["waves"]
    assert waves == [["T1"], ["T2", "T3"], ["T4"]]


def test_a_task_folder_runs_too(box):
    box.planwave("task", "create", "First", "--touches", "1.txt")
    box.planwave("task", "create", "Second", "--blocked-by", "1")
    box.script(2, "exit 1")
    box.run(plan=".tasks", expect=1)
    assert box.statuses() == {1: "Completed", 2: "Failed"}
    failed = json.loads(box.read(".tasks/task_2.json"))
    assert (failed["status"], failed["blockedBy"]) == ("pending", [1])
    assert "the agent exited 1" in failed["log"]
    assert box.calls() == ["1", "2", "2"]


class TestAutolab:
    @pytest.fixture(autouse=True)
    def project(self, box):
        scope = {"allowed_edit_dirs": ["src"], "workspace_dir": str(box.root / "lab")}
        box.write(".autolab/state.json", '{"iteration_id": "iter_7", "stage": "build"}')
        box.write(
            ".autolab/prompts/rendered/build.context.json", json.dumps({"runner_scope": scope})
        )

    def test_its_context_is_passed_on_and_its_placeholders_are_kept_out(self, box):
        box.plan(task("T1", "lab/"))
        box.script("T1", "mkdir lab; touch lab/a; report 'TODO: <name> {{x}} and so on... TBD'")
        assert "iteration iter_7, stage build" in box.run().stdout
        assert "iteration_id: iter_7\nAutolab stage: build" in box.prompt("T1")
        assert box.summary()["iteration_id"] == "iter_7"
        assert box.task("T1").log == "to-do: (name) (x) and so on.. undecided"

    def test_its_scope_binds_inferred_tasks_too(self, box):
        box.write("plan.md", plan_of("### T1: Do it\n- **location**: src/a.py\n"))
        box.run("--infer-touches", expect=1)
        assert "t1.txt changed, but the allowed folders are src, lab" in box.rows()["T1"]["error"]

    def test_a_later_autolab_keeps_its_own_summary(self, box):
        box.write(".autolab/schemas/plan_execution_summary.schema.json", '{"required": ["stage"]}')
        box.write("plan_execution_summary.json", "theirs")
        box.plan(task("T1", "src", run_command="mkdir src && touch src/a"))
        assert "requires stage" in box.planwave("run", "plan.md").stdout
        assert box.read("plan_execution_summary.json") == "theirs"
        assert json.loads(box.read("planwave_summary.json"))["tasks_completed"] == 1
