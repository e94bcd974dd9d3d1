"""Search: select what the caller may see, rank it, and describe the best."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import zip_longest

import numpy as np

from scrubjay.domain.context import SearchRequest, SearchResponse, reranks
from scrubjay.domain.moments import time_of_asking
from scrubjay.domain.named_periods import period_asked_about
from scrubjay.domain.periods import Period
from scrubjay.domain.redaction import redact
from scrubjay.domain.view import View
from scrubjay.index.keywords import Match
from scrubjay.index.rows import QUIET, Kind, Mask, Scores
from scrubjay.index.space import Space
from scrubjay.index.terms import matches, query_terms
from scrubjay.recall.cues import Cues, read_cues
from scrubjay.recall.exact import exact_pattern, find_exact
from scrubjay.recall.hits import Spans, make_hits
from scrubjay.recall.rank import Ranking, rank
from scrubjay.recall.readiness import Shortfalls, await_index, query_vector
from scrubjay.recall.rerank import best_texts, reranked
from scrubjay.recall.selection import Filter, Wanted, select, visible_sources
from scrubjay.recall.signals import Dense
from scrubjay.recall.timeline import active_in, requests_in

_NO_SECOND_STAGE = "This is the usual ranking: `rerank` needs a local embedding model, and a mode that uses it."


@dataclass(frozen=True)
class Found:
    ranking: Ranking
    cues: Cues
    dense: Dense | None
    match: Match | None


@dataclass(frozen=True)
class Searched:
    """What a search's hits were made from."""

    wanted: Wanted
    ranking: Ranking
    spans: Spans
    count: int
    # None for an exact search.
    found: Found | None = None


@contextmanager
def retrieve(
    space: Space,
    wanted: Wanted,
    query: str,
    shortfalls: Shortfalls,
    *,
    count: int = 10,
    mode: str = "hybrid",
    asked_at: datetime | str | None = None,
    rerank: bool = False,
) -> Iterator[Found]:
    """Rank passages for a query. Their ids are good while this is open, as it holds the space's lock."""
    terms = query_terms(query)
    with space.lock:
        allowed = select(space.index, wanted).allowed
        cues = read_cues(query, terms, time_of_asking(asked_at), space.index.rows, allowed)
    vector = None if mode == "bm25" else query_vector(space, cues.topic, shortfalls)

    def find(shortfalls: Shortfalls) -> Found:
        selection = select(space.index, wanted)
        dense = None if vector is None else _dense(space, cues.topic, vector, selection.allowed, shortfalls)
        match = None if dense and mode == "vector" else space.index.keywords.match(terms)
        return Found(rank(space, selection, cues, match, dense, count, literal=mode == "bm25"), cues, dense, match)

    closeness = None
    if rerank and vector is not None and shortfalls.seconds_left() > 0:
        # The model runs without the lock, so the ranking is made again afterwards.
        with space.lock:
            texts = best_texts(space.index, find(Shortfalls()).ranking)
        closeness = space.embedding.token_closeness(redact(cues.topic), texts)
    if rerank and closeness is None:
        shortfalls.warnings.append(_NO_SECOND_STAGE)
    with space.lock:
        found = find(shortfalls)
        if closeness and found.dense:
            found = replace(found, ranking=reranked(space.index, found.ranking, closeness, found.dense.coverage**2))
        yield found


def _dense(space: Space, query: str, vector: Scores, allowed: Mask, shortfalls: Shortfalls) -> Dense:
    assert space.vectors
    closeness = space.vectors.closeness(vector)
    missing = np.flatnonzero(allowed > closeness.valid)
    missing = missing[space.embeddable()[missing]] if space.embedding.view else missing
    if pending := np.count_nonzero(space.index.rows["text_hash"][missing]):
        shortfalls.add("embeddings_pending", f"Not yet embedded, and found by keyword only: {pending} passages.")
    return Dense(closeness, space.embedding.coverage(query))


def _work_of_a_period(
    space: Space, wanted: Wanted, count: int, period: Period, usual: Ranking, shortfalls: Shortfalls
) -> Ranking | None:
    """Answer "what did I work on last Tuesday?" with the requests of that day's coding conversations, in turn.

    The best of the usual hits that are from pages and chats keep a place, as a journal may answer it too.
    """
    index = space.index
    allowed, among = select(index, wanted).allowed, visible_sources(index, wanted.view, wanted.conditions)
    sources = [index.sources.by_id[number] for number in active_in(index, among, period).tolist()]
    if not any(source.is_work for source in sources):
        return None
    sources.sort(key=lambda source: not source.is_substantial)
    asked = [[row for row, _ in requests_in(index, source, period)] for source in sources[:count]]
    requests = [row for rows in zip_longest(*asked) for row in rows if row is not None and allowed[row]]
    others = [
        row for row in usual.ids[index.rows["kind"][usual.ids] == Kind.NONE].tolist() if row not in usual.outdated
    ]
    first = max(count - len(others[: count // 3]), 1)
    ids = np.array(list(dict.fromkeys([*requests[:first], *others[:count], *requests[first:]])), np.intp)
    if len(sources) > 1:
        shortfalls.warnings.append(f"That period has {len(sources)} conversations. The timeline lists them all.")
    scores = np.ones(len(ids), np.float32)
    return Ranking(ids, scores, {"period": scores}, np.arange(len(ids)), scores) if requests else None


@contextmanager
def _ranked(
    space: Space, wanted: Wanted, request: SearchRequest, shortfalls: Shortfalls
) -> Iterator[tuple[Ranking, Spans, Found | None]]:
    """Rank as a search asks, and hold the space's lock meanwhile. `Spans` finds the query's words in a text."""
    query = request.query
    if request.mode == "exact":
        shortfalls.warnings += [_NO_SECOND_STAGE] * reranks(request.rerank)
        with space.lock:
            yield (
                find_exact(space.index, select(space.index, wanted).allowed, query),
                partial(_exact_spans, query),
                None,
            )
        return
    with retrieve(
        space,
        wanted,
        query,
        shortfalls,
        count=request.k,
        mode=request.mode,
        asked_at=request.asked_at,
        rerank=reranks(request.rerank),
    ) as found:
        period, terms = period_asked_about(query, time_of_asking(request.asked_at)), found.cues.terms
        if ranking := period and _work_of_a_period(space, wanted, request.k, period, found.ranking, shortfalls):
            yield ranking, lambda _: [], None
        else:
            yield found.ranking, partial(matches, wanted=set(terms.content or terms.stop)), found


def search(
    space: Space, view: View, request: SearchRequest, as_text: Callable[[Searched], str] | None = None
) -> SearchResponse:
    started, shortfalls = time.perf_counter(), Shortfalls()
    query, mode, scope = request.query, request.mode, request.scope or {}
    await_index(space, shortfalls)
    if mode == "vector" and space.embedding.state == "off":
        shortfalls.add("model_unavailable", "Search is degraded to keywords only: embeddings are off.")
    conditions = Filter.of("sessions" if mode == "recall" else request.corpus, scope, request.memory_types)
    wanted = Wanted(
        view, conditions, 0 if mode == "exact" else QUIET, scope.get("since"), scope.get("until"), request.as_of
    )
    with _ranked(space, wanted, request, shortfalls) as (ranking, spans, found):
        hits = make_hits(space, ranking, request, spans)
        text = as_text(Searched(wanted, ranking, spans, len(hits), found)) if as_text else None
    return SearchResponse(
        query=query,
        count=len(hits),
        results=hits,
        warnings=shortfalls.warnings,
        degraded=shortfalls.degraded,
        took_ms=round((time.perf_counter() - started) * 1000, 2),
        text=text,
    )


def _exact_spans(query: str, text: str) -> list[tuple[int, int]]:
    return [match.span() for match in exact_pattern(query).finditer(text)]
