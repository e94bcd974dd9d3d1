"""The open spaces of a home. They open when asked for, are kept up in the background, and close when idle."""

import logging
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from scrubjay.domain.errors import NotFound, ScrubjayError, Unavailable
from scrubjay.index.embedding import Embedding
from scrubjay.index.space import Space
from scrubjay.store.database import DATABASE_UNAVAILABLE
from scrubjay.store.folder import FolderStore
from scrubjay.store.ledger import space_busy
from scrubjay.store.stores import Stores
from scrubjay.system import most_open_files, release_memory

log = logging.getLogger(__name__)

DEFAULT_SPACE = "default"
# Each holds a thread, a watch and about ten files, and many systems allow 256 files and 128 watches.
_MOST_OPEN = 16
# A space in a database holds only its index.
_MOST_SHARED, _FILES_PER_SPACE = 2048, 8
# Of one space at once, so that one that is held up leaves threads for the others.
MOST_CALLERS = 128
_SWEEP_SECONDS = 5
_TICK_SECONDS = 0.25
_INDEX_TURN_SECONDS = 0.2
_AFTER_FAILURE_SECONDS = 2


@dataclass
class _Slot:
    space: Space | None = None
    users: int = 0
    last_used: float = field(default_factory=time.monotonic)
    # Held while the space opens or closes, which must not hold up the other spaces.
    lock: threading.Lock = field(default_factory=threading.Lock)


class Spaces:
    def __init__(self, stores: Stores, embedding: Embedding, idle_seconds: float) -> None:
        self._stores, self._embedding, self._idle_seconds = stores, embedding, idle_seconds
        self._most_open = min(_MOST_SHARED, most_open_files() // _FILES_PER_SPACE) if stores.database else _MOST_OPEN
        self._purges: set[tuple[str, str]] = set()
        self._swept = 0.0
        self._slots: dict[str, _Slot] = {}
        self._guard = threading.Lock()
        # Spaces that were closed to make room before their background work was done.
        self._unfinished: set[str] = set()
        self._closed = threading.Event()
        self._wakers = [threading.Event(), threading.Event()]
        self._threads = [
            threading.Thread(target=self._run, args=(work, waker), name=f"scrubjay{work.__name__}", daemon=True)
            for work, waker in zip((self._keep_up, self._embed), self._wakers, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def open_count(self) -> int:
        return len(self._open())

    def exists(self, name: str) -> bool:
        return name == DEFAULT_SPACE or self._stores.exists(name)

    @contextmanager
    def use(self, name: str, create: bool = False) -> Iterator[Space]:
        if not (name in self._slots or create or self.exists(name)):
            raise NotFound("space_not_found", f"There is no space {name!r}. The owner's first write creates one.")
        with self._hold(name) as slot:
            if slot.users > MOST_CALLERS:
                raise space_busy()
            with slot.lock:
                if self._closed.is_set():
                    raise Unavailable("closed", "This memory is closed.")
                if slot.space and slot.space.store.ledger.is_obsolete:
                    obsolete, slot.space = slot.space, None
                    obsolete.close()
                if opened := slot.space is None:
                    slot.space = Space(name, self._stores.open(name), self._embedding, self._wake_embedder)
                space = slot.space
            if opened:
                self._wakers[0].set()
                if len(self._slots) > self._most_open:
                    self._close_unused()
            try:
                assert space
                space.store.ledger.sync()
                yield space
            finally:
                slot.last_used = time.monotonic()

    @contextmanager
    def scratch(self, name: str, parent: Path) -> Iterator[Space]:
        with (
            tempfile.TemporaryDirectory(dir=parent) as folder,
            closing(Space(name, FolderStore(Path(folder)), self._embedding, lambda: None)) as space,
        ):
            yield space

    @contextmanager
    def _hold(self, name: str) -> Iterator[_Slot]:
        with self._guard:
            slot = self._slots.get(name) or self._slots.setdefault(name, _Slot())
            slot.users += 1
        try:
            yield slot
        finally:
            with self._guard:
                slot.users -= 1
                if not slot.users and slot.space is None:
                    del self._slots[name]

    def _open(self) -> list[tuple[str, _Slot]]:
        """The most recently used first."""
        with self._guard:
            return sorted((item for item in self._slots.items() if item[1].space), key=lambda item: -item[1].last_used)

    def _wake_embedder(self) -> None:
        self._wakers[1].set()

    def _run(self, work: Callable[[], bool], waker: threading.Event) -> None:
        while not self._closed.is_set():
            waker.clear()
            try:
                if not work():
                    waker.wait(0.01 if self._embedding.state == "loading" else _TICK_SECONDS)
            except Exception:
                log.exception("Background work failed, and will be tried again")
                self._closed.wait(_AFTER_FAILURE_SECONDS)

    def _attend(self, name: str, work: Callable[[Space], bool | None]) -> bool:
        with self._hold(name) as slot:
            with slot.lock:
                space = slot.space
            try:
                return bool(space and not self._closed.is_set() and work(space))
            except (OSError, ValueError, sqlite3.Error, ScrubjayError) as error:
                if space and getattr(error, "code", None) != DATABASE_UNAVAILABLE:
                    space.report(error)
                return False

    def _keep_up(self) -> bool:
        def step(space: Space) -> bool:
            space.follow_purges()
            lagging = not space.catch_up(_INDEX_TURN_SECONDS) and not space.failure
            return space.commit_keywords() or lagging

        worked = [self._attend(name, step) for name in self._with_work(Space.has_upkeep)]
        for name in self._with_work(lambda space: space.store.injections.is_due):
            self._attend(name, lambda space: space.store.injections.flush())
        for name in self._with_work(lambda space: space.store.backup_is_due):
            self._attend(name, lambda space: space.store.back_up())
        self._close_unused()
        self._sweep()
        return any(worked)

    def _with_work(self, has_work: Callable[[Space], bool]) -> list[str]:
        return [name for name, slot in self._open() if (space := slot.space) and has_work(space)]

    def _sweep(self) -> None:
        """Opening a space erases, from its index here, what was purged through another daemon."""
        if time.monotonic() - self._swept > _SWEEP_SECONDS:
            self._swept = time.monotonic()
            with suppress(Unavailable):
                for purge in self._stores.purged() - self._purges:
                    with self.use(purge[0]):
                        self._purges.add(purge)

    def _embed(self) -> bool:
        if any(self._attend(name, Space.embed_some) for name in self._with_work(Space.has_embedding)):
            return True
        if self._unfinished and self._embedding.state == "ready":
            with self.use(self._unfinished.pop()) as space:
                space.catch_up()
            return True
        return False

    def _close_unused(self) -> None:
        for rank, (name, slot) in enumerate(self._open()):
            crowded = rank >= self._most_open
            if not crowded and time.monotonic() - slot.last_used < self._idle_seconds:
                continue
            with self._hold(name), slot.lock:
                if slot.users > 1 or not (space := slot.space):
                    continue
                if space.is_busy:
                    if not crowded:
                        continue
                    self._unfinished.add(name)
                slot.space = None
                space.close()
            was_large = space.is_large
            del space
            if was_large or not crowded:
                release_memory()

    def close(self) -> None:
        self._closed.set()
        for waker, thread in zip(self._wakers, self._threads, strict=True):
            waker.set()
            thread.join()
        for _, slot in self._open():
            with slot.lock:
                if slot.space:
                    slot.space.close()
                    slot.space = None
