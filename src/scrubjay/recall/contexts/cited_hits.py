"""A search's hits as cited lines within a budget: whole claims, and the sentences of conversations that answer it."""

from dataclasses import replace
from itertools import islice

import numpy as np

from scrubjay.domain.context import SearchRequest
from scrubjay.domain.text import estimate_tokens
from scrubjay.index.rows import CONTESTED, EXTERNAL, Ids, Kind
from scrubjay.index.space import Space
from scrubjay.recall.contexts.excerpts import Excerpts, choose
from scrubjay.recall.contexts.items import items_of
from scrubjay.recall.contexts.pack import FRAME, Item, Section, pack
from scrubjay.recall.hits import Spans, distinct, overtaken
from scrubjay.recall.rank import GOOD_MATCH, Ranking
from scrubjay.recall.search import Found, Searched
from scrubjay.recall.selection import select
from scrubjay.recall.work.intents import intents_of
from scrubjay.recall.work.sentences import measure_sentences
from scrubjay.recall.work.weights import chances, total

# Sentences are drawn from so many of the best passages.
_PASSAGES = 30
# The text ends where one more character would add less than this to the chance that it holds the answer.
_LEAST_CHANCE = 6e-6
_CITATION_CHARS = 28
# The best hit may take this share of the budget, and each of the others that one.
_BEST_SHARE, _OTHER_SHARE = 0.4, 0.17
# Where nothing matches well, a few lines are enough to show that.
_WEAK_SHARE, _LEAST_TOKENS = 0.5, 100
_CHARS_PER_TOKEN = 4


def cited_hits(space: Space, request: SearchRequest, searched: Searched) -> str:
    """Return a block with the best hits, and a line after it if none is good. The caller holds the space's lock."""
    assert request.budget_tokens
    index, ranking, found = space.index, searched.ranking, searched.found
    places = list(islice(distinct(index, ranking), searched.count))
    if not places:
        return "Nothing found."
    is_weak = ranking.strength[places].max() < GOOD_MATCH
    budget = max(int(request.budget_tokens * (_WEAK_SHARE if is_weak else 1)), _LEAST_TOKENS)
    kinds = index.rows["kind"][ranking.ids]
    # Sentences are chosen by the query's words. An outdated one needs its own line, for the mark.
    by_sentence = (kinds > Kind.NONE) & (kinds < Kind.EDIT) & ~np.isin(ranking.ids, list(ranking.outdated))
    by_sentence &= bool(found and found.match and len(found.match.asked))
    passages = [place for place in places if not by_sentence[place]]
    # Each kind of hit gets the room that its ranks have earned.
    share = sum(1 / (1 + places.index(place)) for place in passages) / sum(1 / (1 + n) for n in range(len(places)))
    items = [_passage(space, request, searched, place) for place in passages]
    room = budget - estimate_tokens(FRAME)
    items = pack([Section("", items, titled=False)], estimate_tokens(FRAME) + int(room * share)).items
    if found and len(passages) < len(places):
        room -= sum(estimate_tokens(f"{item.line}\n") for item in items)
        items += _sentences(space, request, searched, found, np.flatnonzero(by_sentence), room)
    block = pack([Section("", _best_first(space, ranking, items), titled=False)], budget).block
    return f"{block}\nThese match only weakly." if is_weak else block


def _passage(space: Space, request: SearchRequest, searched: Searched, place: int) -> Item:
    """Return a hit as an item that says what a reader should know before relying on it."""
    assert request.budget_tokens
    index, row = space.index, int(searched.ranking.ids[place])
    (item,), (stored,), flags = items_of(space, [row]), index.catalog.stored([row]), index.rows["flags"][row]
    if stored.claim_id:
        # `forget` takes the id. A claim may not name its subject, which is its page's title.
        title = index.sources.by_path[item.path].header.title
        item = replace(item, cite=stored.claim_id, label=f"{item.label} {title}:")
    elif flags & EXTERNAL and index.rows["step"][row] >= 0:
        item = replace(item, label="edited:" if index.rows["kind"][row] == Kind.EDIT else "tool:")
    marks = [
        overtaken(index, searched.ranking, place),
        "contested" if flags & CONTESTED else None,
        "from tool output or the web" if flags & EXTERNAL and stored.claim_id else None,
        "tentative" if item.path.startswith("inbox/") else None,
    ]
    label = " ".join([*(f"({mark})" for mark in marks if mark), item.label])
    length = int(request.budget_tokens * (_OTHER_SHARE if place else _BEST_SHARE) * _CHARS_PER_TOKEN)
    # An exact search also finds what a block leaves out of a page, such as frontmatter.
    text = stored.text if request.mode == "exact" else item.text or stored.text
    return _with_project(space, request, replace(item, label=label, text=_densest(text, searched.spans, length)))


def _densest(text: str, spans: Spans, length: int) -> str:
    """Return the stretch of this length that has the most of the query's words."""
    if len(text) <= length:
        return text
    found, lead = spans(text), length // 5

    def words_from(start: int) -> int:
        return len({text[a:b].casefold() for a, b in found if start <= a and b <= start + length - lead})

    start = min(max(max((a for a, _ in found), key=words_from, default=0) - lead, 0), len(text) - length)
    if start:
        start = max(start, text.find(" ", start, start + lead // 2) + 1)
    return "…" * (start > 0) + text[start : start + length].strip() + "…" * (start + length < len(text))


def _sentences(
    space: Space, request: SearchRequest, searched: Searched, found: Found, places: Ids, room: int
) -> list[Item]:
    assert found.match
    ids, shares = found.ranking.ids[places], chances(found.ranking.scores[places])
    sentences, signals = measure_sentences(space.index, ids[:_PASSAGES], shares[:_PASSAGES], found.match)
    if not sentences:
        return []
    shares = chances(total("sentences", signals, intents_of(found.cues.topic)))
    # What only steers, or was overtaken, is no answer. It still shows if the search found nothing else.
    if (telling := shares * ~signals["idle"] * ~signals["overtaken"]).any():
        shares = telling / telling.sum()
    # A line's project is not known to the measure, so each leaves room for the longest.
    sources = (space.index.sources.by_id[number] for number in space.index.rows["source"][ids[:_PASSAGES]].tolist())
    padding = max((_project_label(request, source.header.labels.project) for source in sources), key=len)
    allowed = select(space.index, searched.wanted).allowed
    excerpts = Excerpts(space, allowed, room, lambda line: estimate_tokens(padding + line), names_requests=False)
    choose(excerpts, space, sentences, shares, _LEAST_CHANCE, _CITATION_CHARS)
    return [_with_project(space, request, item) for item in excerpts.items()]


def _project_label(request: SearchRequest, project: str | None) -> str:
    return f"(in {project}) " if project and project != request.project else ""


def _with_project(space: Space, request: SearchRequest, item: Item) -> Item:
    project = space.index.sources.by_path[item.path].header.labels.project
    return replace(item, label=_project_label(request, project) + item.label)


def _best_first(space: Space, ranking: Ranking, items: list[Item]) -> list[Item]:
    """Return the items by rank, with those of one conversation together and in the order in which they were said."""
    rows, place_of = space.index.rows, {row: place for place, row in enumerate(ranking.ids.tolist())}
    groups: dict[str, list[Item]] = {}
    for item in sorted(items, key=lambda item: place_of.get(item.row, 0)):
        groups.setdefault(item.path if rows["kind"][item.row] else item.cite, []).append(item)
    return [item for group in groups.values() for item in sorted(group, key=lambda item: rows["order"][item.row])]
