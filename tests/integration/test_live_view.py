"""The live view in a real terminal, 80 by 24."""

import shlex
import tempfile

import pytest

from support import task, wait_until
from support.scenes import HOLD, HOSTILE, result, says, script_claude, titled, tool_call


class Terminal:
    def __init__(self, box, socket):
        self.box, self.socket = box, socket

    def tmux(self, *arguments):
        return self.box.sh(shlex.join(["tmux", "-u", "-S", self.socket, *arguments]))

    def run(self, *arguments):
        command = shlex.join(["planwave", "run", "plan.md", *self.box.agent, *arguments])
        # Otherwise Ctrl-C makes the terminal drop what tmux has not read yet.
        script = f"stty noflsh; trap : INT; {command}; echo exit $?; read"
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "bash", "-c", script)

    def showing(self, *texts):
        """The screen and all that has scrolled off it, once it holds these texts."""

        def look():
            screen = self.tmux("capture-pane", "-p", "-S", "-")
            return all(text in screen for text in texts) and screen

        return wait_until(look, texts)


@pytest.fixture
def terminal(box):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Terminal(box, f"{folder}/tmux")
        yield terminal
        box.signal("go")
        terminal.tmux("kill-server")


def test_it_shows_actions_reasons_and_cost_and_leaves_only_the_summary(box, terminal):
    script_claude(box)
    box.plan(
        task("T1"),
        titled("T2", HOSTILE, after="T1", touches="t2.txt, src"),
        task("T3", after="T2"),
        task("T4", after="T1", touches="t4.txt, src/a.py"),
        task("T5", after="T1"),
    )
    for name in ("T1", "T3", "T4", "T5"):
        box.script(name, says(result(0.25)) + "work; report")
    action = tool_call("Bash", command="[red]make \x1b]0;owned\x07all")
    box.script("T2", says(action) + f"{HOLD}\n" + says(result(1)))
    terminal.run("-j", "1")
    reasons = ("waits for T2", "overlaps T2 on src/a.py", "waits for a free slot")
    terminal.showing("1/5 done", "$0.25", "[bold red]x[/]", "Bash: [red]make all", *reasons)
    assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")
    box.planwave("task", "create", "Added later", "--touches", "t6.txt", "--plan", "plan.md")
    box.script("T6", says(result(0)) + "work; report")
    terminal.showing("1/6 done", "Added later")
    box.signal("go")
    screen = terminal.showing("6 of 6 tasks complete", "exit 0")
    assert "/6 done" not in screen
    assert screen.count(" done    T") == 6


def test_200_tasks_fit_and_ctrl_c_clears_the_view(box, terminal):
    box.plan(*(titled(f"T{n}", "長い名前 " * 12) for n in range(1, 201)))
    for n in range(1, 25):
        box.script(f"T{n}", HOLD)
    terminal.run("-j", "24")
    screen = terminal.showing("0/200 done", "24 running", "more running", "more waiting")
    assert len(screen.splitlines()) == 24
    assert screen.count("/200 done") == 1
    terminal.tmux("send-keys", "C-c")
    screen = terminal.showing("Interrupted: 0 of 200", "exit 130")
    assert "more waiting" not in screen
    assert terminal.tmux("display-message", "-p", "#{cursor_flag}") == "1\n"


def test_a_question_stays_in_sight_until_it_is_answered(box, terminal):
    box.plan(task("T1"), task("T2"))
    box.script("T1", "[ -e t1.txt ] && report || { work; report 'Tabs?' t1.txt Blocked; }")
    box.script("T2", HOLD)
    terminal.run()
    terminal.showing("1 question", "? T1", "planwave answer plan.md T1")
    box.planwave("answer", "plan.md", "T1", "Spaces.")
    assert "? T1" not in terminal.showing("1/2 done")
