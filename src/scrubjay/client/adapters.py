"""Turns the logs of other runtimes into steps. What has no field of its own goes under `info`."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from scrubjay.domain.errors import Malformed

Record = dict[str, Any]
_FIELDS = ("step", "id", "role", "speaker", "at", "timestamp", "text", "content", "action", "observation")


def _plain(records: list[Record]) -> Iterator[Record]:
    for place, record in enumerate(records):
        if not isinstance(info := record.get("info") or {}, Mapping):
            raise _malformed(place, record, "info must be an object")
        rest = {name: value for name, value in record.items() if name not in (*_FIELDS, "info")}
        step = {name: record[name] for name in _FIELDS if name in record}
        yield step | ({"info": {**rest, **info}} if rest or info else {})


def _swe_agent(records: list[Record]) -> Iterator[Record]:
    # `response` is the thought and the action again, and the others repeat the whole history at every step.
    repeats = ("thought", "response", "messages", "query")
    return _plain(
        [{n: v for n, v in record.items() if n not in repeats} | {"text": record.get("thought")} for record in records]
    )


def _words(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, (part.get("text") if isinstance(part, dict) else str(part) for part in content)))
    return content if isinstance(content, str) else "" if content is None else json.dumps(content, ensure_ascii=False)


def _chat(records: list[Record]) -> Iterator[Record]:
    """OpenAI's and Anthropic's messages. A tool call and its result are one step."""
    steps: list[Record] = []
    calls: dict[Any, Record] = {}
    for place, message in enumerate(records):
        if not isinstance(role := message.get("role"), str):
            raise _malformed(place, message, "role is missing")
        content, when = message.get("content", message.get("text")), message.get("at") or message.get("timestamp")
        blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
        results = [
            (b.get("tool_use_id"), b.get("content"), b.get("is_error"))
            for b in blocks
            if b.get("type") == "tool_result"
        ]
        # Runtimes have many names for a tool's role, so a result is also known by the call that it answers.
        if role in ("tool", "function") or str(message.get("tool_call_id")) in calls:
            results = [(message.get("tool_call_id"), content, None)]
        elif text := _words(content):
            steps.append({"role": role, "speaker": message.get("name"), "text": text, "at": when})
        for call, result, failed in results:
            if (step := calls.pop(str(call), None)) is None:
                steps.append(step := {"role": "tool", "at": when})
            step |= {"observation": _words(result), "info": {"failed": True} if failed else None}
        try:
            made = [
                (c.get("id"), c["function"]["name"], c["function"].get("arguments"))
                for c in message.get("tool_calls") or ()
            ]
            made += [
                (block.get("id"), block["name"], block.get("input"))
                for block in blocks
                if block.get("type") == "tool_use"
            ]
        except (KeyError, TypeError, AttributeError):
            raise _malformed(place, message, "tool_calls: each call needs a function with a name") from None
        for call, name, arguments in made:
            steps.append(calls.setdefault(str(call or len(steps)), {}))
            steps[-1] |= {"role": "assistant", "action": f"{name}: {_words(arguments)}", "at": when}
    return iter(steps)


ADAPTERS: dict[str, Callable[[list[Record]], Iterator[Record]]] = {
    "openclaw": _plain,
    "chat": _chat,
    "swe-agent": _swe_agent,
}


def _malformed(place: int, record: Any, cause: str) -> Malformed:
    number = record.get("step", place) if isinstance(record, Mapping) else place
    return Malformed("invalid_request", f"Step {number}: {cause}.")


def detect(records: list[Any]) -> str | None:
    """The adapter that these records need, if they are not steps already."""
    shaped = [record for record in records if isinstance(record, Mapping)]
    if any("tool_calls" in r or "tool_call_id" in r or isinstance(r.get("content"), list) for r in shaped):
        return "chat"
    return "swe-agent" if any("thought" in record for record in shaped) else None


def adapt(raw: Iterable[Any], adapter: str) -> list[Record]:
    records = list(raw)
    for place, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise _malformed(place, record, "a step must be an object")
    name = (detect(records) or "openclaw") if adapter == "auto" else adapter.lower().replace("_", "-")
    if name not in ADAPTERS:
        raise Malformed("invalid_request", f"adapter: use auto, {', '.join(ADAPTERS)}")
    steps = ADAPTERS[name]([dict(record) for record in records])
    return [{field: value for field, value in step.items() if value is not None} for step in steps]
