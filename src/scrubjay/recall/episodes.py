"""Lists episodes and reads their steps."""

import numpy as np

from scrubjay.domain.bundles import EpisodesRequest, EpisodesResponse, EpisodeSummary, StepsRequest, StepsResponse
from scrubjay.domain.episode import episode_path
from scrubjay.domain.errors import NotFound
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.view import View
from scrubjay.index.rows import CONTINUES, Ids
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.read import visible_source
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Filter, visible_sources


def visible_episode(space: Space, view: View, name: str) -> Source:
    try:
        return visible_source(space, view, episode_path(name))
    except NotFound:
        raise NotFound("episode_not_found", f"There is no episode {name!r}. `scrubjay episodes` lists them.") from None


def newest_episodes(space: Space, view: View) -> Ids:
    numbers = np.flatnonzero(visible_sources(space.index, view, Filter("sessions")))
    return numbers[np.argsort(-space.index.sources.dates[numbers], kind="stable")]


def _first_rows(space: Space, source: Source) -> Ids:
    rows = space.index.rows
    members = rows.members(source.id)
    return members[np.flatnonzero((rows["flags"][members] & CONTINUES == 0) & (rows["until"][members] > -np.inf))]


def list_episodes(space: Space, view: View, request: EpisodesRequest) -> EpisodesResponse:
    await_index(space)
    with space.lock:
        numbers = newest_episodes(space, view)
        sources = [space.index.sources.by_id[number] for number in numbers[request.offset :][: request.limit]]
        listed = [
            EpisodeSummary(
                episode=source.episode or "",
                path=source.path,
                project=source.header.labels.project,
                sensitivity="hyper" if source.header.labels.sealed else source.header.labels.sensitivity,
                agent=source.header.agent,
                channel=source.header.channel,
                steps=len(_first_rows(space, source)),
                last_at=format_moment(parse_moment(source.date)),
            )
            for source in sources
        ]
    return EpisodesResponse(episodes=listed, total_count=len(numbers))


def read_steps(space: Space, view: View, request: StepsRequest) -> StepsResponse:
    with space.lock:
        source = visible_episode(space, view, request.episode)
        rows = _first_rows(space, source)
        offsets = space.index.rows["offset"][rows[request.offset :][: request.limit]].tolist()
        steps = space.store.episodes.steps_at(source.path, offsets)
    return StepsResponse(episode=request.episode, steps=list(filter(None, steps)), total_count=len(rows))
