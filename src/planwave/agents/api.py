"""planwave's own agent, for users who have only a key or an Anthropic-compatible endpoint."""

from pathlib import Path
from typing import Any

from planwave.agents.arguments import with_model
from planwave.agents.base import (
    Agent,
    Launch,
    Result,
    at,
    json_events,
    number,
    refusal_of,
    tokens,
    words,
)
from planwave.agents.builtin.model import LIMITED, missing
from planwave.core.values import Usage

__all__ = ["Api", "missing"]


class Api(Agent):
    """Runs the built-in agent with `sys.executable`. `missing()` checks for the SDK and a login."""

    def command(self, launch: Launch) -> list[str]:
        rights = ["--read-only"] if launch.read_only else []
        # -P keeps a project's own files from being imported in place of planwave's libraries.
        module = ["-P", "-m", "planwave.agents.builtin"]
        return [self.program, *module, *rights, *with_model(self.arguments, launch.model)]

    def read(self, output: Path, errors: Path) -> Result:
        usage, last = Usage(), None
        for event in json_events(output):
            if event.get("type") == "assistant":
                usage += _usage(at(event, "message", "usage"))  # known even after a kill
            elif event.get("type") == "result":
                last = event
        if last is None:
            return Result(error="it printed no result", usage=usage)
        if not last.get("is_error"):
            return Result(summary=words(last.get("result")), usage=usage)
        status, error = last.get("api_error_status"), words(last.get("result"))
        return Result(
            error=error or "it failed",
            usage=usage,
            refusal=refusal_of(status, error),
            limited=status in LIMITED,
            resets_at=number(last.get("resets_at")),
        )


def _usage(counts: Any) -> Usage:
    read = (at(counts, f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_"))
    return Usage(tokens(*read), tokens(at(counts, "output_tokens")))
