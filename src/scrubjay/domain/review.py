"""Looking over changes: those that wait for review, and those in the journal."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field

from scrubjay.domain import limits
from scrubjay.domain.messages import Name, PathName, ProjectRequest, ReadRequest, Response, Warned, message
from scrubjay.domain.writes import MemoryWriteRequest, Risk, Text

ProposalStatus = Literal["pending", "applied", "rejected"]
ProposalId = Annotated[str, Field(pattern=r"^[\w.:-]{1,200}$", description="The proposal's id.")]


@message
class ProposeRequest(MemoryWriteRequest):
    _: KW_ONLY
    proposal_id: ProposalId | None = Field(default=None, description="Default: a new one.")
    source_paths: list[PathName] = Field(
        default_factory=list, max_length=limits.LIST_ITEMS, description="The pages that it draws on."
    )


class Proposal(Response):
    proposal_id: str
    proposal_kind: str
    status: ProposalStatus
    created_at: str
    agent: str
    reason: str | None
    held_because: str | None
    source_paths: list[str]
    target_path: str
    diff: str
    risk: Risk
    actions: list[dict[str, Any]] = Field(description="The request's fields, with its risk.")
    outcome: dict[str, str] = Field(description="The change that applied it, or who rejected it and why.")


class ProposeResponse(Warned):
    proposal_id: str
    path: str = Field(description="The page that it would change.")
    proposal: Proposal


@message
class ProposalsRequest(ReadRequest):
    _: KW_ONLY
    status: ProposalStatus = Field(default="pending", description="Which to list.")


class ProposalsResponse(Response):
    count: int
    status: ProposalStatus
    proposals: list[str]
    summaries: dict[str, str] = Field(description="A line for each id.")


@message
class ProposalRequest(ReadRequest):
    proposal_id: ProposalId
    _: KW_ONLY
    status: ProposalStatus | None = Field(default=None, description="Only if it has this status.")


@message
class VerdictRequest(ProjectRequest):
    proposal_id: ProposalId
    _: KW_ONLY
    reason: Text | None = Field(default=None, description="Why.")
    agent: Name | None = Field(default=None, description="Who is deciding.")
    session_id: Name | None = Field(default=None, description="In which conversation.")
    origin_surface: Name | None = Field(default=None, description="Through which program.")


class VerdictResponse(Warned):
    proposal_id: str
    status: ProposalStatus
    path: str
    applied: list[str] = Field(description="The pages that changed.")
    claim_id: str | None = None
    change_id: str | None = None


@message
class HistoryRequest(ReadRequest):
    target: PathName = Field(
        validation_alias=AliasChoices("target", "path", "claim_id"), description="A page's path or a claim's id."
    )
    _: KW_ONLY
    limit: int = Field(default=20, ge=1, le=500, description="The most changes to return.")


class JournalEntry(Response):
    change_id: str
    at: str
    op: str
    actor: str = Field(description="The name of the token that made it.")
    provenance: dict[str, str] = Field(description="What the caller said: agent, session_id, reason and so on.")
    undone: bool
    events: list[tuple[str, str]] = Field(description="What happened, and to which claim.")
    diff: str


class HistoryResponse(Response):
    target: str
    changes: list[JournalEntry] = Field(description="Newest first.")
    truncated: bool


@message
class WhyRequest(ReadRequest):
    claim_id: Name = Field(description="The claim.")


class Support(Response):
    reference: str
    path: str | None = None
    episode: str | None = None
    step: int | None = None
    agent: str | None = None
    role: str | None = None
    at: str | None = None
    text: str | None = None
    quote: str | None = None


class WhyResponse(Response):
    claim_id: str
    path: str
    text: str
    kind: str
    key: str | None
    status: str
    authority: str
    since: str | None
    until: str | None
    salience: float
    relations: list[tuple[str, str]]
    evidence: list[Support]
    changes: list[JournalEntry] = Field(description="Newest first.")
