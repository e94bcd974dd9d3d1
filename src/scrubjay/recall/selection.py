"""What a caller may see and asked for, as a mask over passages. It is applied before any top-k."""

import re
import time
from collections.abc import Iterable
from datetime import datetime
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scrubjay.domain.context import Scope
from scrubjay.domain.episode import episode_path
from scrubjay.domain.moments import seconds
from scrubjay.domain.page import FORGOTTEN
from scrubjay.domain.view import View
from scrubjay.domain.zones import DAY, clock_seconds
from scrubjay.index.index import Index
from scrubjay.index.rows import ALIVE, CLAIM, EXTERNAL, QUIET, Ids, Kind, Mask
from scrubjay.index.sources import Source
from scrubjay.index.successors import successors
from scrubjay.recall.unasked import Unasked

_SELECTIONS_KEPT = 8
# Less than the microsecond to which times are written, and more than `seconds` moves one.
_SAME_MOMENT = 4e-7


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
    memory_types: frozenset[str] = frozenset()
    # A profile's globs, and exact paths.
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    paths: frozenset[str] | None = None
    injectable: bool = False
    generated: bool = True
    # For a prompt: where it is asked from.
    unasked: Unasked | None = None

    @staticmethod
    def of(corpus: str, scope: Scope, memory_types: Iterable[str] | None = None) -> "Filter":
        return Filter(
            corpus,
            scope.get("path_glob"),
            frozenset(map(str.casefold, scope.get("type", ()))),
            frozenset(map(str.casefold, scope.get("status", ()))),
            frozenset(tag.lstrip("#").casefold() for tag in scope.get("tags", ())),
            scope.get("session_key"),
            frozenset(scope.get("agent", ())),
            frozenset(scope.get("channel", ())),
            frozenset(memory_types or ()),
        )

    def admits(self, source: Source) -> bool:
        header, is_episode = source.header, source.episode is not None
        if self.corpus == ("durable" if is_episode else "sessions"):
            return False
        if is_episode and not (
            (not self.agent or header.agent in self.agent) and (not self.channel or header.channel in self.channel)
        ):
            return False
        return (
            (not self.path_glob or bool(_glob(self.path_glob).match(source.path)))
            and (not self.type or ("session" if is_episode else header.type) in self.type)
            and (header.status in self.status if self.status else header.status != FORGOTTEN)
            and (is_episode or not self.allow or any(_glob(glob).match(source.path) for glob in self.allow))
            and not any(_glob(glob).match(source.path) for glob in self.deny)
            and (self.paths is None or source.path in self.paths)
            and (not self.injectable or source.is_injectable)
            and (not self.unasked or self.unasked.may_give(source))
            and (self.generated or not header.generated)
            and (not self.memory_types or source.memory_type in self.memory_types)
            and all(any(f"{tag}/".startswith(f"{wanted}/") for tag in header.tags) for wanted in self.tags)
        )


@lru_cache(maxsize=32)
def _glob(pattern: str) -> re.Pattern[str]:
    """`*` crosses folders, `**/` may be no folder at all, and a folder's name stands for all that is in it."""
    pattern = pattern.removeprefix("./")
    spellings = (pattern, pattern.replace("**/", ""), f"{pattern.rstrip('/')}/*")
    return re.compile("|".join(map(translate, spellings)), re.IGNORECASE)


def visible_sources(index: Index, view: View, conditions: Filter = Filter()) -> Mask:  # noqa: B008
    # Each new selection asks every source, and there are as many of these as there are episodes.
    episode, conditions = conditions.episode, conditions._replace(episode=None)
    chosen = index.sources.select(
        (view, conditions), lambda source: view.allows(source.header.labels) and conditions.admits(source)
    )
    if episode is not None:
        others = index.sources.select("episodes", lambda source: source.episode is not None)
        if own := index.sources.by_path.get(episode_path(episode)):
            others[own.id] = False
        chosen &= ~others
    # A file that changed and is not yet read again may have other labels by now.
    for path, document in index.backlog.items():
        if (source := index.sources.by_path.get(path)) and source.rewritten != document.rewritten:
            chosen[source.id] = False
    return chosen


def visible_passages(index: Index, sources: Mask, hidden: int = 0) -> Mask:
    allowed: Mask = index.rows["flags"] & (ALIVE | hidden) == ALIVE
    if not sources.all():
        allowed &= sources.take(index.rows["source"])
    return allowed


def times(index: Index, ids: Ids | slice) -> NDArray[np.float64]:
    """A step's or a claim's own time, and for other text its page's."""
    own = index.rows["at"][ids]
    return np.where(np.isnan(own), index.sources["date"][index.rows["source"][ids]], own)


def is_date(stored: NDArray[np.float64]) -> Mask:
    """Return which stored times are midnight UTC. Unlike a remainder, this takes infinities."""
    dates: Mask = np.floor(stored / DAY) * DAY == stored
    return dates


def without_zone(index: Index, ids: Ids | slice) -> Mask:
    """Return which of these passages' times are as written in every zone: dates, and a page's time without a zone."""
    own, of_pages = index.rows["at"][ids], index.sources["zoneless"] | is_date(index.sources["date"])
    return np.where(np.isnan(own), of_pages[index.rows["source"][ids]], is_date(own))


def bound(moment: datetime | str, zoneless: Mask) -> NDArray[np.float64]:
    """Return what each stored time is compared with: the moment, or for one without a zone, what its clock shows."""
    return np.where(zoneless, clock_seconds(moment), seconds(moment))


class Wanted(NamedTuple):
    view: View
    conditions: Filter = Filter()
    # Flags that rule a passage out.
    hidden: int = QUIET
    since: datetime | str | None = None
    until: datetime | str | None = None
    as_of: datetime | str | None = None
    # An episode, and the step after which the reader has it in its context already.
    in_context: tuple[str, int] | None = None
    # Whether the words and commands of coding conversations are ranked.
    work: bool = True


class Selection(NamedTuple):
    """Read-only masks over passages."""

    allowed: Mask
    # What is ranked by the general signals: all but the words and commands of coding conversations. It has the
    # superseded claims too, which are searched only to lead to their successors.
    general: Mask
    # Those words and commands, if any, with the errors and edits that lead to them even where they are not allowed.
    work: Mask | None
    version: int
    expires: float
    # The rows of the superseded claims in `general`.
    superseded: Ids


def select(index: Index, wanted: Wanted) -> Selection:
    """The passages that may be recalled: allowed, asked for, and holding now or at `as_of`."""
    if not wanted.work:
        return select(index, wanted._replace(work=True))._replace(work=None)
    kept = index.selections.get(wanted)
    if (
        isinstance(kept, Selection)
        and kept.version == index.rows.version
        and not index.backlog
        and time.time() < kept.expires
    ):
        return kept
    selection = _select(index, wanted)
    if len(index.selections) >= _SELECTIONS_KEPT:
        index.selections.clear()
    if not index.backlog:
        index.selections[wanted] = selection
    return selection


def _select(index: Index, wanted: Wanted) -> Selection:
    rows, (view, conditions, hidden, since, until, as_of, in_context, _) = index.rows, wanted
    allowed = visible_passages(index, visible_sources(index, view, conditions), hidden & ~EXTERNAL)
    if "semantic" in conditions.memory_types:
        # A claim about an entity is a fact too.
        entities = visible_sources(index, view, conditions._replace(memory_types=frozenset(["entity"])))
        allowed |= visible_passages(index, entities, hidden) & (rows["flags"] & CLAIM > 0)
    if conditions.unasked:
        allowed &= conditions.unasked.passages(index)
    if since or until:
        when, zoneless = times(index, slice(None)), without_zone(index, slice(None))
        allowed &= when >= (bound(since, zoneless) - _SAME_MOMENT if since else -np.inf)
        allowed &= when <= (bound(until, zoneless) + _SAME_MOMENT if until else np.inf)
    if in_context and (own := index.sources.by_path.get(episode_path(in_context[0]))):
        said = rows.members(own.id)
        allowed[said[rows["step"][said] > in_context[1]]] = False
    moment = time.time()
    if as_of:
        allowed &= ~(rows["at"] > bound(as_of, is_date(rows["at"])) + _SAME_MOMENT)
    ending = np.flatnonzero(rows["until"] < np.inf)
    ending = ending[rows["flags"][ending] & ALIVE > 0]
    ends = rows["until"][ending]
    # A claim that takes over from another in the future is not yet current. `as_of` has hidden all such.
    for row in () if as_of else ending[ends > moment].tolist():
        allowed[[later for later in successors(index, row) if rows["at"][later] > moment]] = False
    allowed[ending[ends == -np.inf]] = False
    kinds = rows["kind"]
    work = allowed & (kinds > Kind.NONE) & (kinds <= Kind.ERROR) if kinds.any() else None
    if hidden & EXTERNAL:
        allowed &= rows["flags"] & EXTERNAL == 0
    general = allowed.copy() if work is None else allowed & ((kinds == Kind.NONE) | (kinds >= Kind.EDIT))
    over = bound(as_of, is_date(ends)) + _SAME_MOMENT if as_of else moment
    allowed[ending[ends <= over]] = False
    allowed.flags.writeable = general.flags.writeable = False
    expires = np.inf if as_of else ends[ends > moment].min(initial=np.inf)
    work = work if work is not None and work.any() else None
    return Selection(allowed, general, work, rows.version, expires, ending[general[ending] & ~allowed[ending]])
