"""An episode as events and state. It is worked out on first use, and then grows with the episode."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from scrubjay.domain.coding import coding_events
from scrubjay.domain.episode import field_text
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.store.episodes import Cursor

# Of one item in an inventory.
MOST_COUNTED = 99
_WORD = re.compile(r"[^\W\d_]+|\d+")
_TAKES = re.compile(r"(?:take|pick up|get|grab) (?:the )?(.+?)(?: from .*)?$")
_DROPS = re.compile(r"(?:drop|put|move|place) (?:the )?(.+?)(?: (?:to|in|on|in/on|into) .*)?$")
_GOES = re.compile(r"(?:go|walk|teleport|navigate) to (?:the )?(.+)$|goto \[?(\S+?)\]?$")
_REFUSED = re.compile(r"(?i)nothing happens|can't|cannot|can not|don't|no known action")
_LOOKS_LIKE_CODE = re.compile(
    r"[:/.({_=-]|^(?:ls|pwd|make|pytest|tox|git|npm|npx|pnpm|yarn|pip|uv|poetry|cargo|edit)\b|^go (?:test|build|run)\b"
)
_LOGS_KEPT = 8
NAME_WORDS = 12


def words(text: str) -> list[str]:
    """`Soap_Bar2` and `soap bar 2` give the same."""
    return _WORD.findall(text.casefold())


def _listed(value: Any) -> list[str]:
    """With an item once for each of it that there is."""
    if isinstance(value, dict):
        return [
            str(name)
            for name, count in value.items()
            for _ in range(min(count, MOST_COUNTED) if isinstance(count, int) else 1)
        ]
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    if isinstance(value, list):
        return [str(item.get("name", item) if isinstance(item, dict) else item) for item in value]
    return []


class Log:
    """A place is a step's position here, which its number need not be."""

    def __init__(self, rewritten: int) -> None:
        self.rewritten, self.cursor = rewritten, Cursor()
        self.numbers: list[int] = []
        self.offsets: list[int] = []
        self.actions: list[str] = []
        self.locations: list[str | None] = []
        # Kind, then entity, to places in order. The entity "" stands for any.
        self.events: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.events_at: dict[int, list[tuple[str, str]]] = {}
        # How an entity may be called, with its words run together, to the entities that it may be.
        self.names: defaultdict[str, set[str]] = defaultdict(set)
        self.by_verb: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        # From one location to the next, with the first place at which that way was taken.
        self.ways: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._inventories: list[list[str]] = []
        self._inventory_from: list[int] = []
        self._named: set[str] = set()
        self._open_file: str | None = None
        self.has_state = False

    def place_of(self, number: int) -> int | None:
        place = bisect_left(self.numbers, number)
        return place if self.numbers[place : place + 1] == [number] else None

    def inventory_at(self, place: int) -> list[str] | None:
        return self._inventories[at - 1] if (at := bisect_right(self._inventory_from, place)) else None

    def inventories(self) -> Iterator[tuple[int, list[str]]]:
        return zip(self._inventory_from, self._inventories, strict=True)

    def add(self, offset: int, step: Mapping[str, Any]) -> None:
        place, action = len(self.numbers), field_text(step.get("action"))
        self.numbers.append(step["step"])
        self.offsets.append(offset)
        self.actions.append(action[:300])
        if verb := words(action[:40])[:1]:
            self.by_verb[verb[0]][f" {' '.join(words(action[:300]))} "].append(place)
        events = list(self._world_events(place, action, step))
        if action and not self.has_state and _LOOKS_LIKE_CODE.search(action[:200]):
            events += coding_events(step, self._open_file)
        if events:
            self.events_at[place] = events = [(kind, sys.intern(entity)) for kind, entity in dict.fromkeys(events)]
        for kind, entity in events:
            self._name(entity)
            self.events[kind][entity].append(place)
            if self.events[kind][""][-1:] != [place]:
                self.events[kind][""].append(place)
            self._open_file = entity if kind in ("read", "edited") else self._open_file

    def _name(self, entity: str) -> None:
        if entity not in self._named:
            self._named.add(entity)
            parts = [] if " " in entity else entity.split("/")
            for spelling in (words(entity), *(words("/".join(parts[start:])) for start in range(1, len(parts)))):
                if 0 < len(spelling) <= NAME_WORDS:
                    self.names["".join(spelling)].add(entity)
                    # "A mug" is any of them.
                    if len(spelling) > 1 and spelling[-1].isdecimal():
                        self.names["".join(spelling[:-1])].add(entity)

    def _world_events(self, place: int, action: str, step: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        info, was_at = step.get("info") or {}, self.locations[-1] if self.locations else None
        self.has_state |= not info.keys().isdisjoint(("location", "inventory"))
        held, location = self.inventory_at(place), field_text(info.get("location")) or None
        gained, lost = _listed(info.get("gained_items")), _listed(info.get("lost_items"))
        # A log with no state of its own still says what was done, unless the world refused.
        if not self.has_state and not _REFUSED.search(field_text(step.get("observation"))[:200]):
            gained = gained or ([match[1]] if (match := _TAKES.match(action[:100])) else [])
            lost = lost or ([match[1]] if (match := _DROPS.match(action[:100])) and match[1] in (held or ()) else [])
            location = match[1] or match[2] if (match := _GOES.match(action[:300])) else None
        holds = held
        if info.get("inventory") is not None:
            holds = _listed(info["inventory"])
        elif gained or lost:
            holds = list((Counter(held or ()) + Counter(gained) - Counter(lost)).elements())
        if holds is not None and holds != held:
            self._inventories.append(holds)
            self._inventory_from.append(place)
            # What it has at the very first step, it started with.
            if held is not None or place:
                gained = gained or list(Counter(holds) - Counter(held or ()))
            lost = lost or list(Counter(held or ()) - Counter(holds))
            yield from (("held", item) for item in holds)
        self.locations.append(location or was_at)
        if location and location != was_at:
            yield "entered", location
            if was_at:
                self.ways[was_at].setdefault(location, place)
                yield "left", was_at
        yield from (("gained", item) for item in gained)
        yield from (("lost", item) for item in lost)
        yield from (("saw", item) for item in _listed(info.get("objects")))
        if isinstance(event := info.get("event"), str) and event:
            yield "happened", event
        if info.get("reward"):
            yield "rewarded", "reward"


def log_of(space: Space, source: Source) -> Log:
    """The caller holds the space's lock."""
    logs, store = space.index.derived, space.store
    log = logs.pop(source.path, None)
    if not isinstance(log, Log) or log.rewritten != source.rewritten:
        log = Log(source.rewritten)
    lines = list(store.episodes.lines(source.path, log.cursor)) if log.cursor != source.cursor else []
    if log.numbers and any(step and step["step"] < log.numbers[-1] for _, _, step in lines):
        log, lines = Log(source.rewritten), list(store.episodes.lines(source.path, Cursor()))
    for start, step in sorted(((start, step) for start, _, step in lines if step), key=lambda pair: pair[1]["step"]):
        # A forgotten step keeps its place, so that offsets still count it.
        log.add(
            start, {"step": step["step"]} if store.standing.step_fate(source.path, step, source.header.labels) else step
        )
    log.cursor = lines[-1].end if lines else log.cursor
    logs[source.path] = log
    if len(logs) > _LOGS_KEPT:
        del logs[next(iter(logs))]
    return log
