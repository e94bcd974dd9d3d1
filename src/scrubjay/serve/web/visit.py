"""One request of a signed-in browser, and what a page may answer to it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scrubjay.api.home import Home
from scrubjay.api.spaces import DEFAULT_SPACE
from scrubjay.domain.redaction import NOTICE
from scrubjay.domain.view import View
from scrubjay.serve.web.sessions import Session


@dataclass(frozen=True)
class Visit:
    home: Home
    view: View
    session: Session
    # From the path, the query string and the form.
    fields: dict[str, str]
    # The browser's time zone, once its script has told us.
    zone: str | None = None
    # What the operations that it called have warned of.
    warnings: list[str] = field(default_factory=list)

    @property
    def space(self) -> str:
        return self.session.space or self.view.space or DEFAULT_SPACE

    def call(self, operation: str, /, file: Any = None, **fields: Any) -> Any:
        given = {name: value for name, value in fields.items() if value is not None}
        answer = self.home.call(operation, self.view, {"space": self.session.space, **given}, file=file, zone=self.zone)
        self.warnings.extend(getattr(answer, "warnings", ()))
        return answer

    @property
    def was_redacted(self) -> bool:
        """Whether a write of this request was redacted, or of the one that led here."""
        return bool(self["redacted"]) or any(warning.startswith(NOTICE) for warning in self.warnings)

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def maybe(self, name: str) -> str | None:
        return self[name].strip() or None

    def number(self, name: str) -> int:
        return int(self[name]) if self[name].isascii() and self[name].isdigit() and len(self[name]) < 17 else 0


class Page(NamedTuple):
    template: str
    values: dict[str, Any]
    status: int = 200


# A text is an address to go on to.
Handler = Callable[..., Any]
ROUTES: list[tuple[str, str, Handler]] = []


def route(method: str, path: str) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        ROUTES.append((method, path, handler))
        return handler

    return add
