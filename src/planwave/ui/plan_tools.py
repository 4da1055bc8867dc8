"""The commands that check, run and settle a plan, as tools for an agent."""

import json
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from planwave.agents.builtin.tools import Argument, Tool
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.plans.base import FORMATS
from planwave.plans.manager import TaskManager
from planwave.run.preflight import assess
from planwave.ui.answering import give_answer
from planwave.ui.background import PLANWAVE
from planwave.ui.views.preflight_view import preflight_json

_LONGEST_WAIT = 50
"""The most seconds that a tool waits, as hosts commonly give up on a call after a minute."""
_MAX_TEXT = 100_000
_PLAN = {
    "plan": Argument(
        str, "A plan file or a task folder in the project. The default is the task tools' plan."
    )
}
_SELECTION = {
    **_PLAN,
    "ids": Argument(list[TaskId], "Only these tasks, and all that they wait for."),
    "infer_touches": Argument(bool, "Admit tasks without touches, taking paths from location."),
    "plan_format": Argument(str, f"Read the plan in this format: {', '.join(FORMATS)}."),
    "skip_manual": Argument(bool, "Go on past the items that need a person."),
    "with_optional": Argument(bool, "Also run the tasks that the plan marks as optional."),
}


def plan_tools(manager: Callable[[], TaskManager]) -> list[Tool]:
    runs = _Runs(manager)
    return [
        Tool(
            "plan_check",
            "Check a plan, changing nothing. Returns ok, the tasks, the waves in which they would "
            "run, and every problem with its fix.",
            _SELECTION,
            runs.check,
            read_only=True,
        ),
        Tool(
            "plan_run",
            "Start coding agents on the plan's unfinished tasks, in the background. It changes "
            "files and costs money, so use it only when the user asks for a run. Follow it with "
            "plan_status. Options that are not given come from planwave.toml.",
            {
                **_SELECTION,
                "agent": Argument(str, "claude, codex, gemini, opencode, api, or the user's own."),
                "model": Argument(str, "The agent's model."),
                "jobs": Argument(Annotated[int, Meta(ge=1)], "How many tasks at a time."),
                "branch": Argument(str, "Land each task as a commit on this branch instead."),
            },
            runs.start,
        ),
        Tool(
            "plan_status",
            "Show the progress of the plan's run, or its summary once it has ended.",
            {
                **_PLAN,
                "wait_seconds": Argument(
                    Annotated[int, Meta(ge=0)],
                    f"First wait this long, at most {_LONGEST_WAIT}, for the run to end.",
                ),
            },
            runs.status,
            read_only=True,
        ),
        Tool(
            "plan_answer",
            "Give the user's answer to the question of a task's agent, which plan_status shows. "
            "Ask the user, and never answer for them. A live run takes the task up again; "
            "otherwise plan_run does.",
            {
                "task_id": Argument(TaskId, "The task that asked.", required=True),
                "answer": Argument(str, "The user's answer, in their own words.", required=True),
                **_PLAN,
            },
            runs.answer,
        ),
        Tool(
            "plan_stop",
            "Stop the plan's run. Finished tasks stay, and plan_run does the rest later.",
            _PLAN,
            runs.stop,
        ),
        *_afterwards(runs),
    ]


def _afterwards(runs: "_Runs") -> list[Tool]:
    task = {"task_id": Argument(TaskId, "The task.", required=True)}
    no_check = {"no_check": Argument(bool, "Waive the checks and the gate, if the user says so.")}
    agent = {"agent": Argument(str, "The agent, unless planwave.toml names one.")}
    on_request = " Use it only when the user asks for that."
    return [
        Tool(
            "plan_accept",
            f"Land a task's kept, missing or undone work, and complete it.{on_request}",
            {**task, **_PLAN, **no_check},
            partial(runs.on_task, "accept"),
        ),
        Tool(
            "plan_undo",
            f"Take tasks' changes out of the project again, and reopen them.{on_request}",
            {
                **_PLAN,
                "ids": Argument(list[TaskId], "The tasks to undo."),
                "last_run": Argument(bool, "Instead of ids: all that the latest run landed."),
                "with_dependents": Argument(bool, "Also undo the tasks that build on these."),
                **no_check,
            },
            partial(runs.on_plan, "undo"),
        ),
        Tool(
            "plan_redo",
            "Run a task again with the user's feedback, in the background. It costs money. Follow "
            f"it with plan_status.{on_request}",
            {**task, "message": Argument(str, "The feedback.", required=True), **_PLAN, **agent},
            partial(runs.on_task, "redo", background=True),
        ),
        Tool(
            "plan_diff",
            "Show the plan's whole change as a patch, or one task's.",
            {**_PLAN, "task_id": Argument(TaskId, "Only this task.")},
            partial(runs.on_task, "diff"),
            read_only=True,
        ),
        Tool(
            "plan_commit",
            f"Make one git commit for each task that has landed.{on_request}",
            _PLAN,
            partial(runs.on_plan, "commit"),
        ),
        Tool(
            "plan_review",
            "Have a second agent read the plan's whole change. It costs money and may take "
            f"minutes. If this call is cut off, its findings are still stored.{on_request}",
            {**_PLAN, **agent},
            partial(runs.on_plan, "review"),
        ),
        Tool(
            "plan_report",
            "Return a pull request's description in Markdown, with all that needs the user.",
            _PLAN,
            partial(runs.on_plan, "report", format="markdown"),
            read_only=True,
        ),
    ]


class _Runs:
    def __init__(self, manager: Callable[[], TaskManager]) -> None:
        self._manager = manager

    def check(self, plan: str = "", ids: Sequence[TaskId] = (), **flags: object) -> str:
        root, path = self._locate(plan)
        ready = assess(root, str(path), ids, flags, to_run=False)
        return json.dumps(preflight_json(ready), ensure_ascii=False)

    def start(self, plan: str = "", ids: Sequence[TaskId] = (), **flags: object) -> str:
        options = [_option(name, value) for name, value in flags.items()]
        return self._planwave("start", plan, options, ids)

    def on_plan(
        self, verb: str, plan: str = "", ids: Sequence[TaskId] = (), **flags: object
    ) -> str:
        options = [_option(name, value) for name, value in flags.items() if value]
        text = self._planwave(verb, plan, options, ids)
        return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}\n[cut: ask for one task]"

    def on_task(self, verb: str, task_id: TaskId = "", plan: str = "", **flags: Any) -> str:
        return self.on_plan(verb, plan, [task_id] * (task_id != ""), **flags)

    def status(self, plan: str = "", wait_seconds: int = 0) -> str:
        return self._planwave("wait", plan, [f"--timeout={min(wait_seconds, _LONGEST_WAIT)}"])

    def answer(self, task_id: TaskId, answer: str, plan: str = "") -> str:
        root, path = self._locate(plan)
        return give_answer(str(path), str(task_id), answer, root=root)

    def stop(self, plan: str = "") -> str:
        return self._planwave("stop", plan)

    def _locate(self, plan: str) -> tuple[Path, Path]:
        tasks = self._manager()
        if not plan:
            return tasks.root, tasks.path
        if "\0" in plan or not (tasks.root / plan).resolve().is_relative_to(tasks.root):
            raise PlanwaveError(f"{plan} is outside the project; name a plan inside {tasks.root}")
        return tasks.root, tasks.root / plan

    def _planwave(
        self, command: str, plan: str, options: Sequence[str] = (), ids: Sequence[TaskId] = ()
    ) -> str:
        """Run a planwave subcommand in a process, so a run survives the killing of this server."""
        root, path = self._locate(plan)
        words = [*PLANWAVE, command, *options, "--", str(path), *map(str, ids)]
        if any("\0" in word for word in words):
            raise PlanwaveError("an argument holds a NUL character; leave it out")
        done = subprocess.run(words, cwd=root, input=b"", capture_output=True)
        text = (done.stdout + done.stderr).decode(errors="replace").strip()
        if done.returncode == 2:
            raise PlanwaveError(text)
        return text


def _option(name: str, value: object) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag}={value}"
