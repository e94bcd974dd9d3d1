"""A configured model, through pydantic-ai. It is imported by the first job, as that takes over a second."""

import asyncio
import inspect
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from scrubjay.domain.job import ToolCall
from scrubjay.learn.loop import Ask, Message, ModelError, Reply, Stuck

_OUTPUT_TOKENS = 8192
# These sign requests with the cloud account of the machine, so choosing one without a key asks for that.
_CLOUDS = ("bedrock", "google-cloud", "google-vertex")
# Stated, because these providers' clients would otherwise take an address from the environment.
_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_TOO_LONG = re.compile(r"(?i)context[ _](?:length|size|window)|too (?:long|large|many tokens)")
_NO_TOOLS = re.compile(r"(?i)(?=.*(?:tool|function))(?=.*(?:support|enable|unknown|unrecognized|requires))")
REJECTS_TOOLS = "The model does not accept tools, which learning needs."


@dataclass(frozen=True)
class ConfiguredModel:
    name: str
    url: str | None
    key: str | None = field(repr=False)
    timeout: float

    def complete(self, ask: Ask, replies: list[Any]) -> Reply:
        """`replies` keeps the model's own responses, whose signatures and reasoning it wants to see again."""
        try:
            from pydantic_ai import exceptions
        except ImportError:
            raise ModelError("A configured model needs the `models` extra: install scrubjay[models].", False) from None
        try:
            return asyncio.run(asyncio.wait_for(self._complete(ask, replies), self.timeout))
        except ModelError:
            raise
        except TimeoutError:
            raise ModelError(f"The model did not answer within {self.timeout:g} seconds.", tokens=None) from None
        except exceptions.ModelHTTPError as error:
            raise _from_status(error) from None
        except (exceptions.UserError, ImportError) as error:
            raise ModelError(f"The model {self.name} cannot be used: {str(error)[:300]}", False) from None
        except Exception as error:
            # A provider's message may quote the conversation or the key.
            tokens = 0 if isinstance(error, exceptions.ModelAPIError) else None
            raise ModelError(f"The model's request failed with {type(error).__name__}.", tokens=tokens) from None

    def _provider(self, name: str) -> Any:
        from pydantic_ai.providers import infer_provider_class

        try:
            kind = infer_provider_class(name)
        except ValueError as error:
            raise ImportError(error) from None
        # A placeholder keeps a provider from picking up a key that is meant for something else.
        options = {
            "api_key": self.key or (None if name in _CLOUDS else "none"),
            "base_url": self.url or _URLS.get(name.partition("-")[0]),
        }
        if self.url and "base_url" not in inspect.signature(kind).parameters:
            raise ImportError(f"{name} takes no address; use openai-chat:NAME for a compatible server")
        provider = kind(**{option: value for option, value in options.items() if value})
        # The queue retries, with a backoff that survives a restart.
        with suppress(AttributeError):
            provider.client.max_retries = 0
        return provider

    async def _complete(self, ask: Ask, replies: list[Any]) -> Reply:
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters, infer_model
        from pydantic_ai.tools import ToolDefinition

        declared = (tool["function"] for tool in ask.tools)
        tools = [
            ToolDefinition(
                name=t["name"], description=t["description"], parameters_json_schema=t["parameters"], strict=False
            )
            for t in declared
        ]
        async with infer_model(self.name, self._provider) as model:
            response = await model_request(
                model,
                _history(ask.messages, replies),
                model_settings={"max_tokens": _OUTPUT_TOKENS},
                model_request_parameters=ModelRequestParameters(function_tools=tools),
                instrument=False,
            )
        replies.append(response)
        calls = [
            ToolCall(id=call.tool_call_id, name=call.tool_name, arguments=call.args or {})
            for call in response.tool_calls
        ]
        if response.finish_reason in ("length", "content_filter") and not calls:
            raise Stuck(
                f"The model's reply was cut short ({response.finish_reason}).", response.usage.total_tokens or None
            )
        return Reply(calls, response.text or "", response.usage.total_tokens or None)


def _history(messages: list[Message], replies: list[Any]) -> list[Any]:
    from pydantic_ai.messages import ModelRequest, SystemPromptPart, ToolReturnPart, UserPromptPart

    system, task, *rest = messages
    history: list[Any] = [ModelRequest([SystemPromptPart(system["content"]), UserPromptPart(task["content"])])]
    given = iter(replies)
    for message in rest:
        if message["role"] == "assistant":
            history += [next(given), ModelRequest([])]
        else:
            history[-1].parts.append(ToolReturnPart(message["name"], message["content"], message["tool_call_id"]))
    return history


def _from_status(error: Any) -> ModelError:
    status = error.status_code
    if status in (408, 409, 429) or status >= 500:
        return ModelError(f"The model's server answered {status}.", pause=error.retry_after or 0)
    said = "" if status in (401, 403) else str(error.body)[:2000]
    if status == 413 or _TOO_LONG.search(said):
        return Stuck(f"The request was too long for the model. Its server answered {status}.", tokens=0)
    if _NO_TOOLS.match(said):
        return ModelError(f"{REJECTS_TOOLS} Its server answered {status}.", retryable=False)
    return ModelError(
        f"The model's server answered {status}. Check the model's name, address and key.", retryable=False
    )
