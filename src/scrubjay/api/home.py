"""A home, owned by this process. Every surface ends here: validate, authorise, narrow the view, run the handler."""

import errno
import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from scrubjay.api.operations import OPERATIONS
from scrubjay.api.registry import Call, Operation
from scrubjay.api.settings import load_settings, start_embedding
from scrubjay.api.spaces import DEFAULT_SPACE, Spaces
from scrubjay.api.tokens import Tokens
from scrubjay.client.home import HomeLock
from scrubjay.client.project import project_of
from scrubjay.domain.errors import Forbidden, Invalid, Unavailable
from scrubjay.domain.messages import ProjectRequest, ReadRequest, Request, Response
from scrubjay.domain.view import View
from scrubjay.index.embedders import EmbedFunction


class Home:
    def __init__(self, lock: HomeLock, embedder: EmbedFunction | None = None, **overrides: Any) -> None:
        """Takes over a lock that is held, and releases it when closed."""
        self.folder: Path = lock.folder
        self._lock = lock
        try:
            self.settings = load_settings(self.folder, overrides)
            self.tokens = Tokens(self.folder)
        except BaseException:
            lock.release()
            raise
        self.embedding = start_embedding(self.settings, embedder)
        self.spaces = Spaces(self.folder / "spaces", self.embedding, self.settings.idle_seconds)

    def call(self, name: str, view: View, body: bytes | Mapping[str, Any] | Request) -> Response:
        operation = OPERATIONS[name]
        view.require(operation.permission, name)
        request = body if isinstance(body, Request) else operation.parse(body)
        try:
            return self._run(operation, view, request)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise Invalid("invalid_path", "That name is too long for a file.") from error
            place = f" ({error.filename})" if error.filename and view.is_owner else ""
            raise Unavailable("storage_error", f"The disk refused: {error.strerror or error}{place}.") from error
        except sqlite3.Error as error:
            raise Unavailable(
                "storage_error", f"The index cannot be read ({error}). Run `scrubjay reindex`."
            ) from error

    def _run(self, operation: Operation, view: View, request: Request) -> Response:
        name = request.space or view.space or DEFAULT_SPACE
        if view.space not in (None, name):
            raise Forbidden("space_not_allowed", f"This token is for the space {view.space!r} only.")
        if isinstance(request, ProjectRequest):
            if request.cwd and request.project is None:
                request = replace(request, project=project_of(Path(request.cwd)) or "", cwd=None)
            if isinstance(request, ReadRequest):
                view = view.narrowed(request.project, request.max_sensitivity)
        if operation.name != "status":
            self.embedding.make_way()
        create = view.is_owner and operation.permission != "read" and operation.name != "reindex"
        with self.spaces.use(name, create) as space:
            return operation.handler(Call(self.folder, self.tokens, space, view), request)

    def close(self) -> None:
        self.embedding.close()
        self.spaces.close()
        self._lock.release()
