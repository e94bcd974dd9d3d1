"""What a request must pass. Web pages are kept out, be it by a cross-site request or by rebinding a DNS name."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import Message, Receive

from scrubjay.client.connection import request_too_large


def host_is_allowed(header: str, names: Collection[str]) -> bool:
    """An address cannot be rebound, so any is fine. A name must be one that the owner listed."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return "@" not in header and (host == "localhost" or host in names or bool(ipaddress.ip_address(host)))
    except ValueError:
        return False


def origin_is_allowed(origin: str | None, host: str) -> bool:
    """Programs send no Origin. A browser's must be the daemon itself."""
    return origin is None or origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def bearer(header: str) -> str:
    scheme, _, token = header.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def limited(request: Request, receive: Receive, limit: int) -> Receive:
    """Refuses a body that says it is too large, or turns out to be."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise request_too_large(limit)
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise request_too_large(limit)
        return message

    return counted
