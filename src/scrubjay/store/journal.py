"""Applies a Change to the pages: all of it or none, even across a crash, and never over someone else's edit."""

import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from scrubjay.disk import make_folders, sync_folder, write_synced
from scrubjay.domain.change import Change
from scrubjay.domain.errors import Conflict, Forbidden
from scrubjay.domain.text import content_hash
from scrubjay.store.files import Folder
from scrubjay.store.ledger import Ledger, changes, edits, events, proposals, tombstones
from scrubjay.store.standing import Standing

PAGE_CHANGED = "page_changed"
# Built once, because building a statement costs more than running it.
_INSERTS = {table: table.insert() for table in (changes, edits, events, tombstones)}
_SET_STATE = changes.update().where(changes.c.id == sql.bindparam("change"))


def _hash(data: bytes | None) -> str | None:
    return None if data is None else content_hash(data)


class Journal:
    def __init__(self, ledger: Ledger, pages: Folder, stamp: Callable[[str], str | None]) -> None:
        self._ledger, self._pages, self._stamp = ledger, pages, stamp
        self.standing = Standing(ledger)

    def apply(self, change: Change) -> None:
        staged = [(edit, edit.after, self._pages.locate(edit.path)) for edit in change.edits]
        for edit, _, file in staged:
            if edit.before is not None and file.exists() and not os.access(file, os.W_OK):
                raise Forbidden("page_read_only", f"{edit.path} is a read-only file.")
        self._record_intent(change, [after for _, after, _ in staged])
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
        self._finish(change.id, [edit.path for edit in change.edits], _effects(change))
        self.standing.note(change)

    def recover(self) -> None:
        """Finish each interrupted Change that had begun to show, and drop the others."""
        for change in self._ledger.rows(changes.select().where(changes.c.state == "intent")):
            planned = self._ledger.rows(edits.select().where(edits.c.change_id == change.id).order_by(edits.c.position))
            files = [self._pages.locate(edit.path) for edit in planned]
            current = [_hash(self._pages.read(edit.path)) for edit in planned]
            if not any(found == edit.after for edit, found in zip(planned, current, strict=True)):
                self._drop(change.id, files)
                continue
            for edit, file, found in zip(planned, files, current, strict=True):
                temporary = _temporary(file, change.id, edit.position)
                if found == edit.before and (edit.after is None or temporary.exists()):
                    _publish(file, temporary if edit.after else None)
                temporary.unlink(missing_ok=True)
            self._finish(change.id, [edit.path for edit in planned], change.effects)
            self.standing.reload()

    def _record_intent(self, change: Change, results: list[bytes | None]) -> None:
        header = {name: getattr(change, name) for name in ("id", "op", "at", "actor", "provenance")}
        edit_rows = [
            {
                "change_id": change.id,
                "position": position,
                "path": edit.path,
                "before": _hash(edit.before),
                "after": _hash(after),
                "labels": asdict(edit.labels),
                "splices": edit.splices,
            }
            for position, (edit, after) in enumerate(zip(change.edits, results, strict=True))
        ]
        event_rows = [
            {"change_id": change.id, "position": position, **event._asdict()}
            for position, event in enumerate(change.events)
        ]
        tables = {
            changes: [{**header, "state": "intent", "effects": _effects(change)}],
            edits: edit_rows,
            events: event_rows,
            tombstones: [{"change_id": change.id, "digest": digest} for digest in set(change.tombstones)],
        }
        with self._ledger.transaction() as database:
            for table, rows in tables.items():
                if rows:
                    database.execute(_INSERTS[table], rows)

    def _finish(self, change_id: str, paths: list[str], effects: dict[str, Any]) -> None:
        with self._ledger.transaction() as database:
            database.execute(_SET_STATE, {"change": change_id, "state": "done"})
            if proposal := effects.get("proposal"):
                applied = proposals.update().where(proposals.c.id == proposal)
                database.execute(applied.values(status="applied", outcome={"change_id": change_id}))
            paths, chain = [*paths, *effects.get("episodes", ())], [(name, True) for name in effects.get("undoes", ())]
            # Undoing an undo puts the changes before it back in force, and so on down the chain.
            for earlier, undone in chain:
                database.execute(_SET_STATE, {"change": earlier, "state": "undone" if undone else "done"})
                effects = database.execute(sql.select(changes.c.effects).where(changes.c.id == earlier)).scalar_one()
                paths += effects.get("episodes", ())
                chain += [(name, not undone) for name in effects.get("undoes", ())]
            self._ledger.record({path: self._stamp(path) for path in paths})

    def _drop(self, change_id: str, files: list[Path]) -> None:
        for position, file in enumerate(files):
            if (temporary := _temporary(file, change_id, position)).exists():
                temporary.unlink()
        with self._ledger.transaction() as database:
            for column in (changes.c.id, edits.c.change_id, events.c.change_id, tombstones.c.change_id):
                database.execute(column.table.delete().where(column == change_id))


def _effects(change: Change) -> dict[str, Any]:
    return {name: value for name in ("undoes", "proposal", "episodes") if (value := getattr(change, name))}


def _temporary(file: Path, change_id: str, position: int) -> Path:
    return file.with_name(f".{change_id}-{position}.tmp")


def _publish(file: Path, temporary: Path | None) -> None:
    if temporary:
        os.replace(temporary, file)
    else:
        file.unlink()
    sync_folder(file.parent)
