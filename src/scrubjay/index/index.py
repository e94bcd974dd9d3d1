"""A space's index, kept in step with the store's change sequence. Callers hold the space's lock."""

import logging
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import ScrubjayError, Unavailable
from scrubjay.domain.moments import seconds
from scrubjay.domain.page import FORGOTTEN, Header, Link, stem_of
from scrubjay.domain.view import Labels
from scrubjay.index.card_reader import CardReader
from scrubjay.index.cards import Card
from scrubjay.index.catalog import Catalog
from scrubjay.index.describing import describe
from scrubjay.index.keywords import Keywords
from scrubjay.index.masked_pages import page_to_index
from scrubjay.index.passages import Passage
from scrubjay.index.reach import subject_of
from scrubjay.index.reports import reports_quoting, with_quoted_labels
from scrubjay.index.rows import CONTINUES, NO_IDS, ROW, Ids
from scrubjay.index.shared_vectors import SharedVectors
from scrubjay.index.sources import Source, Sources
from scrubjay.index.steps import StepReader, reconsidered
from scrubjay.index.vectors import FileVectors, Model, Vectors
from scrubjay.store.episodes import Cursor
from scrubjay.store.ledger import PURGES, Document
from scrubjay.store.store import Store

log = logging.getLogger(__name__)

# Raise it with any change to passages, terms or rows: old indexes are then rebuilt.
VERSION = 16
# A long episode is read in slices, between which others get the lock.
_STEPS_PER_SLICE = 1000
_NO_RECORDS = np.zeros(0, ROW)


class Index:
    def __init__(self, store: Store, rebuild: bool = False) -> None:
        self._store = store
        self.folder = store.folder / "index"
        self.vectors: Vectors | None = None
        # Masks that readers have worked out, which they check against the rows' version.
        self.selections: dict[Hashable, object] = {}
        # What readers have worked out from a file, by its path.
        self.derived: dict[str, object] = {}
        try:
            self._open(rebuild)
        except (sqlite3.DatabaseError, ValueError) as error:
            log.warning("Rebuilding %s: %s", self.folder, error)
            self._open(rebuild=True)
        documents = store.ledger.documents
        self._seen = store.ledger.sequence
        # What waits to be indexed, oldest first.
        self._backlog = {
            path: document
            for path, document in documents.items()
            if (source.sequence != document.sequence if (source := self.sources.by_path.get(path)) else document.stamp)
        }

    def _open(self, rebuild: bool) -> None:
        # Vectors check themselves, so they outlive a rebuild.
        for part in self.folder.glob("*") if rebuild else ():
            if part.name != "vectors":
                shutil.rmtree(part) if part.is_dir() else part.unlink()
        self.folder.mkdir(exist_ok=True)
        self.catalog = Catalog(self.folder / "catalog.db")
        try:
            ledger = self._store.ledger
            self.purges = ledger.settings.get(PURGES)
            if not self.catalog.belongs_to(self._origin()):
                raise ValueError("it was made by another version, from another store or before a purge")
            # SQLite joins the rows without the interpreter, which parses the sources meanwhile.
            with ThreadPoolExecutor(1) as beside:
                sources, rows = self.catalog.sources(), beside.submit(self.catalog.rows)
                self.sources, self.rows = Sources(sources), rows.result()
            if any(source.path not in ledger.documents or source.sequence > ledger.sequence for source in self.sources):
                raise ValueError("it is ahead of the store")
            self.keywords = Keywords(self.folder / "keywords", self.rows, self.catalog.uncommitted())
        except BaseException:
            self.catalog.close()
            raise

    def _origin(self) -> str:
        ledger = self._store.ledger
        return f"{VERSION} {ledger.settings['id']} {ledger.settings.get(PURGES)} {ledger.table_id}"

    def erase_deleted(self) -> None:
        """Tantivy cannot be told to merge deleted terms away, so it starts again. Open the index anew after this."""
        self.catalog.mark_all_uncommitted()
        shutil.rmtree(self.folder / "keywords")
        self.catalog.erase_deleted(self._origin())

    def step(self, source: Source, number: int) -> tuple[int, dict[str, Any]] | None:
        """A step's first row, and the step without what was forgotten."""
        members = self.rows.members(source.id)
        for row in members[self.rows["step"][members] == number][:1].tolist():
            if step := self._store.episodes.steps_at(source.path, [int(self.rows["offset"][row])])[0]:
                return row, step
        return None

    def use_model(self, model: Model) -> Vectors:
        if self.vectors is None and self._store.ledger.database.is_postgres:
            self.vectors = SharedVectors(self._store.ledger, model, self.rows)
        self.vectors = self.vectors or FileVectors(self.folder / "vectors", model, self.rows)
        return self.vectors

    @property
    def store(self) -> Store:
        return self._store

    @property
    def lags(self) -> bool:
        return bool(self._backlog) or self._seen != self._store.ledger.sequence

    @property
    def backlog(self) -> dict[str, Document]:
        if self._seen != self._store.ledger.sequence:
            for document in self._store.ledger.changed_since(self._seen):
                self._backlog.pop(document.path, None)
                self._backlog[document.path] = document
            self._seen = self._store.ledger.sequence
        return self._backlog

    def advance(self, path: str | None = None) -> bool:
        """Index one piece of `path`, or of the newest change. Returns whether there was one."""
        backlog = self.backlog
        if not (document := backlog.get(path or next(reversed(backlog), ""))):
            return False
        read = self._read_episode if is_episode_path(document.path) else self._read_page
        try:
            finished = read(document) if document.stamp else self._remove(document.path)
        except Unavailable:
            raise
        # One file that cannot be indexed must not stop every read and write of its space.
        except (ScrubjayError, OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else type(error).__name__
            cause = error.message if isinstance(error, ScrubjayError) else f"It cannot be read: {reason}."
            header = Header(stem_of(document.path), Labels(sealed=True), problem=cause)
            self._replace(self._source(document, header), [], [])
            finished = True
        if finished:
            del backlog[document.path]
        return True

    def _source(self, document: Document, header: Header) -> Source:
        date = document.modified if header.date is None else header.date
        return Source(self.sources.id_for(document.path), document.path, header, document.sequence, date)

    def _remove(self, path: str) -> bool:
        if source := self.sources.by_path.get(path):
            self._change(source, self.rows.members(source.id), gone=True)
            self.rows.arrange(source.id, NO_IDS)
        return True

    def _read_page(self, document: Document) -> bool:
        if (data := self._store.read(document.path)) is None:
            return self._remove(document.path)
        page = page_to_index(self._store, document.path, data)
        header = with_quoted_labels(page.header, data, self.sources) if page.header.generated else page.header
        known, source = self.sources.by_path.get(document.path), self._source(document, header)
        self._replace(source, page.passages, page.links)
        if header.labels != (known.header.labels if known else Labels(sensitivity="public")):
            self._follow_labels(source)
        return True

    def _follow_labels(self, page: Source) -> None:
        """Update what depends on a page's labels: the reports that quote it, and whether it may be embedded."""
        for report in reports_quoting(page, self.sources):
            if document := self._store.ledger.documents.get(report.path):
                self._backlog[report.path] = document
        if self.vectors:
            self.vectors.touch(self.rows.members(page.id).tolist())

    def _read_episode(self, document: Document) -> bool:
        if (episode := self._store.episodes.header(document.path)) is None:
            return self._remove(document.path)
        source = self.sources.by_path.get(document.path)
        if source is None or source.rewritten != document.rewritten:
            self._remove(document.path)
            problem = "Its first line is not an episode's header." if episode.labels.sealed else None
            header = Header(episode.name, episode.labels, agent=episode.agent, channel=episode.channel, problem=problem)
            source = replace(self._source(document, header), episode=episode.name, rewritten=document.rewritten)
        lines = self._store.episodes.slice(document.path, source.cursor, _STEPS_PER_SLICE)
        while revised := reconsidered(source, lines):
            if source.cursor.line:
                # The steps that are already indexed read differently now. Later rewinds are taken in at once.
                revised = reconsidered(revised, self._store.episodes.lines(document.path, source.cursor)) or revised
                self._remove(document.path)
                revised = replace(revised, id=self.sources.id_for(document.path), cursor=Cursor())
                lines = self._store.episodes.slice(document.path, revised.cursor, _STEPS_PER_SLICE)
            source = revised
        finished = len(lines) < _STEPS_PER_SLICE
        if torn := [end.line for _, end, step in lines if step is None]:
            source = replace(source, header=replace(source.header, problem=f"Line {torn[0]} is not a step."))
        cursor: Cursor = lines[-1].end if lines else source.cursor
        source = replace(source, cursor=cursor, sequence=document.sequence if finished else 0)
        members = self.rows.members(source.id)
        passages: list[Passage] = []
        observes = not source.is_work and any(step and step.get("observation") for _, _, step in lines[:2])
        last = members[-500:][self.rows["flags"][members[-500:]] & CONTINUES == 0][-2:] if observes else NO_IDS
        earlier = (
            [step or {} for step in self._store.episodes.steps_at(source.path, self.rows["offset"][last].tolist())]
            if len(last)
            else []
        )
        turn = int(self.rows["turn"][members[-1]]) if len(members) else 0
        cards = self.catalog.card_reader(source.id)
        reader = StepReader(source, earlier, len(members), turn, cards, document.modified)
        for start, end, step in lines:
            if step:
                passages += reader.passages(step, end.line, start)
        if passages:
            is_gone = all(passage.forgotten for passage in passages) and (not len(members) or source.header.status)
            source = replace(source, header=replace(source.header, status=FORGOTTEN if is_gone else ""))
        if passages and passages[-1].at:
            source = replace(source, date=seconds(passages[-1].at))
        card = cards.card()
        source = replace(
            source, ended=card.ended, worked_until=card.worked_until or card.ended, is_substantial=card.is_substantial
        )
        added = self._change(source, new=list(enumerate(passages, len(members))), card=(card, cards))
        self.rows.arrange(source.id, np.concatenate([members, added]), unchanged=len(members))
        return finished

    def _replace(self, source: Source, passages: list[Passage], links: list[Link]) -> None:
        """Give a page these passages, keeping the rows of all that it already had."""
        rows, known = self.rows, self.sources.by_path.get(source.path)
        old = rows.members(source.id)
        # The title is part of every passage's terms, and the subject decides its claims' flags.
        is_same = known and (known.header.title, subject_of(known)) == (source.header.title, subject_of(source))
        reusable = old if is_same else NO_IDS
        ids = _pair(reusable, rows["key"][reusable], np.array([passage.key for passage in passages], np.uint64))
        kept = np.flatnonzero(ids >= 0)
        first_lines = np.array([passage.first_line for passage in passages], np.int32)
        last_lines = np.array([passage.last_line for passage in passages], np.int32)
        places: dict[str, NDArray[np.integer]] = {
            "order": np.arange(len(passages)),
            "first_line": first_lines,
            "last_line": last_lines,
        }
        shifted = kept[np.any([rows[name][ids[kept]] != place[kept] for name, place in places.items()], axis=0)]
        moved = rows.records(ids[shifted])
        for name, place in places.items():
            moved[name] = place[shifted]
        source = replace(source, links=xxhash.xxh3_64_intdigest(repr(links).encode()) if links else 0)
        new = [(order, passages[order]) for order in np.flatnonzero(ids < 0).tolist()]
        removed = old[~np.isin(old, ids)] if len(kept) < len(old) else NO_IDS
        relinked = links if source.links != (known.links if known else 0) else None
        ids[ids < 0] = self._change(source, removed, moved, new, relinked)
        rows.arrange(source.id, ids)

    def _change(
        self,
        source: Source,
        removed: Ids = NO_IDS,
        moved: NDArray[np.void] = _NO_RECORDS,
        new: Sequence[tuple[int, Passage]] = (),
        links: list[Link] | None = None,
        gone: bool = False,
        card: tuple[Card, CardReader] | None = None,
    ) -> Ids:
        """The catalog goes first, so that memory is unchanged if the disk refuses."""
        ids = self.rows.unused_ids(len(new))
        added, contents = describe(source, ids, new)
        with self.catalog.database:
            self.catalog.change_passages(removed.tolist(), moved, added, contents)
            self.catalog.remove_source(source.id) if gone else self.catalog.put_source(source)
            if links is not None:
                self.catalog.put_links(source.id, links)
            if card:
                self.catalog.put_card(source.id, *card)
        self.sources.remove(source) if gone else self.sources.put(source)
        self.rows.add(added, np.frombuffer(b"".join(terms for terms, _ in contents), np.uint32))
        if len(moved):
            self.rows.update(moved)
        if len(removed):
            self.rows.remove(removed)
        self.keywords.touch(ids + removed.tolist())
        if self.vectors:
            self.vectors.touch(ids)
        return np.array(ids, np.intp)

    def close(self) -> None:
        self.catalog.close()
        if self.vectors:
            self.vectors.close()


def _pair(old: Ids, old_keys: NDArray[np.uint64], keys: NDArray[np.uint64]) -> Ids:
    """For each key, the old row that has it, or -1."""
    ids = np.full(len(keys), -1, np.intp)
    shared = min(len(old), len(keys))
    differing = np.flatnonzero(old_keys[:shared] != keys[:shared])
    same = differing[0] if len(differing) else shared
    ids[:same] = old[:same]
    spare = defaultdict(list)
    for key, row in zip(old_keys[same:][::-1].tolist(), old[same:][::-1].tolist(), strict=True):
        spare[key].append(row)
    ids[same:] = [spare[key].pop() if spare.get(key) else -1 for key in keys[same:].tolist()]
    return ids
