"""What a caller may see and asked for, as a mask over passages. It is applied before any top-k."""

import re
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scrubjay.domain.context import Scope
from scrubjay.domain.moments import seconds
from scrubjay.domain.view import View
from scrubjay.index.index import Index
from scrubjay.index.rows import ALIVE, PAST, Mask
from scrubjay.index.sources import Source


class Filter(NamedTuple):
    """Conditions on a page or an episode as a whole."""

    corpus: str = "all"
    path_glob: str | None = None
    type: frozenset[str] = frozenset()
    status: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    episode: str | None = None
    agent: frozenset[str] = frozenset()
    channel: frozenset[str] = frozenset()

    @staticmethod
    def of(corpus: str, scope: Scope) -> "Filter":
        return Filter(
            corpus,
            scope.get("path_glob"),
            frozenset(map(str.casefold, scope.get("type", ()))),
            frozenset(map(str.casefold, scope.get("status", ()))),
            frozenset(tag.lstrip("#").casefold() for tag in scope.get("tags", ())),
            scope.get("session_key"),
            frozenset(scope.get("agent", ())),
            frozenset(scope.get("channel", ())),
        )

    def admits(self, source: Source) -> bool:
        header, is_episode = source.header, source.episode is not None
        if self.corpus == ("durable" if is_episode else "sessions"):
            return False
        if is_episode and not (
            self.episode in (None, source.episode)
            and (not self.agent or header.agent in self.agent)
            and (not self.channel or header.channel in self.channel)
        ):
            return False
        return (
            (not self.path_glob or bool(_glob(self.path_glob).match(source.path)))
            and (not self.type or ("session" if is_episode else header.type) in self.type)
            and (not self.status or header.status in self.status)
            and all(any(f"{tag}/".startswith(f"{wanted}/") for tag in header.tags) for wanted in self.tags)
        )


@lru_cache(maxsize=32)
def _glob(pattern: str) -> re.Pattern[str]:
    """`*` crosses folders, `**/` may be no folder at all, and a folder's name stands for all that is in it."""
    pattern = pattern.removeprefix("./")
    spellings = (pattern, pattern.replace("**/", ""), f"{pattern.rstrip('/')}/*")
    return re.compile("|".join(map(translate, spellings)), re.IGNORECASE)


def visible_sources(index: Index, view: View, conditions: Filter = Filter()) -> Mask:  # noqa: B008
    chosen = index.sources.select(
        (view, conditions), lambda source: view.allows(source.header.labels) and conditions.admits(source)
    )
    # A file that changed and is not yet read again may have other labels by now.
    for path, document in index.backlog.items():
        if (source := index.sources.by_path.get(path)) and source.rewritten != document.rewritten:
            chosen[source.id] = False
    return chosen


def visible_passages(index: Index, sources: Mask, hidden: int = PAST) -> Mask:
    allowed: Mask = index.rows["flags"] & (ALIVE | hidden) == ALIVE
    if not sources.all():
        allowed &= sources.take(index.rows["source"])
    return allowed if len(sources) else np.zeros_like(allowed)


def within(index: Index, scope: Scope) -> Mask | bool:
    since, until = scope.get("since"), scope.get("until")
    if not (since or until):
        return True
    times = index.rows["at"].copy()
    undated = np.isnan(times)
    times[undated] = index.sources.dates[index.rows["source"][undated]]
    return (times >= (seconds(since) if since else -np.inf)) & (times <= (seconds(until) if until else np.inf))
