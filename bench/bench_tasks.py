"""The `task` commands on 10,000 tasks, each timed as a whole process."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from harness import PLANWAVE, ROUNDS, Row, Scratch, medians, plan_text, scratch

TASKS = 10_000
SHAPES = ("chain", "all ready", "half completed")
BARE_LOOP = """
import json, pathlib
tasks = [json.loads(path.read_text()) for path in pathlib.Path(".tasks").glob("task_*.json")]
"""
# No command that notices an edit to any file can do less, with or without an index.
LOOK_ONLY = """
import os
folder = os.open(".tasks", os.O_RDONLY)
for name in os.listdir(folder):
    os.stat(name, dir_fd=folder)
"""


def rows() -> Iterator[Row]:
    for shape in SHAPES:
        with scratch() as project:
            _write_folder(project.root / ".tasks", shape)
            yield from _folder_rows(project, shape)
    with scratch() as project:
        (project.root / "plan.md").write_text(plan_text([[], *([n] for n in range(1, TASKS))]))
        commands = {
            "pass": [sys.executable, "-c", "pass"],
            "version": [PLANWAVE, "--version"],
            "get": [PLANWAVE, "task", "get", "T5000", "--plan", "plan.md"],
        }
        took = _timed(project, commands)
        yield _ratio("`--version`, over `python -c pass`", took["version"], took["pass"], 7)
        measure = "`task get`, Markdown plan of 10,000, over `python -c pass`"
        yield _ratio(measure, took["get"], took["pass"])


def _folder_rows(project: Scratch, shape: str) -> Iterator[Row]:
    task = [PLANWAVE, "task"]
    took = _timed(
        project,
        {
            "pass": [sys.executable, "-c", "pass"],
            "loop": [sys.executable, "-c", BARE_LOOP],
            "look": [sys.executable, "-c", LOOK_ONLY],
            "ready": [*task, "ready"],
            "json": [*task, "ready", "--json"],
            "get": [*task, "get", "5000"],
            "create": [*task, "create", "One more", "--blocked-by", "5000"],
            "update": [*task, "update", "5000", "--subject", "Name {round}"],
            "update --add-blocked-by": [*task, "update", "9000", "--add-blocked-by", "50{round}"],
        },
    )
    where = f"folder of 10,000, {shape}"
    yield _ratio(f"`task ready`, {where}, over a bare loop", took["ready"], took["loop"], 1.1)
    if shape == "all ready":
        yield _ratio(f"`task ready --json`, {where}, over a bare loop", took["json"], took["loop"])
    for name in ("get", "create", "update", "update --add-blocked-by"):
        yield _ratio(f"`task {name}`, {where}, over `python -c pass`", took[name], took["pass"], 7)
    if shape == SHAPES[-1]:
        cold = medians({"get": partial(_without_index, project)})["get"]
        measure = f"First `task get`, which makes the index, {shape}, over `python -c pass`"
        yield _ratio(measure, cold, took["pass"])
        measure = "Only a `stat` of 10,000 files, over `python -c pass`"
        yield _ratio(measure, took["look"], took["pass"])


def _without_index(project: Scratch) -> float:
    shutil.rmtree(project.env["XDG_CACHE_HOME"])
    return project.time(PLANWAVE, "task", "get", "5000").seconds


def _write_folder(folder: Path, shape: str) -> None:
    """Half completed is a project under way: a tree of tasks with paths, checks and logs."""
    folder.mkdir()
    for n in range(1, TASKS + 1):
        task = {
            "id": n,
            "subject": f"Task {n}",
            "description": "Write a file.",
            "status": "pending",
            "blockedBy": [n - 1] if shape == "chain" and n > 1 else [],
            "owner": "",
        }
        if shape == "half completed":
            task |= {"blockedBy": [n // 2] if n > 1 else [], "touches": [f"out/{n}"]}
            task |= {"scope_ok": True, "validation": f"`test -f out/{n}`"}
            if n <= TASKS // 2:
                task |= {"status": "completed", "log": "Wrote the file."}
        (folder / f"task_{n}.json").write_text(json.dumps(task, indent=2))


def _timed(project: Scratch, commands: dict[str, list[str]]) -> dict[str, float]:
    def seconds(command: Sequence[str], rounds: Iterator[int]) -> float:
        number = f"{next(rounds):02}"
        return project.time(*(word.replace("{round}", number) for word in command)).seconds

    contenders = {name: partial(seconds, command, count()) for name, command in commands.items()}
    medians(contenders, 1)  # compiles the bytecode, and makes the index
    return medians(contenders, 3 * ROUNDS)


def _ratio(measure: str, seconds: float, base: float, target: float | None = None) -> Row:
    return Row(measure, seconds / base, target, f"{seconds * 1000:.0f} ms, {base * 1000:.0f} ms")
