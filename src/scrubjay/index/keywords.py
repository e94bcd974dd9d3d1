"""Keyword candidates: Tantivy for what is committed, and a scan of the tail that is not.

Both only propose passages. All are then scored by one BM25 with one set of statistics.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import tantivy
from numpy.typing import NDArray

from scrubjay.index.rows import NO_IDS, Ids, Mask, Rows, Scores
from scrubjay.index.terms import Terms

_K1, _B = 1.2, 0.6
# A commit costs about 10 ms, and scanning this many passages costs a search about 0.1 ms.
_TAIL_PASSAGES = 256
_TAIL_SECONDS = 2.0
# The least that Tantivy accepts.
_WRITER_BYTES = 15_000_000
_PASSAGES_PER_COMMIT = 10_000
# Of a very long query, the rarest terms are kept.
_MOST_TERMS = 64

_builder = tantivy.SchemaBuilder()
_builder.add_integer_field("id", indexed=True, fast=True)
_builder.add_integer_field("source", indexed=True)
_builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
_SCHEMA = _builder.build()


def _spell(term: int) -> str:
    return term.to_bytes(4, "little").hex()


@dataclass(frozen=True)
class Match:
    """A query's terms, sorted, with the statistics to score them."""

    asked: NDArray[np.uint32]
    weights: Scores
    # Those of them that some passage has.
    present: Mask
    stop_words: bool
    mean_length: float
    tail: Ids

    def bm25(self, frequencies: Scores, lengths: NDArray[np.number], weights: Scores) -> Scores:
        damping = (_K1 * (1 - _B + _B * lengths / self.mean_length)).astype(np.float32)
        scores: Scores = (frequencies / (frequencies + damping[:, None])) @ weights
        return scores


class Keywords:
    def __init__(self, folder: Path, rows: Rows, uncommitted: list[int]) -> None:
        folder.mkdir(exist_ok=True)
        self._rows = rows
        self._index = tantivy.Index(_SCHEMA, str(folder))
        self._index.config_reader("manual")
        self._searcher = self._index.searcher()
        # Rows that Tantivy lacks or has an old version of, each with the rows' version at that time.
        self._tail = dict.fromkeys(uncommitted, 0)
        self._tail_ids: Ids | None = None
        self._tail_since = 0.0
        # Tantivy has never seen an id from here on, so those need no delete.
        self._unseen_from = max(rows.size, max(uncommitted, default=-1) + 1) if self._searcher.num_docs else 0
        if self._searcher.num_docs + len(uncommitted) < rows.count:
            raise ValueError("the keyword index lacks passages")

    def touch(self, ids: Iterable[int]) -> None:
        if not self._tail:
            self._tail_since = time.monotonic()
        self._tail.update(dict.fromkeys(ids, self._rows.version))
        self._tail_ids = None

    @property
    def commit_is_due(self) -> bool:
        waited = time.monotonic() - self._tail_since
        return len(self._tail) >= _TAIL_PASSAGES or (bool(self._tail) and waited > _TAIL_SECONDS)

    def begin_commit(self) -> tuple[Callable[[], None], Callable[[], list[int]]]:
        """Returns the slow part, which needs no lock, and the end, which gives the rows that left the tail."""
        rows = self._rows
        batch = dict(islice(self._tail.items(), _PASSAGES_PER_COMMIT))
        stale = [row for row in batch if row < self._unseen_from]
        flags, sources = rows["flags"], rows["source"]
        alive = [(row, int(sources[row]), rows.terms(row).tobytes()) for row in batch if row < rows.size and flags[row]]
        self._unseen_from = max(self._unseen_from, max(batch, default=-1) + 1)

        def write() -> None:
            writer = self._index.writer(_WRITER_BYTES, 1)
            try:
                if stale:
                    writer.delete_documents_by_query(tantivy.Query.term_set_query(_SCHEMA, "id", stale))
                for row, source, terms in alive:
                    writer.add_json(f'{{"id":{row},"source":{source},"terms":"{terms.hex(" ", 4)}"}}')
                writer.commit()
            finally:
                writer.wait_merging_threads()
            self._index.reload()

        def end() -> list[int]:
            self._searcher = self._index.searcher()
            done = [row for row, version in batch.items() if self._tail[row] == version]
            for row in done:
                del self._tail[row]
            self._tail_ids = None
            return done

        return write, end

    def match(self, query: Terms) -> Match:
        if self._tail_ids is None:
            ids = np.fromiter(self._tail, np.intp, len(self._tail))
            self._tail_ids = ids[ids < self._rows.size]
        rows, tail, stop_words = self._rows, self._tail_ids, not query.content
        terms = np.array(sorted(query.content or query.stop), np.uint32)
        counts = self._counts(terms)
        if len(terms) > 8 * _MOST_TERMS:
            kept = np.sort(np.argsort(np.where(counts, counts, np.inf), kind="stable")[: 8 * _MOST_TERMS])
            terms, counts = terms[kept], counts[kept]
        if len(tail) and len(terms):
            present = rows.frequencies(tail, terms, stop_words) > 0
            counts += present.sum(axis=0)
            tail = tail[present.any(axis=1)]
        kept = np.sort(np.argsort(np.where(counts, counts, np.inf), kind="stable")[:_MOST_TERMS])
        mean_length = max(rows.content_terms / max(rows.count, 1), 1)
        return Match(terms[kept], self._idf(counts[kept]), counts[kept] > 0, stop_words, mean_length, tail)

    def count(self, term: int) -> int:
        """Return how many committed passages have this term."""
        return self._searcher.doc_freq("terms", _spell(term))

    def _counts(self, terms: NDArray[np.uint32]) -> Scores:
        return np.array(list(map(self.count, terms.tolist())), np.float32)

    def _idf(self, counts: Scores) -> Scores:
        total = max(self._rows.count, 1)
        counts = counts.clip(1, total)
        return np.log1p((total - counts + 0.5) / (counts + 0.5), dtype=np.float32)

    def known_share(self, terms: NDArray[np.uint32]) -> float:
        """A rough guess at whether a text is about anything stored. Terms of the tail are taken as half known."""
        return float(np.where(self._counts(terms), 1, 0.5 if self._tail else 0.1).mean() * min(len(terms), 4))

    def rarity(self, terms: NDArray[np.uint32], at_least: NDArray[np.number]) -> Scores:
        """Without a scan of the tail, for terms that were seen in `at_least` so many passages."""
        return self._idf(np.maximum(self._counts(terms), at_least.astype(np.float32)))

    def best(self, match: Match, allowed: Mask, count: int) -> tuple[Ids, Ids]:
        """The `count` best allowed passages of Tantivy, and as many of the tail, each best first."""
        if not match.present.any():
            return NO_IDS, NO_IDS
        tail = match.tail[allowed[match.tail]]
        if len(tail):
            frequencies = self._rows.frequencies(tail, match.asked, match.stop_words)
            tail = tail[np.argsort(-match.bm25(frequencies, self._rows["content_terms"][tail], match.weights))[:count]]
        return self._committed(match, allowed, count), tail

    def _committed(self, match: Match, allowed: Mask, count: int) -> Ids:
        terms = (
            tantivy.Query.term_query(_SCHEMA, "terms", _spell(term), "freq")
            for term in match.asked[match.present].tolist()
        )
        words = query = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        # Enough for the share that is allowed, as a second search costs more than a longer list.
        share = np.count_nonzero(allowed) / max(self._rows.count, 1)
        limit = int(count * 9 / 8 / max(share, 0.25))
        if share < 1 / 16:
            query, limit = tantivy.Query.boolean_query([(tantivy.Occur.Must, words), self._filter(allowed)]), limit // 2
        while True:
            hits = self._searcher.search(query, limit, count=False).hits
            found = self._searcher.fast_field_values("id", [address for _, address in hits])
            ids = np.array([row for row in found if row not in self._tail] if self._tail else found, np.intp)
            ids = ids[ids < len(allowed)]
            ids = ids[allowed[ids]]
            if len(ids) >= count or len(hits) < limit:
                return ids[:count]
            # Too much was filtered out. Asking for more is cheaper than a filter, unless little is allowed.
            if query is words and len(ids) * 8 < limit:
                query = tantivy.Query.boolean_query([(tantivy.Occur.Must, words), self._filter(allowed)])
            else:
                limit *= 4

    def _filter(self, allowed: Mask) -> tuple[tantivy.Occur, tantivy.Query]:
        field, values = "id", np.flatnonzero(allowed)
        if len(values) > 2000:
            field, values = "source", np.flatnonzero(np.bincount(self._rows["source"][values]))
        members = tantivy.Query.term_set_query(_SCHEMA, field, values.tolist())
        return tantivy.Occur.Must, tantivy.Query.const_score_query(members, 0)
