"""The process behind `--agent api`: a prompt on stdin, and events on stdout.

The events have the shape of Claude Code's stream-json, so that one reader shows both transcripts.
"""

import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from uuid import UUID

import click

from planwave.agents.builtin.conversation import Block, Conversation
from planwave.agents.builtin.model import Message, Model, ModelError
from planwave.agents.builtin.project_tools import file_tools, shell_tool
from planwave.agents.builtin.sessions import Session
from planwave.agents.builtin.task_tools import task_tools
from planwave.agents.builtin.tools import Toolbox
from planwave.graph.errors import PlanwaveError
from planwave.plans.manager import default_manager

_SYSTEM = (
    "You are a coding agent, working in {root} with nobody to answer questions. Use the tools to "
    "do what you are asked, and stop when it is done. The task tools reach the plan that is being "
    "run: use them to read it, or to add follow-up work that you discover."
)


class _Events:
    def __init__(self) -> None:
        self._usage: Counter[str] = Counter()

    def started(self, session: Session) -> None:
        self._print(type="system", subtype="init", session_id=str(session.id))

    def answered(self, message: Message) -> None:
        usage = message.get("usage", {})
        self._usage.update({key: count for key, count in usage.items() if isinstance(count, int)})
        self._print(type="assistant", message=message)

    def calling(self, call: Block) -> None:
        """Print nothing, since the call was printed as part of its message."""

    def replied(self, result: Block) -> None:
        self._print(type="user", message={"role": "user", "content": [result]})

    def retrying(self, error: ModelError, seconds: float) -> None:
        self._print(type="system", subtype="api_retry", error=str(error), error_status=error.status)

    def ended(self, text: str, *, is_error: bool, **details: object) -> None:
        self._print(type="result", is_error=is_error, result=text, usage=self._usage, **details)

    def _print(self, **event: object) -> None:
        print(json.dumps(event), flush=True)


@click.command()
@click.option("--model")
@click.option("--read-only", is_flag=True)
@click.option("--resume", type=click.UUID)
def main(model: str | None, read_only: bool, resume: UUID | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so a running command is ended too
    root, events = Path.cwd(), _Events()
    try:
        tools = [shell_tool(root, os.environ), *file_tools(root), *task_tools(default_manager)]
        toolbox = Toolbox(tool for tool in tools if tool.read_only or not read_only)
        system = _SYSTEM.format(root=root)
        session = Session(resume, stored=not read_only)
        # The run sits out rate limits, since it must hold back its other attempts as well.
        conversation = Conversation(
            Model(model),
            system,
            toolbox,
            events,
            patience=0,
            history=session.history,
            keep=session.save,
        )
        events.started(session)
        prompt = sys.stdin.buffer.read().decode(errors="replace")
        events.ended(conversation.say(prompt), is_error=False)
        return
    except ModelError as error:
        details = {"api_error_status": error.status, "resets_at": error.resets_at}
        events.ended(str(error), is_error=True, **details)
    except (PlanwaveError, KeyboardInterrupt) as error:
        events.ended(str(error) or "it was stopped", is_error=True)
    sys.exit(1)


if __name__ == "__main__":
    main()
