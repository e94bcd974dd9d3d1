"""The HTTP surface. Every request passes the same guard, and every error has the same shape."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import prometheus_client as prometheus
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from scrubjay import __version__
from scrubjay.api.home import Home
from scrubjay.api.operations import OPERATIONS
from scrubjay.api.registry import Operation
from scrubjay.client.catalogue import tools
from scrubjay.client.connection import request_too_large
from scrubjay.client.home import proof
from scrubjay.domain import limits
from scrubjay.domain.errors import Forbidden, ScrubjayError
from scrubjay.serve.guard import host_is_allowed, origin_is_allowed
from scrubjay.serve.mcp import McpEndpoint
from scrubjay.serve.openapi import openapi

log = logging.getLogger(__name__)

_OPEN_TO_ALL = ("/healthz",)
_THREADS = 32
_BUCKETS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.05, 0.25, 1, 10)


class Application:
    def __init__(self, home: Home, stop: Callable[[], None]) -> None:
        self._home, self._stop = home, stop
        self._names = {name.lower() for name in (home.settings.host, *home.settings.allowed_hosts)}
        self._threads = ThreadPoolExecutor(_THREADS, "scrubjay-request")
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)
        self._durations = prometheus.Histogram(
            "scrubjay_request_seconds", "Requests.", ["operation", "status"], buckets=_BUCKETS, registry=self._registry
        )
        gauges: dict[str, tuple[str, Callable[[], float]]] = {
            "open_spaces": ("Spaces that are open.", lambda: home.spaces.open_count),
            "embedding_ready": ("1 while the embedding model works.", lambda: home.embedding.state == "ready"),
        }
        for name, (description, measure) in gauges.items():
            prometheus.Gauge(f"scrubjay_{name}", description, registry=self._registry).set_function(measure)
        self._router = Router(
            [
                *(
                    Route(operation.route, self._endpoint(operation), methods=["POST"])
                    for operation in OPERATIONS.values()
                ),
                *(
                    Route(route, self._endpoint(operation), methods=[method])
                    for operation in OPERATIONS.values()
                    for method, route in operation.also
                ),
                Route("/mcp", McpEndpoint(home), methods=["POST"]),
                Route("/healthz", self._health),
                Route("/metrics", self._metrics),
                Route("/openapi.json", lambda request: JSONResponse(openapi())),
                Route("/v1/tools", lambda request: JSONResponse({"tools": tools()})),
                Route("/v1/stop", self._stop_daemon, methods=["POST"]),
            ],
            redirect_slashes=False,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With an app in the scope, the router raises its 404 and 405 instead of answering in plain text.
        scope["app"] = self
        headers = None
        try:
            self._admit(Request(scope))
            await self._router(scope, receive, send)
            return
        except ClientDisconnect:
            return
        except ScrubjayError as error:
            status, body = error.status, error.body()
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        except HTTPException as error:
            code = "no_such_route" if error.status_code == 404 else "method_not_allowed"
            message = f"{error.detail}. The routes are listed at /openapi.json."
            status, headers = error.status_code, dict(error.headers or {})
            body = ScrubjayError.from_status(404 if status == 404 else 400, code, message).body()
        except Exception:
            log.exception("A request failed")
            status, body = 500, ScrubjayError("internal_error", "The daemon failed; its log has the details.").body()
        await JSONResponse(body, status, headers)(scope, receive, send)

    def _admit(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if not host_is_allowed(host, self._names):
            raise Forbidden("host_not_allowed", "This daemon does not go by that name. Add it to allowed_hosts.")
        if not origin_is_allowed(request.headers.get("origin"), host):
            raise Forbidden("origin_not_allowed", "Requests from other sites are refused.")
        if request.scope["path"] not in _OPEN_TO_ALL:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            request.scope["view"] = self._home.tokens.view(token.strip() if scheme.lower() == "bearer" else "")
        if int(request.headers.get("content-length", 0)) > limits.REQUEST_BYTES:
            raise request_too_large()

    def _endpoint(self, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
        def run(request: Request, body: bytes | dict[str, Any]) -> str:
            return self._home.call(operation.name, request.scope["view"], body, request.path_params).model_dump_json()

        async def endpoint(request: Request) -> Response:
            started, status = time.perf_counter(), 500
            try:
                body = await _read(request) if request.method == "POST" else dict(request.query_params)
                answer = await asyncio.get_running_loop().run_in_executor(self._threads, run, request, body)
                status = 200
                return Response(answer, media_type="application/json")
            except ScrubjayError as error:
                status = error.status
                raise
            finally:
                self._durations.labels(operation.name, status).observe(time.perf_counter() - started)

        return endpoint

    async def _health(self, request: Request) -> Response:
        health = {"status": "ok", "version": __version__}
        if challenge := request.query_params.get("challenge"):
            health["proof"] = proof(self._home.tokens.owner, challenge, request.scope["server"][1])
        return JSONResponse(health)

    async def _metrics(self, request: Request) -> Response:
        return Response(prometheus.generate_latest(self._registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    async def _stop_daemon(self, request: Request) -> Response:
        request.scope["view"].require("own", "Stopping the daemon")
        self._stop()
        return JSONResponse({"stopping": True})


async def _read(request: Request) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limits.REQUEST_BYTES:
            raise request_too_large()
        chunks.append(chunk)
    return b"".join(chunks)
