"""Works out what the target of a forget or a purge names: pages, whole episodes, or the steps of one turn."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from scrubjay.domain.errors import NotFound
from scrubjay.domain.view import View
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.citations import cited_path
from scrubjay.recall.opening import CITATION
from scrubjay.recall.read import clean_path, not_found, visible_source
from scrubjay.store.episodes import is_purged, parse_step
from scrubjay.write.sayings import turn_of

PROJECT = "project:"
# As a search shows a hit.
_ADDRESS = re.compile(r"(?:\./)?(?P<path>episodes/.+\.jsonl)(?::(?P<line>[1-9]\d{0,8})|#(?P<step>\d{1,16}))")


@dataclass
class Target:
    # Its page's or its episode's path, or `project:NAME`.
    path: str
    pages: list[Source] = field(default_factory=list)
    # The episodes that go as a whole.
    episodes: list[str] = field(default_factory=list)
    # The stored steps that go, by their episode's path.
    steps: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def find_target(space: Space, view: View, name: str) -> Target:
    """For a project, the view must be narrowed to it."""
    if name.startswith(PROJECT):
        sources = [s for s in space.index.sources if s.header.labels.project and view.allows(s.header.labels)]
        if not sources:
            raise NotFound("not_found", f"The project {name.removeprefix(PROJECT)!r} has no memory.")
        return _whole(space, name, sorted(sources, key=lambda source: source.path))
    source = _episode(space, view, name)
    if not source and (address := _ADDRESS.fullmatch(name)):
        source = visible_source(space, view, address["path"])
        number = int(address["step"]) if address["step"] else _step_on_line(space, source, int(address["line"]))
        return _turn(space, name, source, number)
    cited = None if source or clean_path(space, name) in space.index.sources.by_path else CITATION.fullmatch(name)
    if cited and cited["episode"]:
        return _turn(space, name, _episode(space, view, cited["episode"]), int(cited["step"]))
    source = source or visible_source(space, view, name)
    return _whole(space, source.path, [source])


def _episode(space: Space, view: View, name: str) -> Source | None:
    source = space.index.sources.by_path.get(cited_path(space.index, view, name))
    return visible_source(space, view, source.path) if source and view.allows(source.header.labels) else None


def _stored(space: Space, path: str) -> list[dict[str, Any]]:
    return [step for step in space.store.episodes.stored_steps(path) if not is_purged(step)]


def _whole(space: Space, path: str, sources: list[Source]) -> Target:
    episodes = [source.path for source in sources if source.episode is not None]
    pages = [source for source in sources if source.episode is None]
    return Target(path, pages, episodes, {episode: _stored(space, episode) for episode in episodes})


def _step_on_line(space: Space, source: Source, line: int) -> int | None:
    step = parse_step(next(islice(space.store.episodes.raw_lines(source.path), line - 1, None), b""))
    return step["step"] if step and line > 1 else None


def _turn(space: Space, name: str, source: Source | None, number: int | None) -> Target:
    steps = _stored(space, source.path) if source else []
    place = next((place for place, step in enumerate(steps) if step["step"] == number), None)
    if source is None or place is None:
        raise not_found(name)
    return Target(source.path, steps={source.path: [steps[at] for at in turn_of(steps, place)]})
