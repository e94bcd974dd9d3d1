"""One open HTTP connection. It never reconnects, as that would send the token to whoever has the port by then."""

import os
import selectors
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any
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
        # A name that is given as bytes does not load the IDNA codec and Unicode's tables.
        name: Any = parts.hostname.encode() if parts.hostname.isascii() else parts.hostname
        self._socket = socket.create_connection((name, self.port), _CONNECT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if parts.scheme == "https":
            self._secure(parts.hostname)

    def _secure(self, name: str) -> None:
        """The home's own daemon proves itself by the owner's token, and not by its certificate's name."""
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with self._socket as plain:
            self._socket = context.wrap_socket(plain)

    def _ask(self, method: str, path: str, headers: Mapping[str, str], body: bytes | Path, seconds: float) -> None:
        size = body.stat().st_size if isinstance(body, Path) else len(body)
        fields = {"Host": self._host, "Content-Length": size, **headers}
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n" + "".join(f"{k}: {v}\r\n" for k, v in fields.items())
        self._socket.settimeout(seconds)
        self._socket.sendall(f"{head}\r\n".encode() + (b"" if isinstance(body, Path) else body))
        if isinstance(body, Path):
            with body.open("rb") as stream:
                self._socket.sendfile(stream, count=size or None)

    def exchange(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | Path = b"",
        seconds: float = _CONNECT_SECONDS,
    ) -> tuple[int, bytes]:
        self._ask(method, path, headers, body, seconds)
        return self._answer()

    def download(self, path: str, headers: Mapping[str, str], file: Path, seconds: float) -> tuple[int, bytes]:
        """Only an error's body is returned."""
        self._ask("POST", path, headers, b"", seconds)
        return self._any_answer(file)

    def _any_answer(self, file: Path | None = None) -> tuple[int, bytes]:
        import http.client
        import shutil

        try:
            with http.client.HTTPResponse(self._socket) as response:
                response.begin()
                if file and response.status == 200:
                    with file.open("wb") as stream:
                        shutil.copyfileobj(response, stream)
                return response.status, response.read()
        except http.client.HTTPException as error:
            raise ConnectionError(f"its answer was not HTTP ({type(error).__name__})") from None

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
    """To any other address, which may have a proxy in front."""

    def __init__(self, url: str, ca_file: str | None = None) -> None:
        self._ca_file = ca_file or os.environ.get("SCRUBJAY_CA_FILE") or None
        super().__init__(url)

    def _secure(self, name: str) -> None:
        import ssl

        with self._socket as plain:
            self._socket = ssl.create_default_context(cafile=self._ca_file).wrap_socket(plain, server_hostname=name)

    def _answer(self) -> tuple[int, bytes]:
        return self._any_answer()
