"""A dream tidies memory. What needs no model is done here; the rest is queued."""

import time
from collections import defaultdict
from contextlib import suppress

import numpy as np

from scrubjay.domain.claim import Claim, new_id
from scrubjay.domain.errors import Conflict, Invalid, NotFound
from scrubjay.domain.job import DreamResponse
from scrubjay.domain.moments import parse_moment
from scrubjay.domain.page import FORGOTTEN, LinkRequest
from scrubjay.domain.view import OWNER, Labels
from scrubjay.domain.writes import ReviseRequest
from scrubjay.index.rows import CLAIM, CONTESTED
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.learn.digests import queue_digests
from scrubjay.learn.habits import propose_habits
from scrubjay.learn.work import view_for
from scrubjay.recall.links import Graph, link
from scrubjay.recall.read import read_page
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import visible_sources
from scrubjay.store.exclusions import with_exclusions
from scrubjay.store.jobs import job_id
from scrubjay.write.revisions import plan_revision
from scrubjay.write.submit import submit

_DUE_SECONDS, _DUE_CONVERSATIONS = 86_400, 5
_LAST_AT, _LAST_SEQUENCE, _ENDED = "dream at", "dream sequence", "conversations ended"
_STALE_WORK_SECONDS = 30 * 86_400
_MOST_REPORTED, _MOST_TIDIED = 50, 10


def note_ended(space: Space, episode: str) -> None:
    """A conversation counts once, however often its end is reported."""
    jobs, name = space.store.jobs, f"ended {job_id('extract', episode)}"
    last = jobs.counter(_LAST_AT) or 0
    if jobs.counter(name) != last:
        with space.store.ledger.transaction():
            jobs.set_counter(name, last)
            jobs.set_counter(_ENDED, (jobs.counter(_ENDED) or 0) + 1)


def queue_dream(space: Space, force: bool) -> tuple[bool, str]:
    """The caller holds the space's lock."""
    jobs, now = space.store.jobs, int(time.time())
    if (first := jobs.counter("first idle")) is None:
        jobs.set_counter("first idle", first := now)
    ended, waited = jobs.counter(_ENDED) or 0, abs(now - (jobs.counter(_LAST_AT) or first))
    if not force and jobs.counter(_LAST_SEQUENCE) == space.store.ledger.sequence:
        return False, "Nothing has changed since the last dream."
    if not force and ended < _DUE_CONVERSATIONS and waited < _DUE_SECONDS:
        return False, f"Due after 24 hours or 5 conversations. So far: {waited // 3600} and {ended}."
    reason = "It was asked for." if force else f"{waited // 3600} hours and {ended} conversations have passed."
    jobs.put(space.name, "dream", "memory", Labels(sensitivity="hyper", sealed=True), None, reason)
    return True, reason


def dream(space: Space) -> DreamResponse:
    await_index(space)
    pass_id, jobs = new_id("drm_"), space.store.jobs
    view = with_exclusions(OWNER, space.store.ledger)
    with space.lock:
        index, rows = space.index, space.index.rows
        current = (rows["flags"] & CLAIM > 0) & (rows["until"] == np.inf) & visible_sources(index, view)[rows["source"]]
        counts = np.bincount(rows["source"][current], minlength=index.sources.size)
        pages = [s for s in index.sources if s.episode is None and s.header.status != FORGOTTEN]
        pages = [page for page in pages if view.allows(page.header.labels)]
        disputed = np.flatnonzero(current & (rows["flags"] & CONTESTED > 0))[:_MOST_REPORTED]
        contested = [stored.claim_id or "" for stored in index.catalog.stored(disputed.tolist())]
        edges = Graph(space, view).outgoing(pages)
        linked = {end.id for origin, _, to in edges if to and to is not origin for end in (origin, to)}
        since = jobs.counter(_LAST_SEQUENCE) or 0
    crowded = [page for page in pages if counts[page.id] > 1 and page.is_injectable]
    merged = sum(_merge_duplicates(space, page, pass_id) for page in crowded if page.sequence > since)
    proposals = propose_habits(space)
    broken = link(space, view, LinkRequest(op="lint", max_edges=_MOST_REPORTED)).broken or []
    with space.lock, space.store.ledger.transaction():
        untidy = [page for page in crowded if page.sequence > (jobs.counter(job_id("tidy", page.path)) or 0)]
        # Pages whose jobs are held would otherwise take these places at every dream.
        waiting = {job.scope for job in jobs.listed(OWNER.allows, ["pending"]) if job.kind == "tidy"}
        for page in sorted(untidy, key=lambda page: (page.path in waiting, -counts[page.id]))[:_MOST_TIDIED]:
            reason = "It changed since it was last tidied."
            jobs.put(space.name, "tidy", page.path, page.header.labels, None, reason, pass_id=pass_id)
        queued = min(len(untidy), _MOST_TIDIED) + queue_digests(space, pass_id)
        for name, value in ((_LAST_AT, int(time.time())), (_LAST_SEQUENCE, space.store.ledger.sequence), (_ENDED, 0)):
            jobs.set_counter(name, value)
    orphaned = (page.path for page in pages if page.id not in linked and not counts[page.id] and page.is_injectable)
    return DreamResponse(
        pass_id=pass_id,
        merged=merged,
        stale=sorted(page.path for page in pages if _is_stale(page))[:_MOST_REPORTED],
        contested=contested,
        orphaned=sorted(orphaned)[:_MOST_REPORTED],
        broken_links=[f"{edge.from_path}:{edge.line} -> {edge.to}" for edge in broken],
        proposals=proposals,
        queued=queued,
    )


def _is_stale(page: Source) -> bool:
    unfinished = page.memory_type == "working" and page.header.status != "done"
    return (unfinished and time.time() - page.date > _STALE_WORK_SECONDS) or bool(page.header.stale_warning)


def _merge_duplicates(space: Space, page: Source, pass_id: str) -> int:
    """Claims that say the same under one key, as after two pages were joined by hand."""
    groups: defaultdict[tuple[str, str], dict[str, Claim]] = defaultdict(dict)
    view, merged = view_for(space, page.header.labels), 0
    # A page that is being edited just now waits for the next pass.
    with suppress(Invalid, Conflict, NotFound):
        for passage in read_page(space, page.path).claims:
            if (claim := passage.claim) and claim.status == "active" and claim.by != "external":
                groups[passage.gist, claim.key][claim.id] = claim
        for first, *others in (group.values() for group in groups.values() if len(group) > 1):
            request = ReviseRequest(
                action="merge",
                target=first.id,
                content=first.text,
                others=[claim.id for claim in others],
                at=parse_moment(first.since) if first.since else None,
                session_id=pass_id,
                origin_surface="dream",
            )
            merged += submit(space, view, request, plan_revision, deliberate=False).applied
    return merged
