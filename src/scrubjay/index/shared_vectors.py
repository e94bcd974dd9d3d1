"""Vectors in Postgres. Each text is embedded once for all daemons, and pgvector finds the nearest.

A vector has a slot, which counts up from 1 in its space. A view reaches the query as one bit for each slot, so the rule
for what a caller may see is not written again in SQL.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from scrubjay.domain.errors import Unavailable
from scrubjay.index.rows import Ids, Mask, Rows, Scores, grown
from scrubjay.index.vectors import SAME_MODEL, Closeness, Model, Vectors, among, top
from scrubjay.store.database import lock_number
from scrubjay.store.ledger import Ledger

log = logging.getLogger(__name__)

# Up to so many vectors, a scan is as quick as HNSW, and exact.
HNSW_FROM = 4000
_MOST_HNSW_DIMENSIONS = 4000
_TABLE = "scrubjay_embeddings"
_DISTANCE = "embedding::halfvec({size}) <#> %(query)s::halfvec({size})"
_PAIRS = "string_agg(int4send(slot) || {0}, '')"
_SCORED = np.dtype([("slot", ">i4"), ("value", ">f8")])
_HASHED = np.dtype([("slot", ">i4"), ("value", ">u8")])


def _spelt(vector: Scores) -> str:
    """As a unit vector, so that the inner product is the cosine."""
    unit = vector / max(float(np.linalg.norm(vector)), 1e-30)
    return str(np.round(unit.astype(np.float64), 5).tolist())


def _literal(text: str) -> str:
    """By code points, so that no character of it means anything to the server or to its driver."""
    return "U&'" + "".join(f"\\+{ord(character):06X}" for character in text) + "'"


def _listed(numbers: NDArray[np.integer]) -> str:
    return f"{{{str(numbers.tolist())[1:-1]}}}"


def erase_shared_orphans(ledger: Ledger, wanted: NDArray[np.uint64]) -> None:
    if ledger.database.is_postgres:
        unwanted = "NOT EXISTS (SELECT FROM unnest(CAST(:wanted AS bigint[])) AS kept WHERE kept = text_hash)"
        statement = sql.text(f"DELETE FROM {_TABLE} WHERE space = :space AND slot > 0 AND {unwanted}")
        ledger.execute(statement, {"space": ledger.space, "wanted": _listed(wanted.astype(np.int64))})


class SharedVectors(Vectors):
    def __init__(self, ledger: Ledger, model: Model, rows: Rows) -> None:
        super().__init__(rows, np.zeros(0, np.uint64))
        self._ledger, self._size = ledger, len(model.probe)
        self._distance = _DISTANCE.format(size=self._size)
        self._model = self._find(model) or self._register(model)
        # Written out, so that the planner can see that a partial index applies.
        self._ours = f"space = {_literal(ledger.space)} AND model = {_literal(self._model)} AND slot > 0"
        self._hnsw = f"scrubjay_hnsw_{lock_number(ledger.space, self._model):x}"
        self._has_hnsw, self._builder = False, threading.Thread()
        # The text of each slot, and the slot of each row.
        self._texts, self._slots = np.zeros(1, np.uint64), np.zeros(0, np.int32)
        self.next_batch(0)
        self._index_if_large()

    def _run(self, statement: str, **parameters: Any) -> list[Any]:
        with self._ledger.connected() as connection:
            return list(connection.exec_driver_sql(statement, parameters))

    def _pairs(self, statement: str, kind: np.dtype[np.void], **parameters: Any) -> NDArray[np.void]:
        """Joined in the database, which spares a Python object for each row."""
        return np.frombuffer(self._run(statement, **parameters)[0][0] or b"", kind)

    def _find(self, model: Model) -> str | None:
        """Slot 0 has a model's vector for a fixed text."""
        alike = f"CASE WHEN vector_dims(embedding) = {self._size} THEN {self._distance} < {-SAME_MODEL} END"
        query = f"SELECT min(model) FROM {_TABLE} WHERE space = %(space)s AND slot = 0 AND {alike}"
        name: str | None = self._run(query, space=self._ledger.space, query=_spelt(model.probe))[0][0]
        return name

    def _register(self, model: Model) -> str:
        name = f"{model.name} {lock_number(_spelt(model.probe)):x}"
        insert = f"INSERT INTO {_TABLE} VALUES (%(space)s, %(model)s, 0, 0, %(probe)s::halfvec) ON CONFLICT DO NOTHING"
        with self._ledger.transaction() as connection:
            if not (found := self._find(model)):
                connection.exec_driver_sql(
                    insert, {"space": self._ledger.space, "model": name, "probe": _spelt(model.probe)}
                )
        return found or name

    def _pull(self) -> bool:
        """Learn which texts have been embedded since, by any daemon."""
        query = f"SELECT {_PAIRS.format('int8send(text_hash)')} FROM {_TABLE} WHERE {self._ours} AND slot >= %(first)s"
        if len(new := self._pairs(query, _HASHED, first=len(self._texts))):
            self._texts = np.concatenate([self._texts, np.zeros(new["slot"].max() + 1 - len(self._texts), np.uint64)])
            self._texts[new["slot"]] = new["value"]
        return bool(len(new))

    def _reuse(self, ids: Ids) -> Mask:
        wanted = self._rows["text_hash"][ids]
        slots = np.flatnonzero(among(self._texts, wanted))
        slots = slots[np.argsort(self._texts[slots])]
        known = among(wanted, self._texts[slots])
        self._slots = grown(self._slots, self._rows.size)
        self._slots[ids[known]] = slots[np.searchsorted(self._texts[slots], wanted[known])]
        self._mark(ids[known], wanted[known])
        return known

    def next_batch(self, count: int) -> Ids:
        if self._pull():
            self._fresh, self._queue = self._queue + self._fresh, []
        batch = super().next_batch(count)
        # Of passages with one text, the others wait for its vector.
        first = np.unique(self._rows["text_hash"][batch], return_index=True)[1]
        self.touch(np.delete(batch, first).tolist())
        if not self.has_work and not len(batch):
            self._index_if_large()
        return batch[np.sort(first)]

    @contextmanager
    def turn(self) -> Iterator[bool]:
        database = self._ledger.database
        with (
            database.connect() as connection,
            database.locked(connection, "embed", self._ledger.space, wait=False) as held,
        ):
            yield held

    def _keep(self, ids: Ids, hashes: NDArray[np.uint64], vectors: Scores) -> None:
        last = f"(SELECT coalesce(max(slot), 0) FROM {_TABLE} WHERE {self._ours})"
        new = "unnest(%(hashes)s::bigint[], %(vectors)s::text[]) WITH ORDINALITY AS new (text_hash, vector, place)"
        row = f"%(space)s, %(model)s, greatest({last}, %(known)s) + place, text_hash, vector::halfvec"
        given = {"hashes": _listed(hashes.astype(np.int64)), "vectors": list(map(_spelt, vectors))}
        given |= {"space": self._ledger.space, "model": self._model}
        statement = f"INSERT INTO {_TABLE} SELECT {row} FROM {new} ON CONFLICT DO NOTHING RETURNING slot"
        self._run(statement, known=len(self._texts) - 1, **given)
        self._pull()
        self.touch(ids[~self._reuse(ids)].tolist())
        # A text that is waiting in other passages too is not embedded again.
        if len(twins := np.flatnonzero(among(self._rows["text_hash"], hashes) & self.pending())):
            self._reuse(twins)
        if not self.has_work:
            self._index_if_large()

    def _index_if_large(self) -> None:
        """Each large space has its own HNSW index. One for all would be searched mostly among others' vectors."""
        wanted = len(self._texts) > HNSW_FROM and self._size <= _MOST_HNSW_DIMENSIONS
        if wanted and not (self._has_hnsw or self.has_work or self._builder.is_alive()):
            self._builder = threading.Thread(target=self._build, name="scrubjay-hnsw", daemon=True)
            self._builder.start()

    def _build(self) -> None:
        database, usable = self._ledger.database, "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)"
        column = f"(embedding::halfvec({self._size})) halfvec_ip_ops"
        try:
            # Waiting for the lock would be a transaction that the other daemon's build has to wait for.
            with database.connect() as connection, database.locked(connection, "hnsw", wait=False) as held:
                if held and not connection.exec_driver_sql(usable, (self._hnsw,)).scalar():
                    for statement in (
                        f"DROP INDEX CONCURRENTLY IF EXISTS {self._hnsw}",
                        "SET maintenance_work_mem = '512MB'",
                        f"CREATE INDEX CONCURRENTLY {self._hnsw} ON {_TABLE} USING hnsw ({column}) WHERE {self._ours}",
                        "RESET maintenance_work_mem",
                        f"ANALYZE {_TABLE}",
                    ):
                        connection.exec_driver_sql(statement, {})
                self._has_hnsw = bool(connection.exec_driver_sql(usable, (self._hnsw,)).scalar())
        except Unavailable as error:
            log.warning("Vectors are scanned, as their index could not be built. %s", error)

    def closeness(self, query: Scores) -> Closeness:
        self._index_if_large()
        valid, spelt = self._valid_now(), _spelt(query)
        self._slots = grown(self._slots, self._rows.size)
        slots, cosines = self._slots[: self._rows.size], np.full(len(self._texts), np.nan, np.float32)
        cosines[0] = 0

        def fetch(condition: str, **parameters: Any) -> NDArray[np.int32]:
            inner = f"SELECT slot, -({self._distance}) AS cosine FROM {_TABLE} WHERE {self._ours} AND {condition}"
            statement = f"SELECT {_PAIRS.format('float8send(cosine)')} FROM ({inner}) AS found"
            found = self._pairs(statement, _SCORED, query=spelt, **parameters)
            cosines[found["slot"]] = found["value"]
            return found["slot"].astype(np.int32)

        def of(ids: Ids) -> Scores:
            wanted = slots[ids] * valid[ids]
            if len(missing := np.unique(wanted[np.isnan(cosines[wanted])])):
                cosines[missing] = 0
                fetch("slot = ANY(%(slots)s::int[])", slots=_listed(missing))
            return cosines[wanted]

        def nearest(chosen: Mask, count: int) -> Ids:
            ids = np.flatnonzero(chosen)
            if len(ids) > HNSW_FROM:
                allowed = np.zeros(len(cosines), np.bool_)
                allowed[slots[ids]] = True
                bits, wanted = np.packbits(allowed, bitorder="little").tobytes(), min(count, int(allowed.sum()))
                shown = f"CASE WHEN slot < {len(cosines)} THEN get_bit(%(bits)b, slot) = 1 END"
                found = fetch(f"{shown} ORDER BY {self._distance} LIMIT {count}", bits=bits)
                if len(found) < wanted:
                    # HNSW gives up after a while if little near the query is allowed. Adding 0 keeps it out of this.
                    found = fetch(f"{shown} ORDER BY ({self._distance}) + 0 LIMIT {count}", bits=bits)
                allowed[:], allowed[found] = False, True
                ids = ids[allowed[slots[ids]]]
            return ids[top(of(ids), np.ones(len(ids), np.bool_), count)]

        return Closeness(valid, of, nearest)
