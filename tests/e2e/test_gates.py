"""--verify, --review and --commit."""

import shutil

import pytest

from support import plan_of, task, wait_until

NOT_BOTH = "if [ -f t1.txt -a -f t2.txt ]; then echo they clash; exit 1; fi"


class TestVerify:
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
            box.write(f"{name}.md", plan_of(*(task(f"{name}{n}") for n in range(4))))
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

    def test_commands_need_no_review(self, box):
        box.plan(task("T1", validation="`true`"))
        self.review(box, "echo VERDICT: fail")
        assert box.rows()["T1"]["validation"] == "verified"


class TestCommit:
    def hook(self, box, text):
        box.write(".git/hooks/pre-commit", f"#!/bin/sh\n{text}\n").chmod(0o755)

    def test_one_commit_for_each_task_and_nothing_unrelated(self, box):
        box.plan(task("T1", "t1.txt, README.md"), task("T2", "t1.txt", after="T1"))
        box.script("T1", "work; rm README.md; report")
        box.script("T2", "echo more >> t1.txt; report")
        box.sh("echo mine > staged; git add staged")
        self.hook(box, 'git diff --cached --name-only >> "$SIDE/hooked"')
        box.run("--commit")
        log = box.git("log", "-2", "--format=%s", "--name-status")
        assert log == "T2: Do T2\n\nM\tt1.txt\nT1: Do T1\n\nD\tREADME.md\nA\tt1.txt\n"
        assert (
            box.git("status", "--short")
            == "A  staged\n?? plan.md\n?? plan_execution_summary.json\n"
        )
        assert (box.side / "hooked").read_text().split() == ["README.md", "t1.txt", "t1.txt"]
        box.sh("rm -rf .planwave; git fsck --full")

    def test_a_file_with_the_users_edits_is_left_uncommitted(self, box):
        box.write("README.md", "hello\nmine\n")
        box.plan(task("T1", "t1.txt, README.md"))
        box.script("T1", "work; echo agent >> README.md; report")
        assert (
            "left uncommitted, as they hold other edits too: README.md"
            in box.run("--commit").stdout
        )
        assert box.git("show", "--format=", "--name-only") == "t1.txt\n"
        assert box.read("README.md") == "hello\nmine\nagent\n"

    def test_a_failing_hook_loses_nothing(self, box):
        box.plan(task("T1"))
        self.hook(box, "echo not today; exit 1")
        before = box.git("log"), box.git("ls-files", "--stage")
        box.run("--commit")
        assert (box.git("log"), box.git("ls-files", "--stage")) == before
        assert box.read("t1.txt") == "T1\n"
        assert "not committed, as the commit exited 1: not today" in box.task("T1").log

    def test_what_a_hook_adds_is_named_and_leaves_no_staged_revert(self, box):
        box.plan(task("T1"))
        self.hook(box, "echo more >> README.md; git add README.md")
        assert "a hook also committed README.md" in box.run("--commit").stdout
        assert box.git("status", "--short", "--untracked-files=no") == ""

    @pytest.mark.parametrize(("added", "last"), [("mine", "T1: Do T1"), ("mine t1.txt", "mine")])
    def test_a_commit_that_the_user_makes_at_the_same_moment_stands(self, box, added, last):
        box.plan(task("T1"))
        mine = f"unset GIT_INDEX_FILE; touch mine; git add {added}; git commit -qm mine"
        wrapper = box.side / "bin/git"
        wrapper.write_text(
            f'#!/bin/sh\n[ "$1" != commit -o -f mine ] || ({mine})\n'
            f'exec "{shutil.which("git")}" "$@"\n'
        )
        wrapper.chmod(0o755)
        box.run("--commit")
        assert box.git("log", "-1", "--format=%s") == f"{last}\n"
        assert box.git("ls-tree", "--name-only", "HEAD") == "README.md\nmine\nt1.txt\n"
        assert box.git("status", "--short", "mine", "t1.txt") == ""

    def test_a_hooks_own_commit_stands(self, box):
        box.plan(task("T1"))
        again = "grep -q tidy t1.txt || { echo tidy >> t1.txt; git commit -qam tidy; }"
        box.write(".git/hooks/post-commit", f"#!/bin/sh\n{again}\n").chmod(0o755)
        box.run("--commit")
        assert box.git("log", "--format=%s") == "tidy\nT1: Do T1\nwork\n"

    def test_an_index_that_is_locked_for_a_moment(self, box):
        box.plan(task("T1"))
        self.hook(box, "touch .git/index.lock")
        run = box.start_run("--commit")
        wait_until(lambda: "T1" in box.git("log", "-1"))
        (box.root / ".git/index.lock").unlink()
        box.finish(run)
        assert box.git("status", "--short", "t1.txt") == ""

    def test_commit_command_is_handed_the_files(self, box):
        command = 'cat > "$SIDE/list"; git add -- "$@"; git commit -qm "$PLANWAVE_COMMIT_MESSAGE"'
        box.write("planwave.toml", f"commit_command = '{command}'\n")
        box.plan(task("T1", "."))
        box.script("T1", "touch 'a b' '$(c)'; report")
        box.run("--commit")
        assert (box.side / "list").read_text() == "$(c)\na b\n"
        assert box.git("show", "--format=%s", "--name-only") == "T1: Do T1\n\n$(c)\na b\n"

    def test_the_first_commit_of_a_project(self, bare_folder):
        bare_folder.plan(task("T1"))
        assert "needs a git repository" in bare_folder.run("--commit", expect=2).stderr
        bare_folder.git("init", "-q")
        bare_folder.run("--commit")
        assert bare_folder.git("ls-tree", "--name-only", "HEAD") == "t1.txt\n"


def test_a_slow_commit_hook_delays_no_retry(box):
    box.plan(task("T1"), task("T2"))
    waiting = 'for _ in $(seq 3000); do [ -e "$SIDE/retry" ] && exit; sleep 0.02; done; exit 1'
    hook = f'touch "$SIDE/hook"; {waiting}'
    box.write(".git/hooks/pre-commit", f"#!/bin/sh\n{hook}\n").chmod(0o755)
    box.script(
        "T2", 'await hook; [ "$PLANWAVE_ATTEMPT" = 2 ] || exit 0; signal retry; work; report'
    )
    box.run("--commit")
    assert box.git("log", "-2", "--format=%s") == "T2: Do T2\nT1: Do T1\n"
