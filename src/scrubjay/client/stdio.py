"""MCP over stdio, for a server that has only tools. It ends with its stdin.

Every running agent keeps one of these processes, and the MCP SDK alone would make it four times as large. So this
speaks the protocol itself: the revisions that begin with `initialize`, and the one in which each request stands alone.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import Any

from scrubjay import __version__
from scrubjay.client.compact_tools import Call
from scrubjay.client.tools import INSTRUCTIONS, ToolSet, UnknownTool

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "scrubjay", "version": __version__}
_PARSE_ERROR, _INVALID_REQUEST, _NO_METHOD, _INVALID_PARAMS, _INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
_UNSUPPORTED_VERSION = -32022
# Further calls wait, as each takes a connection to the daemon.
_MOST_CALLS = 8
# Calls that are under way as stdin closes get this long, which is enough to start a daemon.
_CLOSING_SECONDS = 5

Message = dict[str, Any]


class _ProtocolError(Exception):
    def __init__(self, code: int, message: str, **more: Any) -> None:
        self.error = {"code": code, "message": message, **more}


def _is_id(value: object) -> bool:
    return type(value) in (str, int)


def _failure(request_id: object, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


class StdioServer:
    def __init__(self, tools: ToolSet, call: Call, allowed: Callable[[], Container[str]], output: int) -> None:
        """`allowed` gives the operations that the caller may use. Answers go to the file descriptor `output`."""
        self._tools, self._call, self._allowed, self._output = tools, call, allowed, output
        self._writing, self._calls = threading.Lock(), threading.Semaphore(_MOST_CALLS)
        # The ids of the requests that are neither answered nor cancelled.
        self._awaited: set[str | int] = set()

    def serve(self, lines: Iterable[bytes]) -> None:
        workers: list[threading.Thread] = []
        for line in filter(bytes.strip, lines):
            try:
                received = json.loads(line)
            except (ValueError, RecursionError):
                self._send(_failure(None, _PARSE_ERROR, "That line is not JSON in UTF-8."))
                continue
            # Revision 2025-03-26 has batches.
            is_batch = isinstance(received, list) and bool(received)
            if messages := [message for message in (received if is_batch else [received]) if self._admit(message)]:
                # A slow call must not hold up a ping, a cancellation or another call.
                worker = threading.Thread(target=self._work, args=(messages, is_batch), daemon=True)
                worker.start()
                workers = [*filter(threading.Thread.is_alive, workers), worker]
        deadline = time.monotonic() + _CLOSING_SECONDS
        for worker in workers:
            worker.join(max(deadline - time.monotonic(), 0))

    def _admit(self, message: Any) -> bool:
        """Take note of a message, and return whether it needs an answer. Notifications and responses do not."""
        if not isinstance(message, dict):
            return True
        if "method" not in message:
            return not ("result" in message or "error" in message)
        if _is_id(message.get("id")):
            self._awaited.add(message["id"])
        params = message["params"] if isinstance(message.get("params"), dict) else {}
        if message["method"] == "notifications/cancelled" and _is_id(params.get("requestId")):
            self._awaited.discard(params["requestId"])
        return "id" in message

    def _work(self, messages: list[Any], is_batch: bool) -> None:
        if answers := list(filter(None, map(self._answer, messages))):
            self._send(answers if is_batch else answers[0])

    def _answer(self, request: Any) -> Message | None:
        """Return the response to a request, or None if it has been cancelled."""
        request_id = request.get("id") if isinstance(request, dict) else None
        if not (_is_id(request_id) and "method" in request):
            return _failure(request_id if _is_id(request_id) else None, _INVALID_REQUEST, "Invalid request")
        try:
            outcome = {"result": self._result(request)}
        except _ProtocolError as refusal:
            outcome = {"error": refusal.error}
        except Exception:
            sys.excepthook(*sys.exc_info())
            outcome = _failure(request_id, _INTERNAL_ERROR, "The server failed; its stderr has the details.")
        with suppress(KeyError):
            self._awaited.remove(request["id"])
            return {"jsonrpc": "2.0", "id": request_id, **outcome}
        return None

    def _result(self, request: Message) -> Message:
        method, params = request["method"], {} if request.get("params") is None else request["params"]
        if request.get("jsonrpc") != "2.0" or not isinstance(method, str) or not isinstance(params, dict):
            raise _ProtocolError(_INVALID_REQUEST, "Invalid request")
        about = {"capabilities": {"tools": {"listChanged": False}}, "instructions": INSTRUCTIONS}
        if method == "initialize":
            asked = params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": agreed, "serverInfo": _SERVER, **about}
        is_stateless = _is_stateless(params)
        result: Message
        if method == "ping" and not is_stateless:
            result = {}
        elif method == "server/discover" and is_stateless:
            result = {"supportedVersions": STATELESS_VERSIONS, **about}
        elif method == "tools/list":
            result = {"tools": self._tools.listed(self._allowed())}
        elif method == "tools/call":
            result = self._call_tool(request["id"], params)
        else:
            raise _ProtocolError(_NO_METHOD, "Method not found", data=method)
        if not is_stateless:
            return result
        caching = {} if method == "tools/call" else {"cacheScope": "private", "ttlMs": 0}
        return result | caching | {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}

    def _call_tool(self, request_id: str | int, params: Message) -> Message:
        name, arguments = params.get("name"), {} if params.get("arguments") is None else params["arguments"]
        if not (isinstance(name, str) and isinstance(arguments, dict)):
            raise _ProtocolError(_INVALID_PARAMS, "A call needs a tool's name, and an object as its arguments.")
        try:
            with self._calls:
                # One that was cancelled while it waited is not run. The daemon finishes one that it has begun.
                return self._tools.call(self._call, name, arguments) if request_id in self._awaited else {}
        except UnknownTool as error:
            raise _ProtocolError(_INVALID_PARAMS, str(error)) from None

    def _send(self, message: Message | list[Message]) -> None:
        # As ASCII, it survives any locale and any half of a surrogate pair.
        data = memoryview(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        # Unbuffered, because Python aborts at exit if a thread holds the lock of stdout's buffer.
        # If the client is gone, stdin is about to end.
        with self._writing, suppress(OSError):
            while data:
                data = data[os.write(self._output, data) :]


def _is_stateless(params: Message) -> bool:
    """Return whether a request names its own protocol version, and refuse it if that cannot be served."""
    meta = params.get("_meta")
    if not (isinstance(meta, dict) and f"{_META}protocolVersion" in meta):
        return False
    if not (isinstance(version := meta[f"{_META}protocolVersion"], str) and f"{_META}clientCapabilities" in meta):
        raise _ProtocolError(_INVALID_PARAMS, "_meta needs the protocol version and the client's capabilities.")
    if version not in STATELESS_VERSIONS:
        versions = {"supported": STATELESS_VERSIONS, "requested": version}
        raise _ProtocolError(_UNSUPPORTED_VERSION, "Unsupported protocol version", data=versions)
    return True
