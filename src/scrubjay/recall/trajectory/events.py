"""Clauses, such as "it took the mug for the second time", and the steps at which they are true."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from scrubjay.recall.trajectory.grammar import constants, form
from scrubjay.recall.trajectory.log import FAMILIES, OUTCOMES, WRAPPERS, Log, words
from scrubjay.recall.trajectory.reading import FalsePremise, Misread, Reading, UnknownName, Unsettled, known
from scrubjay.recall.trajectory.terms import ANYTHING, EVER, Name, Verb, pronoun, same
from scrubjay.recall.trajectory.vocabulary import ACTION_WORDS

_COMMANDS = ("ran", *OUTCOMES)


@dataclass(frozen=True)
class Period:
    places: range
    # One step leaves a place and then enters another, so a period may have one of these and not the other.
    departures: range


@dataclass(frozen=True)
class Event:
    verb: Verb
    name: Name
    # In order.
    places: list[int]
    # Counted from 1, or from -1 at the end. It is applied last, after any condition.
    nth: int | None = None
    # The words may describe a state instead: "was the door closed?"
    stative: bool = False

    def __str__(self) -> str:
        return f"{self.verb.sense if self.verb.kind == 'did' else self.verb.kind} {self.name}"

    def within(self, period: Period | range | None) -> "Event":
        if period is None:
            return self
        if isinstance(period, Period):
            period = period.departures if self.verb.kind == "left" else period.places
        first, last = bisect_left(self.places, period.start), bisect_left(self.places, period.stop)
        return replace(self, places=self.places[first:last])


def pick(reading: Reading, event: Event) -> int:
    """Return the place of the one occurrence that is meant. With no ordinal, each of them is a reading."""
    count = len(event.places)
    if not count:
        raise FalsePremise(f"the log never shows: {event}")
    nth = event.nth or reading.any_of(range(1, min(count, 100) + 1))
    if abs(nth) > count:
        reading.places += event.places
        raise FalsePremise(f"{event} happens {count} times, not {abs(nth)}")
    index = nth - 1 if nth > 0 else count + nth
    return reading.cite(event.places[index], f"{event} (time {index + 1} of {count})")


def uncounted(event: Event) -> Event:
    """Return the event, for a form in which an ordinal makes no sense."""
    if event.nth:
        raise Misread
    return event


def places_of(log: Log, kind: str, entities: Iterable[str]) -> list[int]:
    lists = [log.events[kind][entity] for entity in entities if entity in log.events.get(kind, ())]
    return lists[0] if len(lists) == 1 else sorted({place for places in lists for place in places})


def is_a(log: Log, name: Name, kind: str) -> bool:
    """Return whether the name is of the sort that has events of this kind: an item, a place, a file or a command."""
    family = next(family for family in FAMILIES if kind in family)
    return any(entity in log.events.get(other, ()) for other in family for entity in name.entities)


def happening(reading: Reading, verb: Verb, name: Name, nth: int | None = None) -> Event:
    log, event = reading.log, Event(verb, name, [], nth)
    if name.unknown:
        raise UnknownName(f"the log never shows: {event}")
    if verb.kind == "did":
        sure, possible = _actions(log, verb, name)
    elif verb.kind in _COMMANDS:
        sure, possible = _commands(log, verb, name)
    elif is_a(log, name, verb.kind):
        sure, possible = _changes(log, verb, name)
    else:
        raise Misread
    return replace(event, places=reading.either(possible, sure))


# Each of these returns the places at which the clause is surely true, and those at which it may be called true.
def _changes(log: Log, verb: Verb, name: Name) -> tuple[list[int], list[int]]:
    places = places_of(log, verb.kind, name.entities)
    if verb.kind in ("entered", "left"):
        unseen_start = log.opening and (name == ANYTHING or f" {name.label} " in log.opening)
        if log.is_blind("entered") or (unseen_start and verb.sense != "enter"):
            raise Unsettled
    elif log.is_blind("held" if verb.sense in ("obtain", "lose") else "gained"):
        raise Unsettled
    match verb.sense:
        case "take" | "drop":
            return [at for at in places if log.actions[at].lower().startswith(ACTION_WORDS[verb.sense])], places
        case "enter" | "visit" if places[:1] == [0] and not log.starts_by_moving:
            return places[1:], places if verb.sense == "visit" else places[1:]
        case "return":
            firsts = {entered[0] for entered in log.events["entered"].values()}
            again = [at for at in places if at not in firsts]
            return again, again
        case "see":
            # To have a thing in sight for three steps may be to see it once.
            anew = [at for before, at in pairwise([-2, *places]) if at != before + 1]
            return anew, sorted({*places, *places_of(log, "gained", name.entities)})
        case "write":
            read = places_of(log, "read", name.entities)
            return [at for at in places[:1] if at in log.created and not (read and read[0] < at)], places
        case "read" | "edit":
            # A call that failed, or that made the file. A command can also get at a file in ways that are not known.
            sure = [at for at in places if at not in log.refused and not (verb.sense == "edit" and at in log.created)]
            unclear = places_of(log, f"maybe {verb.kind}", name.entities)
            return sure, sorted({*places, *unclear})
    return places, places


def _actions(log: Log, verb: Verb, name: Name) -> tuple[list[int], list[int]]:
    actions = log.by_verb[verb.sense]
    if verb.sense == "go" and name.label.startswith("to ") and log.tracks("entered"):
        raise Misread
    if name == ANYTHING:
        begin = mention = list(actions)
    else:
        labels = {name.label, *(" ".join(words(entity)) for entity in name.entities)}
        begin = [rest for rest in actions if any(f"{rest} ".startswith(f"{label} ") for label in labels)]
        mention = [rest for rest in actions if any(f" {label} " in f" {rest} " for label in labels)]
        if not begin and not (is_a(log, name, "gained") or is_a(log, name, "entered")):
            raise Misread
    # To do something with a thing is to use it, too.
    if verb.sense == "use" and (not begin or any(" with " in action for action in log.actions)):
        raise Unsettled
    sure = sorted(at for rest in begin for at in actions[rest] if at not in log.refused)
    return sure, sorted(at for rest in mention for at in actions[rest])


def _commands(log: Log, verb: Verb, name: Name) -> tuple[list[int], list[int]]:
    if name == ANYTHING or name.label == "tests":
        sure = possible = places_of(log, "ran", [name.label])
        # Tests may have a runner that is not known, and a bare word may be a command too.
        if not sure or (name == ANYTHING and log.by_verb):
            raise Unsettled
        if name == ANYTHING and verb.kind == "failed":
            possible = sorted({*sure, *log.refused})
    else:
        begins = re.compile(f"{WRAPPERS.pattern}{name.label}(?: |$)")
        lines = [line for line in log.commands if f" {name.label} " in f" {line} "]
        possible = sorted({at for line in lines for at in log.commands[line]})
        # "Make build" may or may not be meant to cover "make build docs".
        exact = [name.label] if " " in name.label and name.label in log.commands else []
        sure = sorted({at for line in exact or filter(begins.match, lines) for at in log.commands[line]})
        if not possible:
            raise Misread
        if name.label.partition(" ")[0] in log.by_verb:
            raise Unsettled
    if verb.kind == "ran":
        return sure, possible
    # Where a line has several commands, its outcome need not be this one's.
    ended_so = {*places_of(log, verb.kind, [""]), *(log.refused if verb.kind == "failed" else ())}
    unclear = log.unclear_outcome | (log.compound if name != ANYTHING else set())
    return (
        [at for at in sure if at in ended_so and at not in unclear],
        [at for at in possible if at in ended_so or at in unclear],
    )


@form(
    "act",
    "[AGENT [had|has]] {adverb?} {verb} [of] {object}",
    "{nth} {verb} [of|to|at] {object}",
)
def _active(reading: Reading, nth: int | None, verb: Verb, name: Name) -> Event:
    if verb.kind in OUTCOMES and name.label != "tests":
        raise Misread
    return happening(reading, verb, name, nth)


constants("particle", {"up": "take", "down|away": "drop"})


@form("act", "[AGENT [had|has]] {adverb?} {verb} {object} {particle}")
def _with_particle(reading: Reading, nth: int | None, verb: Verb, name: Name, sense: str) -> Event:
    if verb.sense != sense:
        raise Misread
    return happening(reading, verb, name, nth)


@form("act", "it {adverb?} {verb}")
def _its_outcome(reading: Reading, nth: int | None, verb: Verb) -> Event:
    if verb.kind not in OUTCOMES:
        raise Misread
    return happening(reading, verb, pronoun(reading), nth)


@form("act", "{subject} [BE] {adverb?} [BE] {verb} [by AGENT]")
def _passive(reading: Reading, name: Name, nth: int | None, verb: Verb) -> Event:
    if verb.bare:
        raise Misread
    return replace(happening(reading, verb, name, nth), stative=verb.kind == "did")


@form("act", "{nth} {subject} {verb}")
def _noun(reading: Reading, nth: int, name: Name, verb: Verb) -> Event:
    # "The second pytest run" is a noun, but in "the second build failed" the ordinal counts builds.
    if verb.kind in OUTCOMES:
        raise Misread
    return happening(reading, verb, name, nth)


@form("act", "{nth?} test runs?")
def _test_run(reading: Reading, nth: int | None) -> Event:
    if not reading.log.tracks("ran"):
        raise Misread
    return happening(reading, Verb("run", "ran"), Name("tests"), nth)


@form("act", "[AGENT] {adverb?} {verb} [around]")
def _without_object(reading: Reading, nth: int | None, verb: Verb) -> Event:
    log = reading.log
    if verb.kind in ("edited", "read"):
        # A call that failed may count as an edit, and has no event.
        if log.refused.difference(places_of(log, "ran", [""])):
            raise Unsettled
        return happening(reading, verb, ANYTHING, nth)
    actions = log.by_verb[verb.sense] if verb.kind == "did" else {}
    if not (bare := sorted(actions.get("", []) + actions.get("around", []))):
        raise Misread
    event = happening(reading, verb, ANYTHING, nth)
    return replace(event, places=reading.either(event.places, bare))


@form("act", "[AGENT] {adverb?} {name}")
def _command_as_verb(reading: Reading, nth: int | None, name: Name) -> Event:
    """Read "did it push?" as a question about `git push`."""
    command = f"git {name.label}"
    if name.label not in ("commit", "push", "pull", "merge", "rebase") or command not in reading.log.beginnings:
        raise Misread
    run = happening(reading, Verb("run", "ran"), Name(command), nth)
    worked = happening(reading, Verb("pass", "passed"), Name(command))
    return replace(run, places=reading.either(run.places, worked.places))


@form(
    "act",
    "[AGENT] {adverb?} (use|used|using|call|called|calling) {tool} [tool]",
    "{nth?} {tool} [tool] calls?",
)
def _tool_call(reading: Reading, nth: int | None, tool: str) -> Event:
    return Event(Verb("called", "called"), Name(tool), reading.log.tools[tool], nth)


@form("act", "{name} {adverb?} (happen*|occur*)")
def _stated(reading: Reading, name: Name, nth: int | None) -> Event:
    if not (places := places_of(reading.log, "happened", name.entities)):
        raise Misread
    return Event(Verb("happen", "happened"), name, places, nth)


@form("act", "[AGENT] {adverb?} (get|got|getting|receiv*|earn*) reward")
def _rewarded(reading: Reading, nth: int | None) -> Event:
    if not (places := places_of(reading.log, "rewarded", [""])):
        raise Misread
    return Event(Verb("earn", "rewarded"), Name("reward"), places, nth)


def located(reading: Reading, event: Event, place: Name | None) -> Event:
    """Keep the occurrences at this location."""
    log = reading.log
    if place is None:
        return event
    if not is_a(log, place, "entered") or event.verb.kind in ("entered", "left"):
        raise Misread
    if log.is_blind("entered"):
        raise Unsettled
    # A thing can be put on a shelf from somewhere else.
    there = [at for at in event.places if known(log.locations[at]) in place.entities]
    said = [at for at in event.places if f" {place.label} " in f" {' '.join(words(log.actions[at]))} "]
    return replace(event, places=reading.either(there, sorted({*there, *said})))


form("site", "([while [AGENT was]] IN|from) {name}")(same)
form("clause", "{act} {site?}")(located)


@form("clause", "{act} while [AGENT was] (holding|carrying) {object}")
def _while_holding(reading: Reading, event: Event, name: Name) -> Event:
    log = reading.log
    if name == ANYTHING or name.unknown or not is_a(log, name, "held"):
        raise Misread
    if log.is_blind("held"):
        raise Unsettled
    # What it held going into the step, or coming out of it.
    lag = reading.either(0, 1)
    places = [at for at in event.places if not name.entities.isdisjoint(log.inventory_at(at - lag) or ())]
    return replace(event, places=places)


form("event", "{clause}")(same)


@form("event", "{clause} [for] {nth} time")
def counted(_: Reading, event: Event, nth: int) -> Event:
    if event.nth not in (None, EVER):
        raise Misread
    return replace(event, nth=nth)


@form("event", "{nth} time [that] {clause}")
def _nth_time(reading: Reading, nth: int, event: Event) -> Event:
    return counted(reading, event, nth)
