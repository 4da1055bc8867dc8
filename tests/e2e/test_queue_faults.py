"""Work in the landing queue that is thrown out, reformatted, or red for long."""

import pytest

from support import task, wait_until
from support.queueing import HOLD, TESTS, await_waiting, queue_in_order

BOTH = dict.fromkeys(("T1", "T2"), "work; report")


def let_go(box, run):
    box.signal("go")
    return box.finish(run, None).output


def writes_a_test(box, line):
    box.script("T1", f"mkdir -p tests; echo '{line}' > tests/a.sh; report")


class TestFormatters:
    def share(self, box, text, first, second):
        box.write("planwave.toml", "always_allow = ['LIST']\n")
        box.write("LIST", text)
        lines = {"T1": first, "T2": second}
        return {key: f"echo {line} >> LIST; work; report" for key, line in lines.items()}

    @pytest.mark.parametrize("by", ["check", "gate"])
    def test_a_thrown_out_line_does_not_land_with_the_task_that_sorted_it(self, box, by):
        sort = "sort -o LIST LIST"
        scripts = self.share(box, "a\nk\nl\nm\nn\nz\n", "bad", "mine")
        box.plan(task("T1"), task("T2", check_command=f"`{sort}`" if by == "check" else None))
        gate = "test ! -e t1.txt" if by == "check" else f"{sort}; [ -e t2.txt -o ! -e t1.txt ]"
        let_go(box, queue_in_order(box, gate, scripts, "--retries", "0"))
        assert box.statuses() == {"T1": "Failed", "T2": "Completed"}
        assert "bad" not in box.read("LIST")

    def test_a_task_is_not_redone_for_a_thrown_out_line_that_it_formatted(self, box):
        scripts = self.share(box, "start\n", "T1", "T2")
        box.plan(task("T1"), task("T2", check_command="`sed -i s/T/tidy/ LIST`"))
        let_go(box, queue_in_order(box, "test ! -e t1.txt", scripts, "--retries", "0"))
        assert (box.read("LIST"), box.calls().count("T2")) == ("start\ntidy2\n", 1)

    def test_a_batch_that_the_gate_formats_runs_no_agent_twice(self, box):
        scripts = self.share(box, "start\n", "T1", "T2")
        box.plan(task("T1"), task("T2"))
        let_go(box, queue_in_order(box, "sed -i s/T/tidy/ LIST", scripts))
        assert (box.read("LIST"), len(box.calls())) == ("start\ntidy1\ntidy2\n", 2)

    def test_waiting_tests_land_as_the_gate_saw_them(self, box):
        box.plan(task("T1", "tests/"), task("T2", after="T1"))
        writes_a_test(box, "tset -e t2.txt")
        box.commit()
        box.run("--verify", f"sed -i s/tset/test/ tests/* || true; {TESTS}")
        assert box.read("tests/a.sh") == "test -e t2.txt\n"


class TestTestsFirst:
    @pytest.mark.parametrize("paths", ["declared", "inferred"])
    def test_two_waiting_tasks_may_edit_one_helper(self, box, paths):
        box.write("tests/shared.sh", "true\n")
        box.plan(task("T001", "tests/"), task("T002", "tests/"), task("T003", after="T001, T002"))
        if paths == "inferred":
            box.write(
                "plan.md",
                "# Tasks: Create\n\n## Phase 1: User Story 1 - Create (Priority: P1)\n\n"
                "### Tests for User Story 1\n\n"
                "- [ ] T001 [P] [US1] Test a valid title in tests/T001.sh\n"
                "- [ ] T002 [P] [US1] Test an empty title in tests/T002.sh\n\n"
                "### Implementation for User Story 1\n\n"
                "- [ ] T003 [US1] Implement create in t003.txt\n",
            )
        script = "echo 'test -e t003.txt' > tests/$id.sh; echo : $id >> tests/shared.sh; report"
        for each in ("T001", "T002"):
            box.script(each, script)
        box.commit()
        box.run("--verify", TESTS)

    def test_one_wrong_dependent_does_not_have_the_whole_plan_done_twice(self, box):
        box.plan(task("T1", "tests/"), *(task(f"T{n}", after=f"T{n - 1}") for n in (2, 3, 4, 5)))
        writes_a_test(box, "grep right t2.txt || ! echo WRONG")
        told = 'grep -q WRONG "$SIDE/prompt.$id.$PLANWAVE_ATTEMPT"'
        box.script("T2", f"if {told}; then echo right; else echo wrong; fi > t2.txt; report")
        box.commit()
        done = box.run("--verify", TESTS, expect=None)
        assert done.returncode == 0 or box.calls().count("T3") <= 1, box.calls()

    def spoil_the_first_dependent(self, box):
        box.plan(task("T1", "tests/"), *(task(f"T{n}", after=f"T{n - 1}") for n in (2, 3, 4)))
        writes_a_test(box, "grep right t2.txt && test -e t4.txt")
        told = 'grep -q "Be right" "$SIDE/prompt.$id.$PLANWAVE_ATTEMPT"'
        box.script("T2", f"if {told}; then echo right; else echo wrong; fi > t2.txt; report")
        box.write("planwave.toml", f"verify = '{TESTS}'\n")
        box.commit()

    def test_a_gate_that_stays_red_names_all_who_may_be_at_fault(self, box):
        self.spoil_the_first_dependent(box)
        box.run(expect=1)
        assert "in the waiting work of T1, T2, T3" in box.prompt("T4", 2)
        assert "in the waiting work of T1, T2, T3" in box.rows()["T4"]["error"]
        assert "in the waiting work of T2, T3" in box.rows()["T1"]["error"]

    def test_the_last_dependent_may_name_the_wrong_one_and_is_not_retried_again(self, box):
        self.spoil_the_first_dependent(box)
        invited = 'grep -q "name that task" "$SIDE/prompt.$id.$PLANWAVE_ATTEMPT"'
        box.script("T4", f"work; if {invited}; then report 'It is T2.' no Blocked; else report; fi")
        assert "planwave answer plan.md T4" in box.run("--retries", "3", expect=1).stdout
        assert box.calls() == ["T1", "T2", "T3", "T4", "T4"]

    def test_redo_reaches_the_agent_of_a_wrong_dependent_whose_work_is_kept(self, box):
        self.spoil_the_first_dependent(box)
        box.script("T4", "[ -e $SIDE/told ] && { work; report; } || report 'It is T2.' no Blocked")
        box.run(expect=1)
        box.planwave("redo", "plan.md", "T2", "-m", "Be right.", *box.agent, expect=1)
        box.signal("told")
        box.planwave("answer", "plan.md", "T4", "It is mended.")
        box.run()
        assert box.read("t2.txt") == "right\n"
        assert box.calls() == ["T1", "T2", "T3", "T4", "T2", "T3", "T4"]

    def test_they_do_not_fail_once_other_work_has_mended_them(self, box):
        box.plan(task("T1", "tests/"), task("T2", after="T1"), task("T3"))
        writes_a_test(box, "test -e t3.txt")
        box.script("T2", f"signal began; wait_for test -e {box.root}/t3.txt; exit 1")
        box.script("T3", "await began; work; report")
        box.commit()
        box.run("--verify", TESTS, "--retries", "0", expect=1)
        assert box.statuses()["T1"] == "Completed"

    def ask_last(self, box):
        box.plan(task("T1", "tests/"), task("T2", after="T1"), task("T3", after="T2"))
        writes_a_test(box, "test -e t3.txt")
        box.script("T3", "[ -e $SIDE/told ] && { work; report; } || report 'Which?' none Blocked")
        box.write("planwave.toml", f"verify = '{TESTS}'\n")
        box.commit()
        return box.run(expect=1).stdout

    def test_a_refused_accept_does_not_lose_the_waiting_work(self, box):
        self.ask_last(box)
        box.planwave("accept", "plan.md", "T1", expect=None)
        box.signal("told")
        box.planwave("answer", "plan.md", "T3", "This.")
        box.run()
        assert box.calls() == ["T1", "T2", "T3", "T3"]

    def test_the_summary_names_no_command_that_cannot_land_them(self, box):
        assert "to land it: planwave run plan.md T1" not in self.ask_last(box)

    def test_status_says_that_they_wait_again_after_a_red_batch(self, box):
        box.plan(task("T1", "tests/"), task("T2", after="T1"), task("T3", after="T2"))
        writes_a_test(box, "test -e t3.txt")
        box.script("T3", "signal began; await go; work; report")
        box.commit()
        run = box.start_run("--verify", TESTS)
        box.await_signal("began")
        shown = box.planwave("status", "plan.md").stdout
        let_go(box, run)
        assert "verify in one batch" not in shown

    def test_their_check_does_not_run_in_a_loop(self, box):
        box.plan(
            task("T1", "tests/", check_command='`echo >> "$SIDE/checked"`'),
            task("T2", after="T1", check_command="false"),
            task("T3", after="T1"),
            task("A"),
            task("B"),
        )
        writes_a_test(box, "test -e t3.txt")
        for each in ("A", "T2", "B", "T3"):
            box.script(each, "signal began.$id; await start.$id; work; report")
        box.commit()
        gate = f'[ ! -e a.txt ] || {{ touch "$SIDE/gating"; {HOLD}; }}; {TESTS}'
        run = box.start_run("--verify", gate, "-j", "5", "--retries", "0")
        box.await_signal("began.T2")
        box.signal("start.A")
        box.await_signal("gating")
        for count, each in enumerate(("T2", "B", "T3"), 1):
            box.signal(f"start.{each}")
            await_waiting(box, count)
        let_go(box, run)
        assert len((box.side / "checked").read_text()) <= 5


class TestSpeculate:
    @pytest.mark.parametrize("by", ["run_command", "agent", "setup", "question"])
    def test_a_failure_on_top_of_work_that_is_thrown_out_does_not_count(self, box, by):
        build = '[ ! -e t1.txt ] || { touch "$SIDE/failed"; exit 1; }'
        command = f"`{build}; echo built > t2.txt`" if by == "run_command" else None
        box.plan(task("T1"), task("T2", after="T1", run_command=command))
        asks = "signal failed; report 'Why?' none Blocked"
        box.script("T2", asks if by == "question" else f"{build}; work; report")
        box.commit()
        options = ("--speculate", "--retries", "0", *("--setup", build) * (by == "setup"))
        run = box.start_run("--verify", f"{HOLD}; test ! -e t1.txt", *options)
        box.await_signal("failed")
        wait_until(lambda: "waits to see" in box.planwave("status", "plan.md").stdout)
        let_go(box, run)
        assert box.statuses() == {"T1": "Failed", "T2": "Blocked"}

    def test_kept_work_does_not_land_in_a_later_run_if_its_base_was_thrown_out(self, box):
        box.plan(task("T1"), task("T2", after="T1"))
        box.script("T1", "echo bad > t1.txt; report")
        box.script("T2", "cat t1.txt > t2.txt; report")
        box.commit()
        run = box.start_run("--verify", HOLD, "--speculate")
        await_waiting(box, 2)
        run.terminate()
        box.finish(run, None)
        box.script("T1", "echo good > t1.txt; report")
        box.run("T1", "--verify", "! grep -s bad t1.txt")
        box.run("--verify", "! grep -s bad t1.txt")
        assert box.read("t2.txt") == "good\n"

    def test_a_dependent_goes_on_once_the_gate_is_green_again(self, box):
        box.plan(task("T1"), task("T2", after="T1"), task("T3"))
        for each in ("T1", "T2", "T3"):
            box.script(each, "await start.$id; work; report")
        box.commit()
        run = box.start_run("--verify", 'touch "$SIDE/gated"; test ! -e broken', "--speculate")
        box.await_signal("gated")
        box.write("broken", "")
        box.signal("start.T1")
        wait_until(lambda: "its work is kept" in box.planwave("status", "plan.md").stdout)
        (box.root / "broken").unlink()
        box.signal("start.T3")
        wait_until(lambda: box.task("T1").done)
        box.signal("start.T2")
        box.finish(run)


def test_a_review_that_fails_for_the_work_ahead_costs_no_retry(box):
    box.plan(task("T1", check_command="true"), task("T2", validation="It works."))
    box.script("T2", "await start.T2; work; report")
    box.commit()
    reviewer = "if [ -e t1.txt ]; then echo VERDICT: fail; else echo VERDICT: pass; fi"
    options = ("--review-command", f'touch "$SIDE/go"; {reviewer}', "--retries", "0")
    run = box.start_run("--verify", f"{HOLD}; test ! -e t1.txt", *options)
    await_waiting(box, 1)
    box.signal("start.T2")
    box.finish(run, 1)
    assert box.statuses() == {"T1": "Failed", "T2": "Completed"}


def test_a_proof_does_not_rest_on_work_that_was_thrown_out(box):
    box.write("check.sh", "[ ! -e t1.txt ] || [ -e t2.txt ]\n")
    box.plan(task("T1"), task("T2", check_command="`sh check.sh`"))
    let_go(box, queue_in_order(box, "test ! -e t1.txt", BOTH, "--prove", "--retries", "0"))
    assert box.rows()["T2"]["evidence"] == "checked"


def test_a_batch_does_not_hide_that_a_red_gate_has_been_mended(box):
    box.plan(task("T1"), task("T2"))
    let_go(box, queue_in_order(box, "test -e t1.txt -a ! -e t2.txt", BOTH, "--retries", "0"))
    assert box.statuses() == {"T1": "Completed", "T2": "Failed"}
