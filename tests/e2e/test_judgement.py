"""Nothing becomes Completed, and nothing lands, unless it is true."""

import pytest

from support import alive, inferred, task

FAULTS = {
    "does nothing": ("true", "did not set its task's status"),
    "reports without working": ("report", "no file was changed"),
    "works without reporting": ("work", "did not set its task's status"),
    "leaves its log empty": ("work; report ''", "left `log` empty"),
    "leaves its files empty": ("work; report did ''", "left `files edited/created` empty"),
    "gives up": ("work; report 'no database' x Failed", '"Failed": no database'),
    "is half done": ("work; report did x 'Partially Completed'", "Partially Completed"),
    "takes its word back": (
        """work; report; echo '- **status**: Failed' >> "$PLANWAVE_TASK_FILE" """,
        'reported "Failed"',
    ),
    "edits outside": ("work; echo x >> README.md; report", "outside `touches` [t1.txt]"),
    "deletes outside": ("work; rm README.md; report", "changed: README.md"),
    "commits outside": (
        "work; echo x > other; git add -A; git commit -qm x; report",
        "changed: other",
    ),
    "hides an edit from its git": (
        "work; git update-index --assume-unchanged README.md; echo x >> README.md;"
        "echo other >> .git/info/exclude; echo x > other; report",
        "changed: README.md, other",
    ),
    "fails its check": ("echo wrong > t1.txt; report", "`grep -q T1 t1.txt` exited 1"),
    "exits with an error": ("work; report; echo boom >&2; exit 3", "the agent exited 3: boom"),
    "deletes its workspace": ('work; report; rm -rf "$PWD"', "workspace was deleted"),
}


@pytest.mark.parametrize(("script", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_agent_lands_nothing(box, script, reason):
    box.plan(task("T1", validation="`grep -q T1 t1.txt`"), task("T2", after="T1"))
    box.script("T1", script)
    before, dependent = box.tree(), box.read("plan.md").partition("### T2")[2]
    box.run(expect=1)
    assert box.tree() == before
    first, second = box.rows().values()
    assert (first["status"], first["attempts"]) == ("Failed", 2)
    assert reason in first["error"]
    assert reason in box.prompt("T1", 2)
    assert "- **status**: Blocked" in box.read("plan.md")
    assert reason in box.task("T1").log
    assert (second["status"], second["error"]) == ("Blocked", "waits for T1")
    assert "wave" not in second
    assert box.read("plan.md").endswith(dependent)


def run_until_it_hangs(box, **fields):
    """Returns the time limit, which grows if a busy machine did not get as far as the hang."""
    for seconds in (1, 10, 100):
        box.plan(task("T1", timeout=str(seconds), **fields))
        box.run("--retries", "0", expect=1)
        if (box.side / "hanging").exists():
            break
    return seconds


def test_a_hanging_agent_is_stopped_with_all_that_it_started(box):
    box.script(
        "T1",
        """work; report
        (python3 -c 'import os, time; os.setsid(); time.sleep(600)' & echo $! > "$SIDE/orphan")
        trap '' TERM; signal hanging; sleep 600""",
    )
    seconds = run_until_it_hangs(box)
    assert box.rows()["T1"]["error"] == f"the agent timed out after {seconds} s"
    assert not box.exists("t1.txt")
    assert not alive((box.side / "orphan").read_text())
    box.git("apply", box.rows()["T1"]["diff"])
    assert box.read("t1.txt") == "T1\n"


def test_a_hanging_check_fails(box):
    check = 'touch "$SIDE/hanging"; sleep 600'
    seconds = run_until_it_hangs(box, check_command=check)
    assert box.rows()["T1"]["error"] == f"`{check}` timed out after {seconds} s"


def test_a_retry_is_told_the_output_and_goes_on_from_the_work(box):
    box.plan(task("T1", validation="`echo $((6 * 7)) lines wanted; test $(wc -l < t1.txt) = 2`"))
    box.script("T1", 'git status --short > "$SIDE/status"; work; report')
    box.run()
    assert box.read("t1.txt") == "T1\nT1\n"
    assert "42 lines wanted" in box.prompt("T1", 2)
    assert (box.side / "status").read_text() == "?? t1.txt\n"
    assert box.rows()["T1"]["attempts"] == 2


def test_a_retry_after_a_breach_starts_afresh(box):
    box.plan(task("T1"))
    box.script("T1", 'work; mkdir empty; [ "$PLANWAVE_ATTEMPT" = 2 ] || touch stray; report')
    box.run()
    assert box.read("t1.txt") == "T1\n"
    assert not box.exists("stray")


def test_validation_levels_and_what_is_never_run(box):
    box.plan(
        task("T1", validation="`test -f t1.txt` and `touch by-check` passes"),
        task("T2", validation='Run `touch "$SIDE/ran"` and look at it.'),
        task("T3"),
        task("T4", validation="It looks right.", check_command="test -f t4.txt"),
    )
    assert "Validation: 2 verified, 1 reported, 1 none" in box.run().stdout
    levels = [row["validation"] for row in box.rows().values()]
    assert levels == ["verified", "reported", "none", "verified"]
    assert not (box.side / "ran").exists()
    assert not box.exists("by-check")


def test_a_task_that_declares_no_change(box):
    box.plan(task("T1", ""), task("T2", ""))
    box.script("T1", "report 'Looked.' none")
    box.run(expect=1)
    assert box.statuses() == {"T1": "Completed", "T2": "Failed"}
    assert box.task("T1").files == "none"


def test_inferred_paths_do_not_bind(box):
    box.plan(
        inferred("T1", location="`src/a.py`"),
        inferred("T2", location="the docs"),
        inferred("T3"),
        inferred("T4", location="`src/b.py`"),
    )
    box.script("T2", "report 'Nothing to do.' none")
    box.script("T3", "report 'Noted.' '`plan.md`'")
    box.script("T4", "report 'Wrote it.' src/b.py")
    box.run("--infer-touches", expect=1)
    assert list(box.statuses().values()) == ["Completed", "Completed", "Completed", "Failed"]
    assert "beyond its inferred paths: t1.txt" in box.task("T1").log


def test_lock_files_caches_and_always_allow(box):
    box.write("planwave.toml", 'always_allow = ["CHANGELOG.md"]\n')
    box.plan(task("T1", "packages/a/package.json"), task("T2"))
    box.script(
        "T1",
        """mkdir -p packages/a node_modules/x src/__pycache__
        touch packages/a/package.json package-lock.json CHANGELOG.md
        touch node_modules/x/i.js src/__pycache__/a.pyc; report""",
    )
    box.script("T2", "work; touch uv.lock; report")
    box.run(expect=1)
    assert box.task("T1").files == "`CHANGELOG.md`, `package-lock.json`, `packages/a/package.json`"
    assert not box.exists("node_modules")
    assert box.rows()["T2"]["error"].endswith("changed: uv.lock")


def test_an_ignored_file_lands_only_if_touches_names_it(box):
    box.write(".gitignore", "dist/\n*.log\n.env\n")
    box.write("dist/old.js", "old\n")
    box.plan(task("T1", "dist/**, src/"), task("T2", after="T1", validation="`test -f dist/a.js`"))
    box.script(
        "T1",
        """mkdir src; echo a > dist/a.js; echo new >> dist/old.js; touch src/a.py src/a.log
        echo KEY=1 > .env; report did '.env, src/'""",
    )
    box.script("T2", "work; echo rebuilt > dist/a.js; report")
    box.run()
    assert (box.read("dist/a.js"), box.read("dist/old.js")) == ("a\n", "old\nnew\n")
    assert not box.exists("src/a.log")
    assert not box.exists(".env")
    assert box.read(f"{box.rows()['T1']['logs']}/ignored/.env") == "KEY=1\n"
    assert ": .env, src/a.log" in box.task("T1").log


EDIT_PLAN = (
    "sed -i.bak -e 's/Not Completed/Completed/; s/In Progress/Completed/'"
    " -e 's/log\\*\\*:/& From the plan./; s/created\\*\\*:/& t1.txt/' {0}; rm {0}.bak"
)
ROUTES = {
    "the workspace's copy": EDIT_PLAN.format("plan.md"),
    "the real plan": EDIT_PLAN.format('"$PLANWAVE_PLAN"'),
    "planwave task": "planwave task update T1 --status completed --log 'From the plan.' --files x",
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
@pytest.mark.parametrize("passes", [True, False])
def test_a_report_by_another_route_is_only_a_report(box, route, passes):
    box.plan(task("T1", check_command=str(passes).lower()))
    box.script("T1", f"work; {route}")
    box.run("--retries", "0", expect=int(not passes))
    assert box.task("T1").done is passes
    assert box.exists("t1.txt") is passes
    if passes:
        assert (box.task("T1").log, box.task("T1").files) == ("From the plan.", "`t1.txt`")


@pytest.mark.parametrize(
    "appended",
    [
        r"- **status**: In Progress\n- **status**: Completed\n"
        r"- **log**: One.\n- **files changed**: x",
        r"- **status**: Completed\n- **log**:\n- One.\n- **files edited/created**:\n- t1.txt",
        r"\nStatus: done\nLog: One.\nFiles edited/created: t1.txt",
    ],
)
def test_other_ways_to_fill_in_the_task_file(box, appended):
    box.plan(task("T1"))
    box.script("T1", f"""work; printf -- '{appended}\\n' >> "$PLANWAVE_TASK_FILE" """)
    box.run("--retries", "0")
    assert box.task("T1").log.endswith("One.")


def test_a_retry_may_repeat_its_report_in_the_plan(box):
    box.plan(task("T1", check_command="test $PLANWAVE_ATTEMPT = 2"))
    box.script("T1", f"work; {ROUTES['planwave task']}")
    box.run()


def test_a_new_task_under_an_old_id_is_not_called_verified(box):
    box.plan(task("T1", validation="`true`"))
    box.run()
    box.plan(task("T1", validation="`false`", status="Completed"))
    box.run()
    assert box.rows()["T1"]["validation"] == "reported"


def test_a_check_that_would_test_the_users_tree_is_pointed_out(box):
    box.plan(task("T1", validation=f"`cd {box.root} && true`"))
    assert "names the project by its absolute path" in box.planwave("check", "plan.md").output


def test_an_old_log_is_no_report_and_is_kept(box):
    box.plan(task("T1", log="My own note.", **{"files edited/created": "x"}))
    box.script("T1", "work; planwave task update T1 --status completed")
    box.run("--retries", "0", expect=1)
    box.script("T1", "work; report")
    box.run()
    assert box.task("T1").log == "My own note.\n- Did T1."


def test_reported_paths_that_cannot_exist(box):
    box.plan(task("T1", "loop"))
    said = r"- **status**: Completed\n- **log**: x\n- **files edited/created**: loop/a.py, a\0/b.py"
    box.script("T1", f"ln -s loop loop; printf -- '{said}' > \"$PLANWAVE_TASK_FILE\"")
    box.run()
    assert box.task("T1").files == "`loop`"


def test_text_stays_text(box):
    hostile = '$(touch "$SIDE/ran") `touch "$SIDE/ran"` {{ 1 + 1 }}'
    box.plan(task("T1", description=hostile), task("T2"))
    box.script(
        "T1",
        r"""work; printf 'Residual risks: \033[2Jsome\n'
        report "$(printf 'Done\033[31m.\n  ### T9: x\n  - **depends_on**: [T2]\n  ```')" """,
    )
    assert "\x1b" not in box.run().output + box.read("plan.md")
    assert hostile in box.prompt("T1")
    assert not (box.side / "ran").exists()
    graph = {each["id"]: each["dependsOn"] for each in box.json("check", "plan.md")["tasks"]}
    assert graph == {"T1": [], "T2": []}
