"""The one error type, which looks the same in process, over HTTP, over MCP and on the command line."""

from typing import ClassVar


class ScrubjayError(Exception):
    """A refusal or a failure. Branch on `code`; `message` says what to do."""

    type: ClassVar[str] = "internal"
    status: ClassVar[int] = 500

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def body(self) -> dict[str, dict[str, str]]:
        return {"detail": {"code": self.code, "message": self.message, "type": self.type}}

    @staticmethod
    def from_status(status: int, code: str, message: str) -> "ScrubjayError":
        kinds = {kind.status: kind for kind in ScrubjayError.__subclasses__()}
        return kinds.get(status, ScrubjayError)(code, message)


class Invalid(ScrubjayError):
    type, status = "validation", 400


class Rejected(Invalid):
    """The gate or a plan turned a write down. `candidates` are what the caller may have meant."""

    def __init__(self, code: str, message: str, candidates: list[dict[str, str]] | None = None) -> None:
        super().__init__(code, message)
        self.candidates = candidates or []


class Unauthenticated(ScrubjayError):
    type, status = "auth", 401


class Forbidden(ScrubjayError):
    type, status = "forbidden", 403


class NotFound(ScrubjayError):
    type, status = "not_found", 404


class Conflict(ScrubjayError):
    type, status = "conflict", 409


class TooLarge(ScrubjayError):
    type, status = "validation", 413


class Malformed(ScrubjayError):
    type, status = "validation", 422


class TooMany(ScrubjayError):
    type, status = "rate_limit", 429


class Unavailable(ScrubjayError):
    type, status = "backend", 503
