"""Plans the writing, replacing and forgetting of claims."""

from dataclasses import replace

from scrubjay.domain.claim import SUPERSEDES, Claim, gist, new_id
from scrubjay.domain.errors import Malformed, Rejected
from scrubjay.domain.moments import seconds
from scrubjay.domain.text import name_key
from scrubjay.domain.view import View
from scrubjay.domain.writes import DEFAULT_SUBJECT, Candidate, MemoryWriteRequest, MemoryWriteResponse
from scrubjay.index.reach import reach_flags, subject_of
from scrubjay.index.rows import EVERYWHERE
from scrubjay.index.space import Space
from scrubjay.index.terms import query_terms
from scrubjay.write import timeline
from scrubjay.write.draft import Draft
from scrubjay.write.forgetting import retract
from scrubjay.write.grounds import ON_THE_LINE, Grounds, derived_labels, establish, require_room
from scrubjay.write.plan import Plan, open_claim
from scrubjay.write.subjects import inbox_route, pages_of, route
from scrubjay.write.submit import submit

_CANDIDATES_SHOWN = 20
# `soft` parks what has no clear place. What is false or forgotten stays out.
PARKABLE = ("ambiguous_subject", "canonical_target", "no_target")


def memory_write(space: Space, view: View, request: MemoryWriteRequest) -> MemoryWriteResponse:
    echo = {"action": request.action, "kind": request.kind or "fact", "confidence": request.confidence}
    try:
        answer = submit(space, view, request, plan_claim).response()
    except Rejected as refusal:
        if request.soft and request.content and request.action != "forget" and refusal.code in PARKABLE:
            parked = memory_write(space, view, replace(request, force_inbox=True, soft=False))
            if parked.result == "written":
                parked.result, parked.quarantined = "quarantined", True
                parked.message = f"{refusal.message} {parked.message}"
            return parked
        candidates = [Candidate.model_validate(candidate) for candidate in refusal.candidates]
        return MemoryWriteResponse.model_validate(
            {"result": "rejected", "message": refusal.message, "candidates": candidates, **echo}
        )
    return MemoryWriteResponse.model_validate({**vars(answer), **echo})


def plan_claim(space: Space, view: View, request: MemoryWriteRequest) -> Plan:
    if request.action != "forget" and not request.content:
        raise Malformed("invalid_request", "content: there is nothing to remember")
    if request.action == "write" and request.claim_id:
        raise Malformed("invalid_request", "claim_id: goes with the action replace or forget")
    if request.action == "forget" and request.force_inbox:
        raise Malformed("invalid_request", "force_inbox: a forget cannot be parked; propose it instead")
    plan = Plan.begin(space, view, "memory_write", request)
    grounds = establish(plan, request)
    if request.action == "write" or request.force_inbox:
        subject, labels = request.subject or DEFAULT_SUBJECT, derived_labels(plan, request, grounds.labels)
        new_as = "decision" if request.kind == "decision" and request.subject else "note"
        found = (
            inbox_route(space, subject, labels)
            if request.force_inbox
            else route(space, view, subject, request.scope, labels, new_as)
        )
        plan.open_route(found)
        timeline.place(plan, plan.draft(found.path, labels), _claim(plan, request, grounds), grounds)
    elif request.action == "forget":
        plan.result = "forgotten"
        for draft, claim in _targets(plan, request, grounds):
            retract(plan, draft, claim)
    else:
        plan.result, targets = "replaced", _targets(plan, request, grounds)
        draft, old = targets[-1]
        require_room(plan, request, draft.edit.labels, grounds.labels)
        new = replace(_claim(plan, request, grounds), kind=request.kind or old.kind, pinned=old.pinned)
        new = replace(new, everywhere=new.everywhere or inherited_mark(plan, draft, old))
        # Otherwise a correction of letter case would pass for a repeat.
        if request.claim_id or (new.text != old.text and gist(new.text) == gist(old.text)):
            supersede(plan, draft, [old], replace(new, key=new.key or old.key), grounds)
        else:
            timeline.place(plan, draft, new, grounds)
    return plan.finish()


def new_claim(plan: Plan, text: str, grounds: Grounds) -> Claim:
    return Claim(text, new_id("clm_"), by=plan.authority, since=grounds.at, src=grounds.references[:ON_THE_LINE])


def _claim(plan: Plan, request: MemoryWriteRequest, grounds: Grounds) -> Claim:
    key = name_key(request.key or "")
    claim = replace(new_claim(plan, request.content, grounds), everywhere="true" if request.everywhere else "")
    return replace(
        claim, kind=request.kind or "fact", key=key, confidence=request.confidence or "", terms=tuple(request.terms)
    )


def inherited_mark(plan: Plan, draft: Draft, old: Claim) -> str:
    """Return `everywhere` for a claim that takes the place of another, so that projects get the correction too."""
    page = plan.space.index.sources.by_path.get(draft.edit.path)
    if not page or page.header.labels.project or plan.authority == "user":
        return old.everywhere
    return "true" if reach_flags(old, subject_of(page), page.header.title) & EVERYWHERE else ""


def require_current(claim: Claim) -> None:
    if not claim.is_current:
        raise Rejected("claim_not_current", f"{claim.id} is already {claim.status}. Search for the current claim.")


def _targets(plan: Plan, request: MemoryWriteRequest, grounds: Grounds) -> list[tuple[Draft, Claim]]:
    if request.claim_id:
        return [open_claim(plan, request.claim_id, request.subject)]
    labels = derived_labels(plan, request, grounds.labels)
    subject = request.subject or DEFAULT_SUBJECT
    if request.key:
        plan.route = route(plan.space, plan.view, subject, request.scope, labels, "note")
        draft = plan.draft(plan.route.path, labels)
        if current := [claim for claim in timeline.with_key(draft, request.key) if claim.is_current]:
            return [(draft, claim) for claim in current]
    wanted, candidates = set(query_terms(f"{request.key or ''} {request.content}").content), []
    for source in pages_of(plan.space, plan.view, subject, request.scope, labels):
        for passage in plan.draft(source.path, source.header.labels).page.claims:
            if (claim := passage.claim) and claim.is_current:
                shared = len(wanted.intersection(query_terms(f"{claim.key} {claim.text}").content))
                candidates.append(
                    (-shared, {"path": source.path, "claim_id": claim.id, "key": claim.key, "text": claim.text})
                )
    shown = [candidate for _, candidate in sorted(candidates, key=lambda pair: pair[0])[:_CANDIDATES_SHOWN]]
    cause = (
        f"No current claim has the key {request.key!r}." if request.key else f"Which claim should I {request.action}?"
    )
    raise Rejected("no_target", f"{cause} Give the claim_id of one of the candidates, or of a search hit.", shown)


def supersede(plan: Plan, draft: Draft, old: list[Claim], new: Claim, grounds: Grounds) -> None:
    """Named outright, claims are replaced even if the new one is dated before them."""
    closing = {claim.id: claim for claim in old}
    if new.key:
        closing |= {claim.id: claim for claim in timeline.with_key(draft, new.key) if claim.is_current}
    dated = [c for c in closing.values() if c.since and not timeline.is_misdated(plan, c, seconds(new.since))]
    since = max([new.since, *(claim.since for claim in dated)], key=seconds)
    new = replace(new, since=since, rel=tuple(f"{SUPERSEDES}:{claim.id}" for claim in old))
    timeline.add(plan, draft, new, grounds)
    for claim in closing.values():
        require_current(claim)
        timeline.close(plan, draft, claim, since, new)
