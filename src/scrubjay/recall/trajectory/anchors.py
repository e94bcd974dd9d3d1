"""Finds the events that a question names: entities that this episode knows, each with its verb."""

import re
from dataclasses import dataclass, field

from scrubjay.index.terms import query_terms
from scrubjay.recall.trajectory.log import NAME_WORDS, Log, words
from scrubjay.recall.trajectory.vocabulary import CARDINALS, FRAME, IDIOM, ORDINALS, STEP, VERB, is_frame, verbs_in

# Where a verb stands, and the kind of event or the action that it names.
_Verb = tuple[re.Match[str], str]
_DEFAULT_KINDS = ("gained", "entered", "happened", "rewarded", "edited", "read", "ran", "saw", "held")
_OUTCOMES = ("failed", "passed")
_FAMILIES = (("gained", "lost", "held", "saw"), ("entered", "left"), ("read", "edited", "ran", *_OUTCOMES))
_OBJECT = re.compile(
    r" +(?:(?:at|in|to|of|the|an?|its) +)*((?:[a-z]{2,} ){0,2}?[a-z]{2,})(?: #(\d+))?"
    r"(?= +(?:for|or|and|before|after|in|at|the|during|\^|#|\$)| *$)"
)
_COMPARED = re.compile(r"@ (?:or|and) (?:the )?([a-z]{2,}) #(\d+)|([a-z]{2,}) #(\d+) (?:or|and) (?:the )?@")


@dataclass
class Anchor:
    """An event, or else a step's number."""

    label: str
    at: int
    entities: set[str] = field(default_factory=set)
    kind: str | None = None
    # For an action, such as "open".
    verb: str | None = None
    # Counted from 1, or from -1 at the end.
    occurrence: int | None = None
    number: int | None = None
    # No verb of the question gave it its kind.
    guessed: bool = False

    @property
    def is_anything(self) -> bool:
        return self.entities == {""}

    def occurs_as(self, kind: str, log: Log) -> bool:
        return kind in log.events and not self.entities.isdisjoint(log.events[kind])


def shape_of(text: str, log: Log) -> tuple[str, list[Anchor]]:
    """In lower case, with `@` for each entity, `#n` for a number and `^n` for an ordinal."""
    text = re.sub(r"# ?of\b", "number of", text.replace("+", " plus "))
    tokens = words(re.sub(r"(?i)(?:\bt ?| )[-−] ?(?=\w)", " minus ", text))[:200]
    shape, anchors = [], []
    while tokens:
        if entity := _entity(tokens, log):
            anchors.append(entity[0])
            mark, size = "@", entity[1]
        else:
            mark, size = _number(*tokens[:2])
        shape.append(mark)
        del tokens[:size]
    return " ".join(shape), anchors


def _entity(tokens: list[str], log: Log) -> tuple[Anchor, int] | None:
    """The longest name that these begin with, and how many of them it takes."""
    for size in range(min(NAME_WORDS, len(tokens)), 0, -1):
        if not _is_name(name := tokens[:size], log):
            continue
        following, unit = [*tokens[size : size + 2], "", ""][:2]
        # "mug 7", where only other mugs are known.
        if following.isdecimal() and not name[-1].isdecimal() and not re.fullmatch(f"{STEP}|times|st|nd|rd|th", unit):
            return Anchor(" ".join([*name, following]), 0), size + 1
        entities = log.names["".join(name)]
        return Anchor(next(iter(entities)) if len(entities) == 1 else " ".join(name), 0, entities), size
    return None


def _is_name(tokens: list[str], log: Log) -> bool:
    name = "".join(tokens)
    if name not in log.names or name.isdecimal():
        return False
    # A place called "start" or a program called "time" must not take the question's own words.
    return len(tokens) > 1 or not (is_frame(name) or VERB.fullmatch(name))


def _number(word: str, following: str = "") -> tuple[str, int]:
    """The number that begins here and how many words it takes, or else the word itself."""
    if word.isdecimal():
        return (f"^{int(word[:15])}", 2) if following in ("st", "nd", "rd", "th") else (f"#{int(word[:15])}", 1)
    for mark, values in (("#", CARDINALS), ("^", ORDINALS)):
        if CARDINALS.get(word, 0) >= 20 and 0 < values.get(following, 0) < 10:
            return f"{mark}{CARDINALS[word] + values[following]}", 2
    if word in CARDINALS:
        return f"#{CARDINALS[word]}", 1
    return f"^{ORDINALS[word]}" if word in ORDINALS else word, 1


def blank(shape: str, match: re.Match[str], mark: str = "") -> str:
    """Take a part out, leaving every other where it is."""
    return shape[: match.start()] + mark.ljust(match.end() - match.start()) + shape[match.end() :]


def read_events(anchors: list[Anchor], shape: str, log: Log, compares: bool) -> str:
    """Give each entity its verb, and add the events that have no known entity. Returns the rest of the shape."""
    verbs, actions = verbs_in(shape), _actions_in(shape, log)
    for anchor in anchors:
        if anchor.number is None:
            shape = _give_verb(anchor, shape, verbs, actions, log)
    verbs = [(match, kind) for match, kind in verbs if kind in log.events]
    shape = _read_unknown_objects(anchors, shape, verbs, compares)
    if all(anchor.number is not None for anchor in anchors):
        shape = _read_bare_verb(anchors, shape, verbs, actions)
    return VERB.sub(lambda match: " " * len(match[0]), shape)


def _actions_in(shape: str, log: Log) -> list[_Verb]:
    """The verbs with which this episode's own actions begin."""
    stems = {terms[0]: verb for verb in log.by_verb if len(terms := query_terms(verb).content) == 1}
    return [
        (match, stems[terms[0]])
        for match in re.finditer(r"[a-z]{2,}", shape)
        if (terms := query_terms(match[0]).content) and terms[0] in stems
    ]


def _give_verb(anchor: Anchor, shape: str, verbs: list[_Verb], actions: list[_Verb], log: Log) -> str:
    def distance(verb: _Verb) -> int:
        """A verb before its object binds closer than one after it, but for the outcome of a command."""
        match, kind = verb
        follows = match.start() >= anchor.at
        return abs(anchor.at - match.end()) + 12 * follows - 40 * (kind in _OUTCOMES) + 15 * (kind == "saw")

    fitting = [
        (match, kind)
        for match, kind in verbs
        if _suits(kind, anchor, log) and not (IDIOM.match(shape, match.start()) and match.start() < anchor.at - 30)
    ]
    acting = [
        (match, verb)
        for match, verb in actions
        if re.fullmatch(r" +(?:(?:of|the|at|on|a) +)*", shape[match.end() : anchor.at])
    ]
    nearest = min(fitting, key=distance, default=None)
    if acting and not (nearest and nearest[0].end() >= acting[-1][0].end() and nearest[0].start() < anchor.at):
        match, anchor.verb = acting[-1]
        return blank(shape, match)
    if nearest:
        anchor.kind = nearest[1]
    else:
        anchor.kind = next((kind for kind in _DEFAULT_KINDS if anchor.occurs_as(kind, log)), "gained")
        anchor.guessed = True
    return shape


def _suits(kind: str, anchor: Anchor, log: Log) -> bool:
    """One does not pick up a place, nor arrive at a file."""
    family = next(family for family in _FAMILIES if kind in family)
    return any(anchor.occurs_as(other, log) for other in family) if anchor.entities else kind in log.events


def _read_unknown_objects(anchors: list[Anchor], shape: str, verbs: list[_Verb], compares: bool) -> str:
    """A verb whose object this episode never had is an anchor too, that leads nowhere."""
    for match, kind in verbs:
        if IDIOM.match(shape, match.start()) or not (unknown := _OBJECT.match(shape, match.end())):
            continue
        terms = query_terms(unknown[1]).content
        if (unknown[2] or not anchors or compares) and terms and FRAME.isdisjoint(terms):
            anchors.append(Anchor(" ".join(filter(None, unknown.groups())), match.end() + 1, kind=kind))
            shape = blank(shape, unknown)
    # The other of two things that are compared has no verb of its own.
    if (kinds := [anchor.kind for anchor in anchors if anchor.kind]) and (other := _COMPARED.search(shape)):
        anchors.append(Anchor(" ".join(filter(None, other.groups())), other.end(), kind=kinds[0]))
        shape = blank(shape, other)
    return shape


def _read_bare_verb(anchors: list[Anchor], shape: str, verbs: list[_Verb], actions: list[_Verb]) -> str:
    """A verb with no object, as in "How often did it look?", is about anything."""
    general = [(match, kind) for match, kind in verbs if not IDIOM.match(shape, match.start())]
    if general and not anchors:
        outcomes = [(match, kind) for match, kind in general if kind in _OUTCOMES]
        match, kind = (outcomes or general)[-1]
        anchors.append(Anchor("anything", match.start(), {""}, kind))
    elif quoted := [(match, verb) for match, verb in actions if not is_frame(verb) or verb == "look"]:
        match, verb = quoted[-1]
        anchors.append(Anchor("", match.start(), {""}, verb=verb))
        shape = blank(shape, match)
    return shape
