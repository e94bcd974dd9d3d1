"""What the journal's changes add up to, kept in memory because every search and ingest asks."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

import sqlalchemy as sql

from scrubjay.domain.change import Change, target_number
from scrubjay.domain.claim import gist
from scrubjay.domain.episode import is_hosts_note, step_text
from scrubjay.domain.moments import seconds
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels
from scrubjay.store.episodes import step_digest
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import changes, events, tombstones

SALTS = "salts"
Fate = Literal["forgotten", "purged"]
# A shorter step without a time, such as "thanks", is also said in other conversations.
_DISTINCTIVE_CHARS = 40
# A shorter id, such as a counter, is also given in other conversations.
_DISTINCTIVE_ID_CHARS = 20


class Standing:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.reload()
        ledger.on_revised = self.reload

    def reload(self) -> None:
        # What came with an import was hashed with the salt of the space that it came from.
        self.salts = [self._ledger.settings["id"], *self._ledger.settings.get(SALTS, "").split()]
        done = changes.c.state == "done"
        marks = sql.select(tombstones.c.digest, changes.c.op, changes.c.at).join(
            changes, changes.c.id == tombstones.c.change_id
        )
        buried = self._ledger.rows(marks.where(done))
        self._fates: dict[str, Fate] = {}
        self._purged_at: dict[str, str] = {}
        # The time of the latest purge, in seconds.
        self.last_purge = 0.0
        for digest, op, at in buried:
            self._bury(digest, op, at)
        # For each claim or page, when its salience was moved and by how much.
        self.nudges: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
        moves = sql.select(events.c.target, changes.c.at, events.c.detail).join(
            changes, changes.c.id == events.c.change_id
        )
        nudging = events.c.event.in_(("repeated", "reinforced", "penalized"))
        for target, at, detail in self._ledger.rows(moves.where(done, nudging).order_by(changes.c.number)):
            self._nudge(target, at, detail)

    def note(self, change: Change) -> None:
        if change.undoes:
            self.reload()
        for digest in change.tombstones:
            self._bury(digest, change.op, change.at)
        for event in change.events:
            self._nudge(event.target, change.at, event.detail)

    @property
    def has_fates(self) -> bool:
        return bool(self._fates)

    def _bury(self, digest: str, op: str, at: str) -> None:
        if op == "purge":
            self._purged_at[digest], self.last_purge = at, max(self.last_purge, seconds(at))
        if self._fates.get(digest) != "purged":
            self._fates[digest] = "purged" if op == "purge" else "forgotten"

    def _nudge(self, target: str, at: str, detail: Mapping[str, Any]) -> None:
        if "salience" in detail:
            self.nudges[target_number(target)].append((seconds(at), detail["salience"]))

    def _digests(self, names: list[str], salts: list[str]) -> list[str]:
        """Salted, so that one table of guesses does not fit every space."""
        return [hashlib.sha256(f"{salt} {name}".encode()).hexdigest()[:32] for salt in salts for name in names]

    def text_digests(self, text: str, labels: Labels, everywhere: bool = True) -> list[str]:
        return self._digests(_reaches(f"text {gist(text)}", labels, everywhere), self.salts[:1])

    def step_digests(self, path: str, step: Mapping[str, Any], labels: Labels, everywhere: bool = True) -> list[str]:
        """With one for the host's titles and summaries of its episode, past and future, which may repeat it."""
        return self._digests([*_step_names(path, step, labels, everywhere), f"{path} notes"], self.salts[:1])

    def _fate(self, names: list[str]) -> Fate | None:
        fates = list(map(self._fates.get, self._digests(names, self.salts)))
        return "purged" if "purged" in fates else "forgotten" if any(fates) else None

    def text_fate(self, text: str, labels: Labels) -> Fate | None:
        return self._fate(_reaches(f"text {gist(text)}", labels, True)) if self._fates else None

    def page_digests(self, path: str, data: bytes, labels: Labels, everywhere: bool) -> list[str]:
        """Its bytes, under any name; and its path, which its earlier versions had."""
        names = [
            *_reaches(f"text {content_hash(data)}", labels, everywhere),
            *_reaches(f"page {path}", labels, everywhere),
        ]
        return self._digests(names, self.salts[:1])

    def was_purged(self, path: str, labels: Labels) -> bool:
        return self.has_fates and self._fate(_reaches(f"page {path}", labels, True)) == "purged"

    def step_fate(self, path: str, step: Mapping[str, Any], labels: Labels) -> Fate | None:
        if not self._fates:
            return None
        return self._fate(_step_names(path, step, labels, True) + [f"{path} notes"] * is_hosts_note(step))

    def purged_at(self, path: str, step: Mapping[str, Any]) -> float | None:
        """Return when this step was purged from this very episode, in seconds."""
        digests = self._digests([f"{path} {name}" for name in _identities(step)], self.salts)
        return max((seconds(self._purged_at[digest]) for digest in digests if digest in self._purged_at), default=None)


def _reaches(what: str, labels: Labels, everywhere: bool) -> list[str]:
    """Only the owner's tombstones reach beyond the labels of what they stand for."""
    return [f"{reach} {what}" for reach in (labels, "")[: 1 + everywhere]]


def _identities(step: Mapping[str, Any]) -> list[str]:
    """A step is known by its content, and by its id and time, which outlast a change in how it is cut or redacted."""
    by_content = f"step {step_digest(step)}"
    return [by_content, f"id {step['id']} {step['at']}"] if step.get("id") and step.get("at") else [by_content]


def _step_names(path: str, step: Mapping[str, Any], labels: Labels, everywhere: bool) -> list[str]:
    names = _identities(step)
    distinctive = names if len(step.get("id") or "") >= _DISTINCTIVE_ID_CHARS else names[:1]
    if not step.get("at") and len(step_text(step)) < _DISTINCTIVE_CHARS:
        distinctive = []
    return [f"{path} {name}" for name in names] + [
        reach for name in distinctive for reach in _reaches(name, labels, everywhere)
    ]
