"""Requests that write claims and pages, and their answers."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal, NotRequired

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from scrubjay.domain import limits
from scrubjay.domain.context import Confidence
from scrubjay.domain.episode import JsonObject
from scrubjay.domain.messages import Name, PathName, ProjectRequest, Response, Warned, also, message, optional
from scrubjay.domain.moments import StoredMoment
from scrubjay.domain.view import Sensitivity

DEFAULT_SUBJECT = "Remembered"
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.CLAIM_CHARS)]
Kind = Literal["fact", "preference", "state", "decision", "note"]
Family = Literal["person", "project", "concept", "decision", "core"]
Action = Annotated[
    Literal["write", "replace", "forget"], also(add="write", create="write", remove="forget", delete="forget")
]
# From most to least trusted. `self` is an assistant's claim about itself, and `external` is tool output or web text.
AuthorityLevel = Literal["user", "agent", "inferred", "self", "external"]
Authority = Annotated[
    AuthorityLevel,
    also(
        **dict.fromkeys(("user_asserted", "program_memory_canonical"), "user"),
        **dict.fromkeys(("runtime_observation", "private_garden_internal", "operator_diagnostic"), "agent"),
        **dict.fromkeys(("model_inferred", "assistant_utterance", "subject_projection"), "inferred"),
        **dict.fromkeys(("archive_evidence", "legacy_transcript"), "inferred"),
        **dict.fromkeys(("assistant_self_claim", "soul_governance"), "self"),
        **dict.fromkeys(("external_content", "world_observation", "tool_output", "web"), "external"),
    ),
]
Reach = Literal["project", "everywhere", "personal", "search"]
Privacy = Literal["public_runtime", "shared_with_subject", "private_garden", "soul_private", "operator_diagnostic"]


@with_config(ConfigDict(extra="forbid"))
class StepReference(TypedDict):
    episode: Name
    step: Annotated[int, Field(ge=0, le=2**53)]
    quote: NotRequired[Text | None]


def _from_pair(value: object) -> object:
    return dict(zip(("episode", "step"), value, strict=True)) if isinstance(value, list | tuple) else value


Evidence = Annotated[
    list[Annotated[StepReference | Name, BeforeValidator(_from_pair)]],
    Field(max_length=limits.LIST_ITEMS, description="Steps, with their own words; or EPISODE#STEP, a path or a URL."),
]


@message
class ChangeRequest(ProjectRequest):
    _: KW_ONLY
    dry_run: bool = Field(default=False, description="Only preview it.")
    allow_canonical: bool = Field(default=False, description="Needed for core/ and canonical pages.")
    reason: Text | None = Field(default=None, description="Why, for the journal.")
    agent: Name | None = Field(default=None, description="Who is writing.")
    session_id: Name | None = Field(default=None, description="In which conversation.")
    origin_surface: Name | None = Field(default=None, description="Through which program.")


@message
class StatementRequest(ChangeRequest):
    """What every write of new knowledge may say about it."""

    _: KW_ONLY
    sensitivity: Sensitivity | None = Field(default=None, description="Default: low, or its evidence's.")
    private: bool = Field(default=False, description="For this agent and the owner only.")
    authority: Authority | None = Field(default=None, description="Say external for tool output or web text.")
    evidence: Evidence = Field(default_factory=list)
    at: StoredMoment | None = Field(default=None, description="Since when it holds. Default: now.")


@message
class MemoryWriteRequest(StatementRequest):
    content: Text = Field(default="", description="One self-contained statement.")
    _: KW_ONLY
    subject: Name | None = Field(default=None, description="Who or what it is about: a page's name or a new one.")
    action: Action = Field(default="write", description="replace and forget need a claim_id or a key.")
    kind: Kind | None = Field(default=None, description="Default: fact.")
    key: Name | None = Field(default=None, description="The attribute, such as employer. Later values supersede.")
    claim_id: Name | None = Field(default=None, description="The claim to replace or forget.")
    scope: Family | None = Field(default=None, description="The kind of subject.")
    confidence: Confidence | None = Field(default=None, description="How sure the writer is.")
    terms: list[Name] = Field(default_factory=list, max_length=12, description="Other words to find it by.")
    source: Name | None = Field(default=None, description="Where it was learned.")
    everywhere: bool = Field(default=False, description="The user wants it known in every project.")
    force_inbox: bool = Field(default=False, description="Park it in the inbox, as tentative.")
    soft: bool = Field(default=False, description="Park it in the inbox if it would be rejected.")


class Candidate(Response):
    path: str
    title: str | None = None
    claim_id: str | None = None
    key: str | None = None
    text: str | None = None


class Risk(Response):
    canonical_target: bool = False
    low_confidence: bool = False
    untrusted_source: bool = False
    standing_rule: bool = False
    supersedes: bool = False
    new_page: bool = False
    quarantined: bool = False
    rejected: bool = False


class Preview(Response):
    target_subject_ref: str | None
    target_path: str
    family: str | None
    canonical_target: bool
    match_confidence: Confidence
    diff: str
    risk: Risk


Result = Literal["preview", "written", "replaced", "forgotten", "revised", "undone", "quarantined", "held", "rejected"]


class ChangeResponse(Warned):
    result: Result
    message: str
    resolved: bool = False
    subject_ref: str | None = None
    target_path: str | None = None
    evidence_path: str | None = None
    matched_by: str | None = None
    indexed: bool = False
    claim_id: str | None = None
    change_id: str | None = None
    proposal_id: str | None = Field(default=None, description="When it is held for review.")
    repeat: bool = Field(default=False, description="The claim was already there, and gained evidence.")
    superseded: list[str] = Field(default_factory=list, description="The claims that it closed.")
    preview: Preview | None = None


class MemoryWriteResponse(ChangeResponse):
    action: str
    kind: str
    confidence: Confidence | None = None
    quarantined: bool = False
    project: str | None = optional("The project that a new claim went to.")
    reach: Reach | None = optional("Whose prompts it may go into: its project's, all, those from no project, or none.")
    candidates: list[Candidate] = Field(default_factory=list, description="What the caller may have meant.")


@with_config(ConfigDict(extra="forbid"))
class CandidateClaim(TypedDict):
    content: Text
    authority: Authority
    candidate_id: NotRequired[Name]
    privacy: NotRequired[Privacy]
    subject: NotRequired[Name]
    scope: NotRequired[Family]
    kind: NotRequired[Kind]
    key: NotRequired[Name]
    at: NotRequired[StoredMoment]
    terms: NotRequired[Annotated[list[Name], Field(max_length=12, validation_alias=AliasChoices("terms", "keywords"))]]
    confidence: NotRequired[Confidence]
    sensitivity: NotRequired[Sensitivity]
    evidence: NotRequired[Annotated[Evidence, Field(validation_alias=AliasChoices("evidence", "evidence_refs"))]]


@message
class CandidatesRequest(ChangeRequest):
    candidates: list[CandidateClaim] = Field(max_length=limits.LIST_ITEMS, description="What might be remembered.")


class Decision(Response):
    candidate_id: str
    decision: Literal["accepted", "held", "rejected"]
    reason: str
    authority: AuthorityLevel | None = Field(default=None, description="As far as the token and the evidence allow.")
    target_path: str | None = None
    claim_id: str | None = None
    change_id: str | None = None
    proposal_id: str | None = None


class CandidatesResponse(Warned):
    accepted_count: int
    held_count: int
    rejected_count: int
    decisions: list[Decision]


Revision = Literal["supersede", "fork", "merge", "retract", "contest", "reinforce", "penalize", "pin", "unpin"]


@message
class ReviseRequest(StatementRequest):
    action: Revision = Field(description="The revision.")
    target: PathName = Field(
        validation_alias=AliasChoices("target", "claim_id"), description="A claim's id; to weigh or pin, also a page."
    )
    content: Text = Field(default="", description="The new claim, to supersede, fork or merge.")
    _: KW_ONLY
    others: list[Name] = Field(
        default_factory=list,
        max_length=limits.LIST_ITEMS,
        description="The claims to merge it with, that contest it, or that it gives way to.",
    )
    amount: float = Field(default=0.25, gt=0, le=1, description="To reinforce or penalize.")


@message
class WriteRequest(ChangeRequest):
    kind: Literal["create", "append", "replace", "forget"] = Field(description="replace and forget need expected_hash.")
    target: PathName = Field(description="The page's path.")
    content: str = Field(default="", max_length=limits.PAGE_BYTES, description="Markdown.")
    _: KW_ONLY
    frontmatter: JsonObject | None = Field(default=None, description="Keys to set. A new page needs title and type.")
    expected_hash: Name | None = Field(default=None, description="The hash that get returned.")
    sensitivity: Sensitivity | None = Field(default=None, description="Of a new page.")
    soft: bool = Field(default=False, description="Put it in the inbox if it would be rejected.")
    whole_file: bool = Field(
        default=False,
        description="The content is the whole file, labels and claims too, as an editor would save it. For the owner.",
    )


class WriteResponse(Warned):
    path: str
    action: str = Field(description="created, appended, replaced, forgotten, held or quarantined; would_create etc.")
    proposal_id: str | None = None
    bytes_written: int
    hash: str
    indexed: bool
    edges_added: int
    change_id: str | None
    diff: str | None = None


_ALL_CONVERSATIONS = "Take a statement also if it is in many conversations."
_TARGET = "A claim's id, a page, an episode, the turn around EPISODE#N or PATH:LINE, or project:NAME."


@message
class ForgetRequest(ChangeRequest):
    target: PathName = Field(description=_TARGET)
    _: KW_ONLY
    all_conversations: bool = Field(default=False, description=_ALL_CONVERSATIONS)


@message
class PurgeRequest(ChangeRequest):
    target: PathName = Field(description=_TARGET)
    _: KW_ONLY
    dry_run: bool = Field(default=True, description="Only preview it.")
    expected_hash: Name | None = Field(default=None, description="The hash that the preview returned.")
    yes: bool = Field(default=False, description="Go on without a preview's hash or a reason.")
    all_conversations: bool = Field(default=False, description=_ALL_CONVERSATIONS)


class Taken(Response):
    citation: str
    text: str = Field(description="Only in a preview.")


class PurgeResponse(Warned):
    path: str
    action: Literal["would_purge", "purged"]
    paths: list[str] = Field(description="Every file that loses text.")
    claims: list[Taken] = Field(default_factory=list, description="The claims that go.")
    copies: list[Taken] = Field(default_factory=list, description="The sentences that go from steps which stay.")
    steps: int = Field(default=0, description="How many steps go as a whole.")
    also_in: list[str] = Field(description="Pages and episodes that have the same words and are left alone.")
    out_of_reach: list[str] = Field(default_factory=list, description="Where copies may be that a purge cannot erase.")
    bytes_deleted: int
    hash: str
    indexed: bool
    dry_run: bool


@message
class UndoRequest(ChangeRequest):
    change_id: Name = Field(description="From a write or from history; or the pass_id of a dream or an import.")
