import pytest
from msgspec.structs import replace

from planwave.agents.prompt import task_prompt
from planwave.run.briefs import brief_for
from planwave.run.preflight import assess
from planwave.run.specs import attempt_spec

from support.plans import task

REVIEWER = ["--review-command", 'cat > "$SIDE/review.$PLANWAVE_TASK_ID"; echo "VERDICT: pass"']


def shown(box, task_id, *flags, plan="plan.md"):
    return box.run("--dry-run", "--prompt", task_id, *flags, plan=plan).stdout


def section(prompt, title):
    return prompt.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def test_the_prompt_names_all_that_will_judge_the_work(box):
    box.write("planwave.toml", 'always_allow = ["NEWS.md"]\n')
    box.plan(task("T1", validation="`test -f t1.txt`"), task("T2", validation="It is crisp."))
    flags = ["--setup", "sh prepare.sh", "--verify", "sh whole.sh", *REVIEWER]
    first, second = (shown(box, each, *flags) for each in ("T1", "T2"))
    for words in ("test -f t1.txt", "sh whole.sh", "sh prepare.sh", "has already run here."):
        assert words in section(first, "Validation")
    for words in ("`t1.txt`", "`NEWS.md`", "lock file"):
        assert words in section(first, "What you may change")
    assert "will review" not in first
    assert "will review" in second
    assert second.count("It is crisp.") == 1
    assert not any(words in shown(box, "T2") for words in ("will review", "setup", "gate"))
    box.write("planwave.toml", 'setup_when = "package.json"\n')
    assert "unless `package.json` did not exist yet" in shown(box, "T1", *flags)


def test_the_agent_and_the_reviewer_get_the_other_sections_and_the_tasks_own_phase(box):
    box.plan(
        task("T1"),
        "## House habits\nWeigh in grams.\n",
        task("T2"),
        "## Wave 1\nKeep the oven cold.\n\n### Aim\nDough.\n",
        task("T3"),
        "## Wave 2\nKeep the oven hot.\n",
        task("T4"),
        "---\nWash up afterwards.\n",
    )
    box.commit()
    box.run(*REVIEWER)
    for each in ("T1", "T2", "T3", "T4"):
        for text in (box.prompt(each), (box.side / f"review.{each}").read_text()):
            assert text.count("A plan for a test.") == text.count("Weigh in grams.") == 1
            assert "Wash up afterwards." in text
            assert text.count("## Overview") == 1
            assert ("oven cold" in text, "Dough." in text) == (each == "T3",) * 2
            assert ("oven hot" in text) == (each == "T4")


@pytest.mark.parametrize("tasks", [task("T1"), "## Work\n- [ ] Knead\n- [ ] Bake\n"])
def test_a_huge_overview_leaves_room_for_the_conventions_below_the_tasks(box, tasks):
    history = "".join(f"## History of oven {n}\n{'Long ago. ' * 200}\n\n" for n in range(300))
    overview = "## Overview\n" + "We bake bread.\n" * 20_000
    box.write("plan.md", f"# Plan\n{overview}\n{history}{tasks}\n## Conventions\nUse grams.\n")
    prompt = shown(box, "1")
    for words in ("We bake bread.", "Long ago.", "Use grams.", "more in the plan", "only in the"):
        assert words in prompt
    assert len(prompt) < 22_000


def test_the_other_tasks_are_listed_and_reports_come_nearest_first(box):
    box.plan(
        task("T1"),
        *(task(f"T{n}", after=f"T{n - 1}") for n in (2, 3, 4, 5)),
        task("T6", status="Completed", log="Unrelated."),
    )
    box.script("T2", f"work; report 'Opening {'words ' * 400}closing.'")
    box.commit()
    box.run()
    prompt = box.prompt("T4")
    listed = section(prompt, "The plan's tasks")
    for line in ("[done] T3: Do T3", "[YOURS] T4: Do T4", "[not done] T5: Do T5", "[done] T6"):
        assert line in listed
    order = ["Did T3.", "Opening", "characters left out", "closing.", "Did T1."]
    assert sorted(order, key=prompt.index) == order
    assert "Unrelated." not in prompt


@pytest.mark.parametrize("shape", ["chain", "wide", "one waits for all"])
def test_a_prompt_is_bounded_on_a_plan_of_a_thousand_tasks(box, shape):
    def done(n):
        after = f"T{n - 1}" if shape == "chain" and n > 1 else ""
        block = task(f"T{n}", after=after, status="Completed", log=f"Report {n} {'word ' * 600}")
        return block.replace("Do T", f"{'Long title ' * 50}T")

    after = {"chain": "T999", "wide": ""}.get(shape, ", ".join(f"T{n}" for n in range(1, 1000)))
    box.plan(*map(done, range(1, 1000)), task("T1000", after=after, description="Bake it."))
    prompt = shown(box, "T1000")
    assert len(prompt) < 40_000
    assert f"[{after}]" in section(prompt, "Your task")
    assert "(940 earlier tasks)" in prompt
    assert ("reports are left out" in prompt) == (shape != "wide")
    assert ("Report 999 " in prompt) == (shape == "chain")


def test_a_huge_task_is_cut_only_with_a_notice(box):
    box.plan(task("T1", description=f"Start {'word ' * 100_000}finish."))
    own = section(shown(box, "T1"), "Your task")
    assert all(words in own for words in ("Start", "Read them in the plan", "finish."))
    assert len(own) < 70_000


def test_a_resumed_session_is_not_told_again_what_it_knows(box):
    box.plan(
        task("T1", status="Completed", log="Chose rye."),
        "## Phase 2\nKeep the oven hot.\n",
        task("T2", after="T1", validation="`test -f t2.txt`"),
        task("T3"),
    )
    ready = assess(box.root, str(box.root / "plan.md"), [], {"verify": "sh all.sh"}, to_run=False)
    plan = ready.checked.plan
    spec = attempt_spec(ready, ready.checked, plan.graph["T2"], section=plan.section("T2"))
    brief = brief_for(ready, plan, spec, "task.md", {})
    following = task_prompt(brief, resumed=True)
    retry = task_prompt(replace(brief, history={"Before": "It burnt."}), resumed=True, retry=True)
    for words in ("A plan for a test.", "oven hot", "Do T3"):
        assert words in task_prompt(brief)
        assert words not in following + retry
    for words in ("### T2: Do T2", "Change only", "sh all.sh", "`Blocked`", "block in `task.md`"):
        assert words in following
        assert words in retry
    assert all(words in following for words in ("the next task", "Chose rye."))
    assert all(words in retry for words in ("the same task", "It burnt."))
    assert "Chose rye." not in retry
