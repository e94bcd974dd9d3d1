"""Finds episodes and reads their steps."""

from typing import Any

import numpy as np

from scrubjay.domain.bundles import StepsRequest, StepsResponse
from scrubjay.domain.errors import NotFound
from scrubjay.domain.view import View
from scrubjay.index.rows import CONTINUES, Ids
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.citations import cited_path
from scrubjay.recall.read import visible_source
from scrubjay.recall.selection import Filter, visible_sources


def visible_episode(space: Space, view: View, name: str) -> Source:
    try:
        return visible_source(space, view, cited_path(space.index, view, name))
    except NotFound:
        raise NotFound("episode_not_found", f"There is no episode {name!r}. `scrubjay episodes` lists them.") from None


def newest_episodes(space: Space, view: View) -> Ids:
    numbers = np.flatnonzero(visible_sources(space.index, view, Filter("sessions")))
    return space.index.sources.newest_first(numbers)


def step_rows(space: Space, source: Source, numbers: list[int] | None = None) -> Ids:
    """One row for each step, or for each of these, in the file's order."""
    rows = space.index.rows
    members = rows.members(source.id)
    wanted = numbers is None or np.isin(rows["step"][members], numbers)
    return members[np.flatnonzero((rows["flags"][members] & CONTINUES == 0) & wanted)]


def _unforgotten(space: Space, rows: Ids) -> Ids:
    return rows[np.flatnonzero(space.index.rows["until"][rows] > -np.inf)]


def steps_of(space: Space, source: Source, rows: Ids) -> list[dict[str, Any]]:
    """Without those that were forgotten."""
    offsets = space.index.rows["offset"][_unforgotten(space, rows)].tolist()
    return list(filter(None, space.store.episodes.steps_at(source.path, offsets)))


def read_steps(space: Space, view: View, request: StepsRequest) -> StepsResponse:
    with space.lock:
        source = visible_episode(space, view, request.episode)
        rows = _unforgotten(space, step_rows(space, source))
        reached = np.flatnonzero(space.index.rows["step"][rows] >= (request.from_step or 0))
        offset = request.offset + int(reached[0] if len(reached) else len(rows))
        steps = steps_of(space, source, rows[offset:][: request.limit])
    return StepsResponse(episode=request.episode, steps=steps, offset=offset, total_count=len(rows))
