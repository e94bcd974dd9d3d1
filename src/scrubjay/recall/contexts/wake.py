"""What an agent is told at the start. It depends on no clock, so its bytes change only when memory does."""

import re
from dataclasses import replace

import numpy as np

from scrubjay.domain.blocks import BlockResponse, WakeRequest
from scrubjay.domain.episode import plain_role
from scrubjay.domain.text import name_key
from scrubjay.index.rows import ASSISTANT, CLAIM, PINNED, PREFERENCE, Ids, Mask
from scrubjay.index.sources import Source
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import Item, Section, pack
from scrubjay.recall.contexts.relevant import topic_terms
from scrubjay.recall.episodes import step_rows
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import select, times, visible_sources

_MOST_ITEMS, _STEPS_PASSED_OVER = 40, 4
_STEP_CHARS, _SESSION_CHARS = 320, 120
_BOUNDARY = re.compile(
    r"(?i)priva|boundar|confidential|sensitive|off.limits|(never|not|n't) (share|mention|reveal|disclose|discuss|send)"
)


def wake(asking: Asking, request: WakeRequest) -> BlockResponse:
    space = asking.space
    await_index(space, asking.shortfalls)
    with space.lock:
        sections = wake_sections(
            asking, request.include_recent_sessions, request.include_pinned_decisions, request.compacted
        )
        packed = pack(sections, request.budget_tokens)
        if request.session_id:
            memo = space.conversation(asking.wanted.view, request.session_id, request.compacted)
            space.store.conversations.add(memo, packed.digests)
    return BlockResponse(**asking.answer(packed))


def wake_sections(asking: Asking, sessions: int = 0, pinned: bool = True, own_too: bool = False) -> list[Section]:
    """The caller holds the space's lock."""
    space, index = asking.space, asking.space.index
    allowed = select(index, asking.wanted).allowed
    core = [row for path in asking.profile.pages for row in _rows_of(asking, _with_siblings(asking, path), allowed)]
    sections = [Section("Core", items_of(space, core), share=3)]
    if not asking.profile.recall:
        return [Section("Boundaries", _boundaries(asking, allowed), share=3), *sections]
    marked = np.flatnonzero(index.rows["flags"] & (PINNED | PREFERENCE))
    marked = _newest(asking, marked[allowed[marked]])
    pins = marked[index.rows["flags"][marked] & PINNED > 0].tolist()
    pins += _rows_of(asking, _sources(asking, index.sources["pinned"], corpus="durable"), allowed)
    preferences = marked[:_MOST_ITEMS][index.rows["flags"][marked[:_MOST_ITEMS]] & PREFERENCE > 0]
    sections += [
        Section("Project", items_of(space, _project_rows(asking, allowed)), share=3),
        Section("Pinned", items_of(space, pins[:_MOST_ITEMS] if pinned else []), share=2),
        Section("Preferences", items_of(space, preferences), share=1.5),
    ]
    exchanges = _last_exchanges(asking, allowed, sessions, own_too) if asking.profile.sessions else []
    last = [_shortened(item, _STEP_CHARS) for item in (exchanges[0] if exchanges else ())]
    earlier = [_shortened(exchange[0], _SESSION_CHARS) for exchange in exchanges[1:]]
    return [*sections, Section("Where work last stopped", last, share=3.5), Section("Earlier conversations", earlier)]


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
    """Only the lines about privacy, and nothing else of who the user is."""
    items = items_of(asking.space, _rows_of(asking, _sources(asking, corpus="durable", path_glob="core"), allowed))
    lines = ((item, line) for item in items for line in item.text.split("\n") if not line.startswith("#"))
    return [replace(item, text=line) for item, line in lines if _BOUNDARY.search(line)]


def _in_a_project(asking: Asking) -> Mask:
    return asking.space.index.sources.select(
        ("project", asking.wanted.view), lambda s: s.header.labels.project is not None
    )


def _project_rows(asking: Asking, allowed: Mask) -> list[int]:
    """Unfinished work and the project's own page, then the latest claims that were made in it."""
    index, project = asking.space.index, asking.request.project
    if not project:
        return []
    ours = _in_a_project(asking)
    pages = [s for s in _sources(asking, ours, type=frozenset(["working", "project"])) if s.header.status != "done"]
    for name in dict.fromkeys((name_key(project), name_key(project.rpartition("/")[2]))):
        pages += [s for s in index.sources.named(name) if s.header.type == "project" or s.path.startswith("projects/")]
    claims = np.flatnonzero(index.rows["flags"] & CLAIM)
    claims = claims[allowed[claims] & ours[index.rows["source"][claims]]]
    return list(dict.fromkeys([*_rows_of(asking, pages, allowed), *_newest(asking, claims)[:_MOST_ITEMS].tolist()]))


def _last_exchanges(asking: Asking, allowed: Mask, count: int, own_too: bool) -> list[list[Item]]:
    """For each of the latest conversations, its last request and the last that was said after it."""
    request, exchanges = asking.request, []
    ours = _in_a_project(asking) if request.project else True
    for source in _sources(asking, ours, 2 * count + 1, corpus="sessions") if count else ():
        members = step_rows(asking.space, source)
        members = members[allowed[members]]
        if len(members) and (own_too or source.episode != request.session_id):
            if not (items := items_of(asking.space, _request_and_outcome(asking, members))):
                continue
            agent = f"({source.header.agent})" if source.header.agent else ""
            exchanges.append([replace(items[0], label=f"{agent} {items[0].label}"), *items[1:]])
    return exchanges[:count]


def _request_and_outcome(asking: Asking, members: Ids) -> list[int]:
    """Passing over the thanks and goodbyes that often come last."""
    index = asking.space.index

    def last_telling(rows: Ids) -> list[int]:
        latest = rows[-_STEPS_PASSED_OVER:].tolist()
        steps = zip(latest, index.catalog.stored(latest), strict=True)
        said = {row: step.text for row, step in steps if plain_role(step.role) != "system"}
        return ([row for row, text in said.items() if topic_terms(text)] or list(said))[-1:]

    asked = last_telling(members[index.rows["flags"][members] & ASSISTANT == 0])
    return asked + last_telling(members[members.tolist().index(asked[0]) + 1 :] if asked else members)


def _shortened(item: Item, length: int) -> Item:
    return replace(item, text=" ".join(item.text.split())).shortened(length)
