"""Claude Code keeps a file for each conversation. Those of subagents, a level further down, are left out."""

import re
from collections.abc import Iterator
from pathlib import Path

from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps, blocks, words
from scrubjay.hosts.transcripts import Transcript, in_files

_NOT_THE_USERS = ("<local-command-", "<bash-", "<task-notification>", "<ide_", "<teammate-", "[Request interrupted")
_NOT_DIALOGUE = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage", "forkedFrom")
_COMMAND = re.compile(r"(?s)<command-name>([^<]*)<.*?<command-args>\s*(\S.*)</command-args>")


def source(folder: Path) -> Path:
    return folder / "projects"


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    return in_files(place, 1, take, since)


def take(steps: Steps, record: Record) -> None:
    kind, at = record["type"], record.get("timestamp")
    if kind == "attachment" and record["attachment"]["type"] == "queued_command":
        # Typed while the agent was at work.
        if record["attachment"].get("commandMode", "prompt") != "prompt" or record["attachment"].get("isMeta"):
            return
        kind, record = "user", record | {"message": {"content": record["attachment"]["prompt"]}}
    if kind not in ("user", "assistant") or any(map(record.get, _NOT_DIALOGUE)):
        return
    steps.enter(record.get("cwd"))
    name, message = record["uuid"], record["message"]
    for block in blocks(message["content"]):
        if block.get("type") == "tool_result":
            steps.result(block.get("tool_use_id"), words(block.get("content")), block.get("is_error"))
    text = words(message["content"], _NOT_THE_USERS if kind == "user" else ())
    if kind == "user" and text.lstrip().startswith("<command-"):
        text = " ".join(command.groups()) if (command := _COMMAND.search(text)) else ""
    if message.get("model") != "<synthetic>":
        steps.say(name, kind, text, at)
    for block in blocks(message["content"]):
        if block.get("type") == "tool_use":
            steps.call(f"{name}:{block['id']}", block["id"], block["name"], block.get("input"), at)
