"""Finds the home's daemon, and starts it if need be: once, however many clients ask."""

import hmac
import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from scrubjay import __version__
from scrubjay.client.connection import Connection, Link, post, remote
from scrubjay.client.home import LOG_FILE, HomeLock, agent_token, home_in_use, proof, read_daemon_url, read_owner_token
from scrubjay.client.wire import Wire
from scrubjay.domain.errors import Invalid, ScrubjayError, Unavailable

# A first start compiles the package, on a machine that may be busy.
_START_SECONDS = 60
# A program that owns the home without serving it may be about to end.
_OWNER_SECONDS = 10
_STOP_SECONDS = 60
_LOG_BYTES = 1 << 20
# A daemon that a client starts inherits the lock on this file. So it is known from its first moment to its last,
# even if that client is a hook that has run out of time.
_ALIVE_FILE = "daemon.lock"


def connect(
    home: Path,
    url: str | None = None,
    token: str | None = None,
    *,
    agent: tuple[str, str] | None = None,
    lean: bool = False,
) -> Connection:
    """To `url` or SCRUBJAY_URL, or else to the home's own daemon: as its owner, or as (agent, space)."""
    url, token = url or os.environ.get("SCRUBJAY_URL"), (token or os.environ.get("SCRUBJAY_TOKEN", "")).strip()
    if url and token:
        return Connection(lambda: remote(url, token))
    if url and url.rstrip("/") != read_daemon_url(home):
        raise Invalid("token_missing", f"Set SCRUBJAY_TOKEN to use the daemon at {url}.")
    return local(home, token, agent, lean)


def local(home: Path, token: str | None = None, agent: tuple[str, str] | None = None, lean: bool = False) -> Connection:
    """To the home's own daemon, whatever the environment says. `lean` keeps a long-lived process small."""

    def open_link() -> Link:
        link = _ensure_apart(home) if lean else ensure(home)
        return link._replace(token=token or (agent_token(link.token, *agent) if agent else link.token))

    return Connection(open_link)


def find(home: Path) -> tuple[Link, str] | None:
    """The running daemon and its version, once it has shown that it knows the owner's token."""
    url, token = read_daemon_url(home), read_owner_token(home)
    if not (url and token):
        return None
    connection, challenge = None, os.urandom(16).hex()
    with suppress(OSError, ValueError, KeyError, TypeError, ScrubjayError):
        connection = Wire(url)
        health = json.loads(connection.exchange("GET", f"/healthz?challenge={challenge}", {})[1])
        if hmac.compare_digest(health["proof"], proof(token, challenge, connection.port)):
            return Link(connection, token), health["version"]
    if connection:
        connection.close()
    return None


def _is_older(version: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", text)[:3]]

    return numbers(version) < numbers(__version__)


def _current(home: Path) -> Link | None:
    if not (found := find(home)):
        return None
    if _is_older(found[1]):
        found[0].wire.close()
        return None
    return found[0]


def ensure(home: Path) -> Link:
    if link := _current(home):
        return link
    starting, began = HomeLock(home, "start.lock"), time.monotonic()
    if not starting.acquire(2 * _START_SECONDS):
        raise home_in_use(home)
    try:
        while not (link := _current(home)):
            if not (is_alive := _is_alive(home)) and HomeLock(home).is_free():
                return _start(home)
            if found := find(home):
                _stop(home, found[0]) if _is_older(found[1]) else found[0].wire.close()
            elif time.monotonic() > began + (_START_SECONDS if is_alive else _OWNER_SECONDS):
                raise home_in_use(home)
            time.sleep(0.02)
        return link
    finally:
        starting.release()


def _is_alive(home: Path, patience: float = 0) -> bool:
    """Return whether a daemon that a client started is starting, serving or ending."""
    from scrubjay.system import locked

    try:
        with suppress(FileNotFoundError), locked(home / _ALIVE_FILE, patience):
            pass
    except TimeoutError:
        return True
    return False


def _ensure_apart(home: Path) -> Link:
    """Have another process start the daemon, as the modules that this takes would add 5 MB to ours for good."""
    if link := _current(home):
        return link
    import subprocess

    command = [sys.executable, "-P", "-m", __name__, str(home)]
    said = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout
    if said.startswith(b"["):
        raise ScrubjayError.from_status(*json.loads(said))
    return ensure(home)


def _start(home: Path) -> Link:
    import shutil

    from scrubjay.system import locked, spawn_detached

    log = home / LOG_FILE
    if log.exists() and log.stat().st_size > _LOG_BYTES:
        log.replace(log.with_suffix(".log.1"))
    (home / _ALIVE_FILE).touch(0o600)
    with log.open("ab") as stream, locked(home / _ALIVE_FILE, _OWNER_SECONDS) as alive:
        logged = stream.tell()
        # -P keeps the working folder off the import path.
        command = [sys.executable, "-P", "-X", "utf8", "-m", "scrubjay", "serve", "--home", str(home), "--on-demand"]
        process = spawn_detached(command, home, stream, alive)
    # Collects the daemon's exit, should this process outlive it.
    threading.Thread(target=process.wait, daemon=True).start()
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        ended = process.returncode is not None
        if link := _current(home):
            return link
        if ended:
            break
        time.sleep(0.01)
    last_words = log.read_bytes()[logged:].decode(errors="replace").strip().rpartition("\n")[2].removeprefix("error: ")
    # It could then not write its log either.
    last_words = last_words if shutil.disk_usage(home).free else "The disk is full."
    raise Unavailable("daemon_failed", f"The daemon did not start. {last_words} (See {log}.)")


def _stop(home: Path, link: Link) -> None:
    try:
        with suppress(OSError):
            post(link, "/v1/stop", b"{}")
    finally:
        link.wire.close()
    if not HomeLock(home).is_free(_STOP_SECONDS):
        raise Unavailable("daemon_busy", f"The daemon has not ended within {_STOP_SECONDS} s; see {home / LOG_FILE}.")


def stop(home: Path) -> bool:
    """Returns once the home is free, and says whether there was a daemon."""
    if not home.is_dir():
        return False
    with kept_away(home) as was_running:
        return was_running


@contextmanager
def kept_away(home: Path) -> Iterator[bool]:
    """Stop the daemon and hold the home, so that no client starts another. Yields whether there was one."""
    starting, owning = HomeLock(home, "start.lock"), HomeLock(home)
    starting.acquire(_START_SECONDS)
    try:
        # One that is still starting would take the home afterwards.
        deadline = time.monotonic() + _START_SECONDS
        while not (found := find(home)) and _is_alive(home, patience=0.02):
            if time.monotonic() > deadline:
                raise Unavailable("daemon_busy", f"A daemon is starting and does not answer; see {home / LOG_FILE}.")
        if found:
            _stop(home, found[0])
        if not owning.acquire(_OWNER_SECONDS):
            raise home_in_use(home)
        yield found is not None
    finally:
        owning.release()
        starting.release()


def notices(home: Path) -> list[str]:
    """Return what a running daemon has to tell its owner, such as an edit of config.toml that is not in force."""
    if not (found := find(home)):
        return []
    (wire, token), _ = found
    with closing(wire), suppress(OSError, ValueError, KeyError):
        return list(json.loads(wire.exchange("GET", "/v1/notices", {"Authorization": f"Bearer {token}"})[1])["notices"])
    return []


if __name__ == "__main__":
    try:
        ensure(Path(sys.argv[1])).wire.close()
    except ScrubjayError as error:
        print(json.dumps([error.status, error.code, error.message]))
