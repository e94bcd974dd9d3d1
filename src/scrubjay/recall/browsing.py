"""Lists pages, and what was learned lately."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice

import numpy as np

from scrubjay.domain.browsing import (
    ActivityRequest,
    ActivityResponse,
    Day,
    Learned,
    PagesRequest,
    PagesResponse,
    PageSummary,
)
from scrubjay.domain.errors import Invalid
from scrubjay.domain.moments import time_of_asking
from scrubjay.domain.view import View
from scrubjay.domain.zones import DAY, clock_seconds
from scrubjay.index.rows import CLAIM, CONTINUES, Mask
from scrubjay.index.space import Space
from scrubjay.recall.history import may_see_change
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Filter, Wanted, is_date, select, visible_sources

_CHANGES_LOOKED_AT = 1000


def list_pages(space: Space, view: View, request: PagesRequest) -> PagesResponse:
    await_index(space)
    prefix = f"{request.folder.strip('/')}/".lstrip("/")
    with space.lock:
        sources = space.index.sources
        numbers = np.flatnonzero(visible_sources(space.index, view, Filter("durable")))
        newest = map(sources.by_id.__getitem__, sources.newest_first(numbers).tolist())
        pages = [source for source in newest if source.path.startswith(prefix)]
    inside = (page.path[len(prefix) :].partition("/") for page in pages)
    listed = [
        PageSummary(
            path=page.path,
            title=page.header.title,
            type=page.header.type,
            description=page.header.description,
            project=page.header.labels.project,
            sensitivity=page.header.labels.stated_sensitivity,
            date=page.day,
        )
        for page in pages[request.offset :][: request.limit]
    ]
    folders = Counter(name for name, is_folder, _ in inside if is_folder)
    return PagesResponse(pages=listed, total_count=len(pages), folders=dict(sorted(folders.items())))


def activity(space: Space, view: View, request: ActivityRequest) -> ActivityResponse:
    await_index(space)
    asked_at = time_of_asking(request.asked_at)
    if not request.days <= asked_at.toordinal() < date.max.toordinal():
        raise Invalid("invalid_request", "asked_at: those days are beyond the calendar.")
    today = datetime.combine(asked_at, time(), asked_at.tzinfo)
    # The start of each day, and the end of the last. They are not all 24 hours apart.
    midnights = [today + timedelta(n) for n in range(1 - request.days, 2)]
    with space.lock:
        index, allowed = space.index, select(space.index, Wanted(view)).allowed
        recent = np.flatnonzero(allowed & (index.rows["at"] >= midnights[0].timestamp() - DAY))
        when, flags = index.rows["at"][recent], index.rows["flags"][recent]
        # Place 0 is for what came before the first day.
        days = np.where(
            is_date(when),
            np.searchsorted([clock_seconds(midnight) for midnight in midnights], when, "right"),
            np.searchsorted([midnight.timestamp() for midnight in midnights], when, "right"),
        )
        steps = np.bincount(
            days[(index.rows["step"][recent] >= 0) & (flags & CONTINUES == 0)], minlength=len(midnights)
        )
        claims = np.bincount(days[flags & CLAIM > 0], minlength=len(midnights))
        learned = list(islice(_learned(space, view, allowed), request.limit))
    counted = [Day(day=str(at.date()), steps=steps[n], claims=claims[n]) for n, at in enumerate(midnights[:-1], 1)]
    return ActivityResponse(learned=learned, days=counted)


def _learned(space: Space, view: View, allowed: Mask) -> Iterator[Learned]:
    """What still holds, each once."""
    index, records, seen = space.index, space.store.records, set()
    for change in records.latest(_CHANGES_LOOKED_AT):
        if change.state != "done" or change.op in ("purge", "undo") or not may_see_change(space, view, change.id):
            continue
        about = {"at": change.at, "agent": change.provenance.get("agent") or change.actor}
        events = [(event.target, event.path, event.event) for event in records.events_in(change.id)]
        for target, path, event in events or [(edit.path, edit.path, "written") for edit in records.edits(change.id)]:
            rows = [row for row in index.catalog.with_claim_id(target) if allowed[row]]
            if target not in seen and (page := index.sources.by_path.get(path)) and (rows or target == path):
                seen.add(target)
                text = index.catalog.stored(rows)[0].text if rows else page.header.title
                yield Learned(**about, event=event, path=path, claim_id=target if rows else None, text=text)
