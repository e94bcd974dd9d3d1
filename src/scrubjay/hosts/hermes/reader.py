"""Hermes keeps all sessions in one database. When it compacts one, it writes the messages that it keeps once more."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from scrubjay.domain.tool_words import json_object
from scrubjay.hosts.branches import ROOT, UNDONE
from scrubjay.hosts.hermes.owners import is_the_owners
from scrubjay.hosts.installed import Installed
from scrubjay.hosts.steps import Record, Steps, words
from scrubjay.hosts.transcripts import Transcript, changed_since, offer, reading

_SESSIONS = """
SELECT s.*, max(m.id) AS last, max(m.timestamp) AS updated FROM sessions s JOIN messages m ON m.session_id = s.id
WHERE s.id = coalesce(:session, s.id) GROUP BY s.id HAVING updated >= :since
"""
_LINEAGE = """
WITH RECURSIVE lineage(id) AS (
    SELECT ? UNION SELECT s.parent_session_id FROM sessions s JOIN lineage ON s.id = lineage.id)
SELECT * FROM sessions WHERE id IN lineage
"""
_MESSAGES = "SELECT * FROM messages WHERE session_id = ? ORDER BY id"
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_AFTER_SUMMARY = "not the summary above ---"
_NOT_THE_USERS = ("[System:", "[SYSTEM:", "[IMPORTANT:", "[Your active task list")
_WITH_A_SKILL = "alongside the skill invocation: "
# The rows of one compaction are stamped within this time.
_BATCH_SECONDS = 0.05


def source(folder: Path) -> Path:
    return folder / "state.db"


def transcripts(installed: Installed, since: float, session: str | None = None) -> Iterator[Transcript]:
    place = Path(installed.source)
    if changed_since(place, since):
        with reading(place) as database:
            rows = [dict(row) for row in database.execute(_SESSIONS, {"session": session, "since": since})]
            rows = [row for row in rows if _is_the_owners(database, row, installed.owners)]
        for row in rows:
            yield Transcript(f"{place}#{row['id']}", str(row["last"]), row["updated"], 0, partial(_read, place, row))


def _is_the_owners(database: sqlite3.Connection, session: Record, owners: Collection[str]) -> bool:
    by_a_model = session["source"] in ("cron", "subagent", "tool") or "_delegate_from" in (
        session["model_config"] or ""
    )
    # A session that goes on from a compacted one does not say again who is talking.
    lineage = [dict(row) for row in database.execute(_LINEAGE, (session["id"],))]
    named = [row for row in lineage if row.get("user_id") or row.get("chat_type")] or [session]
    return not by_a_model and all(
        is_the_owners(row["source"], row.get("chat_type"), row.get("user_id"), owners) for row in named
    )


def _text(content: Any) -> str:
    with suppress(ValueError):
        if str(content).startswith("\0json:"):
            return words(json.loads(content[6:]))
    return str(content or "")


def _read(place: Path, session: Record, steps: Steps) -> None:
    steps.head |= {"session": session["id"], "cwd": session.get("cwd")}
    steps.check_out(session.get("git_branch"))
    with reading(place) as database:
        names = (session.get("parent_session_id"), session["id"])
        rows: list[Record] = [
            dict(row) | {"text": _text(row["content"])} for n in names for row in database.execute(_MESSAGES, (n,))
        ]
    batches = [row["timestamp"] for row in rows if row["text"].startswith(_SUMMARIES)]
    batches += [session["started_at"]] * bool(names[0])
    undone = [row["id"] for row in rows if row.get("active") == 0 and not row.get("compacted")]
    steps.branches.has_jumped = steps.head.get("undone", [0, 0]) != (summary := [len(undone), sum(undone)])
    steps.head["undone"], off = summary, set(undone)
    first, latest, seen = steps.position, 0.0, Counter[str]()
    for row in rows:
        if row["text"].startswith(_SUMMARIES):
            summary, _, rest = row["text"].partition(_AFTER_SUMMARY)
            row |= {"text": rest.strip(), "summary": summary}
        # Row ids change when Hermes rewrites a session, so a step is named for its content.
        content = row["tool_call_id"] or (row["tool_calls"] and _call_ids(row["tool_calls"])) or row["text"]
        key = hashlib.sha256(f"{row['role']} {content}".encode()).hexdigest()[:16]
        in_a_batch = any(abs(row["timestamp"] - at) < _BATCH_SECONDS for at in batches)
        if seen[key] and (in_a_batch or row["timestamp"] <= latest):
            continue
        seen[key], latest = seen[key] + 1, max(latest, row["timestamp"])
        if row["session_id"] == session["id"] and row["id"] >= first:
            steps.position, steps.branches.current = row["id"], UNDONE if row["id"] in off else ROOT
            offer(_take, steps, row | {"name": f"{key}:{seen[key]}"})
    steps.remark("title", session.get("title"))


def _call_ids(calls: str) -> str:
    try:
        return " ".join(call["id"] for call in json.loads(calls))
    except (ValueError, TypeError, KeyError):
        return calls


def _take(steps: Steps, row: Record) -> None:
    role, name, at = row["role"], row["name"], row["timestamp"]
    steps.summarize(row.get("summary"))
    if role == "tool":
        _result(steps, row["tool_call_id"], row["text"])
    elif role in ("user", "assistant"):
        text = row["text"]
        if role == "user" and text.startswith(_NOT_THE_USERS):
            text = text.partition(_WITH_A_SKILL)[2].partition("\n\n[Runtime note:")[0]
        steps.say(name, role, text, at)
        for call in json.loads(row["tool_calls"] or "[]"):
            arguments = call["function"].get("arguments")
            with suppress(ValueError, TypeError):
                arguments = json.loads(arguments)
            steps.call(f"{name}:{call['id']}", call["id"], call["function"]["name"], arguments, at)


def _result(steps: Steps, call: str, text: str) -> None:
    """Hermes has no mark for a failure. Its tools answer in JSON, with an `error` or an `exit_code`."""
    given = json_object(text)
    status = given.get("exit_code") if steps.tool_of(call) == "terminal" else None
    if type(status) is int and not (status < 0 and given.get("error")):
        output = "\n".join(str(given[name]) for name in ("output", "error") if given.get(name))
        steps.result(call, output, status, status, envelope=text)
    else:
        failed = given.get("error") or given.get("success") is False or text.startswith("Error executing tool")
        steps.result(call, text, failed)
