"""Turns a bearer token into a view. Only hashes of issued tokens are stored."""

import hashlib
import hmac
import secrets
from pathlib import Path

from scrubjay.client.home import AGENT_PREFIX, OWNER_TOKEN_FILE, agent_token, read_owner_token
from scrubjay.disk import replace_private
from scrubjay.domain.access import Grant, NewTokenRequest, NewTokenResponse
from scrubjay.domain.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from scrubjay.domain.moments import stored_now
from scrubjay.domain.view import OWNER, Permission, View
from scrubjay.store.database import Database
from scrubjay.store.grants import FileGrants, Grants, TableGrants


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _view(grant: Grant) -> View:
    projects = None if grant.projects is None else frozenset(grant.projects)
    return View(
        grant.name,
        frozenset(grant.permissions),
        grant.space,
        projects,
        grant.personal,
        grant.max_sensitivity,
        rate_limit=grant.rate_limit,
        max_request_bytes=grant.max_request_bytes,
        counts_against=grant.counts_against,
    )


class Tokens:
    def __init__(self, home: Path, database: Database | None, owner: str | None) -> None:
        self.owner = (owner or read_owner_token(home) or f"sjo_{secrets.token_urlsafe(32)}").strip()
        if self.owner != read_owner_token(home):
            replace_private(home / OWNER_TOKEN_FILE, f"{self.owner}\n".encode())
        self._grants: Grants = TableGrants(database) if database else FileGrants(home / "tokens.json")

    def is_remote(self, token: str) -> bool:
        """Whether judging this token means waiting for the database."""
        return isinstance(self._grants, TableGrants) and not hmac.compare_digest(token.encode(), self.owner.encode())

    def view_of_digest(self, digest: str) -> View | None:
        if hmac.compare_digest(digest, token_digest(self.owner)):
            return OWNER
        return _view(grant) if (grant := self._grants.get(digest)) else None

    def view(self, token: str) -> View:
        if hmac.compare_digest(token.encode(), self.owner.encode()):
            return OWNER
        if grant := self._grants.get(token_digest(token)):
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
        if request.rate_limit or request.max_request_bytes:
            issuer.require("own", "Setting a token's limits")
        permissions: list[Permission] = ["read", *request.allow]
        permissions += [] if request.read_only else ["write", "review"] if request.review else ["write"]
        grant = Grant(
            name=request.name,
            space=space,
            permissions=permissions,
            projects=request.projects or None,
            personal=not request.projects if request.personal is None else request.personal,
            max_sensitivity=request.max_sensitivity,
            rate_limit=request.rate_limit or issuer.rate_limit,
            max_request_bytes=request.max_request_bytes or issuer.max_request_bytes,
            counts_against=None if issuer.is_owner else issuer.counts_against or issuer.name,
            issuer=issuer.name,
            created_at=stored_now(),
        )
        if not issuer.covers(_view(grant)):
            raise Forbidden("permission_denied", "A token cannot issue one with more rights than its own.")
        # A name opens that agent's private notes, so only the owner chooses one freely.
        if not issuer.is_owner and not grant.name.startswith(f"{issuer.name}."):
            raise Forbidden("permission_denied", f"The names of this token's own tokens begin with {issuer.name}.")
        token = f"sjt_{secrets.token_urlsafe(32)}"
        with self._grants.changing():
            taken = [other.name for other in self._grants.listed(space).values()]
            if grant.name in (OWNER.name, *taken):
                raise Conflict(
                    "token_exists", f"The name {grant.name!r} is taken. Revoke that token, or choose another."
                )
            self._grants.add(token_digest(token), grant)
        return NewTokenResponse(token=token, **grant.model_dump())

    def view_named(self, name: str, space: str) -> View:
        if not (grants := [grant for grant in self.issued(OWNER, space) if grant.name == name]):
            raise NotFound("token_not_found", f"There is no token {name!r}. `scrubjay auth list` shows them.")
        return _view(grants[0])

    def issued(self, viewer: View, space: str | None) -> list[Grant]:
        return [grant for grant in self._grants.listed(space).values() if viewer.covers(_view(grant))]

    def revoke(self, viewer: View, space: str | None, name: str) -> None:
        with self._grants.changing():
            if not (named := [grant for grant in self.issued(viewer, space) if grant.name == name]):
                raise NotFound("token_not_found", f"There is no token {name!r}. `scrubjay auth list` shows them.")
            if len(named) > 1:
                raise Conflict("token_ambiguous", f"Several spaces have a token {name!r}. Name the space.")
            # The tokens that it issued go with it.
            gone = [grant for grant in self.issued(viewer, named[0].space) if grant.issuer == name or grant in named]
            for parent in gone:
                gone += [g for g in self.issued(viewer, parent.space) if g.issuer == parent.name and g not in gone]
            self._grants.remove(
                [digest for digest, grant in self._grants.listed(named[0].space).items() if grant in gone]
            )
