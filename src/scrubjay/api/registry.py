"""How an operation is declared. HTTP, MCP, the CLI and the SDK are all derived from these declarations."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from scrubjay.api.settings import Settings
from scrubjay.api.spaces import Spaces
from scrubjay.api.tokens import Tokens
from scrubjay.domain.errors import Malformed
from scrubjay.domain.messages import Request, Response, malformed
from scrubjay.domain.view import Permission, View
from scrubjay.index.space import Space
from scrubjay.learn.learner import Learner
from scrubjay.store.stores import Stores


@dataclass(frozen=True)
class Call:
    home: Path
    settings: Settings
    tokens: Tokens
    learner: Learner
    stores: Stores
    spaces: Spaces
    space: Space
    # The token's own view, and the one that the request has narrowed it to.
    caller: View
    view: View
    # Where an export goes, or an import is.
    file: Path | None = None


Handler = TypeVar("Handler", bound=Callable[[Call, Any], Response])


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    request: type[Request]
    response: type[Response]
    permission: Permission
    handler: Callable[[Call, Any], Response]
    route: str
    # Further methods and routes. Their fields may be in the query string and in the path.
    also: tuple[tuple[str, str], ...]
    tool: bool
    # A file travels as the body or as the answer, and the fields are then in the query string.
    file: Literal["body", "answer"] | None

    @cached_property
    def adapter(self) -> TypeAdapter[Request]:
        return TypeAdapter(self.request)

    def parse(self, body: bytes | Mapping[str, Any], from_url: Mapping[str, Any] | None = None) -> Request:
        try:
            fields = from_json(body.removeprefix(b"\xef\xbb\xbf") or b"{}") if isinstance(body, bytes) else body
        except ValueError as error:
            raise Malformed("invalid_json", f"The body is not valid JSON in UTF-8: {error}.") from None
        if not isinstance(fields, Mapping):
            raise Malformed("invalid_request", "The body must be a JSON object.")
        try:
            return self.adapter.validate_python({**fields, **from_url} if from_url else fields)
        except ValidationError as error:
            raise malformed(error) from None


REGISTRY: dict[str, Operation] = {}


def operation(
    permission: Permission,
    *,
    tool: bool = False,
    also: Sequence[str] = (),
    route: str | None = None,
    file: Literal["body", "answer"] | None = None,
) -> Callable[[Handler], Handler]:
    """The handler gives the rest: its name, its docstring, and the types of its request and its result."""

    def declare(handler: Handler) -> Handler:
        name, types = handler.__name__.rstrip("_"), handler.__annotations__
        description = " ".join((inspect.getdoc(handler) or "").split())
        path = f"/v1/{route or name.replace('_', '-')}"
        others = tuple((entry.split()[0], f"/v1/{entry.split()[1]}") for entry in also)
        REGISTRY[name] = Operation(
            name, description, types["request"], types["return"], permission, handler, path, others, tool, file
        )
        return handler

    return declare


def operations_for(view: View) -> list[str]:
    return [name for name, declared in REGISTRY.items() if declared.permission in view.permissions]
