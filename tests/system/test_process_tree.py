"""Ending a command's processes."""

import subprocess

import psutil

from planwave.system import process_tree

from support import wait_until


def test_a_script_does_not_go_on_to_its_next_command_while_it_is_ended(tmp_path):
    """With many children, one that is ended first would give its shell the time to go on."""
    script = "for n in {1..30}; do (sleep 600; : > went-on) & done; wait"
    older = set(psutil.pids())
    shell = subprocess.Popen(["bash", "-c", script], cwd=tmp_path, start_new_session=True)
    family = psutil.Process(shell.pid).children
    wait_until(lambda: [each.name() for each in family(recursive=True)].count("sleep") == 30)
    process_tree.end(process_tree.new_tag(), {shell.pid}, set(), 3, sparing=older)
    shell.wait()
    assert not (tmp_path / "went-on").exists()
