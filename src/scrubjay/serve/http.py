"""The HTTP surface. Every request passes the same guard, and every error has the same shape."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import prometheus_client as prometheus
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from scrubjay import __version__
from scrubjay.api.home import Home
from scrubjay.api.operations import OPERATIONS
from scrubjay.api.registry import Operation, operations_for
from scrubjay.api.spaces import MOST_CALLERS
from scrubjay.client.catalogue import tools
from scrubjay.client.home import proof
from scrubjay.domain import limits
from scrubjay.domain.errors import Forbidden, ScrubjayError, Unavailable
from scrubjay.domain.machine_zone import ZONE_HEADER
from scrubjay.domain.view import View
from scrubjay.serve.guard import bearer, host_is_allowed, limited, origin_is_allowed
from scrubjay.serve.mcp import McpEndpoint
from scrubjay.serve.openapi import openapi
from scrubjay.serve.reporting import Metrics, logged_failure
from scrubjay.serve.scratch import scratch_file
from scrubjay.store.database import DATABASE_UNAVAILABLE

T = TypeVar("T")

_PROBES = ("/healthz", "/readyz")
_DATABASE_SECONDS = 5
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class Application:
    def __init__(self, home: Home, metrics: Metrics, stop: Callable[[], None]) -> None:
        self._home, self._metrics, self._stop = home, metrics, stop
        self._names = {name.lower() for name in (home.settings.host, *home.settings.allowed_hosts)}
        self._threads = ThreadPoolExecutor(2 * MOST_CALLERS, "scrubjay-request")
        routes = [Route(declared.route, self._endpoint(declared), methods=["POST"]) for declared in OPERATIONS.values()]
        routes += [
            Route(route, self._endpoint(operation), methods=[method])
            for operation in OPERATIONS.values()
            for method, route in operation.also
        ]
        if "mcp" in home.settings.surfaces:
            routes.append(Route("/mcp", McpEndpoint(home, metrics, compact=False), methods=["POST"]))
            routes.append(Route("/mcp/compact", McpEndpoint(home, metrics, compact=True), methods=["POST"]))
        routes += [
            Route("/healthz", self._health),
            Route("/readyz", self._readiness),
            Route("/metrics", self._show_metrics),
            Route("/openapi.json", lambda request: JSONResponse(openapi(tuple(operations_for(request.scope["view"]))))),
            Route("/v1/tools", self._tools),
            Route("/v1/notices", self._notices),
            Route("/v1/stop", self._stop_daemon, methods=["POST"]),
        ]
        self._router = Router(routes, redirect_slashes=False)

    @cached_property
    def _web(self) -> ASGIApp:
        """Loaded with its first request, as most daemons never get one."""
        from scrubjay.serve.web.app import WebApp

        return WebApp(self._home, self._metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With an app in the scope, the router raises its 404 and 405 instead of answering in plain text.
        scope["app"] = self
        try:
            request, path = Request(scope), scope["path"]
            if path in _PROBES:
                await self._router(scope, receive, send)
                return
            is_web = path == "/" or path.split("/")[1] in ("app", "wiki")
            with self._metrics.request("http", None, None):
                self._guard(request)
                if not is_web:
                    scope["view"] = view = await self._authenticate(request)
                    is_archive = path == "/v1/import" and view.is_owner
                    receive = limited(
                        request, receive, limits.ARCHIVE_BYTES if is_archive else self._home.most_bytes(view)
                    )
            await (self._web if is_web else self._router)(scope, receive, send)
            return
        except ClientDisconnect:
            return
        except asyncio.CancelledError:
            status, headers = 503, _HEADERS.get(503)
            body = Unavailable("closed", "The daemon is stopping. A write may or may not have been applied.").body()
        except ScrubjayError as error:
            status, body, headers = error.status, error.body(), _HEADERS.get(error.status)
        except HTTPException as error:
            code = "no_such_route" if error.status_code == 404 else "method_not_allowed"
            message = f"{error.detail}. The routes are listed at /openapi.json."
            status, headers = error.status_code, dict(error.headers or {})
            body = ScrubjayError.from_status(404 if status == 404 else 400, code, message).body()
        except Exception:
            status, body, headers = 500, logged_failure().body(), None
        await JSONResponse(body, status, headers)(scope, receive, send)

    def _guard(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if not host_is_allowed(host, self._names):
            raise Forbidden("host_not_allowed", "This daemon does not go by that name. Add it to allowed_hosts.")
        if not origin_is_allowed(request.headers.get("origin"), host):
            raise Forbidden("origin_not_allowed", "Requests from other sites are refused.")

    async def _authenticate(self, request: Request) -> View:
        tokens, token = self._home.tokens, bearer(request.headers.get("authorization", ""))
        return await self._promptly(tokens.view, token) if tokens.is_remote(token) else tokens.view(token)

    async def _promptly(self, work: Callable[..., T], *arguments: Any) -> T:
        """A database that hangs, unlike one that is gone, gives no error."""
        try:
            return await asyncio.wait_for(self._apart(work, *arguments), _DATABASE_SECONDS)
        except TimeoutError:
            raise Unavailable(DATABASE_UNAVAILABLE, "The database does not answer. Try again.") from None

    async def _apart(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def _endpoint(self, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
        def run(request: Request, body: bytes | dict[str, Any], file: Path | None = None) -> str:
            view, zone = request.scope["view"], request.headers.get(ZONE_HEADER)
            return self._home.call(operation.name, view, body, request.path_params, file, zone).model_dump_json()

        async def plain(request: Request) -> Response:
            body = await request.body() if request.method == "POST" else dict(request.query_params)
            return Response(await self._apart(run, request, body), media_type="application/json")

        async def with_file(request: Request) -> Response:
            request.scope["view"].require(operation.permission, operation.name)
            with scratch_file(self._home) as (file, tidy):
                if operation.file == "body":
                    await _save(request, file)
                # An export's fields may be in a JSON body too, which must not be passed over.
                body = b"" if operation.file == "body" else await request.body()
                request.scope["path_params"] = dict(request.query_params)
                answer = await self._apart(run, request, body, file)
            if operation.file == "answer":
                return FileResponse(file, media_type="application/zip", background=tidy)
            return Response(answer, media_type="application/json", background=tidy)

        async def endpoint(request: Request) -> Response:
            with self._metrics.request("http", operation.name, request.scope["view"]):
                return await (with_file if operation.file else plain)(request)

        return endpoint

    async def _health(self, request: Request) -> Response:
        health = {"status": "ok", "version": __version__}
        if challenge := request.query_params.get("challenge"):
            self._guard(request)
            health["proof"] = proof(self._home.tokens.owner, challenge, request.scope["server"][1])
        return JSONResponse(health)

    async def _readiness(self, request: Request) -> Response:
        """It needs no token, so it does not say why."""
        embedding = self._home.embedding
        with suppress(ScrubjayError):
            await self._promptly(self._home.stores.ping)
            if embedding.state != "loading" and (embedding.state == "ready" or not embedding.required):
                return JSONResponse({"status": "ready"})
        raise Unavailable("not_ready", "The database is unavailable, or the embedding model is not loaded.")

    async def _tools(self, request: Request) -> Response:
        allowed = operations_for(request.scope["view"])
        return JSONResponse({"tools": [tool for tool in tools() if tool["name"] in allowed]})

    async def _show_metrics(self, request: Request) -> Response:
        return Response(prometheus.generate_latest(self._metrics.registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    async def _notices(self, request: Request) -> Response:
        request.scope["view"].require("own", "Reading the daemon's notices")
        await self._apart(self._home.config.refresh)
        return JSONResponse({"notices": list(filter(None, [self._home.config.notice]))})

    async def _stop_daemon(self, request: Request) -> Response:
        request.scope["view"].require("own", "Stopping the daemon")
        self._stop()
        return JSONResponse({"stopping": True})


async def _save(request: Request, file: Path) -> None:
    try:
        with file.open("wb") as stream:
            async for chunk in request.stream():
                stream.write(chunk)
    except OSError as error:
        raise Unavailable("storage_error", f"The disk refused: {error.strerror}.") from error
