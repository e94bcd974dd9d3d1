"""Puts a batch of things that might be remembered to the gate, one by one."""

from collections import Counter
from typing import Any

from scrubjay.domain.errors import ScrubjayError, Unavailable
from scrubjay.domain.view import View
from scrubjay.domain.writes import CandidateClaim, CandidatesRequest, CandidatesResponse, Decision, MemoryWriteRequest
from scrubjay.index.space import Space
from scrubjay.write.claims import plan_claim
from scrubjay.write.plan import Plan
from scrubjay.write.submit import submit

_PRIVACY: dict[str, dict[str, Any]] = {
    "public_runtime": {"sensitivity": "public"},
    "shared_with_subject": {},
    "private_garden": {"private": True},
    # What an agent would have its persona be is its claim about itself.
    "soul_private": {"authority": "self", "private": True},
    "operator_diagnostic": {"private": True},
}
_SHARED = ("project", "dry_run", "reason", "agent", "session_id", "origin_surface")
_DECISIONS: dict[str, Any] = {"accept": "accepted", "hold": "held", "reject": "rejected"}


def consider(space: Space, view: View, request: CandidatesRequest) -> CandidatesResponse:
    decisions = [_decide(space, view, request, candidate, place) for place, candidate in enumerate(request.candidates)]
    counts = Counter(decision.decision for decision in decisions)
    return CandidatesResponse(
        accepted_count=counts["accepted"],
        held_count=counts["held"],
        rejected_count=counts["rejected"],
        decisions=decisions,
    )


def _plan_persona(space: Space, view: View, request: MemoryWriteRequest) -> Plan:
    plan = plan_claim(space, view, request)
    plan.shapes_persona = True
    return plan


def _decide(space: Space, view: View, batch: CandidatesRequest, candidate: CandidateClaim, place: int) -> Decision:
    fields: dict[str, Any] = dict(candidate)
    name, privacy = fields.pop("candidate_id", str(place)), fields.pop("privacy", "shared_with_subject")
    fields = {field: getattr(batch, field) for field in _SHARED} | fields | _PRIVACY[privacy]
    if "sensitivity" in candidate:
        fields["sensitivity"] = candidate["sensitivity"]
    planner = _plan_persona if privacy == "soul_private" else plan_claim
    try:
        outcome = submit(space, view, MemoryWriteRequest(**fields), planner, deliberate=False)
    except Unavailable:
        raise
    except ScrubjayError as error:
        return Decision(candidate_id=name, decision="rejected", reason=error.message)
    answer = outcome.response()
    return Decision(
        candidate_id=name,
        decision=_DECISIONS[outcome.verdict.decision],
        reason=answer.message,
        authority=outcome.plan.authority,
        target_path=answer.target_path,
        claim_id=answer.claim_id,
        change_id=answer.change_id,
        proposal_id=answer.proposal_id,
    )
