"""Plans revisions of claims that are named by their ids."""

from dataclasses import replace

from scrubjay.domain.claim import Claim, is_claim_id
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Malformed, Rejected
from scrubjay.domain.view import View
from scrubjay.domain.writes import ReviseRequest
from scrubjay.index.space import Space
from scrubjay.recall.evidence import references
from scrubjay.recall.read import find_claim, visible_source
from scrubjay.write import timeline
from scrubjay.write.claims import inherited_mark, new_claim, require_current, supersede
from scrubjay.write.draft import Draft, set_frontmatter
from scrubjay.write.forgetting import retract
from scrubjay.write.gate import least
from scrubjay.write.grounds import ON_THE_LINE, Grounds, derived_labels, establish, require_room
from scrubjay.write.plan import Plan, open_claim
from scrubjay.write.subjects import route

_NUDGES = {"reinforce": ("reinforced", 1), "penalize": ("penalized", -1)}


def plan_revision(space: Space, view: View, request: ReviseRequest) -> Plan:
    action = request.action
    by_another = action == "supersede" and len(request.others) == 1 and not request.content
    if (action in ("supersede", "fork", "merge") and not by_another) != bool(request.content):
        raise Malformed("invalid_request", f"content: {action} {'takes none' if request.content else 'needs it'}")
    plan = Plan.begin(space, view, "revise", request)
    plan.result, grounds = "revised", establish(plan, request)
    if not is_claim_id(request.target):
        _revise_page(plan, request)
        return plan.finish()
    draft, claim = open_claim(plan, request.target)
    plan.claim, path = claim, draft.edit.path
    if action == "retract":
        retract(plan, draft, claim)
        return plan.finish()
    require_current(claim)
    if action in ("fork", "merge"):
        _derive(plan, request, grounds, draft, claim)
        return plan.finish()
    others = [find_claim(space, view, other)[0].header.labels for other in request.others]
    require_room(plan, request, draft.edit.labels, [*grounds.labels, *others])
    if by_another:
        home, successor = open_claim(plan, request.others[0])
        if home is not draft or successor.id == claim.id:
            raise Rejected("labels_differ", "A claim can only give way to another claim of its own page.")
        require_current(successor)
        timeline.close(plan, draft, claim, successor.since or plan.change.at, successor)
    elif action == "supersede":
        new = replace(new_claim(plan, request.content, grounds), kind=claim.kind, key=claim.key, pinned=claim.pinned)
        supersede(plan, draft, [claim], replace(new, everywhere=inherited_mark(plan, draft, claim)), grounds)
    elif action == "contest":
        relations = (*claim.rel, *(f"contested_by:{other}" for other in request.others))
        draft.put(replace(claim, status="contested", rel=tuple(dict.fromkeys(relations))))
        plan.note(claim.id, path, "contested", against=grounds.references)
    elif action in _NUDGES:
        event, sign = _NUDGES[action]
        plan.note(claim.id, path, event, salience=sign * request.amount, evidence=grounds.for_journal * sign)
    else:
        plan.claim = replace(claim, pinned="true" if action == "pin" else "")
        draft.put(plan.claim)
        plan.note(claim.id, path, f"{action}ned")
    return plan.finish()


def _revise_page(plan: Plan, request: ReviseRequest) -> None:
    source = visible_source(plan.space, plan.view, request.target)
    if is_episode_path(source.path) or request.action not in (*_NUDGES, "pin", "unpin"):
        raise Rejected("not_revisable", f"{request.action} takes a claim's id. Episodes are never revised.")
    edit = plan.edit(source.path, source.header.labels)
    if request.action in _NUDGES:
        event, sign = _NUDGES[request.action]
        plan.note(source.path, source.path, event, salience=sign * request.amount)
    else:
        set_frontmatter(edit, {"pinned": request.action == "pin"})


def _derive(plan: Plan, request: ReviseRequest, grounds: Grounds, first: Draft, claim: Claim) -> None:
    """A fork stands beside its source, and a merge takes the place of its sources."""
    merging = request.action == "merge"
    others = [open_claim(plan, other) for other in dict.fromkeys(request.others) if merging and other != claim.id]
    parents = [(first, claim), *others]
    if len({draft.edit.labels.project for draft, _ in parents}) > 1:
        raise Rejected("mixed_sources", "Claims of different projects cannot be merged.")
    sources = [draft.edit.labels for draft, _ in parents] + grounds.labels
    stays = replace(
        request, project=first.edit.labels.project, sensitivity=request.sensitivity or first.edit.labels.sensitivity
    )
    labels, draft = derived_labels(plan, stays, sources), first
    if labels != first.edit.labels:
        found = route(plan.space, plan.view, first.edit.path, None, labels, "note")
        plan.open_route(found)
        draft, plan.path, plan.labels = plan.draft(found.path, labels), found.path, labels
    # Rewording does not make web text anyone's own word.
    if any(parent.by == "external" for _, parent in parents) and not (plan.view.is_owner or plan.view.reviewed):
        plan.authority = least(plan.authority, "external")
    new = replace(
        new_claim(plan, request.content, grounds),
        kind=claim.kind,
        rel=tuple(f"derived_from:{parent.id}" for _, parent in parents),
    )
    evidence = grounds.for_journal
    if merging:
        keys = {parent.key for _, parent in parents} - {""}
        evidence = [item for _, parent in parents for item in references(plan.space, parent).items()] + evidence
        cited = tuple(dict.fromkeys(reference for reference, _ in evidence))
        new = replace(
            new,
            key=keys.pop() if len(keys) == 1 else "",
            src=cited[:ON_THE_LINE],
            pinned=max(p.pinned for _, p in parents),
            everywhere=min(inherited_mark(plan, home, parent) for home, parent in parents),
            terms=tuple(dict.fromkeys(t for _, p in parents for t in p.terms)),
        )
        for home, parent in parents:
            require_current(parent)
            timeline.close(plan, home, parent, new.since, new)
    plan.claim = new
    draft.put(new, known=False)
    plan.note(new.id, draft.edit.path, "written", at=new.since, evidence=evidence)
