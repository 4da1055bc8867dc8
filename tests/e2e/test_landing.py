import os

import pytest

from support import inferred, task

LINES = "".join(f"{n}\n" for n in range(1, 21))


def edit(line, text):
    return f"sed -i.bak '{line}s/.*/{text}/' shared; rm shared.bak"


def test_every_kind_of_change_lands_unstaged(box):
    for name in ("gone/deep/a", "old name", "tool", "was-file", "was-folder/a", "secret"):
        box.write(name, f"{name}\n")
    box.sh("ln -s README.md link; chmod 600 secret")
    box.plan(task("T1", "."))
    box.commit()
    change = r"""
        rm -r gone was-file was-folder; mv 'old name' 'née là.txt'; chmod +x tool
        mkdir was-file; echo a > was-file/a; echo b > was-folder; echo c >> secret
        printf '\0\377\r\n' > image.bin; ln -sfn tool link; ln -s nowhere dangling
        touch -- '-rf' '*' ':(top)x' $'line\nbreak' 'quote"d'
    """
    box.script("T1", f"{change}report")
    box.run()
    landed = box.tree()
    assert box.git("diff", "--cached") == ""
    assert not box.exists("gone")
    assert (box.root / "secret").stat().st_mode & 0o777 == 0o600
    box.sh(f"git reset -q --hard; git clean -fdq\n{change}")
    assert landed == box.tree()


def test_the_users_edit_of_the_same_file_is_merged(box):
    box.write("shared", LINES)
    box.plan(task("T1", "shared"))
    box.script("T1", f'{edit(1, "agent")}; cd "$PLANWAVE_ROOT"; {edit(20, "user")}; report')
    box.run()
    assert box.read("shared") == LINES.replace("1\n", "agent\n", 1).replace("20", "user")
    assert box.calls() == ["T1"]


@pytest.mark.parametrize("check", [None, "true"])
def test_a_conflict_writes_nothing_and_is_redone_without_using_the_retry(box, check):
    box.write("shared", LINES)
    box.plan(task("T1", "shared, t1.txt", check_command=check))
    box.script(
        "T1",
        f"""test ! -e "$PLANWAVE_ROOT/t1.txt"; work; {edit(1, "&+agent")}; report
        [ "$PLANWAVE_ATTEMPT" = 2 ] || {{ cd "$PLANWAVE_ROOT"; {edit(1, "user")}; }}""",
    )
    box.run("--retries", "0")
    assert box.read("shared").startswith("user+agent\n2\n")
    assert box.read("t1.txt") == "T1\n"
    assert "conflicts with newer changes to shared" in box.prompt("T1", 2)
    assert "+1+agent" in box.read(".planwave/runs/1/T1/1/change.diff")


def test_endless_conflicts_end_in_failure(box):
    box.plan(task("T1"))
    box.script("T1", 'work; report; echo user >> "$PLANWAVE_ROOT/t1.txt"')
    box.run(expect=1)
    assert box.read("t1.txt") == "user\n" * 3


def test_tasks_that_collided_are_kept_apart(box):
    names = ["T1", "T2", "T3", "T4"]
    box.write("shared", "")
    box.plan(*map(inferred, names))
    for name in names:
        together = "; ".join(f"await {other}" for other in names)
        box.script(name, f"signal {name}; {together}; echo {name} >> shared; report")
    box.run("--infer-touches", "--retries", "0")
    assert sorted(box.read("shared").split()) == names
    assert sorted(row["attempts"] for row in box.rows().values()) == [1, 2, 2, 2]


@pytest.mark.parametrize(
    "obstacle", ["echo mine > out", "mkdir -p out/a; echo mine > out/a/x", 'ln -s "$SIDE" out']
)
def test_nothing_of_the_users_is_overwritten_or_written_through(box, obstacle):
    box.plan(task("T1", "out"))
    box.script("T1", f'mkdir out; echo x > out/a; report; cd "$PLANWAVE_ROOT"; {obstacle}')
    assert "conflicts with newer changes" in box.run("--retries", "0", expect=1).stdout
    assert box.calls() == ["T1", "T1"]
    assert not (box.side / "a").exists()
    assert b"x\n" not in [value[0] for value in box.tree().values()]


def test_checks_see_what_has_landed_meanwhile_and_run_once(box):
    check = 'echo >> "$SIDE/checks"; test -f t1.txt -a -f t2.txt -a ! -f README.md'
    box.plan(task("T1", "t1.txt, README.md"), task("T2", check_command=check))
    box.script("T1", "await began; work; rm README.md; report")
    box.script("T2", 'signal began; wait_for test -f "$PLANWAVE_ROOT/t1.txt"; work; report')
    box.run()
    assert (box.side / "checks").read_text() == "\n"
    assert box.task("T2").files == "`t2.txt`"


def test_git_stays_the_users(box):
    box.sh(
        """git remote add origin "$SIDE"; git branch other
        echo stashed >> README.md; git stash -q
        echo staged > staged; git add staged; echo unstaged >> README.md; echo new > untracked"""
    )
    box.plan(task("T1"), task("T2", after="T1"))
    box.script(
        "T1",
        """test -z "$(git status --short; git stash list; git remote)"
        cat staged untracked README.md > "$SIDE/seen"; git log --format=%s > "$SIDE/history"
        git checkout -qb mine; git config user.name Agent; git tag v1
        work; git stash -qu; work; git add -A; git commit -qm mine; report""",
    )
    box.script(
        "T2",
        """test -z "$(git status --short; git stash list; git tag; git branch --list mine)"
        test "$(git config user.name)" = Test; test -f t1.txt; work; report""",
    )
    before = box.git_folder()
    box.env |= {"GIT_DIR": str(box.root / ".git"), "GIT_INDEX_FILE": str(box.root / ".git/index")}
    box.run("--retries", "0")
    assert box.git_folder() == before
    assert (box.side / "seen").read_text() == "staged\nnew\nhello\nunstaged\n"
    assert (box.side / "history").read_text().endswith("\nwork\n")
    assert box.read("t1.txt") == "T1\n"


def test_the_user_may_commit_during_a_run(box):
    box.plan(task("T1"), task("T2", after="T1"))
    box.script("T2", 'work; report; cd "$PLANWAVE_ROOT"; git add -A; git commit -qm mine')
    box.run()
    assert box.git("log", "-1", "--format=%s") == "mine\n"
    assert box.exists("t2.txt")


@pytest.mark.parametrize("check", [None, "test -f t1.txt"])
def test_nothing_lands_on_another_branch(box, check):
    box.plan(task("T1", check_command=check), task("T2", after="T1"))
    box.script("T1", 'work; report; git -C "$PLANWAVE_ROOT" switch -qc other')
    assert "began on main, and the project is now on other" in box.run(expect=1).stdout
    assert not box.exists("t1.txt")
    assert not box.task("T1").done
    box.git("switch", "-q", "main")
    box.run()
    assert box.calls() == ["T1", "T2"]
    assert box.read("t1.txt") == "T1\n"


@pytest.mark.parametrize("ending", ["work; report", "exit 1"])
@pytest.mark.parametrize("word", ["planwave task update T1 --status completed", "true"])
def test_what_the_plan_was_left_saying_after_a_switch_is_not_believed(box, word, ending):
    box.plan(task("T1", owner="backend"))
    box.script("T1", f'git -C "$PLANWAVE_ROOT" switch -qc other; {word}; {ending}')
    box.run(expect=1)
    box.git("switch", "-q", "main")
    box.script("T1", "work; report")
    box.run()
    assert box.read("t1.txt") == "T1\n"
    calls = box.calls()
    box.run()
    assert box.calls() == calls


@pytest.mark.parametrize("tracked", [False, True])
def test_after_a_switch_the_summary_is_written_unless_git_tracks_it(box, tracked):
    box.write("plan_execution_summary.json", "{}")
    if tracked:
        box.commit()
    box.plan(task("T1"))
    box.script("T1", 'work; report; git -C "$PLANWAVE_ROOT" switch -qc other')
    printed = box.json("run", "plan.md", *box.agent, expect=1)
    assert box.summary() == ({} if tracked else printed)


def test_a_failed_task_may_be_completed_by_hand(box):
    box.plan(task("T1"))
    box.script("T1", "exit 1")
    box.run(expect=1)
    box.planwave("task", "update", "T1", "--status", "completed", "--plan", "plan.md")
    box.run()
    assert box.calls() == ["T1", "T1"]


def test_a_run_goes_on_when_the_user_switches_back(box):
    box.plan(task("T1"), task("T2"))
    box.script("T1", 'await began; work; report; git -C "$PLANWAVE_ROOT" switch -qc other')
    box.script("T2", "signal began; await back; work; report")
    run = box.start_run()
    next(line for line in run.stdout if "T1: its work is kept" in line)
    box.git("switch", "-q", "main")
    box.signal("back")
    box.finish(run)
    assert sorted(box.calls()) == ["T1", "T2"]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="needs any bytes as a file name")
def test_a_name_that_is_not_utf8(box):
    box.plan(task("T1", "."))
    box.script("T1", r"touch $'caf\xe9'; report")
    box.run()
    assert box.exists(os.fsdecode(b"caf\xe9"))


def test_kept_work_that_has_left_the_tree_meanwhile_is_done_again_in_place(box):
    box.plan(task("T1"), task("T2"))
    box.script("T1", 'work; report; [ "$PLANWAVE_ATTEMPT" = 2 ] || git switch -qc other')
    box.script("T2", "await back; work; report")
    run = box.start_run("--in-place")
    next(line for line in run.stdout if " left " in line)
    box.sh("rm t1.txt; git switch -q main")
    next(line for line in run.stdout if " done " in line)
    box.signal("back")
    box.finish(run)
    assert (box.read("t1.txt"), box.calls().count("T1")) == ("T1\n", 2)
