"""Answers a question if a form takes all of its words and every reading agrees. Otherwise finds steps to begin with."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from scrubjay.domain.bundles import QuestionMetadata
from scrubjay.domain.errors import Malformed
from scrubjay.recall.trajectory import details, entities, occurrences
from scrubjay.recall.trajectory.events import Event, happening, is_a, places_of
from scrubjay.recall.trajectory.grammar import Node, Parser, fits, tokens
from scrubjay.recall.trajectory.log import Log, words
from scrubjay.recall.trajectory.reading import MOST_LISTED, FalsePremise, Reading, StepAt, UnknownName, readings
from scrubjay.recall.trajectory.terms import Name, Verb
from scrubjay.recall.trajectory.times import Moment, occurrence, shifted

# Importing these declares their forms.
_QUESTIONS = (details, entities, occurrences)
# No form is this long, so a longer question is only searched for phrases.
_MOST_WORDS = 50
_MOST_PARSES = 100
_NUMBERED = re.compile(r"\b(between )?(?:steps?|turns?) (\d{1,15}(?: (?:and |or |to |through )?(?:step )?\d{1,15})*)\b")
_STATED_DETAILS: dict[str, details.Detail] = {
    "action": details.action,
    "location": details.location,
    "inventory": details.inventory,
    "observation": details.observation,
    "reward": partial(details.stated, "reward"),
}


@dataclass
class Solution:
    places: list[int] = field(default_factory=list)
    chain: list[str] = field(default_factory=list)
    answer: str | None = None
    # Where the things that the question names come up, if it asks for more than the log's events.
    hints: list[int] = field(default_factory=list)
    # Whether these steps are all that the question is about.
    complete: bool = False
    false_premise: bool = False


def solve(question: str, metadata: QuestionMetadata, log: Log, step_at: StepAt) -> Solution:
    parser = Parser(tokens(question), log)
    nodes = _stated(parser, metadata, log, step_at) or [_overridden(node, metadata, log) for node in _parses(parser)]
    found = list(readings(nodes, log, step_at)) if len(nodes) <= _MOST_PARSES else []
    found = [reading for reading in found if not isinstance(reading.failure, UnknownName)] or found
    places = list(dict.fromkeys(place for reading in found for place in reading.places))
    chain = list(dict.fromkeys(link for reading in found for link in reading.chain))
    if found and all(isinstance(reading.failure, FalsePremise) for reading in found):
        # To ask whether is to assume nothing. Among tool calls, a word that is no file may well be in some output.
        assumes_names = log.is_a_world and not fits("DID|HAD", "".join(parser.words[:1]))
        if assumes_names or not isinstance(found[0].failure, UnknownName):
            refusal = f"The evidence is insufficient: {found[0].failure}."
            return Solution(places, [*chain, refusal], complete=True, false_premise=True)
    elif found and not any(reading.failure for reading in found) and len({r.value for r in found}) == 1:
        return Solution(places or [len(log.numbers) - 1], chain, found[0].value, complete=True)
    leads = _leads(parser, log, step_at)
    return replace(leads, places=list(dict.fromkeys(places + leads.places)), chain=chain or leads.chain)


def _parses(parser: Parser) -> list[Node]:
    if len(parser.words) > _MOST_WORDS:
        return []
    return [node for order in (parser, *parser.with_front_last("front")) for node in order.whole("question")]


def _phrases(parser: Parser, category: str, log: Log, step_at: StepAt) -> list[Reading]:
    found = readings(islice(parser.longest(category), _MOST_PARSES), log, step_at)
    return [reading for reading in found if not reading.failure]


def _leads(parser: Parser, log: Log, step_at: StepAt) -> Solution:
    """Return the steps that parts of the question point at, for a question that is not understood as a whole."""
    leads = Solution(places=_numbered(" ".join(parser.words), log))
    named = [name for name in parser.longest("name") if name.entities]
    leads.hints = [
        at for name in named for kind in log.events for at in places_of(log, kind, name.entities)[-MOST_LISTED:]
    ]
    # An item or a place leaves no doubt about what is meant. A file or a command comes up in all kinds of question.
    if log.is_a_world:
        for reading in _phrases(parser, "moment", log, step_at):
            leads.places += reading.places
            leads.chain += reading.chain
        offsets = [reading.value for part in ("offset", "shift") for reading in _phrases(parser, part, log, step_at)]
        events: list[Event] = [reading.value for reading in _phrases(parser, "event", log, step_at)]
        places = [at for event in events if event.name.label for at in event.places[:MOST_LISTED]]
        places += [
            at
            for name in named
            for kind in ("gained", "lost", "entered")
            for at in places_of(log, kind, name.entities)[:MOST_LISTED]
        ]
        beside = [at + offset for offset in offsets or (1, -1) for at in places]
        leads.places += [at for at in places + beside if 0 <= at < len(log.numbers)]
    return replace(leads, chain=list(dict.fromkeys(leads.chain)))


def _numbered(text: str, log: Log) -> list[int]:
    """Return the places of the steps that are named by number, and then of those in a range between them."""
    named: list[int] = []
    between: list[int] = []
    for match in _NUMBERED.finditer(text):
        numbers = [int(number) for number in re.findall(r"\d+", match[2])]
        named += numbers
        if len(numbers) == 2 and (match[1] or not re.search("and|or", match[2])):
            between += range(numbers[0] + 1, numbers[1])[:MOST_LISTED]
    return [place for number in named + between if (place := log.place_of(number)) is not None]


def _stated_name(metadata: QuestionMetadata, log: Log) -> Name | None:
    if not (said := words(metadata.get("item") or metadata.get("location") or "")):
        return None
    found = frozenset(log.names.get("".join(said), ()))
    return Name(" ".join(said), found, unknown=not found)


def _stated_nth(metadata: QuestionMetadata, log: Log) -> int | None:
    given = metadata.get("occurrence")
    if given is None or given == "":
        return None
    if isinstance(given, int) or re.fullmatch(r"\s*-?\d{1,15}\s*", given):
        return int(given) or 1
    parser = Parser(words(given), log)
    for category in ("nth", "number"):
        if found := _phrases(parser, category, log, lambda _: {}):
            return int(found[0].value) or 1
    raise Malformed("invalid_request", 'metadata.occurrence: give a number, or a word such as "second" or "last"')


def _stated(parser: Parser, metadata: QuestionMetadata, log: Log, step_at: StepAt) -> list[Node]:
    """Return the question that the metadata states outright, if it does. The words give only what it leaves out."""
    name, nth, asked = _stated_name(metadata, log), _stated_nth(metadata, log), words(metadata.get("answer_type") or "")
    detail = _STATED_DETAILS.get(asked[0]) if asked else None
    way = -1 if "before" in asked else 1 if "after" in asked else 0
    if not name or not ((detail and way) or asked[:1] == ["count"]):
        return []
    verbs = [verb for verb in Parser(asked[1:], log).longest("verb") if verb.kind != "did"]
    kind = verbs[0].kind if verbs else "entered" if is_a(log, name, "entered") else "gained"
    said = [r.value.nth for r in _phrases(parser, "event", log, step_at) if r.value.name.entities == name.entities]
    distances = [reading.value for reading in _phrases(parser, "distance", log, step_at)]
    if (delta := metadata.get("delta")) is None:
        delta = next(iter(distances), 1)

    def answer(reading: Reading) -> str:
        event = happening(reading, Verb("enter" if kind == "entered" else kind, kind), name)
        if not detail:
            return occurrences.count(reading, event, None)
        point = occurrence(reading, replace(event, nth=nth or next(filter(None, said), 1)))
        moment: Moment = shifted(reading, delta if delta < 0 else delta * way, point)
        return detail(reading, moment)

    return [Node("question", answer, ())]


def _overridden(node: Node, metadata: QuestionMetadata, log: Log) -> Node:
    """Return the parse with what the metadata states in place of what the words say."""
    name, nth, delta = _stated_name(metadata, log), _stated_nth(metadata, log), metadata.get("delta")
    if name and not any(isinstance(part, Name) and part.entities == name.entities for part in _leaves(node)):
        node = _with_first(node, ("object", "subject"), lambda _, __: name)
    if nth:
        node = _with_first(node, ("event",), lambda _, event: replace(event, nth=nth))
    if delta is not None:
        node = _with_first(node, ("moment",), partial(_at_distance, delta))
    return node


def _at_distance(delta: int, reading: Reading, moment: Moment) -> Moment:
    way = -1 if moment.relation == "before" or moment.offset < 0 else 1
    origin = replace(moment.point, place=moment.point.place - moment.offset)
    return shifted(reading, delta if delta < 0 else delta * way, origin)


def _leaves(node: Any) -> list[Any]:
    return [leaf for part in node.parts for leaf in _leaves(part)] if isinstance(node, Node) else [node]


def _with_first(node: Node, categories: tuple[str, ...], change: Callable[[Reading, Any], Any]) -> Node:
    """Return the tree with the value of its first phrase of these categories changed."""
    if node.category in categories:
        return Node(node.category, change, (node,))
    for index, part in enumerate(node.parts):
        if isinstance(part, Node) and (changed := _with_first(part, categories, change)) is not part:
            return replace(node, parts=(*node.parts[:index], changed, *node.parts[index + 1 :]))
    return node
