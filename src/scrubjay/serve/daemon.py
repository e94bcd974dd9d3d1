"""The daemon: one process that owns a home and serves it."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn

from scrubjay.api.home import Home
from scrubjay.api.live_settings import LiveSettings
from scrubjay.api.settings import Settings, load_settings
from scrubjay.api.spaces import DEFAULT_SPACE
from scrubjay.client.connection import KEEP_ALIVE_SECONDS
from scrubjay.client.home import HomeLock, agent_token, announce_daemon, home_in_use, read_daemon_url, withdraw_daemon
from scrubjay.domain.errors import Conflict, Invalid, ScrubjayError, Unavailable
from scrubjay.hosts.following import Follower
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.shipping import Call
from scrubjay.serve.guard import bracketed, is_loopback
from scrubjay.serve.http import Application
from scrubjay.serve.reporting import Metrics, start_logging
from scrubjay.system import collect_seldom, share_one_heap

log = logging.getLogger(__name__)

# A client that is only checking the lock lets go of it at once.
_LOCK_SECONDS = 1
_SHUTDOWN_SECONDS, _EXIT_SECONDS = 10, 15
# With the default of 5 ms, each time a search let go of the interpreter it would wait that long for indexing.
_SWITCH_SECONDS = 0.0005


class _Server(uvicorn.Server):
    lock: HomeLock
    url: str
    grpc: str | None
    config_file: LiveSettings

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        grpc = {"grpc": self.grpc} if self.grpc else {}
        announce_daemon(self.lock.folder, {"url": self.url, "pid": os.getpid(), **grpc})
        log.info("Serving %s at %s", self.lock.folder, self.url)

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            # Jobs must not go on with a model that has been taken out, just because no request comes.
            await asyncio.to_thread(self.config_file.refresh)
        # A daemon whose home was deleted could never be found or stopped again.
        abandoned = counter % 10 == 0 and read_daemon_url(self.lock.folder) != self.url
        return abandoned or await super().on_tick(counter)


def _listen(host: str, port: int, any_port: bool) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if any_port and port:
            return _listen(host, 0, any_port=False)
        problem = f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --host or --port."
        raise Unavailable("cannot_listen", problem) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(home: Home) -> None:
    try:
        with home.spaces.use(DEFAULT_SPACE):
            pass
    except (ScrubjayError, OSError) as error:
        # The first request meets the same error, and reports it.
        log.warning("The default space cannot be opened: %s", error)
    finally:
        collect_seldom(False)


def _caller(home: Home, installed: Installed) -> Call | None:
    if installed.url:
        return None
    token = installed.token or agent_token(home.tokens.owner, installed.host, installed.space or DEFAULT_SPACE)
    return lambda name, fields: home.call(name, home.tokens.view(token), fields).model_dump()


def _start_grpc(home: Home, metrics: Metrics) -> tuple[Callable[[], object], str | None]:
    if home.settings.grpc_port is None:
        return lambda: None, None
    try:
        from scrubjay.serve.rpc import start
    except ImportError:
        raise Invalid("invalid_config", "gRPC needs the `grpc` extra: install scrubjay[grpc].") from None
    server, address = start(home, metrics)
    return lambda: server.stop(_SHUTDOWN_SECONDS).wait(), address


def _check_exposure(settings: Settings) -> None:
    if not (is_loopback(settings.host) or settings.tls_cert or settings.behind_proxy):
        raise Invalid(
            "plain_text_exposed",
            f"On {settings.host}, tokens and memory would cross the network in plain text. Give tls_cert and tls_key,"
            " or set behind_proxy if a proxy in front terminates TLS.",
        )
    try:
        if settings.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        problem = f"{settings.tls_cert} and {settings.tls_key} must be a certificate and its key, in PEM: {error}."
        raise Invalid("invalid_config", problem) from None


def serve(folder: Path, on_demand: bool, overrides: dict[str, Any]) -> None:
    settings = load_settings(folder, overrides)
    _check_exposure(settings)
    start_logging(settings.log_format)
    lock = HomeLock(folder)
    if not lock.acquire(_LOCK_SECONDS):
        if url := read_daemon_url(folder):
            raise Conflict("daemon_running", f"A daemon already serves {folder} at {url}. End it with `scrubjay stop`.")
        raise home_in_use(folder)
    withdraw_daemon(folder)
    sys.setswitchinterval(_SWITCH_SECONDS)
    share_one_heap()
    home = Home(lock, None, **overrides)
    with contextlib.closing(home), _listen(settings.host, settings.port, on_demand) as listener:
        metrics = Metrics(home)
        config = uvicorn.Config(
            Application(home, metrics, stop=lambda: setattr(server, "should_exit", True)),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = _Server(config)
        server.config_file = home.config
        address, bound = listener.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        server.lock, server.url = lock, f"http{'s' * bool(settings.tls_cert)}://{bracketed(address)}:{bound}"
        stop_grpc, server.grpc = _start_grpc(home, metrics)
        threading.Thread(target=_warm_up, args=(home,), name="scrubjay-warm-up", daemon=True).start()
        # uvicorn raises the signal again once it has stopped, which would skip our own clean-up.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        # What is loaded by now lives as long as the process, so the collector need not walk it.
        gc.freeze()
        follower = Follower(folder, partial(_caller, home))
        home.before_wake = follower.before_wake
        follower.start()
        try:
            server.run([listener])
        finally:
            # A thread that waits for the database cannot be ended, and every write is safe against a crash.
            (last_resort := threading.Timer(_EXIT_SECONDS, os._exit, [1])).daemon = True
            last_resort.start()
            stop_grpc()
            follower.close()
            if read_daemon_url(folder) == server.url:
                withdraw_daemon(folder)
