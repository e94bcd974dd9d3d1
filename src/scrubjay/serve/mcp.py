"""MCP over streamable HTTP. Its SDK takes most of a second to import, so it starts with its first request."""

import asyncio
import importlib
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope, Send

from scrubjay.api.home import Home
from scrubjay.api.registry import operations_for
from scrubjay.client.tools import tool_set
from scrubjay.domain import limits
from scrubjay.domain.machine_zone import ZONE_HEADER
from scrubjay.serve.reporting import Metrics

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


def _as_an_agent(given: dict[str, Any]) -> dict[str, Any]:
    """A name that an agent typed must be known."""
    if given.get("project") or given.get("cwd"):
        return given | {"new_project": given.get("new_project") or False}
    return given


class McpEndpoint:
    def __init__(self, home: Home, metrics: Metrics, compact: bool) -> None:
        self._home, self._metrics, self._compact = home, metrics, compact
        self._manager: asyncio.Future[StreamableHTTPSessionManager] | None = None
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._manager is None:
            self._manager = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(self._run(self._manager))
        await (await asyncio.shield(self._manager)).handle_request(scope, receive, send)

    async def _run(self, started: "asyncio.Future[StreamableHTTPSessionManager]") -> None:
        await asyncio.to_thread(importlib.import_module, "scrubjay.serve.mcp_server")
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from scrubjay.serve.mcp_server import tool_server

        def run(context: Any, name: str, arguments: dict[str, Any]) -> Any:
            with self._metrics.request("mcp", name, view := context.request.scope["view"]):
                zone = context.request.headers.get(ZONE_HEADER)
                return self._home.call(name, view, _as_an_agent(arguments), zone=zone).model_dump(mode="json")

        def allowed(context: Any) -> list[str]:
            return operations_for(context.request.scope["view"])

        server = tool_server(tool_set(self._compact), run, allowed)
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=limits.REQUEST_BYTES
        )
        async with manager.run():
            started.set_result(manager)
            await asyncio.Event().wait()
