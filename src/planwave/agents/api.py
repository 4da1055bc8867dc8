"""planwave's own agent, for users who have only a key or an Anthropic-compatible endpoint."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from planwave.agents.arguments import with_model, with_session
from planwave.agents.base import (
    LIMIT_STATUSES,
    Agent,
    Launch,
    Result,
    at,
    is_outage,
    json_events,
    number,
    refusal_of,
    session_id,
    tokens,
    words,
)
from planwave.core.values import Usage


class Api(Agent):
    """Runs the built-in agent with `sys.executable`."""

    kind = "api"

    def command(self, launch: Launch) -> list[str]:
        rights = ["--read-only"] if launch.read_only else []
        # -P keeps a project's own files from being imported in place of planwave's libraries.
        module = ["-P", "-m", "planwave.agents.builtin"]
        arguments = with_model(self.arguments, launch.model)
        arguments = with_session(arguments, "--resume", launch.session)
        return [self.program, *module, *rights, *arguments]

    def read(self, output: Path, errors: Path) -> Result:
        usage, session, answered = Usage(), "", False
        last: dict[str, Any] = {}
        failure: dict[str, Any] = {}  # of the last request, if that failed
        for event in json_events(output):
            match event:
                case {"type": "system", "subtype": "init"}:
                    session = session_id(event.get("session_id"))
                case {"type": "system", "subtype": "api_retry"}:
                    failure = {"status": event.get("error_status")}
                case {"type": "assistant"}:
                    usage += _usage(at(event, "message", "usage"))  # known even after a kill
                    answered, failure = True, {}
                case {"type": "result"}:
                    last = event
                    if "api_error_status" in event:
                        failure = {"status": event["api_error_status"]}
        result = Result(usage=usage, session=session, answered=answered)
        if last and not last.get("is_error"):
            return replace(result, summary=words(last.get("result")))
        status, error = failure.get("status"), words(last.get("result"))
        return replace(
            result,
            error=error or "it printed no result",
            refusal=refusal_of(status, error),
            limited=status in LIMIT_STATUSES,
            resets_at=number(last.get("resets_at")),
            unreachable=bool(failure) and is_outage(status),
        )


def _usage(counts: Any) -> Usage:
    read = (at(counts, f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_"))
    return Usage(tokens(*read), tokens(at(counts, "output_tokens")))
