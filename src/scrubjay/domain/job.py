"""A job is durable background work whose only output is Changes: its states, and the lifecycle that feeds it."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from scrubjay.domain import limits
from scrubjay.domain.blocks import BlockRequest, Prompt
from scrubjay.domain.episode import IngestRequest, Json, JsonObject
from scrubjay.domain.messages import Name, PathName, ProjectRequest, ReadRequest, Request, Response, Warned, message
from scrubjay.domain.view import Labels, Sensitivity, View

JobKind = Literal["extract", "skill", "dream", "tidy", "digest"]
JobStatus = Literal["pending", "retrying", "failed", "done"]
# `held` is not stored: it follows from the job's labels and the setting of the moment.
ShownStatus = Literal[JobStatus, "held"]


def is_held(kind: str, labels: Labels, model_view: View) -> bool:
    """Return whether a job would show a model what it may not see. A dream uses no model."""
    return kind != "dream" and not model_view.allows(labels)


class Job(Response):
    id: str
    kind: JobKind
    scope: str = Field(description="The episode, page or period that it is about.")
    agent: str | None = Field(description="Whose conversation it is, and so who may lend it a model.")
    project: str | None
    reason: str
    status: ShownStatus
    running: bool
    attempts: int
    last_error: str | None
    not_before: str | None


@message
class JobsRequest(ReadRequest):
    _: KW_ONLY
    status: ShownStatus | None = Field(default=None, description="Only these.")
    limit: int = Field(default=50, ge=1, le=1000, description="How many, the latest first.")


class JobsResponse(Response):
    jobs: list[Job]
    counts: dict[ShownStatus, int]
    warnings: list[str] = Field(default_factory=list)


@message
class RetryRequest(Request):
    job_id: Name | None = Field(default=None, description="Default: every job that failed or is retrying.")


@message
class RunRequest(Request):
    _: KW_ONLY
    wait: float = Field(default=300, ge=0, le=1500, description="Seconds to work for at most.")


@message
class LearnRequest(Request):
    episodes: list[Name] = Field(default_factory=list, description="Default: every episode.")


@message
class TurnEndRequest(IngestRequest):
    _: KW_ONLY
    learn: bool = Field(default=True, description="Say false to store the steps without showing them to a model.")
    places: list[str] = Field(
        default_factory=list,
        max_length=limits.STEPS_PER_REQUEST,
        description="The conversation's folders and other projects. It is not stored if one is paused or excluded.",
    )
    folder: PathName | None = Field(default=None, description="Where its tools ran, to tell which of them read memory.")


@message
class CaptureRequest(ProjectRequest):
    host: Literal["claude-code", "codex", "openclaw", "pi"] = Field(description="Whose format the records are in.")
    session: Name = Field(description="The host's id for the conversation.")
    records: list[JsonObject] = Field(max_length=limits.STEPS_PER_REQUEST, description="As in its transcript.")
    _: KW_ONLY
    sensitivity: Sensitivity | None = Field(default=None, description="Default: low.")


class TurnEndResponse(Warned):
    episode: str
    added: int
    duplicates: int
    ignored: int = Field(description="Steps that were our own calls, or copies of memory.")
    withheld: int = Field(default=0, description="Steps that were not stored, because of a pause or an exclusion.")
    job_id: str | None


@message
class SessionEndRequest(ProjectRequest):
    episode: Name = Field(description="The conversation that ended.")


@message
class IdleRequest(Request):
    _: KW_ONLY
    force: bool = Field(default=False, description="Dream even if it is not due. Needs the review permission.")


class IdleResponse(Warned):
    dream_queued: bool
    reason: str


@message
class DreamRequest(Request):
    pass


class DreamResponse(Warned):
    pass_id: str = Field(description="Give it to undo, to take the whole pass back.")
    merged: int
    stale: list[str]
    contested: list[str]
    orphaned: list[str]
    broken_links: list[str]
    proposals: list[str]
    queued: int = Field(description="Jobs that need a model.")


@message
class PromptBuildRequest(BlockRequest):
    episode: Name | None = Field(default=None, description="The conversation.")
    prompt: Prompt = Field(default="", description="The user's message.")
    _: KW_ONLY
    budget_tokens: int = Field(default=400, ge=1, le=100_000, description="For recall.")
    max_lines: int = Field(default=200, ge=1, le=200, description="The host's cap on the index.")
    max_bytes: int = Field(default=25_000, ge=1, le=25_000, description="The host's cap on the index.")
    compacted: bool = Field(default=False, description="The conversation has just lost its earlier context.")


class SkillRoute(Response):
    name: str
    description: str
    path: str
    general: bool
    successes: int
    failures: int


class PromptBuildResponse(Response):
    rules: str = Field(description="Never changes, so it can go in a cached system prompt.")
    block: str = Field(description="For this turn: cues, skill routes and recall.")
    cues: str
    recall: str
    skills: list[SkillRoute]
    sources: list[str] = Field(default_factory=list, description="The paths that the block draws on.")
    warnings: list[str]


@message
class SkillsRequest(ReadRequest):
    pass


class Skill(Response):
    name: str
    description: str
    body: str


class SkillsResponse(Response):
    skills: list[Skill]


@message
class SkillOutcomeRequest(ProjectRequest):
    name: Name = Field(description="The skill.")
    _: KW_ONLY
    success: bool = Field(default=True, description="Whether following it worked.")


@message
class CapabilitiesRequest(ReadRequest):
    _: KW_ONLY
    lends_model: bool = Field(default=False, description="The caller can run completions on a model with tools.")
    captures_tools: bool = Field(default=True, description="The caller sends tool calls with its turns.")


class CapabilitiesResponse(Response):
    level: Literal["recall-only", "memory loop", "skill loop"]
    reasons: list[str]
    model: str | None
    profile: str
    store: Literal["folder", "sqlite", "postgres"]
    search_modes: list[str]
    surfaces: list[str] = Field(description="Those that a daemon with these settings serves.")
    operations: list[str] = Field(description="Those that this token may call.")


@message
class TakeRequest(Request):
    _: KW_ONLY
    agent: Name | None = Field(default=None, description="For the owner: take this agent's work.")
    any_agent: bool = Field(default=False, description="Take anyone's work. Needs the review permission.")


class Completion(Response):
    """In the shape of OpenAI's chat completions."""

    id: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]


class TakeResponse(Warned):
    completion: Completion | None = Field(description="None when there is no more work.")


class ToolCall(TypedDict):
    name: Name
    arguments: Annotated[Json, Field(description="An object, or its JSON.")]
    id: NotRequired[Name | None]


def _flat(call: Any) -> Any:
    """Accept a call as OpenAI's chat API returns it."""
    is_nested = isinstance(call, dict) and isinstance(call.get("function"), dict)
    return {"id": call.get("id"), **call["function"]} if is_nested else call


@message
class ReplyRequest(TakeRequest):
    id: Name = Field(description="The completion's.")
    _: KW_ONLY
    tool_calls: list[Annotated[ToolCall, BeforeValidator(_flat)]] | None = Field(
        default=None, max_length=limits.LIST_ITEMS, description="The model's calls, flat or in OpenAI's shape."
    )
    text: str | None = Field(default=None, description="What it said. This is never acted on.")
    tokens: int | None = Field(default=None, ge=0, description="In and out together. Default: an estimate.")
    error: str | None = Field(default=None, description="Why the model gave no reply.")
    retryable: bool = Field(default=True, description="Whether the error may pass.")


@message
class CompactRequest(Request):
    _: KW_ONLY
    older_than_days: float = Field(
        default=180, ge=0, le=10_000, description="Changes this old can no longer be undone afterwards."
    )


class CompactResponse(Warned):
    changes: int
    jobs: int
    proposals: int
