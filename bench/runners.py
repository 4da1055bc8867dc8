"""Runs one graph with one scripted agent, by planwave, make or parallel-orchestra."""

import json
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness import PLANWAVE, Cost, Scratch, plan_text, scratch

HERE = Path(__file__).resolve().parent
PYTHON_AGENT = shlex.join([sys.executable, "-I", str(HERE / "agent.py")])
SHELL_AGENT = shlex.join(["sh", str(HERE / "agent.sh")])
_ORCHESTRA = HERE.parent / ".tools/parallel-orchestra"

Blockers = Sequence[Sequence[int]]


def run_plan(project: Scratch, *options: str, agent: str = PYTHON_AGENT) -> Cost:
    return project.time(PLANWAVE, "run", "plan.md", "-j", "4", "--agent-command", agent, *options)


def by_planwave(
    blockers: Blockers,
    variables: Mapping[str, str] = {},
    *,
    agent: str = PYTHON_AGENT,
    shared: str = "",
    options: Sequence[str] = (),
) -> Cost:
    with scratch() as project:
        (project.root / "plan.md").write_text(plan_text(blockers, shared))
        project.commit()
        project.env |= {**variables, "SHARED": shared}
        return _counted(project, blockers, run_plan(project, *options, agent=agent))


def by_make(
    blockers: Blockers, variables: Mapping[str, str] = {}, *, agent: str = PYTHON_AGENT
) -> Cost:
    rules = [f"all: {' '.join(f'T{n}' for n in range(1, len(blockers) + 1))}"]
    for n, waits in enumerate(blockers, 1):
        needs = " ".join(f"T{each}" for each in waits)
        rules.append(f"T{n}: {needs}\n\tPLANWAVE_TASK_ID=T{n} {agent} < /dev/null")
    with scratch() as project:
        (project.root / "Makefile").write_text("\n".join([*rules, ""]))
        project.env |= variables
        return _counted(project, blockers, project.time("make", "-j4"))


def by_orchestra(blockers: Blockers, variables: Mapping[str, str] = {}) -> Cost:
    """Its `git worktree add` calls now and then collide. Only a run that succeeds is timed."""
    for _ in range(4):
        with suppress(RuntimeError):
            return _by_orchestra(blockers, variables)
    return _by_orchestra(blockers, variables)


def _by_orchestra(blockers: Blockers, variables: Mapping[str, str]) -> Cost:
    tasks = [
        {"id": f"T{n}", "agent": "x", "read_only": False, "prompt": f"T{n}"}
        | {"depends_on": [f"T{each}" for each in waits]}
        for n, waits in enumerate(blockers, 1)
    ]
    header = {"po_plan_version": "0.1", "name": "bench", "cwd": ".", "tasks": tasks}
    with scratch() as project:
        (project.root / "plan.md").write_text(f"---\n{json.dumps(header)}\n---\n")
        project.commit()
        project.env |= variables
        agent = project.base / "agent"
        agent.write_text(f'#!/bin/sh\nexec {PYTHON_AGENT} "$@"\n')
        agent.chmod(0o755)
        options = ("--max-workers", "4", "--claude-exe", agent, "--no-dashboard")
        return _counted(project, blockers, project.time(_orchestra(), "run", "plan.md", *options))


def _orchestra() -> Path:
    program = _ORCHESTRA / "bin/parallel-orchestra"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", _ORCHESTRA], check=True)
        install = [_ORCHESTRA / "bin/pip", "install", "--quiet", "parallel-orchestra==0.1.4"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return program


def _counted(project: Scratch, blockers: Blockers, cost: Cost) -> Cost:
    """A runner that lost work has no time worth comparing."""
    if (landed := len(list(project.root.glob("out/T*")))) != len(blockers):
        raise RuntimeError(f"only {landed} of {len(blockers)} tasks landed")
    return cost
