"""planwave's own agent, for users who have only a key or an Anthropic-compatible endpoint."""

from pathlib import Path
from typing import Any

from planwave.agents.base import Agent, Launch, Result, Usage, json_events
from planwave.agents.builtin.model import LIMITED, missing

__all__ = ["Api", "missing"]


class Api(Agent):
    """`program` is `sys.executable`. `missing()` tells whether the SDK and a key are there."""

    def command(self, launch: Launch) -> list[str]:
        model = [f"--model={launch.model}"] if launch.model else []
        rights = ["--read-only"] if launch.read_only else []
        # -P keeps a project's own files from being imported in place of planwave's libraries.
        module = ["-P", "-m", "planwave.agents.builtin"]
        return [self.program, *module, *model, *rights, *self.arguments]

    def read(self, output: Path, errors: Path) -> Result:
        usage, last = Usage(), None
        for event in json_events(output):
            if event.get("type") == "assistant":
                usage += _usage(event["message"].get("usage", {}))  # known even after a kill
            elif event.get("type") == "result":
                last = event
        if last is None:
            return Result(error="it printed no result", usage=usage)
        if not last["is_error"]:
            return Result(summary=last["result"], usage=usage)
        status = last.get("api_error_status")
        return Result(
            error=last["result"],
            usage=usage,
            unauthorised=status == 401,
            limited=status in LIMITED,
            resets_at=last.get("resets_at"),
        )


def _usage(tokens: dict[str, Any]) -> Usage:
    read = [count for key, count in tokens.items() if key.endswith("input_tokens")]
    return Usage(sum(read) if read else None, tokens.get("output_tokens"))
