"""A space's files. Whoever changes one, it ends up in the change sequence."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scrubjay.disk import make_folders, replace_private
from scrubjay.domain import limits
from scrubjay.domain.change import Change
from scrubjay.domain.episode import EPISODES, Episode, episode_path, is_episode_path
from scrubjay.domain.errors import Unavailable
from scrubjay.domain.page import is_page_path
from scrubjay.domain.text import content_hash
from scrubjay.store.conversations import Conversations
from scrubjay.store.episodes import BeforeAppend, Episodes
from scrubjay.store.files import Folder
from scrubjay.store.jobs import Jobs
from scrubjay.store.journal import Journal
from scrubjay.store.ledger import Ledger
from scrubjay.store.records import Records

LEDGER_FILE = "state.db"
CUES_FILE = "MEMORY.md"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # One lock for the space: its store and its index change together.
        self.lock = threading.RLock()
        make_folders(folder / EPISODES)
        self.ledger = Ledger(folder / LEDGER_FILE)
        self.own_pages = folder.resolve() / "pages"
        self.pages = Folder(Path(self.ledger.settings.get("pages", self.own_pages)), is_page_path)
        if self.pages.root == self.own_pages:
            make_folders(self.own_pages)
        self._episode_files = Folder(folder / EPISODES, lambda path: is_episode_path(f"{EPISODES}/{path}"))
        self.episodes = Episodes(self._episode_files)
        self.journal = Journal(self.ledger, self.pages, self.stamp)
        self.standing = self.journal.standing
        self.conversations = Conversations(self.ledger)
        self.jobs = Jobs(self.ledger, folder)
        self.records = Records(self.ledger)
        self.skipped: dict[str, str] = {}
        if not self.pages_missing:
            self.journal.recover()
        self.rescan()

    @property
    def pages_missing(self) -> str | None:
        """A vault on a drive that is not mounted must not look like a vault that was emptied."""
        if self.pages.root.is_dir():
            return None
        return f"The pages folder {self.pages.root} is missing. Restore it, or run `scrubjay init --pages DIR`."

    def read(self, path: str) -> bytes | None:
        return self.episodes.read(path) if is_episode_path(path) else self.pages.read(path, limits.PAGE_BYTES)

    def stamp(self, path: str) -> str | None:
        return self.episodes.stamp(path) if is_episode_path(path) else self.pages.stamp(path)

    def commit(self, change: Change) -> None:
        if problem := self.pages_missing:
            raise Unavailable("pages_missing", problem)
        self.journal.apply(change)
        if change.tombstones:
            self.save_cues(None)

    def append(
        self, episode: Episode, steps: Sequence[Mapping[str, Any]], before: BeforeAppend | None
    ) -> tuple[int, int]:
        path = episode_path(episode.name)
        self.refresh([path])
        added, total = self.episodes.append(episode, steps, before)
        if added:
            self.ledger.record({path: self.stamp(path)}, appended=True)
        return added, total

    def refresh(self, paths: Iterable[str]) -> None:
        """Notice what others did to these files."""
        with self.lock:
            changed = {}
            for path in paths:
                known, stamp = self.ledger.documents.get(path), self.stamp(path)
                if stamp != (known and known.stamp):
                    changed[path] = stamp
            if changed and self.pages_missing:
                changed = {path: stamp for path, stamp in changed.items() if is_episode_path(path)}
            if changed:
                self.ledger.record(changed)

    def rescan(self) -> None:
        """Notice what others did to any file."""
        found, self.skipped = self.pages.scan()
        found |= {f"{EPISODES}/{path}": stamp for path, stamp in self._episode_files.scan()[0].items()}
        with self.lock:
            known = {path: document.stamp for path, document in self.ledger.documents.items() if document.stamp}
            self.refresh(sorted({path for path, _ in found.items() ^ known.items()}))

    def use_pages(self, root: Path) -> None:
        with self.lock:
            self.ledger.set("pages", str(root))
            self.pages.root = root
            self.rescan()

    def save_cues(self, text: str | None) -> bool:
        """Write MEMORY.md, or with None remove it, unless it is not byte for byte what we last wrote."""
        file = self.folder / CUES_FILE
        if file.exists() and content_hash(file.read_bytes()) != self.ledger.settings.get("cues"):
            return False
        if text is None:
            file.unlink(missing_ok=True)
        else:
            replace_private(file, data := f"{text}\n".encode())
            self.ledger.set("cues", content_hash(data))
        return True
