"""The state of a space. Counts cover only what the view allows."""

import time
from collections import Counter

from scrubjay import __version__
from scrubjay.domain.page import MEMORY_TYPES
from scrubjay.domain.status import JobCounts, StatusResponse
from scrubjay.domain.view import View
from scrubjay.index.rows import CLAIM, CONTINUES, Mask
from scrubjay.index.space import Space
from scrubjay.recall.jobs import job_counts
from scrubjay.recall.selection import Filter, visible_passages, visible_sources

_POLL_SECONDS = 0.02


def _count(mask: Mask) -> int:
    return int(mask.sum())


def status(space: Space, view: View, model_view: View, wait: float = 0) -> StatusResponse:
    deadline = time.monotonic() + wait
    if wait:
        space.store.rescan()
        space.catch_up(wait)
    while time.monotonic() < deadline and space.is_busy:
        time.sleep(_POLL_SECONDS)
    with space.lock:
        index, embedding, store = space.index, space.embedding, space.store
        pages = visible_sources(index, view, Filter("durable"))
        episodes = visible_sources(index, view, Filter("sessions"))
        passages, flags = visible_passages(index, pages | episodes), index.rows["flags"]
        pending = _count(passages & space.pending_embeddings())
        embeddable = _count(passages & (index.rows["text_hash"] != 0) & space.embeddable())
        troubled = index.sources.select("problems", lambda source: source.header.problem is not None)
        faults = [fault for fault in (space.failure, store.pages_missing) if fault]
        notes = [space.watcher.problem if space.watcher and not faults else None]
        if embedding.problem:
            notes.append(
                f"Search is degraded to keywords only: the embedding model is unavailable ({embedding.problem})."
            )
        claims = passages & (flags & CLAIM > 0) & (index.rows["until"] > time.time())
        steps = _count(passages & (index.rows["step"] >= 0) & (flags & CONTINUES == 0))
        records = Counter(map(MEMORY_TYPES.__getitem__, index.sources["type"][pages].tolist()))
        records.update({"semantic": _count(claims), "episodic": steps})
        return StatusResponse(
            version=__version__,
            space=space.name,
            pages_folder=str(store.pages_folder) if view.is_owner and store.pages_folder else None,
            corpus_files=_count(pages),
            session_files=_count(episodes),
            claims=_count(claims),
            steps=steps,
            records=+records,
            files_indexed=_count(pages | episodes),
            chunks_indexed=_count(passages),
            vectors_indexed=0 if embedding.state == "off" else embeddable - pending,
            pending_files=len(index.backlog) if view.is_owner else min(len(index.backlog), 1),
            pending_embeddings=pending,
            files_with_problems=_count(troubled & (pages | episodes)) + view.is_owner * len(store.skipped),
            index_healthy=not faults,
            index_stale=bool(index.backlog),
            last_reindex_at=store.ledger.settings.get("last_reindex_at"),
            embedding_provider=embedding.provider,
            embedding_model=embedding.name,
            embedding_state=embedding.state,
            download=embedding.download,
            jobs=JobCounts(**job_counts(space, view, model_view)),
            tokens_today=store.jobs.spend() if view.is_owner else None,
            warnings=faults + [note for note in notes if note],
        )
