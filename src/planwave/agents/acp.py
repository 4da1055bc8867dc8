"""The adapter for any agent that speaks the Agent Client Protocol."""

import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from planwave.agents.adapters import KNOWN
from planwave.agents.base import (
    LIMIT_STATUSES,
    Agent,
    Launch,
    Result,
    Unavailable,
    at,
    distinct,
    is_outage,
    json_event,
    json_events,
    number,
    refusal_of,
    tokens,
    words,
)
from planwave.agents.transcript import called, returned, said, trouble
from planwave.core.values import Usage
from planwave.graph.text import one_line

# -P keeps a project's own files from being imported in place of planwave's libraries.
_CLIENT = ("-P", "-m", "planwave.agents.acp_client")
_CHECK_SECONDS = 100
_MAX_SUMMARY = 100_000


def find_acp_agent(
    name: str, command: str, arguments: Sequence[str], root: Path
) -> Agent | Unavailable:
    """Return the agent that `acp = command` names. A relative path starts at the project's root."""
    where = f"`acp` under [agents.{name}]"
    if find_spec("acp") is None:
        cause = "the Agent Client Protocol's SDK is not installed"
        return Unavailable(cause, "run `pip install 'planwave[acp]'`")
    try:
        first, *rest = shlex.split(command) or [""]
    except ValueError as error:
        return Unavailable(f"{where} cannot be split into words ({error})", "mend its quotes")
    path = os.path.expanduser(first)
    if program := shutil.which(root / path if os.sep in path else path):
        agent = Acp(name, sys.executable, (os.path.abspath(program), *rest, *arguments))
        # So the sandbox opens the state of a program that it knows.
        agent.kind = kind if (kind := Path(program).name) in KNOWN else ""
        return agent
    if "=" in first or "$" in first:
        fix = "for variables, write `env NAME=VALUE PROGRAM` or `sh -c 'COMMAND'`"
        return Unavailable(f"{where} is not run by a shell", fix)
    lack = "is missing, or not executable" if os.sep in path else "is not installed, or not on PATH"
    return Unavailable(f"its program `{first}` {lack}", f"install it, or correct {where}")


class Acp(Agent):
    """Runs planwave's client with `sys.executable`. `arguments` is the agent's own command line."""

    def prepare(self, root: Path, models: Collection[str]) -> Unavailable | None:
        began = time.monotonic()
        # Some agents write to the `.git` of the folder that they start in.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            lack = self._check(Path(empty))
        # It may only have missed the project's files, unless it did not answer at all.
        return self._check(root) if lack and time.monotonic() - began < _CHECK_SECONDS else lack

    def _check(self, folder: Path) -> Unavailable | None:
        done = self._ask(folder, *_CLIENT, f"--check={_CHECK_SECONDS}", "--", *self.arguments)
        end = json_event(done.stdout.rstrip().rpartition("\n")[2]) if done else {}
        if not (done and (error := one_line(words(end.get("error")), 300))):
            return None
        if end.get("status") == 401:
            fix = f"run `{Path(self.arguments[0]).name}` once to log in, or set its key"
            return Unavailable(f"it is not logged in ({error})", fix)
        if end.get("status"):  # a limit, which the run sits out
            return None
        printed = f" ({one_line(done.stderr, 300)})" * bool(done.stderr.strip())
        fix = f"check that `{shlex.join(self.arguments)}` speaks the Agent Client Protocol"
        return Unavailable(error + printed, fix)

    def command(self, launch: Launch) -> list[str]:
        given = {"model": launch.model, "resume": launch.session}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        options += ["--read-only"] * launch.read_only
        return [self.program, *_CLIENT, *options, "--", *self.arguments]

    def read(self, output: Path, errors: Path) -> Result:
        summary, answered, denied = "", False, dict[str, None]()
        first: dict[str, Any] = {}
        last: dict[str, Any] = {}
        end: dict[str, Any] = {"error": "it printed no result"}
        for event in json_events(output):
            match event.get("acp"):
                case "session":
                    first, last = first or event, event
                case "text":
                    summary, answered = (summary + words(event.get("text")))[-_MAX_SUMMARY:], True
                case "call":
                    summary, answered = "", True
                case "denied":
                    denied[words(event.get("tool"))] = None
                case "end":
                    end = event
        counts = (tokens(at(last, "usage", f"{way}_tokens")) for way in ("input", "output"))
        result = Result(
            usage=replace(Usage(*counts), cost_usd=number(at(last, "usage", "cost_usd"))),
            denied=distinct(denied),
            # The name changes with the totals, and a run takes a new name only with an answer.
            session=words((last if answered else first).get("session")),
            answered=answered,
        )
        if "error" not in end:
            return replace(
                result, summary=summary.strip(), error="it said nothing" * (not answered)
            )
        status, error = end.get("status"), words(end["error"]) or "it gave no reason"
        return replace(
            result,
            error=error,
            refusal=refusal_of(status, error),
            limited=status in LIMIT_STATUSES,
            resets_at=number(end.get("resets_at")),
            unreachable=status is not None and is_outage(status),
        )

    @staticmethod
    def entries(event: dict[str, Any]) -> list[str] | None:
        match event:
            case {"acp": "text", "text": text}:
                return said(text)
            case {"acp": "call", "tool": tool, "detail": detail}:
                return called(tool, detail)
            case {"acp": "output", "text": text, "failed": failed}:
                return returned(text, failed=bool(failed))
            case {"acp": "denied"}:
                return returned("permission refused")
            case {"acp": "end", "error": error}:
                return trouble(error)
            case {"acp": "end" | "session" | "thought"}:
                return []
        return None
