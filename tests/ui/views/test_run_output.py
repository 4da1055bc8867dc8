import json
import os
import pty
import re
import shlex
from contextlib import suppress

import click
import pytest

from planwave.ui.group import planwave

from support import task
from support.scenes import HOLD, HOSTILE, says, titled, tool_call


def on_terminal(box, *arguments, **variables):
    box.env |= {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", **variables}
    ours, theirs = pty.openpty()
    process = box.start(*arguments, stdout=theirs)
    os.close(theirs)
    written = b""
    with suppress(OSError):  # Linux reports the end as an error
        while data := os.read(ours, 65536):
            written += data
    os.close(ours)
    box.finish(process)
    return written.decode()


def test_a_failure_shows_its_output_and_a_command_that_works(box):
    box.write("my plan.md", task("T1", validation="`seq 100; false`"))
    text = box.run("--retries", "0", plan="my plan.md", expect=1).stdout
    assert "| 100\n" in text
    assert "| 50\n" not in text
    assert "\n50\n" in box.read(re.search(r"full output: (.*)", text)[1])
    command = shlex.split(re.search(r"next: planwave (.*)", text)[1])
    assert "\n50\n" in box.planwave(*command).stdout


def test_an_agents_failing_output_is_shown_as_a_transcript(box):
    box.plan(task("T1"))
    box.script("T1", says(tool_call("Bash", command="make")) + "exit 3")
    assert re.search(r"\| .*Bash: make\n", box.run("--retries", "0", expect=1).stdout)


def test_a_piped_run_is_plain_and_never_loads_rich(box):
    box.plan(titled("T1", HOSTILE))
    box.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = box.run()
    assert "\x1b" not in done.stdout
    imported = re.findall(r"(?m)\| +(\w+)$", done.stderr)
    assert "click" in imported
    assert "rich" not in imported


@pytest.mark.parametrize(
    ("variables", "redraws", "colours"),
    [
        ({}, True, True),
        ({"NO_COLOR": "1"}, True, False),
        ({"CI": "true"}, False, True),
        ({"TERM": "dumb"}, False, False),
    ],
)
def test_the_terminal_gets_what_it_asks_for(box, variables, redraws, colours):
    box.plan(titled("T1", HOSTILE))
    box.script("T1", f"echo {shlex.quote(HOSTILE)}; work; report")
    written = on_terminal(box, "run", "plan.md", *box.agent, **variables)
    assert ("start " not in written) == redraws
    assert bool(re.search(r"\x1b\[[\d;]*m", written)) == colours
    assert "1 of 1 task complete" in written
    written += on_terminal(box, "logs", "plan.md", "T1", "--raw")
    assert "\x1b]" not in written
    assert "\x1b[2J" not in written


@pytest.mark.parametrize("mode", [[], ["--in-place"]])
def test_events_are_versioned_lines_and_no_part_of_any_task(box, mode):
    box.plan(task("T1"))
    box.run("--events", "logs/events.jsonl", "--verify", "true", *mode)
    events = [json.loads(line) for line in box.read("logs/events.jsonl").splitlines()]
    kinds = [each["kind"] for each in events if each["kind"] not in ("phase", "note")]
    assert kinds == ["run_started", "attempt_started", "task_completed", "run_ended"]
    assert {each["version"] for each in events} == {1}
    assert events[-2]["details"]["files"] == ["t1.txt"]


def test_an_events_file_that_cannot_serve_stops_the_run_before_it_starts(box):
    plan = box.plan(task("T1")).read_text()
    assert "is the plan" in box.run("--events", "plan.md", expect=2).stderr
    assert "cannot be written" in box.run("--events", "README.md/x", expect=2).stderr
    assert (box.read("plan.md"), box.exists(".planwave")) == (plan, False)


def test_a_dry_run_for_workers_needs_no_agent_here(box):
    box.plan(task("T1"))
    workers = ("--temporal", "127.0.0.1:1", "--remote", box.root)  # a dry run calls neither
    assert "(each worker's own)" in box.planwave("run", "plan.md", "--dry-run", *workers).stdout


def test_a_dry_run_says_once_that_no_agent_is_set(box):
    box.plan(task("T1"), task("T2"))
    shown = box.planwave("run", "plan.md", "--dry-run")
    assert (shown.output.count("pass --agent NAME"), shown.stdout.count("agent  (none)")) == (1, 2)


def test_a_dry_run_shows_the_prompt_that_the_agent_then_gets(box):
    box.plan(task("T1"), task("T2", run_command="`touch t2.txt`"))
    shown = box.run("--dry-run", "--prompt", "T1").stdout
    assert "has a run_command" in box.run("--prompt", "T2", expect=2).stderr
    assert "commit git commit" in box.run("--dry-run", "--commit").stdout
    assert not box.exists(".planwave")
    box.run()
    assert shown.strip() == box.prompt("T1").strip()


@pytest.mark.parametrize("name", planwave.list_commands(click.Context(planwave)))
def test_every_command_has_an_example(name):
    command = planwave.get_command(click.Context(planwave), name)
    assert "Example" in command.help


def test_the_shell_can_complete_commands_and_options(box):
    box.env |= {"_PLANWAVE_COMPLETE": "bash_complete", "COMP_CWORD": "3"}
    box.env["COMP_WORDS"] = "planwave logs plan.md --fo"
    assert box.planwave().stdout == "plain,--follow\n"


def test_the_summary_counts_a_long_list_of_tasks_left_undone(box):
    box.plan(task("T1"), *(task(f"T{n}", after="T1") for n in range(2, 41)))
    box.script("T1", "signal began; await never")
    run = box.start_run()
    box.await_signal("began")
    run.terminate()
    shown = box.finish(run, None).output
    assert "Pending (40)\n  T1, T2, " in shown
    assert "T10 and 30 more\n      interrupted\n" in shown


def test_the_summary_ends_with_the_failure_that_blocks_many(box):
    box.plan(task("T1", run_command="`false`"), *(task(f"T{n}", after="T1") for n in range(2, 41)))
    last = box.run(expect=1).stdout.splitlines()[-2]
    assert last == "Failed: T1. To see why: planwave logs plan.md T1"


def test_status_wraps_evidence_within_its_column(box):
    box.plan(task("T1", validation="`test -f t1.txt && test -s t1.txt && test -r t1.txt`"))
    box.run()
    first, second = on_terminal(box, "status", "plan.md", NO_COLOR="1").splitlines()[2:4]
    start = first.index("checked:")
    assert max(len(first), len(second)) < 80
    assert second[:start].isspace()
    assert f"{first[start:]} {second[start:]}\n" in box.planwave("status", "plan.md").stdout


def test_status_cuts_an_agents_words_at_the_terminals_edge(box):
    box.plan(task("T1"))
    box.script("T1", f"seq -s ' ' 60; {HOLD}")
    run = box.start_run()
    box.await_signal("T1")
    assert " 59 60\n" in box.planwave("status", "plan.md").stdout
    row = on_terminal(box, "status", "plan.md", NO_COLOR="1").splitlines()[2]
    box.signal("go")
    box.finish(run)
    assert (len(row), row[-1]) == (79, "…")
