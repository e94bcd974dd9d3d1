"""Asking memory a question."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from scrubjay.domain import limits
from scrubjay.domain.messages import Name, ReadRequest, Response, also, message, optional
from scrubjay.domain.moments import EndMoment, Moment
from scrubjay.domain.page import MemoryType

Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.QUERY_CHARS)]
Names = Annotated[list[Name], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Confidence = Literal["high", "medium", "low"]
EvidenceClass = Literal["canonical", "generated", "inbox", "session", "raw", "archive", "other"]
Degradation = Literal["index_building", "pages_missing", "model_loading", "model_unavailable", "embeddings_pending"]
Mode = Annotated[
    Literal["hybrid", "bm25", "vector", "exact", "recall"],
    also(text="bm25", keyword="bm25", lexical="bm25", semantic="vector"),
]
Rerank = Annotated[Literal["auto", "true", "false"] | bool, Field(description="true adds a slower second stage.")]


def reranks(asked: Rerank) -> bool:
    return asked in (True, "true")


@with_config(ConfigDict(extra="forbid"))
class Scope(TypedDict, total=False):
    path_glob: Annotated[Name | None, Field(description="Such as projects/**.")]
    type: Annotated[Names, Field(description="Any of these page types.")]
    status: Annotated[Names, Field(description="Any of these page statuses.")]
    tags: Annotated[Names, Field(description="All of these tags.")]
    since: Annotated[Moment | None, Field(description="From this time on.")]
    until: Annotated[EndMoment | None, Field(description="Up to and including this time.")]
    session_key: Annotated[Name | None, Field(description="Of the episodes, only this one.")]
    agent: Annotated[Names, Field(description="Of the episodes, only these agents'.")]
    channel: Annotated[Names, Field(description="Of the episodes, only these channels'.")]


@message
class SearchRequest(ReadRequest):
    query: Query = Field(description="A question or keywords; never query syntax.")
    _: KW_ONLY
    k: int = Field(default=10, ge=1, le=200, description="How many hits.")
    mode: Mode = Field(default="hybrid", description="exact finds a substring; recall searches episodes only.")
    corpus: Literal["all", "durable", "sessions"] = Field(
        default="all", description="durable is pages; sessions is episodes."
    )
    scope: Scope | None = Field(default=None, description="Filters.")
    memory_types: list[MemoryType] | None = Field(default=None, min_length=1, description="Only these types.")
    as_of: EndMoment | None = Field(default=None, description="Search what held at this time.")
    min_score: float = Field(default=0, ge=0, le=1, description="The least score, as a share of the best hit's.")
    include_content: bool = Field(default=True, description="Whole passages, or else short snippets.")
    highlight: bool = Field(default=False, description="Mark the matching words.")
    rerank: Rerank = "auto"
    budget_tokens: int | None = Field(
        default=None, ge=100, le=10_000, description="Also give the hits as `text`, in about so many tokens."
    )


class Hit(Response):
    path: str
    lines: str = Field(description="First and last line, such as 12-18.")
    snippet: str
    evidence_class: EvidenceClass
    confidence: Confidence = Field(description="How well it matches the query.")
    memory_type: MemoryType
    stale_warning: str | None = None
    title: str | None = optional("The page's title and the headings above the passage.")
    episode: str | None = optional("For a step.")
    step: int | None = optional("For a step.")
    role: str | None = optional("For a step.")
    speaker: str | None = optional("For a step.")
    at: str | None = optional("When a step took place, or since when a claim holds.")
    claim_id: str | None = optional("For a claim.")
    project: str | None = optional("Absent for personal memory.")
    highlights: list[tuple[int, int]] | None = optional("With highlight: character ranges of the snippet.")
    score: float | None = optional("With debug.")
    score_normalized: float | None = optional("With debug: as a share of the best hit's.")
    salience: float | None = optional("With debug.")
    signals: dict[str, float] | None = optional("With debug: what each signal gave to the score.")
    frontmatter: dict[str, Any] | None = optional("With debug.")


class SearchResponse(Response):
    query: str
    count: int
    results: list[Hit]
    warnings: list[str]
    degraded: list[Degradation] = Field(description="Why this search was not at full strength, if so.")
    took_ms: float
    text: str | None = optional("With budget_tokens: cited lines for a model to read.")
