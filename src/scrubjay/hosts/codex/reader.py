"""Codex keeps a rollout file for each thread. Every message is there twice; the `response_item` is read."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps, blocks, words
from scrubjay.hosts.transcripts import Transcript, in_files

# For rollouts from before each part of a message said what kind it is.
_NOT_THE_USERS = ("# AGENTS.md", "<environment_context", "<user_instructions", "<turn_aborted", "<skill", "<user_shell")
_HEADER = re.compile(r"(?:(?:Chunk ID|Wall time|Process |Exit code|Original token|Total output).*\n)+Output:\n?")
_FAILED = re.compile(r"(?:exited with code|Exit code:) -?[1-9]")


def source(folder: Path) -> Path:
    return folder


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    for folder in ("sessions", "archived_sessions"):
        yield from in_files(place / folder, 3, take, since)


def take(steps: Steps, record: Record) -> None:
    item, at = record["payload"], record.get("timestamp")
    if record["type"] == "session_meta" and "session" not in steps.head:
        # A subagent's prompts are a model's words, not a person's.
        is_subagent = isinstance(item.get("source"), dict) and "subagent" in item["source"]
        steps.head |= {"session": item["id"], "cwd": item.get("cwd"), "skip": is_subagent}
    if record["type"] == "turn_context":
        steps.enter(item.get("cwd"))
    if record["type"] != "response_item":
        return
    kind, name = item["type"], item.get("id") or f"{at}:{record.get('ordinal', steps.position)}"
    if kind == "message" and item["role"] == "assistant":
        steps.say(name, "assistant", words(item["content"]), at)
    elif kind == "message" and item["role"] == "user":
        kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or ()
        parts = blocks(item["content"])
        if len(kinds) == len(parts):
            parts = [part for part, what in zip(parts, kinds, strict=True) if what.startswith(("user.", "unknown"))]
        steps.say(name, "user", words(parts, _NOT_THE_USERS), at)
    elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        with suppress(ValueError, TypeError):
            arguments = json.loads(arguments)
        tool = "__".join(filter(None, (item.get("namespace"), item.get("name", "shell"))))
        steps.call(f"{name}:{item['call_id']}", item["call_id"], tool, arguments, at)
    elif kind.endswith("_call_output"):
        output = words(item["output"])
        header = match[0] if (match := _HEADER.match(output)) else ""
        steps.result(item["call_id"], output[len(header) :], _FAILED.search(header))
