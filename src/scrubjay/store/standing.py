"""What the journal's changes add up to, kept in memory because every search and ingest asks."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import sqlalchemy as sql

from scrubjay.domain.change import Change, Splice, target_number
from scrubjay.domain.claim import Claim, gist, is_claim_id
from scrubjay.domain.episode import is_hosts_note, step_text
from scrubjay.domain.moments import seconds
from scrubjay.domain.sentences import GAP, with_texts, without_clauses
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels
from scrubjay.store.episodes import step_digest
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import changes, edits, events, tombstones

SALTS = "salts"
Fate = Literal["forgotten", "purged"]
# A shorter step without a time, such as "thanks", is also said in other conversations.
_DISTINCTIVE_CHARS = 40
# A shorter id, such as a counter, is also given in other conversations.
_DISTINCTIVE_ID_CHARS = 20
# A shorter step, such as "yes", means something else wherever it is said.
_TELLING_CHARS = 12
# Among the tombstones of each change that buries claims by their ids. Those of earlier releases have only the words.
_NAMES_IDS = "names ids"


class Forget(NamedTuple):
    """That a claim was forgotten, and when, in seconds."""

    claim_id: str
    change_id: str
    actor: str
    at: float


class Burial(NamedTuple):
    """The change that left a tombstone."""

    change_id: str
    op: str
    at: str
    actor: str


class Standing:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.reload()
        ledger.on_revised = self.reload

    def reload(self) -> None:
        # What came with an import was hashed with the salt of the space that it came from.
        self.salts = [self._ledger.settings["id"], *self._ledger.settings.get(SALTS, "").split()]
        done = changes.c.state == "done"
        marks = sql.select(tombstones.c.digest, changes.c.id, changes.c.op, changes.c.at, changes.c.actor).join(
            changes, changes.c.id == tombstones.c.change_id
        )
        buried = self._ledger.rows(marks.where(done).order_by(changes.c.number))
        self._fates: dict[str, Fate] = {}
        # For each tombstone, the oldest first.
        self._burials: dict[str, tuple[Burial, ...]] = {}
        # For each actor, the id of its latest change that left tombstones.
        self.last_buried: dict[str, str] = {}
        # Each write to a page asks about all its claims.
        self._claim_fates: dict[tuple[Claim, Labels], Fate | None] = {}
        # The time of the latest purge, in seconds.
        self.last_purge = 0.0
        for digest, *burial in buried:
            self._bury(digest, Burial(*burial))
        forgets = sql.select(events.c.target, changes.c.id, changes.c.actor, changes.c.at).join(
            changes, changes.c.id == events.c.change_id
        )
        self.forgets = [
            Forget(target, change_id, actor, seconds(at))
            for target, change_id, actor, at in self._ledger.rows(forgets.where(done, events.c.event == "forgotten"))
            if is_claim_id(target)
        ]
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
            self._bury(digest, Burial(change.id, change.op, change.at, change.actor))
        for event in change.events:
            self._nudge(event.target, change.at, event.detail)
            if event.event == "forgotten" and is_claim_id(event.target):
                self.forgets.append(Forget(event.target, change.id, change.actor, seconds(change.at)))

    @property
    def has_fates(self) -> bool:
        return bool(self._fates)

    def _bury(self, digest: str, burial: Burial) -> None:
        self._burials[digest] = (*self._burials.get(digest, ()), burial)
        self._claim_fates.clear()
        self.last_buried[burial.actor] = burial.change_id
        if burial.op == "purge":
            self.last_purge = max(self.last_purge, seconds(burial.at))
        if self._fates.get(digest) != "purged":
            self._fates[digest] = "purged" if burial.op == "purge" else "forgotten"

    def _burials_of(self, names: list[str]) -> list[Burial]:
        return [burial for digest in self._digests(names, self.salts) for burial in self._burials.get(digest, ())]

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

    def claim_digests(self, claim: Claim, labels: Labels, everywhere: bool) -> list[str]:
        """Its id, by which a copy of its line is known, and its text, which no program may write again."""
        names = [f"claim {claim.id}", *_reaches(f"text {gist(claim.text)}", labels, everywhere), _NAMES_IDS]
        return self._digests(names, self.salts[:1])

    def fate_by_id(self, claim: Claim, labels: Labels) -> Fate | None:
        """Return what became of this very claim. The same words under another id have no fate."""
        if fate := self._fate([f"claim {claim.id}"]):
            return fate
        # The forgets of earlier releases name the id only in an event.
        is_forgotten = self.text_fate(claim.text, labels) and any(f.claim_id == claim.id for f in self.forgets)
        return "forgotten" if is_forgotten else None

    def claim_fate(self, claim: Claim, labels: Labels) -> Fate | None:
        """Return why a claim is hidden. This may be a guess, so only `fate_by_id` is a reason to change its line."""
        if self._fates and (claim, labels) not in self._claim_fates:
            fate = self.fate_by_id(claim, labels)
            self._claim_fates[claim, labels] = fate or ("purged" if self._seems_purged(claim, labels) else None)
        return self._claim_fates.get((claim, labels))

    def _seems_purged(self, claim: Claim, labels: Labels) -> bool:
        """Return whether a purge that named no ids took these words, under these labels, after the claim's date."""
        burials = self._burials_of(_reaches(f"text {gist(claim.text)}", labels, False)) if claim.since else []
        purges = {burial for burial in burials if burial.op == "purge" and seconds(claim.since) <= seconds(burial.at)}
        if not (purges and purges.difference(self._burials_of([_NAMES_IDS]))):
            return False
        # A purge leaves no event of its claims.
        return not self._ledger.rows(sql.select(events.c.event).where(events.c.target == claim.id).limit(1))

    def clause_digests(
        self, path: str, step: Mapping[str, Any], gone: Iterable[str], labels: Labels, everywhere: bool
    ) -> list[str]:
        """One for each clause, and others which say that this step has gaps. So other steps are never cut up."""
        names = _gap_names(path, step, labels, everywhere)
        names += [name for clause in gone for name in _reaches(f"clause {gist(clause)}", labels, everywhere)]
        return self._digests([*names, f"{path} notes"], self.salts[:1])

    def masked(self, path: str, step: Mapping[str, Any], labels: Labels, only_purged: bool = False) -> dict[str, Any]:
        """Return a step with a mark for each clause that was purged or forgotten."""
        if not (self._fates and self._fate(_gap_names(path, step, labels, True))):
            return dict(step)

        def is_gone(clause: str) -> bool:
            fate = self._fate(_reaches(f"clause {gist(clause)}", labels, True))
            return fate == "purged" if only_purged else bool(fate)

        return with_texts(step, lambda text: without_clauses(text, is_gone))

    def shown(self, path: str, step: Mapping[str, Any], labels: Labels) -> dict[str, Any]:
        """Return a stored step as it may be read. One that is gone as a whole keeps only its place."""
        if not self.step_fate(path, step, labels):
            return self.masked(path, step, labels)
        place = {name: step[name] for name in ("step", "id", "role", "at", "recorded") if name in step}
        # A rewind still says which steps it left behind.
        info = {name: value for name, value in (step.get("info") or {}).items() if name == "abandoned"}
        return place | {"text": GAP, "info": info, "forgotten": True}

    def line_digests(self, path: str, lines: Iterable[str], labels: Labels, everywhere: bool) -> list[str]:
        """By these, another version of a page is known."""
        names = (name for line in (path, *lines) for name in _reaches(f"line {path} {line}", labels, everywhere))
        return self._digests(list(names), self.salts[:1])

    def line_burials(self, path: str, line: str, labels: Labels) -> list[Burial]:
        """Return the changes that took this line with its page. The path itself counts as a line."""
        return self._burials_of(_reaches(f"line {path} {line}", labels, True))

    def writes_since(self, burial: Burial, paths: Iterable[str]) -> list[list[Splice]]:
        """Return the splices of each later edit of these pages. An undo or an import is nobody's new word."""
        number = sql.select(changes.c.number).where(changes.c.id == burial.change_id).correlate(None).scalar_subquery()
        query = sql.select(edits.c.splices).join(changes, changes.c.id == edits.c.change_id)
        later = changes.c.number > number, changes.c.state == "done", changes.c.op.not_in(("undo", "import"))
        rows = self._ledger.rows(query.where(edits.c.path.in_(paths), *later))
        return [[Splice(*splice) for splice in row.splices] for row in rows]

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
        burials = self._burials_of([f"{path} {name}" for name in _identities(step)])
        return max((seconds(burial.at) for burial in burials if burial.op == "purge"), default=None)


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


def _gap_names(path: str, step: Mapping[str, Any], labels: Labels, everywhere: bool) -> list[str]:
    """A name that fits other steps too does no harm here, as they lose only the very same clauses."""
    by_time = _reaches(f"at {step['at']}", labels, everywhere) if step.get("at") else []
    content = _identities(step)[0]
    is_telling = len(step_text(step)) >= _TELLING_CHARS
    by_content = _reaches(content, labels, everywhere) if is_telling else [f"{path} {content}"]
    by_id = [f"{path} id {step['id']}"] if step.get("id") else []
    return [f"gaps {name}" for name in (*by_time, *by_content, *by_id)]
