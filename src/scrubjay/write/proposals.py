"""A proposal is a request that waits. Applying it plans it again, and goes on only if nothing it rests on has moved."""

from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from scrubjay.domain.errors import Conflict, Malformed, NotFound, ScrubjayError, Unavailable
from scrubjay.domain.records import RecordRequest, SkillRequest
from scrubjay.domain.review import (
    Proposal,
    ProposalRequest,
    ProposalsRequest,
    ProposalsResponse,
    ProposeRequest,
    ProposeResponse,
    VerdictRequest,
    VerdictResponse,
)
from scrubjay.domain.view import Labels, View
from scrubjay.domain.writes import MemoryWriteRequest, ReviseRequest, WriteRequest
from scrubjay.index.space import Space
from scrubjay.recall.diffs import visible_diff
from scrubjay.recall.evidence import look_up
from scrubjay.recall.readiness import await_index
from scrubjay.store.journal import hash_of
from scrubjay.write import submit
from scrubjay.write.claims import plan_claim
from scrubjay.write.gate import assess, judge
from scrubjay.write.paths import plan_write
from scrubjay.write.plan import Plan
from scrubjay.write.records import plan_record
from scrubjay.write.revisions import plan_revision
from scrubjay.write.skills import plan_skill
from scrubjay.write.submit import Planner, commit, footing, with_fresh_pages

_PLANNERS: dict[str, tuple[type, Planner[Any]]] = {
    "memory_write": (MemoryWriteRequest, plan_claim),
    "revise": (ReviseRequest, plan_revision),
    "write": (WriteRequest, plan_write),
    "skill": (SkillRequest, plan_skill),
    "record": (RecordRequest, plan_record),
}
_WITHOUT_TEXT = ("action", "kind", "target", "claim_id", "agent", "project")


def propose(space: Space, view: View, request: ProposeRequest) -> ProposeResponse:
    if request.dry_run:
        raise Malformed("invalid_request", "dry_run: a proposal changes no page, so it has none")
    values = {field.name: getattr(request, field.name) for field in fields(MemoryWriteRequest)}
    values["evidence"] = [*request.evidence, *request.source_paths]
    write = MemoryWriteRequest(**values)
    name = submit.propose(space, view, write, plan_claim, None, request.proposal_id)
    with space.lock:
        proposal = _describe(space, view, space.store.records.proposal(name))
    return ProposeResponse(proposal_id=name, path=proposal.target_path, proposal=proposal)


def _is_visible(space: Space, view: View, row: Any) -> bool:
    path, labels, _ = row.body["footing"]
    page = space.index.sources.by_path.get(path)
    if not view.allows(Labels(**labels)) or (page and not view.allows(page.header.labels)):
        return False
    # What it cites may have been relabelled since.
    evidence = row.body["request"].get("evidence", ())
    return not any(look_up(space, view, item).out_of_view for item in evidence if isinstance(item, str))


def _readable(space: Space, view: View, row: Any) -> tuple[str, dict[str, Any]]:
    """Return its diff and its request, without text that its page has lost since and that may now be private."""
    request, is_applied = row.body["request"], row.status == "applied"
    diff, is_whole = visible_diff(space, view, row.body["diff"], is_applied)
    # A replacement holds the whole page as it was.
    if request.get("kind") == "replace" and not view.sees_everything:
        is_whole &= request.get("expected_hash") == hash_of(space.store.read(row.body["footing"][0]))
    return diff, request if is_whole else {name: request[name] for name in _WITHOUT_TEXT if name in request}


def _find(space: Space, view: View, proposal_id: str, status: str | None = None) -> Any:
    row = space.store.records.proposal(proposal_id)
    if row is None or not _is_visible(space, view, row) or status not in (None, row.status):
        raise NotFound("proposal_not_found", f"There is no {f'{status} ' if status else ''}proposal {proposal_id!r}.")
    return row


def _describe(space: Space, view: View, row: Any) -> Proposal:
    body, (diff, request) = row.body, _readable(space, view, row)
    return Proposal(
        proposal_id=row.id,
        proposal_kind="semantic-write" if body["op"] == "memory_write" else body["op"],
        status=row.status,
        created_at=row.at,
        agent=request.get("agent") or body["view"]["name"],
        reason=request.get("reason"),
        held_because=body["because"] or None,
        source_paths=[item for item in request.get("evidence", ()) if isinstance(item, str)],
        target_path=body["footing"][0],
        diff=diff,
        risk=body["risk"],
        actions=[{"action": "write", **request, "risk": body["risk"]}],
        outcome=row.outcome,
    )


def list_proposals(space: Space, view: View, request: ProposalsRequest) -> ProposalsResponse:
    await_index(space)
    with space.lock:
        rows = [row for row in space.store.records.proposals(request.status) if _is_visible(space, view, row)]
        requests = [_readable(space, view, row)[1] for row in rows]
    summaries = {}
    for row, asked in zip(rows, requests, strict=True):
        summaries[row.id] = (
            f"{asked.get('action', 'write')} {row.body['footing'][0]}:"
            f" {(asked.get('description') or asked.get('content', ''))[:200]}"
        )
    return ProposalsResponse(count=len(rows), status=request.status, proposals=list(summaries), summaries=summaries)


def count_pending(space: Space, view: View) -> int:
    with space.lock:
        return sum(_is_visible(space, view, row) for row in space.store.records.proposals("pending"))


def get_proposal(space: Space, view: View, request: ProposalRequest) -> Proposal:
    await_index(space)
    with space.lock:
        return _describe(space, view, _find(space, view, request.proposal_id, request.status))


def _pending(space: Space, view: View, proposal_id: str) -> Any:
    row = _find(space, view, proposal_id)
    if row.status != "pending":
        raise Conflict("proposal_closed", f"The proposal {proposal_id!r} is already {row.status}.")
    return row


def _plan_again(space: Space, row: Any) -> Plan:
    """As its author would now, and dated as it was then."""
    kind, planner = _PLANNERS[row.body["op"]]
    request = row.body["request"]
    if kind is not WriteRequest and not any(isinstance(item, dict) for item in request.get("evidence", ())):
        request = {"at": row.at} | request
    author = TypeAdapter(View).validate_python(row.body["view"] | {"reviewed": True})
    try:
        plan = planner(space, author, TypeAdapter(kind).validate_python(request))
        cause = (
            None if footing(plan) == row.body["footing"] else "Its page, or a claim that it changes, is not as it was."
        )
    except Unavailable:
        raise
    except ScrubjayError as error:
        cause = error.message
    if cause:
        raise Conflict("proposal_apply_failed", f"{cause} Reject this proposal, and make a new one.")
    return plan


def apply_proposal(space: Space, view: View, request: VerdictRequest) -> VerdictResponse:
    def attempt() -> VerdictResponse:
        row = _pending(space, view, request.proposal_id)
        space.store.refresh([row.body["footing"][0]])
        await_index(space)
        plan = _plan_again(space, row)
        # A review lifts a hold, but the reviewer's own rights still bound what is written.
        plan.view = view
        judge(plan, assess(plan), allow_canonical=True)
        plan.change.proposal = row.id
        plan.change.provenance |= {"proposal": row.id, "approved_by": view.name}
        commit(plan)
        return VerdictResponse(
            proposal_id=row.id,
            status="applied",
            path=plan.path,
            applied=[edit.path for edit in plan.change.edits],
            claim_id=plan.claim.id if plan.claim else None,
            change_id=plan.change.id,
        )

    return with_fresh_pages(space, attempt)


def reject_proposal(space: Space, view: View, request: VerdictRequest) -> VerdictResponse:
    await_index(space)
    with space.writing():
        row = _pending(space, view, request.proposal_id)
        if row.body["view"]["name"] != view.name:
            view.require("review", "Rejecting another's proposal")
        space.store.records.close_proposal(row.id, "rejected", {"by": view.name, "reason": request.reason or ""})
    return VerdictResponse(proposal_id=row.id, status="rejected", path=row.body["footing"][0], applied=[])
