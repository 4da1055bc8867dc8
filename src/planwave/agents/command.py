"""The adapter that runs any shell command as an agent."""

from pathlib import Path

from planwave.agents.base import Agent, Launch, Result
from planwave.system.processes import shell, tail


class CommandAgent(Agent):
    """Runs `program` as a shell command, exactly as given: no text is substituted into it."""

    keeps_work = False  # it may be a script that expects a clean start

    def command(self, launch: Launch) -> list[str]:
        return shell(self.program, *self.arguments)

    def variables(self, launch: Launch) -> dict[str, str]:
        return {"PLANWAVE_MODEL": launch.model} if launch.model else {}

    def read(self, output: Path, errors: Path) -> Result:
        return Result(summary=tail(output, 4000))
