"""The state of a space. Counts cover only what the view allows."""

import time
from collections import Counter

import numpy as np

from scrubjay import __version__
from scrubjay.domain.page import MEMORY_TYPES, Problem
from scrubjay.domain.status import JobCounts, LeftOut, StatusResponse
from scrubjay.domain.view import View
from scrubjay.index.rows import CLAIM, CONTINUES, Mask
from scrubjay.index.space import Space
from scrubjay.recall.jobs import job_counts
from scrubjay.recall.selection import Filter, visible_passages, visible_sources
from scrubjay.recall.unasked import personal_pages_given

_POLL_SECONDS = 0.02
_NAMED = 5


def _count(mask: Mask) -> int:
    return int(mask.sum())


def _top(path: str) -> str:
    return "".join(path.partition("/")[:2])


def _left_out(space: Space) -> list[LeftOut]:
    """A top folder stands for its pages only if none of them was taken."""
    left_out, found = space.store.ignoring.left_out if space.store.ignoring else {}, []
    taken = set(map(_top, space.index.sources.by_path)) if left_out else set()
    for source, paths in left_out.items():
        places = dict.fromkeys(path if _top(path) in taken else _top(path) for path in paths)
        found.append(LeftOut(by=source, pages=len(paths), places=list(places)[:_NAMED]))
    return found


def _problems(space: Space, troubled: Mask) -> list[Problem]:
    sources = (space.index.sources.by_id[number] for number in np.flatnonzero(troubled).tolist())
    reasons = space.store.skipped | {source.path: source.header.problem or "" for source in sources}
    return [Problem(path=path, reason=reasons[path]) for path in sorted(reasons)[:_NAMED]]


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
        notes.append(store.backup.problem if store.backup and view.is_owner else None)
        if embedding.problem:
            notes.append(
                f"Search is degraded to keywords only: the embedding model is unavailable ({embedding.problem})."
            )
        claims = passages & (flags & CLAIM > 0) & (index.rows["until"] > time.time())
        steps = _count(passages & (index.rows["step"] >= 0) & (flags & CONTINUES == 0))
        records = Counter(map(MEMORY_TYPES.__getitem__, index.sources["type"][pages].tolist()))
        records.update({"semantic": _count(claims), "episodic": steps})
        injected, personal = personal_pages_given(space) if view.is_owner else (None, None)
        return StatusResponse(
            personal_pages=personal,
            personal_pages_injected=injected,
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
            left_out=_left_out(space) if view.is_owner else None,
            problems=_problems(space, troubled & (pages | episodes)) if view.is_owner else None,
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
