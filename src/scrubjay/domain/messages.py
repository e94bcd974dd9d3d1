"""What all requests and responses share."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeVar, cast, dataclass_transform

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError
from pydantic.dataclasses import dataclass

from scrubjay.domain import limits
from scrubjay.domain.errors import Malformed
from scrubjay.domain.moments import Moment
from scrubjay.domain.view import Sensitivity

T = TypeVar("T")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_CHARS)]
ProjectName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.NAME_CHARS)]
PathName = Annotated[str, StringConstraints(min_length=1, max_length=4096)]
SpaceName = Annotated[str, StringConstraints(min_length=1, max_length=128)]
NewProject = Annotated[
    bool | None, Field(description="True starts a project under exactly this name. False refuses an unknown name.")
]
_ERRORS_SHOWN = 3


@dataclass_transform(field_specifiers=(Field,))
def message(cls: type[T]) -> type[T]:
    """Declare a request. Unknown fields are refused, because a misspelt filter must not widen a search."""
    return cast(type[T], dataclass(cls, config=ConfigDict(extra="forbid", defer_build=True)))


@message
class Request:
    _: KW_ONLY
    space: SpaceName | None = Field(default=None, description="The space to use.")


@message
class ProjectRequest(Request):
    _: KW_ONLY
    project: ProjectName | None = Field(default=None, description='Name or folder; "" for none, "*" for all.')
    cwd: PathName | None = Field(default=None, description="A folder that stands for its project.")
    new_project: NewProject = None
    fallback_project: ProjectName | None = Field(
        default=None, description="The project to use if `project` is not the exact name of one."
    )


@message
class ReadRequest(ProjectRequest):
    _: KW_ONLY
    max_sensitivity: Sensitivity | None = Field(default=None, description="Leave out anything more sensitive.")
    asked_at: Moment | None = Field(default=None, description="The time of asking. Never filters.")
    debug: bool = Field(default=False, description="Add scores and other internals.")


class Response(BaseModel):
    model_config = ConfigDict(defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Warned(Response):
    """A response that seldom has warnings."""

    warnings: list[str] = Field(default_factory=list, description="Absent if none.", exclude_if=lambda said: not said)


def also(**spellings: str) -> BeforeValidator:
    """Accept other words for some of a field's values."""
    return BeforeValidator(lambda word: spellings.get(word, word) if isinstance(word, str) else word)


def optional(description: str) -> Any:
    """A response field that is left out of the JSON while it has no value."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


def explain(error: ValidationError) -> str:
    """Name each bad field and the cause, without echoing the input."""
    causes = []
    for problem in error.errors(include_input=False, include_url=False)[:_ERRORS_SHOWN]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
        unknown = problem["type"] in ("unexpected_keyword_argument", "extra_forbidden")
        cause = "unknown field" if unknown else problem["msg"].removeprefix("Value error, ")
        causes.append(f"{place[:100]}: {cause}" if place else cause)
    more = error.error_count() - len(causes)
    return "; ".join(causes) + (f" (and {more} more)" if more else "")


def malformed(error: ValidationError) -> Malformed:
    return Malformed("invalid_request", explain(error))
