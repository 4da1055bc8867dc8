"""A conversation in the terminal, in which a model manages the task graph and works on files."""

import json
import os
import sys
import time
from contextlib import suppress

from planwave.agents.base import LIMIT_STATUSES
from planwave.agents.builtin.conversation import Block, Conversation, texts
from planwave.agents.builtin.model import Message, Model, ModelError
from planwave.agents.builtin.project_tools import file_tools, shell_tool
from planwave.agents.builtin.task_tools import GUIDE, task_tools
from planwave.agents.builtin.tools import Toolbox
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import counted, one_line
from planwave.plans.manager import TaskManager
from planwave.system import disk
from planwave.ui.output import Output, warn

_SYSTEM = (
    "You are a coding agent, talking to a user in a terminal. The project is in {root}. "
    "Use the task tools to plan work and to track it. {guide}"
)
_HELP = "/tasks lists the tasks, /clear forgets the conversation, and /exit or Ctrl-D ends it."
_EXITS = ("/exit", "/quit", "exit", "quit", "q")
_MAX_WAIT_SECONDS = 30
_RESULT_LINES = 12
_PLAIN = str.maketrans({"\r": "\\r", "\x1b": "\\e"})


class Chat:
    def __init__(self, tasks: TaskManager, model: Model, *, ask: bool) -> None:
        self._tasks, self._model, self._ask = tasks, model, ask
        self._out, self._err = Output(), Output(err=True)
        self._at_terminal = sys.stdin.isatty()
        variables = os.environ | {"PLANWAVE_PLAN": str(tasks.path)}
        shell = shell_tool(tasks.root, variables, self._allowed)
        toolbox = Toolbox([shell, *file_tools(tasks.root), *task_tools(lambda: tasks)])
        system = _SYSTEM.format(root=tasks.root, guide=GUIDE)
        self._conversation = Conversation(model, system, toolbox, self, patience=_MAX_WAIT_SECONDS)

    def talk(self) -> None:
        """Take one request from each line of input, until the user leaves."""
        if self._at_terminal:
            with suppress(ImportError):
                import readline  # noqa: F401 (it gives `input` line editing and history)
        self._out.line(f"Tasks: {disk.shown(self._tasks.path)}. Model: {self._model.name}.")
        self._out.line(_HELP)
        while True:
            try:
                line = self._read("you> ")
                if line is None or line.lower() in _EXITS:
                    return
                self._handle(line)
            except KeyboardInterrupt:
                self._out.line("\nInterrupted. Type /exit to leave.")
            except PlanwaveError as error:
                self._err.line(f"{error}{_advice(error)}", lead="error: ", colour="red")

    def answered(self, message: Message) -> None:
        for text in filter(str.strip, texts(message)):
            self._out.line(text)

    def calling(self, call: Block) -> None:
        arguments = one_line(json.dumps(call["input"], ensure_ascii=False), 300)
        self._out.line(arguments, lead=f"> {one_line(call['name'])} ", colour="cyan")

    def replied(self, result: Block) -> None:
        lines = result["content"].splitlines()
        for line in lines[:_RESULT_LINES]:
            self._out.line(line[:300], lead="  ! " if result["is_error"] else "  | ")
        if rest := lines[_RESULT_LINES:]:
            self._out.line(f"({counted(len(rest), 'more line')})", lead="  | ")

    def retrying(self, error: ModelError, seconds: float) -> None:
        warn(f"{error} (trying again in {seconds:.1f} s)")

    def _handle(self, line: str) -> None:
        if line == "/tasks":
            self._out.line(self._tasks.list_all())
        elif line == "/clear":
            self._conversation.clear()
            self._out.line("The conversation is forgotten. The tasks stay.")
        elif line[:1] == "/" and line[1:].isalpha():
            self._out.line(_HELP)
        elif line:
            self._conversation.say(line)

    def _allowed(self, command: str) -> bool:
        if not self._ask:
            return True
        # All of it is shown, and nothing in it may hide a part from the person who is asked.
        for line in command.translate(_PLAIN).split("\n"):
            self._out.line(line, lead="  $ ", colour="yellow")
        return (self._read("Run this command? [y/N] ") or "").lower() in ("y", "yes")

    def _read(self, prompt: str) -> str | None:
        try:
            line = input(prompt).encode(errors="replace").decode()
        except EOFError:
            self._out.line()
            return None
        if not self._at_terminal:
            self._out.line(line)
        return line.strip()


def _advice(error: PlanwaveError) -> str:
    if not isinstance(error, ModelError):
        return ""
    if error.status in LIMIT_STATUSES:
        left = (error.resets_at or 0) - time.time()
        return f"; ask again in {left:.0f} s" if left > 0 else "; ask again in a while"
    return {
        400: "; if the conversation has grown too long, /clear starts a new one",
        401: "; check ANTHROPIC_API_KEY",
        404: "; check --model and ANTHROPIC_BASE_URL",
    }.get(error.status or 0, "")
