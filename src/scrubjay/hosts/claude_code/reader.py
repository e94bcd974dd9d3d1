"""Claude Code keeps a file for each conversation. Those of subagents, a level further down, are left out."""

import re
from collections.abc import Iterator
from pathlib import Path

from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps, blocks, words
from scrubjay.hosts.transcripts import Transcript, in_files

_NOT_THE_USERS = ("<local-command-", "<bash-", "<task-notification>", "<ide_", "<teammate-", "[Request interrupted")
_NOT_DIALOGUE = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage", "forkedFrom")
# A `summary` is a title, and may be that of another conversation than the file's.
_REMARKS = {
    "summary": ("title", "summary"),
    "ai-title": ("title", "aiTitle"),
    "custom-title": ("name", "customTitle"),
    "pr-link": ("pull_request", "prUrl"),
}
_COMMAND = re.compile(r"(?s)<command-name>([^<]*)<.*?<command-args>\s*(\S.*)</command-args>")
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})\b")
# A command with one of these has not ended, or ended with a status that Claude Code takes for success.
_NO_STATUS = ("backgroundTaskId", "interrupted", "returnCodeInterpretation")


def source(folder: Path) -> Path:
    return folder / "projects"


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    return in_files(place, 1, take, since)


def take(steps: Steps, record: Record) -> None:
    kind, at = record["type"], record.get("timestamp")
    if "parentUuid" in record and not record.get("isSidechain"):
        _place(steps, record)
    if kind == "attachment" and record["attachment"]["type"] == "queued_command":
        # Typed while the agent was at work.
        if record["attachment"].get("commandMode", "prompt") != "prompt" or record["attachment"].get("isMeta"):
            return
        kind, record = "user", record | {"message": {"content": record["attachment"]["prompt"]}}
    if kind in _REMARKS and (kind != "summary" or steps.branches.knows(record.get("leafUuid"))):
        steps.remark(_REMARKS[kind][0], record[_REMARKS[kind][1]])
    if record.get("isCompactSummary") and not record.get("isSidechain"):
        steps.summarize(words(record["message"]["content"]))
    if kind not in ("user", "assistant") or any(map(record.get, _NOT_DIALOGUE)):
        return
    steps.enter(record.get("cwd"))
    steps.check_out(record.get("gitBranch"))
    # Editors and Conductor also drive it through the SDK, but only `claude -p` has this entry point.
    steps.head["scripted"] = record.get("entrypoint") == "sdk-cli"
    name, message = record["uuid"], record["message"]
    for block in blocks(message["content"]):
        if block.get("type") == "tool_result":
            call, output, failed = block.get("tool_use_id"), words(block.get("content")), block.get("is_error")
            is_command = steps.tool_of(call) in ("Bash", "PowerShell")
            steps.result(call, output, failed, _exit_status(record, output, failed) if is_command else None)
    text = words(message["content"], _NOT_THE_USERS if kind == "user" else ())
    if kind == "user" and text.lstrip().startswith("<command-"):
        text = " ".join(command.groups()) if (command := _COMMAND.search(text)) else ""
    if message.get("model") != "<synthetic>":
        steps.say(name, kind, text, at)
    for block in blocks(message["content"]):
        if block.get("type") == "tool_use":
            steps.call(f"{name}:{block['id']}", block["id"], block["name"], block.get("input"), at)


def _exit_status(record: Record, output: str, failed: object) -> int | None:
    if failed:
        return int(code[1]) if (code := _EXIT_CODE.match(output)) else None
    details = record.get("toolUseResult")
    return None if isinstance(details, dict) and any(map(details.get, _NO_STATUS)) else 0


def _place(steps: Steps, record: Record) -> None:
    """Put a record in the tree of turns. Parallel calls, retries and hooks fork within a turn, and are no rewinds."""
    kind, name, parent = record["type"], record.get("uuid"), record["parentUuid"]
    is_result = kind == "user" and any(b.get("type") == "tool_result" for b in blocks(record["message"]["content"]))
    if kind in ("assistant", "progress") or is_result or record.get("subtype") in ("compact_boundary", "api_error"):
        steps.branches.stay(name)
    else:
        steps.branches.follow(name, parent, opens=kind == "user" and not any(map(record.get, _NOT_DIALOGUE)))
