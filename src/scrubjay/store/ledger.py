"""A space's database: the change sequence and the journal. Callers hold the space's lock."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy import JSON, BigInteger, Column, Integer, Table, Text
from sqlalchemy.exc import DatabaseError

from scrubjay.domain.errors import Unavailable

FORMAT = 1

schema = sql.MetaData()
settings = Table("settings", schema, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))
documents = Table(
    "documents",
    schema,
    Column("path", Text, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("rewritten", BigInteger, nullable=False),
    Column("stamp", Text),
)
changes = Table(
    "changes",
    schema,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("state", Text, nullable=False, index=True),
    Column("op", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("provenance", JSON, nullable=False),
    # What else holds once it is done: the change that it undoes, the proposal that it applies, the episodes it affects.
    Column("effects", JSON, nullable=False),
)
edits = Table(
    "edits",
    schema,
    Column("change_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("path", Text, nullable=False, index=True),
    Column("before", Text),
    Column("after", Text),
    Column("labels", JSON, nullable=False),
    Column("splices", JSON, nullable=False),
)
events = Table(
    "events",
    schema,
    Column("change_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("path", Text, nullable=False, index=True),
    Column("event", Text, nullable=False),
    Column("detail", JSON, nullable=False),
)
tombstones = Table(
    "tombstones",
    schema,
    Column("change_id", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
)
proposals = Table(
    "proposals",
    schema,
    Column("id", Text, primary_key=True),
    Column("status", Text, nullable=False, index=True),
    Column("at", Text, nullable=False),
    Column("body", JSON, nullable=False),
    Column("outcome", JSON, nullable=False),
)
conversations = Table(
    "conversations",
    schema,
    Column("id", Text, primary_key=True),
    Column("compacted_at", BigInteger, nullable=False),
    Column("given", JSON, nullable=False),
    Column("used", sql.Float, nullable=False),
)
jobs = Table(
    "jobs",
    schema,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("agent", Text),
    Column("reason", Text, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("status", Text, nullable=False, default="pending", index=True),
    Column("attempts", Integer, nullable=False, default=0),
    Column("last_error", Text),
    Column("not_before", sql.Float, nullable=False, default=0),
    Column("leased_until", sql.Float, nullable=False, default=0),
    Column("updated", sql.Float, nullable=False),
)
# The steps that each job may show to a model. They outlive the job, so that none is learned twice.
job_steps = Table(
    "job_steps",
    schema,
    Column("job", Text, primary_key=True),
    Column("step", BigInteger, primary_key=True),
    Column("state", Text, nullable=False, default="waiting"),
    sql.Index("job_steps_by_state", "job", "state", "step"),
)
counters = Table(
    "counters", schema, Column("name", Text, primary_key=True), Column("value", BigInteger, nullable=False)
)
_INSERT_DOCUMENT = documents.insert()
_UPDATE_DOCUMENT = documents.update().where(documents.c.path == sql.bindparam("known_path"))


class Document(NamedTuple):
    """A page's or an episode's place in the change sequence."""

    path: str
    sequence: int
    # When it last changed other than by an append.
    rewritten: int
    # None once the file is gone.
    stamp: str | None

    @property
    def modified(self) -> float:
        return int((self.stamp or "0").partition(":")[0]) / 1e9


class Ledger:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._engine = sql.create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=sql.StaticPool,
            hide_parameters=True,
            json_serializer=lambda value: json.dumps(value, ensure_ascii=False),
        )
        try:
            self._connection = self._engine.connect()
            self._load()
        except BaseException as error:
            self._engine.dispose()
            if isinstance(error, DatabaseError):
                raise self._failure(error) from error
            raise

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, check_same_thread=False)
        try:
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _load(self) -> None:
        with self.transaction() as database:
            settings.create(database, checkfirst=True)
            self.settings: dict[str, str] = {row.name: row.value for row in database.execute(settings.select())}
            if int(self.settings.get("format", FORMAT)) > FORMAT:
                raise Unavailable("newer_format", f"{self._file} was written by a newer scrubjay; upgrade to open it.")
            schema.create_all(database)
            rows = database.execute(documents.select().order_by(documents.c.sequence))
            # In order of sequence, which a dict keeps as long as each update moves its entry to the end.
            self.documents = {row.path: Document(*row) for row in rows}
        self.sequence = max((document.sequence for document in self.documents.values()), default=0)
        for name, value in (("format", str(FORMAT)), ("id", uuid.uuid4().hex)):
            if name not in self.settings:
                self.set(name, value)

    def _failure(self, error: DatabaseError) -> Unavailable:
        return Unavailable("storage_error", f"{self._file} cannot be used: {error.orig}.")

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        if self._connection.in_transaction():
            yield self._connection
            return
        try:
            with self._connection.begin():
                yield self._connection
        except DatabaseError as error:
            raise self._failure(error) from error

    def execute(self, statement: sql.Executable) -> None:
        with self.transaction() as database:
            database.execute(statement)

    def rows(self, query: sql.Select[Any] | sql.Select[*tuple[Any, ...]]) -> list[Any]:
        with self.transaction() as database:
            return list(database.execute(query))

    def set(self, name: str, value: str) -> None:
        with self.transaction() as database:
            database.execute(settings.delete().where(settings.c.name == name))
            database.execute(settings.insert(), {"name": name, "value": value})
        self.settings[name] = value

    def record(self, stamps: dict[str, str | None], *, appended: bool = False) -> None:
        """Give each of these paths the next place in the change sequence."""
        recorded: list[Document] = []
        for sequence, (path, stamp) in enumerate(stamps.items(), self.sequence + 1):
            known = self.documents.get(path)
            recorded.append(Document(path, sequence, known.rewritten if known and appended else sequence, stamp))
        new = [document._asdict() for document in recorded if document.path not in self.documents]
        old = [{**item._asdict(), "known_path": item.path} for item in recorded if item.path in self.documents]
        with self.transaction() as database:
            for statement, rows in ((_INSERT_DOCUMENT, new), (_UPDATE_DOCUMENT, old)):
                if rows:
                    database.execute(statement, rows)
        for document in recorded:
            self.documents.pop(document.path, None)
            self.documents[document.path] = document
            self.sequence = document.sequence

    def changed_since(self, sequence: int) -> Iterable[Document]:
        """What changed after `sequence`, oldest first. The index is fed by this and nothing else."""
        newer = []
        for document in reversed(self.documents.values()):
            if document.sequence <= sequence:
                break
            newer.append(document)
        return reversed(newer)

    def erase_deleted(self) -> None:
        """Leave no trace of deleted rows and files, in the database or in its log."""
        with self.transaction() as database:
            database.execute(documents.delete().where(documents.c.stamp.is_(None)))
        self.documents = {path: document for path, document in self.documents.items() if document.stamp}
        self.vacuum()

    def vacuum(self) -> None:
        with self.transaction() as database:
            database.exec_driver_sql("VACUUM")
            database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()
        self._engine.dispose()
