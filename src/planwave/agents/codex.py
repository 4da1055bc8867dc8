"""Codex."""

from pathlib import Path

from planwave.agents.base import Agent, Launch, Result, Usage, json_events


class Codex(Agent):
    def command(self, launch: Launch) -> list[str]:
        # Without the network, its sandbox can install no package and reach no test's own server.
        rights = ["-s", "workspace-write", "-c", "sandbox_workspace_write.network_access=true"]
        if launch.read_only:
            rights = ["-s", "read-only"]
        model = [f"--model={launch.model}"] if launch.model else []
        unattended = ["--json", "--skip-git-repo-check", "-c", 'approval_policy="never"']
        return [self.program, "exec", *unattended, *rights, *model, *self.arguments, "-"]

    def read(self, output: Path, errors: Path) -> Result:
        summary, error, usage = "", "it did not finish its turn", Usage()
        for event in json_events(output):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    summary = str(text)
                case {"type": "turn.completed"}:
                    tokens = event.get("usage") or {}
                    error, usage = (
                        "",
                        Usage(tokens.get("input_tokens"), tokens.get("output_tokens")),
                    )
                case {"type": "turn.failed", "error": {"message": message}}:
                    error = str(message)
        return Result(summary=summary, error=error, usage=usage)
