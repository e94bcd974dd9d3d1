"""Turns ranked passages into hits: one for each step, claim or passage of a page."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from scrubjay.domain.context import Confidence, EvidenceClass, Hit, SearchRequest
from scrubjay.domain.errors import ScrubjayError
from scrubjay.domain.moments import day, now, seconds
from scrubjay.domain.page import MemoryType
from scrubjay.index.catalog import Stored
from scrubjay.index.index import Index
from scrubjay.index.rows import CLAIM, CONTESTED, EXTERNAL
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.rank import GOOD_MATCH, Ranking
from scrubjay.recall.read import read_page
from scrubjay.recall.salience import salience
from scrubjay.recall.snippets import turn_snippets
from scrubjay.recall.supersession import NO_SUCCESSOR

Spans = Callable[[str], list[tuple[int, int]]]

_CLASS_OF_FOLDER: dict[str, EvidenceClass] = {
    "inbox": "inbox",
    "archive": "archive",
    "sources": "raw",
    "logs": "raw",
    "wiki": "generated",
    "digests": "generated",
    **dict.fromkeys(("core", "people", "projects", "concepts", "decisions"), "canonical"),
}
_SHORT_SNIPPET = 160
_OLD_CONVERSATION = 30 * 86_400


def evidence_class(source: Source, flags: int) -> EvidenceClass:
    if source.episode is not None:
        return "session"
    if source.header.status == "superseded":
        return "archive"
    if source.header.generated:
        return "generated"
    if flags & EXTERNAL:
        return "raw"
    if by_folder := _CLASS_OF_FOLDER.get(source.path.partition("/")[0].casefold()):
        return by_folder
    if source.header.status == "raw":
        return "raw"
    return "canonical" if flags & CLAIM or source.header.canonical else "other"


def memory_type(source: Source, is_claim: bool) -> MemoryType:
    return "semantic" if is_claim and source.memory_type == "entity" else source.memory_type


def confidence(strength: float) -> Confidence:
    return "high" if strength >= 0.6 else "medium" if strength >= GOOD_MATCH else "low"


def _stale_warning(source: Source, stored: Stored, flags: int, asked_at: float) -> str | None:
    if flags & CONTESTED:
        return "This claim is contested."
    if source.episode is not None and stored.at and asked_at - seconds(stored.at) > _OLD_CONVERSATION:
        return f"From a conversation on {day(stored.at)}; it may no longer hold."
    return source.header.stale_warning


def overtaken(index: Index, ranking: Ranking, place: int) -> str | None:
    if (claim := ranking.outdated.get(ranking.ids[place])) is None:
        return None
    if claim == NO_SUCCESSOR:
        return "Superseded: what this says no longer holds."
    (stored,) = index.catalog.stored([claim])
    return f"Superseded since {day(stored.at or '')} by {stored.claim_id}: {stored.text[:_SHORT_SNIPPET]}"


def distinct(index: Index, ranking: Ranking) -> Iterator[int]:
    """Places in the ranking, leaving out all but the best passage of each step."""
    seen, sources, steps = set(), index.rows["source"], index.rows["step"]
    for place, row in enumerate(ranking.ids):
        if (step := (sources[row], steps[row])) not in seen:
            if steps[row] >= 0:
                seen.add(step)
            yield place


def make_hits(space: Space, ranking: Ranking, request: SearchRequest, spans: Spans) -> list[Hit]:
    index, rows = space.index, space.index.rows
    best = max(float(ranking.scores.max(initial=0)), 1e-9)
    places = list(islice(distinct(index, ranking), request.k))
    places = [place for place in places if not request.min_score or ranking.scores[place] >= best * request.min_score]
    ids = ranking.ids[places]
    columns = (rows[name][ids].tolist() for name in ("source", "step", "first_line", "last_line", "flags"))
    asked_at = seconds(request.asked_at or now())
    paragraphs, hits = turn_snippets(index, ranking, places) if rows["kind"][ids].any() else {}, []
    for place, stored, number, step, first, last, flags in zip(
        places, index.catalog.stored(ids.tolist()), *columns, strict=True
    ):
        source = index.sources.by_id[number]
        snippet = paragraphs.get(place, stored.text) if request.include_content else _shorten(stored.text, spans)
        hit = Hit(
            path=source.path,
            lines=f"{first}-{last}",
            snippet=snippet,
            evidence_class=evidence_class(source, flags),
            confidence=confidence(ranking.strength[place]),
            memory_type=memory_type(source, stored.claim_id is not None),
            stale_warning=overtaken(index, ranking, place) or _stale_warning(source, stored, flags, asked_at),
            title=stored.context if step < 0 else None,
            episode=source.episode,
            step=step if step >= 0 else None,
            role=stored.role,
            speaker=(stored.context or None) if step >= 0 else None,
            at=stored.at,
            claim_id=stored.claim_id,
            project=source.header.labels.project,
            highlights=spans(snippet) if request.highlight else None,
        )
        if request.debug:
            hit.score = round(float(ranking.scores[place]), 4)
            hit.score_normalized = round(float(ranking.scores[place]) / best, 4)
            hit.salience = salience(space, ranking.ids[place])
            hit.signals = {
                name: round(float(values[ranking.order[place]]), 4) for name, values in ranking.signals.items()
            }
            hit.frontmatter = None if source.episode is not None else _frontmatter(space, source.path)
        hits.append(hit)
    return hits


def _shorten(text: str, spans: Spans) -> str:
    if len(text) <= _SHORT_SNIPPET:
        return text
    first = next(iter(spans(text)), (0, 0))[0]
    start = max(0, min(first - _SHORT_SNIPPET // 4, len(text) - _SHORT_SNIPPET))
    return "…" * (start > 0) + text[start : start + _SHORT_SNIPPET] + "…" * (start + _SHORT_SNIPPET < len(text))


def _frontmatter(space: Space, path: str) -> dict[str, Any] | None:
    # The file may have gone bad since it was indexed, which is no reason to fail a search.
    with suppress(ScrubjayError, OSError):
        return read_page(space, path).frontmatter.values
    return None
