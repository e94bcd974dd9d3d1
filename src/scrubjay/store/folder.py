"""The default store: a folder of Markdown, a folder of JSON Lines, and SQLite for the ledger."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from scrubjay.disk import make_folders, replace_private, sync_folder, write_synced
from scrubjay.domain import limits
from scrubjay.domain.change import Change
from scrubjay.domain.episode import EPISODES, is_episode_path
from scrubjay.domain.errors import Invalid, Unavailable
from scrubjay.store.database import Database
from scrubjay.store.episodes import Episodes
from scrubjay.store.files import Folder
from scrubjay.store.folder_journal import FolderJournal
from scrubjay.store.folder_lock import FolderLock
from scrubjay.store.ignoring import IgnoringFolder
from scrubjay.store.ledger import Ledger
from scrubjay.store.pages_place import PagesPlace
from scrubjay.store.store import Staged, Store

LEDGER_FILE = "state.db"
# Once this is among an import's files, start-up finishes the import instead of dropping it.
_DECIDED = "decided"


def had_a_ledger(folder: Path) -> bool:
    """Return whether this space has been in use. Without its ledger, the steps that it had forgotten would return."""
    return (folder / "index").exists() or any((folder / EPISODES).glob("*.jsonl"))


class _EpisodeFiles(Episodes):
    def __init__(self, ledger: Ledger, root: Path) -> None:
        super().__init__(ledger)
        self.folder = Folder(root, lambda name: is_episode_path(f"{EPISODES}/{name}"))

    def file(self, path: str) -> Path:
        return self.folder.locate(path.partition("/")[2])

    def stamp(self, path: str) -> str | None:
        return self.folder.stamp(path.partition("/")[2])

    def raw_lines(self, path: str, offset: int = 0) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self.file(path).open("rb") as stream:
            stream.seek(offset)
            yield from stream

    def _lines_at(self, path: str, offsets: Sequence[int]) -> list[bytes]:
        with suppress(FileNotFoundError), self.file(path).open("rb") as stream:
            return [stream.readline() for offset in offsets if stream.seek(offset) >= 0]
        return [b""] * len(offsets)

    def _add(self, path: str, lines: list[bytes]) -> None:
        with self.file(path).open("r+b", buffering=0) as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(size - 1, 0))
            # A crash may have torn the last line. Ending it keeps the damage to that line.
            remaining = memoryview(b"".join(lines if stream.read(1) == b"\n" else [b"\n", *lines]))
            try:
                while remaining:
                    remaining = remaining[stream.write(remaining) :]
                os.fsync(stream.fileno())
            except OSError:
                stream.truncate(size)
                raise
        self._ledger.record({path: self.stamp(path)}, appended=True)

    def _replace(self, path: str, lines: list[bytes] | None) -> None:
        if lines is None:
            self.file(path).unlink()
            sync_folder(self.folder.root)
        else:
            replace_private(self.file(path), b"".join(lines))
        self._ledger.record({path: self.stamp(path)})


class FolderStore(Store):
    episodes: _EpisodeFiles
    journal: FolderJournal

    def __init__(self, folder: Path) -> None:
        make_folders(folder)
        database = Database(folder / LEDGER_FILE)
        try:
            assert database.backup
            database.backup.check_at_start(had_a_ledger(folder))
            ledger = Ledger(database, "")
            make_folders(folder / EPISODES)
            self.own_pages = folder.resolve() / "pages"
            self.pages = IgnoringFolder(Path(ledger.settings.get("pages") or self.own_pages), ledger)
            self.pages_folder, self.ignoring = self.pages.root, self.pages
            self._place, self._folder_lock = PagesPlace(ledger, self.pages), FolderLock()
            # Pages that were asked for while their folder was away.
            self._unread: set[str] = set()
            if self.pages.root == self.own_pages and not self._place.known_pages():
                make_folders(self.own_pages)
            self.episodes = _EpisodeFiles(ledger, folder / EPISODES)
            self.journal = FolderJournal(ledger, self.pages, self.stamp, self._folder_lock)
            super().__init__(folder, ledger)
            self._is_recovered = False
            # Reads go on while the disk is full or the pages are away. The first write then does this.
            with suppress(Unavailable, OSError), self.editing_pages():
                self._drop(Staged(self.staging_folder()))
        except BaseException:
            database.close()
            raise

    @property
    def pages_missing(self) -> str | None:
        """A vault on a drive that is not mounted must not look like a vault that was emptied."""
        return self._place.problem(is_adopted=self.pages.root != self.own_pages)

    @contextmanager
    def editing_pages(self) -> Iterator[None]:
        with self.ledger.exclusively(), self._folder_lock.on(self.pages.root):
            self.require_pages()
            if not self._is_recovered:
                self.journal.recover()
                if self.is_restoring():
                    self._restore(Staged(self.staging_folder()))
                self._is_recovered = True
            yield

    def read(self, path: str) -> bytes | None:
        if is_episode_path(path):
            return self.episodes.folder.read(path.partition("/")[2])
        if self.pages_missing:
            self._unread.add(path)
            return None
        return self.pages.read(path, limits.PAGE_BYTES)

    def stamp(self, path: str) -> str | None:
        return self.episodes.stamp(path) if is_episode_path(path) else self.pages.stamp(path)

    def check_path(self, path: str) -> None:
        self.pages.locate(path)

    def is_in_the_way(self, path: str) -> bool:
        file = self.pages.locate(path)
        return file.is_dir() or any(map(Path.is_file, file.parents))

    def commit(self, change: Change) -> None:
        with self.editing_pages():
            self._place.accept()
            super().commit(change)

    def refresh(self, paths: Iterable[str]) -> None:
        with self.lock:
            changed: dict[str, str | None] = {}
            if not (was_missing := self.pages_missing):
                self._place.accept_if_possible()
                # The index took these for gone.
                unread, self._unread = self._unread, set()
                changed = {path: self.stamp(path) for path in unread & self.ledger.documents.keys()}
            for path in paths:
                known, stamp = self.ledger.documents.get(path), self.stamp(path)
                if stamp != (known and known.stamp):
                    changed[path] = stamp
            if changed and (was_missing or self.pages_missing):
                changed = {path: stamp for path, stamp in changed.items() if is_episode_path(path)}
            try:
                if changed:
                    self.ledger.record(changed)
            except Unavailable:
                # The index must still stop showing what these files said, as their labels may be new.
                hidden = {path: stamp for path, stamp in changed.items() if not (stamp and is_episode_path(path))}
                self.ledger.record_in_memory(hidden)
                raise

    def rescan(self) -> None:
        found, self.skipped = self.pages.scan()
        found |= {f"{EPISODES}/{path}": stamp for path, stamp in self.episodes.folder.scan()[0].items()}
        with self.lock:
            known = {path: document.stamp for path, document in self.ledger.documents.items() if document.stamp}
            self.refresh_to_read(sorted({path for path, _ in found.items() ^ known.items()}))

    def use_pages(self, root: Path) -> None:
        with self.ledger.exclusively():
            # The home's own folder is not named, so that the home can be moved.
            self.ledger.set("pages", "" if root == self.own_pages else str(root))
            self.pages.root = self.pages_folder = root
            self._place.accept()
            self.rescan()

    def restore(self, staged: Staged) -> None:
        with self.editing_pages():
            self._restore(staged)

    def _restore(self, staged: Staged) -> None:
        """Every file is first put beside its place, where the disk may still refuse. The rest is renaming."""
        beside = self._beside(staged)
        if not self.is_restoring():
            try:
                for (file, _, modified), temporary in zip(staged.files(), beside.values(), strict=True):
                    make_folders(temporary.parent)
                    shutil.move(file, temporary)
                    os.utime(temporary, ns=(modified, modified))
                for file in (*beside.values(), staged.folder / "files", staged.folder / "rows"):
                    with file.open("r+b") as stream:
                        os.fsync(stream.fileno())
                for parent in {target.parent for target in beside}:
                    sync_folder(parent)
                with self.ledger.transaction():
                    self.records.restore(staged.rows())
                    write_synced(staged.folder / _DECIDED, b"")
                    sync_folder(staged.folder)
            except BaseException:
                self._drop(staged)
                raise
        else:
            self.records.restore(staged.rows())
        for target, file in beside.items():
            with suppress(FileNotFoundError):
                os.replace(file, target)
        for parent in {target.parent for target in beside}:
            sync_folder(parent)
        (staged.folder / _DECIDED).unlink()
        self.standing.reload()
        self.rescan()

    def _beside(self, staged: Staged) -> dict[Path, Path]:
        """For each file's place, where it waits."""
        files = (
            (f, self.episodes.file(p) if is_episode_path(p) else self.pages.locate(p)) for f, p, _ in staged.files()
        )
        return {target: target.with_name(f".import-{file.name}.tmp") for file, target in files}

    def _drop(self, staged: Staged) -> None:
        (staged.folder / _DECIDED).unlink(missing_ok=True)
        with suppress(OSError, ValueError, Invalid):
            for file in self._beside(staged).values():
                with suppress(OSError):
                    file.unlink()
        shutil.rmtree(staged.folder, ignore_errors=True)

    def is_restoring(self) -> bool:
        return (self.staging_folder() / _DECIDED).exists()

    def close(self) -> None:
        self.ledger.database.close()
