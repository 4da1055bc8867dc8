"""`planwave refine`, with a scripted agent, and runs of the plans that it has refined."""

import json

import pytest

from support import task
from support.plans import inferred

PLAN = "specs/001-shop/tasks.md"
BESIDE = f"{PLAN}.planwave.toml"
TASKS = "# Tasks\n\n- [ ] T001 Sell bread\n- [ ] T002 Sell cake\n- [ ] T003 Print a menu\n"
SOUND = [
    {"id": "T001", "touches": ["t001.txt"], "check_command": 'touch "$SIDE/ran"; test -f t001.txt'},
    {"id": "T002", "depends_on": [], "touches": ["t002.txt"], "check_command": "test -f t002.txt"},
    {"id": "T003", "depends_on": ["T001"], "touches": ["t003.txt"]},
]
AGENT = r"""
echo >> "$SIDE/asked"; round=$(wc -l < "$SIDE/asked" | tr -d ' ')
cat > "$SIDE/refine-prompt.$round"
echo litter > litter.txt; echo litter >> README.md
test "$PLANWAVE_PROPOSAL_FILE" = "$PWD/.planwave/proposal.json" || exit 9
test ! -e "$SIDE/proposal.$round" || cp "$SIDE/proposal.$round" "$PLANWAVE_PROPOSAL_FILE"
"""


def propose(box, *proposals):
    """Have the agent's next rounds write these proposals, and return its option."""
    for number, each in enumerate(proposals, asked(box) + 1):
        text = each if isinstance(each, str) else json.dumps({"tasks": each})
        (box.side / f"proposal.{number}").write_text(text)
    return ["--agent-command", AGENT]


def asked(box):
    return len(list(box.side.glob("refine-prompt.*")))


def tasks(box, plan=PLAN):
    return {each["id"]: each for each in box.json("check", plan)["tasks"]}


def test_a_proposal_is_shown_then_stored_without_the_agent_and_then_binds_a_run(box):
    box.write(PLAN, TASKS)
    before = box.tree()
    shown = box.planwave("refine", PLAN, *propose(box, SOUND)).stdout
    assert SOUND[0]["check_command"] in shown
    assert "1.0x (3 steps) -> 1.5x (2 steps)" in shown and "0 of 3 -> 2 of 3" in shown
    assert f"planwave refine {PLAN} --write" in shown
    assert box.tree() == before

    stored = box.json("refine", PLAN, "--write")
    assert stored["written"] and stored["file"] == BESIDE and asked(box) == 1
    assert box.tree().keys() - before.keys() == {BESIDE} and box.read(PLAN) == TASKS
    assert not (box.side / "ran").exists()
    assert box.json("check", PLAN)["waves"] == [["T001", "T002"], ["T003"]]
    assert box.json("task", "get", "T003", "--plan", PLAN)["dependsOn"] == ["T001"]
    assert [e["id"] for e in box.json("task", "ready", "--plan", PLAN)] == ["T001", "T002"]

    beside = box.read(BESIDE)
    box.script("T001", f"signal one; await two; work; sed -i /check_command/d {BESIDE}; report")
    box.script("T002", "signal two; await one; echo wrong > t003.txt; report")
    box.run("--retries", "0", plan=PLAN, expect=1)
    assert (box.side / "ran").exists() and box.read(BESIDE) == beside
    assert "test -f t001.txt" in box.prompt("T001") and not box.exists("litter.txt")
    assert [box.task(each, PLAN).done for each in ("T001", "T002", "T003")] == [True, False, True]
    assert "outside `touches`" in box.planwave("status", PLAN).stdout


def test_problems_go_back_once_and_a_second_bad_proposal_is_never_stored(box):
    box.write(PLAN, TASKS)
    before = box.tree()
    bad = propose(box, '{"tasks": [', [{"id": "T001", "touches": ["../x"]}])
    failed = box.planwave("refine", PLAN, *bad, "--write", expect=2)
    assert "not the JSON" in (box.side / "refine-prompt.2").read_text()
    assert "touches ../x" in failed.stderr and asked(box) == 2 and box.tree() == before
    # The file that the last agent left in the workspace is not this one's answer.
    silent = box.json("refine", PLAN, *propose(box), "--write", expect=2)
    assert "no proposal was written" in silent["error"] and box.tree() == before

    mended = propose(box, [{"id": "T009"}], "\ufeff" + json.dumps({"tasks": SOUND}))
    box.planwave("refine", PLAN, *mended, "--write")
    assert "there is no task T009" in (box.side / "refine-prompt.6").read_text()
    assert tasks(box)["T002"]["dependsOn"] == []


def test_write_stores_no_proposal_that_was_made_for_other_tasks(box):
    box.write(PLAN, TASKS)
    box.planwave("refine", PLAN, *propose(box, SOUND))
    box.write(PLAN, TASKS.replace("cake", "tea"))
    assert "have changed" in box.planwave("refine", PLAN, "--write", expect=2).stderr
    assert not box.exists(BESIDE) and asked(box) == 1


def test_what_the_author_stated_stays_in_a_plan_of_the_own_format(box):
    box.plan(
        task("T1", check_command="`test -f mine`"),
        inferred("T2", after="T1"),
        inferred("T3", status="Completed"),
    )
    entry = {"depends_on": [], "touches": ["b.txt"], "check_command": "test -f b.txt"}
    agent = propose(box, [{"id": f"T{n}", "subject": "Other", **entry} for n in (1, 2, 3)])
    before = [box.task(each) for each in ("T1", "T2", "T3")]
    shown = box.planwave("refine", "plan.md", *agent, "--write").stdout
    assert "T1 keeps its own `touches`" in shown and "T3 is completed" in shown
    before[1] = before[1]._replace(touches=("b.txt",), scope_ok=True, check_command="test -f b.txt")
    assert [box.task(each) for each in ("T1", "T2", "T3")] == before
    assert not box.exists("plan.md.planwave.toml")


@pytest.mark.parametrize("project", ["box", "bare_folder"])
def test_a_task_folder_is_refined_and_the_agent_can_edit_only_a_copy(project, request):
    box = request.getfixturevalue(project)
    for subject in ("One", "Two"):
        box.planwave("task", "create", subject, "--plan", ".tasks")
    _, script = propose(box, [{"id": 2, "depends_on": ["1"], "check_command": "test -f two"}])
    script += "planwave task update 1 --status completed"
    box.planwave("refine", ".tasks", "--agent-command", script, "--write")
    two = tasks(box, ".tasks")[2]
    assert (two["blockedBy"], two["checks"]) == ([1], ["test -f two"])
