"""The one tool loop. It is a generator: it yields what to ask a model, and is sent the reply by whoever has one."""

import json
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from scrubjay.domain.errors import ScrubjayError, Unavailable
from scrubjay.domain.job import ToolCall
from scrubjay.domain.messages import explain
from scrubjay.domain.redaction import redact_value
from scrubjay.domain.text import estimate_tokens

T = TypeVar("T")
Message = dict[str, Any]
# Begins every prompt of ours, so that a host's capture of such a call is recognised and dropped.
OUR_CALL = "[scrubjay background task]"
_MOST_ROUNDS, _MOST_CALLS = 12, 40


@dataclass(frozen=True)
class Ask:
    messages: list[Message]
    tools: list[dict[str, Any]]

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(json.dumps([self.messages, self.tools], ensure_ascii=False))


@dataclass(frozen=True)
class Reply:
    calls: list[ToolCall] = field(default_factory=list)
    text: str = ""
    tokens: int | None = None


class ModelError(Exception):
    def __init__(self, message: str, retryable: bool = True, pause: float = 0, tokens: int | None = 0) -> None:
        """`tokens` is what the failed request cost, or None if that has to be estimated."""
        super().__init__(message)
        self.retryable, self.pause, self.tokens = retryable, pause, tokens


class Stuck(ModelError):
    """The model cannot finish this piece of work, and would fail on it again."""

    def __init__(self, message: str, tokens: int | None = None) -> None:
        super().__init__(message, retryable=False, tokens=tokens)


Talk = Generator[Ask, Reply, T]


class Arguments(BaseModel):
    """A tool's arguments. The subclass's docstring describes the tool."""

    model_config = ConfigDict(extra="forbid", defer_build=True, str_strip_whitespace=True)


class Refused(Exception):
    """Told to the model, which may try otherwise."""


@cache
def _prompt(name: str) -> str:
    return f"{OUR_CALL}\n{resources.files('scrubjay.learn').joinpath(f'prompts/{name}.md').read_text(encoding='utf-8')}"


def _plain(schema: Any, definitions: dict[str, Any]) -> Any:
    """Without references, which several providers and most small models cannot follow."""
    if not isinstance(schema, dict):
        return schema
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return {
        key: _plain(value, definitions) for key, value in schema.items() if key not in ("title", "$defs", "default")
    }


@cache
def _declare(name: str, arguments: type[Arguments]) -> dict[str, Any]:
    schema = arguments.model_json_schema()
    schema = _plain(schema, schema.get("$defs", {}))
    about = " ".join(schema.pop("description").split())
    return {"type": "function", "function": {"name": name, "description": about, "parameters": schema}}


def converse(prompt: str, task: str, tools: Sequence[Callable[[Any], str]]) -> Talk[None]:
    """Each tool is a function of one `Arguments`. A reply with no tool call ends it, and its text is never acted on."""
    by_name = {tool.__name__: (tool.__annotations__["arguments"], tool) for tool in tools}
    declared = [_declare(name, arguments) for name, (arguments, _) in by_name.items()]
    messages: list[Message] = [{"role": "system", "content": _prompt(prompt)}, {"role": "user", "content": task}]
    for number in range(_MOST_ROUNDS):
        reply = yield Ask(list(messages), declared)
        if not reply.calls:
            return
        made, results = [], []
        for place, call in enumerate(reply.calls):
            name, given = call.get("id") or f"call_{number}_{place}", call["arguments"]
            spelt = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            made.append({"id": name, "type": "function", "function": {"name": call["name"], "arguments": spelt}})
            result = _run(by_name, call["name"], spelt) if place < _MOST_CALLS else "Refused: too many calls at once."
            results.append({"role": "tool", "tool_call_id": name, "name": call["name"], "content": result})
        messages += [{"role": "assistant", "content": reply.text or None, "tool_calls": made}, *results]
    raise Stuck(f"The model was still calling tools after {_MOST_ROUNDS} rounds.", tokens=0)


def _run(tools: dict[str, tuple[type[Arguments], Callable[[Any], str]]], name: str, spelt: str) -> str:
    if name not in tools:
        return f"Refused: there is no such tool. Use {', '.join(tools)}."
    arguments, tool = tools[name]
    try:
        given = json.loads(spelt or "{}")
        # Many models write null for an argument that they mean to leave out.
        given = {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given
        return tool(arguments.model_validate(redact_value(given)))
    except ValidationError as error:
        return f"Refused: {explain(error)}."
    except (json.JSONDecodeError, RecursionError):
        return "Refused: the arguments are not a JSON object."
    except Unavailable:
        raise
    except (Refused, ScrubjayError) as error:
        return f"Refused: {error}"


def as_data(records: Sequence[object]) -> str:
    """One JSON value a line, so that no stored text can pass for another record or for our own words."""
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records) or "(none)"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length * 2 // 3]} […] {text[-(length // 3) :]}"
