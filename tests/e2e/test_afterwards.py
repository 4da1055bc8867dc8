"""`diff PLAN`, `redo` and `review`, and what opens the summary."""

import pytest

from support import task

LINES = "".join(f"{number}\n" for number in range(1, 31))


@pytest.fixture
def done(box):
    box.write("shared", LINES)
    box.plan(task("T1", "t1.txt, shared"), task("T2", "t2.bin, shared", "T1"))
    box.commit()
    box.script("T1", "work; sed -i 's/^2$/T1/' shared; report")
    box.script("T2", "printf '\\0\\1' > t2.bin; sed -i 's/^15$/T2/' shared; report")
    box.run("T1")
    box.sh("sed -i 's/^28$/mine/' shared")
    box.run()
    return box


def on_a_clean_checkout(box, *words):
    """The files that the patch gives."""
    (box.side / "patch").write_text(box.planwave("diff", "plan.md", *words).stdout)
    box.sh('rm -rf "$SIDE/c"; git clone -q . "$SIDE/c"; git -C "$SIDE/c" apply "$SIDE/patch"')
    return {p.name: p.read_text() for p in (box.side / "c").glob("[st]*")}


def redo(box, *words, **options):
    return box.planwave("redo", "plan.md", *words, *box.agent, **options)


def test_the_plans_diff_is_its_tasks_and_nobody_elses(done):
    both = LINES.replace("\n2\n", "\nT1\n").replace("15\n", "T2\n")
    assert on_a_clean_checkout(done) == {"shared": both, "t1.txt": "T1\n", "t2.bin": "\0\1"}
    done.planwave("undo", "plan.md", "T2")
    assert on_a_clean_checkout(done) == {"shared": both.replace("T2", "15"), "t1.txt": "T1\n"}
    done.planwave("clean", "--all")
    shown = done.planwave("diff", "plan.md")
    assert not shown.stdout and "left out: T1" in shown.stderr


def test_redo_adds_to_a_tasks_change_and_can_be_taken_back(done):
    done.script("T1", "work; report Again.")
    shown = redo(done, "T1", "-m", "Say it\ntwice.").stdout
    assert "not done again: T2" in shown and done.calls() == ["T1", "T2", "T1"]
    assert "Say it\ntwice." in done.prompt("T1") and done.task("T1").done
    assert "shared" in done.task("T1").files
    one = {"shared": LINES.replace("\n2\n", "\nT1\n"), "t1.txt": "T1\nT1\n"}
    assert on_a_clean_checkout(done, "T1") == one
    done.planwave("undo", "plan.md", "--last-run")
    assert done.read("t1.txt") == "T1\n" and done.task("T1").done and done.task("T2").done
    done.planwave("accept", "plan.md", "T1")
    done.planwave("undo", "plan.md", "T1", "--with-dependents")
    assert done.tree().keys() == {"README.md", "shared"}


def test_a_redo_that_cannot_start_changes_nothing(done):
    before = done.tree(records=True)
    assert "none is set" in done.planwave("redo", "plan.md", "T1", "-m", "x", expect=2).stderr
    assert "empty" in redo(done, "T1", "-m", " ", expect=2).stderr
    redo(done, "T9", "-m", "x", expect=2)
    assert done.tree(records=True) == before


def review(box, answer, **options):
    (box.side / "answer").write_text(answer)
    command = 'cat > "$SIDE/asked"; echo x > t1.txt; cat "$SIDE/answer"'
    return box.planwave("review", "plan.md", "--agent-command", command, **options)


def findings(box):
    needs = box.json("status", "plan.md")["needs_you"]
    return [(each["task"], each["message"]) for each in needs if each["kind"] == "review"]


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("All is well.\nVERDICT: pass", []),
        ("FINDING: none\nVERDICT: pass", []),
        (
            "- **FINDING: T2:** It leaks\n  a file.\n\nFINDING: No docs.\nVERDICT: fail",
            [("T2", "It leaks a file."), (None, "No docs.")],
        ),
        ("FINDING: t1: `x` is odd.\nVERDICT: pass", [("T1", "`x` is odd.")]),
        ("- T1: Slow.\n- No docs.\nVERDICT: fail", [("T1", "Slow."), (None, "No docs.")]),
        ("I am not sure.", [(None, "I am not sure.")]),
    ],
)
def test_a_reviews_findings_need_the_user(done, answer, found):
    review(done, answer, expect=int(bool(found)))
    asked = (done.side / "asked").read_text()
    assert "+T1" in asked and "+T2" in asked and "Do T2" in asked and "+mine" not in asked
    assert findings(done) == found and done.read("t1.txt") == "T1\n"


def test_findings_last_until_they_are_settled(done):
    review(done, "FINDING: T1: It's $(slow).\n\nFINDING: No docs.\nVERDICT: fail", expect=1)
    done.planwave("review", "plan.md", "--agent-command", "exit 1", expect=2)
    assert "Needs you: T1: It's $(slow)." in done.run().stdout
    first, second = (each["command"] for each in done.json("status", "plan.md")["needs_you"])
    done.script("T1", "work; report Faster.")
    done.sh(f"{first} --agent-command '{done.agent[1]}'")
    assert "It's $(slow)." in done.prompt("T1") and findings(done) == [(None, "No docs.")]
    done.sh(second)
    assert not findings(done)


def test_the_summary_opens_with_what_any_run_left_and_then_the_remarks(box):
    box.plan(task("T1"), task("T2"))
    box.script("T1", "exit 1")
    box.script(
        "T2", "work; report; echo 'Follow-ups: add docs.'; echo; echo 'Residual risks: slow.'"
    )
    box.run("T1", expect=1)
    for shown in (box.run("T2").stdout, box.planwave("status", "plan.md").stdout):
        order = [shown.rindex(each) for each in ("Needs you: T1", "slow.", "add docs.", "Do T2")]
        assert order == sorted(order)


def test_an_older_plan_with_the_same_ids_is_no_part_of_this_one(done):
    done.plan(task("T1", "new.txt").replace("Do T1", "Something new"))
    done.script("T1", "echo x > new.txt; report New.")
    done.run()
    assert on_a_clean_checkout(done) == {"shared": LINES}
    done.planwave("undo", "plan.md", "T1")
    assert done.exists("t1.txt") and not done.exists("new.txt")


@pytest.mark.parametrize("again", ["work; report", "work; exit 1"], ids=["undone", "failed"])
def test_accept_brings_back_what_was_undone_last(done, again):
    review(done, "FINDING: T2: Slow.\nVERDICT: fail", expect=1)
    done.planwave("undo", "plan.md", "T2")
    done.planwave("accept", "plan.md", "T2")
    assert findings(done) == [("T2", "Slow.")]
    before = done.tree()
    done.script("T2", again.replace("work", "echo again >> shared"))
    if redo(done, "T2", "-m", "Again.", expect=None).returncode == 0:
        done.planwave("undo", "plan.md", "--last-run")
    done.planwave("undo", "plan.md", "T2")
    done.planwave("accept", "plan.md", "T2")
    assert done.tree() == before


def test_after_a_run_on_a_branch(box):
    box.plan(task("T1"))
    box.run("--branch", "feat")
    box.git("switch", "-q", "feat")
    redo(box, "T1", "-m", "Again.", expect=2)
    assert box.task("T1").done and "nothing to commit" in box.planwave("commit", "plan.md").stdout
    review(box, "VERDICT: pass")
    box.sh("git switch -q main; git merge -q feat; git branch -qd feat")
    box.planwave("undo", "plan.md", "T1")
    assert not box.exists("t1.txt") and "feat" not in box.git("branch")
