"""The adapter for opencode."""

import json
import os
import re
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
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
    json_event,
    json_events,
    number,
    refusal_of,
    session_id,
    tokens,
    words,
)
from planwave.agents.transcript import called, returned, said, trouble
from planwave.core.values import Usage

_SETTINGS = "OPENCODE_CONFIG_CONTENT"
_PROJECT_SETTINGS = (
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
)
_SESSION_OPTIONS = ("-s", "-c", "--continue", "--fork")
_SCHEMA_LINE = '"$schema": "https://opencode.ai/config.json"'
_REVIEWER = "planwave-review"
_READING = {"*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "list": "allow"}
_DENIALS = ("The user rejected permission", "The user has specified a rule")
_FILE_TOOLS = ("write", "edit")


class Opencode(Agent):
    kind = "opencode"
    reports_cost = True

    def prepare(self, root: Path, models: Collection[str]) -> Unavailable | None:
        given = os.environ.get(_SETTINGS, "").strip()
        if given and given != "{}" and not json_event(given):
            return Unavailable(
                f"{_SETTINGS} is not a plain JSON object", "remove any comments from it"
            )
        for name in _PROJECT_SETTINGS:
            with suppress(OSError):
                if b'"$schema"' not in (root / name).read_bytes():
                    cause = f"it would rewrite {name}, and so fail every task"
                    return Unavailable(cause, f"add {_SCHEMA_LINE} to that file")
        # This also makes its database, on which parallel first starts would race and crash. It
        # exits holding a lock in the state folder, for which the next start would wait a minute,
        # and it would write to the project's own settings folder.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
            aside = {"XDG_STATE_HOME": state, "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
            listing = self._ask(root, "models", variables=aside)
        own = (folder / name for folder in (root, *root.parents) for name in _PROJECT_SETTINGS)
        if listing is None or listing.returncode or any(map(os.path.exists, own)):
            return None
        fix = "run `opencode auth login`; `opencode models` lists what can be used"
        usable = {line.partition("/")[0] for line in listing.stdout.split()}
        for model in models:
            if model and model.partition("/")[0] not in usable:
                return Unavailable(f"it has no provider for the model {model}", fix)
        return None if usable else Unavailable("it is not logged in to any provider", fix)

    def command(self, launch: Launch) -> list[str]:
        arguments = with_model(self.arguments, launch.model)
        if launch.read_only:
            arguments = [*without(arguments, ["--agent"], ["--auto"]), "--agent", _REVIEWER]
        arguments = with_session(arguments, "--session", launch.session, *_SESSION_OPTIONS)
        # A title saves the model call that would make one up.
        title = [] if mentions(arguments, "--title") else ["--title", "planwave"]
        where = ["--dir", str(launch.folder)]
        return [self.program, "run", "--format", "json", *where, *title, *arguments]

    def variables(self, launch: Launch) -> dict[str, str]:
        settings = json_event(os.environ.get(_SETTINGS, "").strip())
        plugins = settings.get("plugin") or []
        settings["plugin"] = [*plugins, (ASSETS / "opencode-limits.js").as_uri()]
        # Otherwise the first question that nobody is there to answer ends the task, with exit 0.
        settings.setdefault("experimental", {})["continue_loop_on_deny"] = True
        if launch.read_only:
            reviewer = {"mode": "primary", "permission": _READING}
            settings.setdefault("agent", {})[_REVIEWER] = reviewer
        return {_SETTINGS: json.dumps(settings)}

    def read(self, output: Path, errors: Path) -> Result:
        summary, finished, usage, denied = "", False, Usage(), list[Any]()
        failure: dict[str, Any] = {}
        session, answered = "", False
        for event in json_events(output):
            session = session or session_id(event.get("sessionID"))  # a subagent's comes later
            match event:
                case {"type": "step_start"}:
                    answered, failure = True, {}
                case {"type": "text", "part": {"text": text}}:
                    summary = words(text)
                case {"type": "tool_use", "part": {"state": {"error": str(why)}} as call}:
                    if why.startswith(_DENIALS):
                        denied.append(call)
                case {"type": "step_finish", "part": dict(step)}:
                    finished, failure = step.get("reason") != "tool-calls", {}
                    usage += _usage(step)
                case {"type": "error" | "limit" | "retry"}:
                    failure = event
        writes = (call for call in denied if call.get("tool") in _FILE_TOOLS)
        result = Result(
            usage=usage,
            denied=distinct(call.get("tool") for call in denied),
            denied_writes=distinct(at(call, "state", "input", "filePath") for call in writes),
            session=session,
            answered=answered,
        )
        if failure.get("type") == "retry":  # it was ended before it could try again
            error = words(failure.get("message")) or "it gave no reason"
            return replace(result, error=error, unreachable=True)
        if failure.get("type") == "limit":
            error = words(failure.get("message")) or "a limit was reached"
            resets_at = number(failure.get("resets_at"))
            return replace(result, error=error, limited=True, resets_at=resets_at)
        if failure:
            name, data = at(failure, "error", "name"), at(failure, "error", "data")
            error = words(at(data, "message")) or words(name) or "it gave no reason"
            status, retryable = at(data, "statusCode"), at(data, "isRetryable") is True
            return replace(
                result,
                error=error,
                refusal=Refusal.LOGIN if name == "ProviderAuthError" else refusal_of(status, error),
                limited=status in LIMIT_STATUSES,
                resets_at=_reset(words(at(data, "responseHeaders", "retry-after"))),
                unreachable=is_outage(status) and (retryable or status is not None),
            )
        error = "" if finished else "it stopped before its work was done"
        return replace(result, summary=summary, error=error)

    @staticmethod
    def entries(event: dict[str, Any]) -> list[str] | None:
        if "sessionID" not in event:
            return None
        match event:
            case {"type": "text", "part": {"text": text}}:
                return said(text)
            case {"type": "tool_use", "part": {"tool": tool, "state": dict(state)}}:
                failed = state.get("status") == "error"
                outcome = returned(state.get("error" if failed else "output"), failed=failed)
                return called(tool, state.get("input")) + outcome
            case {"type": "error" | "limit"}:
                return trouble(at(event, "error", "data", "message") or event.get("message"))
            case {"type": "retry"}:
                return trouble(f"{event.get('message')}; trying again")
        return []


def _usage(step: dict[str, Any]) -> Usage:
    counts = step.get("tokens")
    read = tokens(at(counts, "input"), at(counts, "cache", "read"), at(counts, "cache", "write"))
    written = tokens(at(counts, "output"), at(counts, "reasoning"))
    # It says 0 for a model whose price it does not know.
    return Usage(read, written, number(step.get("cost")) or None)


def _reset(retry_after: str) -> float | None:
    return time.time() + int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else None
