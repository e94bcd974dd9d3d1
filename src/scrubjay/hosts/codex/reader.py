"""Codex keeps a rollout file for each thread. Every message is there twice; the `response_item` is read."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scrubjay.client.project import remote_name
from scrubjay.domain.tool_words import json_object
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps, blocks, words
from scrubjay.hosts.transcripts import Transcript, in_files

# For rollouts from before each part of a message said what kind it is.
_NOT_THE_USERS = ("# AGENTS.md", "<environment_context", "<user_instructions", "<turn_aborted", "<skill", "<user_shell")
_HEADER = re.compile(r"(?:(?:Chunk ID|Wall time|Process |Exit code|Original token|Total output).*\n)+Output:\n?")
_EXIT_CODE = re.compile(r"(?:exited with code|Exit code:) (-?\d{1,10})")
_SHELLS = ("shell", "container.exec", "apply_patch")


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
        steps.head["scripted"] = item.get("source") == "exec"
        if isinstance(git := item.get("git"), dict):
            steps.check_out(git.get("branch"))
            steps.head["origin"] = remote_name(str(git.get("repository_url")))
    if record["type"] == "event_msg" and item["type"] == "thread_rolled_back":
        steps.branches.go_back(item["num_turns"])
    if record["type"] == "turn_context":
        steps.enter(item.get("cwd"))
    if record["type"] == "compacted":
        steps.summarize(item.get("message"))
    if record["type"] != "response_item":
        return
    kind = item["type"]
    if kind == "message" and item["role"] == "assistant":
        _say(steps, item, words(item["content"]), at)
    elif kind == "message" and item["role"] == "user":
        kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or ()
        parts = blocks(item["content"])
        if len(kinds) == len(parts):
            parts = [part for part, what in zip(parts, kinds, strict=True) if what.startswith(("user.", "unknown"))]
        text = words(parts, _NOT_THE_USERS)
        if without_wrappers(text, "user") or any(part.get("type") == "input_image" for part in parts):
            steps.branches.open()
        _say(steps, item, text, at)
    elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        with suppress(ValueError, TypeError):
            arguments = json.loads(arguments)
        tool = "__".join(filter(None, (item.get("namespace"), item.get("name", "shell"))))
        name = item.get("id") or f"{at}:call"
        steps.call(f"{name}:{item['call_id']}", item["call_id"], tool, arguments, at)
    elif kind.endswith("_call_output"):
        _result(steps, item["call_id"], words(item["output"]))


def _say(steps: Steps, item: Record, text: str, at: object) -> None:
    # Older messages have no id, and `codex migrate-rollouts` moves them, so their place cannot name them.
    name = item.get("id") or f"{at}:said-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
    steps.say(name, item["role"], text, at)


def _result(steps: Steps, call: str, output: str) -> None:
    if header := _HEADER.match(output):
        status = int(code[1]) if (code := _EXIT_CODE.search(header[0])) else None
        steps.result(call, output[header.end() :], status, status)
    elif steps.tool_of(call) in _SHELLS and isinstance(about := (given := json_object(output)).get("metadata"), dict):
        status = about.get("exit_code")
        steps.result(call, str(given.get("output")), status, status, envelope=output)
    else:
        steps.result(call, output)
