"""Applies a Change to pages that are files."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from scrubjay.disk import make_folders, sync_folder, write_synced
from scrubjay.domain.change import Change, Edit
from scrubjay.domain.errors import Conflict, Forbidden
from scrubjay.store.files import Folder
from scrubjay.store.folder_lock import FolderLock
from scrubjay.store.journal import PAGE_CHANGED, Journal, hash_of
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import changes, edits, events, tombstones


class FolderJournal(Journal):
    """All of a Change or none, even across a crash, and never over someone else's edit."""

    def __init__(self, ledger: Ledger, pages: Folder, stamp: Callable[[str], str | None], lock: FolderLock) -> None:
        super().__init__(ledger)
        self._pages, self._stamp, self._lock = pages, stamp, lock

    def apply(self, change: Change) -> None:
        """The caller has locked the pages folder."""
        staged = [(edit, edit.after, self._pages.locate(edit.path)) for edit in change.edits]
        with ExitStack() as held:
            # Another home may have adopted a folder that is inside ours. All lock from the top down.
            for folder in sorted({up for edit, _, file in staged for up in file.parents[: edit.path.count("/")]}):
                held.enter_context(self._lock.on(folder))
            self._apply(change, staged)

    def _apply(self, change: Change, staged: list[tuple[Edit, bytes | None, Path]]) -> None:
        for edit, _, file in staged:
            if edit.before is not None and file.exists() and not os.access(file, os.W_OK):
                raise Forbidden("page_read_only", f"{edit.path} is a read-only file.")
        self._record(change)
        try:
            for position, (edit, after, file) in enumerate(staged):
                if after is not None:
                    make_folders(file.parent)
                    temporary = _temporary(file, change.id, position)
                    write_synced(temporary, after, None if edit.before is None else 0o600)
                    if edit.before is not None and file.exists():
                        shutil.copymode(file, temporary)
            # Editors ignore our lock, so look once more at the last moment.
            for edit in change.edits:
                if self._pages.read(edit.path) != edit.before:
                    raise Conflict(PAGE_CHANGED, f"{edit.path} keeps changing while it is written; try again.")
        except BaseException:
            self._drop(change.id, [file for _, _, file in staged])
            raise
        try:
            for position, (_, after, file) in enumerate(staged):
                _publish(file, None if after is None else _temporary(file, change.id, position))
        except OSError:
            self.recover()
            raise
        self._finish(change.id, [edit.path for edit in change.edits], change.effects, self._stamp)
        self.standing.note(change)

    def recover(self) -> None:
        """Finish each interrupted Change that had begun to show, and drop the others."""
        for change in self._ledger.rows(changes.select().where(changes.c.state == "intent")):
            planned = self._ledger.rows(edits.select().where(edits.c.change_id == change.id).order_by(edits.c.position))
            files = [self._pages.locate(edit.path) for edit in planned]
            current = [hash_of(self._pages.read(edit.path)) for edit in planned]
            if not any(found == edit.after for edit, found in zip(planned, current, strict=True)):
                self._drop(change.id, files)
                continue
            for edit, file, found in zip(planned, files, current, strict=True):
                temporary = _temporary(file, change.id, edit.position)
                if found == edit.before and (edit.after is None or temporary.exists()):
                    _publish(file, temporary if edit.after else None)
                temporary.unlink(missing_ok=True)
            self._finish(change.id, [edit.path for edit in planned], change.effects, self._stamp)
            self.standing.reload()

    def _drop(self, change_id: str, files: list[Path]) -> None:
        for position, file in enumerate(files):
            if (temporary := _temporary(file, change_id, position)).exists():
                temporary.unlink()
        with self._ledger.transaction() as database:
            for column in (changes.c.id, edits.c.change_id, events.c.change_id, tombstones.c.change_id):
                database.execute(column.table.delete().where(column == change_id))


def _temporary(file: Path, change_id: str, position: int) -> Path:
    return file.with_name(f".{change_id}-{position}.tmp")


def _publish(file: Path, temporary: Path | None) -> None:
    if temporary:
        os.replace(temporary, file)
    else:
        file.unlink()
    sync_folder(file.parent)
