"""The landing queue: batches, tests that come first, and --speculate."""

import pytest

from support import task, wait_until
from support.queueing import HOLD, await_waiting

TREE = 'echo $(ls *.txt tests/* 2> /dev/null) >> "$SIDE/gated"'
TESTS = f'{TREE}; for each in tests/*; do [ ! -e "$each" ] || sh "$each" || exit; done'
LANDINGS = pytest.mark.parametrize("how", [(), ("--commit",), ("--branch", "work")], ids=str)


def gated(box):
    return (box.side / "gated").read_text().splitlines()


def start_behind_the_first_gate(box, gate, count, *options):
    box.commit()
    run = box.start_run("--verify", f"{HOLD}; {gate}", "-j", "2", *options)
    await_waiting(box, count)
    return run


def landed(box, how, path):
    return box.git("show", f"work:{path}") if "--branch" in how else box.read(path)


def subjects(box, how):
    log = box.git("log", "--reverse", "--format=%s", *how[1:])
    return [line.split(":")[0] for line in log.splitlines() if ": " in line]


@LANDINGS
def test_all_that_waits_is_one_batch_and_each_check_runs_once_on_the_work_ahead(box, how):
    check = 'ls t?.txt | wc -l >> "$SIDE/checked"'
    box.write("planwave.toml", "always_allow = ['LOG']\n")
    box.write("LOG", "start\n")
    box.plan(*(task(f"T{n}", check_command=check) for n in range(1, 7)))
    for n in range(1, 7):
        box.script(f"T{n}", "echo $id >> LOG; work; report")
    run = start_behind_the_first_gate(box, TREE, 6, *how)
    wait_until(lambda: "6" in (box.side / "checked").read_text(), "the last check")
    await_waiting(box, 6)
    box.signal("go")
    box.finish(run)
    assert gated(box) == ["", " ".join(f"t{n}.txt" for n in range(1, 7))]
    assert sorted((box.side / "checked").read_text().split()) == [*"123456"]
    order = landed(box, how, "LOG").split()[1:]
    assert sorted(order) == [f"T{n}" for n in range(1, 7)]
    assert subjects(box, how) == (order if how else [])
    assert {row["evidence"] for row in box.rows().values()} == {"checked"}


def test_only_the_guilty_task_of_a_batch_is_retried_and_none_of_it_lands(box):
    box.write("planwave.toml", "always_allow = ['LOG']\n")
    box.write("LOG", "start\n")
    box.plan(
        *(task(f"T{n}", check_command="! grep T2 LOG" if n == 3 else "true") for n in range(1, 6))
    )
    for n in range(1, 6):
        box.script(f"T{n}", "echo $id >> LOG; work; report")
    run = start_behind_the_first_gate(box, "test ! -e t2.txt", 5)
    box.signal("go")
    box.finish(run, 1)
    assert sorted(box.calls()) == ["T1", "T2", "T2", "T3", "T4", "T5"]
    assert sorted(box.read("LOG").split()) == ["T1", "T3", "T4", "T5", "start"]


def test_a_gate_that_formats_takes_the_tasks_one_by_one(box):
    box.plan(task("T1"), task("T2"), task("T3"))
    run = start_behind_the_first_gate(box, "sed -i s/T/tidy/ t?.txt; true", 3)
    box.signal("go")
    box.finish(run)
    assert [box.read(f"t{n}.txt") for n in (1, 2, 3)] == ["tidy1\n", "tidy2\n", "tidy3\n"]


def test_a_kill_with_a_full_queue_pays_for_nothing_twice(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3"))
    box.script("T2", "cat t1.txt > t2.txt; report")
    run = start_behind_the_first_gate(box, "true", 3, "--speculate")
    run.kill()
    box.finish(run, None)
    box.run("--verify", "true")
    assert (sorted(box.calls()), box.read("t2.txt")) == (["T1", "T2", "T3"], "T1\n")


class TestTestsFirst:
    def plan(self, box, *more):
        box.plan(task("T1", "tests/"), task("T2", after="T1"), *more)
        box.script("T1", "mkdir -p tests; echo 'test -e t2.txt -a -e t3.txt' > tests/a.sh; report")
        box.commit()

    @LANDINGS
    @pytest.mark.parametrize("third", ["T1", "T2"])
    def test_they_land_with_the_tasks_that_make_them_pass(self, box, how, third):
        self.plan(box, task("T3", after=third), task("T4"))
        box.script("T2", "test -e tests/a.sh; work; report 'Wrote two.'")
        box.script("T4", "test ! -e tests; work; report")
        box.run("--verify", TESTS, "--retries", "0", *how)
        assert sorted(box.calls()) == ["T1", "T2", "T3", "T4"]
        assert "Did T1." in box.prompt("T2")
        order = [each for each in subjects(box, how) if each != "T4"]
        assert not how or (order[0], len(order)) == ("T1", 3)

    def test_they_fail_when_no_dependent_is_left(self, box):
        self.plan(box)
        shown = box.run("--verify", TESTS, "--retries", "0", expect=1).stdout
        assert box.statuses() == {"T1": "Failed", "T2": "Failed"} and not box.exists("tests")
        assert "no task that depends on it is left to mend that" in shown

    def test_they_are_kept_while_a_dependent_asks(self, box):
        self.plan(box, task("T3", after="T2"))
        box.script("T3", "[ -e $SIDE/told ] && { work; report; } || report 'Which?' none Blocked")
        box.run("--verify", TESTS, expect=1)
        assert not box.exists("tests") and "Failed" not in (box.statuses()[e] for e in ("T1", "T2"))
        box.signal("told")
        box.planwave("answer", "plan.md", "T3", "This.")
        box.run("--verify", TESTS)
        assert box.calls() == ["T1", "T2", "T3", "T3"]

    def test_a_change_to_other_files_too_is_blamed_at_once(self, box):
        box.plan(task("T1", "tests/, t1.txt"), task("T2", after="T1"))
        box.script("T1", "mkdir tests; echo false > tests/a.sh; work; report")
        box.run("--verify", TESTS, "--retries", "0", expect=1)
        assert box.calls() == ["T1"]


class TestSpeculate:
    @LANDINGS
    def test_a_chain_on_one_file_works_ahead_of_the_gate_and_lands_in_order(self, box, how):
        box.plan(*(task(f"T{n}", "all.txt", f"T{n - 1}" * (n > 1)) for n in (1, 2, 3)))
        for n in (1, 2, 3):
            box.script(f"T{n}", "echo $id >> all.txt; report")
        hook = box.write(
            ".git/hooks/pre-commit", "#!/bin/sh\ngrep -q T1 all.txt || [ ! -e all.txt ]"
        )
        hook.chmod(0o755)
        run = start_behind_the_first_gate(box, "true", 3, "--speculate", *how)
        assert not box.exists("all.txt")
        box.signal("go")
        box.finish(run)
        assert landed(box, how, "all.txt") == "T1\nT2\nT3\n"
        assert subjects(box, how) == ["T1", "T2", "T3"] * bool(how)
        box.planwave("undo", "plan.md", "T3")
        assert landed(box, how, "all.txt") == "T1\nT2\n"

    def test_a_dependent_of_failed_work_is_stopped_and_goes_on_from_what_it_had(self, box):
        box.plan(task("T1"), task("T2", after="T1"))
        box.script("T1", "echo $PLANWAVE_ATTEMPT > t1.txt; report")
        box.script(
            "T2",
            """cat t1.txt >> t2.txt; [ $PLANWAVE_ATTEMPT != 1 ] || { signal go; sleep 600; }
            [ $PLANWAVE_ATTEMPT != 2 ] || echo bad >> t2.txt; report""",
        )
        gate = (
            f'[ ! -e t1.txt ] || {{ {HOLD}; grep -q 2 t1.txt && [ "$(tail -1 t2.txt)" != bad ]; }}'
        )
        box.run("--verify", gate, "--speculate", "--retries", "1")
        assert box.calls() == ["T1", "T2", "T1", "T2", "T2"]
        assert box.read("t2.txt").startswith("1\n2\n")
        assert "it built on work of T1 that was thrown out" in box.prompt("T2", 2)


@pytest.mark.parametrize(
    ("second", "installs"),
    [("work", 1), ("echo { } > package.json", 2), ("work; echo patched > node_modules/a", 2)],
)
def test_a_package_manager_runs_again_only_if_its_input_or_output_changed(box, second, installs):
    npm = box.side / "bin/npm"
    npm.write_text('#!/bin/sh\necho >> "$SIDE/installs"; mkdir -p node_modules; : > node_modules/a')
    npm.chmod(0o755)
    box.write("package.json", "{}")
    check = "test -e node_modules/a -a ! -s node_modules/a"
    box.plan(*(task(f"T{n}", ".", f"T{n - 1}" * (n > 1), check_command=check) for n in (1, 2, 3)))
    box.script("T2", f"{second}; report")
    box.run("--setup", "npm ci")
    assert (box.side / "installs").read_text() == "\n" * installs
