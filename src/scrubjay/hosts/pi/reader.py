"""Pi keeps a file for each session. All its branches are read, in the order in which they were written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrubjay.hosts import place as moved
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps, blocks, words
from scrubjay.hosts.transcripts import Transcript, in_files

# What the user typed with a skill's command follows the skill.
_SKILL = re.compile(r"(?s)^<skill name=.*?</skill>")
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\)?$")


def source(folder: Path) -> Path:
    return moved("PI_CODING_AGENT_SESSION_DIR", folder / "sessions")


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    return in_files(place, 1, take, since)


def take(steps: Steps, record: Record) -> None:
    place_entry(steps, record)
    if record["type"] == "session":
        # A fork begins with copies of its parent's entries.
        forked = record["timestamp"] if record.get("parentSession") else ""
        steps.head |= {"session": record["id"], "cwd": record.get("cwd"), "forked": forked}
    elif record["type"] == "message" and record["timestamp"] >= steps.head.get("forked", ""):
        take_message(steps, record["message"], record.get("id") or record["timestamp"], record["timestamp"])
    elif record["type"] == "session_info":
        steps.remark("name", record.get("name"))
    elif record["type"] == "compaction":
        steps.summarize(record.get("summary"))


def place_entry(steps: Steps, record: Record) -> None:
    """Put an entry in the session's tree. OpenClaw adds `leaf` entries, which go to another, and side entries."""
    if "parentId" not in record:
        return
    name, kind = record.get("id"), record["type"]
    if (record.get("appendMode") == "side" and kind != "leaf") or kind in ("compaction", "reset"):
        steps.branches.stay(name)
    else:
        steps.branches.follow(name, record["targetId" if kind == "leaf" else "parentId"], opens=True)


def _exit_status(message: Record, output: str) -> object:
    if isinstance(details := message.get("details"), dict) and ("exitCode" in details or "status" in details):
        return details.get("exitCode")
    if not message.get("isError"):
        return 0
    return int(code[1]) if (code := _EXIT_CODE.search(output[-50:])) else None


def take_message(steps: Steps, message: Record, name: str, at: Any) -> None:
    role, content = message["role"], message.get("content")
    if role == "toolResult":
        call, output = message["toolCallId"], words(content)
        status = _exit_status(message, output) if steps.tool_of(call) in ("bash", "powershell", "exec") else None
        steps.result(call, output, message.get("isError") or status, status)
    elif role in ("user", "assistant"):
        steps.say(name, role, _SKILL.sub("", words(content)), at)
        for block in blocks(content):
            if block.get("type") == "toolCall":
                steps.call(f"{name}:{block['id']}", block["id"], block["name"], block.get("arguments"), at)
