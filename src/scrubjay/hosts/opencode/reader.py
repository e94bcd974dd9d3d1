"""opencode keeps all sessions in one database. Child sessions are subagents' and our own, and are left out."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scrubjay.domain.tool_words import OPENCODE_REFUSAL, json_object
from scrubjay.hosts import place as moved
from scrubjay.hosts.branches import UNDONE
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps
from scrubjay.hosts.transcripts import Transcript, changed_since, offer, reading

_SESSIONS = """
SELECT s.*, max(m.time_updated) AS updated, count(*) AS messages
FROM session s JOIN message m ON m.session_id = s.id
WHERE s.parent_id IS NULL AND s.id = coalesce(:session, s.id) GROUP BY s.id HAVING updated >= :since
"""
# A fork begins with copies, which keep the times of their originals.
_PARTS = """
SELECT p.id, p.message_id, m.time_created, m.data AS message, p.data AS part
FROM message m JOIN part p ON p.message_id = m.id JOIN session s ON s.id = m.session_id
WHERE m.session_id = ? AND m.time_created >= ? AND (m.time_created >= s.time_created OR s.title NOT LIKE '%(fork #%')
ORDER BY m.time_created, m.id, p.id
"""
_UNTITLED = "New session - "
_HAS_MESSAGE = "SELECT 1 FROM message WHERE id = ?"


def source(folder: Path) -> Path:
    return moved("XDG_DATA_HOME", "~/.local/share") / "opencode" / "opencode.db"


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    if changed_since(place, since):
        with reading(place) as database:
            rows = database.execute(_SESSIONS, {"session": session, "since": since * 1000}).fetchall()
        for row in map(dict, rows):
            stamp = f"{row['updated']}:{row['messages']}" + ":reverted" * bool(row.get("revert"))
            yield Transcript(f"{place}#{row['id']}", stamp, row["updated"] / 1000, 0, partial(_read, place, row))


def _read(place: Path, session: Record, steps: Steps) -> None:
    """A revert is a note on the session until the next prompt, which deletes the messages from there on."""
    revert, branches = json_object(session.get("revert") or ""), steps.branches
    reverted = revert.get("partID") or revert.get("messageID")
    with reading(place) as database:
        is_cut = not database.execute(_HAS_MESSAGE, (branches.leaf,)).fetchone()
        branches.deletes, branches.has_jumped = True, is_cut or reverted != steps.head.get("reverted")
        steps.head |= {"session": session["id"], "cwd": session["directory"], "reverted": reverted}
        # The position stays on the last message, which may yet get more parts.
        for row in database.execute(_PARTS, (session["id"], steps.position)):
            steps.position, branches.leaf = row["time_created"], row["message_id"]
            if reverted in (row["id"], row["message_id"]):
                branches.current = UNDONE
            offer(_take, steps, dict(row))
    if not str(session.get("title")).startswith(_UNTITLED):
        steps.remark("title", session.get("title"))


def _take(steps: Steps, row: Record) -> None:
    message, part, name, at = json.loads(row["message"]), json.loads(row["part"]), row["id"], row["time_created"]
    role = message["role"]
    if part["type"] == "text" and not (part.get("synthetic") or part.get("ignored") or message.get("summary") is True):
        is_growing = role == "assistant" and not (message["time"].get("completed") or part.get("time", {}).get("end"))
        steps.say(name, role, _unquoted(part["text"]) if role == "user" else part["text"], at, is_growing)
    elif part["type"] == "text" and message.get("summary") is True and message["time"].get("completed"):
        steps.summarize(part["text"])
    elif part["type"] == "tool":
        state = part["state"]
        steps.call(name, name, part["tool"], state.get("input"), at)
        if state["status"] in ("completed", "error"):
            is_error, status = state["status"] == "error", (state.get("metadata") or {}).get("exit")
            output = str(state.get("output") or state.get("error") or "")
            refused = is_error and part["tool"] == "bash" and output.startswith(OPENCODE_REFUSAL)
            steps.result(name, output, is_error or status, status, refused=refused)


def _unquoted(text: str) -> str:
    """`opencode run` puts quotes around an argument that has a space."""
    inner = text[1:-1]
    is_wrapped = len(text) > 2 and text[0] == text[-1] == '"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_wrapped else text
