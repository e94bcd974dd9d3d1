"""One open HTTP connection. It never reconnects, as that would send the token to whoever has the port by then."""

import os
import selectors
import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from scrubjay.domain.errors import Invalid

_CONNECT_SECONDS = 5
_LINE_BYTES = 8192


class Wire:
    """To the home's own daemon, whose answers always state their length. http.client would double a hook's time."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self.port = parts.port or {"http": 80, "https": 443}[parts.scheme]
            if not parts.hostname or parts.scheme not in ("http", "https"):
                raise ValueError(url)
        except (KeyError, ValueError):
            raise Invalid("invalid_url", f"{url!r} is not an address such as http://127.0.0.1:8766.") from None
        self._host, self._prefix = parts.netloc.rpartition("@")[2], parts.path.rstrip("/")
        self._socket = socket.create_connection((parts.hostname, self.port), _CONNECT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def exchange(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"", seconds: float = _CONNECT_SECONDS
    ) -> tuple[int, bytes]:
        fields = {"Host": self._host, "Content-Length": len(body), **headers}
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n" + "".join(f"{k}: {v}\r\n" for k, v in fields.items())
        self._socket.settimeout(seconds)
        self._socket.sendall(f"{head}\r\n".encode() + body)
        return self._answer()

    def _answer(self) -> tuple[int, bytes]:
        with self._socket.makefile("rb") as stream:
            try:
                status, length = int(stream.readline(_LINE_BYTES).split()[1]), -1
                while line := stream.readline(_LINE_BYTES).strip().lower():
                    if line.startswith(b"content-length:"):
                        length = int(line.partition(b":")[2])
            except (ValueError, IndexError):
                length = -1
            if length < 0 or len(body := stream.read(length)) < length:
                raise ConnectionError("it closed the connection without an answer")
        return status, body

    @property
    def is_open(self) -> bool:
        """An idle connection that has something to read has been closed by the other side."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return not selector.select(0)

    def close(self) -> None:
        self._socket.close()


class FarWire(Wire):
    """To any other address, which may have TLS and a proxy in front."""

    def __init__(self, url: str, ca_file: str | None = None) -> None:
        super().__init__(url)
        if url.lower().startswith("https:"):
            import ssl

            with self._socket as plain:
                context = ssl.create_default_context(cafile=ca_file or os.environ.get("SCRUBJAY_CA_FILE") or None)
                self._socket = context.wrap_socket(plain, server_hostname=urlsplit(url).hostname)

    def _answer(self) -> tuple[int, bytes]:
        import http.client

        try:
            with http.client.HTTPResponse(self._socket) as response:
                response.begin()
                return response.status, response.read()
        except http.client.HTTPException as error:
            raise ConnectionError(f"its answer was not HTTP ({type(error).__name__})") from None
