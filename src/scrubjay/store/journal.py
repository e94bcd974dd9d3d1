"""Records each Change with its inverse."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import sqlalchemy as sql

from scrubjay.domain.change import Change
from scrubjay.domain.text import content_hash
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import changes, edits, events, proposals, tombstones
from scrubjay.store.standing import Standing

PAGE_CHANGED = "page_changed"
PARTS = {"edits": edits, "events": events, "tombstones": tombstones}
_HEADER = ("id", "op", "at", "actor", "provenance", "effects")
_NEXT_NUMBER = sql.select(sql.func.coalesce(sql.func.max(changes.c.number), 0) + 1).scalar_subquery()
# Built once, because building a statement costs more than running it.
_INSERT_CHANGE = changes.insert().values(number=_NEXT_NUMBER).inline()
_INSERTS = {name: table.insert() for name, table in PARTS.items()}
_SET_STATE = changes.update().where(changes.c.id == sql.bindparam("change"))


def hash_of(data: bytes | None) -> str | None:
    return None if data is None else content_hash(data)


def rows_of(change: Change) -> dict[str, Any]:
    """As the ledger and an archive hold it."""
    edit_rows = [
        {"position": position, "path": edit.path, "before": hash_of(edit.before), "after": hash_of(edit.after)}
        | {"labels": asdict(edit.labels), "splices": edit.splices}
        for position, edit in enumerate(change.edits)
    ]
    return {name: getattr(change, name) for name in _HEADER} | {
        "state": "done",
        "edits": edit_rows,
        "events": [{"position": position, **event._asdict()} for position, event in enumerate(change.events)],
        "tombstones": [{"digest": digest} for digest in set(change.tombstones)],
    }


def insert_rows(database: sql.Connection, change: dict[str, Any]) -> None:
    database.execute(_INSERT_CHANGE, {name: change[name] for name in (*_HEADER, "state")})
    for part, insert in _INSERTS.items():
        if change[part]:
            database.execute(insert, [row | {"change_id": change["id"]} for row in change[part]])


class Journal(ABC):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.standing = Standing(ledger)

    @abstractmethod
    def apply(self, change: Change) -> None: ...

    def _record(self, change: Change) -> None:
        with self._ledger.transaction() as database:
            insert_rows(database, rows_of(change) | {"state": "intent"})
            if change.tombstones or change.undoes or any("salience" in event.detail for event in change.events):
                self._ledger.revise(back_up=bool(change.tombstones or change.undoes))

    def _finish(
        self, change_id: str, paths: list[str], effects: dict[str, Any], stamp: Callable[[str], str | None]
    ) -> None:
        with self._ledger.transaction() as database:
            database.execute(_SET_STATE, {"change": change_id, "state": "done"})
            if proposal := effects.get("proposal"):
                applied = proposals.update().where(proposals.c.id == proposal)
                database.execute(applied.values(status="applied", outcome={"change_id": change_id}))
            paths, chain = [*paths, *effects.get("episodes", ())], [(name, True) for name in effects.get("undoes", ())]
            # Undoing an undo puts the changes before it back in force, and so on down the chain.
            for earlier, undone in chain:
                database.execute(_SET_STATE, {"change": earlier, "state": "undone" if undone else "done"})
                effects = database.execute(sql.select(changes.c.effects).where(changes.c.id == earlier)).scalar() or {}
                paths += effects.get("episodes", ())
                chain += [(name, not undone) for name in effects.get("undoes", ())]
            self._ledger.record({path: stamp(path) for path in paths})
