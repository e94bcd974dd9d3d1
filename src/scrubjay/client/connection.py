"""HTTP to a daemon, over connections that stay open."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from scrubjay.client.catalogue import catalogue
from scrubjay.client.project import with_project
from scrubjay.client.wire import FarWire, Wire
from scrubjay.domain import limits
from scrubjay.domain.errors import Invalid, ScrubjayError, TooLarge, Unavailable
from scrubjay.domain.machine_zone import ZONE_HEADER, machine_zone

KEEP_ALIVE_SECONDS = 75
# Long enough to index a very large vault within one call.
_ANSWER_SECONDS = 1800


class Link(NamedTuple):
    """An open connection, and the token that may be sent on it."""

    wire: Wire
    token: str


def remote(url: str, token: str, ca_file: str | None = None) -> Link:
    try:
        return Link(FarWire(url, ca_file), token)
    except OSError as error:
        raise Unavailable("daemon_unreachable", f"No daemon answers at {url}: {error}.") from None


class Connection:
    """Safe for threads. A write is never sent twice, because the first may have been applied."""

    def __init__(self, open_link: Callable[[], Link]) -> None:
        self._open_link = open_link
        self._idle: list[tuple[Link, float]] = []

    def call(self, name: str, fields: Mapping[str, Any], file: Path | None = None) -> Any:
        body = json.dumps(with_project(fields), ensure_ascii=False).encode(errors="replace")
        return json.loads(self.send(name, body, file) or "{}")

    def send(self, name: str, body: bytes, file: Path | None = None) -> bytes:
        operation = catalogue()[name]
        if len(body) > limits.REQUEST_BYTES:
            raise request_too_large()
        is_read = operation["permission"] == "read"
        for may_retry in (is_read, False):
            link = self._link()
            try:
                status, answer = (
                    _transfer(link, operation, body, file) if file else post(link, operation["route"], body)
                )
                break
            except OSError as error:
                link.wire.close()
                if not may_retry:
                    outcome = "" if is_read else " The write may or may not have been applied."
                    raise Unavailable("daemon_unreachable", f"The daemon went away: {error}.{outcome}") from None
        self._idle.append((link, time.monotonic()))
        if status == 200:
            return answer
        try:
            detail = json.loads(answer)["detail"]
            code, message = detail["code"], detail["message"]
        except (ValueError, KeyError, TypeError):
            code, message = "bad_answer", f"The server answered {status}, and is not a scrubjay daemon."
        raise ScrubjayError.from_status(status, code, message)

    def _link(self) -> Link:
        while True:
            try:
                link, since = self._idle.pop()
            except IndexError:
                return self._open_link()
            if time.monotonic() - since < KEEP_ALIVE_SECONDS - 5 and link.wire.is_open:
                return link
            link.wire.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].wire.close()


def request_too_large(limit: int = limits.REQUEST_BYTES) -> TooLarge:
    return TooLarge("request_too_large", f"A request may be {limit / limits.MIB:.4g} MiB; send it in parts.")


def _headers(link: Link, kind: str = "application/json") -> dict[str, str]:
    if not (link.token.isascii() and link.token.isprintable()):
        raise Invalid("invalid_token", "The token has characters that no token has; copy it again.")
    return {"Authorization": f"Bearer {link.token}", "Content-Type": kind, ZONE_HEADER: machine_zone()}


def post(link: Link, route: str, body: bytes) -> tuple[int, bytes]:
    return link.wire.exchange("POST", route, _headers(link), body, _ANSWER_SECONDS)


def _transfer(link: Link, operation: Mapping[str, Any], fields: bytes, file: Path) -> tuple[int, bytes]:
    route = f"{operation['route']}?{urlencode({k: v for k, v in json.loads(fields).items() if v is not None})}"
    if operation["file"] == "answer":
        return link.wire.download(route, _headers(link), file, _ANSWER_SECONDS)
    if file.stat().st_size > limits.ARCHIVE_BYTES:
        raise TooLarge("archive_too_large", f"An archive may be {limits.ARCHIVE_BYTES >> 30} GiB.")
    return link.wire.exchange("POST", route, _headers(link, "application/octet-stream"), file, _ANSWER_SECONDS)
