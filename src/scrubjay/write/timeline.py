"""Where a claim stands among the others of its page.

Claims with one key follow each other by event time, and the result is the same in whatever order they arrive.
"""

import math
from dataclasses import replace

from scrubjay.domain.claim import SUPERSEDED_BY, SUPERSEDES, Claim, gist, new_id
from scrubjay.domain.moments import seconds
from scrubjay.domain.redaction import redact
from scrubjay.domain.text import name_key
from scrubjay.recall.evidence import references
from scrubjay.write.draft import Draft
from scrubjay.write.gate import outranks
from scrubjay.write.grounds import ON_THE_LINE, Grounds
from scrubjay.write.plan import Plan

# How much salience a claim gains by being said again.
_REPEAT_GAIN = 0.25
_PRESENT_SECONDS = 60


def _start(claim: Claim) -> float:
    return seconds(claim.since) if claim.since else -math.inf


def _end(claim: Claim) -> float:
    return seconds(claim.until) if claim.until else math.inf if claim.is_current else _start(claim)


def with_key(draft: Draft, key: str) -> list[Claim]:
    """Oldest first, without those that were forgotten."""
    claims = (passage.claim for passage in draft.page.claims if passage.claim and passage.claim.key)
    keyed = [claim for claim in claims if name_key(claim.key) == name_key(key) and claim.status != "retracted"]
    return sorted(keyed, key=lambda claim: (_start(claim), _end(claim)))


def _is_linked(earlier: Claim, later: Claim) -> bool:
    """Whether the lines of two claims of one page say that one follows the other."""
    if earlier.key and name_key(earlier.key) == name_key(later.key):
        return True
    return later.related(SUPERSEDES) == earlier.id or earlier.related(SUPERSEDED_BY) == later.id


def close(plan: Plan, draft: Draft, claim: Claim, at: str, successor: Claim) -> None:
    """End a claim, and record its successor unless their key or the successor's own line already does."""
    relations = [relation for relation in claim.rel if not relation.startswith(f"{SUPERSEDED_BY}:")]
    # A merge may go to another page, where a key says nothing of this one's claims.
    on_page = successor in draft.added or draft.page.find(successor.id)
    if not (on_page and _is_linked(replace(claim, rel=()), successor)):
        relations.append(f"{SUPERSEDED_BY}:{successor.id}")
    draft.put(replace(claim, status="superseded", until=at, rel=tuple(relations)))
    if _start(claim) > seconds(at):
        # It never came to hold, so those that gave way to it end here too.
        for earlier in (p.claim for p in draft.page.claims if p.claim):
            if earlier.until == claim.since and earlier.id != claim.id and _is_linked(earlier, claim):
                draft.put(replace(earlier, until=at))
    plan.closed += [claim.id] * claim.is_current
    plan.note(claim.id, draft.edit.path, "superseded", by=successor.id)


def add(plan: Plan, draft: Draft, claim: Claim, grounds: Grounds, known: bool = False) -> None:
    plan.claim = claim
    draft.put(claim, known)
    plan.note(claim.id, draft.edit.path, "written", at=claim.since, evidence=grounds.for_journal)


def place(plan: Plan, draft: Draft, new: Claim, grounds: Grounds) -> None:
    """Add a claim or, if it is a repeat, add its evidence to the one that is there."""
    at, words = _start(new), gist(redact(new.text))
    twins = [p.claim for p in draft.page.claims if p.gist == words and p.claim and p.claim.status != "retracted"]
    if not new.key:
        twin = next((twin for twin in twins if twin.is_current or _start(twin) <= at < _end(twin)), None)
        return _repeat(plan, draft, twin, new, grounds) if twin else add(plan, draft, new, grounds)
    line = with_key(draft, new.key)
    misdated = [claim for claim in line if is_misdated(plan, claim, at)]
    holding = [claim for claim in line if _start(claim) <= at < _end(claim) or (claim in misdated and _end(claim) > at)]
    # One that was closed before its start never held.
    after = next((claim for claim in line if at < _start(claim) <= _end(claim) and claim not in misdated), None)
    twin = next((claim for claim in holding if claim in twins and (claim.is_current or not misdated)), None)
    resumed = [
        again for claim in holding if claim is not twin and not misdated and (again := _resume(plan, draft, claim, at))
    ]
    if not (twin or resumed) and after in twins:
        twin = after
    unkeyed = next((claim for claim in twins if claim.is_current and not claim.key), None)
    if twin:
        _repeat(plan, draft, twin, new, grounds)
    else:
        if unkeyed:
            new = replace(new, id=unkeyed.id, src=(*unkeyed.src, *new.src)[:ON_THE_LINE], pinned=unkeyed.pinned)
        if following := (resumed[0] if resumed else after):
            new = replace(new, status="superseded", until=following.since)
        add(plan, draft, new, grounds, known=bool(unkeyed))
    for claim in holding:
        if claim is not twin:
            close(plan, draft, claim, new.since, twin or new)
    return None


def is_misdated(plan: Plan, claim: Claim, at: float) -> bool:
    """A claim that a clock which was ahead put in the future must not outlast those that were written after it."""
    now = seconds(plan.change.at)
    if not (_start(claim) > max(at, now) and at > now - _PRESENT_SECONDS):
        return False
    # Its time is that of its writing, and not one that was asked for.
    return any(event.at == claim.since for event in plan.space.store.records.events_of(claim.id))


def _resume(plan: Plan, draft: Draft, claim: Claim, interrupted: float) -> Claim | None:
    """If a claim was said again after the time of the one that interrupts it, it held again from then on."""
    events = [event for event in plan.space.store.records.events_of(claim.id) if event.state == "done"]
    later = [e.detail for e in events if "at" in e.detail and interrupted < seconds(e.detail["at"]) < _end(claim)]
    if not later:
        return None
    again = replace(claim, id=new_id("clm_"), since=min((detail["at"] for detail in later), key=seconds))
    draft.put(again, known=False)
    for detail in later:
        plan.note(again.id, draft.edit.path, "written", at=detail["at"], evidence=detail.get("evidence"))
    return again


def _repeat(plan: Plan, draft: Draft, claim: Claim, new: Claim, grounds: Grounds) -> None:
    plan.claim, plan.repeat = claim, True
    fresh = set(grounds.references) - set(references(plan.space, claim)) if grounds.cited else True
    if plan.authority == "inferred" and not fresh and _start(new) >= _start(claim):
        # A job that was cut off and runs again.
        return
    if plan.authority in ("self", "external") and claim.by != plan.authority:
        # It may lend support, but moves neither the claim's line nor its time.
        plan.note(claim.id, draft.edit.path, "repeated", evidence=grounds.for_journal)
        return
    # Only an earlier time that is this claim's to take moves its start.
    earlier = _start(new) < _start(claim) and (new.key or not claim.key)
    draft.put(
        replace(
            claim,
            src=tuple(dict.fromkeys((*claim.src, *new.src)))[:ON_THE_LINE],
            by=new.by if outranks(new.by, claim.by) else claim.by,
            everywhere=claim.everywhere or new.everywhere,
            since=new.since if earlier else claim.since,
        )
    )
    gain = _REPEAT_GAIN if fresh else 0
    plan.note(claim.id, draft.edit.path, "repeated", at=new.since, evidence=grounds.for_journal, salience=gain)
