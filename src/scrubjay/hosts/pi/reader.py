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


def source(folder: Path) -> Path:
    return moved("PI_CODING_AGENT_SESSION_DIR", folder / "sessions")


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    return in_files(place, 1, take, since)


def take(steps: Steps, record: Record) -> None:
    if record["type"] == "session":
        # A fork begins with copies of its parent's entries.
        forked = record["timestamp"] if record.get("parentSession") else ""
        steps.head |= {"session": record["id"], "cwd": record.get("cwd"), "forked": forked}
    elif record["type"] == "message" and record["timestamp"] >= steps.head.get("forked", ""):
        take_message(steps, record["message"], record.get("id") or record["timestamp"], record["timestamp"])


def take_message(steps: Steps, message: Record, name: str, at: Any) -> None:
    role, content = message["role"], message.get("content")
    if role == "toolResult":
        steps.result(message["toolCallId"], words(content), message.get("isError"))
    elif role in ("user", "assistant"):
        steps.say(name, role, _SKILL.sub("", words(content)), at)
        for block in blocks(content):
            if block.get("type") == "toolCall":
                steps.call(f"{name}:{block['id']}", block["id"], block["name"], block.get("arguments"), at)
