"""--verify and --review."""

import shlex

import pytest

from support import plan_of, task

NOT_BOTH = "if [ -f t1.txt -a -f t2.txt ]; then echo they clash; exit 1; fi"


class TestVerify:
    def test_the_command_to_try_again_keeps_the_gate(self, box):
        box.plan(task("T1"))
        options = ("--verify", "test ! -f 't1.txt'", "--no-prove", "--timeout", "90")
        box.run(*options, "--retries", "0", expect=1)
        (need,) = box.json("status", "plan.md")["needs_you"]
        box.run(*shlex.split(need["command"])[3:], "--retries", "0", expect=1)
        assert (box.calls(), box.exists("t1.txt")) == (["T1", "T1"], False)

    def test_of_two_tasks_that_fail_together_only_one_lands(self, box):
        box.plan(task("T1"), task("T2"))
        box.script("T1", "signal one; await two; work; report")
        box.script("T2", "signal two; await one; work; report")
        box.run("--verify", NOT_BOTH, expect=1)
        assert sorted(box.statuses().values()) == ["Completed", "Failed"]
        loser = next(each for each, status in box.statuses().items() if status == "Failed")
        assert not box.exists(f"{loser.lower()}.txt")
        assert "\nthey clash\n" in box.prompt(loser, 2)

    def test_it_sees_exactly_the_tree_that_lands(self, box):
        box.plan(task("T1", check_command="touch from-check"))
        gate = """ls > "$SIDE/seen"; [ ! -f t1.txt ] || touch "$PLANWAVE_ROOT/users-edit" """
        box.run("--verify", gate)
        assert (box.side / "seen").read_text().split() == [
            "README.md",
            "plan.md",
            "t1.txt",
            "users-edit",
        ]

    def test_it_sees_no_empty_folder_that_will_not_land(self, box):
        box.plan(task("T1"))
        box.script("T1", "work; mkdir logs; report")
        box.run("--verify", "test ! -f t1.txt -o -d logs", "--retries", "0", expect=1)
        assert not box.exists("t1.txt")

    def test_landings_take_turns_while_agents_work(self, box):
        box.plan(task("T1"), task("T2"), task("T3"), task("T4"))
        box.script("T4", "await gating; work; report")
        gate = 'mkdir "$SIDE/busy" && touch "$SIDE/${PLANWAVE_TASK_ID:+gating}"'
        box.run("--verify", f'{gate} && sleep 0.2 && rmdir "$SIDE/busy"', "--retries", "0")

    @pytest.mark.parametrize(("needed", "code"), [("t2.txt", 0), ("never", 1)])
    def test_a_gate_that_is_red_at_the_start_is_required_at_the_end(self, box, needed, code):
        box.plan(task("T1"), task("T2", after="T1"))
        done = box.run("--verify", f"test -f {needed}", expect=code)
        assert "the gate is red before any task has run" in done.stdout
        assert box.summary()["tasks_completed"] == 2
        box.run("--verify", f"test -f {needed}", expect=code)

    @pytest.mark.parametrize("saved", ["> run.log", "| tee run.log", "--in-place > run.log"])
    def test_the_runs_own_log_is_no_change(self, box, saved):
        box.plan(task("T1"))
        box.script("T1", "work; sleep 0.2; report")
        box.sh(
            f"planwave run plan.md --agent-command '{box.agent[1]}' --verify 'sleep 0.2' {saved}"
        )
        assert box.task("T1").files == "`t1.txt`"

    def test_a_setup_that_fails_at_the_start_does_not_switch_the_gate_off(self, box):
        box.plan(task("T1"))
        flaky = '[ -f "$SIDE/once" ] || { touch "$SIDE/once"; exit 1; }'
        box.run("--setup", flaky, "--verify", "test ! -f t1.txt", expect=1)
        assert not box.exists("t1.txt")

    def test_two_plans_take_turns_at_the_gate(self, box):
        gate = '[ -z "$PLANWAVE_TASK_ID" ] || { echo >> "$SIDE/gates"; sleep 0.2; }'
        for name in "AB":
            chain = (task(f"{name}{n}", after=f"{name}{n - 1}" * bool(n)) for n in range(4))
            box.write(f"{name}.md", plan_of(*chain))
        for run in [box.start_run("--verify", gate, plan=f"{name}.md") for name in "AB"]:
            box.finish(run)
        assert (box.side / "gates").read_text() == "\n" * 8

    def test_another_plans_ending_does_not_repeat_the_gate(self, box):
        box.write("other.md", plan_of(task("A1")))
        box.script("A1", "signal working; await gating; exit 1")
        box.plan(task("T1"))
        other = box.start_run("--retries", "0", plan="other.md")
        box.await_signal("working")
        wait = 'until [ -f "$SIDE/ended" ]; do sleep 0.02; done'
        gate = f'[ -z "$PLANWAVE_TASK_ID" ] || {{ echo >> "$SIDE/gating"; {wait}; }}'
        run = box.start_run("--verify", gate)
        box.finish(other, expect=1)
        box.signal("ended")
        box.finish(run)
        assert (box.side / "gating").read_text() == "\n"

    def test_a_file_that_never_rests_is_named(self, box):
        box.plan(task("T1"))
        done = box.run("--verify", 'echo >> "$PLANWAVE_ROOT/server.out"', expect=1)
        assert "server.out kept changing during --verify" in done.stdout

    def test_one_flake_at_the_start_does_not_switch_the_gate_off(self, box):
        box.plan(task("T1"))
        flaky = '[ -f "$SIDE/once" ] || { touch "$SIDE/once"; exit 1; }; test ! -f t1.txt'
        box.run("--verify", flaky, "--retries", "0", expect=1)
        assert box.statuses() == {"T1": "Failed"} and not box.exists("t1.txt")

    def test_a_task_is_not_blamed_for_what_the_user_broke(self, box):
        box.plan(task("T1"))
        box.script("T1", 'touch "$PLANWAVE_ROOT/broken"; work; report')
        box.run("--verify", "test ! -e broken", expect=1)
        assert "it fails without this task too" in box.rows()["T1"]["error"]
        assert box.statuses() == {"T1": "Pending"}
        box.sh("rm broken")
        box.run("--verify", "test ! -e broken")
        assert box.calls() == ["T1"]

    def test_it_may_reformat_old_files_and_the_tasks_own_land_reformatted(self, box):
        box.plan(task("T1", check_command='cat t1.txt >> "$SIDE/checked"'))
        done = box.run("--verify", "sed -i 's/hello/Hello/; s/T1/tidy/' *.txt README.md; true")
        assert "--verify rewrites README.md" in done.stdout
        assert (box.read("t1.txt"), box.read("README.md")) == ("tidy\n", "hello\n")
        assert (box.side / "checked").read_text().split() == ["T1", "tidy"]

    def test_in_place(self, box):
        box.plan(task("T1"), task("T2"))
        box.run("--in-place", "--verify", NOT_BOTH, expect=1)
        assert box.statuses() == {"T1": "Completed", "T2": "Failed"}


class TestReview:
    def review(self, box, answer, *arguments, expect=0):
        command = f'cat > "$SIDE/asked"; echo vandal >> t1.txt; {answer}'
        return box.run("--review-command", command, *arguments, expect=expect)

    def test_a_pass_is_recorded_and_the_reviewers_edits_do_not_land(self, box):
        box.plan(task("T1", validation="It greets."))
        self.review(box, "echo 'Nothing can fail here.'; echo '**VERDICT: pass**'")
        assert box.rows()["T1"]["validation"] == "reviewed"
        assert box.read("t1.txt") == "T1\n"
        for part in ("### T1: Do T1", "It greets.", "+T1"):
            assert part in (box.side / "asked").read_text()

    def test_a_fail_goes_into_the_retry(self, box):
        box.plan(task("T1", validation="It greets."))
        verdict = "$([ $PLANWAVE_ATTEMPT = 1 ] && echo fail || echo pass)"
        self.review(box, f"echo No greeting.; echo VERDICT: {verdict}")
        assert "No greeting." in box.prompt("T1", 2)

    @pytest.mark.parametrize("answer", ["true", 'cat "$SIDE/asked"', "echo VERDICT: pass; exit 1"])
    def test_an_unreadable_answer_is_no_pass(self, box, answer):
        box.plan(task("T1", validation="It greets."))
        self.review(box, answer, "--retries", "0", expect=1)
        assert not box.exists("t1.txt")

    def test_the_reviewer_is_told_of_a_deleted_test(self, box):
        box.write("tests/test_old.py", "def test_old():\n    assert True\n")
        box.plan(task("T1", "tests/", validation="It is tidy."))
        box.script("T1", "rm tests/test_old.py; report")
        self.review(box, "echo VERDICT: pass")
        assert "It deletes the test file tests/test_old.py." in (box.side / "asked").read_text()

    def test_commands_need_no_review(self, box):
        box.plan(task("T1", validation="`true`"))
        self.review(box, "echo VERDICT: fail")
        assert box.rows()["T1"]["validation"] == "verified"
