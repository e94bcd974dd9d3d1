"""A set of tools as a server of the MCP SDK."""

from collections.abc import Callable, Container
from functools import partial
from typing import Any

import anyio.to_thread
import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext

from scrubjay import __version__
from scrubjay.client.tools import INSTRUCTIONS, ToolSet, UnknownTool

Context = ServerRequestContext[Any]


def tool_server(
    tools: ToolSet, run: Callable[[Context, str, dict[str, Any]], Any], allowed: Callable[[Context], Container[str]]
) -> Server[Any]:
    """`run` runs an operation for a request's caller, and `allowed` gives those that the caller may use."""

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": tools.listed(allowed(context))})

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await anyio.to_thread.run_sync(
                tools.call, partial(run, context), params.name, params.arguments or {}
            )
        except UnknownTool as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        return types.CallToolResult.model_validate(result)

    return Server(
        "scrubjay", version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
