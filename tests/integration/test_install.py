"""planwave works when it is installed away from its checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import task

CHECKOUT = Path(__file__).parents[2]


def wheel(box):
    subprocess.run([sys.executable, "-m", "build", "-o", box.side, CHECKOUT], check=True)
    return next(box.side.glob("*.whl"))


def git_url(box):
    """A repository of the files as they are now, whether or not the checkout has committed them."""
    copy = box.side / "planwave.git"
    box.git("init", "-q", "--bare", copy)
    for command in (["add", "-A"], ["commit", "-qm", "planwave"]):
        box.git("-C", CHECKOUT, "--git-dir", copy, "--work-tree", ".", *command)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_fresh_install_runs_a_plan(box, source):
    venv = box.side / "venv"
    wanted = source(box)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "--no-compile", wanted], check=True)
    installed = {"program": [venv / "bin/planwave"]}
    box.plan(task("T1"))
    box.write("planwave.toml", f"sandbox_write = ['{box.side}']\n")  # for the scripted agent
    box.planwave("init", "plan.md", *box.agent, **installed)
    box.planwave("run", **installed)
    box.planwave("report", "plan.md", "-o", "report.html", **installed)
    box.planwave("skill", "install", **installed)
    assert (box.read("t1.txt"), box.exists("report.html")) == ("T1\n", True)
    assert list(venv.glob("lib/*/site-packages/planwave/py.typed"))
    # The extras are not installed, and each command that needs one says so.
    assert "[api]" in box.planwave("chat", expect=2, **installed).stderr
    box.write("planwave.toml", '[agents.other]\nacp = "true"\n')
    box.plan(task("T2", agent="other"))
    assert "[acp]" in box.run(expect=2, **installed).stderr
    workers = ("--temporal", "127.0.0.1:7233", "--remote", box.root)
    assert "[temporal]" in box.run(*workers, expect=2, **installed).stderr
