"""Asking what an agent did, and reading episodes."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from scrubjay.domain.context import Degradation, Query
from scrubjay.domain.messages import Name, ReadRequest, Response, message

BundleMode = Literal["s3mem", "graph_no_reader", "vanilla_rag"]


class QuestionMetadata(TypedDict, total=False):
    """Other keys are ignored."""

    answer_type: Annotated[Name | None, Field(description="Such as action_after_gain_item.")]
    item: Name | None
    location: Name | None
    occurrence: Annotated[Name | int | None, Field(description="first, last or a number.")]
    delta: int | None


@message
class EvidenceRequest(ReadRequest):
    question: Query = Field(description="About the steps of a run.")
    _: KW_ONLY
    episode: Name | None = Field(default=None, description="Default: the one that fits best.")
    metadata: QuestionMetadata | None = Field(default=None, description="What the question refers to, if known.")
    mode: BundleMode = Field(default="s3mem", description="The others are baselines.")
    top_k: int = Field(default=24, ge=1, le=200, description="The most steps.")
    token_budget: int = Field(default=768, ge=1, le=100_000, description="The size of compressed_text.")


class EvidenceResponse(Response):
    episode: str | None
    selected_steps: list[int]
    compressed_text: str
    support_objects: list[str]
    support_relations: list[str]
    evidence_chain: list[str]
    answer: str | None = Field(description="Only where the log settles it exactly.")
    sufficient: bool = Field(description="False if the question assumes something that the log does not have.")
    prompt: str = Field(description="For a model that is to answer from this bundle.")
    tokens_estimated: int
    warnings: list[str]
    degraded: list[Degradation]


@message
class StepsRequest(ReadRequest):
    episode: Name = Field(description="Its name.")
    _: KW_ONLY
    offset: int = Field(default=0, ge=0, description="How many to skip.")
    from_step: int | None = Field(default=None, ge=0, le=2**53, description="Count the offset from this step.")
    limit: int = Field(default=100, ge=1, le=10_000, description="How many to return.")


class StepsResponse(Response):
    episode: str
    steps: list[dict[str, Any]] = Field(description="Without those that were forgotten.")
    offset: int = Field(description="How many come before these.")
    total_count: int
