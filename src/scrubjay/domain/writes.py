"""Requests that write claims and pages, and their answers."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from scrubjay.domain import limits
from scrubjay.domain.context import Confidence
from scrubjay.domain.messages import Name, ProjectRequest, Response, message
from scrubjay.domain.view import Sensitivity

DEFAULT_SUBJECT = "Remembered"
ClaimText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.CLAIM_CHARS)]
Kind = Literal["fact", "preference", "state", "decision", "note"]
Family = Literal["person", "project", "concept", "decision", "core"]
_ACTION_ALIASES = {"add": "write", "create": "write"}
Action = Annotated[
    Literal["write"],
    BeforeValidator(lambda action: _ACTION_ALIASES.get(action, action) if isinstance(action, str) else action),
]


@message
class MemoryWriteRequest(ProjectRequest):
    content: ClaimText = Field(description="One self-contained statement.")
    _: KW_ONLY
    subject: Name | None = Field(default=None, description="Who or what it is about: a page's name or a new one.")
    action: Action = Field(default="write", description="What to do.")
    kind: Kind = Field(default="fact", description="The kind of statement.")
    scope: Family | None = Field(default=None, description="The kind of subject.")
    confidence: Confidence | None = Field(default=None, description="How sure the writer is.")
    sensitivity: Sensitivity | None = Field(default=None, description="Default: low.")
    dry_run: bool = Field(default=False, description="Only show where it would go.")
    allow_canonical: bool = Field(default=False, description="Needed for core/ and `canonical: true` pages.")
    reason: Name | None = Field(default=None, description="Why, for the journal.")
    source: Name | None = Field(default=None, description="Where it was learned.")
    agent: Name | None = Field(default=None, description="Who is writing.")
    session_id: Name | None = Field(default=None, description="In which conversation.")
    origin_surface: Name | None = Field(default=None, description="Through which program.")


class MemoryWriteResponse(Response):
    result: Literal["preview", "written", "rejected"]
    resolved: bool
    action: str
    kind: str
    subject_ref: str | None = None
    target_path: str | None = None
    matched_by: str | None = None
    indexed: bool = False
    message: str
    claim_id: str | None = None
    change_id: str | None = None
    candidates: list[str] = Field(default_factory=list, description="The pages that an ambiguous subject could mean.")
