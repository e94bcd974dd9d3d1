"""A SQLite file or a Postgres server. No statement that passes through here can reach beyond its own space."""

import json
import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal

import filelock
import sqlalchemy as sql
import xxhash
from sqlalchemy.exc import ArgumentError, DataError, SQLAlchemyError
from sqlalchemy.sql.util import find_tables

from scrubjay.domain.errors import Invalid, Unavailable
from scrubjay.store import schema
from scrubjay.store.backup import Backup, is_corruption
from scrubjay.store.sqlite_files import open_own

log = logging.getLogger(__name__)

DATABASE_UNAVAILABLE = "database_unavailable"
_CONNECTIONS, _MORE_CONNECTIONS = 8, 32
_CONNECT_SECONDS = 3
# A write waits this long for one through another daemon.
_LOCK_SECONDS = 60
# Only another program can lock a folder's ledger, and reads wait behind a write that waits for it.
_OWN_LOCK_SECONDS = 0.5
_LIGHT_LOCK_MS = 100
_VERSIONS = sql.Table("scrubjay_versions", sql.MetaData(), sql.Column("version", sql.Integer, primary_key=True))
_THIS_SPACE: sql.BindParameter[str] = sql.bindparam("this_space", callable_=schema.SPACE.get, type_=sql.Text)
# An index scan goes on until enough of what it finds has passed the query's filter.
_HNSW = "-c hnsw.iterative_scan=relaxed_order -c hnsw.ef_search=100"
_EMBEDDINGS = """
CREATE EXTENSION IF NOT EXISTS vector;
CREATE TABLE scrubjay_embeddings (
    space text COLLATE "C", model text COLLATE "C", slot integer, text_hash bigint NOT NULL, embedding halfvec NOT NULL,
    PRIMARY KEY (space, model, slot), UNIQUE (space, model, text_hash));
ALTER TABLE scrubjay_embeddings ALTER embedding SET STORAGE MAIN
"""


def _create(database: "Database", connection: sql.Connection) -> None:
    for tables in (schema.ledger, schema.contents)[: 1 + database.is_shared]:
        tables.create_all(connection, checkfirst=False)
    if database.is_postgres:
        connection.exec_driver_sql(_EMBEDDINGS)


# The one at place N takes a database from format N to the next.
_MIGRATIONS: list[Callable[["Database", sql.Connection], None]] = [_create]
FORMAT = len(_MIGRATIONS)


def _scoped(compiler: type[Any]) -> type[Any]:
    """Add `space = ?` for every table that a statement or a subquery names."""

    def within(statement: Any, tables: list[Any]) -> Any:
        return statement.where(*(table.c.space == _THIS_SPACE for table in tables if "space" in table.c))

    class Scoped(compiler):  # type: ignore[misc]
        def visit_select(self, statement: Any, **options: Any) -> Any:
            tables = [table for source in statement.columns_clause_froms for table in find_tables(source)]
            tables += [table for join in statement._setup_joins for table in find_tables(join[0])]
            return super().visit_select(within(statement, list(dict.fromkeys(tables))), **options)

        def visit_update(self, statement: Any, **options: Any) -> Any:
            return super().visit_update(within(statement, [statement.table]), **options)

        def visit_delete(self, statement: Any, **options: Any) -> Any:
            return super().visit_delete(within(statement, [statement.table]), **options)

    return Scoped


def lock_number(*names: str) -> int:
    return xxhash.xxh3_64_intdigest("\0".join(("scrubjay", *names)).encode()) >> 1


class Database:
    def __init__(self, place: Path | str) -> None:
        """A path is the ledger of one folder. A URL holds whole spaces, which other daemons may serve too."""
        self.is_shared = isinstance(place, str)
        self.file = _sqlite_file(place) if isinstance(place, str) else place
        self.is_postgres = self.file is None
        self.kind: Literal["folder", "sqlite", "postgres"] = (
            "postgres" if self.is_postgres else "sqlite" if self.is_shared else "folder"
        )
        self.engine = sql.create_engine(
            **self._address(place),
            poolclass=sql.QueuePool,
            pool_size=_CONNECTIONS,
            max_overflow=_MORE_CONNECTIONS,
            pool_use_lifo=True,
            # A lone read then costs one round trip. `transaction` begins and ends the others.
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            json_serializer=lambda value: json.dumps(value, ensure_ascii=False),
        )
        self.engine.dialect.statement_compiler = _scoped(self.engine.dialect.statement_compiler)
        self._is_current, self.last_failure = False, ""
        self._wait_seconds = _LOCK_SECONDS if self.is_shared else _OWN_LOCK_SECONDS
        # Our own writers queue here, so that none of them runs out of that time.
        self._own_writers = nullcontext() if self.is_shared else threading.RLock()
        self.backup = Backup(self.file, self._open_file, self.is_shared) if self.file else None

    def _address(self, place: Path | str) -> dict[str, Any]:
        if self.file:
            return {"url": "sqlite://", "creator": self._open_file}
        try:
            import psycopg  # noqa: F401
        except ImportError:
            raise Invalid(
                "invalid_config", "Postgres needs the `postgres` extra: install scrubjay[postgres]."
            ) from None
        url = sql.make_url(str(place)).set(drivername="postgresql+psycopg")
        if "@" in (url.host or ""):
            raise Invalid("invalid_config", "In database_url, write an @ in the password as %40.")
        options = f"-c lock_timeout={_LOCK_SECONDS}s -c jit=off {_HNSW} {url.query.get('options', '')}"
        limits = {"connect_timeout": _CONNECT_SECONDS, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
        given = {name: value for name, value in limits.items() if name not in url.query}
        return {
            "url": url,
            "pool_pre_ping": True,
            "connect_args": given | {"options": options, "client_encoding": "utf8"},
        }

    def _open_file(self) -> sqlite3.Connection:
        assert self.file
        if self.is_shared and not self.file.exists():
            self.file.touch(0o600)
        if self.is_shared:
            connection = sqlite3.connect(self.file, self._wait_seconds, check_same_thread=False)
        else:
            connection = open_own(self.file, self._wait_seconds)
        try:
            if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                # SQLite does not wait for another daemon that is doing the same.
                with self._file_lock() if self.is_shared else nullcontext():
                    connection.execute("PRAGMA journal_mode=WAL").fetchone()
            connection.executescript("PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _file_lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(f"{self.file}.lock", _LOCK_SECONDS, mode=0o600, poll_interval=0.002)

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or type(error).__name__).partition("\n")[0].rstrip(".")
            state = getattr(getattr(error, "orig", None), "sqlstate", None) or ""
            if isinstance(error, DataError) or state.startswith("54"):
                raise Invalid("invalid_request", "A name is too long for the database, or has a NUL in it.") from error
            if self.backup and is_corruption(getattr(error, "orig", None)):
                raise self.backup.refusal("is damaged") from error
            if self.file:
                raise Unavailable("storage_error", f"{self.file} cannot be used: {cause}.") from error
            # The cause names the server, which is no caller's business.
            if cause != self.last_failure:
                log.warning("The database is unavailable: %s.", cause)
            self.last_failure = cause
            raise Unavailable(DATABASE_UNAVAILABLE, "The database is unavailable. Try again.") from error

    @contextmanager
    def connect(self, space: str | None = None) -> Iterator[sql.Connection]:
        """Without a space, only SQL that is written out can be run."""
        if not self._is_current:
            self._migrate()
        before = None if space is None else schema.SPACE.set(space)
        try:
            with self.failures(), self.engine.connect() as connection:
                yield connection
        finally:
            if before:
                schema.SPACE.reset(before)

    @contextmanager
    def transaction(self, connection: sql.Connection) -> Iterator[None]:
        with self._own_writers:
            connection.exec_driver_sql("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE")
            try:
                yield
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                with suppress(SQLAlchemyError):
                    connection.exec_driver_sql("ROLLBACK")
                raise

    def vacuum(self, connection: sql.Connection) -> None:
        """Leave no deleted rows in a SQLite file or its log. Postgres does so by itself."""
        if not self.backup:
            return
        # The log cannot be emptied while a backup, or another program, is reading it.
        with self.backup.paused(), self._own_writers:
            try:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_LOCK_SECONDS * 1000}")
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={self._wait_seconds * 1000:.0f}")

    @contextmanager
    def light_transaction(self, connection: sql.Connection) -> Iterator[None]:
        """Write what may be lost. It soon gives up on a lock, and holds none while it waits for the disk."""
        run = connection.exec_driver_sql
        if self.is_postgres:
            with self.transaction(connection):
                run(f"SET LOCAL synchronous_commit=off; SET LOCAL lock_timeout={_LIGHT_LOCK_MS}")
                yield
            return
        try:
            run("PRAGMA synchronous=NORMAL")
            run(f"PRAGMA busy_timeout={_LIGHT_LOCK_MS}")
            with self.transaction(connection):
                yield
        finally:
            try:
                run("PRAGMA synchronous=FULL")
                run(f"PRAGMA busy_timeout={self._wait_seconds * 1000:.0f}")
            except SQLAlchemyError:
                # No other write may get this connection as it is.
                connection.invalidate()

    @contextmanager
    def locked(self, connection: sql.Connection, *names: str, wait: bool = True) -> Iterator[bool]:
        """Shut out the other daemons. On Postgres the lock is the connection's, so no statement outlives it."""
        if self.file:
            with self._file_lock():
                yield True
            return
        number = lock_number(*names)
        held = (
            connection.scalar(sql.text(f"SELECT pg_{'try_' * (not wait)}advisory_lock(:n)"), {"n": number}) is not False
        )
        try:
            yield held
        finally:
            try:
                connection.execute(sql.text("SELECT pg_advisory_unlock(:n)"), {"n": number}) if held else None
            except SQLAlchemyError:
                connection.invalidate()

    def _migrate(self) -> None:
        """Safe when daemons start together: one does it, in one transaction, while the others wait."""
        with self.failures(), self.engine.connect() as connection:
            if self._format(connection) < FORMAT:
                with self.transaction(connection):
                    if self.is_postgres:
                        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(lock_number("schema"))))
                    _VERSIONS.create(connection, checkfirst=True)
                    for version in range(self._format(connection), FORMAT):
                        _MIGRATIONS[version](self, connection)
                        connection.execute(_VERSIONS.insert(), {"version": version + 1})
        self._is_current = True

    def _format(self, connection: sql.Connection) -> int:
        if not sql.inspect(connection).has_table(_VERSIONS.name):
            return 0
        if (version := int(connection.scalar(sql.select(sql.func.max(_VERSIONS.c.version))) or 0)) > FORMAT:
            problem = f"{self.file or 'The database'} was written by a newer scrubjay; upgrade to open it."
            raise Unavailable("newer_format", problem)
        return version

    def close(self) -> None:
        if self.backup and self._is_current:
            self.backup.save_if_behind()
        self.engine.dispose()


def _sqlite_file(address: str) -> Path | None:
    try:
        url = sql.make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return None
    if url and url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        if not (file := Path(url.database).expanduser()).is_absolute():
            # A daemon's working folder is not the user's.
            file = Path("/", file)
        if file.parent.is_dir():
            return file
    raise Invalid("invalid_config", "database_url must be postgresql://… or sqlite:///FILE, in a folder that exists.")
