"""Moving memory: archives, imports and the replay of an episode."""

from dataclasses import KW_ONLY
from typing import Any, Literal

from pydantic import Field

from scrubjay.domain.bundles import StepsRequest
from scrubjay.domain.messages import Name, ProjectRequest, Response, Warned, message
from scrubjay.domain.page import Problem
from scrubjay.domain.review import JournalEntry

SCHEMA_ID = "scrubjay.archive/1"
SourceKind = Literal["scrubjay", "dory", "memflywheel", "claude-code", "openclaw", "hermes", "mem0", "markdown"]


@message
class ExportRequest(ProjectRequest):
    _: KW_ONLY
    episode: Name | None = Field(default=None, description="Only this episode, with the claims drawn from it.")
    private: bool = Field(
        default=True, description="Include what no ordinary agent may see: sensitive, private and forgotten material."
    )


class Manifest(Response):
    schema_id: str
    version: str = Field(description="Of the scrubjay that wrote it.")
    created_at: str
    space: str
    project: str | None
    episode: str | None
    private: bool
    counts: dict[str, int] = Field(description="Pages, claims, episodes, steps, changes and proposals.")
    sensitivities: dict[str, int] = Field(description="Pages and episodes at each level.")
    withheld: int = Field(
        description="Pages, claims, episodes and steps that were left out as private, or as unreadable."
    )
    redactions: int
    state_fingerprint: str = Field(description="Of the pages and episodes.")
    event_fingerprint: str = Field(description="Of the journal.")
    ledger_hash: str = Field(description="Of the list of files, the proposals, the jobs and the settings.")


@message
class ImportRequest(ProjectRequest):
    _: KW_ONLY
    dry_run: bool = Field(default=False, description="Only report what would happen.")
    mode: Literal["full", "bootstrap"] = Field(
        default="full", description="bootstrap takes only current claims and a summary of recent work."
    )
    episode: Name | None = Field(default=None, description="A new name for the archive's one episode.")
    source: SourceKind | None = Field(default=None, description="What it came from. Default: told by its files.")
    keep_existing: bool = Field(default=False, description="Where there is a conflict, keep ours and import the rest.")


class ImportResponse(Warned):
    dry_run: bool
    source: SourceKind
    mode: str
    manifest: Manifest | None
    counts: dict[str, int] = Field(description="What is new here: pages, claims, episodes, steps and changes.")
    unchanged: int = Field(description="Pages and episodes that are here already.")
    conflicts: list[Problem]
    redactions: int
    remapping: list[str] = Field(description="What goes by another name or label here.")
    left_out: list[Problem] = Field(description="What is not carried over.")
    loss_risk: bool = Field(description="Whether anything of the source would be missing here.")
    pass_id: str | None = Field(description="Give it to undo, to take back pages that came from another system.")


@message
class ReplayRequest(StepsRequest):
    pass


class ReplayedStep(Response):
    step: dict[str, Any]
    changes: list[JournalEntry] = Field(description="Those that cite it.")


class ReplayResponse(Response):
    episode: str
    steps: list[ReplayedStep]
    total_count: int
    other_changes: list[JournalEntry] = Field(description="Made in this conversation, and citing none of its steps.")
