"""Reads the journal, keeps the proposals, and scrubs both for a purge."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

import sqlalchemy as sql

from scrubjay.domain.claim import is_claim_id
from scrubjay.store.ledger import Ledger, changes, edits, events, proposals

_APPLIED = changes.c.state != "intent"
_EVENTS = (
    sql.select(changes, events)
    .join(events, changes.c.id == events.c.change_id)
    .where(_APPLIED, events.c.target == sql.bindparam("target"))
    .order_by(changes.c.number, events.c.position)
)


class Records:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def change(self, change_id: str) -> Any:
        return next(iter(self._ledger.rows(changes.select().where(changes.c.id == change_id, _APPLIED))), None)

    def edits(self, change_id: str) -> list[Any]:
        return self._ledger.rows(edits.select().where(edits.c.change_id == change_id).order_by(edits.c.position))

    def events_in(self, change_id: str) -> list[Any]:
        return self._ledger.rows(events.select().where(events.c.change_id == change_id).order_by(events.c.position))

    def events_of(self, target: str) -> list[Any]:
        """Oldest first, each with the columns of its change."""
        with self._ledger.transaction() as database:
            return list(database.execute(_EVENTS, {"target": target}))

    def changes_of(self, target: str) -> list[Any]:
        """Those that touched this claim or this page, newest first."""
        by_edit = sql.select(edits.c.change_id).where(edits.c.path == target)
        by_event = sql.select(events.c.change_id).where((events.c.target == target) | (events.c.path == target))
        touching = changes.c.id.in_(by_edit.union(by_event))
        return self._ledger.rows(changes.select().where(_APPLIED, touching).order_by(changes.c.number.desc()))

    def proposal(self, proposal_id: str) -> Any:
        return next(iter(self._ledger.rows(proposals.select().where(proposals.c.id == proposal_id))), None)

    def proposals(self, status: str) -> list[Any]:
        return self._ledger.rows(proposals.select().where(proposals.c.status == status).order_by(proposals.c.at))

    def add_proposal(self, proposal_id: str, at: str, body: dict[str, Any]) -> None:
        self._ledger.execute(proposals.insert().values(id=proposal_id, status="pending", at=at, body=body, outcome={}))

    def close_proposal(self, proposal_id: str, status: str, outcome: dict[str, Any]) -> None:
        self._ledger.execute(
            proposals.update().where(proposals.c.id == proposal_id).values(status=status, outcome=outcome)
        )

    def scrub(self, targets: Collection[str], texts: Collection[str], quoted: Mapping[Any, set[int] | None]) -> None:
        """Remove the records of these pages and claims, and whatever holds these texts or quotes these steps."""
        holds = _finder(targets, texts)

        def quotes(item: Any) -> bool:
            if not isinstance(item, dict) or item["episode"] not in quoted:
                return False
            return (steps := quoted[item["episode"]]) is None or item["step"] in steps

        with self._ledger.transaction() as database:
            tainted = {row.id for row in database.execute(changes.select()) if holds(row.provenance)}
            for table, columns in ((edits, ("path", "splices")), (events, ("target", "path"))):
                for row in list(database.execute(table.select())):
                    if holds([getattr(row, column) for column in columns]):
                        tainted.add(row.change_id)
                        this = (table.c.change_id == row.change_id, table.c.position == row.position)
                        if table is events or row.path in targets:
                            database.execute(table.delete().where(*this))
                        else:
                            database.execute(table.update().where(*this).values(splices=[]))
            for change_id in tainted:
                database.execute(changes.update().where(changes.c.id == change_id).values(provenance={"purged": "yes"}))
            for row in list(database.execute(proposals.select())):
                if (
                    row.outcome.get("change_id") in tainted
                    or holds([row.body, row.outcome])
                    or any(map(quotes, row.body["request"].get("evidence", ())))
                ):
                    database.execute(proposals.delete().where(proposals.c.id == row.id))


def _finder(targets: Collection[str], texts: Collection[str]) -> Callable[[object], bool]:
    def spelt(value: object) -> str:
        return json.dumps(value, ensure_ascii=False).casefold()

    wanted = {spelt(text)[1:-1] for text in texts} | {spelt(target) for target in targets}
    wanted |= {f"id={target} ".casefold() for target in targets if is_claim_id(target)}
    return lambda value: any(map(spelt(value).__contains__, wanted))
