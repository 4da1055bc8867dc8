"""The adapter for Gemini CLI."""

import os
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from planwave.agents.arguments import mentions, with_model, with_session, without
from planwave.agents.base import (
    ASSETS,
    LIMIT_STATUSES,
    Agent,
    Launch,
    Refusal,
    Result,
    Unavailable,
    at,
    distinct,
    is_outage,
    json_events,
    refusal_of,
    session_id,
    tokens,
    words,
)
from planwave.agents.transcript import called, returned, said, trouble
from planwave.core.values import Usage
from planwave.graph.regex import regex
from planwave.graph.text import one_line
from planwave.system.processes import tail

_ASK = "Do as the text above says."
_HINT = "read_file refuses git-ignored files, so read the task file with the shell."
_SESSION_OPTIONS = ("-r", "--session-id", "--session-file")
_KEY_FILES = (".env", ".gemini/.env")
_FILE_TOOLS = ("write_file", "replace")
_MAX_SUMMARY = 100_000
_DENIALS = ("policy_violation", "tool_not_registered", "path_not_in_workspace")
# No event has the HTTP status. It is a field of the error that Gemini CLI prints to stderr.
_FAILURE = "Error when talking to Gemini API"
_STATUS = regex(r"(?m)^  (?:status|code): (\d{3}),?$")
_NETWORK = regex(
    r"(?:exception TypeError: )?fetch failed|terminated\b|Incomplete JSON segment|Premature close"
)
_RETRY = regex(r"Attempt \d+ failed(?: with status (\d{3}))?\. Retrying with backoff\.+ \w+: (.*)")
_DELAY = regex(r"(?m)^  retryDelayMs: (\d{1,12})\b")


class Gemini(Agent):
    kind = "gemini"
    no_login_code = 41

    def prepare(self, root: Path, models: Collection[str]) -> Unavailable | None:
        fix = "run `gemini` once to sign in, or set GEMINI_API_KEY"
        if not (absent := self.location.left_behind(*_KEY_FILES)):
            return self._check_login(root, fix)
        # A key in those files would pass here and be missing in every workspace.
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, ".gemini").mkdir()
            for name in {*_KEY_FILES, ".gemini/settings.json"} - absent:
                if (root / name).exists():
                    Path(folder, name).symlink_to(root / name)
            ignored = " or ".join(sorted(absent))
            fix += f"; if the key is in {ignored}, list that file in .worktreeinclude"
            return self._check_login(Path(folder), fix)

    def _check_login(self, folder: Path, fix: str) -> Unavailable | None:
        # With no prompt it checks its login and stops. It must not open a browser to get one.
        done = self._ask(folder, "--skip-trust", "-p", "", variables={"NO_BROWSER": "true"})
        if done and done.returncode == self.no_login_code:
            return Unavailable(f"it is not logged in ({one_line(done.stderr, 300)})", fix)
        return None

    def command(self, launch: Launch) -> list[str]:
        arguments = with_model(self.arguments, launch.model)
        if launch.read_only:
            arguments = without(arguments, ["--approval-mode"], ["-y", "--yolo"])
            rights = ["--approval-mode", "default", "--policy", str(ASSETS / "gemini-review.toml")]
        else:
            arguments = with_session(arguments, "--resume", launch.session, *_SESSION_OPTIONS)
            # Narrower modes refuse some everyday shell syntax, even with the shell allowed.
            chosen = mentions(arguments, "--approval-mode", "-y", "--yolo")
            rights = [] if chosen else ["--approval-mode", "yolo"]
        # Without -p it refuses to start from the shell of another Gemini CLI.
        asked = ["-p", _ASK if launch.read_only else f"{_ASK} {_HINT}"]
        return [self.program, "-o", "stream-json", "--skip-trust", *rights, *arguments, *asked]

    def read(self, output: Path, errors: Path) -> Result:
        last: dict[str, Any] = {}
        summary, session, denied = "", "", list[str]()
        started, latest, answered = "", "", False
        paths: dict[str, Any] = {}  # of each call that writes a file
        for event in json_events(output):
            match event:
                case {"type": "init", "session_id": given}:
                    session, started = session_id(given), words(event.get("timestamp"))
                case {"type": "message", "role": "assistant", "content": piece}:
                    summary, answered = (summary + words(piece))[-_MAX_SUMMARY:], True
                case {"type": "tool_use"}:
                    summary, answered = "", True
                    if event.get("tool_name") in _FILE_TOOLS:
                        paths[words(event.get("tool_id"))] = at(event, "parameters", "file_path")
                case {"type": "tool_result", "tool_id": str(call), "error": dict(error)}:
                    outside = words(error.get("message")).startswith("Path not in workspace")
                    if outside or error.get("type") in _DENIALS:
                        denied.append(call)
                case {"type": "result"}:
                    last = event
                    continue
            latest = words(event.get("timestamp"))
        result = Result(session=session, answered=answered and not _was_rewound(session, started))
        if not last:
            result = _classified(result, *_pending_retry(errors, latest))
            usage = _recorded_usage(session, started)
            return replace(result, error="it printed no result", usage=usage)
        usage = Usage(*(tokens(at(last, "stats", f"{way}_tokens")) for way in ("input", "output")))
        result = replace(
            result,
            usage=usage,
            denied=distinct(call.partition("__")[0] for call in denied),
            denied_writes=distinct(map(paths.get, denied)),
        )
        if last.get("status") == "success":
            return replace(
                result, summary=summary, error="" if answered else "the model said nothing"
            )
        message = words(at(last, "error", "message")) or "it gave no reason"
        _, found, report = tail(errors, 50_000).rpartition(_FAILURE)
        if not (found and message.startswith("[API Error")):
            stopped = at(last, "error", "type") == "FatalCancellationError"
            result = _classified(result, *_pending_retry(errors, latest)) if stopped else result
            return replace(result, error=message)
        status, delay = (
            int(field[1]) if (field := pattern.search(report)) else None
            for pattern in (_STATUS, _DELAY)
        )
        wrong_key = status == 400 and "API_KEY_INVALID" in report  # Google's answer in place of 401
        return replace(
            _classified(result, status, message.removeprefix("[API Error: ")),
            error=message,
            refusal=Refusal.LOGIN if wrong_key else refusal_of(status, message),
            resets_at=time.time() + delay / 1000 if delay else None,
        )

    @staticmethod
    def entries(event: dict[str, Any]) -> list[str] | None:
        match event:
            case {"type": "message", "role": role, "content": text}:
                return said(text) if role == "assistant" else []
            case {"type": "tool_use", "tool_name": tool}:
                return called(tool, event.get("parameters"))
            case {"type": "tool_result", "tool_id": _, "status": status}:
                return returned(event.get("output"), failed=status == "error")
            case {"type": "result", "status": status}:
                return [] if status == "success" else trouble(at(event, "error", "message"))
            case {"type": "init", "session_id": _}:
                return []
        return None


def _classified(result: Result, status: int | None, message: str) -> Result:
    unreachable = is_outage(status) if status else bool(_NETWORK.match(message))
    return replace(result, limited=status in LIMIT_STATUSES, unreachable=unreachable)


def _pending_retry(errors: Path, since: str) -> tuple[int | None, str]:
    """Return the status and message of the request that was retried after the last event."""
    retries = [found for line in tail(errors).splitlines() if (found := _RETRY.match(line))]
    if not retries:
        return None, ""
    # Only stderr tells of retries, and without a time. A file's clock may lag by a tick.
    if datetime.fromtimestamp(errors.stat().st_mtime + 0.1, UTC).isoformat() < since:
        return None, ""
    status, message = retries[-1].groups()
    return int(status) if status else None, message


def _was_rewound(session: str, since: str) -> bool:
    """Whether Gemini CLI forgot this process's prompt and all that followed it.

    It does so if it is stopped while it waits for the model.
    """
    prompt = None
    for event in _recorded(session, since):
        prompt = prompt or event.get("id")
        if prompt and event.get("$rewindTo") == prompt:
            return True
    return False


def _recorded_usage(session: str, since: str) -> Usage:
    """Read usage from the record, since a killed process prints none."""
    by_message = {}
    for event in _recorded(session, since):
        counts = (tokens(at(event, "tokens", way)) for way in ("input", "output"))
        by_message[words(event.get("id"))] = Usage(*counts)
    return sum(by_message.values(), Usage())


def _recorded(session: str, since: str) -> Iterator[dict[str, Any]]:
    """Gemini CLI's record of the session, without the messages of earlier processes."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    records = f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl"
    with suppress(OSError):
        for record in home.glob(records) if session else ():
            yield from (e for e in json_events(record) if words(e.get("timestamp", since)) >= since)
