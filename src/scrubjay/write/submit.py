"""Runs a planner, puts its plan to the gate, and then previews, holds or applies it."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from scrubjay.domain.errors import Conflict, Rejected
from scrubjay.domain.view import View
from scrubjay.domain.writes import ChangeRequest, ChangeResponse, Preview, Risk
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index
from scrubjay.store.journal import PAGE_CHANGED
from scrubjay.write.gate import Verdict, assess, judge
from scrubjay.write.plan import Plan

T = TypeVar("T")
Q = TypeVar("Q", bound=ChangeRequest)
Planner = Callable[[Space, View, Q], Plan]

# An editor would have to save this many times within a few milliseconds to defeat a write.
_ATTEMPTS = 5
_DONE = {
    "written": "Written to",
    "replaced": "Replaced in",
    "forgotten": "Forgotten in",
    "revised": "Revised in",
    "undone": "Undone in",
    "quarantined": "Parked in",
}


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    risk: Risk
    verdict: Verdict
    applied: bool = False
    indexed: bool = False
    proposal_id: str | None = None

    def response(self) -> ChangeResponse:
        plan, route, verdict = self.plan, self.plan.route, self.verdict
        answer = ChangeResponse(
            result="preview",
            message=f"This would go to {plan.path}.{plan.remark} {verdict.reason}".strip(),
            resolved=True,
            subject_ref=route.subject_ref if route else None,
            target_path=plan.path,
            evidence_path=plan.evidence_path,
            matched_by=route.matched_by if route else "claim_id",
            indexed=self.indexed,
            repeat=plan.repeat,
            superseded=plan.closed,
        )
        if self.applied:
            answer.result, answer.change_id = plan.result, None if plan.is_empty_repeat else plan.change.id
            answer.claim_id = plan.claim.id if plan.claim else None
            answer.message = f"{'Already in' if plan.repeat else _DONE[plan.result]} {plan.path}.{plan.remark}"
            return answer
        if self.proposal_id:
            answer.result, answer.proposal_id = "held", self.proposal_id
            answer.message = f"{verdict.reason} It waits as proposal {self.proposal_id}."
        answer.preview = Preview(
            target_subject_ref=answer.subject_ref,
            target_path=plan.path,
            family=route.family if route else None,
            canonical_target=self.risk.canonical_target,
            match_confidence="medium" if answer.matched_by in ("alias", "new") else "high",
            diff=plan.diff(),
            risk=self.risk.model_copy(update={"rejected": verdict.decision == "reject"}),
        )
        return answer


def with_fresh_pages(space: Space, act: Callable[[], T]) -> T:
    """Run `act` under the space's lock, and again if a page changed beneath it."""
    await_index(space)
    for attempts_left in reversed(range(_ATTEMPTS)):
        with space.store.editing_pages():
            await_index(space)
            try:
                return act()
            except Conflict as error:
                if error.code != PAGE_CHANGED or not attempts_left:
                    raise
    raise AssertionError


def commit(plan: Plan) -> bool:
    """Returns whether the index has caught up with it."""
    plan.space.store.commit(plan.change)
    paths = [*(edit.path for edit in plan.change.edits), *plan.change.episodes]
    return all(plan.space.catch_up(path=path) for path in paths)


def submit(space: Space, view: View, request: Q, planner: Planner[Q], *, deliberate: bool = True) -> Outcome:
    def attempt() -> Outcome:
        plan = planner(space, view, request)
        risk = assess(plan)
        verdict = judge(plan, risk, allow_canonical=request.allow_canonical, deliberate=deliberate)
        if request.dry_run:
            return Outcome(plan, risk, verdict)
        if verdict.decision == "reject":
            raise Rejected(verdict.code, verdict.reason)
        if verdict.decision == "hold":
            return Outcome(plan, risk, verdict, proposal_id=hold(plan, request, risk, verdict.reason))
        return Outcome(plan, risk, verdict, applied=True, indexed=plan.is_empty_repeat or commit(plan))

    return with_fresh_pages(space, attempt)


def propose(
    space: Space, view: View, request: Q, planner: Planner[Q], because: str | None, name: str | None = None
) -> str:
    """Hold a request for review, whatever the gate would allow. Returns the proposal's id."""

    def attempt() -> str:
        plan = planner(space, view, request)
        risk = assess(plan)
        return hold(plan, request, risk, judge(plan, risk, allow_canonical=True).reason or because, name)

    return with_fresh_pages(space, attempt)


def footing(plan: Plan) -> list[Any]:
    """What a reviewer's approval rests on: where it goes, and what it takes away."""
    replaced = [
        line for edit in plan.change.edits for splice in edit.splices if not splice.scaffold for line in splice.old
    ]
    taken = sorted(f"{claim.id} {claim.status} {claim.text}" for claim in plan.touched) if plan.claim else replaced
    return [plan.path, asdict(plan.labels), hashlib.sha256(repr(taken).encode()).hexdigest()]


def hold(plan: Plan, request: ChangeRequest, risk: Risk, because: str | None, proposal_id: str | None = None) -> str:
    """Keep the request for review. The same request again is the same proposal, also once it has been rejected."""
    records = plan.space.store.records
    fields = TypeAdapter(type(request)).dump_python(request, mode="json", exclude_defaults=True, warnings=False)
    rests_on = footing(plan)
    chosen = proposal_id or f"prp_{hashlib.sha256(repr([plan.view.name, fields, rests_on]).encode()).hexdigest()[:12]}"
    if known := records.proposal(chosen):
        if proposal_id and (known.body["request"], known.body["view"]["name"]) != (fields, plan.view.name):
            raise Conflict("proposal_exists", f"The id {proposal_id!r} is taken. Choose another.")
        return chosen
    body = {
        "op": plan.change.op,
        "request": fields,
        "view": to_jsonable_python(plan.view, exclude={"excluded"}),
        "footing": rests_on,
        "diff": plan.diff(),
        "risk": risk.model_dump(),
        "because": because,
    }
    records.add_proposal(chosen, plan.change.at, body)
    return chosen
