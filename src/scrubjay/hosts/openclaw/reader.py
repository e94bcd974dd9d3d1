"""OpenClaw keeps a database for each of its agents. Its messages are Pi's, and the larger ones are compressed."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scrubjay.domain.errors import Invalid
from scrubjay.hosts import json_text
from scrubjay.hosts import place as moved
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.pi.reader import place_entry, take_message
from scrubjay.hosts.steps import Record, Steps, words
from scrubjay.hosts.transcripts import Transcript, changed_since, offer, reading

_SESSIONS = """
SELECT session_id, max(seq), max(created_at) AS updated FROM transcript_events
WHERE session_id = coalesce(:session, session_id) GROUP BY session_id HAVING updated >= :since
"""
_EVENTS = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq"
_HAS_KEYS = "SELECT 1 FROM sqlite_master WHERE name = 'session_windows'"
# Sessions in which others than the owner speak. The plugin has the same list.
_NOT_THE_OWNERS = re.compile(r"^agent:[^:]*:(?:.*:)?(?:group|channel|subagent|cron|hook):")
# A session of direct messages with one person, who may be anyone.
_DIRECT = re.compile(r"^agent:[^:]*:(?:.*:)?(?:direct|dm):")
_EVENT_BYTES = 64 << 20


def source(folder: Path) -> Path:
    return moved("OPENCLAW_CONFIG_PATH", folder / "openclaw.json")


def _labels(config: Path) -> Record | None:
    """Those that the plugin is told to give, or None if its turns are not for this home."""
    settings = json_text.load(config)
    if "$include" in settings.get("plugins", {}):
        raise Invalid("invalid_config", f"{config} includes its plugins from another file, so their scope is unknown.")
    if (entry := settings.get("plugins", {}).get("entries", {}).get("scrubjay")) is None:
        return {}
    options = entry.get("config", {})
    if entry.get("enabled") is False or options.get("auto_capture") is False or options.get("endpoint"):
        return None
    return {"project": options.get("scope") or "", "sensitivity": options.get("default_sensitivity")}


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    files = [
        file
        for file in Path(installed.folder).glob("agents/*/agent/openclaw-agent.sqlite")
        if changed_since(file, since)
    ]
    if not files or (labels := _labels(place)) is None:
        return
    for file in files:
        with reading(file) as database:
            rows = database.execute(_SESSIONS, {"session": session, "since": since * 1000}).fetchall()
            has_keys = database.execute(_HAS_KEYS).fetchone()
            keys = dict(database.execute("SELECT session_id, session_key FROM session_windows") if has_keys else ())
        for name, last, updated in rows:
            if not _NOT_THE_OWNERS.search(key := keys.get(name, "")):
                read = partial(_read, file, name, labels | {"is_direct": bool(_DIRECT.search(key))})
                yield Transcript(f"{file}#{name}", f"{last}:{updated}", updated / 1000, 0, read)


def _read(file: Path, session: str, labels: Record, steps: Steps) -> None:
    if steps.head.get("project") not in (None, labels.get("project", steps.head.get("project"))):
        steps.head["moved"] = labels["project"]
    steps.head |= {"session": session, **labels}
    with reading(file) as database:
        for row in database.execute(_EVENTS, (session, steps.position)):
            offer(take, steps, row["event_json"] or _unpacked(row["event_zstd"]))
            steps.position = row["seq"] + 1


def _unpacked(frame: bytes | None) -> bytes:
    import zstandard

    try:
        return zstandard.ZstdDecompressor().stream_reader(frame or b"").read(_EVENT_BYTES)
    except zstandard.ZstdError:
        return b""


def _is_from_a_stranger(message: Record, head: Record) -> bool:
    """Where OpenClaw does not say, only what came through no chat channel is the owner's."""
    sender = message.get("__openclaw") or {}
    if "senderIsOwner" in sender:
        return sender["senderIsOwner"] is not True
    return bool(head.get("is_direct") or sender.get("senderId"))


def take(steps: Steps, record: Record) -> None:
    place_entry(steps, record)
    if record["type"] == "session":
        steps.head.setdefault("cwd", record.get("cwd"))
    elif record["type"] == "message":
        message = record["message"]
        if (message.get("provenance") or {}).get("kind", "external_user") != "external_user":
            return
        # The plugin is given messages without their entries' ids, and the user's with another time.
        name = at = message["timestamp"]
        if message["role"] == "user":
            said = hashlib.sha256(words(message["content"]).encode(errors="replace")).hexdigest()[:12]
            steps.head["in_strangers_turn"] = _is_from_a_stranger(message, steps.head)
            steps.head["has_strangers"] = steps.head.get("has_strangers") or steps.head["in_strangers_turn"]
            name = f"{steps.head.get('answered') or at // 86_400_000}:{said}"
        elif message["role"] == "assistant":
            steps.head["answered"] = at
        if not steps.head.get("in_strangers_turn", steps.head.get("is_direct")):
            take_message(steps, message, f"{message['role']}:{name}", at)
    elif record["type"] == "compaction" and not steps.head.get("has_strangers"):
        steps.summarize(record.get("summary"))
    elif record["type"] == "reset":
        steps.head["answered"] = None
