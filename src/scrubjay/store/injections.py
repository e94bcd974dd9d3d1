"""The log of what was injected into prompts: the last blocks, and totals by the hour.

A request only adds to memory. The background writes that out, and a failure to do so fails nothing else.
"""

import json
import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import sqlalchemy as sql

from scrubjay.domain.claim import new_id
from scrubjay.domain.errors import ScrubjayError
from scrubjay.domain.injections import BLOCKS_KEPT
from scrubjay.domain.redaction import redact
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels
from scrubjay.store import schema
from scrubjay.store.database import lock_number
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import documents, injection_totals, injections, spaces

log = logging.getLogger(__name__)

_HOUR, _WEEK_HOURS = 3600, 7 * 24
_KEPT_SECONDS = 30 * 86_400
# The largest index of cues fits, with the recall that follows it.
_BLOCK_CHARS = 32_000
# What is logged waits this long, so that it is written well after the turn's own work. A crash loses no more.
_WAIT_SECONDS = 1
_RETRY_SECONDS = 10
_COUNTS = ("blocks", "tokens", "prompts", "empty_prompts")


class Audience(NamedTuple):
    """Where something was injected, and all the labels that a reader needs to learn of it."""

    project: str | None
    labels: frozenset[Labels]

    def as_json(self) -> list[Any]:
        """A caller may name any project, so its name is redacted too."""
        labels = [replace(labels, project=labels.project and redact(labels.project)) for labels in self.labels]
        return [self.project and redact(self.project), list(map(asdict, sorted(labels, key=repr)))]

    @staticmethod
    def from_json(stored: list[Any]) -> "Audience":
        return Audience(stored[0], frozenset(Labels(**labels) for labels in stored[1]))


@dataclass(frozen=True)
class Entry:
    at: float
    kind: str
    agent: str
    session_id: str | None
    audience: Audience
    tokens: int
    # None once it is erased.
    block: str | None
    sources: list[str]
    # The ledger's state before the block was made.
    sequence: int
    revision: int

    def erased(self) -> "Entry":
        return replace(self, block=None, sources=[])

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"audience": self.audience.as_json()}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Entry":
        return replace(Entry(**stored), audience=Audience.from_json(stored["audience"]))


Totals = defaultdict[tuple[int, Audience], Counter[str]]


class Injections:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._entries: deque[Entry] = deque(maxlen=BLOCKS_KEPT)
        self._totals: Totals = defaultdict(Counter)
        # Guards those two, and is never held while the database is used.
        self._pending_lock = threading.Lock()
        # Held while they move to the database, so that a reader counts each once.
        self._write_lock = threading.Lock()
        self._due = 0.0
        self._has_tables = False
        # Why the last write failed, if it did.
        self.problem: str | None = None

    def add(self, entry: Entry, is_prompt: bool) -> None:
        """Count a block, or a prompt that got none. This touches no file and waits for nothing."""
        given = bool(entry.block)
        counts = {"blocks": given, "tokens": entry.tokens, "prompts": is_prompt, "empty_prompts": not given}
        with self._pending_lock:
            if not self._totals:
                self._due = time.monotonic() + _WAIT_SECONDS
            self._totals[int(entry.at // _HOUR), entry.audience].update({name: int(n) for name, n in counts.items()})
            if entry.block:
                cut = entry.block if len(entry.block) <= _BLOCK_CHARS else f"{entry.block[:_BLOCK_CHARS]}…"
                self._entries.append(replace(entry, block=cut))

    @property
    def is_due(self) -> bool:
        return bool(self._totals) and time.monotonic() > self._due

    def flush(self) -> None:
        """Write out what waits. If the database refuses, it waits on."""
        with self._write_lock:
            with self._pending_lock:
                entries, self._entries = self._entries, deque(maxlen=BLOCKS_KEPT)
                totals, self._totals = self._totals, defaultdict(Counter)
            # After the database has been restored, these may quote what it no longer has.
            if not totals or self._ledger.is_obsolete:
                return
            try:
                self._write(list(map(_redacted, entries)), totals)
                self.problem = None
            except (ScrubjayError, OSError) as error:
                if not self.problem:
                    log.warning("%s: The log of injections cannot be written: %s", self._ledger.space, error)
                self.problem = "The log of injections cannot be written, so its latest blocks are missing."
                self._put_back(entries, totals)

    def _put_back(self, entries: deque[Entry], totals: Totals) -> None:
        with self._pending_lock:
            entries.extend(self._entries)
            self._entries, self._due = entries, time.monotonic() + _RETRY_SECONDS
            for (hour, audience), counts in totals.items():
                if hour >= _first_hour():
                    self._totals[hour, audience].update(counts)

    def _write(self, entries: list[Entry], totals: Totals) -> None:
        with self._connect() as connection, self._database.light_transaction(connection):
            if not self._exists(connection):
                if self._database.is_postgres:
                    connection.execute(sql.select(sql.func.pg_advisory_xact_lock(lock_number("schema"))))
                schema.logs.create_all(connection)
            # A forget or a purge may have come since a block was made. The row's lock holds off the next.
            revision = connection.scalar(sql.select(spaces.c.revision).with_for_update(read=True))
            for entry in entries:
                is_outdated = entry.revision != revision and _has_changed(connection, entry)
                body = (entry.erased() if is_outdated else entry).as_json()
                connection.execute(injections.insert(), {"id": new_id("inj_"), "at": entry.at, "entry": body})
            for (hour, audience), counts in totals.items():
                _add_counts(connection, hour, audience, counts)
            newest = sql.select(injections.c.at).order_by(injections.c.at.desc())
            last_dropped = connection.scalar(newest.offset(BLOCKS_KEPT).limit(1)) or 0
            dropped = injections.c.at <= max(last_dropped, time.time() - _KEPT_SECONDS)
            connection.execute(injections.delete().where(dropped))
            connection.execute(injection_totals.delete().where(injection_totals.c.hour < _first_hour()))

    @contextmanager
    def _connect(self) -> Iterator[sql.Connection]:
        """Use a connection of its own, as the ledger's comes with the lock that recall needs."""
        with self._database.connect(self._ledger.space) as connection:
            yield connection

    def _exists(self, connection: sql.Connection) -> bool:
        self._has_tables = self._has_tables or sql.inspect(connection).has_table(injections.name)
        return self._has_tables

    def latest(self) -> list[Entry]:
        """Return the blocks that are kept, newest first."""
        self.flush()
        query = sql.select(injections.c.entry).order_by(injections.c.at.desc())
        with self._connect() as connection:
            return list(map(Entry.from_json, connection.scalars(query))) if self._exists(connection) else []

    def week(self) -> list[tuple[Audience, Counter[str]]]:
        """Return the counts of the last seven days, also those that are not yet written."""
        query = injection_totals.select().where(injection_totals.c.hour >= _first_hour())
        with self._write_lock, self._connect() as connection:
            rows = list(connection.execute(query)) if self._exists(connection) else []
            with self._pending_lock:
                counted = [(audience, +n) for (hour, audience), n in self._totals.items() if hour >= _first_hour()]
        return counted + [
            (Audience.from_json(row.audience), Counter({name: getattr(row, name) for name in _COUNTS})) for row in rows
        ]

    def erase_changed(self, among: Collection[str] | None = None, conversations: Collection[str] = ()) -> None:
        """Erase each block that draws on a file which has changed or gone since, and the names of these conversations.

        So all the text that stays is still in memory. `among` limits it to blocks that draw on one of these paths.
        """
        with self._ledger.connected() as connection:
            if not self._exists(connection):
                return
        with self._ledger.transaction() as connection:
            for row in list(connection.execute(injections.select())):
                entry = kept = Entry.from_json(row.entry)
                if (among is None or set(entry.sources).intersection(among)) and _has_changed(connection, entry):
                    kept = kept.erased()
                if entry.session_id in conversations:
                    kept = replace(kept, session_id=None)
                if kept != entry:
                    connection.execute(injections.update().where(injections.c.id == row.id), {"entry": kept.as_json()})


def _first_hour() -> int:
    return int(time.time() // _HOUR) - _WEEK_HOURS + 1


def _redacted(entry: Entry) -> Entry:
    """Whatever the setting `redact` says, as this is a copy that nobody asked for."""
    block, session_id = (text and redact(text) for text in (entry.block, entry.session_id))
    return replace(entry, block=block, session_id=session_id, agent=redact(entry.agent))


def _has_changed(connection: sql.Connection, entry: Entry) -> bool:
    """Return whether any of a block's sources has gone since, or has changed other than by an append."""
    unchanged = sql.select(sql.func.count(documents.c.path)).where(
        documents.c.path.in_(entry.sources), documents.c.rewritten <= entry.sequence, documents.c.stamp.is_not(None)
    )
    return bool(entry.sources) and connection.scalar(unchanged) != len(entry.sources)


def _add_counts(connection: sql.Connection, hour: int, audience: Audience, counts: Counter[str]) -> None:
    stored = audience.as_json()
    key, columns = {"hour": hour, "digest": content_hash(json.dumps(stored).encode())}, injection_totals.c
    raised = injection_totals.update().where(*(columns[name] == value for name, value in key.items()))
    if not connection.execute(raised.values({name: columns[name] + counts[name] for name in _COUNTS})).rowcount:
        connection.execute(injection_totals.insert(), key | {"audience": stored} | {n: counts[n] for n in _COUNTS})
