"""Questions whose answer is items, places, files or commands: which, how many, the first, the commonest, a route."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from scrubjay.recall.trajectory.details import command
from scrubjay.recall.trajectory.events import Event, Period, happening, located, pick
from scrubjay.recall.trajectory.grammar import constants, form
from scrubjay.recall.trajectory.log import FAMILIES
from scrubjay.recall.trajectory.reading import (
    MOST_LISTED,
    FalsePremise,
    Misread,
    Reading,
    Unsettled,
    known,
    listing,
    yes_or_no,
)
from scrubjay.recall.trajectory.terms import ANYTHING, Name, Verb
from scrubjay.recall.trajectory.times import Moment, Point, action_place, after, before, occurrence

_ITEMS, _PLACES, _FILES, _COMMANDS = FAMILIES
_PREPOSITION = r"(?:with|from|in|into|on|off|to|at|in/on|using|around|up|down)\b"
_OBJECT = re.compile(rf"\w+ (?:the )?(?!{_PREPOSITION})([\w ]+?)(?: {_PREPOSITION}.*)?")
_VISIT = Verb("visit", "entered")


@dataclass(frozen=True)
class Noun:
    # The kinds of event that it has.
    kinds: tuple[str, ...]
    plural: bool


# A clause whose object is asked for, with the noun that stands for it.
Gap = tuple[Noun | None, Event]

constants("noun", {"ITEM": Noun(_ITEMS, False), "PLACE": Noun(_PLACES, False), "file": Noun(_FILES, False)})
constants("noun", {"ITEMS": Noun(_ITEMS, True), "PLACES": Noun(_PLACES, True), "files": Noun(_FILES, True)})
constants("distinct", {"distinct|different|unique": True})


def _check(noun: Noun | None, verb: Verb) -> None:
    kinds = noun.kinds if noun else _ITEMS + _PLACES + _FILES
    if verb.kind not in kinds and (verb.kind != "did" or (noun and noun.kinds != _ITEMS)):
        raise Misread
    # The log lists some of what was in sight, so it cannot say that there was nothing else.
    if verb.kind == "saw":
        raise Unsettled
    # What it left may be what it never took, and what it wrote may be the text.
    if verb.sense == "abandon" or (verb.sense == "write" and not noun):
        raise Unsettled


@form("perfect gap", "WHICH {noun?} HAD (AGENT|been) {verb} {site?}")
@form("gap", "WHICH {noun?} (DID AGENT|[IS|got]) {verb} {site?}", "[all] {noun} [that] AGENT {verb} {site?}")
def _gap(reading: Reading, noun: Noun | None, verb: Verb, site: Name | None) -> Gap:
    _check(noun, verb)
    return noun, located(reading, happening(reading, verb, ANYTHING), site)


def _tally(reading: Reading, event: Event) -> dict[str, list[int]]:
    """Return the places of each entity that the event is true of, in order of first appearance."""
    tally: dict[str, list[int]] = {}
    for place in event.places:
        names = [name for kind, name in reading.log.events_at.get(place, ()) if kind == event.verb.kind]
        if event.verb.kind == "did" and (match := _OBJECT.fullmatch(reading.log.actions[place])):
            names = [match[1]]
        for name in known(names or None):
            tally.setdefault(name, []).append(place)
    return tally


def _names(reading: Reading, event: Event) -> str:
    tally = _tally(reading, event)
    reading.places += [places[0] for places in tally.values()] or [len(reading.log.numbers) - 1]
    return listing(list(tally)) or "none"


def _name_at(reading: Reading, event: Event) -> str:
    return _names(reading, replace(event, places=[pick(reading, event)]))


def _with_the_start(reading: Reading, event: Event) -> Event:
    """Where it began is one of the places that it visited, though that may not count as a visit."""
    return replace(event, places=reading.log.events["entered"][""]) if event.verb == _VISIT else event


@form("asked", "{gap} {period?}", "{perfect gap} {period?}")
def _which(reading: Reading, gap: Gap, period: Period | None) -> str:
    noun, event = gap[0], _with_the_start(reading, gap[1]).within(period)
    open_end = period and (period.places.stop == len(reading.log.numbers)) != (period.places.start == 0)
    # "Which room did it enter after that?" asks for the nearest. "What did it take after that?" may.
    if period and open_end and event.places and (not noun.plural if noun else reading.either(True, False)):
        return _name_at(reading, replace(event, nth=1 if period.places.start else -1))
    return _names(reading, event)


@form("asked", "{gap} {way} {name}")
def _which_beside(reading: Reading, gap: Gap, way: int, name: Name) -> str:
    point = occurrence(reading, happening(reading, gap[1].verb, name))
    return _which(reading, gap, (after if way > 0 else before)(reading, point))


@form("asked", "{gap} {moment}")
def _which_then(reading: Reading, gap: Gap, moment: Moment) -> str:
    event = gap[1]
    if moment.is_period:
        raise Misread
    if moment.relation == "end":
        raise Unsettled
    if moment.relation == "after":
        return _name_at(reading, replace(event.within(after(reading, moment.point)), nth=1))
    if moment.relation == "before":
        return _name_at(reading, replace(event.within(before(reading, moment.point)), nth=-1))
    place = action_place(reading, moment)
    return _name_at(reading, event.within(range(place, place + 1)))


@form("asked", "{gap} {nth} {period?}")
def _which_nth(reading: Reading, gap: Gap, nth: int, period: Period | None) -> str:
    event = gap[1].within(period)
    # The third room may be the third that it entered, or the third different one.
    firsts = sorted({places[0] for places in _tally(reading, event).values()})
    places = event.places if nth == -1 else reading.either(event.places, firsts)
    return _name_at(reading, replace(event, places=places, nth=nth))


@form("ranked", "{nth} {noun} [that] [AGENT|BE|to be] {verb} {site?}")
def _ranked(reading: Reading, nth: int, noun: Noun, verb: Verb, site: Name | None) -> tuple[int, Gap]:
    if noun.plural:
        raise Misread
    return nth, _gap(reading, noun, verb, site)


@form("asked", "[WHICH IS] {ranked} {period?}")
def _nth_one(reading: Reading, ranked: tuple[int, Gap], period: Period | None) -> str:
    return _which_nth(reading, ranked[1], ranked[0], period)


@form("asked", "WHICH {noun?} did AGENT {ordinal} {verb} {period?}")
def _which_first(reading: Reading, noun: Noun | None, nth: int, verb: Verb, period: Period | None) -> str:
    return _which_nth(reading, _gap(reading, noun, verb, None), nth, period)


@form("asked", "IS {name} {ranked} {period?}")
def _whether_nth(reading: Reading, name: Name, ranked: tuple[int, Gap], period: Period | None) -> str:
    happening(reading, ranked[1][1].verb, name)
    found = _nth_one(reading, ranked, period)
    if found not in reading.log.events.get(ranked[1][1].verb.kind, ()):
        raise Unsettled
    return yes_or_no(found in name.entities)


@form("asked", "IS {name} only {noun} [that] [AGENT|BE] [ever] {verb} {site?} {period?}")
def _whether_only(
    reading: Reading, name: Name, noun: Noun, verb: Verb, site: Name | None, period: Period | None
) -> str:
    happening(reading, verb, name)
    tally = _tally(reading, _gap(reading, noun, verb, site)[1].within(period))
    reading.places += [places[0] for places in tally.values()]
    return yes_or_no(tally and tally.keys() <= (name.entities or {name.label}))


@form("asked", "(how many|[what IS] number of) {distinct?} {noun} ((DID|HAD) AGENT|[BE]) {verb} {site?} {period?}")
def _how_many(
    reading: Reading, distinct: bool | None, noun: Noun, verb: Verb, site: Name | None, period: Period | None
) -> str:
    tally = _tally(reading, _with_the_start(reading, _gap(reading, noun, verb, site)[1]).within(period))
    reading.places += [places[0] for places in tally.values()]
    # An item that was taken twice may count twice. A room or a file does not.
    repeats = not distinct and noun.kinds == _ITEMS and reading.either(False, True)
    return str(sum(map(len, tally.values())) if repeats else len(tally))


@form("asked", "how many commands [DID AGENT|BE] {verb} {period?}")
def _how_many_commands(reading: Reading, verb: Verb, period: Period | None) -> str:
    if verb.kind not in _COMMANDS:
        raise Misread
    places = happening(reading, verb, ANYTHING).within(period).places
    reading.places += places
    return str(len(places))


@form("asked", "WHICH commands {verb} {period?}", "WHICH commands did AGENT {verb} {period?}")
def _which_commands(reading: Reading, verb: Verb, period: Period | None) -> str:
    if verb.kind not in _COMMANDS:
        raise Misread
    places = happening(reading, verb, ANYTHING).within(period).places
    if len(places) > MOST_LISTED:
        raise Unsettled
    lines = [command(reading, Moment(Point(reading.cite(place)))) for place in places]
    return listing(list(dict.fromkeys(lines)), "; ") or "none"


def _commonest(reading: Reading, tally: Mapping[str, list[int]]) -> str:
    most = max(map(len, tally.values()), default=0)
    best = [name for name, places in tally.items() if len(places) == most]
    reading.places += [place for name in best[:MOST_LISTED] for place in tally[name]]
    reading.chain += [f"{name}: {most} times" for name in best[:MOST_LISTED]]
    return known(listing(best))


_MOST = "most [often|frequently|times]"


@form("asked", f"{{gap}} {_MOST} {{period?}}")
def _commonest_entity(reading: Reading, gap: Gap, period: Period | None) -> str:
    return _commonest(reading, _tally(reading, gap[1].within(period)))


@form("asked", f"(WHICH ACTION (did AGENT|BE) DO {_MOST}|what IS most (common|frequent) ACTION) {{period?}}")
def _commonest_action(reading: Reading, period: Period | None) -> str:
    log, tally = reading.log, dict[str, list[int]]()
    for place in log.acted:
        if period is None or place in period.places:
            tally.setdefault(log.actions[place], []).append(place)
    # It may mean the commonest verb or tool, whatever its object.
    verbs = Counter(log.actions[place].partition(" ")[0] for places in tally.values() for place in places)
    best = _commonest(reading, tally)
    if log.tracks("ran") or best.partition(" ")[0] != verbs.most_common(1)[0][0]:
        raise Unsettled
    return best


@form("asked", "{gap} {compared} {times} {period?}")
def _which_so_often(
    reading: Reading, gap: Gap, compare: Callable[[int, int], bool], times: int, period: Period | None
) -> str:
    tally = _tally(reading, gap[1].within(period))
    found = {name: places for name, places in tally.items() if compare(len(places), times)}
    reading.places += [place for places in (found or tally).values() for place in places]
    return listing(list(found)) or "none"


@form("asked", "(when|[at|on] WHICH STEP) DID AGENT [first] HOLD most [ITEMS]")
def _fullest(reading: Reading) -> str:
    sizes = {place: len(held) for place, held in reading.log.inventories()}
    most = known(max(sizes.values(), default=None))
    return str(reading.log.numbers[reading.cite(reading.any_of(place for place in sizes if sizes[place] == most))])


def _shortest(ways: Mapping[str, Iterable[str]], start: Name, goal: Name) -> list[str]:
    came: dict[str, str | None] = dict.fromkeys(sorted(start.entities))
    queue = deque(came)
    while queue and queue[0] not in goal.entities:
        here = queue.popleft()
        fresh = [there for there in ways.get(here, ()) if there not in came]
        came |= dict.fromkeys(fresh, here)
        queue += fresh
    route = list(queue)[:1]
    while route and (before := came[route[0]]):
        route.insert(0, before)
    return route


def _route(reading: Reading, start: Name, goal: Name) -> list[str]:
    """Return the shortest route along ways that were really taken."""
    log = reading.log
    for name in (start, goal):
        happening(reading, Verb("be", "entered"), name)
    if not (route := _shortest(log.ways, start, goal)):
        raise FalsePremise(f"the log has no way from {start.label} to {goal.label}")
    reading.places += [log.ways[here][there] for here, there in pairwise(route)]
    reading.chain.append(" -> ".join(route))
    return route


@form("asked", "[what IS] [shortest] (route|path|way) from {name} to {name}")
def _way(reading: Reading, start: Name, goal: Name) -> str:
    return " -> ".join(_route(reading, start, goal))


@form("asked", "how (long|many STEPS) IS shortest (route|path|way) from {name} to {name}")
def _way_length(reading: Reading, start: Name, goal: Name) -> str:
    return str(len(_route(reading, start, goal)) - 1)
