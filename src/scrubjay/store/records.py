"""Reads the journal, keeps the proposals, and scrubs both for a purge."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sql

from scrubjay.domain.change import Splice
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.view import Labels, View
from scrubjay.store.journal import PARTS, insert_rows
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import changes, edits, events, job_steps, jobs, proposals, tombstones

_TELLING_CHARS = 12
_APPLIED = changes.c.state != "intent"
_EVENTS = (
    sql.select(changes, events)
    .join(events, changes.c.id == events.c.change_id)
    .where(_APPLIED, events.c.target == sql.bindparam("target"))
    .order_by(changes.c.number, events.c.position)
)
_EDITS_OF = sql.select(edits.c.change_id, edits.c.before, edits.c.after).where(edits.c.path == sql.bindparam("path"))
_CHANGES_AT_ONCE = 500
_OTHERS = {"proposal": proposals, "job": jobs}
_STEPS_OF = sql.select(job_steps.c.step, job_steps.c.state).where(job_steps.c.job == sql.bindparam("job"))


def _fields(row: Any) -> dict[str, Any]:
    """Without what only places it in this ledger."""
    ours = ("space", "number", "change_id", "holder", "leased_until")
    return {name: value for name, value in row._asdict().items() if name not in ours}


def _has(column: sql.Column[Any], text: str) -> sql.ColumnElement[bool]:
    return sql.cast(column, sql.Text).contains(json.dumps(text, ensure_ascii=False)[:-1], autoescape=True)


class Records:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def change(self, change_id: str) -> Any:
        return next(iter(self._ledger.rows(changes.select().where(changes.c.id == change_id, _APPLIED))), None)

    def edits(self, change_id: str) -> list[Any]:
        return self._ledger.rows(edits.select().where(edits.c.change_id == change_id).order_by(edits.c.position))

    def edits_of(self, path: str) -> list[Any]:
        return self._ledger.rows(_EDITS_OF, path=path)

    def events_in(self, change_id: str) -> list[Any]:
        return self._ledger.rows(events.select().where(events.c.change_id == change_id).order_by(events.c.position))

    def events_of(self, target: str) -> list[Any]:
        """Oldest first, each with the columns of its change."""
        return self._ledger.rows(_EVENTS, target=target)

    def changes_of(self, target: str) -> list[Any]:
        """Those that touched this claim or this page, newest first."""
        by_edit = sql.select(edits.c.change_id).where(edits.c.path == target)
        by_event = (
            sql.select(events.c.change_id).where(column == target) for column in (events.c.target, events.c.path)
        )
        # Asked to order them, SQLite would walk the whole journal.
        found = self._ledger.rows(changes.select().where(_APPLIED, changes.c.id.in_(by_edit.union(*by_event))))
        return sorted(found, key=lambda change: -change.number)

    def changes_in(self, session: str) -> list[Any]:
        """Those of one pass that are still in force, newest first."""
        query = changes.select().where(_has(changes.c.provenance, session), changes.c.state == "done")
        rows = self._ledger.rows(query.order_by(changes.c.number.desc()))
        return [row for row in rows if row.provenance.get("session_id") == session]

    def citing(self, episode: str) -> list[Any]:
        """The events whose evidence may be in this episode, oldest first."""
        query = (
            events.select()
            .join(changes, changes.c.id == events.c.change_id)
            .where(_has(events.c.detail, f"{episode}#"))
        )
        return self._ledger.rows(query.order_by(changes.c.number))

    def latest(self, most: int, before: int = 2**62) -> list[Any]:
        query = changes.select().where(_APPLIED, changes.c.number < before)
        return self._ledger.rows(query.order_by(changes.c.number.desc()).limit(most))

    def whole(self) -> Iterator[dict[str, Any]]:
        """Each change with its edits, events and tombstones, oldest first, in the form that `restore` takes."""
        query, after = changes.select().where(_APPLIED).order_by(changes.c.number).limit(_CHANGES_AT_ONCE), 0
        while rows := self._ledger.rows(query.where(changes.c.number > after)):
            found: dict[str, dict[str, Any]] = {row.id: _fields(row) | {name: [] for name in PARTS} for row in rows}
            for name, table in PARTS.items():
                parts = table.select().where(table.c.change_id.in_(found)).order_by(*table.primary_key)
                for part in self._ledger.rows(parts):
                    found[part.change_id][name].append(_fields(part))
            yield from found.values()
            after = rows[-1].number

    def all_of(self, name: str) -> list[dict[str, Any]]:
        return list(map(_fields, self._ledger.rows(_OTHERS[name].select().order_by(*_OTHERS[name].primary_key))))

    def job_steps(self, job: str) -> dict[str, list[int]]:
        """By their state."""
        found: dict[str, list[int]] = {}
        for step, state in sorted(self._ledger.rows(_STEPS_OF, job=job)):
            found.setdefault(state, []).append(step)
        return found

    def change_ids(self) -> set[str]:
        return {row.id for row in self._ledger.rows(sql.select(changes.c.id))}

    def restore(self, rows: Iterable[tuple[str, dict[str, Any]]]) -> None:
        """Add rows of another ledger. Those that are here already stay as they are, but for proposals that wait."""
        with self._ledger.transaction() as database:
            known, states = self.change_ids(), dict[str, tuple[str, list[str]]]()
            keys = {name: set(database.scalars(sql.select(table.c.id))) for name, table in _OTHERS.items()}
            for name, row in rows:
                if name == "setting":
                    self._ledger.set(row["name"], row["value"])
                elif name == "job_steps":
                    here = {step for step, _ in database.execute(_STEPS_OF, {"job": row["job"]})}
                    if new := [{"job": row["job"], "step": n, "state": row["state"]} for n in set(row["steps"]) - here]:
                        database.execute(job_steps.insert(), new)
                elif name in _OTHERS:
                    if row["id"] not in keys[name]:
                        database.execute(_OTHERS[name].insert(), row)
                        keys[name].add(row["id"])
                    elif name == "proposal":
                        undecided = proposals.update().where(
                            proposals.c.id == row["id"], proposals.c.status == "pending"
                        )
                        database.execute(undecided.values(status=row["status"], outcome=row["outcome"]))
                elif row["id"] not in known:
                    known.add(row["id"])
                    insert_rows(database, row)
                    # What it undid, or put back in force, may be here already.
                    for name in (chain := list(row["effects"].get("undoes", ()))):
                        if name in states:
                            database.execute(changes.update().where(changes.c.id == name).values(state=states[name][0]))
                            chain += states.pop(name)[1]
                else:
                    states[row["id"]] = row["state"], row["effects"].get("undoes", [])
            self._ledger.revise()

    def add_tombstones(self, change_id: str, digests: Iterable[str], episode: str) -> None:
        """Have a change cover more of an episode, so that undoing it brings that back too."""
        with self._ledger.transaction() as database:
            known = database.scalars(sql.select(tombstones.c.digest).where(tombstones.c.change_id == change_id))
            if new := set(digests).difference(known):
                database.execute(tombstones.insert(), [{"change_id": change_id, "digest": digest} for digest in new])
            effects = self.change(change_id).effects
            episodes = list(dict.fromkeys([*effects.get("episodes", ()), episode]))
            this = changes.update().where(changes.c.id == change_id)
            database.execute(this.values(effects=effects | {"episodes": episodes}))
            self._ledger.revise()

    def compact(self, before: float) -> tuple[int, int, int]:
        """Events and tombstones stay, as evidence and forgetting rest on them. Rejections stay, or would recur."""
        moment = format_moment(parse_moment(before))
        old = sql.select(changes.c.id).where(changes.c.at < moment, _APPLIED)
        with self._ledger.transaction() as database:
            diffs = edits.update().where(edits.c.change_id.in_(old), sql.cast(edits.c.splices, sql.Text) != "[]")
            counts = (
                database.execute(diffs.values(splices=[])).rowcount,
                database.execute(jobs.delete().where(jobs.c.status == "done", jobs.c.updated < before)).rowcount,
                database.execute(
                    proposals.delete().where(proposals.c.status == "applied", proposals.c.at < moment)
                ).rowcount,
            )
        self._ledger.vacuum()
        return counts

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

    def recorded_lines(self) -> Iterator[tuple[str, Labels, str]]:
        """Each line of text in the journal, with its page's path and labels."""
        for row in self._ledger.rows(edits.select()):
            labels = Labels(**row.labels)
            for splice in (Splice(*splice) for splice in row.splices):
                yield from ((row.path, labels, line) for line in (*splice.old, *splice.new) if not splice.scaffold)

    def scrub(
        self, view: View, targets: Collection[str], texts: Collection[str], quoted: Mapping[Any, set[int] | None]
    ) -> None:
        """Remove the records of these pages and claims; and, within the view, what holds these texts or steps."""
        names = _finder([json.dumps(target, ensure_ascii=False) for target in targets] + [f"id={t} " for t in targets])
        # Short text is in other text by chance, so it must be a whole field or a whole claim.
        spelt = [json.dumps(text, ensure_ascii=False)[1:-1] for text in texts]
        says = _finder(
            [form for t in spelt for form in ([t] if len(t) >= _TELLING_CHARS else [f'"{t}"', f"- {t} <!--"])]
        )

        def quotes(item: Any) -> bool:
            if not isinstance(item, dict) or item["episode"] not in quoted:
                return False
            return (steps := quoted[item["episode"]]) is None or item["step"] in steps

        with self._ledger.transaction() as database:
            tainted = {
                row.id
                for row in database.execute(changes.select().where(changes.c.op == "purge"))
                if says(row.provenance)
            }
            for row in list(database.execute(edits.select())):
                this = (edits.c.change_id == row.change_id, edits.c.position == row.position)
                if row.path in targets:
                    database.execute(edits.delete().where(*this))
                elif names(row.splices) or (says(row.splices) and view.allows(Labels(**row.labels))):
                    database.execute(edits.update().where(*this).values(splices=[]))
                else:
                    continue
                tainted.add(row.change_id)
            self._ledger.revise()
            about = events.c.target.in_(targets) | events.c.path.in_(targets)
            tainted.update(database.scalars(sql.select(events.c.change_id).where(about)))
            database.execute(events.delete().where(about))
            for change_id in tainted:
                database.execute(changes.update().where(changes.c.id == change_id).values(provenance={"purged": "yes"}))
            for row in list(database.execute(proposals.select())):
                alike = says([row.body, row.outcome]) and view.allows(Labels(**row.body["footing"][1]))
                cites = any(map(quotes, row.body["request"].get("evidence", ())))
                if alike or cites or names(row.body) or row.outcome.get("change_id") in tainted:
                    database.execute(proposals.delete().where(proposals.c.id == row.id))


def _finder(needles: list[str]) -> Callable[[object], bool]:
    wanted = set(map(str.casefold, needles))
    return lambda value: any(map(json.dumps(value, ensure_ascii=False).casefold().__contains__, wanted))
