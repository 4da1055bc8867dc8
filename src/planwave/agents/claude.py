"""Claude Code."""

from pathlib import Path

from planwave.agents.base import Agent, Launch, Result, Usage, json_events

_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Claude(Agent):
    reports_cost = True

    def command(self, launch: Launch) -> list[str]:
        rights = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        if launch.read_only:
            rights = ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"]
        model = [f"--model={launch.model}"] if launch.model else []
        output = ["--output-format", "stream-json", "--verbose"]
        return [self.program, "-p", *rights, *output, *model, *self.arguments]

    def read(self, output: Path, errors: Path) -> Result:
        last = None
        for event in json_events(output):
            if event.get("type") == "result":
                last = event
        if last is None:
            return Result(error="it printed no result")
        text = str(last.get("result") or "")
        tokens = last.get("usage") or {}
        usage = Usage(
            sum(tokens.get(key) or 0 for key in _INPUT) if tokens else None,
            tokens.get("output_tokens"),
            last.get("total_cost_usd"),
        )
        # `subtype` stays "success" on API errors.
        if last.get("is_error"):
            return Result(error=text or str(last.get("subtype")), usage=usage)
        denied = (str(each.get("tool_name")) for each in last.get("permission_denials") or ())
        return Result(summary=text, usage=usage, denied=tuple(dict.fromkeys(denied)))
