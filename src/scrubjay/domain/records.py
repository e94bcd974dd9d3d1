"""Memory with a shape of its own, for callers that have no model to write prose."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from scrubjay.domain import limits
from scrubjay.domain.episode import JsonObject
from scrubjay.domain.messages import Name, message
from scrubjay.domain.writes import StatementRequest, Text

Texts = Annotated[list[Text], Field(max_length=limits.LIST_ITEMS)]
_CLOSED = ConfigDict(extra="forbid")


@with_config(_CLOSED)
class Working(TypedDict):
    state: Literal["planning", "executing", "blocked", "waiting", "done"]
    summary: NotRequired[Text]
    constraints: NotRequired[Texts]
    next_actions: NotRequired[Texts]
    open_questions: NotRequired[Texts]


@with_config(_CLOSED)
class Entity(TypedDict, total=False):
    type: Literal["entity", "person", "project", "concept", "organization", "tool", "place"]
    summary: Text
    aliases: Annotated[list[Name], Field(max_length=limits.LIST_ITEMS)]


@with_config(_CLOSED)
class Procedure(TypedDict):
    summary: Annotated[Text, Field(min_length=1, description="When to use it.")]
    steps: Texts
    triggers: NotRequired[Texts]
    tools: NotRequired[Texts]
    failure_modes: NotRequired[Texts]


@with_config(_CLOSED)
class PlanNode(TypedDict):
    id: Name
    op: Text
    params: NotRequired[JsonObject]
    guards: NotRequired[JsonObject]


PlanEdge = TypedDict("PlanEdge", {"from": Name, "to": Name, "kind": NotRequired[Literal["data", "control"]]})


@with_config(_CLOSED)
class PlanGraph(TypedDict):
    summary: Annotated[Text, Field(description="Its intent.")]
    nodes: Annotated[list[PlanNode], Field(min_length=1, max_length=limits.LIST_ITEMS)]
    edges: NotRequired[Annotated[list[PlanEdge], Field(max_length=10 * limits.LIST_ITEMS)]]
    constraints: NotRequired[Texts]


@with_config(_CLOSED)
class Relation(TypedDict):
    predicate: Annotated[str, Field(pattern=r"^\w[\w -]{0,99}$", description="Such as works_at.")]
    object: Annotated[Name, Field(description="A page's name or path, a new name, or an episode's path.")]
    exclusive: NotRequired[Annotated[bool, Field(description="Supersede its other relations of this predicate.")]]


@message
class RecordRequest(StatementRequest):
    subject: Name = Field(description="The thread, entity, skill or plan; or the relation's subject.")
    _: KW_ONLY
    working: Working | None = Field(default=None, description="The state of a piece of work.")
    entity: Entity | None = Field(default=None, description="Someone or something.")
    procedure: Procedure | None = Field(default=None, description="A skill. Give its citations as evidence.")
    plan: PlanGraph | None = Field(default=None, description="A plan as a graph.")
    relation: Relation | None = Field(default=None, description="A typed link from the subject.")


@message
class SkillRequest(StatementRequest):
    """What skill evolution asks for."""

    name: Name
    description: Text
    body: Text
    _: KW_ONLY
    merges: list[Name] = Field(default_factory=list)
    covers: list[Name] = Field(default_factory=list)
