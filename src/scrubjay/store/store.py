"""What every store has: a space's pages, episodes and ledger. Each change of one is in the change sequence."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from scrubjay.disk import replace_private
from scrubjay.domain.change import Change
from scrubjay.domain.episode import Episode, episode_path
from scrubjay.domain.errors import Unavailable
from scrubjay.domain.text import content_hash
from scrubjay.store.conversations import Conversations
from scrubjay.store.episodes import BeforeAppend, Episodes
from scrubjay.store.ignoring import IgnoringFolder
from scrubjay.store.injections import Injections
from scrubjay.store.jobs import Jobs
from scrubjay.store.journal import Journal
from scrubjay.store.ledger import Ledger
from scrubjay.store.records import Records

CUES_FILE = "MEMORY.md"


class Staged(NamedTuple):
    """An import that has been checked and waits in a folder: its files by their numbers, and rows for the ledger."""

    folder: Path

    def file(self, number: int) -> Path:
        return self.folder / str(number)

    def _lines(self, name: str) -> Iterator[Any]:
        with (self.folder / name).open("rb") as stream:
            yield from map(json.loads, stream)

    def files(self) -> Iterator[tuple[Path, str, int]]:
        """Each with the path that it is for, and the nanosecond at which it was last modified."""
        return ((self.file(number), path, modified) for number, path, modified in self._lines("files"))

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines("rows")


class Store(ABC):
    episodes: Episodes
    journal: Journal
    # Where the pages are, if they are files.
    pages_folder: Path | None = None
    # What the ignore files among them leave out.
    ignoring: IgnoringFolder | None = None

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger, self.lock = folder, ledger, ledger.lock
        # Postgres has none.
        self.backup = ledger.database.backup
        self.standing = self.episodes.standing = self.journal.standing
        self.conversations = Conversations(ledger)
        self.jobs = Jobs(ledger, None if ledger.database.is_shared else folder)
        self.records = Records(ledger)
        self.injections = Injections(ledger)
        # Files that had to be passed over, with the reason.
        self.skipped: dict[str, str] = {}

    @property
    def pages_missing(self) -> str | None:
        return None

    def require_pages(self) -> None:
        if problem := self.pages_missing:
            raise Unavailable("pages_missing", problem)

    def editing_pages(self) -> AbstractContextManager[None]:
        """No other thread, daemon or home writes a page meanwhile."""
        return self.ledger.exclusively()

    def is_left_out(self, path: str) -> bool:
        """Whether there is a file that is no page, because an ignore file names it."""
        return bool(self.ignoring and self.ignoring.is_left_out(path))

    @abstractmethod
    def read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def stamp(self, path: str) -> str | None:
        """A value that changes whenever the file does, or None if there is no such file."""

    @abstractmethod
    def check_path(self, path: str) -> None:
        """Refuse what is not a page's path here."""

    @abstractmethod
    def is_in_the_way(self, path: str) -> bool:
        """Whether this is a folder, or leads through a file."""

    @abstractmethod
    def refresh(self, paths: Iterable[str]) -> None:
        """Notice what others did to these files."""

    def refresh_to_read(self, paths: Iterable[str]) -> None:
        """Refresh, and go on if a full or locked ledger cannot record it."""
        try:
            self.refresh(paths)
        except Unavailable as error:
            if error.code != "storage_error":
                raise

    @abstractmethod
    def rescan(self) -> None:
        """Notice what others did to any file."""

    @abstractmethod
    def restore(self, staged: Staged) -> None:
        """Take in all of an import, or none of it. The caller has the ledger to itself."""

    @property
    def backup_is_due(self) -> bool:
        return bool(self.backup and self.backup.is_due)

    def back_up(self) -> None:
        if self.backup:
            self.backup.save_if_behind()

    def staging_folder(self) -> Path:
        return self.folder / ".incoming"

    def is_restoring(self) -> bool:
        """Whether an import is decided and not yet in place. Opening the space again finishes it."""
        return False

    def close(self) -> None:  # noqa: B027
        """A shared database outlives its spaces."""

    def commit(self, change: Change) -> None:
        self.journal.apply(change)
        if change.tombstones:
            self.save_cues(None)
            self.injections.erase_changed({*change.episodes, *(edit.path for edit in change.edits)})

    def append(
        self, episode: Episode, steps: Sequence[Mapping[str, Any]], before: BeforeAppend | None
    ) -> tuple[int, int]:
        self.refresh([episode_path(episode.name)])
        return self.episodes.append(episode, steps, before)

    def save_cues(self, text: str | None) -> bool:
        """Write MEMORY.md, or with None remove it, unless it is not byte for byte what we last wrote."""
        file, ours = self.folder / CUES_FILE, self.folder / f".{CUES_FILE}.hash"
        if file.exists() and not (ours.exists() and content_hash(file.read_bytes()).encode() == ours.read_bytes()):
            return False
        if text is None:
            file.unlink(missing_ok=True)
            ours.unlink(missing_ok=True)
        else:
            replace_private(file, data := f"{text}\n".encode())
            replace_private(ours, content_hash(data).encode())
        return True
