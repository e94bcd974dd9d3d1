"""opencode keeps all sessions in one database. Child sessions are subagents' and our own, and are left out."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scrubjay.hosts import place as moved
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps
from scrubjay.hosts.transcripts import Transcript, changed_since, offer, reading

_SESSIONS = """
SELECT s.id, s.directory, max(m.time_updated) AS updated, count(*) AS messages
FROM session s JOIN message m ON m.session_id = s.id
WHERE s.parent_id IS NULL AND s.id = coalesce(:session, s.id) GROUP BY s.id HAVING updated >= :since
"""
# A fork begins with copies, which keep the times of their originals.
_PARTS = """
SELECT p.id, m.time_created, m.data AS message, p.data AS part
FROM message m JOIN part p ON p.message_id = m.id JOIN session s ON s.id = m.session_id
WHERE m.session_id = ? AND m.time_created >= ? AND (m.time_created >= s.time_created OR s.title NOT LIKE '%(fork #%')
ORDER BY m.time_created, m.id, p.id
"""


def source(folder: Path) -> Path:
    return moved("XDG_DATA_HOME", "~/.local/share") / "opencode" / "opencode.db"


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    if changed_since(place, since):
        with reading(place) as database:
            rows = database.execute(_SESSIONS, {"session": session, "since": since * 1000}).fetchall()
        for name, folder, updated, count in rows:
            read = partial(_read, place, name, folder)
            yield Transcript(f"{place}#{name}", f"{updated}:{count}", updated / 1000, 0, read)


def _read(place: Path, session: str, folder: str, steps: Steps) -> None:
    steps.head |= {"session": session, "cwd": folder}
    with reading(place) as database:
        # The position stays on the last message, which may yet get more parts.
        for row in database.execute(_PARTS, (session, steps.position)):
            steps.position = row["time_created"]
            offer(_take, steps, dict(row))


def _take(steps: Steps, row: Record) -> None:
    message, part, name, at = json.loads(row["message"]), json.loads(row["part"]), row["id"], row["time_created"]
    role = message["role"]
    if part["type"] == "text" and not (part.get("synthetic") or part.get("ignored") or message.get("summary") is True):
        is_growing = role == "assistant" and not (message["time"].get("completed") or part.get("time", {}).get("end"))
        steps.say(name, role, _unquoted(part["text"]) if role == "user" else part["text"], at, is_growing)
    elif part["type"] == "tool":
        state = part["state"]
        steps.call(name, name, part["tool"], state.get("input"), at)
        if state["status"] in ("completed", "error"):
            failed = state["status"] == "error" or (state.get("metadata") or {}).get("exit")
            steps.result(name, str(state.get("output") or state.get("error") or ""), failed)


def _unquoted(text: str) -> str:
    """`opencode run` puts quotes around an argument that has a space."""
    inner = text[1:-1]
    is_wrapped = len(text) > 2 and text[0] == text[-1] == '"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_wrapped else text
