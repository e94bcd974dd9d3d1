"""Questions about events: whether, when, how often, in which order and how far apart."""

from collections.abc import Callable
from dataclasses import replace
from operator import eq, ge, gt, le, lt

from scrubjay.recall.trajectory.events import Event, Period, happening, is_a, pick, uncounted
from scrubjay.recall.trajectory.grammar import constants, form
from scrubjay.recall.trajectory.log import OUTCOMES
from scrubjay.recall.trajectory.reading import FalsePremise, Misread, Reading, Unsettled, known, listing, yes_or_no
from scrubjay.recall.trajectory.terms import EVER, Name, Verb, same
from scrubjay.recall.trajectory.times import Moment, Point, action_place, before, next_move, stay

_RUN = Verb("run", "ran")
_MOVES = ("entered", "left")
_WHEN = "(when|[at|on|in|during] WHICH (STEP|steps) [number])"


@form("asked", f"{_WHEN} DID {{event}} {{period?}}", "when was {event} {period?}")
def _when(reading: Reading, event: Event, period: Period | None) -> str:
    event = event.within(period)
    places = [pick(reading, event)] if event.nth or len(event.places) < 2 else event.places
    reading.places += places
    return listing([reading.log.numbers[place] for place in places])


@form(
    "asked",
    "(TIMES (DID|HAD)|[what IS] [total] number of [times]|count [times]) {clause} {period?}",
    "how many {clause} (were there|did AGENT make) {period?}",
)
def count(reading: Reading, event: Event, period: Period | None) -> str:
    if event.verb.sense == "abandon":
        raise Unsettled
    event = uncounted(event).within(period)
    reading.places += event.places
    reading.chain.append(f"{event}: {len(event.places)} times")
    return str(len(event.places))


@form("asked", "how many test runs {verb} {period?}")
def _count_test_outcomes(reading: Reading, verb: Verb, period: Period | None) -> str:
    if verb.kind not in OUTCOMES:
        raise Misread
    return count(reading, happening(reading, verb, Name("tests")), period)


constants("compared", {"only|just|exactly": eq, "more than": gt, "at least": ge, "(less|fewer) than": lt})
constants("compared", {"at most|no more than": le})


@form("asked", "(DID|HAD) {clause} {compared?} {times} {period?}")
def _whether_so_often(
    reading: Reading, event: Event, compare: Callable[[int, int], bool] | None, times: int, period: Period | None
) -> str:
    return yes_or_no((compare or reading.either(eq, ge))(int(count(reading, event, period)), times))


@form(
    "asked",
    "(DID|HAD) {clause} [at all|at any (point|time)] {period?}",
    "{clause} {period?} (didn t AGENT|wasn t it|right|correct)",
)
def _whether(reading: Reading, event: Event, period: Period | None) -> str:
    places = uncounted(event).within(period).places
    reading.places += places or event.places or [len(reading.log.numbers) - 1]
    # A door that was never closed may have been closed all along, and a thing never taken was left where it lay.
    if (event.stative or event.verb.sense == "abandon") and (period or not places):
        raise Unsettled
    if event.verb.kind in OUTCOMES and event.nth != EVER and places:
        # "Did the tests pass?" may be about any run of them, the next or the last.
        runs = happening(reading, _RUN, event.name).within(period).places
        return yes_or_no(reading.any_of([places[0], *runs[:1], *runs[-1:]]) in places)
    return yes_or_no(places)


@form("asked", "had AGENT [already] {clause} when {point}")
def _whether_already(reading: Reading, event: Event, point: Point) -> str:
    return _whether(reading, event, before(reading, point))


@form("asked", "DID {clause} again {period}")
def _whether_again(reading: Reading, event: Event, period: Period) -> str:
    if not event.within(range(period.places.start + 1)).places:
        raise Unsettled
    return _whether(reading, event, period)


@form("asked", "DID {clause} {moment}")
def _whether_then(reading: Reading, event: Event, moment: Moment) -> str:
    if moment.is_period:
        raise Misread
    place, runs = moment.point.place, happening(reading, _RUN, event.name) if event.verb.kind in OUTCOMES else None
    if event.stative or (moment.relation == "end" and not runs):
        raise Unsettled
    if runs and moment.relation == "end":
        place = pick(reading, replace(runs, nth=-1))
    elif event.verb.kind in _MOVES and moment.point.kind in _MOVES:
        # The place right after another is the next one, however long the stay.
        if moment.relation != "after":
            raise Unsettled
        place = place if moment.point.kind == "left" else known(next_move(reading.log, place))
    elif not (runs and moment.relation == "when"):
        place = action_place(reading, moment)
    if runs and place not in runs.places:
        raise Unsettled
    return yes_or_no(reading.cite(place) in uncounted(event).places)


@form("asked", "did {event} {verb}")
def _whether_a_run_ended_so(reading: Reading, run: Event, verb: Verb) -> str:
    if run.verb.kind != "ran" or not run.nth or verb.kind not in OUTCOMES:
        raise Misread
    return yes_or_no(pick(reading, run) in happening(reading, verb, run.name).places)


@form("asked", "did {nth} {subject} [run] {verb}")
def _whether_the_nth_ended_so(reading: Reading, nth: int, name: Name, verb: Verb) -> str:
    # "The first test" is one test, and not a run of them.
    if name.label in ("test", "tests"):
        raise Misread
    return _whether_a_run_ended_so(reading, happening(reading, _RUN, name, nth), verb)


@form("asked", "did {subject} {verb} [on|in] {nth} (time|run|try|attempt)")
def _whether_it_ended_so_then(reading: Reading, name: Name, verb: Verb, nth: int) -> str:
    return _whether_a_run_ended_so(reading, happening(reading, _RUN, name, nth), verb)


@form("asked", "DID {clause} {way} {name}")
def _whether_in_order(reading: Reading, event: Event, way: int, name: Name) -> str:
    one, other = pick(reading, uncounted(event)), pick(reading, happening(reading, event.verb, name))
    return yes_or_no((one - other) * way > 0)


_BEFORE_OR_AFTER = "(before or after|after or before)"


@form("asked", f"DID {{event}} {_BEFORE_OR_AFTER} {{point}}")
def _order(reading: Reading, event: Event, point: Point) -> str:
    if (place := pick(reading, event)) == point.place:
        raise Unsettled
    return "before" if place < point.place else "after"


@form("asked", f"DID {{event}} {_BEFORE_OR_AFTER} {{name}}")
def _order_of_names(reading: Reading, event: Event, name: Name) -> str:
    return _order(reading, event, Point(pick(reading, happening(reading, event.verb, name, event.nth))))


constants("rank", {"first|earlier|sooner|before other": 1, "last|later|second|more recently|after other": -1})


def _winner(reading: Reading, rank: int, one: Event, other: Event) -> Event:
    # The later of two things is the one that began later, or the one that happened most recently.
    nth = 1 if rank > 0 else reading.either(-1, 1)
    first, second = (pick(reading, replace(event, nth=event.nth or nth)) for event in (one, other))
    if first == second:
        raise Unsettled
    return one if (second - first) * rank > 0 else other


_WHICH_ONE = "WHICH [one|ITEM|PLACE|file|command] [BE|DID AGENT]"


@form("asked", f"{_WHICH_ONE} {{verb}} {{rank}} {{name}} or {{name}}")
def _which(reading: Reading, verb: Verb, rank: int, one: Name, other: Name) -> str:
    return str(_winner(reading, rank, happening(reading, verb, one), happening(reading, verb, other)).name)


@form("asked", f"[of|between] {{name}} (and|or) {{name}} {_WHICH_ONE} {{verb}} {{rank}}")
def _of_which(reading: Reading, one: Name, other: Name, verb: Verb, rank: int) -> str:
    return _which(reading, verb, rank, one, other)


@form("asked", "did AGENT {verb} {name} or {name} {rank}")
def _this_or_that(reading: Reading, verb: Verb, one: Name, other: Name, rank: int) -> str:
    return _which(reading, verb, rank, one, other)


@form("asked", "WHICH came {rank} {name} or {name}")
def _which_came(reading: Reading, rank: int, one: Name, other: Name) -> str:
    """With no verb, a place comes when it is entered, and an item when it is obtained."""
    verb = Verb("visit", "entered") if is_a(reading.log, one, "entered") else Verb("obtain", "gained")
    return _which(reading, verb, rank, one, other)


@form("asked", "WHICH (came|happened|did AGENT do) {rank} {event} or {event}")
def _which_event(reading: Reading, rank: int, one: Event, other: Event) -> str:
    winner = _winner(reading, rank, one, other)
    return f"{winner.verb.sense} {winner.name}"


@form("asked", "how many STEPS (passed|elapsed|went by) between {pair}", "how many STEPS separate {pair}")
def _gap(reading: Reading, pair: tuple[Point, Point]) -> str:
    first, last = sorted(point.place for point in pair)
    return str(reading.either(reading.log.numbers[last] - reading.log.numbers[first], last - first))


@form("asked", "how (many STEPS|long) {way} {point} DID {event}")
def _gap_to(reading: Reading, way: int, point: Point, event: Event) -> str:
    side = range(point.place + 1, len(reading.log.numbers)) if way > 0 else range(point.place)
    place = pick(reading, event if event.nth else replace(event.within(side), nth=way))
    if place not in side:
        raise FalsePremise(f"{event} is on the other side of step {reading.log.numbers[point.place]}")
    return _gap(reading, (point, Point(place)))


_STAY = "how (long|many STEPS) did AGENT (stay|spend|remain) IN {name}"


@form("asked", f"{_STAY} {{period?}}")
def _time_spent(reading: Reading, name: Name, period: Period | None) -> str:
    reading.places += happening(reading, Verb("be", "entered"), name).within(period).places
    locations = (
        reading.log.locations if period is None else reading.log.locations[period.places.start : period.places.stop]
    )
    return str(sum(map(locations.count, name.entities)))


@form("asked", f"{_STAY} (on|during) {{nth}} visit", f"{_STAY} {{nth}} time")
def _length_of_a_stay(reading: Reading, name: Name, nth: int) -> str:
    period = stay(reading, happening(reading, Verb("visit", "entered"), name, nth))
    reading.places += range(len(reading.log.numbers))[period.stop :][:1]
    return str(len(period))


@form(
    "asked",
    "how many steps (IS there|(did|does) (AGENT|run|episode|log) (take|have|last)|long IS run)",
)
def _length(reading: Reading) -> str:
    reading.cite(len(reading.log.numbers) - 1)
    return str(len(reading.log.numbers))


form("question", "[TELL] {asked}")(same)
