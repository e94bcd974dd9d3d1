"""Phrases of time: a moment, such as "two steps after it took the mug", and a period, such as "before step 9"."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from typing import Literal

from scrubjay.recall.trajectory.events import Event, Period, counted, happening, pick, places_of
from scrubjay.recall.trajectory.grammar import constants, form
from scrubjay.recall.trajectory.log import Log
from scrubjay.recall.trajectory.reading import FalsePremise, Misread, Reading, Unsettled
from scrubjay.recall.trajectory.terms import Name, Verb, same


@dataclass(frozen=True)
class Point:
    place: int
    event: Event | None = None

    @property
    def kind(self) -> str | None:
        return self.event.verb.kind if self.event else None


@dataclass(frozen=True)
class Moment:
    """A step, or a time beside or around one. State is logged after each step, so these differ for state and action."""

    point: Point
    relation: Literal["at", "after", "before", "when", "during", "end"] = "at"
    # It says "right after", so it cannot mean any time after.
    strict: bool = False
    # How far the point is from the step that it was counted from.
    offset: int = 0

    @property
    def is_period(self) -> bool:
        """Return whether, said of an event, it means a stretch of time."""
        return self.relation == "during" or (self.relation in ("before", "after") and not self.strict)


def next_move(log: Log, start: int) -> int | None:
    moves = places_of(log, "entered", [""])
    return moves[index] if (index := bisect_right(moves, start)) < len(moves) else None


def _visit(log: Log, arrival: int) -> range:
    return range(arrival, next_move(log, arrival) or len(log.numbers))


def beside(reading: Reading, start: int, offset: int) -> int:
    log = reading.log
    if not 0 <= start + offset < len(log.numbers):
        raise FalsePremise(f"the log has no step {log.numbers[start] + offset}")
    way = "after" if offset > 0 else "before"
    return reading.cite(start + offset, f"{abs(offset)} {way} step {log.numbers[start]}")


def action_place(reading: Reading, moment: Moment) -> int:
    if moment.relation in ("when", "during"):
        # "What did it do when it got there?" may ask for any of the steps that follow.
        reading.places += range(moment.point.place, len(reading.log.numbers))[1:4]
        raise Unsettled
    offset = {"after": 1, "before": -1}.get(moment.relation)
    return beside(reading, moment.point.place, offset) if offset else moment.point.place


def state_place(reading: Reading, moment: Moment) -> int:
    place = moment.point.place
    match moment.relation:
        case "before":
            if not place:
                raise Unsettled
            return beside(reading, place, -1)
        case "when":
            return reading.either(place, max(place - 1, 0))
        case "during":
            return reading.any_of(_visit(reading.log, place))
        case "after" if moment.point.event and moment.point.event.verb.sense == "visit":
            return reading.either(place, _visit(reading.log, place)[-1])
    return place


@form("step", "(STEP|index) [number|no] {number}")
def numbered(reading: Reading, number: int) -> Point:
    if (place := reading.log.place_of(number)) is None:
        raise FalsePremise(f"the log has no step {number}")
    return Point(reading.cite(place))


@form("step", "{nth} (ACTION|thing AGENT did)")
def nth_action(reading: Reading, nth: int) -> Point:
    places = reading.log.acted
    if abs(nth) > len(places):
        raise FalsePremise(f"the log has {len(places)} actions, not {abs(nth)}")
    return Point(reading.cite(places[nth - 1 if nth > 0 else nth]))


@form("step", "{nth} STEP")
def _nth_step(reading: Reading, nth: int) -> Point:
    # Where steps are numbered from 0, the seventh may be step 6 or step 7.
    if nth > 1 and reading.log.place_of(nth) is not None and reading.either(True, False):
        return numbered(reading, nth)
    if abs(nth) > len(reading.log.numbers):
        raise FalsePremise(f"the log has {len(reading.log.numbers)} steps, not {abs(nth)}")
    return Point(reading.cite(range(len(reading.log.numbers))[nth - 1 if nth > 0 else nth]))


@form("point", "{event}")
def occurrence(reading: Reading, event: Event) -> Point:
    return Point(pick(reading, event), event)


form("point", "{step}")(same)


@form("anchor", "(at|on|in|during|for|of|as of) {step}")
def _at(_: Reading, point: Point) -> Moment:
    return Moment(point)


@form("anchor", "(at|in|by) END|when (AGENT|run) (ended|ends|finished|finishes)")
def end(reading: Reading) -> Moment:
    return Moment(Point(reading.cite(len(reading.log.numbers) - 1)), "end")


@form("anchor", "at (start|beginning)")
def start(reading: Reading) -> Moment:
    # The first step's state comes after its action, which may have changed it.
    if reading.log.starts_by_moving or 0 in places_of(reading.log, "gained", [""]):
        raise Unsettled
    return Moment(Point(reading.cite(0)))


@form("anchor", "(when|as|upon) {event}")
def _when(reading: Reading, event: Event) -> Moment:
    return Moment(occurrence(reading, event), "when")


@form("anchor", "(on|at|during) {event}")
def _during(reading: Reading, event: Event) -> Moment:
    return Moment(occurrence(reading, event), "during" if event.verb.sense == "visit" else "when")


@form("anchor", "{nth} time [that] {clause}")
def _that_time(reading: Reading, nth: int, event: Event) -> Moment:
    return _during(reading, counted(reading, event, nth))


constants("side", {"AFTER|once|having": ("after", False), "BEFORE": ("before", False)})
constants("side", {"(RIGHT|next) AFTER": ("after", True), "RIGHT BEFORE": ("before", True)})


@form("anchor", "{side} {point}")
def next_to(_: Reading, side: tuple[Literal["after", "before"], bool], point: Point) -> Moment:
    return Moment(point, *side)


@form("stay", "{side} {name}")
def _next_to_a_stay(reading: Reading, side: tuple[Literal["after", "before"], bool], name: Name) -> Moment:
    """Read "before the shed" as before entering it, and "after the shed" as after leaving it."""
    if name.unknown:
        raise Misread
    verb = Verb("enter", "entered") if side[0] == "before" else Verb("leave", "left")
    return next_to(reading, side, occurrence(reading, happening(reading, verb, name)))


@form("distance", "[exactly] {number} STEPS")
def _distance(_: Reading, count: int) -> int:
    return count


constants("distance", {"STEP": 1})
constants("way", {"AFTER": 1, "BEFORE": -1})


@form("offset", "{distance} {way}")
def _offset(_: Reading, count: int, way: int) -> int:
    return count * way


@form("shift", "{distance} (later|afterwards?|after [that])", "(go|move|skip) (forward|ahead) {distance}")
def _later(_: Reading, count: int) -> int:
    return count


@form("shift", "{distance} (earlier|before [that]|previously)", "(go|move) back {distance}")
def _earlier(_: Reading, count: int) -> int:
    return -count


@form("moment", "[at|on|in] {offset} {point}")
def shifted(reading: Reading, offset: int, point: Point) -> Moment:
    log = reading.log
    if not offset:
        return Moment(point)
    # Steps need not be numbered one by one, so three steps on may be by number or by position.
    by_number = log.place_of(log.numbers[point.place] + offset)
    if by_number is not None:
        offset = reading.either(offset, by_number - point.place)
    return Moment(Point(beside(reading, point.place, offset)), offset=offset)


@form("moment", "{shift} {anchor}")
def _shifted_from(reading: Reading, offset: int, anchor: Moment) -> Moment:
    if anchor.relation == "before" or (anchor.relation == "after" and offset < 0):
        raise Misread
    return shifted(reading, offset, anchor.point)


@form("moment", "(next|then) {anchor}")
def _next(_: Reading, anchor: Moment) -> Moment:
    if anchor.relation in ("before", "end"):
        raise Misread
    return replace(anchor, relation="after", strict=True)


form("moment", "{anchor}")(same)


@form("period", "(AFTER|since|once|having) {point}")
def after(reading: Reading, point: Point) -> Period:
    later = range(point.place + 1, len(reading.log.numbers))
    return Period(range(point.place, later.stop) if point.kind == "left" else later, later)


@form("period", "BEFORE {point}")
def before(_: Reading, point: Point) -> Period:
    return Period(range(point.place), range(point.place + (point.kind == "entered")))


@form("period", "(by [time]|up to and including|as of) {point}")
def _by(reading: Reading, point: Point) -> Period:
    return _period(reading, range(point.place + (reading.either(1, 0) if point.event else 1)))


@form("period", "(until|up to|up until) {point}")
def _until(reading: Reading, point: Point) -> Period:
    return _period(reading, range(point.place + reading.either(1, 0)))


@form("period", "{span}")
def _period(_: Reading, places: range) -> Period:
    return Period(places, places)


@form(
    "span",
    "(from|in|during|over|across) (STEP|steps) {number} (to|through) [STEP] {number} [inclusive]",
    "(in|during|over|across) steps {number} {number}",
    "between (STEP|steps) {number} and [STEP] {number} inclusive",
)
def _numbers(reading: Reading, first: int, last: int) -> range:
    numbers = reading.log.numbers
    if first > last:
        raise Unsettled
    if not (period := range(bisect_left(numbers, first), bisect_right(numbers, last))):
        raise FalsePremise("the log has no such steps")
    return period


@form("span", "between (STEP|steps) {number} and [STEP] {number}")
def _between_numbers(reading: Reading, first: int, last: int) -> range:
    period = _numbers(reading, first, last)
    return reading.either(period, period[1:-1])


@form("pair", "{event} and {point}", "{step} and {event}")
def _pair(reading: Reading, one: Event | Point, other: Event | Point) -> tuple[Point, Point]:
    first, second = (part if isinstance(part, Point) else occurrence(reading, part) for part in (one, other))
    return first, second


@form("pair", "{nth} and {event}")
def _two_occurrences(reading: Reading, nth: int, event: Event) -> tuple[Point, Point]:
    if not event.nth:
        raise Misread
    return _pair(reading, replace(event, nth=nth), event)


@form("span", "between {pair}")
def _between(reading: Reading, pair: tuple[Point, Point]) -> range:
    first, last = sorted(pair, key=lambda point: point.place)
    # To leave a place is also to enter the next, which may lie between.
    return range(first.place + (reading.either(1, 0) if first.kind == "left" else 1), last.place)


@form("span", "(in|during|within|over) {nth} {number} STEPS")
def edge(reading: Reading, nth: int, count: int) -> range:
    if abs(nth) != 1 or not count:
        raise Misread
    places = range(len(reading.log.numbers))
    return places[:count] if nth > 0 else places[-count:]


@form("span", "(in|during|within|over) [next] {offset} {point}")
def window(reading: Reading, offset: int, point: Point) -> range:
    if abs(offset) < 2:
        raise Misread
    if offset < 0:
        return range(max(point.place + offset, 0), point.place)
    return range(point.place + 1, min(point.place + offset + 1, len(reading.log.numbers)))


@form("span", "(on|during) {event}")
def stay(reading: Reading, event: Event) -> range:
    if event.verb.sense != "visit":
        raise Misread
    return _visit(reading.log, pick(reading, event))


form("front", "{moment}", "{stay}", "{period}", "{site}")(same)
