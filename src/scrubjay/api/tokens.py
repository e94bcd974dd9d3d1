"""Turns a bearer token into a view. Only hashes of issued tokens are stored."""

import hashlib
import hmac
import secrets
import threading
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from scrubjay.client.home import AGENT_PREFIX, OWNER_TOKEN_FILE, agent_token, read_owner_token
from scrubjay.disk import replace_private
from scrubjay.domain.access import Grant, NewTokenRequest, NewTokenResponse
from scrubjay.domain.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from scrubjay.domain.messages import explain
from scrubjay.domain.moments import format_moment, now
from scrubjay.domain.view import OWNER, Permission, View

_GRANTS = TypeAdapter(dict[str, Grant])


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _view(grant: Grant) -> View:
    projects = None if grant.projects is None else frozenset(grant.projects)
    return View(grant.name, frozenset(grant.permissions), grant.space, projects, grant.personal, grant.max_sensitivity)


class Tokens:
    def __init__(self, home: Path) -> None:
        self.owner = read_owner_token(home) or f"sjo_{secrets.token_urlsafe(32)}"
        if self.owner != read_owner_token(home):
            replace_private(home / OWNER_TOKEN_FILE, f"{self.owner}\n".encode())
        self._file, self._lock = home / "tokens.json", threading.Lock()
        try:
            self._grants = _GRANTS.validate_json(self._file.read_bytes()) if self._file.exists() else {}
        except ValidationError as error:
            problem = f"{self._file} is damaged ({explain(error)}). Deleting it revokes every issued token."
            raise Invalid("invalid_config", problem) from None

    def view(self, token: str) -> View:
        if hmac.compare_digest(token.encode(), self.owner.encode()):
            return OWNER
        if grant := self._grants.get(_digest(token)):
            return _view(grant)
        if token.startswith(AGENT_PREFIX):
            try:
                name, _, space = bytes.fromhex(token.split("_")[1]).decode().partition("\n")
            except ValueError:
                name = space = ""
            if hmac.compare_digest(token.encode(), agent_token(self.owner, name, space).encode()):
                return View(name, frozenset(["read", "write"]), space)
        raise Unauthenticated(
            "unauthenticated",
            "Send a valid token as `Authorization: Bearer TOKEN`. `scrubjay auth new NAME` makes one.",
        )

    def issue(self, issuer: View, space: str, request: NewTokenRequest) -> NewTokenResponse:
        if request.read_only and (request.review or request.allow):
            raise Invalid("invalid_grant", "A read-only token can have no further rights.")
        permissions: list[Permission] = ["read", *request.allow]
        permissions += [] if request.read_only else ["write", "review"] if request.review else ["write"]
        grant = Grant(
            name=request.name,
            space=space,
            permissions=permissions,
            projects=request.projects or None,
            personal=not request.projects if request.personal is None else request.personal,
            max_sensitivity=request.max_sensitivity,
            issuer=issuer.name,
            created_at=format_moment(now()),
        )
        if not issuer.covers(_view(grant)):
            raise Forbidden("permission_denied", "A token cannot issue one with more rights than its own.")
        # A name opens that agent's private notes, so only the owner chooses one freely.
        if not issuer.is_owner and not grant.name.startswith(f"{issuer.name}."):
            raise Forbidden("permission_denied", f"The names of this token's own tokens begin with {issuer.name}.")
        token = f"sjt_{secrets.token_urlsafe(32)}"
        with self._lock:
            taken = [other.name for other in self._grants.values() if other.space == space]
            if grant.name in (OWNER.name, *taken):
                raise Conflict(
                    "token_exists", f"The name {grant.name!r} is taken. Revoke that token, or choose another."
                )
            self._save(self._grants | {_digest(token): grant})
        return NewTokenResponse(token=token, **grant.model_dump())

    def view_named(self, name: str, space: str) -> View:
        if not (grants := [grant for grant in self.issued(OWNER, space) if grant.name == name]):
            raise NotFound("token_not_found", f"There is no token {name!r}. `scrubjay auth list` shows them.")
        return _view(grants[0])

    def issued(self, viewer: View, space: str | None) -> list[Grant]:
        return [
            grant for grant in self._grants.values() if space in (None, grant.space) and viewer.covers(_view(grant))
        ]

    def revoke(self, viewer: View, space: str | None, name: str) -> None:
        with self._lock:
            if not (named := [grant for grant in self.issued(viewer, space) if grant.name == name]):
                raise NotFound("token_not_found", f"There is no token {name!r}. `scrubjay auth list` shows them.")
            if len(named) > 1:
                raise Conflict("token_ambiguous", f"Several spaces have a token {name!r}. Name the space.")
            # The tokens that it issued go with it.
            gone = [grant for grant in self.issued(viewer, named[0].space) if grant.issuer == name or grant in named]
            for parent in gone:
                gone += [g for g in self.issued(viewer, parent.space) if g.issuer == parent.name and g not in gone]
            self._save({digest: grant for digest, grant in self._grants.items() if grant not in gone})

    def _save(self, grants: dict[str, Grant]) -> None:
        replace_private(self._file, _GRANTS.dump_json(grants, indent=1))
        self._grants = grants
