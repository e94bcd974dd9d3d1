"""The index's own record on disk, from which its memory is restored. It never waits for the disk."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from scrubjay.domain.claim import SUPERSEDED_BY, SUPERSEDES, Claim
from scrubjay.domain.page import Link, stem_of
from scrubjay.domain.text import name_key
from scrubjay.index.card_reader import CardReader
from scrubjay.index.cards import Card
from scrubjay.index.rows import ROW, Rows
from scrubjay.index.sources import Source
from scrubjay.store.sqlite_files import open_own

_SOURCE, _CARD, _READER = TypeAdapter(Source), TypeAdapter(Card), TypeAdapter(CardReader)
_SCHEMA = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=1048576;
PRAGMA wal_autocheckpoint=250;
CREATE TABLE IF NOT EXISTS origin (value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sources (id INTEGER PRIMARY KEY, source BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, record BLOB NOT NULL, terms BLOB NOT NULL,
    context TEXT NOT NULL, claim_id TEXT, evidence TEXT, role TEXT, at TEXT, text TEXT NOT NULL,
    claim_key TEXT, supersedes TEXT, superseded_by TEXT);
CREATE INDEX IF NOT EXISTS claims ON passages (claim_id) WHERE claim_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS claim_keys ON passages (claim_key) WHERE claim_key IS NOT NULL;
CREATE INDEX IF NOT EXISTS superseding ON passages (supersedes) WHERE supersedes IS NOT NULL;
CREATE TABLE IF NOT EXISTS links (source INTEGER, name TEXT, target TEXT, anchor TEXT, line INTEGER, wiki INTEGER,
    predicate TEXT);
CREATE INDEX IF NOT EXISTS links_out ON links (source);
CREATE INDEX IF NOT EXISTS links_in ON links (name);
CREATE TABLE IF NOT EXISTS cards (source INTEGER PRIMARY KEY, card BLOB NOT NULL, reader BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS card_names (source INTEGER PRIMARY KEY, branches TEXT NOT NULL, files TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS uncommitted (id INTEGER PRIMARY KEY);
"""
# Only another program can hold its lock.
_LOCK_SECONDS = 5
_LISTED = "(SELECT value FROM json_each(?))"
# So many stay in the processor's cache while each of their columns is read.
_ROWS_PER_READ = 16_384


class Stored(NamedTuple):
    """What is kept of a passage besides its numbers."""

    context: str
    claim_id: str | None
    # A claim's references, percent-encoded and parted by spaces.
    evidence: str | None
    role: str | None
    at: str | None
    text: str
    # A claim's key, and the ids of the claims that it names as its predecessor and its successor.
    claim_key: str | None = None
    supersedes: str | None = None
    superseded_by: str | None = None


def succession_fields(claim: Claim | None) -> tuple[str | None, str | None, str | None]:
    """Return the last three fields of `Stored`."""
    if claim is None:
        return None, None, None
    return name_key(claim.key) or None, claim.related(SUPERSEDES), claim.related(SUPERSEDED_BY)


def link_name(target: str) -> str:
    """The part of a link's target that the page it leads to must have among its names."""
    return name_key(stem_of(target.rstrip("/")))


class Catalog:
    def __init__(self, file: Path) -> None:
        self.database = open_own(file, _LOCK_SECONDS)
        try:
            self.database.executescript(_SCHEMA)
        except sqlite3.Error:
            self.close()
            raise

    def belongs_to(self, origin: str) -> bool:
        """A new catalog is claimed for this origin."""
        if row := self.database.execute("SELECT value FROM origin").fetchone():
            return bool(row[0] == origin)
        with self.database:
            self.database.execute("INSERT INTO origin VALUES (?)", (origin,))
        return True

    def erase_deleted(self, origin: str) -> None:
        """Moving rows between pages leaves copies that secure_delete does not reach."""
        self.database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        with self.database:
            self.database.execute("UPDATE origin SET value = ?", (origin,))

    def mark_all_uncommitted(self) -> None:
        with self.database:
            self.database.execute("INSERT OR IGNORE INTO uncommitted SELECT id FROM passages")

    def sources(self) -> Iterator[Source]:
        """They are read at once, and parsed as they are asked for."""
        return (_SOURCE.validate_json(row[0]) for row in self.database.execute("SELECT source FROM sources").fetchall())

    def rows(self) -> Rows:
        (last,) = self.database.execute("SELECT coalesce(max(id), -1) FROM passages").fetchone()
        (size,) = self.database.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        return Rows(map(self._rows_from, range(0, last + 1, _ROWS_PER_READ)), last + 1, size // 4 * (last >= 0))

    def _rows_from(self, start: int) -> tuple[NDArray[np.void], NDArray[np.uint32]]:
        # Joining the blobs in SQLite spares a Python object for each of them.
        records, terms = self.database.execute(
            "SELECT CAST(group_concat(record, '') AS BLOB), CAST(group_concat(terms, '') AS BLOB)"
            " FROM passages WHERE id >= ? AND id < ?",
            (start, start + _ROWS_PER_READ),
        ).fetchone()
        return np.frombuffer(records or b"", ROW), np.frombuffer(terms or b"", "<u4")

    def uncommitted(self) -> list[int]:
        return [row[0] for row in self.database.execute("SELECT id FROM uncommitted")]

    def mark_committed(self, ids: list[int]) -> None:
        with self.database:
            self.database.execute(f"DELETE FROM uncommitted WHERE id IN {_LISTED}", (json.dumps(ids),))

    def put_source(self, source: Source) -> None:
        self.database.execute(
            "REPLACE INTO sources VALUES (?, ?)", (source.id, _SOURCE.dump_json(source, exclude_defaults=True))
        )

    def remove_source(self, source: int) -> None:
        self.database.execute("DELETE FROM sources WHERE id = ?", (source,))
        self.database.execute("DELETE FROM cards WHERE source = ?", (source,))
        self.database.execute("DELETE FROM card_names WHERE source = ?", (source,))
        self.put_links(source, ())

    def put_card(self, source: int, card: Card, reader: CardReader) -> None:
        """Keep an episode's card, and the reader that will go on with its next steps."""
        dumps = _CARD.dump_json(card, exclude_defaults=True), _READER.dump_json(reader, exclude_defaults=True)
        self.database.execute("REPLACE INTO cards VALUES (?, ?, ?)", (source, *dumps))
        # Each name stands between line breaks, and each part of a path after a slash.
        branches = "".join(f"\n{branch}\n" for branch in card.branches)
        files = "".join(f"\n/{file.lstrip('/')}\n" for file in card.files).replace("\\", "/")
        self.database.execute("REPLACE INTO card_names VALUES (?, ?, ?)", (source, branches, files))

    def cards(self, sources: list[int]) -> list[Card]:
        query = f"SELECT source, card FROM cards WHERE source IN {_LISTED}"
        found = dict(self.database.execute(query, (json.dumps(sources),)))
        return [_CARD.validate_json(found.get(source, "{}")) for source in sources]

    def card_reader(self, source: int) -> CardReader:
        row = self.database.execute("SELECT reader FROM cards WHERE source = ?", (source,)).fetchone()
        return _READER.validate_json(row[0]) if row else CardReader()

    def on_branch(self, branch: str) -> list[int]:
        """Return the episodes that were on this branch."""
        query = "SELECT source FROM card_names WHERE instr(branches, ?)"
        return [row[0] for row in self.database.execute(query, (f"\n{branch}\n",))]

    def editing(self, path: str) -> list[int]:
        """Return the episodes that edited a file whose path ends in this one, or a file in a folder that does."""
        path = "".join(f"/{part}" for part in path.replace("\\", "/").split("/") if part.strip("."))
        query = "SELECT source FROM card_names WHERE instr(files, ?) OR instr(files, ?)"
        return [row[0] for row in self.database.execute(query, (f"{path}\n", f"{path}/"))]

    def put_links(self, source: int, links: Iterable[Link]) -> None:
        self.database.execute("DELETE FROM links WHERE source = ?", (source,))
        rows = ((source, link_name(link.target), *link[:5]) for link in links)
        self.database.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def change_passages(
        self,
        removed: list[int],
        moved: NDArray[np.void],
        added: NDArray[np.void],
        contents: Sequence[tuple[bytes, Stored]],
    ) -> None:
        execute, execute_many = self.database.execute, self.database.executemany
        if removed:
            execute(f"DELETE FROM passages WHERE id IN {_LISTED}", (json.dumps(removed),))
        execute_many("UPDATE passages SET record = ?2 WHERE id = ?1", _blobs(moved))
        rows = ((*row, terms, *stored) for row, (terms, stored) in zip(_blobs(added), contents, strict=True))
        execute_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        touched = json.dumps(removed + added["id"].tolist())
        execute("INSERT OR IGNORE INTO uncommitted SELECT value FROM json_each(?)", (touched,))

    def stored(self, ids: list[int]) -> list[Stored]:
        query = f"SELECT id, {', '.join(Stored._fields)} FROM passages WHERE id IN {_LISTED}"
        found = {row[0]: Stored(*row[1:]) for row in self.database.execute(query, (json.dumps(ids),))}
        return [found[number] for number in ids]

    def with_claim_id(self, claim_id: str) -> list[int]:
        return [row[0] for row in self.database.execute("SELECT id FROM passages WHERE claim_id = ?", (claim_id,))]

    def with_claim_key(self, key: str) -> list[int]:
        return [row[0] for row in self.database.execute("SELECT id FROM passages WHERE claim_key = ?", (key,))]

    def superseding(self, claim_id: str) -> list[int]:
        """Return the claims that name this one in a `supersedes` relation."""
        return [row[0] for row in self.database.execute("SELECT id FROM passages WHERE supersedes = ?", (claim_id,))]

    def containing(self, text: str) -> list[int]:
        """LIKE is fast but knows the cases of ASCII only, so GLOB settles the rest."""
        like = "".join(letter if letter.isascii() or letter.lower() == letter.upper() else "_" for letter in text)
        query = "SELECT id FROM passages WHERE text LIKE ? AND text GLOB ?"
        patterns = (f"%{like.replace('%', '_')}%", f"*{''.join(map(_any_case, text))}*")
        return [row[0] for row in self.database.execute(query, patterns)]

    def links_from(self, sources: list[int]) -> list[tuple[int, Link]]:
        return self._links("source", sources)

    def links_naming(self, names: list[str]) -> list[tuple[int, Link]]:
        return self._links("name", names)

    def _links(self, column: str, values: list[Any]) -> list[tuple[int, Link]]:
        fields = "source, target, anchor, line, wiki, predicate"
        query = f"SELECT {fields} FROM links WHERE {column} IN {_LISTED} ORDER BY rowid"
        return [(row[0], Link(*row[1:])) for row in self.database.execute(query, (json.dumps(values),))]

    def close(self) -> None:
        self.database.close()


def _blobs(records: NDArray[np.void]) -> Iterator[tuple[int, bytes]]:
    return zip(records["id"].tolist(), records.view(f"V{ROW.itemsize}").tolist(), strict=True)


def _any_case(character: str) -> str:
    cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return f"[{''.join(cases)}]" if len(cases) > 1 or character in "*?[" else character
