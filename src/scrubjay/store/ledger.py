"""A space's part of a database: its settings and its change sequence, and the transactions that all else uses."""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sql

from scrubjay.domain.errors import Unavailable
from scrubjay.store.database import DATABASE_UNAVAILABLE, Database
from scrubjay.store.schema import documents, settings, spaces

# The setting that counts purges.
PURGES = "purges"
ALIASES = "project_aliases"
INJECTED_FOLDERS = "injected_folders"
EXCLUSIONS, PAUSES = "excluded_projects", "pauses"
_COLUMNS = sql.select(documents.c.path, documents.c.sequence, documents.c.rewritten, documents.c.stamp)
_NEWER = _COLUMNS.where(documents.c.sequence > sql.bindparam("seen")).order_by(documents.c.sequence)
_INSERT_DOCUMENT = documents.insert()
_UPDATE_DOCUMENT = documents.update().where(documents.c.path == sql.bindparam("known_path"))
_HEAD, _SET_HEAD = (
    sql.select(spaces.c.sequence, spaces.c.revision, sql.literal_column("0", sql.Integer)),
    spaces.update(),
)
# Restoring a dump makes the tables anew.
_POSTGRES_HEAD = sql.select(spaces.c.sequence, spaces.c.revision, sql.literal_column("tableoid::bigint", sql.Integer))
# So that requests do not pile up behind another daemon's long write, or a database that hangs.
_BUSY_SECONDS = 10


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


def space_busy() -> Unavailable:
    return Unavailable("space_busy", "This space is held up by a long write, or by the database. Try again.")


class Ledger:
    """What it keeps in memory changes only after a commit."""

    def __init__(self, database: Database, space: str) -> None:
        self.database, self.space = database, space
        # One lock for the space: its store and its index change together.
        self.lock = threading.RLock()
        self.settings: dict[str, str] = {}
        # In order of sequence, which a dict keeps as long as each update moves its entry to the end.
        self.documents: dict[str, Document] = {}
        self.sequence, self._revision, self.table_id = 0, -1, 0
        # The database has gone back to an earlier state, so the space must be opened again.
        self.is_obsolete = False
        self.on_revised: Callable[[], None] = lambda: None
        self.on_changed: Callable[[], None] = lambda: None
        self._connection: sql.Connection | None = None
        self._is_exclusive = False
        # Something has been written that a restore must not lose.
        self._needs_backup = False
        self._after_commit: list[Callable[[], None]] | None = None
        self._load()
        if not self.settings:
            with self.transaction() as connection:
                if not self.settings:
                    connection.execute(spaces.insert(), {"sequence": 0, "revision": 0})
                    connection.execute(settings.insert(), {"name": "id", "value": uuid.uuid4().hex})
            self._load()

    @property
    def revision(self) -> int:
        """Rises with each change to the settings, and to what is forgotten or weighed."""
        return self._revision

    @contextmanager
    def connected(self) -> Iterator[sql.Connection]:
        with self.lock:
            if self._connection is not None:
                with self.database.failures():
                    yield self._connection
                return
            try:
                with self.database.connect(self.space) as self._connection:
                    yield self._connection
            finally:
                self._connection = None

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """No other thread or daemon writes meanwhile, and all that they wrote is known.

        So places in the sequence are committed in order, and a reader that has seen one has seen all before it.
        A change to the settings, or to what is forgotten, is in the backup once this ends.
        """
        with self.lock:
            if self._is_exclusive:
                yield
                return
            with ExitStack() as held:
                self._is_exclusive = True
                held.callback(setattr, self, "_is_exclusive", False)
                if self.database.is_shared:
                    connection = held.enter_context(self.connected())
                    held.enter_context(self.database.locked(connection, "space", self.space))
                    self._load()
                yield
            if self._needs_backup and self.database.backup:
                # One that fails is tried again in the background, and fails no later write.
                self._needs_backup = False
                self.database.backup.save()

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        with self.exclusively(), self.connected() as connection:
            if self._after_commit is not None:
                yield connection
                return
            pending: list[Callable[[], None]] = []
            self._after_commit = pending
            try:
                with self.database.transaction(connection):
                    yield connection
            finally:
                self._after_commit = None
            for act in pending:
                act()
            if self.database.backup:
                self.database.backup.note_write()

    def execute(self, statement: sql.Executable, parameters: Any = None) -> int:
        with self.transaction() as connection:
            return connection.execute(statement, parameters).rowcount

    def rows(self, query: sql.Executable, **parameters: Any) -> list[Any]:
        with self.connected() as connection:
            return list(connection.execute(query, parameters))

    def sync(self) -> None:
        """Refuse a damaged ledger, and learn what other daemons have written."""
        if self.database.backup:
            self.database.backup.check()
        if self.database.is_shared:
            if not self.lock.acquire(timeout=_BUSY_SECONDS):
                raise space_busy()
            try:
                self._load()
            finally:
                self.lock.release()

    def _head(self) -> tuple[int, int]:
        rows = self.rows(_POSTGRES_HEAD if self.database.is_postgres else _HEAD)
        sequence, revision, table_id = next(iter(rows), (0, -1, 0))
        self.is_obsolete |= sequence < self.sequence or self.table_id not in (0, table_id)
        if self.is_obsolete:
            raise Unavailable(DATABASE_UNAVAILABLE, "The database has been restored, and is read anew. Try again.")
        self.table_id = table_id
        return sequence, revision

    def _load(self) -> None:
        with self.connected():
            sequence, revision = self._head()
            known = self.settings
            if is_revised := revision != self._revision:
                known = {row.name: row.value for row in self.rows(settings.select())}
            # A purge leaves no row for what it took away.
            is_purged = known.get(PURGES) != self.settings.get(PURGES)
            if is_changed := sequence != self.sequence or is_purged:
                found = [Document(*row) for row in self.rows(_NEWER, seen=0 if is_purged else self.sequence)]
                if found and found[-1].sequence > sequence and not is_revised and self._head()[1] != revision:
                    # What came in between the two reads may have forgotten some of these.
                    self.on_revised()
                sequence = max(sequence, found[-1].sequence if found else 0, self.sequence + is_purged)
                gone = self.documents.keys() - {document.path for document in found} if is_purged else ()
                newer = [document for document in found if document != self.documents.get(document.path)]
                self._note([*newer, *(Document(path, sequence, sequence, None) for path in gone)], sequence)
            if is_revised:
                self.settings = known
                self.on_revised()
                self._revision = revision
            if is_changed:
                self.on_changed()

    def _note(self, recorded: list[Document], sequence: int) -> None:
        for document in recorded:
            self.documents.pop(document.path, None)
            self.documents[document.path] = document
        self.sequence = sequence

    def _then(self, act: Callable[[], None]) -> None:
        assert self._after_commit is not None
        self._after_commit.append(act)

    def revise(self, back_up: bool = True) -> None:
        """Have the other daemons read the settings and the standing again, and have the backup take them in."""
        with self.transaction() as connection:
            connection.execute(_SET_HEAD.values(revision=spaces.c.revision + 1))
            self._then(lambda: setattr(self, "_revision", self._revision + 1))
            if back_up:
                self._then(lambda: setattr(self, "_needs_backup", True))

    def set(self, name: str, value: str) -> None:
        with self.transaction() as connection:
            connection.execute(settings.delete().where(settings.c.name == name))
            connection.execute(settings.insert(), {"name": name, "value": value})
            self.revise()
            self._then(lambda: self.settings.update({name: value}))

    def record(self, stamps: Mapping[str, str | None], *, appended: bool = False) -> None:
        """Give each of these paths the next place in the change sequence. A transaction does this once."""
        with self.transaction() as connection:
            recorded = self._numbered(stamps, appended)
            for document in recorded:
                fields = document._asdict()
                is_known = document.path in self.documents
                if not (
                    is_known and connection.execute(_UPDATE_DOCUMENT, fields | {"known_path": document.path}).rowcount
                ):
                    connection.execute(_INSERT_DOCUMENT, fields)
            if recorded:
                connection.execute(_SET_HEAD, {"sequence": recorded[-1].sequence})
                self._then(lambda: self._note(recorded, recorded[-1].sequence))

    def record_in_memory(self, stamps: Mapping[str, str | None]) -> None:
        """For changes to files while the ledger cannot be written. The next start finds them again by their stamps."""
        self._note(self._numbered(stamps, appended=False), self.sequence + len(stamps))

    def _numbered(self, stamps: Mapping[str, str | None], appended: bool) -> list[Document]:
        numbered = []
        for sequence, (path, stamp) in enumerate(stamps.items(), self.sequence + 1):
            known = self.documents.get(path)
            numbered.append(Document(path, sequence, known.rewritten if known and appended else sequence, stamp))
        return numbered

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
        with self.transaction() as connection:
            connection.execute(documents.delete().where(documents.c.stamp.is_(None)))
            connection.execute(_SET_HEAD, {"sequence": self.sequence + 1})
            self.set(PURGES, str(int(self.settings.get(PURGES, 0)) + 1))
        self.documents = {path: document for path, document in self.documents.items() if document.stamp}
        self.sequence += 1
        self.vacuum()

    def vacuum(self) -> None:
        with self.exclusively(), self.connected() as connection:
            self.database.vacuum(connection)
            self._needs_backup = True
