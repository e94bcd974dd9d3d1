"""Lists conversations with their cards, by period, agent, branch or file."""

import math
import re
from datetime import datetime

import numpy as np

from scrubjay.domain.errors import Invalid
from scrubjay.domain.moments import format_moment, local, parse_moment, seconds, time_of_asking
from scrubjay.domain.periods import Period, periods
from scrubjay.domain.timeline import CardCommit, EpisodeCard, EpisodesRequest, EpisodesResponse, EpisodeSummary
from scrubjay.domain.view import View
from scrubjay.hosts.resuming import resume_command
from scrubjay.index.cards import Card
from scrubjay.index.gists import cut
from scrubjay.index.index import Index
from scrubjay.index.rows import ALIVE, ASSISTANT, CONTINUES, EXTERNAL, QUIET, Ids, Mask
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.index.steering import is_goodbye, is_steering
from scrubjay.recall.citations import short_name
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Filter, visible_sources

_OPENING_CHARS, _OPENING_ROWS = 140, 20
_MOST_REQUESTS, _REQUESTS_READ, _MOST_FILES = 4, 30, 50
_WHAT_WAS_DONE = re.compile(
    r"(?i)\W*(?:(?:so|hey|ok|please|can you|remind me|tell me|show me|list|summari[sz]e)\W+)*"
    r"what (?:(?:did|have|had|was|were) )?"
    r"(?:i|we|you) (?:(?:was|were|been|have) )?(?:work(?:ed|ing)? on|do|did|done|doing|(?:get|got) done"
    r"|up to|ship(?:ped)?)\b"
    r"(?: here| in this (?:project|repo))?(?P<when>(?: [\w,'/-]+){1,5})\W*$"
)
_AND_ON_TO = re.compile(r"(?i) (?:to|until|through|and) ")
_SINCE = re.compile(r"(?i)\bsince\b")


def period_named(words: str, asked_at: datetime | str | None) -> Period | None:
    """Return the period that these words name. Two, as in "Monday to Wednesday", name all that is between."""
    today = time_of_asking(asked_at)
    # A month or a year alone is a date only after such a word, and a weekday only in a phrase of its own.
    readings = ([words], [f"in {words}"], _AND_ON_TO.split(words))
    found = max(([period for part in parts for period in periods(part, today)] for parts in readings), key=len)
    if not found:
        return None
    end = math.inf if _SINCE.search(words) and len(found) == 1 else max(period.end for period in found)
    return Period(min(period.start for period in found), end)


def period_asked_about(question: str, asked_at: datetime | str | None) -> Period | None:
    """Return the period of a question such as "what did I work on last Tuesday?", and None for any other."""
    asked = len(question) < _OPENING_CHARS and _WHAT_WAS_DONE.match(question)
    # "What did I do about the cache yesterday?" is about the cache.
    if not asked or re.search(r"(?i)\b(?:about|with|to|for|when|after|before)\b(?! (?:\w+day|\d))", asked["when"]):
        return None
    return period_named(asked["when"], asked_at)


def active_in(index: Index, among: Mask, period: Period) -> Ids:
    """Return those of these episodes that have a step within the period, the latest first."""
    rows = index.rows
    inside = np.flatnonzero((rows["at"] >= period.start) & (rows["at"] < period.end))
    active = np.zeros_like(among)
    active[rows["source"][inside[rows["flags"][inside] & (ALIVE | QUIET) == ALIVE]]] = True
    return index.sources.newest_first(np.flatnonzero(among & active), by="ended")


def requests_in(index: Index, source: Source, period: Period) -> list[tuple[int, str]]:
    """Return the row and the words of an episode's first substantial requests within a period."""
    rows = index.rows
    members = rows.members(source.id)
    at, is_request = rows["at"][members], rows["flags"][members] & (QUIET | EXTERNAL | ASSISTANT | CONTINUES) == 0
    asked = members[is_request & (at >= period.start) & (at < period.end)][:_REQUESTS_READ].tolist()
    said = [(row, stored.text) for row, stored in zip(asked, index.catalog.stored(asked), strict=True)]
    return [(row, text) for row, text in said if not (is_steering(text) or is_goodbye(text))][:_MOST_REQUESTS]


def goes_beyond(source: Source, card: Card, period: Period) -> bool:
    return card.started < period.start or source.ended >= period.end


def cite_of(index: Index, source: Source, card: Card) -> str:
    step = next((number for number in (card.last.outcome_step, card.last.request_step) if number >= 0), card.goal_step)
    return f"{short_name(index, source)}#{max(step, 0)}"


def _period_of(request: EpisodesRequest) -> Period | None:
    if not (request.when or request.since or request.until):
        return None
    period = period_named(request.when, request.asked_at) if request.when else Period(-math.inf, math.inf)
    if period is None:
        raise Invalid(
            "invalid_period", f"{request.when!r} names no period. Try yesterday, last Tuesday, last week or 2024-03-15."
        )
    start = max(period.start, seconds(request.since) if request.since else -math.inf)
    return Period(
        start, min(period.end, math.nextafter(seconds(request.until), math.inf) if request.until else math.inf)
    )


def _local(timestamp: float) -> str | None:
    return format_moment(local(timestamp).replace(microsecond=0)) if timestamp and math.isfinite(timestamp) else None


def _described(index: Index, source: Source, card: Card, period: Period | None) -> EpisodeCard:
    asked = requests_in(index, source, period) if period and goes_beyond(source, card, period) else []
    return EpisodeCard(
        cite=cite_of(index, source, card),
        title=card.title,
        goal=card.goal or card.opening,
        state=card.state,
        branch=card.branch or None,
        started_at=_local(card.started),
        ended_at=_local(source.ended),
        last_request=card.last.request,
        outcome=card.last.outcome,
        open=card.open_items,
        failing=list(card.failing),
        files=card.files[::-1][:_MOST_FILES],
        commits=[CardCommit(hash=commit.hash, subject=commit.subject) for commit in card.commits],
        pull_requests=card.pull_requests,
        resume=resume_command(source.header.agent, source.episode or ""),
        in_period=[cut(text, _OPENING_CHARS) for _, text in asked],
    )


def _summary(index: Index, source: Source, card: EpisodeCard | None) -> EpisodeSummary:
    rows, header = index.rows, source.header
    members = rows.members(source.id)
    flags = rows["flags"][members]
    first = members[:_OPENING_ROWS][flags[:_OPENING_ROWS] & QUIET == 0][:1].tolist()
    return EpisodeSummary(
        episode=source.episode or "",
        path=source.path,
        project=header.labels.project,
        sensitivity=header.labels.stated_sensitivity,
        agent=header.agent,
        channel=header.channel,
        steps=int(np.count_nonzero((flags & CONTINUES == 0) & (rows["until"][members] > -np.inf))),
        opening="".join(" ".join(stored.text.split())[:_OPENING_CHARS] for stored in index.catalog.stored(first)),
        last_at=format_moment(parse_moment(source.date)),
        card=card,
    )


def list_episodes(space: Space, view: View, request: EpisodesRequest) -> EpisodesResponse:
    period = _period_of(request)
    await_index(space)
    with space.lock:
        index = space.index
        among = visible_sources(index, view, Filter("sessions", agent=frozenset(filter(None, [request.agent]))))
        for name, find in ((request.branch, index.catalog.on_branch), (request.file, index.catalog.editing)):
            if name:
                among &= np.isin(np.arange(len(among)), find(name))
        numbers = active_in(index, among, period) if period else index.sources.newest_first(among.nonzero()[0], "ended")
        shown = numbers[request.offset :][: request.limit].tolist()
        sources = [index.sources.by_id[number] for number in shown]
        cards = index.catalog.cards(shown) if request.cards else [None] * len(shown)
        listed = [
            _summary(index, source, _described(index, source, card, period) if card else None)
            for source, card in zip(sources, cards, strict=True)
        ]
    since, until = (_local(period.start), _local(period.end - 1e-3)) if period else (None, None)
    return EpisodesResponse(episodes=listed, total_count=len(numbers), since=since, until=until)
