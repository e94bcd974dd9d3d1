"""Reads files of steps: JSON Lines, a JSON list, or whole episodes in either form."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrubjay.client.adapters import adapt, detect
from scrubjay.domain import limits
from scrubjay.domain.encoding import decode
from scrubjay.domain.errors import Invalid, TooLarge

_NEXT_VALUE = re.compile(r"\S")


def read_episodes(name: str, episode: str | None, adapter: str | None = None) -> list[dict[str, Any]]:
    """Each result is a body for the ingest operation."""
    episodes: list[dict[str, Any]] = []
    for record in _records(_read(name)):
        if not isinstance(record, dict):
            raise Invalid("invalid_steps", f'A step is an object such as {{"text": "..."}}, not {str(record)[:40]!r}.')
        if (log := next((key for key in ("trajectory", "messages") if key in record), None)) and "action" not in record:
            record = {"steps": record[log], **({"episode": record["episode"]} if "episode" in record else {})}
        if "episode_id" in record and "steps" in record:
            record = {"episode": record["episode_id"], "steps": record["steps"]}
        if "steps" in record or record.keys() & {"episode", "text", "content", "action", "observation"} == {"episode"}:
            episodes.append({"steps": [], **record})
        else:
            episodes = episodes or [{"steps": []}]
            # Our own episode files note when a step without a time arrived.
            record.pop("recorded", None)
            episodes[-1]["steps"].append(record)
        if not isinstance(episodes[-1]["steps"], list):
            raise Invalid("invalid_steps", "`steps` must be a list.")
    if not any(found["steps"] for found in episodes):
        raise Invalid("invalid_steps", "The file has no steps.")
    for place, found in enumerate(episodes, 1):
        if name == "-" and not (episode or found.get("episode")):
            raise Invalid("invalid_steps", "Name the episode with --episode.")
        stem = Path(name).stem + (f"-{place}" if len(episodes) > 1 else "")
        if chosen := adapter or detect(found["steps"]):
            found["steps"] = adapt(found["steps"], chosen)
        found["episode"] = episode or str(found.get("episode") or stem)
    return episodes


def _read(name: str) -> str:
    try:
        if name != "-" and Path(name).stat().st_size > limits.STEP_FILE_BYTES:
            raise TooLarge("file_too_large", f"The file is over {limits.STEP_FILE_BYTES >> 20} MiB; split it.")
        return decode("The file", sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
    except OSError as error:
        raise Invalid("unreadable_file", f"{error.strerror}.") from None


def _records(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise Invalid(
                "invalid_json", f"Line {error.lineno}, column {error.colno} is not JSON: {error.msg}."
            ) from None
        except (RecursionError, ValueError):
            raise Invalid("invalid_json", "A value is nested too deeply, or is a number too long to read.") from None
        yield from value if isinstance(value, list) else [value]


def number(episode: dict[str, Any], first: int) -> int:
    """Number steps by their place, so that the same file again changes nothing. Returns the next number."""
    for step in episode["steps"]:
        if isinstance(step, dict):
            if step.get("step") is None and step.get("id") is None:
                step["step"] = first
            first = (step["step"] if isinstance(step.get("step"), int) else first) + 1
    return first


def parts(episode: dict[str, Any]) -> Iterator[tuple[dict[str, Any], float]]:
    """The episode in as few requests as the limits allow, each with its share of the steps."""
    steps, start, size = episode["steps"], 0, 0
    for place, step in enumerate(steps):
        size += (weight := len(json.dumps(step, ensure_ascii=False, default=str).encode(errors="replace")) + 2)
        if place > start and (size > limits.REQUEST_BYTES - limits.MIB or place - start >= limits.STEPS_PER_REQUEST):
            yield episode | {"steps": steps[start:place]}, (place - start) / len(steps)
            start, size = place, weight
    yield episode | {"steps": steps[start:]}, (len(steps) - start) / max(len(steps), 1)
