"""Questions about one moment: the action, the location, the inventory, and what the step returned."""

from collections.abc import Callable
from functools import partial

from scrubjay.domain.coding import command_line, tool_call
from scrubjay.domain.episode import field_text
from scrubjay.recall.trajectory.events import Event, happening, is_a, pick, places_of
from scrubjay.recall.trajectory.grammar import constants, form
from scrubjay.recall.trajectory.log import MOST_COUNTED, OUTCOMES, Log
from scrubjay.recall.trajectory.reading import MOST_LISTED, Misread, Reading, Unsettled, known, listing, yes_or_no
from scrubjay.recall.trajectory.terms import ANYTHING, Name, Verb
from scrubjay.recall.trajectory.times import (
    Moment,
    Point,
    action_place,
    edge,
    end,
    next_move,
    nth_action,
    shifted,
    start,
    state_place,
    window,
)

Detail = Callable[[Reading, Moment], str]
_MOST_OBSERVED = 1000


def action(reading: Reading, moment: Moment) -> str:
    return known(field_text(reading.step_at(action_place(reading, moment)).get("action")))


def command(reading: Reading, moment: Moment) -> str:
    """Among tool calls only a shell's are commands, so one that is not leaves open which is meant."""
    if not reading.log.tracks("ran"):
        return action(reading, moment)
    if (place := action_place(reading, moment)) not in places_of(reading.log, "ran", [""]):
        raise Unsettled
    return known(command_line(tool_call(reading.step_at(place).get("action"))[1]))


def _tool(reading: Reading, moment: Moment) -> str:
    if not reading.log.tracks("ran"):
        raise Misread
    return known(tool_call(reading.step_at(action_place(reading, moment)).get("action"))[0])


def _location_at(log: Log, place: int) -> str:
    if log.is_blind("entered", place):
        raise Unsettled
    return known(log.locations[place])


def _inventory_at(log: Log, place: int) -> list[str]:
    if log.is_blind("held", place):
        raise Unsettled
    return known(log.inventory_at(place))


def location(reading: Reading, moment: Moment) -> str:
    # "Where was it after visiting the shed?" does not ask for the shed.
    if moment.relation == "after" and moment.point.kind == "entered":
        raise Unsettled
    return _location_at(reading.log, state_place(reading, moment))


def _held(reading: Reading, moment: Moment) -> list[str]:
    return _inventory_at(reading.log, state_place(reading, moment))


def inventory(reading: Reading, moment: Moment) -> str:
    return ", ".join(_held(reading, moment)) or "nothing"


def _items_held(reading: Reading, moment: Moment) -> str:
    if len(held := _held(reading, moment)) >= MOST_COUNTED:
        raise Unsettled
    return str(len(held))


def _result_place(reading: Reading, moment: Moment) -> int:
    # What was seen "after step 4" is step 4's observation, or else the next step's.
    if moment.relation == "after" and reading.either(True, False):
        return moment.point.place
    return moment.point.place if moment.relation == "when" else action_place(reading, moment)


def observation(reading: Reading, moment: Moment) -> str:
    text = known(field_text(reading.step_at(_result_place(reading, moment)).get("observation")))
    return text if len(text) <= _MOST_OBSERVED else f"{text[:_MOST_OBSERVED]}…"


def stated(key: str, reading: Reading, moment: Moment) -> str:
    return str(known((reading.step_at(_result_place(reading, moment)).get("info") or {}).get(key)))


def _origin(reading: Reading, moment: Moment) -> str:
    place, locations = moment.point.place, reading.log.locations
    if (
        moment.relation not in ("at", "when", "during", "before")
        or not place
        or locations[place - 1] == locations[place]
    ):
        raise Unsettled
    return _location_at(reading.log, reading.cite(place - 1))


def _destination(reading: Reading, moment: Moment) -> str:
    log, place = reading.log, moment.point.place
    if moment.relation == "at" or (moment.point.kind == "left" and moment.relation != "before"):
        moved = place if place and log.locations[place - 1] != log.locations[place] else None
    else:
        moved = next_move(log, place) if moment.relation == "after" else None
    return _location_at(log, reading.cite(known(moved)))


_WHERE = "(where|[IN] WHICH PLACE)"
_GO = "(go|head|move|walk|travel|went)"
constants(
    "detail",
    {
        "what (DID AGENT (do|doing)|had AGENT chosen to do|AGENT did)"
        "|what (happened|happens|came|comes|was done)": action,
        "[what IS] ACTION [DO]|WHICH ACTION (DID AGENT DO|[BE] DO|came|happened|occurred)": action,
        "[what IS] command [run|DO]|WHICH command (DID AGENT (run|DO)|[BE] (run|DO)|came)"
        "|what (did AGENT|was) run": command,
        "WHICH tool (did AGENT (use|call)|was (used|called))": _tool,
        f"{_WHERE} IS AGENT [located|standing] [IN]|where AGENT was|[what IS] location": location,
        "(what|WHICH ITEMS|everything) [DID] AGENT HOLD|(what|WHICH ITEMS) IS in INVENTORY|[what IS] inventory"
        "|what did inventory contain|everything in INVENTORY": inventory,
        "how many ITEMS (DID AGENT HOLD|IS in INVENTORY)": _items_held,
        "[what IS] (observation|output)|what did AGENT observe": observation,
        "[what IS] reward|what reward did AGENT (get|receive)": partial(stated, "reward"),
        "[what IS] exit (code|status)": partial(stated, "exit"),
        "(where|[from] WHICH PLACE) (DID|HAD) AGENT [just] (come|arrive) from"
        "|from WHICH PLACE did AGENT (come|arrive)": _origin,
        f"(where|[to] WHICH PLACE) DID AGENT {_GO} [to]": _destination,
    },
)


@form("asked", "{detail} {moment}")
def detail_at(reading: Reading, detail: Detail, moment: Moment) -> str:
    return detail(reading, moment)


@form("asked", "{detail} {stay}")
def _beside_a_stay(reading: Reading, detail: Detail, moment: Moment) -> str:
    if detail not in (location, _destination):
        raise Misread
    return detail(reading, moment)


@form("asked", "(look at|find|consider) {point} {shift} {detail}")
def _by_directions(reading: Reading, point: Point, offset: int, detail: Detail) -> str:
    return detail(reading, shifted(reading, offset, point))


@form("asked", "[what IS] {nth} (ACTION [AGENT DO]|thing [that] AGENT did)", "what did AGENT do {nth}")
def _nth_action(reading: Reading, nth: int) -> str:
    return action(reading, Moment(nth_action(reading, nth)))


@form("asked", "[what IS] {nth} (ACTION [AGENT DO]|thing [that] AGENT did) {way} {point}")
def _nth_action_beside(reading: Reading, nth: int, way: int, point: Point) -> str:
    if nth * way < 0:
        raise Misread
    return action(reading, shifted(reading, nth, point))


@form("asked", "what did {step} (return|print|output)")
def _returned(reading: Reading, point: Point) -> str:
    return observation(reading, Moment(point))


@form("asked", "did [command (at|in)] {step} {verb}")
def _whether_it_worked(reading: Reading, point: Point, verb: Verb) -> str:
    if verb.kind not in OUTCOMES:
        raise Misread
    failed = stated("exit", reading, Moment(point)) != "0"
    return yes_or_no(failed == (verb.kind == "failed"))


@form("asked", "[what IS] {nth} [shell] command [[that] AGENT (ran|DO)]", "WHICH command did AGENT run {nth}")
def _nth_command(reading: Reading, nth: int) -> str:
    log = reading.log
    if not log.tracks("ran"):
        return _nth_action(reading, nth)
    runs = happening(reading, Verb("run", "ran"), ANYTHING, nth)
    return command(reading, Moment(Point(pick(reading, runs))))


@form(
    "asked",
    f"{_WHERE} DID AGENT (END [up] [IN]|stop)|where IS AGENT now",
    "[what IS] (final|last|current) (location|PLACE AGENT was IN)",
)
def _last_location(reading: Reading) -> str:
    return location(reading, end(reading))


@form("asked", f"{_WHERE} DID AGENT (start|begin) [out] [IN]|[what IS] (starting|initial) location")
def _first_location(reading: Reading) -> str:
    return location(reading, start(reading))


@form("asked", f"{_WHERE} DID {{event}} [IN]")
def _where(reading: Reading, event: Event) -> str:
    if event.verb.kind in ("entered", "left") or event.verb.sense in ("move", "throw", "send"):
        raise Misread
    return _location_at(reading.log, pick(reading, event))


@form("asked", f"{_WHERE} did AGENT find {{object}}")
def _where_found(reading: Reading, name: Name) -> str:
    """Where it first saw the thing, or where it first took it. Without a list of sights, it may have passed it by."""
    kind = reading.either("gained", "saw") if reading.log.tracks("saw") else "gained"
    return _where(reading, happening(reading, Verb("find", kind), name, 1))


def _actions(reading: Reading, period: range) -> str:
    reading.places += period[:MOST_LISTED]
    actions = [field_text(reading.step_at(place).get("action")) for place in period[:MOST_LISTED]]
    return known(listing([known(action) for action in actions], "; ", len(period)))


@form("asked", "(what did AGENT do|what happened|WHICH ACTIONS (did AGENT DO|were DO)|[what were] ACTIONS) {span}")
def _actions_in(reading: Reading, period: range) -> str:
    return _actions(reading, period)


@form("asked", "[what were] {nth} {number} ACTIONS [AGENT DO]")
def _actions_at_an_edge(reading: Reading, nth: int, count: int) -> str:
    return _actions(reading, edge(reading, nth, count))


@form("asked", "what were [next|previous] {number} ACTIONS {way} {point}")
def _actions_beside(reading: Reading, count: int, way: int, point: Point) -> str:
    return _actions(reading, window(reading, count * way, point))


def _is_so(reading: Reading, moment: Moment, holds: Callable[[int], bool]) -> str:
    """A bare "before" or "after" may mean that moment, or any time on that side."""
    place = state_place(reading, moment)
    if moment.relation in ("before", "after") and not moment.strict and reading.either(False, True):
        side = range(place + 1) if moment.relation == "before" else range(place, len(reading.log.numbers))
        return yes_or_no(any(map(holds, side)))
    return yes_or_no(holds(place))


@form(
    "asked",
    "DID AGENT [still|already] HOLD {object} [in INVENTORY|(on|with) it] {moment}",
    "IS {subject} [still|already] in INVENTORY {moment}",
)
def _whether_held(reading: Reading, name: Name, moment: Moment) -> str:
    happening(reading, Verb("hold", "held"), name)

    def holds(place: int) -> bool:
        held = _inventory_at(reading.log, place)
        return bool(held) if "" in name.entities else not name.entities.isdisjoint(held)

    return _is_so(reading, moment, holds)


@form("asked", "(does|is) AGENT still HOLD {object}")
def _whether_still_held(reading: Reading, name: Name) -> str:
    return _whether_held(reading, name, end(reading))


@form("asked", "IS AGENT [still|already] IN {name} {moment}")
def _whether_there(reading: Reading, name: Name, moment: Moment) -> str:
    if not is_a(reading.log, name, "entered"):
        raise Misread
    return _is_so(reading, moment, lambda place: _location_at(reading.log, place) in name.entities)


@form("asked", "(did AGENT ever HOLD|was AGENT ever (holding|carrying)) {object}")
def _whether_ever_held(reading: Reading, name: Name) -> str:
    held = happening(reading, Verb("hold", "held"), name).places
    reading.places += held[:1]
    if not held and reading.log.is_blind("held"):
        raise Unsettled
    return yes_or_no(held)


@form("asked", "was AGENT ever IN {name}")
def _whether_ever_there(reading: Reading, name: Name) -> str:
    arrivals = happening(reading, Verb("be", "entered"), name).places
    reading.places += arrivals
    return yes_or_no(arrivals)


@form("asked", "did AGENT (start|begin) [out] IN {name}")
def _whether_started_there(reading: Reading, name: Name) -> str:
    return _whether_there(reading, name, start(reading))


@form("asked", "did AGENT END [up] IN {name}")
def _whether_ended_there(reading: Reading, name: Name) -> str:
    return _whether_there(reading, name, end(reading))
