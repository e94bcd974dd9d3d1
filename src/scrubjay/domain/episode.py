"""An episode is an append-only log of steps."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, AliasChoices, ConfigDict, Field, with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from scrubjay.domain import limits
from scrubjay.domain.messages import Name, ProjectRequest, Warned, message
from scrubjay.domain.moments import StoredMoment
from scrubjay.domain.text import portable_stem
from scrubjay.domain.view import Labels, Sensitivity

EPISODES = "episodes"


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(limits.NESTING + 1):
        if not (nested := [item for item in level if isinstance(item, dict | list | tuple)]):
            return value
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise ValueError(f"nested more than {limits.NESTING} levels deep")


Json = Annotated[Any, AfterValidator(_shallow)]
JsonObject = Annotated[dict[str, Any], AfterValidator(_shallow)]
Label = Annotated[str, Field(max_length=limits.NAME_CHARS, coerce_numbers_to_str=True)]


@with_config(ConfigDict(extra="forbid"))
class Step(TypedDict):
    """A chat turn, a tool call (an action with its observation) or a step in an environment."""

    step: NotRequired[Annotated[int, Field(ge=0, le=2**53)] | None]
    id: NotRequired[Label | None]
    role: NotRequired[Label | None]
    speaker: NotRequired[Label | None]
    at: NotRequired[Annotated[StoredMoment | None, Field(validation_alias=AliasChoices("at", "timestamp"))]]
    text: NotRequired[Annotated[str | None, Field(validation_alias=AliasChoices("text", "content"))]]
    action: NotRequired[Json]
    observation: NotRequired[Json]
    info: NotRequired[JsonObject | None]


# The parts of `info` that events are read from.
_STATE = dict.fromkeys(("inventory", "objects", "gained_items", "lost_items", "relations"), list | tuple | dict | str)
_STATE["reward"] = int | float


def _with_content(step: Step) -> Mapping[str, Any]:
    kept: dict[str, Any] = {field: value for field, value in step.items() if value is not None}
    if kept.keys().isdisjoint(("text", "action", "observation", "info")):
        raise ValueError("a step needs text, an action, an observation or info")
    for name, kinds in _STATE.items() if "info" in kept else ():
        if not isinstance(kept["info"].get(name), kinds | None):
            number = f" of step {kept['step']}" if "step" in kept else ""
            raise ValueError(f"info.{name}{number} must be {'a number' if name == 'reward' else 'a list'}")
    return kept


def field_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value).decode()


def step_text(step: Mapping[str, Any]) -> str:
    """The searchable text of a step."""
    return "\n".join(filter(None, (field_text(step.get(field)) for field in ("text", "action", "observation"))))


def plain_role(role: str | None) -> str:
    """Hosts and models each have their own names for the same four."""
    role = (role or "user").strip().lower()
    if role.startswith(("tool", "function")) or role in ("ipython", "observation", "environment"):
        return "tool"
    return {"human": "user", "developer": "system", "ai": "assistant", "model": "assistant"}.get(role, role)


def is_tool_output(step: Mapping[str, Any]) -> bool:
    return bool(step.get("observation")) or plain_role(step.get("role")) == "tool"


def is_hosts_note(step: Mapping[str, Any]) -> bool:
    """Return whether a step is a host's title or summary, which is for the card and repeats the conversation."""
    note = (step.get("info") or {}).get("note") if step.get("role") == "system" else None
    return note in ("title", "name", "open_work", "pull_request") and (step.get("id") or "").startswith(f"{note}-")


def episode_path(episode: str) -> str:
    return f"{EPISODES}/{portable_stem(episode)}.jsonl"


def is_episode_path(path: str) -> bool:
    return path.startswith(f"{EPISODES}/") and path.endswith(".jsonl") and path.count("/") == 1


@dataclass(frozen=True, slots=True)
class Episode:
    """What an episode's first write fixes."""

    name: str
    labels: Labels
    agent: str | None = None
    channel: str | None = None


@message
class IngestRequest(ProjectRequest):
    episode: Name = Field(description="The conversation's or run's id.")
    steps: Sequence[Annotated[Step, AfterValidator(_with_content)]] = Field(
        max_length=limits.STEPS_PER_REQUEST, description="The steps, in order."
    )
    _: KW_ONLY
    agent: Name | None = Field(default=None, description="The agent that the episode belongs to.")
    channel: Name | None = Field(default=None, description="Where it took place, such as cli or slack.")
    sensitivity: Sensitivity | None = Field(default=None, description="Default: low.")


class IngestResponse(Warned):
    episode: str
    path: str
    added: int
    duplicates: int = Field(description="Steps that were already there.")
    purged: int = Field(description="Steps that were left out because they were once purged.")
    steps: int = Field(description="Steps in the episode now.")
