"""What an agent is told at the start. It depends on no clock, so its bytes change only when memory does."""

import re
from dataclasses import replace

import numpy as np

from scrubjay.domain.blocks import BlockResponse, WakeRequest
from scrubjay.domain.text import name_key
from scrubjay.index.rows import BOUNDARY, CLAIM, PINNED, PREFERENCE, Ids, Mask
from scrubjay.index.sources import Source
from scrubjay.recall.contexts.handoff import handoff_sections, in_a_project
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import Item, Section, pack
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import select, times, visible_sources
from scrubjay.recall.unasked import is_page_of

_MOST_ITEMS, _USUAL_TOKENS = 40, 600
_BOUNDARY = re.compile(
    r"(?i)priva|boundar|confidential|sensitive|off.limits|(never|not|n't) (share|mention|reveal|disclose|discuss|send)"
)


def wake(asking: Asking, request: WakeRequest, notice: str) -> BlockResponse:
    """`notice` tells of what needs the user's attention."""
    space = asking.space
    await_index(space, asking.shortfalls)
    with space.lock:
        sections = standing_sections(asking, request.include_pinned_decisions)
        if asking.profile.recall and asking.profile.sessions and request.include_recent_sessions:
            scale = min(max(request.budget_tokens / _USUAL_TOKENS, 0.6), 2)
            sections += handoff_sections(asking, request.include_recent_sessions, request.branch, scale)
        if notice and asking.profile.recall:
            sections.append(Section("Needs attention", [Item("notice", "", "", "", notice)], share=1.5))
        packed = pack(sections, request.budget_tokens)
        if request.session_id:
            memo = space.conversation(asking.wanted.view, request.session_id, request.compacted)
            space.store.conversations.add(memo, packed.digests)
    return BlockResponse(**asking.answer(packed))


def standing_sections(asking: Asking, pinned: bool = True) -> list[Section]:
    """Return what holds whatever the work is. The caller holds the space's lock."""
    space, index = asking.space, asking.space.index
    allowed = select(index, asking.wanted).allowed
    core = [row for path in asking.profile.pages for row in _rows_of(asking, _with_siblings(asking, path), allowed)]
    sections = [Section("Core", items_of(space, core), share=3)]
    if not asking.profile.recall:
        return [Section("Boundaries", _boundaries(asking, allowed), share=3), *sections]
    marked = np.flatnonzero(index.rows["flags"] & (PINNED | PREFERENCE | BOUNDARY))
    marked = _newest(asking, marked[allowed[marked]])
    pins = marked[index.rows["flags"][marked] & PINNED > 0].tolist()
    pins += _rows_of(asking, _sources(asking, index.sources["pinned"], corpus="durable"), allowed)
    preferences = marked[:_MOST_ITEMS][index.rows["flags"][marked[:_MOST_ITEMS]] & (PREFERENCE | BOUNDARY) > 0]
    return [
        Section("Preferences", items_of(space, preferences), share=3),
        *sections,
        project_section(asking),
        Section("Pinned", items_of(space, pins[:_MOST_ITEMS] if pinned else []), share=2),
    ]


def project_section(asking: Asking) -> Section:
    allowed = select(asking.space.index, asking.wanted).allowed
    return Section("Project", items_of(asking.space, _project_rows(asking, allowed)), share=3)


def _sources(asking: Asking, among: Mask | bool = True, most: int = _MOST_ITEMS, **conditions: object) -> list[Source]:
    """Newest first."""
    index, wanted = asking.space.index, asking.only(**conditions).wanted
    numbers = np.flatnonzero(visible_sources(index, wanted.view, wanted.conditions) & among)
    numbers = index.sources.newest_first(numbers)[: 4 * most]
    return sorted(map(index.sources.by_id.__getitem__, numbers.tolist()), key=lambda s: (-s.date, s.path))[:most]


def _with_siblings(asking: Asking, path: str) -> list[Source]:
    stem = path.removesuffix(".md").casefold()
    folder = _sources(asking, most=10 * _MOST_ITEMS, corpus="durable", path_glob=f"{path.rpartition('/')[0] or stem}*")
    return sorted(
        (s for s in folder if s.path.casefold().removesuffix(".md").partition("@")[0] == stem), key=lambda s: s.path
    )


def _rows_of(asking: Asking, sources: list[Source], allowed: Mask) -> list[int]:
    """Prose in its own order, then claims from the newest."""
    rows, found = asking.space.index.rows, []
    for source in sources:
        members = rows.members(source.id)
        members = members[allowed[members]]
        is_claim = rows["flags"][members] & CLAIM > 0
        found += [*members[~is_claim][:_MOST_ITEMS].tolist(), *members[is_claim][::-1][:_MOST_ITEMS].tolist()]
    return found[:_MOST_ITEMS]


def _newest(asking: Asking, rows: Ids) -> Ids:
    index = asking.space.index
    return rows[np.lexsort((index.rows["key"][rows], -times(index, rows)))]


def _boundaries(asking: Asking, allowed: Mask) -> list[Item]:
    """Return the claims that set one, and the core pages' lines about privacy, but nothing else of who the user is."""
    claims = np.flatnonzero(allowed & (asking.space.index.rows["flags"] & BOUNDARY > 0))
    stated = items_of(asking.space, _newest(asking, claims)[:_MOST_ITEMS])
    items = items_of(asking.space, _rows_of(asking, _sources(asking, corpus="durable", path_glob="core"), allowed))
    lines = ((item, line) for item in items for line in item.text.split("\n") if not line.startswith("#"))
    return stated + [replace(item, text=line) for item, line in lines if _BOUNDARY.search(line)]


def _project_rows(asking: Asking, allowed: Mask) -> list[int]:
    """Unfinished work and the project's own page, then the latest claims that were made in it."""
    index, project = asking.space.index, asking.request.project
    if not project:
        return []
    ours = in_a_project(asking)
    pages = [s for s in _sources(asking, ours, type=frozenset(["working", "project"])) if s.header.status != "done"]
    for name in dict.fromkeys((name_key(project), name_key(project.rpartition("/")[2]))):
        pages += [s for s in index.sources.named(name) if is_page_of(project, s)]
    claims = np.flatnonzero(index.rows["flags"] & CLAIM)
    claims = claims[allowed[claims] & ours[index.rows["source"][claims]]]
    return list(dict.fromkeys([*_rows_of(asking, pages, allowed), *_newest(asking, claims)[:_MOST_ITEMS].tolist()]))
