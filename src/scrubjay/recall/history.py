"""What the journal says of a page or a claim, as far as the view allows."""

from itertools import islice
from typing import Any

from scrubjay.domain.change import render_diff
from scrubjay.domain.claim import is_claim_id
from scrubjay.domain.episode import step_text
from scrubjay.domain.errors import NotFound
from scrubjay.domain.review import HistoryRequest, HistoryResponse, JournalEntry, Support, WhyRequest, WhyResponse
from scrubjay.domain.sentences import GAP
from scrubjay.domain.view import Labels, View
from scrubjay.index.masked_pages import masked_diff
from scrubjay.index.space import Space
from scrubjay.recall.diffs import visible_diff
from scrubjay.recall.evidence import look_up, references
from scrubjay.recall.read import clean_path, find_claim, not_found, read_page, visible_source
from scrubjay.recall.readiness import await_index
from scrubjay.recall.salience import salience

_STEP_CHARS = 2000
_CHANGES_IN_WHY = 50


def may_see_change(space: Space, view: View, change_id: str) -> bool:
    """Its pages must be allowed as they were then and as they are now."""
    records, sources = space.store.records, space.index.sources.by_path
    edits = records.edits(change_id)
    for path in {row.path for row in (*edits, *records.events_in(change_id))}:
        # A page that is gone may have had any labels when it went, unless this very change removed it.
        removed = any(edit.path == path and edit.after is None for edit in edits)
        if not (view.allows(sources[path].header.labels) if path in sources else view.is_owner or removed):
            return False
    return all(view.allows(Labels(**edit.labels)) for edit in edits)


def _entries(space: Space, view: View, target: str, most: int) -> list[JournalEntry]:
    changes = (change for change in space.store.records.changes_of(target) if may_see_change(space, view, change.id))
    return [journal_entry(space, view, change) for change in islice(changes, most)]


def _page_diff(space: Space, view: View, edit: Any) -> str:
    """Only the owner still reads what was forgotten."""
    diff = render_diff(edit.path, edit.splices)
    return diff if view.is_owner else masked_diff(space.store, diff, Labels(**edit.labels))


def journal_entry(space: Space, view: View, change: Any) -> JournalEntry:
    records = space.store.records
    diff = "".join(_page_diff(space, view, edit) for edit in records.edits(change.id))
    return JournalEntry(
        change_id=change.id,
        at=change.at,
        op=change.op,
        actor=change.actor,
        provenance=change.provenance,
        undone=change.state == "undone",
        events=[(event.event, event.target) for event in records.events_in(change.id)],
        diff=visible_diff(space, view, diff).diff,
    )


def history(space: Space, view: View, request: HistoryRequest) -> HistoryResponse:
    await_index(space)
    with space.lock:
        target, exists = request.target if is_claim_id(request.target) else clean_path(space, request.target), True
        try:
            find_claim(space, view, target) if is_claim_id(target) else visible_source(space, view, target)
        except NotFound:
            exists = False
        # A claim that was moved out of sight must not show through the page that it was on.
        hidden = not exists and is_claim_id(target) and bool(space.index.catalog.with_claim_id(target))
        entries = [] if hidden else _entries(space, view, target, request.limit + 1)
    if not (exists or entries):
        raise not_found(target)
    return HistoryResponse(target=target, changes=entries[: request.limit], truncated=len(entries) > request.limit)


def why(space: Space, view: View, request: WhyRequest) -> WhyResponse:
    await_index(space)
    with space.lock:
        source, row = find_claim(space, view, request.claim_id)
        passage = read_page(space, source.path).find(request.claim_id)
        if not (claim := passage and passage.claim):
            raise not_found(request.claim_id)
        return WhyResponse(
            claim_id=claim.id,
            path=source.path,
            text=claim.text,
            kind=claim.kind,
            key=claim.key or None,
            status=claim.status,
            authority=claim.by,
            since=claim.since or None,
            until=claim.until or None,
            salience=salience(space, row),
            relations=[relation.partition(":")[::2] for relation in claim.rel],
            evidence=[_support(space, view, *item) for item in references(space, claim).items()],
            changes=_entries(space, view, claim.id, _CHANGES_IN_WHY),
        )


def _support(space: Space, view: View, reference: str, span: tuple[int, int] | None) -> Support:
    cited = look_up(space, view, reference)
    if not (cited.source and cited.step):
        return Support(reference=reference, path=cited.source.path if cited.source else None)
    text = step_text(cited.step)
    # A gap has moved the words after it.
    span = None if span and 0 <= text.find(GAP) < span[1] else span
    start = max(span[0] - _STEP_CHARS // 2, 0) if span else 0
    return Support(
        reference=reference,
        path=cited.source.path,
        episode=cited.source.episode,
        step=cited.step["step"],
        agent=cited.source.header.agent,
        role=cited.step.get("role"),
        at=cited.step.get("at") or cited.step.get("recorded"),
        text=text[start : start + _STEP_CHARS],
        quote=text[span[0] : span[1]] if span else None,
    )
