"""Reads a question by its parts: its anchors, numbers and a direction, and then what it asks for."""

import re
from dataclasses import dataclass, field
from typing import Literal

from scrubjay.domain.bundles import QuestionMetadata
from scrubjay.domain.errors import Malformed
from scrubjay.recall.trajectory.anchors import Anchor, blank, read_events, shape_of
from scrubjay.recall.trajectory.log import Log, words
from scrubjay.recall.trajectory.vocabulary import CONDITIONS, EARLIER, GAINS, HOLDING, LATER, STEP, is_frame, verbs_in

OfTheRun = Literal["entities", "entity count", "length", "actions", "first action", "last action"]
Superlative = Literal["fullest step", "commonest entity", "commonest action"]
OfOne = Literal["mentions", "stay", "count", "steps", "detail"]
Way = Literal["route", "route length"]
OfTwo = Literal["whether held", "gap", "gap to next", "count beyond", "order", "which", "whether in order", "both"]
Asked = OfTheRun | Superlative | OfOne | Way | OfTwo
# Of one step.
Detail = Literal["action", "inventory", "items held", "location", "entity", "reward", "observation", "number", "yes"]

# In order, these bring a shape's other wordings to the ones that are read.
_REWORDINGS = (
    (r"\^(\d+) (?:to|from) (?:the )?(?:\^-1|end)", r"^-\1"),
    (GAINS, r"obtained\1"),
    (
        r"^(?:(?:please|first|now) )?(?:find|look (?:at|up)|take|get|go to|locate|see|check) "
        r"(?=the|what|when|which|step)",
        "",
    ),
    (r"next to \^-1", "^-2"),
    (r"\b(time|visit|occurrence|arrival|pickup) (?:number |no )?#(\d+)(?! ?(?:step|turn|action|move))", r"^\2 \1"),
    (r"\b(?:wh?ich|what) #1\b|\bwhich of the #2\b", "which"),
)


@dataclass
class Question:
    shape: str
    anchors: list[Anchor]
    asks: Asked | None = None
    detail: Detail | None = None
    offset: int = 0
    # Steps need not be numbered one by one, so the next step is not always the next number.
    offset_in: Literal["numbers", "steps", "moves"] = "numbers"
    # Whether the steps up to the offset are asked for too.
    span: bool = False
    # Of two events, whether it is about the one that came later.
    later: bool = False
    between: tuple[int, int] | None = None
    # Words that no part accounts for. With many, the question is about more than the log's events.
    unexplained: list[str] = field(default_factory=list)
    # It has a condition, or a number, that was not understood.
    in_doubt: bool = False

    @property
    def events(self) -> list[Anchor]:
        return [anchor for anchor in self.anchors if anchor.number is None]

    def says(self, pattern: str) -> bool:
        return bool(re.search(rf"(?<!\w)(?:{pattern})(?!\w)", self.shape))


def read_question(text: str, log: Log, metadata: QuestionMetadata | None = None) -> Question:
    question = _read_parts(text, log)
    if metadata:
        _apply_metadata(question, metadata, log)
    question.asks = _asked(question)
    if question.asks == "detail":
        _settle_offset(question)
        question.detail = _detail(question)
    elif question.asks in ("route", "route length") and question.says("to @ from"):
        question.anchors.reverse()
    elif question.asks in ("which", "whether in order"):
        last = question.says(r"\^-1") and all(anchor.occurrence is None for anchor in question.anchors)
        question.later = question.offset > 0 or last
    return question


def _read_parts(text: str, log: Log) -> Question:
    shape, anchors = shape_of(text, log)
    for wording, plain in _REWORDINGS:
        shape = re.sub(wording, plain, shape)
    for anchor, mark in zip(anchors, re.finditer("@", shape), strict=True):
        anchor.at = mark.start()
    question = Question(shape, anchors)
    rest = _read_offset(question, _read_steps(question, shape, log))
    rest = read_events(question.anchors, rest, log, compares=question.says("or|between"))
    question.anchors.sort(key=lambda anchor: anchor.at)
    _read_ordinals(question, rest)
    left = re.sub(rf"\b(?:{LATER}|{EARLIER})\b", "", rest)
    question.unexplained = [word for word in re.findall(r"[^\W\d]{2,}", left) if not is_frame(word)]
    question.in_doubt = bool(CONDITIONS.search(shape) or re.search(r"#\d", rest))
    return question


def _read_steps(question: Question, shape: str, log: Log) -> str:
    """Step numbers, which leave a `$`, and ranges of them."""
    first, last = (log.numbers[0], log.numbers[-1]) if log.numbers else (0, 0)
    numbered = r"(?:time ?step|step|turn|tick|move|action|index|t) (?:number |no |index )?#(\d+)"
    counts = question.says(r"how (many|often)|number of|count|most|which (items|places|locations|files)")
    if match := re.search(r"(?:time ?)?steps? #(\d+) (?:(?:and|to|through|until) )?(?:step )?#(\d+)", shape):
        if " and " in match[0] and not question.says("between"):
            question.anchors += [Anchor(f"step {match[n]}", match.start(n), number=int(match[n])) for n in (1, 2)]
        else:
            question.between = int(match[1]), int(match[2])
    elif match := re.search(rf"\^(-?1) #(\d+) {STEP}(?! (?:{LATER}|{EARLIER}))", shape):
        question.between = (first, first + int(match[2]) - 1) if match[1] == "1" else (last - int(match[2]) + 1, last)
    elif (
        counts
        and not question.says(f"how many {STEP}")
        and (match := re.search(rf"(before|by|until|up to|after|since|from) {numbered}", shape))
    ):
        edge = int(match[2]) + {"before": -1, "after": 1}.get(match[1], 0)
        question.between = (edge, last) if match[1] in ("after", "since", "from") else (first, edge)
    shape = blank(shape, match) if match else shape
    for match in re.finditer(
        rf"\b{numbered}(?! {STEP})|(?:at|on|in|during|of) (?:the |its )?\^(-?\d+) (?:time ?step|step"
        rf"|turn)\b(?! (?:{LATER}|{EARLIER}|that|where|at|in which))|at the (end)\b(?! of)",
        shape,
    ):
        number = int(match[1] or match[2] or -1)
        if not match[1] and -len(log.numbers) <= number <= 1 and log.numbers:
            number = log.numbers[min(number, 0)]
        question.anchors.append(Anchor(f"step {number}", match.start(), number=number))
        shape = blank(shape, match, "$")
    return shape


def _read_offset(question: Question, shape: str) -> str:
    way = re.compile(rf"\b(?:(?P<later>{LATER})|{EARLIER})\b")
    amounts = (
        rf"(?:(?P<lead>next|previous|preceding|following) |\^-?1 )#(?P<count>\d+) {STEP}(?P<span>)",
        rf"(?P<lead>plus|add|minus|subtract|back|forward|rewind)(?: by)? #(?P<count>\d+)(?: {STEP})?",
        rf"(?P<span>the )?#(?P<count>\d+)(?: (?:of|more|further|full|whole|game))? {STEP}",
        rf"\^(?P<nth>-?\d+) {STEP}",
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
            if re.search(rf"(?:after|before) (?:which|what) {STEP}$|\b(?:precede|follow) by", shape):
                question.offset *= -1
            question.span = parts.get("span") is not None and amount > 1
            return blank(shape, match)
    # These are more often part of something else, as in "went back to".
    weak = ("back", "then", "past", "to go", "add", "plus", "minus")
    if directions := [match for match in way.finditer(shape) if match[0] not in weak]:
        question.offset = 1 if directions[0]["later"] else -1
    return shape


def _read_ordinals(question: Question, shape: str) -> None:
    if not (events := question.events):
        return
    compares = len(events) > 1 and question.says("or|vs|versus|which")
    for ordinal in re.finditer(r"\^(-?\d+)", shape):
        # In "which came first", the ordinal asks and picks nothing.
        if compares and not re.match(r" +(time|visit|arrival)", shape[ordinal.end() :]):
            continue
        follows = shape[: ordinal.start()].rstrip().endswith("for the")
        near = [anchor for anchor in events if (anchor.at < ordinal.start()) == follows] or events
        min(near, key=lambda anchor: abs(anchor.at - ordinal.start())).occurrence = int(ordinal[1])


def _apply_metadata(question: Question, metadata: QuestionMetadata, log: Log) -> None:
    """What the caller states outright replaces what was read from the words."""
    stated = _read_parts((metadata.get("answer_type") or "").replace("_", " "), log)
    if name := metadata.get("item") or metadata.get("location"):
        anchor = Anchor(name, 0, log.names.get("".join(words(name)), set()))
        read = next((other for other in question.anchors if other.entities == anchor.entities), None)
        if verbs := verbs_in(stated.shape):
            anchor.kind = verbs[0][1]
        elif read and read.kind:
            anchor.kind = read.kind
        else:
            anchor.kind = "entered" if anchor.occurs_as("entered", log) else "gained"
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
        asked = re.split(rf" (?:{LATER}|{EARLIER}) ", stated.shape)[0]
        question.shape = asked if question.offset else f"{stated.shape} {question.shape}"


def _occurrence(given: int | str) -> int:
    if isinstance(given, int) or re.fullmatch(r"\s*-?\d{1,15}\s*", given):
        return int(given) or 1
    if value := re.search(r"[#^](-?\d+)", _read_parts(given, Log(0)).shape):
        return int(value[1])
    raise Malformed("invalid_request", 'metadata.occurrence: give a number, or a word such as "second" or "last"')


def _asked(question: Question) -> Asked | None:
    anchors, events, says = question.anchors, question.events, question.says
    # Amounts, how long a thing was held, and where it is now: the steps show these, but no event is the answer.
    how_long_held = len(anchors) == 1 and says(HOLDING) and says(r"how (long|many (steps|turns|moves))")
    if events and (how_long_held or says(r"how (many|much) @|^where is")):
        return "mentions"
    two_places = len(events) == 2 and all(event.kind in ("entered", "left") for event in events)
    if two_places and says(r"route|path|way|from @ to|to @ from") and not says(r"how long|\^-?\d+"):
        return "route length" if says("how many") else "route"
    if len(anchors) > 1:
        return _asked_of_two(question) if len(anchors) == 2 else None
    if says(r"most (\w+ )?(often|frequent\w*|common\w*)|the most(?! \^)|most visited"):
        if says(HOLDING):
            return "fullest step"
        return "commonest entity" if events and events[0].kind and not says("actions?") else "commonest action"
    if _asks_for_all_of_a_kind(question):
        return "entity count" if says("how many|number of|count") else "entities"
    if not anchors:
        return _asked_of_the_run(question)
    return _asked_of_an_event(question) if events else "detail"


def _asks_for_all_of_a_kind(question: Question) -> bool:
    if question.offset:
        return False
    if not question.anchors:
        return question.says("locations|places|rooms")
    anchor = question.anchors[0]
    return anchor.is_anything and bool(anchor.kind) and question.says("locations|places|rooms|items|objects|files")


def _asked_of_the_run(question: Question) -> OfTheRun | None:
    if question.between:
        return "actions"
    if question.says("how many steps|how long"):
        return "length"
    if question.says(r"\^-?1 (action|step|move|command|thing)"):
        return "last action" if question.says(r"\^-1") else "first action"
    return None


def _asked_of_an_event(question: Question) -> OfOne:
    event, says = question.anchors[0], question.says
    if event.kind == "entered" and says(r"stay\w*|spen[dt]\w*|remain\w*"):
        return "stay"
    picks_one = abs(question.offset) > 1 or event.occurrence
    if not picks_one and says(r"many|how (often|frequently)|number of|count|tally|total"):
        return "count"
    if not question.offset and says(r"(which|what) steps|every time|all (the )?(times|steps)"):
        return "steps"
    return "detail"


def _asked_of_two(question: Question) -> OfTwo:
    (one, other), events, says = question.anchors, question.events, question.says
    if len(events) == 1 and events[0].kind in ("gained", "held", "saw") and says(HOLDING) and not says("how"):
        return "whether held"
    if says(r"how (many|long|far)|number of|gap|interval|distance") and not says("times"):
        return "gap to next" if one.entities == other.entities or says(r"how (long|many \w+) after") else "gap"
    if question.offset and says(r"times|how often"):
        return "count beyond"
    if says(r"(before|after|earlier|later) or (before|after|earlier|later)"):
        return "order"
    if says(r"or|vs|versus|which|\^1"):
        return "which"
    return "whether in order" if question.offset and says("^(did|was|were|is|had|has)") else "both"


def _settle_offset(question: Question) -> None:
    """A bare "after" or "before" has more than one meaning."""
    says, forward = question.says, question.offset > 0
    if abs(question.offset) != 1 or says(r"[#^]\d+ (steps?|turns?|moves?|actions?)"):
        return
    if forward and not question.events and says(f"{HOLDING}|where") and not says("next"):
        # State is logged after each step, so "after step 5" is step 5's.
        question.offset = 0
    elif forward and says(r"^where did (\w+ ){1,3}(go|move|head|travel|walk)"):
        question.offset_in = "moves"
    else:
        question.offset_in = "steps"


def _detail(question: Question) -> Detail | None:
    anchor, says = question.anchors[0], question.says
    if says(
        r"(what|which) (\w+ ){0,3}(action|command|move)s?|(the|its) (action|command)|did what"
        r"|what (\w+ ){1,4}(do|doing|done)|what happen\w*"
    ):
        return "action"
    if says(HOLDING) and not anchor.is_anything:
        return "items held" if says("how many|number of") else "inventory"
    if says(r"^where|where (was|is|did)|location|located|(which|what) (room|place)"):
        return "location"
    asks_item = says(
        r"(which|what) (\S+ ){0,3}(items?|files?|objects?)"
        r"|^what did (it|the \w+) (pick|grab|collect|obtain|gain|acquire|drop|lose)"
    )
    if anchor.is_anything and anchor.kind and (asks_item or says(r"^what did (it|the \w+) (?!see|observe)\w+")):
        return "entity"
    if asks_item:
        return None
    if says(r"reward|score") and anchor.kind != "rewarded":
        return "reward"
    if says(r"observation|output|feedback|what did (it|the \w+) (see|observe)"):
        return "observation"
    if question.events and says(
        r"^when (did|was|were|does)|(which|what) (\w+ ){0,3}(time ?)?step|step number|and when$"
    ):
        return "number"
    return "yes" if question.events and says(r"^(did|was|has|have|does|is)") else "action"
