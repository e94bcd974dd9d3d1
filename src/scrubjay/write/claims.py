"""Plans and applies a write of one claim."""

from scrubjay.domain.change import Change, ClaimEvent, Edit
from scrubjay.domain.claim import Claim, new_id
from scrubjay.domain.errors import Conflict
from scrubjay.domain.view import View
from scrubjay.domain.writes import DEFAULT_SUBJECT, MemoryWriteRequest, MemoryWriteResponse
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index
from scrubjay.store.journal import PAGE_CHANGED
from scrubjay.write.pages import add_claim, frontmatter_lines, parsed
from scrubjay.write.subjects import Ambiguous, route

# An editor would have to save this many times within a few milliseconds to defeat a write.
_ATTEMPTS = 5


def memory_write(space: Space, view: View, request: MemoryWriteRequest) -> MemoryWriteResponse:
    for _ in range(_ATTEMPTS - 1):
        try:
            return _write(space, view, request)
        except Conflict as error:
            if error.code != PAGE_CHANGED:
                raise
    return _write(space, view, request)


def _write(space: Space, view: View, request: MemoryWriteRequest) -> MemoryWriteResponse:
    labels = view.labels_for_write(request.project, request.sensitivity)
    new_as = "decision" if request.kind == "decision" and request.subject else "note"
    answer = MemoryWriteResponse(
        result="rejected", resolved=False, action=request.action, kind=request.kind, message=""
    )
    with space.lock:
        await_index(space)
        found = route(space, view, request.subject or DEFAULT_SUBJECT, request.scope, labels, new_as)
        if isinstance(found, Ambiguous):
            answer.candidates = found.candidates
            answer.message = f"The subject could mean {', '.join(found.candidates)}. Give one of these as the subject."
            return answer
        answer.resolved, answer.subject_ref = True, found.subject_ref
        answer.target_path, answer.matched_by = found.path, found.matched_by
        edit = Edit(found.path, space.store.read(found.path), labels)
        if edit.before is None:
            edit.insert(0, frontmatter_lines({"title": found.title, "type": found.family}, labels), scaffold=True)
        elif parsed(edit).header.labels != labels:
            space.store.refresh([found.path])
            raise Conflict(PAGE_CHANGED, f"The labels of {found.path} keep changing; try again.")
        if request.dry_run:
            answer.result, answer.message = "preview", f"This would go to {found.path}."
            return answer
        if found.canonical and not request.allow_canonical:
            answer.message = f"{found.path} is canonical. Write again with allow_canonical if you mean it."
            return answer
        fields = ("agent", "session_id", "origin_surface", "reason", "source")
        change = Change("write", view.name, {name: value for name in fields if (value := getattr(request, name))})
        claim = Claim(
            request.content,
            new_id("clm_"),
            request.kind,
            by="user" if view.is_owner else "agent",
            confidence=request.confidence or "",
            since=change.at,
        )
        add_claim(edit, claim)
        change.edits.append(edit)
        change.events.append(ClaimEvent(claim.id, found.path, "written", {}))
        space.store.commit(change)
        answer.indexed = space.catch_up(path=found.path)
    answer.result, answer.message = "written", f"Written to {found.path}."
    answer.claim_id, answer.change_id = claim.id, change.id
    return answer
