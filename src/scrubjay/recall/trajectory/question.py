"""Reads a question by its parts: entities that this episode knows, verbs, ordinals, numbers and a direction."""

import re
from dataclasses import dataclass, field

from scrubjay.domain.bundles import QuestionMetadata
from scrubjay.domain.errors import Malformed
from scrubjay.index.terms import query_terms
from scrubjay.recall.trajectory.log import Log, words

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
_CARDINALS = {word: value for value, word in enumerate(_UNITS.split())} | {"single": 1, "couple": 2, "dozen": 12}
_CARDINALS |= {
    word: 10 * tens
    for tens, word in enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2)
}
_ORDINALS = {re.sub("y$", "ie", word) + "th": value for word, value in _CARDINALS.items()}
_ORDINALS |= {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_SAME = {"initial": 1, "initially": 1, "earliest": 1, "originally": 1, "penultimate": -2}
_ORDINALS |= _SAME | dict.fromkeys(("last", "final", "latest", "finally", "recent", "recently"), -1)

# Kinds of event, and the words for them. Those with a particle come first.
_VERBS = {
    "gained": r"pick\w* up",
    "entered": (
        r"(?:go|goes|going|gone|went|got|get\w*|c[ao]m\w+|mov\w+|walk\w*|head\w*|travel\w*|navigat\w+|made it"
        r"|been|trips?|show\w* up|end\w* up)(?: back| over)? (?:to|at|into)"
    ),
    "lost": r"(?:put\w*|set\w*|laid) (?:down|away)|let\w* go|(?:gave|giv\w+) up|(?:got|get\w*) rid",
    "gained ": (
        r"obtain\w*|acqui\w+|gain\w*|pick\w*|took|tak(?:e|es|en|ing)|grab\w*|collect\w*|g[eo]t(?:s|ting|ten)?"
        r"|retriev\w+|receiv\w+|fetch\w*|secur(?:e|ed|ing)|snag\w*|lift\w*"
    ),
    "entered ": r"arriv\w+|reach\w*|(?:re ?)?visit\w*|enter\w*|entry|return\w*|stop\w* (?:at|by)",
    "lost ": r"los[ets]\w*|losing|drop\w*|put\w*|placed|placing|releas\w+|discard\w*|deposit\w*",
    "left": r"le(?:ave|aves|aving|ft)|depart\w*|exit\w*",
    "saw": r"saw|see|sees|seen|seeing|spot\w*|notic\w+|f(?:ind|inds|inding|ound)|observ(?:e|ed|ing)|encounter\w*",
    "read": r"read\w*|view\w*|open\w*|inspect\w*|look\w* at",
    "edited": r"edit\w*|modif\w+|chang\w+|wr[io]t\w+|creat\w+|patch\w*|updat\w+",
    "failed": r"fail\w*|error\w*|crash\w*|broke",
    "passed": r"pass\w*|succe\w+",
    "ran": r"ran|runs?|running|execut\w+|invok\w+",
}
_VERB = re.compile(r"\b(?:" + "|".join(f"({pattern})" for pattern in _VERBS.values()) + r")\b")
_STEP = r"(?:time ?steps?|steps?|turns?|actions?|moves?|things?|ticks?|commands?)"
_LATER = (
    r"(?:there)?after\w*|later|following|follow(?:s|ed)?|next|subsequent\w*|succeeding|past|beyond|post|then"
    r"|onward\w*|forward|plus|add"
)
_EARLIER = (
    r"before\w*|earlier|prior|preced\w+|previous\w*|ago|back\w*|ahead of|in advance|le(?:ading|d) up|pre|minus"
    r"|subtract|rewind|to go|(?:short|shy) of"
)
# Ways to say that an item was gained which would otherwise read as a question about the inventory.
_GAINS = re.compile(
    r"(?:(?:got|was|gets) )?(?:add\w*|enter\w*|appear\w*|land\w*|c[ao]m\w+|went|(?:end|show|turn)\w* up"
    r"|put)( @)?(?: (?:in|into|to))?(?: (?:the|its|his|her|their))?(?: \w+ s)? (?:inventory|possession|bag"
    r"|hands?)"
    r"|(?:g[eo]t\w*|took|tak\w+|gain\w*|la[iy]\w*)(?: (?:its|a))? (?:a?hold|possession|hands)(?: o[fn])?"
)
# With one of these, the question has a condition or a purpose that the log's events do not settle.
_CONDITIONS = re.compile(
    r"\b(?:why|while|without|except|unless|not|never|only if|instead|should|could have|would have|explain|reason)\b"
)
# Words that any such question may have, and that therefore leave nothing unexplained.
_FRAME = frozenset(
    query_terms(
        """agent robot player bot model assistant time times step steps timestep turn move action command thing tick
        item items object location place room file happen perform take took taken do done make made carry issue choose
        chose exactly immediately right directly straight tell give name list state say show identify report find know
        please many much often number count total occasion occurrence instance point moment episode run trajectory log
        hold held have inventory possess possession hand contain content observation see output reward score
        come came go went one two sooner earlier later order long pass elapse separate apart gap interval route path way
        shortest distinct different unique frequent common stay spend spent remain ever overall throughout entire whole
        course end start look consider like want need would could locate position currently carried execute occur use
        index altogether upon already still get got several separate kind think back respect relative
        complete receive chosen"""
    ).content
)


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


@dataclass
class Question:
    # In lower case, with `@` for each entity, `#n` for a number, `^n` for an ordinal and `$` for a step's number.
    shape: str
    anchors: list[Anchor]
    offset: int = 0
    # Whether the steps up to the offset are asked for too.
    span: bool = False
    between: tuple[int, int] | None = None
    # Words that no part accounts for. With many, the question is about more than the log's events.
    unexplained: list[str] = field(default_factory=list)
    # It has a condition, or a number, that was not understood.
    in_doubt: bool = False

    def says(self, pattern: str) -> bool:
        return bool(re.search(rf"(?<!\w)(?:{pattern})(?!\w)", self.shape))


def _shape(text: str, log: Log) -> tuple[str, list[Anchor]]:
    text = re.sub(r"# ?of\b", "number of", text.replace("+", " plus "))
    tokens, shape, anchors, at = words(re.sub(r"(?i)(?:\bt ?| )[-−] ?(?=\w)", " minus ", text))[:200], [], [], 0
    while at < len(tokens):
        size = next((n for n in range(min(12, len(tokens) - at), 0, -1) if _is_name(tokens, at, n, log)), 0)
        word, following = tokens[at], tokens[at + 1] if at + 1 < len(tokens) else ""
        if size:
            entities = log.names["".join(tokens[at : at + size])]
            label = " ".join(tokens[at : at + size])
            if at + size < len(tokens) and tokens[at + size].isdecimal() and not tokens[at + size - 1].isdecimal():
                unit = tokens[at + size + 1] if at + size + 1 < len(tokens) else ""
                # "mug 7", where only other mugs are known.
                if not re.fullmatch(f"{_STEP}|times|st|nd|rd|th", unit):
                    label, entities, size = f"{label} {tokens[at + size]}", set(), size + 1
            anchors.append(Anchor(next(iter(entities)) if len(entities) == 1 else label, 0, entities))
            shape.append("@")
        elif word.isdecimal():
            size = 1 + (following in ("st", "nd", "rd", "th"))
            shape.append(f"{'#^'[size - 1]}{int(word[:15])}")
        elif _CARDINALS.get(word, 0) >= 20 and 0 < (unit_value := (_CARDINALS | _ORDINALS).get(following, 0)) < 10:
            size = 2
            shape.append(f"{'#' if following in _CARDINALS else '^'}{_CARDINALS[word] + unit_value}")
        else:
            shape.append(
                f"#{_CARDINALS[word]}" if word in _CARDINALS else f"^{_ORDINALS[word]}" if word in _ORDINALS else word
            )
        at += size or 1
    return " ".join(shape), anchors


def _is_name(tokens: list[str], at: int, size: int, log: Log) -> bool:
    name = "".join(tokens[at : at + size])
    if name not in log.names or name.isdecimal():
        return False
    # A place called "start" or a program called "time" must not take the question's own words.
    terms = query_terms(name).content
    return size > 1 or (bool(terms) and not _FRAME.issuperset(terms) and not _VERB.fullmatch(name))


def _blank(shape: str, match: re.Match[str], mark: str = "") -> str:
    """Take a part out, leaving every other where it is."""
    return shape[: match.start()] + mark.ljust(len(match[0])) + shape[match.end() :]


def read_question(text: str, log: Log) -> Question:
    shape, anchors = _shape(text, log)
    shape = re.sub(r"\^(\d+) (?:to|from) (?:the )?(?:\^-1|end)", r"^-\1", shape)
    shape = _GAINS.sub(lambda match: f"obtained{match[1] or ''}", shape)
    shape = re.sub(
        r"^(?:(?:please|first|now) )?(?:find|look (?:at|up)|take|get|go to|locate|see|check) (?=the|what|when"
        r"|which|step)",
        "",
        shape,
    )
    shape = re.sub(r"next to \^-1", "^-2", shape)
    shape = re.sub(
        r"\b(time|visit|occurrence|arrival|pickup) (?:number |no )?#(\d+)(?! ?(?:step|turn|action|move))",
        r"^\2 \1",
        shape,
    )
    shape = re.sub(r"\b(?:wh?ich|what) #1\b|\bwhich of the #2\b", "which", shape)
    for anchor, mark in zip(anchors, re.finditer("@", shape), strict=True):
        anchor.at = mark.start()
    question = Question(shape, anchors)
    rest = _read_offset(question, _read_steps(question, shape, log))
    rest = _read_events(question, rest, log)
    question.anchors.sort(key=lambda anchor: anchor.at)
    ordinals = list(re.finditer(r"\^(-?\d+)", rest))
    events = [anchor for anchor in question.anchors if anchor.number is None]
    # In "which came first", the ordinal asks and picks nothing.
    for ordinal in ordinals if events else ():
        is_the_question = (
            len(events) > 1
            and question.says("or|vs|versus|which")
            and not re.match(r" +(time|visit|arrival)", rest[ordinal.end() :])
        )
        if not is_the_question:
            follows = rest[: ordinal.start()].rstrip().endswith("for the")
            near = [anchor for anchor in events if (anchor.at < ordinal.start()) == follows] or events
            min(near, key=lambda anchor: abs(anchor.at - ordinal.start())).occurrence = int(ordinal[1])
    left = re.sub(rf"\b(?:{_LATER}|{_EARLIER})\b", "", rest)
    question.unexplained = [
        word for word in re.findall(r"[^\W\d]{2,}", left) if not _FRAME.issuperset(query_terms(word).content)
    ]
    question.in_doubt = bool(_CONDITIONS.search(shape) or re.search(r"#\d", rest))
    return question


def _read_steps(question: Question, shape: str, log: Log) -> str:
    """Step numbers and ranges of them."""
    first, last = (log.numbers[0], log.numbers[-1]) if log.numbers else (0, 0)
    numbered = r"(?:time ?step|step|turn|tick|move|action|index|t) (?:number |no |index )?#(\d+)"
    counts = question.says(r"how (many|often)|number of|count|most|which (items|places|locations|files)")
    if match := re.search(r"(?:time ?)?steps? #(\d+) (?:(?:and|to|through|until) )?(?:step )?#(\d+)", shape):
        if " and " in match[0] and not question.says("between"):
            question.anchors += [Anchor(f"step {match[n]}", match.start(n), number=int(match[n])) for n in (1, 2)]
        else:
            question.between = int(match[1]), int(match[2])
    elif match := re.search(rf"\^(-?1) #(\d+) {_STEP}(?! (?:{_LATER}|{_EARLIER}))", shape):
        question.between = (first, first + int(match[2]) - 1) if match[1] == "1" else (last - int(match[2]) + 1, last)
    elif (
        counts
        and not question.says(f"how many {_STEP}")
        and (match := re.search(rf"(before|by|until|up to|after|since|from) {numbered}", shape))
    ):
        edge = int(match[2]) + {"before": -1, "after": 1}.get(match[1], 0)
        question.between = (edge, last) if match[1] in ("after", "since", "from") else (first, edge)
    shape = _blank(shape, match) if match else shape
    for match in re.finditer(
        rf"\b{numbered}(?! {_STEP})|(?:at|on|in|during|of) (?:the |its )?\^(-?\d+) (?:time ?step|step"
        rf"|turn)\b(?! (?:{_LATER}|{_EARLIER}|that|where|at|in which))|at the (end)\b(?! of)",
        shape,
    ):
        number = int(match[1] or match[2] or -1)
        if not match[1] and -len(log.numbers) <= number <= 1 and log.numbers:
            number = log.numbers[min(number, 0)]
        question.anchors.append(Anchor(f"step {number}", match.start(), number=number))
        shape = _blank(shape, match, "$")
    return shape


def _read_offset(question: Question, shape: str) -> str:
    way = re.compile(rf"\b(?:(?P<later>{_LATER})|{_EARLIER})\b")
    amounts = (
        rf"(?:(?P<lead>next|previous|preceding|following) |\^-?1 )#(?P<count>\d+) {_STEP}(?P<span>)",
        rf"(?P<lead>plus|add|minus|subtract|back|forward|rewind)(?: by)? #(?P<count>\d+)(?: {_STEP})?",
        rf"(?P<span>the )?#(?P<count>\d+)(?: (?:of|more|further|full|whole|game))? {_STEP}",
        rf"\^(?P<nth>-?\d+) {_STEP}",
    )
    for match in (match for pattern in amounts for match in re.finditer(pattern, shape)):
        parts = match.groupdict()
        # "Two steps before", else "go back, two steps". A count of steps with no direction runs forward.
        following = way.search(shape, match.end(), match.end() + 40)
        before = [found for found in way.finditer(shape[: match.start()]) if not found["later"]]
        direction = way.match(parts["lead"]) if parts.get("lead") else following or next(iter(before[-1:]), None)
        if following or not parts.get("nth"):
            amount = int(parts.get("count") or max(int(parts["nth"]), 1))
            question.offset = amount if direction is None or direction["later"] else -amount
            # In "it came two steps after which action?", the anchor is the one that is after.
            question.offset *= (
                -1 if re.search(rf"(?:after|before) (?:which|what) {_STEP}$|\b(?:precede|follow) by", shape) else 1
            )
            question.span = parts.get("span") is not None and amount > 1
            return _blank(shape, match)
    # These are more often part of something else, as in "went back to".
    weak = ("back", "then", "past", "to go", "add", "plus", "minus")
    if directions := [match for match in way.finditer(shape) if match[0] not in weak]:
        question.offset = 1 if directions[0]["later"] else -1
    return shape


def _read_events(question: Question, shape: str, log: Log) -> str:
    """Give each entity its verb. A verb whose object this episode never had is an anchor too, that leads nowhere."""
    # "What action did it take" gains nothing.
    idiom = re.compile(
        r"(?:tak\w+|took|execut\w+|get|got|ran|run|see|saw|observed?)(?= +(?:$|[$#^]|a +(?:step|turn)|(?:"
        + f"{_LATER}|{_EARLIER}"
        + (
            r"|at|on|in|by|when|right|just|immediately|directly|exactly|upon|once|place|to|for|the +[\^#]|between"
            r"|from)\b)|$)"
        )
    )
    kinds = [name.strip() for name in _VERBS]
    verbs = [(match, kinds[(match.lastindex or 1) - 1]) for match in _VERB.finditer(shape)]
    stems = {terms[0]: verb for verb in log.by_verb if len(terms := query_terms(verb).content) == 1}
    own = [
        (m, stems[terms[0]])
        for m in re.finditer(r"[a-z]{2,}", shape)
        if (terms := query_terms(m[0]).content) and terms[0] in stems
    ]
    for anchor in [anchor for anchor in question.anchors if anchor.number is None]:
        fitting = [
            (match, kind)
            for match, kind in verbs
            if _suits(kind, anchor, log) and not (idiom.match(shape, match.start()) and match.start() < anchor.at - 30)
        ]
        acting = [
            (match, verb)
            for match, verb in own
            if re.fullmatch(r" +(?:(?:of|the|at|on|a) +)*", shape[match.end() : anchor.at]) and match.end() < anchor.at
        ]
        # A verb before its object binds closer than one after it, but for the outcome of a command.
        nearest = min(
            fitting,
            key=lambda pair: (
                abs(anchor.at - pair[0].end())
                + (0 if pair[0].start() < anchor.at else 12)
                - 40 * (pair[1] in ("failed", "passed"))
                + 15 * (pair[1] == "saw")
            ),
            default=None,
        )
        if acting and not (nearest and nearest[0].end() >= acting[-1][0].end() and nearest[0].start() < anchor.at):
            anchor.verb, shape = acting[-1][1], _blank(shape, acting[-1][0])
        else:
            anchor.kind = (
                nearest[1] if nearest else next((kind for kind in _DEFAULT_KINDS if _has(kind, anchor, log)), "gained")
            )
            anchor.guessed = not nearest
    for match, kind in verbs:
        unknown = re.match(
            r" +(?:(?:at|in|to|of|the|an?|its) +)*((?:[a-z]{2,} ){0,2}?[a-z]{2,})(?: #(\d+))?(?= +(?:for|or"
            r"|and|before|after|in|at|the|during|\^|#|\$)| *$)",
            shape[match.end() :],
        )
        terms = query_terms(unknown[1]).content if unknown else []
        if (
            unknown
            and (unknown[2] or not question.anchors or question.says("or|between"))
            and terms
            and not _FRAME.intersection(terms)
            and not idiom.match(shape, match.start())
            and kind in log.events
        ):
            question.anchors.append(Anchor(" ".join(filter(None, unknown.groups())), match.end() + 1, kind=kind))
            shape = shape[: match.end()] + " " * unknown.end() + shape[match.end() + unknown.end() :]
    for known in [anchor for anchor in question.anchors if anchor.kind][:1]:
        # The other of two things that are compared has no verb of its own.
        if other := re.search(
            r"@ (?:or|and) (?:the )?([a-z]{2,}) #(\d+)|([a-z]{2,}) #(\d+) (?:or|and) (?:the )?@", shape
        ):
            question.anchors.append(Anchor(" ".join(filter(None, other.groups())), other.end(), kind=known.kind))
            shape = _blank(shape, other)
    if not any(anchor.number is None for anchor in question.anchors):
        general = [
            (match, kind) for match, kind in verbs if kind in log.events and not idiom.match(shape, match.start())
        ]
        outcomes = [pair for pair in general if pair[1] in ("failed", "passed")]
        if general and not question.anchors:
            match, kind = (outcomes or general)[-1]
            question.anchors.append(Anchor("anything", match.start(), {""}, kind))
        elif quoted := [
            (match, verb) for match, verb in own if not _FRAME.issuperset(query_terms(verb).content) or verb == "look"
        ]:
            question.anchors.append(Anchor("", quoted[-1][0].start(), {""}, verb=quoted[-1][1]))
            shape = _blank(shape, quoted[-1][0])
    return _VERB.sub(lambda match: " " * len(match[0]), shape)


_DEFAULT_KINDS = ("gained", "entered", "happened", "rewarded", "edited", "read", "ran", "saw", "held")
_FAMILIES = (("gained", "lost", "held", "saw"), ("entered", "left"), ("read", "edited", "ran", "failed", "passed"))


def _has(kind: str, anchor: Anchor, log: Log) -> bool:
    return kind in log.events and not anchor.entities.isdisjoint(log.events[kind])


def _suits(kind: str, anchor: Anchor, log: Log) -> bool:
    """One does not pick up a place, nor arrive at a file."""
    family = next(family for family in _FAMILIES if kind in family)
    return any(_has(other, anchor, log) for other in family) if anchor.entities else kind in log.events


def _occurrence(given: int | str) -> int:
    if isinstance(given, int) or re.fullmatch(r"\s*-?\d{1,15}\s*", given):
        return int(given) or 1
    if value := re.search(r"[#^](-?\d+)", read_question(given, Log(0)).shape):
        return int(value[1])
    raise Malformed("invalid_request", 'metadata.occurrence: give a number, or a word such as "second" or "last"')


def with_metadata(question: Question, metadata: QuestionMetadata, log: Log) -> Question:
    """What the caller states outright replaces what was read from the words."""
    stated = read_question((metadata.get("answer_type") or "").replace("_", " "), log)
    if name := metadata.get("item") or metadata.get("location"):
        anchor = Anchor(name, 0, log.names.get("".join(words(name)), set()))
        kinds = [list(_VERBS)[(match.lastindex or 1) - 1].strip() for match in _VERB.finditer(stated.shape)]
        read = next((other for other in question.anchors if other.entities == anchor.entities), None)
        anchor.kind = (
            kinds[0]
            if kinds
            else read.kind
            if read and read.kind
            else "entered"
            if _has("entered", anchor, log)
            else "gained"
        )
        anchor.occurrence = read.occurrence if read else None
        if len(question.anchors) < 2 or not read:
            question.anchors = [anchor]
        question.unexplained, question.in_doubt = [], False
    if (occurrence := metadata.get("occurrence")) not in (None, "") and question.anchors:
        question.anchors[0].occurrence = _occurrence(occurrence or 1)
    way, delta = stated.offset or question.offset or 1, metadata.get("delta")
    if delta is not None:
        question.offset = delta if delta < 0 or way > 0 else -delta
    elif stated.offset:
        question.offset = stated.offset * max(abs(question.offset), 1)
    if re.search(r"action|location|inventory|observation|reward|count", stated.shape):
        question.shape = (
            re.split(rf" (?:{_LATER}|{_EARLIER}) ", stated.shape)[0]
            if question.offset
            else f"{stated.shape} {question.shape}"
        )
    return question
