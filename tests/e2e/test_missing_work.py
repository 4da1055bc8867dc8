"""Completed stays true, what needs the user, and `accept`."""

import shlex

import pytest

from support import task
from support.sandbox import wait_until

AS_USER = "env -u PLANWAVE_TASK_FILE"


def needs(box, plan="plan.md"):
    return {each["task"]: each for each in box.json("status", plan)["needs_you"]}


def kinds(box, plan="plan.md"):
    return {key: each["kind"] for key, each in needs(box, plan).items()}


def settle(box, task_id):
    return box.planwave(*shlex.split(needs(box)[task_id]["command"])[1:])


def give(box, task_id, status):
    box.planwave("task", "update", task_id, "--status", status, "--plan", "plan.md")


@pytest.mark.parametrize("removal", ["git checkout README.md", "git stash", "git switch -qf old"])
def test_work_that_git_took_out_holds_its_dependents_until_it_is_accepted(box, removal):
    box.sh("git branch old; echo mine >> README.md")
    box.plan(task("T1", "README.md"), task("T2", after="T1"), task("T3", after="T2"), task("T4"))
    box.script("T1", "echo T1 >> README.md; report")
    box.run("T2")
    box.sh(removal)
    assert kinds(box) == {"T1": "missing_work"}
    assert "Needs you: T1: its work is no longer in the tree" in box.run(expect=1).stdout
    assert list(box.statuses().values()) == ["Blocked", "Completed", "Blocked", "Completed"]
    box.write("README.md", "hello\nmine\n")
    assert "T1 is complete" in settle(box, "T1").stdout
    box.run()
    assert (box.read("README.md"), kinds(box)) == ("hello\nmine\nT1\n", {})
    assert box.calls() == ["T1", "T2", "T4", "T3"]


def test_two_tasks_in_one_file_come_back_in_order(box):
    box.plan(task("T1", "both"), task("T2", "both", after="T1"))
    for name in ("T1", "T2"):
        box.script(name, f"echo {name} >> both; report")
    box.run()
    box.planwave("clean")
    box.sh("rm both")
    assert "T2 waits for T1" in box.planwave("accept", "plan.md", "T2", expect=2).stderr
    settle(box, "T1")
    assert list(kinds(box)) == ["T2"]
    settle(box, "T2")
    assert (box.read("both"), kinds(box)) == ("T1\nT2\n", {})


def test_the_users_word_settles_only_what_is_missing_now(box):
    box.plan(task("T1", "a, b"))
    box.script("T1", "touch a b; report")
    box.run()
    box.sh("rm a")
    assert "part of its work" in needs(box)["T1"]["message"]
    box.run()  # with no checks, it holds up nothing
    give(box, "T1", "completed")
    assert kinds(box) == {}
    box.sh("rm b")
    assert kinds(box) == {"T1": "missing_work"}


@pytest.mark.parametrize(("removed", "code"), [("needed", 1), ("spare", 0)])
def test_the_checks_decide_when_part_of_the_work_is_gone(box, removed, code):
    box.plan(task("T1", "needed, spare", check_command="test -f needed"), task("T2", after="T1"))
    box.script("T1", "touch needed spare; report")
    box.run("T1")
    box.sh(f"rm {removed}")
    box.run(expect=code)
    assert (len(kinds(box)), len(box.calls())) == (code, 2 - code)


def test_work_that_goes_during_a_run_starts_no_dependent(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3", after="T2"))
    box.script("T2", 'rm "$PLANWAVE_ROOT/t1.txt"; work; report')
    box.run(expect=1)
    assert box.statuses() == {"T1": "Blocked", "T2": "Completed", "T3": "Blocked"}
    assert box.rows()["T1"]["findings"][0]["command"] == "planwave accept plan.md T1"


def test_work_that_goes_while_its_dependent_runs_holds_what_comes_after_that(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3", after="T2"))
    box.commit()
    box.script("T2", "signal began; await go; work; report")
    run = box.start_run()
    box.await_signal("began")
    box.git("stash", "-u")
    next(line for line in run.stdout if "T1 no longer counts" in line)
    box.signal("go")
    box.finish(run, 1)
    assert box.calls() == ["T1", "T2"]


def test_another_plans_task_may_take_work_out(box):
    box.plan(task("T1"))
    box.write("next.md", task("N1", "t1.txt"))
    box.script("N1", "rm t1.txt; report")
    box.run()
    box.run(plan="next.md")
    assert kinds(box) == {}


def test_a_task_that_was_done_again_does_not_miss_its_first_work(box):
    box.plan(task("T1", "."))
    box.run()
    box.sh("rm t1.txt")
    give(box, "T1", "pending")
    box.script("T1", "touch other; report")
    box.run()
    assert kinds(box) == {}


class TestFileThatHasMovedOn:
    @pytest.fixture(autouse=True)
    def landed(self, box):
        box.sh("seq 20 > app; echo plan.md > .gitignore")
        box.commit()
        box.plan(task("T1", "app"), task("T2", "app"), task("T3", after="T1"))
        box.script("T1", "echo feature >> app; report")
        box.script("T2", "sed -i 1s/1/one/ app; report")
        box.run("T1", "--commit")

    def test_another_branch_lacks_the_tasks_lines(self, box):
        box.sh("git switch -qc other HEAD~; sed -i 9s/9/nine/ app; git commit -qam nine")
        box.run(expect=1)
        assert (box.calls(), kinds(box)) == (["T1", "T2"], {"T1": "missing_work"})
        settle(box, "T1")
        assert kinds(box) == {} and {"one", "nine", "feature"} < set(box.read("app").split())

    def test_a_revert_takes_out_only_its_own_task(self, box):
        box.run("--commit", "T2")
        box.git("revert", "--no-edit", "HEAD~")
        assert kinds(box) == {"T1": "missing_work"}

    def test_a_rewording_is_trusted(self, box):
        box.sh("sed -i 's/feature/better/; 9s/9/nine/' app")
        assert kinds(box) == {}


class TestStashDuringARun:
    @pytest.fixture(params=["plan.md", "todo.md"])
    def stashed(self, box, request):
        plan, (first, second) = request.param, ("T1", "T2")
        if plan == "plan.md":
            box.plan(task("T1", "README.md"), task("T2"))
        else:
            box.write(plan, "# Jobs\n\n- [ ] Write one\n- [ ] Write two\n")
            first, second = "12"
        box.commit()
        box.script(first, "echo more >> README.md; report")
        box.script(second, "signal began; await go; work; report")
        run = box.start_run("-j1", plan=plan)
        box.await_signal("began")
        box.git("stash")
        assert "no longer counts" in next(e for e in run.stdout if " note " in e and first in e)
        assert kinds(box, plan) == {first: "missing_work"}
        return run, plan, first

    def test_the_task_counts_again_once_the_stash_is_popped(self, box, stashed):
        run, plan, first = stashed
        box.git("stash", "pop")
        box.signal("go")
        box.finish(run)
        assert (box.calls().count(first), kinds(box, plan)) == (1, {})

    @pytest.mark.parametrize("how", ["accept", "name"])
    def test_or_else_it_waits_for_the_user(self, box, stashed, how):
        run, plan, first = stashed
        box.signal("go")
        box.finish(run, 1)
        box.run(plan=plan, expect=1)
        box.planwave("accept", plan, first) if how == "accept" else box.run(first, plan=plan)
        assert box.calls().count(first) == 1 + (how == "name")
        assert f"Did {first}." in box.task(first, plan).log
        assert (box.read("README.md").count("more"), kinds(box, plan)) == (1, {})


def test_a_task_that_is_reopened_by_hand_during_a_run_runs_though_its_work_is_gone(box):
    box.plan(task("T1"), task("T2"))
    box.script("T2", "signal began; await go; work; report")
    run = box.start_run("-j1")
    box.await_signal("began")
    wait_until(lambda: box.task("T1").done)
    box.sh("rm t1.txt; sed -i 's/: Completed/: Not Completed/' plan.md")
    box.signal("go")
    box.finish(run)
    assert box.calls() == ["T1", "T2", "T1"]


class TestRevertedPlan:
    @pytest.fixture(autouse=True)
    def reverted(self, box):
        box.plan(task("T1"), task("T2", after="T1"))
        box.commit()
        box.run("T1")
        box.git("checkout", "plan.md")

    def test_the_task_is_not_paid_for_again(self, box):
        box.run(expect=1)
        assert kinds(box) == {"T1": "lost_record"}
        settle(box, "T1")
        box.run()
        assert box.calls() == ["T1", "T2"]

    @pytest.mark.parametrize("how", ["accept", "update"])
    def test_completing_it_restores_its_log_and_files(self, box, how):
        if how == "accept":
            assert "its record is restored" in box.planwave("accept", "plan.md", "T1").stdout
        else:
            give(box, "T1", "completed")
        restored = box.task("T1")
        assert restored.done and restored.log == "Did T1." and "t1.txt" in restored.files

    @pytest.mark.parametrize("how", ["named", "reopened", "work removed"])
    def test_unless_the_user_asks_or_the_work_is_gone_too(self, box, how):
        if how == "reopened":
            give(box, "T1", "pending")
        elif how == "work removed":
            box.sh("git clean -fq")
        box.run(*["T1"] * (how == "named"))
        assert box.calls()[:2] == ["T1", "T1"]


def test_in_another_tools_plan_one_open_box_is_meant_and_a_revert_is_not(box):
    box.write("todo.md", "# Jobs\n\n- [ ] Write one\n- [ ] Write two\n")
    box.commit()
    for name in "12":
        box.script(name, f"echo x >> {name}.txt; report")
    box.run(plan="todo.md")
    box.sh("sed -i 's/\\[x\\] Write two/[ ] Write two/' todo.md")
    box.run(plan="todo.md")
    box.git("checkout", "todo.md")
    box.run(plan="todo.md", expect=1)
    assert (box.calls(), set(kinds(box, "todo.md").values())) == ([*"122"], {"lost_record"})


@pytest.mark.parametrize(
    "first",
    ["accept todo.md 1", "task update 1 --status completed --plan todo.md", "run todo.md 1"],
)
def test_the_other_lost_records_stay_held_once_the_first_is_settled(box, first):
    box.write("todo.md", "# Jobs\n\n- [ ] Write one\n- [ ] Write two\n")
    box.commit()
    box.run(plan="todo.md")
    box.git("checkout", "todo.md")
    box.planwave(*first.split(), *box.agent * first.startswith("run"))
    box.run(plan="todo.md", expect=1)
    assert (box.calls().count("2"), kinds(box, "todo.md")) == (1, {"2": "lost_record"})
    box.planwave("accept", "todo.md", "2")
    box.sh("sed -i 's/\\[x\\] Write two/[ ] Write two/' todo.md")
    box.run(plan="todo.md")
    assert box.calls().count("2") == 2


TICK = """sed -i '/### T2/,/status/s/Not Completed/Completed/' "$PLANWAVE_PLAN" """


@pytest.mark.parametrize(
    ("tick", "check", "code"),
    [
        (TICK, "test -f t2.txt", 1),
        (TICK, "test -f t1.txt", 0),
        (f"{AS_USER} planwave task update T2 --status completed", "test -f t2.txt", 0),
    ],
    ids=["failing", "passing", "the user's word"],
)
def test_a_task_that_turns_completed_during_a_run_is_checked(box, tick, check, code):
    box.plan(task("T1"), task("T2", after="T1", check_command=check), task("T3", after="T2"))
    box.script("T1", f"{tick}; work; report")
    box.run(expect=code)
    assert kinds(box) == ({"T2": "failed_checks"} if code else {})
    if code:
        settle(box, "T2")
        box.run()
    assert box.calls() == ["T1", *["T2"] * code, "T3"]


@pytest.mark.parametrize(
    ("tick", "second", "told"),
    [
        ("""sed -i 's/\\[ \\]/[x]/' "$PLANWAVE_PLAN" """, "Write two", True),
        ("""sed -i 's/\\[ \\]/[x]/' "$PLANWAVE_PLAN" """, "Try it\n  manual: true", False),
        (f"{AS_USER} planwave task update 2 --status completed", "Write two", False),
    ],
    ids=["in the file", "a person's item", "the user's word"],
)
def test_a_tick_that_no_check_can_confirm_is_named_and_holds_up_nothing(box, tick, second, told):
    box.write("todo.md", f"# Jobs\n\n- [ ] Write one\n- [ ] {second}\n")
    box.script("1", f"{tick}; work; report")
    assert ("Needs you: 2: it was marked" in box.run(plan="todo.md").stdout) == told
    assert (box.calls(), kinds(box, "todo.md")) == (["1"], {"2": "no_work"} if told else {})


class TestEditedCheck:
    @pytest.fixture(autouse=True)
    def planned(self, box):
        box.plan(
            task("T1"), task("T2", after="T1", validation="`test -d .`"), task("T3", after="T2")
        )

    @pytest.mark.parametrize(
        ("editor", "new", "said"),
        [
            ("T1", "`true`", "`test -d .` was changed to `true`"),
            ("T2", "`true`", "`test -d .` was changed to `true`"),
            ("T1", "", "`test -d .` was removed"),
        ],
    )
    def test_it_needs_the_user_and_holds_up_nothing(self, box, editor, new, said):
        box.script(editor, f"""sed -i 's/`test -d .`/{new}/' "$PLANWAVE_PLAN"; work; report""")
        assert said in box.run().stdout
        assert kinds(box) == {"T2": "weakened_checks"}
        settle(box, "T2")
        assert kinds(box) == {}

    def test_it_is_remembered_until_a_later_run_completes_the_task(self, box):
        box.script("T1", """sed -i 's/test -d ./true/' "$PLANWAVE_PLAN"; work; report""")
        box.run("T1")
        assert kinds(box) == {}
        box.run()
        assert kinds(box) == {"T2": "weakened_checks"}

    @pytest.mark.parametrize(
        "edit",
        [
            f"{AS_USER} planwave task update T2 --validation '`true`'",
            """sed -i 's/`test -d .`/&, `true`/' "$PLANWAVE_PLAN" """,
        ],
        ids=["by the user", "added"],
    )
    def test_other_edits_pass(self, box, edit):
        box.script("T1", f"{edit}; work; report")
        box.run()
        assert "true" in box.task("T2").validation and kinds(box) == {}


@pytest.mark.parametrize(("rest", "left"), [("work", {}), (":", {"T1": "no_work"})])
def test_a_test_that_the_user_puts_back_is_not_to_be_deleted_again(box, rest, left):
    box.write("tests/test_old.py", "def test_old():\n    assert True\n")
    box.commit()
    box.plan(task("T1", "tests/, t1.txt"))
    box.script("T1", f"rm tests/test_old.py; {rest}; report")
    box.run()
    box.git("checkout", "tests")
    assert kinds(box) == left
    box.sh("rm -f t1.txt")
    assert kinds(box) == (left or {"T1": "missing_work"})


def test_weakened_tests_need_the_user_and_hold_up_nothing(box):
    box.write("tests/test_old.py", "def test_old():\n    assert True\n")
    box.plan(task("T1", "tests/"), task("T2", after="T1"))
    box.script("T1", "rm tests/test_old.py; report")
    assert "T1: its change deletes the test file tests/test_old.py" in box.run().stdout
    assert kinds(box) == {"T1": "weakened_checks"}
    settle(box, "T1")
    assert kinds(box) == {}


class TestAccept:
    def test_a_failed_tasks_work_lands_beyond_its_touches(self, box):
        box.plan(task("T1", check_command="test -f stray"))
        box.script("T1", "work; touch stray; report")
        box.run(expect=1)
        assert kinds(box) == {"T1": "failed"}
        box.planwave("accept", "plan.md", "T1", "--commit")
        assert box.task("T1").done and box.calls() == ["T1", "T1"]
        assert box.git("show", "--format=", "--name-only").split() == ["stray", "t1.txt"]

    def test_it_lands_only_what_passes_unless_told_otherwise(self, box):
        box.plan(task("T1", check_command="false"), task("T2"))
        box.run("T1", "--retries", "0", expect=1)
        assert "T1 has not landed" in box.planwave("accept", "plan.md", "T1", expect=1).stdout
        assert not box.exists("t1.txt")
        box.planwave("accept", "plan.md", "T1", "--no-check", "--verify", "false")
        assert box.exists("t1.txt") and box.rows()["T1"]["validation"] == "reported"
        assert box.calls() == ["T1"]

    def test_with_nothing_to_land_the_users_word_completes_it(self, box):
        box.plan(task("T1"))
        assert "on your word" in box.planwave("accept", "plan.md", "T1").stdout
        assert box.task("T1").done

    def test_a_conflict_changes_nothing(self, box):
        box.plan(task("T1", check_command="false"))
        box.run("--retries", "0", expect=1)
        box.write("t1.txt", "mine")
        before = box.tree(records=True)
        assert "conflicts with" in box.planwave("accept", "plan.md", "T1", expect=2).stderr
        assert box.tree(records=True) == before

    def test_an_agent_cannot(self, box):
        box.plan(task("T1"), task("T2", after="T1"))
        box.script("T1", 'planwave accept plan.md T2 2> "$SIDE/said" || true; work; report')
        box.run("T1")
        assert "an agent cannot accept" in (box.side / "said").read_text()

    def test_outside_git(self, bare_folder):
        box = bare_folder
        box.plan(task("T1", check_command="test -f t1.txt"))
        box.run()
        box.sh("rm t1.txt")
        settle(box, "T1")
        assert (box.read("t1.txt"), kinds(box)) == ("T1\n", {})


def test_accept_checks_as_the_latest_run_did(box):
    box.plan(task("T1"))
    box.commit()
    box.run("--verify", "[ ! -e t1.txt ] || [ -e $SIDE/mended ]", "--commit", expect=1)
    assert "--verify" in box.planwave("accept", "plan.md", "T1", expect=1).stdout
    box.signal("mended")
    box.planwave("accept", "plan.md", "T1")
    assert box.exists("t1.txt") and box.git("log", "-1", "--format=%s") == "work\n"


def test_a_retry_waits_when_its_dependency_has_gone_meanwhile(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T2", 'rm "$PLANWAVE_ROOT/t1.txt"; exit 1')
    box.run(expect=1)
    assert box.calls() == ["T1", "T2"]
