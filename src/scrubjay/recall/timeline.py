"""Lists conversations with their cards, by period, agent, branch or file."""

import math
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from scrubjay.domain.errors import Invalid
from scrubjay.domain.moments import format_moment, local, parse_moment, seconds, time_of_asking
from scrubjay.domain.named_periods import period_asked_about, period_named
from scrubjay.domain.periods import Period
from scrubjay.domain.timeline import CardCommit, EpisodeCard, EpisodesRequest, EpisodesResponse, EpisodeSummary
from scrubjay.domain.view import View
from scrubjay.domain.zones import clock_seconds
from scrubjay.hosts.resuming import resume_command
from scrubjay.index.cards import Card
from scrubjay.index.gists import cut
from scrubjay.index.index import Index
from scrubjay.index.marks import MARKS
from scrubjay.index.rows import ALIVE, ASSISTANT, CONTINUES, EXTERNAL, QUIET, Ids, Kind, Mask
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.index.steering import is_goodbye, is_steering
from scrubjay.recall.citations import short_name
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Filter, is_date, visible_sources

_OPENING_CHARS, _OPENING_ROWS = 140, 20
_ALWAYS = Period(-math.inf, math.inf)
# In the year 5138. A later time may have no date in some zone.
_LATEST = 1e11
_MOST_REQUESTS, _REQUESTS_READ, _MOST_FILES = 4, 30, 50


def _within(at: NDArray[np.float64], period: Period) -> Mask:
    """A step that has only a date is on that day in every zone."""
    start, end = (clock_seconds(local(time)) if _local(time) else time for time in (period.start, period.end))
    inside: Mask = (at >= min(start, period.start)) & (at < max(end, period.end))
    near = at[inside]
    inside[inside] = np.where(
        is_date(near), (near >= start) & (near < end), (near >= period.start) & (near < period.end)
    )
    return inside


def active_in(index: Index, among: Mask, period: Period) -> Ids:
    """Return those of these episodes that have a step within the period, the latest first."""
    rows = index.rows
    inside = np.flatnonzero(_within(rows["at"], period))
    active = np.zeros_like(among)
    active[rows["source"][inside[rows["flags"][inside] & (ALIVE | QUIET) == ALIVE]]] = True
    return index.sources.newest_first(np.flatnonzero(among & active & (index.sources["ended"] > 0)), by="ended")


def requests_in(index: Index, source: Source, period: Period) -> list[tuple[int, str]]:
    """Return the row and the words of an episode's first substantial requests within a period."""
    rows = index.rows
    members = rows.members(source.id)
    is_request = rows["flags"][members] & (QUIET | EXTERNAL | ASSISTANT | CONTINUES) == 0
    asked = members[is_request & _within(rows["at"][members], period)][:_REQUESTS_READ]
    # A pasted plan is told by its heading, which comes after the words that introduce it.
    after = rows["next"][asked]
    leads_in = (rows["marks"][asked] & MARKS["introduces"] > 0) & (rows["step"][after] == rows["step"][asked])
    asked = np.where(leads_in & (after >= 0) & (rows["kind"][after] == Kind.PLAN), after, asked).tolist()
    said = [(row, stored.text) for row, stored in zip(asked, index.catalog.stored(asked), strict=True)]
    return [(row, text) for row, text in said if not (is_steering(text) or is_goodbye(text))][:_MOST_REQUESTS]


def goes_beyond(source: Source, card: Card, period: Period) -> bool:
    return card.started < period.start or source.ended >= period.end


def cite_of(index: Index, source: Source, card: Card) -> str:
    step = next((number for number in (card.last.outcome_step, card.last.request_step) if number >= 0), card.goal_step)
    return f"{short_name(index, source)}#{max(step, 0)}"


def limited(since: datetime | str | None, until: datetime | str | None, period: Period = _ALWAYS) -> Period:
    end = math.nextafter(seconds(until), math.inf) if until else math.inf
    return Period(max(period.start, seconds(since) if since else -math.inf), min(period.end, end))


def _period_of(request: EpisodesRequest) -> Period | None:
    if request.since and request.until and seconds(request.since) > seconds(request.until):
        raise Invalid("invalid_period", "since is later than until.")
    if not (when := request.when):
        return limited(request.since, request.until) if request.since or request.until else None
    today = time_of_asking(request.asked_at)
    if not (period := period_named(when, today) or period_asked_about(when, today)):
        examples = "yesterday, last Tuesday, last 7 days, 2024-03-15, March 10 to March 12 or since March"
        raise Invalid("invalid_period", f"{when!r} names no period. Try {examples}.")
    return limited(request.since, request.until, period)


def _local(timestamp: float) -> str | None:
    return format_moment(local(timestamp).replace(microsecond=0)) if 0 < timestamp < _LATEST else None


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


def _about_agents(index: Index, view: View, agent: str) -> list[str]:
    numbers = np.flatnonzero(visible_sources(index, view, Filter("sessions"))).tolist()
    agents = sorted({index.sources.by_id[number].header.agent or "" for number in numbers} - {""})
    return (
        [f"There is no agent {agent!r} here. There are: {', '.join(agents)}."] if agents and agent not in agents else []
    )


def list_episodes(space: Space, view: View, request: EpisodesRequest) -> EpisodesResponse:
    period = _period_of(request)
    await_index(space)
    with space.lock:
        index = space.index
        among = visible_sources(index, view, Filter("sessions", agent=frozenset(filter(None, [request.agent]))))
        for number in np.flatnonzero(among & (index.sources["ended"] == 0)).tolist() if request.cards else ():
            members = index.rows.members(number)
            # One that is forgotten whole has no card.
            among[number] = not len(members) or (index.rows["until"][members] > -np.inf).any()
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
        warnings = [] if listed or not request.agent else _about_agents(index, view, request.agent)
    since, until = (_local(period.start), _local(period.end - 1e-3)) if period else (None, None)
    return EpisodesResponse(episodes=listed, total_count=len(numbers), since=since, until=until, warnings=warnings)
