"""Keeps a copy of a SQLite ledger, notices when the ledger is damaged, and puts the copy in its place.

The copy is made with SQLite's backup API and is checked before it replaces the last one, so damage never reaches it.
"""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import filelock

from scrubjay.disk import sync_file, sync_folder
from scrubjay.domain.errors import Unavailable

log = logging.getLogger(__name__)

LEDGER_DAMAGED = "ledger_damaged"
# Ordinary writes reach the backup within this time.
_PERIOD_SECONDS = 600
_RETRY_SECONDS = 10
# Checking a larger file would hold up a hook, so that is left to its next backup.
_CHECKED_BYTES = 32 << 20
_HEADS = """
SELECT space, value, revision, sequence FROM scrubjay_spaces JOIN scrubjay_settings USING (space) WHERE name = 'id'
"""


class Head(NamedTuple):
    """Which ledger a space has, and how far it has come."""

    id: str
    revision: int
    sequence: int


def is_corruption(error: BaseException | None) -> bool:
    """Return whether SQLite blames the file's content, rather than the disk or a lock."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _heads(connection: sqlite3.Connection) -> dict[str, Head]:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'scrubjay_spaces'").fetchall():
        return {}
    return {space: Head(*head) for space, *head in connection.execute(_HEADS).fetchall()}


def _is_whole(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]


def _heads_of_copy(file: Path, thorough: bool = False) -> dict[str, Head]:
    """Return nothing for a copy that is missing or damaged."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro&immutable=1", uri=True)) as copy:
        if not thorough or _is_whole(copy):
            return _heads(copy)
    return {}


def _is_behind(heads: dict[str, Head], saved: dict[str, Head]) -> bool:
    return any(
        space not in heads or heads[space].id != head.id or heads[space].revision < head.revision
        for space, head in saved.items()
    )


class Backup:
    def __init__(self, ledger: Path, connect: Callable[[], sqlite3.Connection], is_shared: bool) -> None:
        self.ledger, self._connect, self._is_shared = ledger.absolute(), connect, is_shared
        self.file = self.ledger.with_stem(f"{ledger.stem}-backup")
        # What a restore has replaced.
        self.damaged = self.ledger.with_stem(f"{ledger.stem}-damaged")
        # Why the last backup failed, if it did.
        self.problem: str | None = None
        self._damage: str | None = None
        self._seen: os.stat_result | None = None
        # When the next backup is due, by the monotonic clock. None while the last one has everything.
        self._due: float | None = None
        self._lock = threading.RLock()

    def refusal(self, damage: str) -> Unavailable:
        """Refuse from now on, as whatever is written to a damaged file may be lost."""
        self._damage = self._damage or damage
        way_out = (
            "Run `scrubjay restore` to bring it back from its backup."
            if _heads_of_copy(self.file)
            else "It has no backup. Run `scrubjay stop` and put your own copy back, or run `scrubjay restore"
            " --start-empty` to go on without its history, its settings, exclusions and pauses, and"
            " its record of what was forgotten."
        )
        return Unavailable(LEDGER_DAMAGED, f"{self.ledger} {self._damage}. {way_out}")

    def check_at_start(self, was_used: bool = False, thorough: bool = False) -> None:
        """Refuse a ledger that is damaged or has lost what it had. `was_used` is other evidence that it had any."""
        saved, heads = _heads_of_copy(self.file), {}
        size = self.ledger.stat().st_size if self.ledger.exists() else None
        if size:
            heads = self._read(thorough or size < _CHECKED_BYTES)
        if not heads and (saved or was_used):
            raise self.refusal("is missing" if size is None else "is empty")
        if _is_behind(heads, saved):
            raise self.refusal("lacks changes that its backup has")
        if heads != saved:
            self._due = time.monotonic()

    def _read(self, thorough: bool) -> dict[str, Head]:
        try:
            with closing(self._connect()) as connection:
                if thorough and not _is_whole(connection):
                    raise self.refusal("is damaged")
                return _heads(connection)
        except sqlite3.Error as error:
            if is_corruption(error):
                raise self.refusal("is damaged") from error
            raise Unavailable("storage_error", f"{self.ledger} cannot be used: {error}.") from error

    def check(self) -> None:
        """Refuse an open ledger whose file has been harmed. SQLite would go on from its cache, and say nothing."""
        if self._damage:
            raise self.refusal(self._damage)
        try:
            seen, now = self._seen, self.ledger.stat()
        except FileNotFoundError:
            raise self.refusal("is missing") from None
        if not now.st_size:
            raise self.refusal("is empty")
        if seen and now.st_ino != seen.st_ino:
            raise self.refusal("was replaced while it was in use")
        if seen and (now.st_mtime_ns, now.st_size) != (seen.st_mtime_ns, seen.st_size):
            self._read(thorough=now.st_size < seen.st_size)
        self._seen = now

    def note_write(self) -> None:
        self._due = self._due or time.monotonic() + _PERIOD_SECONDS

    @property
    def is_due(self) -> bool:
        return self._due is not None and time.monotonic() >= self._due and not self._damage

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No backup is made meanwhile, by any daemon."""
        with self._lock, filelock.FileLock(f"{self.file}.lock", mode=0o600) if self._is_shared else nullcontext():
            yield

    def save(self) -> None:
        """Make a backup now, or raise."""
        with self.paused():
            self.check()
            self._due, temporary = None, self.file.with_name(f".{self.file.name}.tmp")
            try:
                temporary.unlink(missing_ok=True)
                temporary.touch(0o600)
                with closing(self._connect()) as source, closing(sqlite3.connect(temporary)) as copy:
                    copy.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
                    source.backup(copy)
                if not (heads := _heads_of_copy(temporary, thorough=True)):
                    self._read(thorough=True)
                    raise sqlite3.OperationalError("the copy cannot be read")
                if _is_behind(heads, _heads_of_copy(self.file)):
                    raise self.refusal("lacks changes that its backup has")
                sync_file(temporary)
                os.replace(temporary, self.file)
                sync_folder(self.file.parent)
                self.problem = None
            except (OSError, sqlite3.Error) as error:
                if is_corruption(error):
                    raise self.refusal("is damaged") from error
                self._due = time.monotonic() + _RETRY_SECONDS
                self.problem = f"The backup {self.file} cannot be written ({error}). Free some disk space."
                raise Unavailable("storage_error", f"The change is made, but not yet safe. {self.problem}") from error
            finally:
                with suppress(OSError):
                    temporary.unlink()

    def save_if_behind(self) -> None:
        """Make a backup if anything was written since the last. A failure is logged once, and `status` shows it."""
        known = self.problem or self._damage
        try:
            if self._due is not None:
                self.save()
        except (Unavailable, OSError) as error:
            self._due = time.monotonic() + _RETRY_SECONDS
            if not known:
                log.warning("%s", self.problem or error)

    def erase_earlier(self) -> None:
        """Leave no copy from before a purge."""
        for file in _with_logs(self.damaged):
            file.unlink(missing_ok=True)
        self.save()

    def is_usable(self) -> bool:
        return bool(_heads_of_copy(self.file, thorough=True))

    def replace_ledger(self, replacement: Path) -> None:
        """Put this file in the ledger's place, and keep what was there. Nobody may have the ledger open."""
        sync_file(replacement)
        for file, aside in zip(_with_logs(self.ledger), _with_logs(self.damaged), strict=True):
            if file.exists():
                os.replace(file, aside)
        os.replace(replacement, self.ledger)
        sync_folder(self.ledger.parent)


def _with_logs(file: Path) -> list[Path]:
    return [file.with_name(file.name + suffix) for suffix in ("-wal", "-shm", "")]
