"""Search: select what the caller may see, rank it, and describe the best."""

import time
from functools import partial

import numpy as np

from scrubjay.domain.context import SearchRequest, SearchResponse
from scrubjay.domain.view import View
from scrubjay.index.rows import QUIET, Mask, Scores
from scrubjay.index.space import Space
from scrubjay.index.terms import matches, query_terms
from scrubjay.recall.exact import exact_pattern, find_exact
from scrubjay.recall.hits import Spans, make_hits
from scrubjay.recall.rank import Dense, rank
from scrubjay.recall.readiness import Shortfalls, await_index, query_vector
from scrubjay.recall.selection import Filter, select


def search(space: Space, view: View, request: SearchRequest) -> SearchResponse:
    started, shortfalls = time.perf_counter(), Shortfalls()
    query, mode, scope = request.query, request.mode, request.scope or {}
    await_index(space, shortfalls)
    vector = None if mode in ("bm25", "exact") else query_vector(space, query, shortfalls)
    if mode == "vector" and space.embedding.state == "off":
        shortfalls.add("model_unavailable", "Search is degraded to keywords only: embeddings are off.")
    if request.rerank in (True, "true"):
        shortfalls.warnings.append("There is no reranker, so this is the usual ranking.")
    with space.lock:
        index = space.index
        conditions = Filter.of("sessions" if mode == "recall" else request.corpus, scope, request.memory_types)
        allowed = select(index, view, conditions, scope, request.as_of, hidden=0 if mode == "exact" else QUIET)
        spans: Spans
        if mode == "exact":
            ranking, spans = find_exact(index, allowed, query), partial(_exact_spans, query)
        else:
            terms = query_terms(query)
            dense = None if vector is None else _dense(space, query, vector, allowed, shortfalls)
            match = None if dense and mode == "vector" else index.keywords.match(terms)
            ranking = rank(space, allowed, match, dense, request.k)
            spans = partial(matches, wanted=set(terms.content or terms.stop))
        hits = make_hits(space, ranking, request, spans)
    return SearchResponse(
        query=query,
        count=len(hits),
        results=hits,
        warnings=shortfalls.warnings,
        degraded=shortfalls.degraded,
        took_ms=round((time.perf_counter() - started) * 1000, 2),
    )


def _exact_spans(query: str, text: str) -> list[tuple[int, int]]:
    return [match.span() for match in exact_pattern(query).finditer(text)]


def _dense(space: Space, query: str, vector: Scores, allowed: Mask, shortfalls: Shortfalls) -> Dense:
    assert space.vectors
    cosines, valid = space.vectors.similarities(vector)
    if pending := np.count_nonzero(allowed > valid):
        shortfalls.add("embeddings_pending", f"Not yet embedded, and found by keyword only: {pending} passages.")
    return Dense(cosines, valid, space.embedding.coverage(query))
