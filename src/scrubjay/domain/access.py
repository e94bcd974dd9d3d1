"""Managing who may see what."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from pydantic import Field

from scrubjay.domain import limits
from scrubjay.domain.messages import Name, NewProject, Request, Response, Warned, message
from scrubjay.domain.view import Permission, Sensitivity

TokenName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]{0,63}$", description="The agent's name.")]


@message
class NewTokenRequest(Request):
    name: TokenName
    _: KW_ONLY
    projects: list[Name] = Field(default_factory=list, description="Only these projects. Default: all.")
    new_project: NewProject = None
    personal: bool | None = Field(default=None, description="With projects: personal memory too.")
    max_sensitivity: Sensitivity = Field(default="low", description="The most that it may see.")
    read_only: bool = Field(default=False, description="It may not write.")
    review: bool = Field(default=False, description="It may apply and reject proposals, and undo others' changes.")
    allow: list[Literal["relabel", "purge", "tokens"]] = Field(default_factory=list, description="Further rights.")
    rate_limit: float | None = Field(default=None, gt=0, le=1e6, description="Requests a second. For the owner to set.")
    max_request_bytes: int | None = Field(
        default=None, ge=1024, le=limits.REQUEST_BYTES, description="In one request. For the owner to set."
    )


class Grant(Response):
    name: str
    space: str
    permissions: list[Permission]
    projects: list[str] | None
    personal: bool
    max_sensitivity: Sensitivity
    rate_limit: float | None = None
    max_request_bytes: int | None = None
    counts_against: str | None = Field(default=None, description="The token whose rate limit it shares.")
    issuer: str
    created_at: str


class NewTokenResponse(Grant, Warned):
    token: str = Field(description="Shown only this once.")


@message
class TokensRequest(Request):
    pass


class TokensResponse(Warned):
    tokens: list[Grant]


@message
class RevokeRequest(Request):
    name: TokenName


@message
class AliasRequest(Request):
    project: Name = Field(description="The name that its memory has so far.")
    alias: Name = Field(description="Its new name, after it moved or gained a remote.")
    _: KW_ONLY
    remove: bool = Field(default=False, description="Part the two again.")
    new_project: NewProject = None


class AliasResponse(Warned):
    aliases: dict[str, str] = Field(description="Each alias in the space, to its project.")
