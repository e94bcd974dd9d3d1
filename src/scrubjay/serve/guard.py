"""Keeps web pages from reaching the daemon, be it by a cross-site request or by rebinding a DNS name."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit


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
