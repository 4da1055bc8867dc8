"""An agent that speaks the Agent Client Protocol through the SDK, and does as a test tells it.

Each prompt takes the next list of steps from `$SIDE/turns.json`. A step names a method of `Turn`
and its arguments. What the agent is told goes to `$SIDE/heard`, one JSON list to a line.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import acp
from acp import schema

SIDE = Path(os.environ["SIDE"])
REPORT = (
    "sed -i.old -e 's/Not Completed$/Completed/' -e 's/log\\*\\*:$/& Did it./'"
    ' -e \'s/created\\*\\*:$/& some files/\' "$PLANWAVE_TASK_FILE"; rm "$PLANWAVE_TASK_FILE.old"'
)
PERMISSIONS = [
    schema.PermissionOption(option_id=f"{kind}!", name=kind, kind=kind)
    for kind in ("allow_always", "reject_always", "allow_once", "reject_once")
]


def hear(*told):
    with open(SIDE / "heard", "a") as file:
        print(json.dumps(told), file=file)


def choice(name, *values):
    options = [{"value": value, "name": value} for value in values]
    fields = {"id": f"the-{name}", "name": name, "category": name, "type": "select"}
    return schema.SessionConfigOptionSelect(**fields, current_value=values[0], options=options)


class Turn:
    def __init__(self, client, session):
        self.client, self.session, self.cancelled = client, session, asyncio.Event()

    async def send(self, update):
        await self.client.session_update(session_id=self.session, update=update)

    async def say(self, *pieces):
        for piece in pieces:
            content = schema.TextContentBlock(type="text", text=piece)
            await self.send(
                schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
            )

    async def tool(self, kind, command, ask=True):
        call = {"tool_call_id": uuid.uuid4().hex}
        start = schema.ToolCallStart(session_update="tool_call", title="…", kind=kind, **call)
        await self.send(start)
        call["raw_input"], outcome = {"command": command}, "allow_once!"
        if ask:
            answer = await self.client.request_permission(
                session_id=self.session,
                tool_call=schema.ToolCallUpdate(**call),
                options=PERMISSIONS,
            )
            hear("permission", kind, outcome := answer.outcome.option_id)
        allowed = outcome == "allow_once!"
        call["raw_output"] = subprocess.getoutput(command) if allowed else ""
        call["status"] = "completed" if allowed else "failed"
        await self.send(schema.ToolCallProgress(session_update="tool_call_update", **call))

    async def report(self):
        await self.tool("edit", REPORT, ask=False)

    async def total(self, read, written, dollars):
        counts = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        totals = {"cumulative_usage": counts, "cost": {"amount": dollars, "currency": "USD"}}
        await self.send(schema.UsageUpdate(session_update="usage_update", used=1, size=9, **totals))

    async def fail(self, code, message, data=None):
        raise acp.RequestError(code, message, data)

    async def crash(self):
        subprocess.Popen(["sleep", "900"])  # which holds the agent's output open
        os._exit(7)

    async def wait(self):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # so that only the protocol can end the turn
        (SIDE / "waiting").write_text(str(os.getpid()))
        await self.cancelled.wait()


class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        abilities = schema.AgentCapabilities(load_session="--no-resume" not in sys.argv)
        return schema.InitializeResponse(protocol_version=1, agent_capabilities=abilities)

    async def new_session(self, cwd, **_):
        if "--logged-out" in sys.argv:
            raise acp.RequestError.auth_required()
        options = [choice("model", "small", "large"), choice("mode", "anything", "read-only")]
        self.folder = cwd
        return schema.NewSessionResponse(session_id=f"-a {uuid.uuid4()}", config_options=options)

    async def load_session(self, cwd, session_id, **_):
        hear("load", session_id)
        if "--forgetful" in sys.argv:
            raise acp.RequestError.internal_error({"details": "Not found"})
        self.folder = cwd
        await Turn(self.client, session_id).say("This is history.")
        return schema.LoadSessionResponse()

    async def set_config_option(self, config_id, value, **_):
        if value not in ("small", "large", "read-only"):
            raise acp.RequestError.invalid_params()
        hear("option", config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=[])

    async def prompt(self, session_id, prompt, **_):
        assert self.folder == os.getcwd()
        hear("prompt", session_id, prompt[0].text, sys.argv[1:])
        steps, *later = json.loads((SIDE / "turns.json").read_text())
        (SIDE / "turns.json").write_text(json.dumps(later))
        self.turn = Turn(self.client, session_id)
        for name, *arguments in steps:
            await getattr(self.turn, name)(*arguments)
        cancelled = self.turn.cancelled.is_set()
        return schema.PromptResponse(stop_reason="cancelled" if cancelled else "end_turn")

    async def cancel(self, session_id, **_):
        hear("cancel", session_id)
        self.turn.cancelled.set()


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
