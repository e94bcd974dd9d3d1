"""The tables. Every key leads with the space, so that each table can be partitioned or sharded by it."""

from contextvars import ContextVar
from typing import Any

import sqlalchemy as sql
from sqlalchemy import JSON, BigInteger, Column, Float, Integer, LargeBinary, Table

# The space that this thread's statements are about. database.py adds it to each of them.
SPACE: ContextVar[str] = ContextVar("space")
# Ordered by code point on every database.
Text = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")

ledger, contents, logs = sql.MetaData(), sql.MetaData(), sql.MetaData()


def _table(name: str, schema: sql.MetaData, key: dict[str, Any], *indexes: tuple[str, ...], **columns: Any) -> Table:
    """A column is given by its type, or by the options of a Column."""
    return Table(
        f"scrubjay_{name}",
        schema,
        Column("space", Text, primary_key=True, default=lambda: SPACE.get()),
        *(Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items()),
        *(
            Column(column, **(k if isinstance(k, dict) else {"type_": k, "nullable": False}))
            for column, k in columns.items()
        ),
        *(sql.Index(f"scrubjay_{name}_by_{index[0]}", "space", *index) for index in indexes),
    )


def _defaulting(kind: Any, default: Any) -> dict[str, Any]:
    return {"type_": kind, "nullable": False, "default": default}


_MAYBE_TEXT = {"type_": Text, "nullable": True}

# `sequence` numbers the changes to files. `revision` counts those to the settings and to what is forgotten or weighed.
spaces = _table("spaces", ledger, {}, sequence=BigInteger, revision=BigInteger)
settings = _table("settings", ledger, {"name": Text}, value=Text)
documents = _table(
    "documents", ledger, {"path": Text}, ("sequence",), sequence=BigInteger, rewritten=BigInteger, stamp=_MAYBE_TEXT
)
changes = _table(
    "changes",
    ledger,
    {"id": Text},
    ("number",),
    ("state",),
    number=BigInteger,
    state=Text,
    op=Text,
    at=Text,
    actor=Text,
    provenance=JSON,
    # What else holds once it is done: the change that it undoes, the proposal that it applies, the episodes it affects.
    effects=JSON,
)
_PART = {"change_id": Text, "position": Integer}
edits = _table(
    "edits", ledger, _PART, ("path",), path=Text, before=_MAYBE_TEXT, after=_MAYBE_TEXT, labels=JSON, splices=JSON
)
events = _table("events", ledger, _PART, ("target",), ("path",), target=Text, path=Text, event=Text, detail=JSON)
tombstones = _table("tombstones", ledger, {"change_id": Text, "digest": Text})
proposals = _table("proposals", ledger, {"id": Text}, ("status",), status=Text, at=Text, body=JSON, outcome=JSON)
conversations = _table("conversations", ledger, {"id": Text}, compacted_at=BigInteger, given=JSON, used=Float)
jobs = _table(
    "jobs",
    ledger,
    {"id": Text},
    ("status", "kind"),
    ("updated",),
    kind=Text,
    scope=Text,
    labels=JSON,
    agent=_MAYBE_TEXT,
    reason=Text,
    detail=JSON,
    status=_defaulting(Text, "pending"),
    attempts=_defaulting(Integer, 0),
    last_error=_MAYBE_TEXT,
    not_before=_defaulting(Float, 0),
    # The run that has it, for as long as that keeps renewing its lease.
    holder=_MAYBE_TEXT,
    leased_until=_defaulting(Float, 0),
    updated=Float,
)
# The steps that each job may show to a model. They outlive the job, so that none is learned twice.
job_steps = _table(
    "job_steps", ledger, {"job": Text, "step": BigInteger}, ("job", "state", "step"), state=_defaulting(Text, "waiting")
)
counters = _table("counters", ledger, {"name": Text}, value=BigInteger)

# The log of injections is no part of the format. Its tables are made with its first entry, and may be emptied.
injections = _table("injections", logs, {"id": Text}, ("at",), at=Float, entry=JSON)
injection_totals = _table(
    "injection_totals",
    logs,
    {"hour": BigInteger, "digest": Text},
    audience=JSON,
    blocks=BigInteger,
    tokens=BigInteger,
    prompts=BigInteger,
    empty_prompts=BigInteger,
)

# What a folder has as files. An episode's lines are kept at the offsets that they would have in one.
pages = _table("pages", contents, {"path": Text}, data=LargeBinary)
lines = _table("lines", contents, {"path": Text, "start": BigInteger}, data=LargeBinary)
tokens = _table("tokens", contents, {"digest": Text}, rights=Text)
sql.Index("scrubjay_tokens_by_digest", tokens.c.digest)
