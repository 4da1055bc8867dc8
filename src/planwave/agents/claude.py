"""The adapter for Claude Code."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from planwave.agents.arguments import mentions, with_model, with_session
from planwave.agents.base import (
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

_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_INPUT_BY_MODEL = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_WRITING = "Bash,Edit,Write,NotebookEdit,mcp__*"
_SESSION_OPTIONS = ("-r", "-c", "--continue", "--session-id", "--fork-session", "--from-pr")
_RETRIES = "CLAUDE_CODE_MAX_RETRIES"
_FILE_TOOLS = ("Write", "Edit", "NotebookEdit")
_LOGIN_VARIABLES = ("ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH_")
_REFUSALS = {
    "authentication_failed": Refusal.LOGIN,
    "billing_error": Refusal.CREDIT,
    "model_not_found": Refusal.MODEL,
}


class Claude(Agent):
    kind = "claude"
    reports_cost = True

    def prepare(self, root: Path, models: Collection[str]) -> Unavailable | None:
        if mentions(self.arguments, "--settings") or _settings_may_log_in(root):
            return None  # `auth status` would not see a key in those settings
        status = self._ask(root, "auth", "status")
        if status and json_event(status.stdout).get("loggedIn") is False:
            return Unavailable(
                "it is not logged in", "run `claude auth login`, or set ANTHROPIC_API_KEY"
            )
        return None

    def command(self, launch: Launch) -> list[str]:
        output = ["--output-format", "stream-json", "--verbose"]
        arguments = with_model(self.arguments, launch.model)
        if launch.read_only:
            # The other tools are taken away, so no permission of the user's brings them back.
            tools = ["--tools", "Read,Grep,Glob", "--disallowedTools", _WRITING]
            return [self.program, "-p", *output, *arguments, *tools]
        arguments = with_session(arguments, "--resume", launch.session, *_SESSION_OPTIONS)
        rights = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        return [self.program, "-p", *rights, *self._project_rules(), *output, *arguments]

    def _project_rules(self) -> list[str]:
        """Return a trusted project's `allow` rules, which Claude Code drops at any other path."""
        shared = _read(self.location.root / ".claude/settings.json")
        rules = distinct(_items(at(shared, "permissions", "allow")))
        if not rules:
            return []
        state = _read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
        record = at(state, "projects", str(self.location.main_checkout()))
        trusted = at(record, "hasTrustDialogAccepted") is True
        return [f"--allowedTools={rule}" for rule in rules] if trusted else []

    def variables(self, launch: Launch) -> dict[str, str]:
        # Its own ten retries take three minutes, even for a refused key. Five take about 17 s.
        return {_RETRIES: os.environ.get(_RETRIES, "5")}

    def read(self, output: Path, errors: Path) -> Result:
        # A background subagent's end brings one more result, which repeats nothing but the usage.
        last: dict[str, Any] = {}
        texts: list[Any] = []
        denials: list[Any] = []
        cause, resets_at, message_id, seen = "", None, None, Usage()
        session, answered, retry = "", False, dict[str, Any]()
        for event in json_events(output):
            match event:
                case {"type": "system", "subtype": "init"}:
                    session = session_id(event.get("session_id"))
                case {"type": "system", "subtype": "api_retry"}:
                    retry = event
                case {"type": "result"}:
                    last = event
                    texts.append(event.get("result"))
                    denials += _items(event.get("permission_denials"))
                case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                    rejected = limit.get("status") == "rejected"
                    resets_at = number(limit.get("resetsAt")) if rejected else None
                case {"type": "assistant", "message": dict(message)}:
                    cause, retry = words(event.get("error")), {}
                    answered |= not cause and message.get("model") != "<synthetic>"
                    if message.get("id") != message_id:  # each block repeats its message's usage
                        message_id = message.get("id")
                        seen += Usage(tokens(*(at(message, "usage", key) for key in _INPUT)))
        if not last:
            saved = _saved_usage(session)
            return Result(
                error="it printed no result",
                # A message's output is counted only as it ends, which no event shows.
                usage=saved or seen,
                limited=retry.get("error_status") in LIMIT_STATUSES,
                unreachable=bool(retry) and is_outage(retry.get("error_status")),
                session=session,
                cumulative=saved is not None,
                answered=answered,
            )
        inputs = (
            at(each, "tool_input") for each in denials if at(each, "tool_name") in _FILE_TOOLS
        )
        result = Result(
            usage=_usage(last),
            denied=distinct(at(each, "tool_name") for each in denials),
            denied_writes=distinct(at(i, "file_path") or at(i, "notebook_path") for i in inputs),
            session=session,
            cumulative=bool(session),
            answered=answered,
        )
        # `subtype` stays "success" on API errors.
        if not last.get("is_error"):
            return replace(result, summary="\n\n".join(distinct(texts)))
        status, text = last.get("api_error_status"), words(last.get("result"))
        limited = status in LIMIT_STATUSES or cause == "rate_limit"
        lost = cause == "server_error" or last.get("api_error") == "unexpected_response"
        reasons = "; ".join(distinct(_items(last.get("errors"))))
        return replace(
            result,
            error=text or reasons or words(last.get("subtype")) or "it gave no reason",
            refusal=refusal_of(status, text) or _REFUSALS.get(cause),
            limited=limited,
            resets_at=resets_at if limited else None,
            unreachable=not limited and is_outage(status) and (lost or status is not None),
        )

    @staticmethod
    def entries(event: dict[str, Any]) -> list[str] | None:
        match event:
            case {"type": "assistant", "is_api_error_message": True}:
                return []  # the result repeats it
            case {"type": "assistant" | "user", "message": {"content": content}}:
                own = event["type"] == "assistant"
                return [entry for block in _items(content) for entry in _block(block, own=own)]
            case {"type": "system", "subtype": "api_retry"}:
                return trouble(f"{event.get('error')}; trying again")
            case {"type": "result", "is_error": failed}:
                return trouble(event.get("result") or event.get("subtype")) if failed else []
            case {"type": "system", "subtype": _} | {"type": _, "session_id": _, "uuid": _}:
                return []
        return None


def _read(settings: Path) -> dict[str, Any]:
    try:
        return json_event(settings.read_text(encoding="utf-8-sig", errors="replace").strip())
    except OSError:
        return {}


def _settings_may_log_in(root: Path) -> bool:
    files = (root / ".claude" / name for name in ("settings.json", "settings.local.json"))
    tables = (table for file in files if isinstance(table := _read(file).get("env"), dict))
    return any(name.startswith(_LOGIN_VARIABLES) for table in tables for name in table)


def _usage(result: dict[str, Any]) -> Usage:
    """Return a result's usage, preferring `modelUsage` because `usage` leaves out subagents."""
    cost = number(result.get("total_cost_usd"))
    if isinstance(by_model := result.get("modelUsage"), dict) and by_model:
        read = (at(each, key) for each in by_model.values() for key in _INPUT_BY_MODEL)
        written = (at(each, "outputTokens") for each in by_model.values())
        return Usage(tokens(*read), tokens(*written), cost)
    read = (at(result, "usage", key) for key in _INPUT)
    return Usage(tokens(*read), tokens(at(result, "usage", "output_tokens")), cost)


def _saved_usage(session: str) -> Usage | None:
    """Return the session's total, if Claude Code saved one after its last message.

    It does so on SIGTERM, and a resumed session counts on from there. After SIGKILL it does not.
    """
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    saved = None
    with suppress(OSError):
        for record in home.glob(f"projects/*/{session}.jsonl") if session else ():
            for event in json_events(record):
                if event.get("type") == "cost-state":
                    saved = _usage(event | {"total_cost_usd": event.get("totalCostUSD")})
                elif event.get("type") == "assistant":
                    saved = None
    return saved


def _block(block: Any, *, own: bool) -> list[str]:
    match block:
        case {"type": "text", "text": text} if own:
            return said(text)
        case {"type": "tool_use", "name": name}:
            return called(name, block.get("input"))
        case {"type": "tool_result"}:
            return returned(block.get("content"), failed=bool(block.get("is_error")))
    return []


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
