"""The plan is edited while it runs. Each test edits both kinds of store where it can."""

import pytest

from support import task


class Plan:
    """A chain of two tasks, whose first waits until the test has made its edits."""

    def __init__(self, box, markdown):
        self.box = box
        self.path, self.stem = ("plan.md", "T") if markdown else (".tasks", "")
        self.edit("create", "First", "--touches", "*1.txt")
        self.edit("create", "Second", "--touches", "*2.txt", "--blocked-by", "1")
        self.script(1, "signal began; await go; work; report")

    def edit(self, *arguments):
        self.box.planwave("task", *arguments, "--plan", self.path)

    def script(self, number, text):
        self.box.script(f"{self.stem}{number}", text)

    def run(self, *edits, expect=0):
        run = self.box.start_run(plan=self.path)
        self.box.await_signal("began")
        for edit in edits:
            edit() if callable(edit) else self.edit(*edit)
        self.box.signal("go")
        return self.box.finish(run, expect)

    @property
    def order(self):
        return [int(call.lstrip("T")) for call in self.box.calls()]

    @property
    def rows(self):
        return list(self.box.rows().values())


@pytest.fixture(params=[True, False], ids=["markdown", "folder"])
def plan(box, request):
    return Plan(box, markdown=request.param)


def test_an_inserted_task_runs_in_its_place(plan):
    plan.run(["insert", "Between", "--after", "1", "--before", "2", "--touches", "*3.txt"])
    assert plan.order == [1, 3, 2]


def test_a_task_that_is_set_free_starts_without_waiting_for_an_event(plan):
    plan.script(2, "signal free; work; report")
    plan.run(["update", "2", "--remove-blocked-by", "1"], lambda: plan.box.await_signal("free"))


def test_a_task_removed_while_it_runs_does_not_land_and_its_diff_is_kept(box):
    plan = Plan(box, markdown=False)
    done = plan.run(["update", "2", "--remove-blocked-by", "1"], ["delete", "1"])
    assert not list(plan.box.root.glob("*1.txt"))
    assert "its diff is kept" in done.stdout


def test_a_reopened_task_runs_again(plan):
    plan.script(1, "work; report")
    plan.script(2, "signal began; await go; work; report")
    plan.run(["update", "1", "--status", "pending"])
    assert plan.order == [1, 2, 1]


def test_a_claimed_task_is_left_alone(plan):
    plan.edit("create", "Theirs", "--touches", "x")
    plan.edit("claim", "3", "--owner", "other-agent")
    plan.run(expect=1)
    assert plan.order == [1, 2]
    assert plan.rows[2]["error"] == "claimed by other-agent"


def test_a_running_task_cannot_be_claimed(plan):
    claim = ("task", "claim", "--owner", "late", "--plan", plan.path)
    plan.run(lambda: plan.box.planwave(*claim, expect=1))


def test_an_agent_edits_the_real_graph_from_its_workspace(plan):
    create = f"planwave task create Found --touches '*3.txt' --blocked-by 2 --plan {plan.path}"
    plan.script(1, f"{create}; planwave task list | grep Found; signal began; work; report")
    plan.run()
    assert plan.order == [1, 2, 3]


def test_completed_from_outside_frees_no_dependent(plan):
    plan.script(1, "signal began; await go; exit 1")
    plan.run(["update", "1", "--status", "completed"], expect=1)
    assert plan.order == [1, 1]
    assert [row["status"] for row in plan.rows] == ["Failed", "Blocked"]


def test_a_failed_task_that_is_edited_gets_another_chance(plan):
    plan.edit("create", "Flawed", "--touches", "*3.txt", "--check-command", "false")
    run = plan.box.start_run("--retries", "0", plan=plan.path)
    next(line for line in run.stdout if " failed " in line)
    plan.edit("update", "3", "--check-command", "true")
    plan.box.signal("go")
    plan.box.finish(run)


def test_a_task_whose_check_is_edited_while_it_runs_is_done_again(box):
    plan = Plan(box, markdown=True)
    plan.run(["update", "1", "--check-command", "false"], expect=1)
    assert plan.order == [1, 1, 1]
    assert not list(box.root.glob("*1.txt"))


def test_a_reworded_task_lands_with_a_note(box):
    plan = Plan(box, markdown=True)
    plan.run(["update", "1", "--description", "In other words."])
    assert plan.order == [1, 2]
    assert "before an edit" in plan.rows[0]["notes"][0]


def rewrite(box, old, new):
    return lambda: box.write("plan.md", box.read("plan.md").replace(old, new, 1))


def test_a_task_added_without_touches_holds_back_only_its_dependents(box):
    plan = Plan(box, markdown=True)
    adding = (["create", "Vague"], ["create", "Next", "--touches", "x", "--blocked-by", "3"])
    assert "T3 is held back" in plan.run(*adding, expect=1).stdout
    assert [row["status"] for row in plan.rows] == ["Completed", "Completed", "Blocked", "Blocked"]


def test_a_task_that_is_held_back_after_an_attempt_says_why(box):
    plan = Plan(box, markdown=True)
    plan.script(1, "signal began; await go; exit 1")
    plan.run(rewrite(box, "**scope_ok**: true", "**scope_ok**: false"), expect=1)
    assert [row["status"] for row in plan.rows] == ["Blocked", "Blocked"]
    assert "scope_ok" in plan.rows[0]["error"]


def test_an_editors_change_survives_the_runs_own_writes(box):
    Plan(box, markdown=True).run(rewrite(box, "### T2: Second", "My note.\n\n### T2: Renamed"))
    assert "My note.\n\n### T2: Renamed" in box.read("plan.md")
    assert "T2: Renamed" in box.prompt("T2")


def test_an_invalid_plan_lets_running_attempts_finish_and_ends_the_run(box):
    plan = Plan(box, markdown=True)
    done = plan.run(rewrite(box, "[T1]", "[T1, T2]"), expect=1)
    assert "T2 -> T2" in done.stdout
    assert [row["status"] for row in plan.rows] == ["Completed", "Pending"]
    assert box.task("T1").done


@pytest.mark.parametrize("damage", [b"", b"\xff"], ids=["emptied", "not text"])
def test_a_run_goes_on_once_the_plan_is_mended(box, damage):
    box.plan(task("T1"), task("T2", after="T1"), task("T3"))
    box.script("T1", "signal began; await go; work; report")
    box.script("T3", "await mended; work; report")
    run = box.start_run()
    box.await_signal("began")
    whole = box.read("plan.md")
    box.write("plan.md", damage)
    box.signal("go")
    next(line for line in run.stdout if " done " in line)
    box.write("plan.md", whole)
    box.signal("mended")
    box.finish(run)
    assert sorted(box.calls()) == ["T1", "T2", "T3"]


def test_a_failed_task_that_someone_completes_is_pointed_out(box):
    box.plan(task("T1", check_command="false"), task("T2"))
    failed = 'wait_for grep -q Blocked "$PLANWAVE_PLAN"'
    as_the_user = "env -u PLANWAVE_TASK_FILE planwave task update T1 --status completed"
    box.script("T2", f"{failed}; {as_the_user}; work; report")
    assert "by someone else, after it failed" in box.run("--retries", "0").stdout
    assert box.rows()["T1"]["validation"] != "verified"
