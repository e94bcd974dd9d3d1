"""Requests for memory that is packed into a prompt, and their answers."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field

from scrubjay.domain import limits
from scrubjay.domain.context import Confidence, Degradation, Query, Rerank, Scope
from scrubjay.domain.messages import Name, ProjectRequest, ReadRequest, Response, message, optional
from scrubjay.domain.moments import Moment
from scrubjay.domain.page import MemoryType
from scrubjay.domain.status import StatusResponse

_HALF = limits.QUERY_CHARS // 2
# A prompt with a pasted file must not be refused. What is asked is at its start or at its end.
Prompt = Annotated[
    str, AfterValidator(lambda text: text if len(text) <= 2 * _HALF else f"{text[:_HALF]}\n{text[-_HALF:]}")
]


@message
class BlockRequest(ReadRequest):
    _: KW_ONLY
    profile: Name = Field(default="default", description="Also coding, writing, personal, privacy or the user's own.")
    agent: Name | None = Field(default=None, description="Who is asking.")
    session_id: Name | None = Field(default=None, description="The episode of the conversation that is asking.")
    preview: bool = Field(default=False, description="It goes into no prompt, so is not logged.")


@message
class WakeRequest(BlockRequest):
    _: KW_ONLY
    budget_tokens: int = Field(default=600, ge=1, le=100_000, description="The block's size.")
    include_recent_sessions: int = Field(default=5, ge=0, le=50, description="How many.")
    include_pinned_decisions: bool = Field(default=True, description="And other pinned claims and pages.")
    compacted: bool = Field(default=False, description="The conversation has just lost its earlier context.")
    branch: Name | None = Field(default=None, description="The git branch that is checked out.")


class CitedFile(Response):
    path: str
    as_of: float = Field(description="When the conversation that edited it ended, in seconds since 1970.")


class BlockResponse(Response):
    profile: str
    block: str = Field(description="Empty if there is nothing to say.")
    sources: list[str] = Field(description="The paths that it draws on.")
    tokens_estimated: int
    warnings: list[str]
    degraded: list[Degradation]
    files: list[CitedFile] | None = optional("The files that a handoff names, for a client to check.")


@message
class ActiveMemoryRequest(BlockRequest):
    prompt: Prompt = Field(description="The user's message.")
    _: KW_ONLY
    budget_tokens: int = Field(default=400, ge=1, le=100_000, description="The block's size.")
    include_wake: bool = Field(default=True, description="Say false if wake has run.")
    scope: Scope | None = Field(default=None, description="Filters, as for search.")
    branch: Name | None = Field(default=None, description="The git branch that is checked out.")
    timeout_ms: int = Field(default=1200, ge=1, le=60_000, description="After this, it answers with what it has.")
    compacted: bool = Field(default=False, description="The conversation has just lost its earlier context.")
    rerank: Rerank = "auto"


@message
class ActiveMemoryCall(ActiveMemoryRequest):
    """The request as a client sends it, which may leave the budget to the daemon."""

    _: KW_ONLY
    budget_tokens: int | None = Field(  # type: ignore[assignment]
        default=400, ge=1, le=100_000, description="The block's size. Null means the setting hook_tokens."
    )


class ActiveMemoryResponse(BlockResponse):
    kind: Literal["none", "memory"]
    summary: str
    confidence: Confidence | None = optional("With debug.")
    took_ms: float | None = optional("With debug.")


@message
class KnownFixRequest(BlockRequest):
    output: Prompt = Field(description="What the failed command printed.")
    _: KW_ONLY
    command: Prompt = Field(default="", description="The command that failed.")
    budget_tokens: int = Field(default=300, ge=1, le=100_000, description="The block's size.")
    timeout_ms: int = Field(default=1200, ge=1, le=60_000, description="After this, it answers with what it has.")


@message
class CuesRequest(BlockRequest):
    query: Prompt = Field(default="", description="The prompt, to choose lines by when there are too many.")
    _: KW_ONLY
    max_lines: int = Field(default=200, ge=1, le=200, description="The host's cap.")
    max_bytes: int = Field(default=25_000, ge=1, le=25_000, description="The host's cap.")
    limit: int = Field(default=30, ge=1, le=200, description="How many lines pre-recall chooses.")
    min_records: int = Field(default=200, ge=1, description="With more pages than this, pre-recall is used.")
    save: bool = Field(default=False, description="Also write MEMORY.md in the space's folder. For the owner.")


class CuesResponse(BlockResponse):
    rules: str = Field(description="Never changes, so it can go in a cached system prompt.")
    mode: Literal["whole", "recalled", "newest"]
    total: int = Field(description="Pages that could be listed.")
    saved_to: str | None = None


@message
class GraphRequest(BlockRequest):
    query: Query = Field(validation_alias=AliasChoices("query", "task_descriptor"), description="The task.")
    _: KW_ONLY
    root_limit: int = Field(default=10, ge=1, le=10_000, description="The best matches to start from.")
    node_limit: int = Field(default=25, ge=1, le=10_000, description="Roots and neighbours together.")
    edge_limit: int = Field(default=100, ge=0, le=10_000, description="Relations.")
    max_hops: int = Field(default=1, ge=-1, le=5, description="0 or -1 for roots only.")
    min_salience: float = Field(default=0, ge=0, le=1, description="The best match is kept whatever its salience.")
    memory_types: list[MemoryType] | None = Field(default=None, min_length=1, description="Only these types.")
    projects: list[Name] | None = Field(
        default=None, min_length=1, max_length=limits.LIST_ITEMS, description="Only these, and personal memory."
    )
    relevant_only: bool = Field(default=False, description="Choose roots as active memory does, often none.")
    budget_tokens: int = Field(default=1200, ge=1, le=100_000, description="The block's size.")


class Node(Response):
    id: str = Field(description="A claim's id, a page's path or EPISODE#STEP.")
    path: str
    memory_type: MemoryType
    text: str
    at: str
    salience: float
    root: bool
    hop: int


class GraphEdge(Response):
    source_id: str
    predicate: str
    target_id: str


class GraphResponse(BlockResponse):
    nodes: list[Node] = Field(description="Roots, best first, and then their neighbours.")
    edges: list[GraphEdge]
    root_ids: list[str]
    diagnostics: list[str] = Field(description="The codes of `degraded`, and each limit that cut something off.")


@message
class ProjectionRequest(BlockRequest):
    query: Prompt = Field(validation_alias=AliasChoices("query", "user_query"), description="The user's message.")
    _: KW_ONLY
    max_chars: int = Field(
        default=4096,
        ge=1,
        le=400_000,
        validation_alias=AliasChoices("max_chars", "system_max_len"),
        description="The block's size.",
    )
    pressure: Literal["normal", "cautious", "critical"] = Field(
        default="normal", description="Uses 100, 60 or 35% of it."
    )
    recent_messages_limit: int = Field(default=8, ge=0, le=200, description="Of the conversation that is asking.")


class SectionAudit(Response):
    name: str
    candidate_count: int
    selected_ids: list[str]
    chars: int
    miss_reason: Literal["nothing_found", "over_budget"] | None


class Audit(Response):
    projection_id: str = Field(description="The same for the same block.")
    caller: str
    space: str
    project: str | None
    budget_chars: int
    block_chars: int
    injected: bool
    truncated: bool
    sections: list[SectionAudit]


class ProjectionResponse(BlockResponse):
    audit: Audit


@message
class InspectRequest(ProjectionRequest):
    _: KW_ONLY
    as_token: Name | None = Field(default=None, description="See it as this token would. For the owner.")


class Withheld(Response):
    id: str
    reason: Literal["labels", "private", "external", "tentative", "opted_out", "personal", "profile"]


class InspectResponse(ProjectionResponse):
    status: StatusResponse
    withheld: list[Withheld] | None = optional("For the owner: good matches that were kept out, and why.")
    next_actions: list[str] | None = optional("For the owner: commands that are safe to run.")


@message
class ResearchRequest(ProjectRequest):
    question: Annotated[Query, Field(max_length=2000)] = Field(description="What to look into.")
    _: KW_ONLY
    kind: Literal["report", "briefing", "wiki-note", "proposal"] = Field(default="report", description="Its folder.")
    corpus: Literal["all", "durable", "sessions"] = Field(default="all", description="As for search.")
    limit: int = Field(default=8, ge=1, le=20, description="How many sources.")
    synthesize: bool = Field(default=True, description="Add a written answer, if a model is configured.")
    save: bool = Field(default=True, description="Save it as a page.")
    agent: Name | None = Field(default=None, description="Who is asking.")
    asked_at: Moment | None = Field(default=None, description="The time of asking.")


class Artifact(Response):
    path: str
    kind: str
    bytes_written: int
    change_id: str


class Report(Response):
    kind: str
    title: str
    question: str
    body: str
    sources: list[str]


class Findings(Response):
    artifact: Report
    sources: list[str]


class ResearchResponse(Response):
    artifact: Artifact | None = Field(description="The saved page.")
    research: Findings
    warnings: list[str]
