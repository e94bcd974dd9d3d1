"""An open space: its store, its index, and the upkeep that holds the two together."""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np

from scrubjay.domain.episode import episode_path
from scrubjay.domain.errors import Unavailable
from scrubjay.domain.moments import stored_now
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.index.embedding import Embedding
from scrubjay.index.index import Index
from scrubjay.index.passages import text_to_embed
from scrubjay.index.readers import Readers
from scrubjay.index.rows import Mask
from scrubjay.index.shared_vectors import erase_shared_orphans
from scrubjay.index.vectors import FileVectors, Vectors, erase_orphans
from scrubjay.store.conversations import Conversation
from scrubjay.store.folder import FolderStore
from scrubjay.store.ledger import PURGES
from scrubjay.store.store import Store
from scrubjay.store.watch import Watcher
from scrubjay.system import release_memory

log = logging.getLogger(__name__)

# The setting that is on while a purge has traces left to erase.
PURGING = "purging"
# Python's locks are not fair: a thread that takes one again at once would shut out the others.
_TURN_SECONDS = 0.02
# Opening a space with fewer passages frees too little memory to be worth handing back.
_LARGE = 2000
_READ_AT_ONCE = 64


class Space:
    def __init__(self, name: str, store: Store, embedding: Embedding, on_indexed: Callable[[], None]) -> None:
        self.name = name
        self.embedding = embedding
        self.store = store
        self.lock = store.lock
        self.writing = store.ledger.exclusively
        try:
            # The folder is listed while the index is read, as both mostly wait for the system.
            with ThreadPoolExecutor(1) as beside:
                with self.lock:
                    scan, self.index = beside.submit(store.rescan), Index(store)
                try:
                    scan.result()
                except BaseException:
                    self.index.close()
                    raise
        except BaseException:
            self.store.close()
            raise
        self.failure: str | None = None
        self.readers = Readers()
        self._on_indexed = on_indexed
        # Held while the index's files are written outside the space's lock.
        self._committing = threading.RLock()
        store.ledger.on_changed = self._read_again
        if self.store.ledger.settings.get(PURGING):
            # On a full disk reads go on, and the upkeep tries again.
            with suppress(Unavailable, OSError, sqlite3.Error):
                self.erase_traces()
        self.watcher = Watcher(store) if isinstance(store, FolderStore) else None
        if self.is_large:
            release_memory()

    def _read_again(self) -> None:
        """A page that another daemon changed is hidden until it is read, and a search in between would miss it."""
        known = self.index.sources.by_path
        stale = [
            path for path, doc in self.index.backlog.items() if path in known and known[path].rewritten != doc.rewritten
        ]
        for path in stale[-_READ_AT_ONCE:]:
            self.index.advance(path)
            self._on_indexed()

    @property
    def vectors(self) -> Vectors | None:
        return self.embedding.model and self.index.use_model(self.embedding.model)

    @property
    def is_large(self) -> bool:
        return self.index.rows.size > _LARGE

    def has_upkeep(self) -> bool:
        """This and the next take no lock, as they are asked of every open space several times a second."""
        return self._has_purges() or self.index.lags or self.index.keywords.commit_is_due

    def has_embedding(self) -> bool:
        return self.embedding.state == "ready" and ((vectors := self.index.vectors) is None or vectors.has_work)

    def embeddable(self) -> Mask:
        """Which passages the embedding model may be given. The caller holds the lock."""
        index, view = self.index, self.embedding.view
        if view is None or not index.sources.size:
            return np.ones(index.rows.size, np.bool_)
        allowed = index.sources.select("embeddable", lambda source: view.allows(source.header.labels))
        return allowed.take(index.rows["source"], mode="clip")

    def pending_embeddings(self) -> Mask:
        with self.lock:
            if vectors := self.vectors:
                return vectors.pending() & self.embeddable()
            pending: Mask = (self.index.rows["text_hash"] != 0) & (self.embedding.state != "off")
            return pending & self.embeddable()

    @property
    def is_busy(self) -> bool:
        """Whether there is background work that can be done."""
        with self.lock:
            if self.index.backlog:
                return not self.failure
            return self.embedding.state != "unavailable" and bool(self.pending_embeddings().any())

    def conversation(self, view: View, episode: str, compacted: bool) -> Conversation:
        """What this caller's conversation has in its context. The caller holds the lock."""
        source = self.index.sources.by_path.get(episode_path(episode)) if compacted else None
        steps = self.index.rows["step"][self.index.rows.members(source.id if source else -1)]
        name = content_hash(f"{view.name} {episode}".encode())
        return self.store.conversations.get(name, int(steps.max(initial=-1)) if compacted else None)

    def catch_up(self, seconds: float = math.inf, path: str | None = None) -> bool:
        """Index what changed, or only `path`, for at most so long. Returns whether that is done."""
        deadline = time.monotonic() + seconds
        while True:
            with self.lock:
                turn_ends = time.monotonic() + _TURN_SECONDS
                try:
                    while time.monotonic() < turn_ends:
                        if not self.index.advance(path):
                            return True
                        self.failure = None
                        self._on_indexed()
                except sqlite3.Error as error:
                    self.report(error)
                    return False
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)

    def report(self, error: Exception) -> None:
        failure = f"The index cannot be updated ({error}). Free some disk space, or run `scrubjay reindex`."
        if failure != self.failure:
            log.error("%s: %s", self.name, failure)
        self.failure = failure

    def commit_keywords(self) -> bool:
        with self._committing:
            with self.lock:
                if not self.index.keywords.commit_is_due:
                    return False
                write, end = self.index.keywords.begin_commit()
            write()
            with self.lock:
                self.index.catalog.mark_committed(end())
                self.failure = None
        release_memory()
        return True

    def embed_some(self) -> bool:
        """Embed one round of passages. Returns whether there were any."""
        with self.lock:
            # While the index lags, a vector that a moved passage could still reuse might be overwritten.
            if self.embedding.state != "ready" or self.index.backlog or not (vectors := self.vectors):
                return False
            if not vectors.has_work:
                return False
        with vectors.turn() as is_ours:
            return self._embed_round(vectors, self.embedding.round_size * is_ours)

    def _embed_round(self, vectors: Vectors, size: int) -> bool:
        with self.lock:
            if vectors is not self.index.vectors or self.index.backlog or not len(ids := vectors.next_batch(size)):
                return False
            if not len(ids := ids[self.embeddable()[ids]]):
                return True
            hashes = self.index.rows["text_hash"][ids]
            texts = [text_to_embed(item.context, item.text) for item in self.index.catalog.stored(ids.tolist())]
        results = self.embedding.stored(texts)
        done = np.array([vector is not None for vector in results])
        with self.lock:
            if vectors is not self.index.vectors:
                return True
            try:
                if done.any():
                    vectors.put(ids[done], hashes[done], np.array([item for item in results if item is not None]))
            except (OSError, Unavailable):
                vectors.retry_later(ids.tolist())
                raise
            if self.embedding.state != "ready":
                vectors.touch(ids[~done].tolist())
            elif not done.all():
                vectors.retry_later(ids[~done].tolist())
        return True

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Nothing else touches the space's files meanwhile."""
        with self._committing, self.writing():
            yield

    def rebuild(self) -> None:
        """Start the index again from the files. Vectors of the current model are kept; other models' are not."""
        self.store.require_pages()
        self.store.rescan()
        with self.readers.kept_out(), self.exclusively():
            current = self.vectors.file if isinstance(self.vectors, FileVectors) else None
            self.index.close()
            for file in self.index.folder.glob("vectors/*") if current else ():
                if file != current:
                    file.unlink()
            self.index, self.failure = Index(self.store, rebuild=True), None
            self.store.ledger.set("last_reindex_at", stored_now())

    def erase_traces(self, purged_here: bool = True) -> None:
        """End a purge."""
        with self.exclusively():
            is_current = self.catch_up()
            ledger, wanted = self.store.ledger, self.index.rows["text_hash"]
            if purged_here:
                self.store.injections.erase_changed()
                erase_shared_orphans(ledger, wanted)
                ledger.erase_deleted()
                if self.store.backup:
                    self.store.backup.erase_earlier()
            try:
                for file in self.index.folder.glob("vectors/*.i8"):
                    erase_orphans(file, wanted)
                self.store.save_cues(None)
                if is_current:
                    self.index.erase_deleted()
            finally:
                # One that has not been cleaned is from before this purge, and so is made anew.
                self.index.close()
                self.index = Index(self.store)
            if purged_here:
                ledger.set(PURGING, "")

    def follow_purges(self) -> None:
        """End one that was cut short, or that another daemon made: gone from results, but not from our files."""
        if self._has_purges():
            with self.readers.kept_out(), self.exclusively():
                if self._has_purges():
                    self.erase_traces(purged_here=bool(self.store.ledger.settings.get(PURGING)))

    def _has_purges(self) -> bool:
        settings = self.store.ledger.settings
        return self.index.purges != settings.get(PURGES) or bool(settings.get(PURGING))

    def close(self) -> None:
        if self.watcher:
            self.watcher.close()
        self.store.injections.flush()
        with self._committing, self.lock:
            # That cycle would keep the index's memory and files until the collector ran.
            self.store.ledger.on_changed = lambda: None
            self.index.close()
            self.store.close()
