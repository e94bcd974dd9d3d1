"""The store that keeps everything in a database, so that any number of daemons can serve it."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path

import sqlalchemy as sql

from scrubjay.disk import make_folders
from scrubjay.domain.change import Change
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Conflict
from scrubjay.domain.page import is_page_path
from scrubjay.store.database import Database
from scrubjay.store.episodes import Episodes
from scrubjay.store.files import check_path
from scrubjay.store.journal import PAGE_CHANGED, Journal
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import lines as line_rows
from scrubjay.store.schema import pages
from scrubjay.store.store import Staged, Store

_LINES_AT_ONCE = 1000
_OF_EPISODE = line_rows.c.path == sql.bindparam("path")
_LINES = sql.select(line_rows.c.start, line_rows.c.data).where(_OF_EPISODE)
_LINES_FROM = (
    _LINES.where(line_rows.c.start >= sql.bindparam("start")).order_by(line_rows.c.start).limit(_LINES_AT_ONCE)
)
_LINES_AT = _LINES.where(line_rows.c.start.in_(sql.bindparam("starts", expanding=True)))
_END = sql.select(line_rows.c.start + sql.func.length(line_rows.c.data)).where(_OF_EPISODE)
_END = _END.order_by(line_rows.c.start.desc()).limit(1)
_THIS_PAGE = pages.c.path == sql.bindparam("page")
_PAGE, _DELETE_PAGE = sql.select(pages.c.data).where(_THIS_PAGE), pages.delete().where(_THIS_PAGE)
_INSERT_LINE, _INSERT_PAGE = line_rows.insert(), pages.insert()


def _new_stamp(modified: int | None = None) -> str:
    return f"{modified or time.time_ns()}:{os.urandom(4).hex()}"


def _read_page(ledger: Ledger, path: str) -> bytes | None:
    return next((row.data for row in ledger.rows(_PAGE, page=path)), None)


def _put_page(ledger: Ledger, path: str, data: bytes | None) -> None:
    ledger.execute(_DELETE_PAGE, {"page": path})
    if data is not None:
        ledger.execute(_INSERT_PAGE, {"path": path, "data": data})


def _stamp(ledger: Ledger, path: str) -> str | None:
    document = ledger.documents.get(path)
    return document.stamp if document else None


class _EpisodeRows(Episodes):
    def raw_lines(self, path: str, offset: int = 0) -> Iterator[bytes]:
        while rows := self._ledger.rows(_LINES_FROM, path=path, start=offset):
            yield from (row.data for row in rows)
            if len(rows) < _LINES_AT_ONCE:
                return
            offset = rows[-1].start + 1

    def _lines_at(self, path: str, offsets: Sequence[int]) -> list[bytes]:
        found = dict(self._ledger.rows(_LINES_AT, path=path, starts=list(offsets)))
        return [found.get(offset, b"") for offset in offsets]

    def insert(self, path: str, lines: Iterable[bytes], start: int | None) -> None:
        """With no `start`, in place of the lines that it has."""
        if start is None:
            self._ledger.execute(line_rows.delete().where(_OF_EPISODE), {"path": path})
        ended, start = (line if line.endswith(b"\n") else line + b"\n" for line in lines), start or 0
        while batch := list(islice(ended, _LINES_AT_ONCE)):
            *starts, start = accumulate(map(len, batch), initial=start)
            rows = [{"path": path, "start": at, "data": line} for at, line in zip(starts, batch, strict=True)]
            self._ledger.execute(_INSERT_LINE, rows)

    def _add(self, path: str, lines: list[bytes]) -> None:
        with self._ledger.transaction():
            self.insert(path, lines, self._ledger.rows(_END, path=path)[0][0])
            self._ledger.record({path: _new_stamp()}, appended=True)

    def _replace(self, path: str, lines: list[bytes] | None) -> None:
        with self._ledger.transaction():
            self.insert(path, lines or (), None)
            self._ledger.record({path: _new_stamp() if lines else None})


class _TableJournal(Journal):
    def apply(self, change: Change) -> None:
        ledger, stamps = self._ledger, {}
        with ledger.transaction():
            for edit in change.edits:
                if _read_page(ledger, edit.path) != edit.before:
                    raise Conflict(PAGE_CHANGED, f"{edit.path} keeps changing while it is written; try again.")
                _put_page(ledger, edit.path, edit.after)
                stamps[edit.path] = None if edit.after is None else _new_stamp()
            self._record(change)
            self._finish(change.id, list(stamps), change.effects, lambda path: stamps.get(path, _stamp(ledger, path)))
        self.standing.note(change)


class TableStore(Store):
    episodes: _EpisodeRows

    def __init__(self, folder: Path, database: Database, space: str) -> None:
        """The folder is this daemon's own, for the index."""
        ledger = Ledger(database, space)
        make_folders(folder)
        self.episodes, self.journal = _EpisodeRows(ledger), _TableJournal(ledger)
        super().__init__(folder, ledger)

    def read(self, path: str) -> bytes | None:
        return (
            (b"".join(self.episodes.raw_lines(path)) or None)
            if is_episode_path(path)
            else _read_page(self.ledger, path)
        )

    def stamp(self, path: str) -> str | None:
        return _stamp(self.ledger, path)

    def check_path(self, path: str) -> None:
        check_path(path, is_page_path)

    def is_in_the_way(self, path: str) -> bool:
        """Here it would do no harm, but the space could never move to a folder."""
        parts = path.split("/")
        below = sql.select(pages.c.path).where(pages.c.path > f"{path}/", pages.c.path < f"{path}0").limit(1)
        return any(self.stamp("/".join(parts[:depth])) for depth in range(1, len(parts))) or bool(
            self.ledger.rows(below)
        )

    def refresh(self, paths: Iterable[str]) -> None:
        """Every request has begun with `rescan`, and every write has the ledger to itself."""

    def rescan(self) -> None:
        self.ledger.sync()

    def restore(self, staged: Staged) -> None:
        with self.ledger.transaction():
            stamps = {}
            for file, path, modified in staged.files():
                with file.open("rb") as stream:
                    self.episodes.insert(path, stream, None) if is_episode_path(path) else _put_page(
                        self.ledger, path, stream.read()
                    )
                stamps[path] = _new_stamp(modified)
            self.records.restore(staged.rows())
            self.ledger.record(stamps)
        self.standing.reload()
