"""The adapter for Codex."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from planwave.agents.arguments import mentions, with_model, without
from planwave.agents.base import (
    LIMIT_STATUSES,
    Agent,
    Launch,
    Refusal,
    Result,
    Unavailable,
    at,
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
from planwave.system.places import user_cache

_UNFINISHED = "it did not finish its turn"
_SANDBOX_OPTIONS = ("-s", "--sandbox")
_SANDBOX_SWITCHES = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--approve-for-me")
_OTHER_SETTINGS = ("-c", "--config", "-p", "--profile", "--oss", "--ignore-user-config", "--remote")
_CACHES = {
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
}
# A failed turn has only a message. These match Codex's own opening words, and nothing it quotes.
_STATUS = regex(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})\b")
_LIMIT = regex(
    r"You.ve hit your usage limit|Selected model is at capacity|We.re currently experiencing high"
    r"|(?:stream disconnected before completion: )?Rate limit (?:reached|exceeded)",
    re.IGNORECASE,
)
_NETWORK = regex(
    r"Connection failed|Error while reading the server response|request timed out"
    r"|stream disconnected before completion: (?:error sending request|Transport error|IO error"
    r"|stream closed|idle timeout|(?:failed to send )?websocket"
    r"|An error occurred while processing)",
    re.IGNORECASE,
)
_RETRY = regex(r"Reconnecting\.\.\. [^(]*\((.*)\)", re.DOTALL)
_REFUSALS = {
    "Missing environment variable": Refusal.LOGIN,
    "Your access token could not be refreshed": Refusal.LOGIN,
    "Quota exceeded": Refusal.CREDIT,
}
_RESET = regex(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)")


class Codex(Agent):
    kind = "codex"
    has_sandbox = True

    def prepare(self, root: Path, models: Collection[str]) -> Unavailable | None:
        with suppress(OSError):  # then only the installing of packages fails, and says why
            _caches().mkdir(parents=True, exist_ok=True)
        if mentions(self.arguments, *_OTHER_SETTINGS) or Path("/etc/codex").exists():
            return None
        settings = _settings()  # a project's own settings never choose the provider
        provider = words(settings.get("model_provider")) or "openai"
        if provider != "openai" or settings.keys() & {"profile", "openai_base_url"}:
            key = words(at(settings, "model_providers", provider, "env_key"))
            if key and not os.environ.get(key) and not (_home() / ".env").exists():
                return Unavailable(f"its provider {provider} has no key", f"set {key}")
        elif not any(map(os.environ.get, ("CODEX_API_KEY", "OPENAI_BASE_URL"))):
            status = self._ask(root, "login", "status")
            if status and status.returncode and "Not logged in" in status.stderr:
                return Unavailable("it is not logged in", "run `codex login`, or set CODEX_API_KEY")
        return None

    def command(self, launch: Launch) -> list[str]:
        arguments = with_model(self.arguments, launch.model)
        if launch.read_only:
            arguments = without(arguments, _SANDBOX_OPTIONS, _SANDBOX_SWITCHES)
            rights = ["-s", "read-only" if launch.may_confine else "danger-full-access"]
        else:
            chosen = mentions(arguments, *_SANDBOX_OPTIONS, *_SANDBOX_SWITCHES)
            mode = "workspace-write" if launch.may_confine else "danger-full-access"
            rights = [] if chosen else ["-s", mode]
            # Without the network, its sandbox can install no package and reach no test's server.
            rights += ["-c", "sandbox_workspace_write.network_access=true"]
            rights += ["--add-dir", str(_caches())]
        unattended = ["--json", "--skip-git-repo-check", "-c", 'approval_policy="never"']
        unattended += ["-c", "features.unbounded_connection_retries=false"]
        # A login shell's profile may reset PATH, and so lose `planwave` and the project's tools.
        unattended += ["-c", "allow_login_shell=false"]
        trust = self._trust(launch.folder)
        resume = ["resume", launch.session] if launch.session else []
        return [self.program, "exec", *unattended, *rights, *trust, *arguments, *resume, "-"]

    def _trust(self, folder: Path) -> list[str]:
        """Pass a project's trust on to its workspace, or Codex ignores the `.codex` in it."""
        projects, root = _settings().get("projects"), self.location.root
        if not projects or folder == root:
            return []
        record = at(projects, str(root)) or at(projects, str(self.location.main_checkout()))
        if at(record, "trust_level") != "trusted":
            return []
        key = json.dumps(str(folder), ensure_ascii=False)
        return ["-c", f'projects={{{key}={{trust_level="trusted"}}}}']

    def variables(self, launch: Launch) -> dict[str, str]:
        """Give package managers separate caches, so the sandbox cannot poison the user's own."""
        return {name: str(_caches() / folder) for name, folder in _CACHES.items()}

    def read(self, output: Path, errors: Path) -> Result:
        summary, thread, error, usage = "", "", _UNFINISHED, None
        answered = False
        for event in json_events(output):
            match event:
                case {"type": "thread.started", "thread_id": given}:
                    thread = session_id(given)
                case {"type": "item.started" | "item.completed", "item": {"type": kind} as item}:
                    if kind != "error":  # those are Codex's own warnings
                        answered, error = True, _UNFINISHED
                    if kind == "agent_message":
                        summary = words(item.get("text"))
                case {"type": "error", "message": message} if retry := _RETRY.match(words(message)):
                    error = retry[1] or error  # it stands if the process is killed now
                case {"type": "turn.completed"}:
                    error, usage = "", _usage(event.get("usage"))
                case {"type": "turn.failed"}:
                    error = words(at(event, "error", "message")) or "it gave no reason"
        status = int(found[1]) if (found := _STATUS.match(error)) else None
        limited = status in LIMIT_STATUSES or bool(_LIMIT.match(error))
        named = (kind for opening, kind in _REFUSALS.items() if error.startswith(opening))
        forgotten, recorded = _recorded_usage(thread)
        usage = forgotten + (usage or recorded)
        return Result(
            summary=summary,
            error=error,
            usage=usage,
            refusal=refusal_of(status, error) or next(named, None),
            limited=limited,
            resets_at=_reset(error) if limited else None,
            unreachable=is_outage(status) if status else bool(_NETWORK.match(error)),
            session=thread,
            cumulative=usage != Usage(),
            answered=answered,
        )

    @staticmethod
    def entries(event: dict[str, Any]) -> list[str] | None:
        match event:
            case {"type": "item.started", "item": {"type": "command_execution", "command": text}}:
                return called("Bash", _script(words(text)))
            case {"type": "item.completed", "item": dict(item)}:
                return _item(item)
            case {"type": "error", "message": message}:
                return trouble(message)  # `turn.failed` repeats the last of these
            case {"type": str(kind)} if kind.startswith(("thread.", "turn.", "item.")):
                return []
        return None


def _item(item: dict[str, Any]) -> list[str]:
    match item:
        case {"type": "agent_message", "text": text}:
            return said(text)
        case {"type": "command_execution"}:
            return returned(item.get("aggregated_output"), failed=item.get("exit_code") != 0)
        case {"type": "file_change", "changes": list(changes)}:
            edit = called("Edit", ", ".join(words(at(each, "path")) for each in changes))
            return edit + returned("", failed=item.get("status") == "failed")
        case {"type": "mcp_tool_call", "tool": tool}:
            return called(tool, item.get("arguments"))
        case {"type": "web_search", "query": query}:
            return called("Search", query)
    return []


def _script(command: str) -> str:
    """Return the script that the model asked to run, without the `sh -c` around it."""
    with suppress(ValueError):
        match shlex.split(command[:10_000]):
            case [_, "-lc" | "-c", script]:
                return script
    return command


def _usage(counts: Any) -> Usage:
    return Usage(tokens(at(counts, "input_tokens")), tokens(at(counts, "output_tokens")))


def _recorded_usage(thread: str) -> tuple[Usage, Usage]:
    """Return what Codex's total for the thread has forgotten, and that total, from its record.

    A failed or killed turn prints no total, and a full context window sets it back to 0.
    """
    forgotten = total = Usage()
    with suppress(OSError):
        for record in _home().glob(f"sessions/*/*/*/rollout-*-{thread}.jsonl") if thread else ():
            for event in json_events(record):
                if counts := at(event, "payload", "info", "total_token_usage"):
                    before, total = total, _usage(counts)
                    forgotten += before if total.input_tokens == 0 else Usage()
    return forgotten, total


def _reset(error: str) -> float | None:
    """Return when a limit ends. Codex gives local time without seconds, and no date for today."""
    if not (found := _RESET.search(error)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else date.today().strftime("%b %d %Y")
    with suppress(ValueError, OverflowError):
        moment = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p")
        return (moment + timedelta(minutes=1)).timestamp()
    return None


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _caches() -> Path:
    return user_cache().resolve() / "codex-packages"


def _settings() -> dict[str, Any]:
    try:
        return tomllib.loads((_home() / "config.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
