"""The task tools and the plan tools over the Model Context Protocol, on stdin and stdout."""

import asyncio
from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from planwave import TaskManager, __version__
from planwave.agents.builtin.task_tools import GUIDE, task_tools
from planwave.agents.builtin.tools import Tool, Toolbox
from planwave.ui.plan_tools import plan_tools


def serve(manager: Callable[[], TaskManager]) -> None:
    """Serve the tools until the client closes stdin."""
    asyncio.run(_serve(Toolbox([*task_tools(manager), *plan_tools(manager)])))


async def _serve(toolbox: Toolbox) -> None:
    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in toolbox])

    async def call_tool(
        _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # In a thread, so that a call which waits for a lock or a run holds up no other.
        reply = await asyncio.to_thread(toolbox.call, call.name, call.arguments or {})
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=reply.text)]
        return types.CallToolResult(content=content, is_error=reply.is_error)

    server = Server(
        "planwave",
        version=__version__,
        instructions=GUIDE,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.about,
        input_schema=tool.schema(),
        annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
    )
