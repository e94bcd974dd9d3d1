"""From a question's anchors to the steps that support it and, where the log settles it, to the answer."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from scrubjay.domain.episode import field_text
from scrubjay.recall.trajectory.log import MOST_COUNTED, Log, words
from scrubjay.recall.trajectory.question import Anchor, Question

T = TypeVar("T")
# With more words than this unexplained, a question asks for more than events, and anchors only lead the search.
_MOST_UNEXPLAINED = 6
_MOST_LISTED = 50
_COUNTED_STEPS = r"[#^]\d+ (steps?|turns?|moves?|actions?)"
_HOLDING = (
    r"inv(entory)?|on (it|him|her|them)|hold\w*|held|carry\w*|carried|possess\w*|in (its )?hands?|(did|does) (it"
    r"|the \w+) have"
)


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


class _FalsePremise(Exception):
    pass


def solve(question: Question, log: Log, step_at: Callable[[int], dict[str, Any]]) -> Solution:
    # An item or a place leaves no doubt about what is meant. A file or a command comes up in all kinds of question.
    named = [anchor for anchor in question.anchors if anchor.entities != {""}]
    exact = log.has_state and bool(named) and all(anchor.entities or anchor.number is not None for anchor in named)
    understood = len(question.unexplained) <= (_MOST_UNEXPLAINED if exact else 2 if log.has_state else 1)
    solver = _Solver(question, log, step_at)
    try:
        answer = solver.answer()
    except _FalsePremise as cause:
        if understood:
            chain = [*solver.chain, f"The evidence is insufficient: {cause}."]
            return Solution(solver.places, chain, complete=True, false_premise=True)
        answer = None
    places = list(dict.fromkeys(solver.places))
    if understood and answer is not None and (named or not question.in_doubt):
        # A word that was not understood may be a condition, so the steps are shown and no answer is claimed.
        guessed = any(anchor.guessed for anchor in named)
        sure = not question.in_doubt and ((exact and not guessed) or not question.unexplained)
        return Solution(places, solver.chain, answer if sure else None, complete=not question.in_doubt)
    hints = [place for anchor in named for place in solver.occurrences(anchor)[-_MOST_LISTED:]]
    # A number, an ordinal or a single event still pins steps down, however much else is asked.
    pinned = [a for a in named if a.number is not None or a.occurrence or a.kind in ("gained", "entered", "lost")]
    numbered = [place for anchor in named if anchor.number is not None for place in solver.occurrences(anchor)]
    return Solution(
        list(dict.fromkeys(numbered + places)) if pinned else [], solver.chain if pinned else [], hints=hints
    )


class _Solver:
    def __init__(self, question: Question, log: Log, step_at: Callable[[int], dict[str, Any]]) -> None:
        self._question, self._log, self._step_at, self._says = question, log, step_at, question.says
        self.places: list[int] = []
        self.chain: list[str] = []
        first, last = question.between or (-1, 2**60)
        self._within = range(bisect_left(log.numbers, first), bisect_right(log.numbers, last))

    def answer(self) -> str | None:
        anchors, says = self._question.anchors, self._says
        events = [anchor for anchor in anchors if anchor.number is None]
        # Amounts, how long a thing was held, and where it is now: the steps show these, but no event is the answer.
        if events and (
            says(r"how (many|much) @|^where is")
            or (says(_HOLDING) and says(r"how (long|many (steps|turns|moves))") and len(anchors) == 1)
        ):
            self.places += [place for anchor in anchors for place in self.occurrences(anchor)[-_MOST_LISTED:]]
            return None
        if (
            len(anchors) == 2
            and len(events) == 1
            and says(_HOLDING)
            and events[0].kind in ("gained", "held", "saw")
            and not says("how")
        ):
            return self._holds(events[0], next(anchor for anchor in anchors if anchor.number is not None))
        if (
            len(events) == 2
            and all(anchor.kind in ("entered", "left") for anchor in events)
            and says(r"route|path|way|from @ to|to @ from")
            and not says(r"how long|\^-?\d+")
        ):
            return self._route(*(events[::-1] if says("to @ from") else events))
        if len(anchors) == 2:
            return self._compare(*anchors)
        if len(anchors) > 2:
            return None
        if says(r"most (\w+ )?(often|frequent\w*|common\w*)|the most(?! \^)|most visited"):
            return self._most(events[0] if events else None)
        if not anchors or anchors[0].entities == {""}:
            if (listed := self._survey(anchors[0] if anchors else None)) is not None:
                return listed
            if not anchors:
                return None
        if events and events[0].kind == "entered" and says(r"stay\w*|spen[dt]\w*|remain\w*"):
            return self._stay(events[0])
        if (
            events
            and not (abs(self._question.offset) > 1 or events[0].occurrence)
            and says(r"many|how (often|frequently)|number of|count|tally|total")
        ):
            return self._count(events[0])
        if events and not self._question.offset and says(r"(which|what) steps|every time|all (the )?(times|steps)"):
            self._pick(events[0])
            self.places = self.occurrences(events[0])
            return _listing(self.places, lambda place: str(self._log.numbers[place]))
        return self._at(anchors[0])

    def occurrences(self, anchor: Anchor) -> list[int]:
        log = self._log
        if anchor.number is not None:
            return [] if (place := log.place_of(anchor.number)) is None else [place]
        if anchor.verb:
            names = [f" {' '.join(words(entity))} ".replace("  ", " ") for entity in anchor.entities]
            lists = [
                places for action, places in log.by_verb[anchor.verb].items() if any(name in action for name in names)
            ]
        else:
            known: dict[str, list[int]] = log.events.get(anchor.kind or "", {})
            lists = [known[entity] for entity in anchor.entities if entity in known]
        places = lists[0] if len(lists) == 1 else sorted({place for places in lists for place in places})
        return places[bisect_left(places, self._within.start) : bisect_left(places, self._within.stop)]

    def _pick(self, anchor: Anchor, after: int = -1) -> int:
        places, event = self.occurrences(anchor), _describe(anchor)
        if not places:
            raise _FalsePremise(
                f"the log has no {event}" if anchor.number is not None else f"the log never shows: {event}"
            )
        nth = anchor.occurrence or next((n for n, place in enumerate(places, 1) if place > after), 1)
        if abs(nth) > len(places):
            self.places += places
            raise _FalsePremise(f"{event} happens {len(places)} times, not {abs(nth)}")
        place = places[nth - (nth > 0)]
        self.places.append(place)
        if anchor.number is None:
            self.chain.append(
                f"Step {self._log.numbers[place]}: {event} (time {nth if nth > 0 else len(places) + nth + 1}"
                f" of {len(places)})"
            )
        return place

    def _at(self, anchor: Anchor) -> str | None:
        offset, log, says = self._question.offset, self._log, self._says
        # State is logged after each step, so "after step 5" is step 5's.
        if (
            anchor.number is not None
            and offset == 1
            and says(f"{_HOLDING}|where")
            and not says(f"{_COUNTED_STEPS}|next")
        ):
            offset = 0
        start = self._pick(anchor)
        target = log.place_of(log.numbers[start] + offset)
        is_next = abs(offset) == 1 and not says(_COUNTED_STEPS)
        if is_next and offset > 0 and says(r"^where did (\w+ ){1,3}(go|move|head|travel|walk)"):
            moves = (at for at in range(start + 1, len(log.numbers)) if log.locations[at] != log.locations[start])
            if (target := next(moves, None)) is None:
                return None
            offset = log.numbers[target] - log.numbers[start]
        elif is_next and 0 <= start + offset < len(log.numbers):
            # Steps need not be numbered one by one.
            target = start + offset
        if target is None:
            raise _FalsePremise(f"the log has no step {log.numbers[start] + offset}")
        places = [target]
        if self._question.span:
            places = list(range(start + 1, target + 1) if offset > 0 else range(target, start))
        self.places += places[:_MOST_LISTED]
        if offset:
            self.chain.append(
                f"Step {log.numbers[target]}: {abs(offset)} {'after' if offset > 0 else 'before'} step"
                f" {log.numbers[start]}"
            )
        values = {place: self._field(place, anchor) for place in places[:_MOST_LISTED]}
        return None if None in values.values() else _listing(places, lambda place: values[place] or "", "; ")

    def _field(self, place: int, anchor: Anchor) -> str | None:
        says, log = self._says, self._log
        asks_action = says(
            r"(what|which) (\w+ ){0,3}(action|command|move)s?|(the|its) (action|command)|did what"
            r"|what (\w+ ){1,4}(do|doing|done)|what happen\w*"
        )
        if not asks_action:
            if says(_HOLDING) and anchor.entities != {""}:
                held = log.inventory_at(place)
                if held is not None and says("how many|number of"):
                    return str(len(held)) if len(held) < MOST_COUNTED else None
                return None if held is None else ", ".join(held) or "nothing"
            if says(r"^where|where (was|is|did)|location|located|(which|what) (room|place)"):
                return log.locations[place]
            asks_item = says(
                r"(which|what) (\S+ ){0,3}(items?|files?|objects?)"
                r"|^what did (it|the \w+) (pick|grab|collect|obtain|gain|acquire|drop|lose)"
            )
            if (
                anchor.entities == {""}
                and anchor.kind
                and (asks_item or says(r"^what did (it|the \w+) (?!see|observe)\w+"))
            ):
                return ", ".join(name for kind, name in log.events_at.get(place, ()) if kind == anchor.kind) or None
            if asks_item:
                return None
            if says(r"reward|score") and anchor.kind != "rewarded":
                reward = (self._step_at(place).get("info") or {}).get("reward")
                return None if reward is None else str(reward)
            if says(r"observation|output|feedback|what did (it|the \w+) (see|observe)"):
                return field_text(self._step_at(place).get("observation"))[:1000] or None
            if anchor.number is None and says(
                r"^when (did|was|were|does)|(which|what) (\w+ ){0,3}(time ?)?step|step number|and when$"
            ):
                return str(log.numbers[place])
            if anchor.number is None and says(r"^(did|was|has|have|does|is)"):
                return "yes"
        return (log.actions[place] and field_text(self._step_at(place).get("action"))) or None

    def _holds(self, item: Anchor, step: Anchor) -> str | None:
        held = self._log.inventory_at(self._pick(step))
        return None if held is None else "no" if item.entities.isdisjoint(held) else "yes"

    def _count(self, anchor: Anchor) -> str:
        places = self.occurrences(anchor)
        if not places and not self._question.between:
            self._pick(anchor)
        self.places += places
        self.chain.append(f"{_describe(anchor)}: {len(places)} times")
        return str(len(places))

    def _compare(self, one: Anchor, other: Anchor) -> str | None:
        says, numbers = self._says, self._log.numbers
        if says(r"how (many|long|far)|number of|gap|interval|distance") and not says("times"):
            first = self._pick(one)
            follows = one.entities == other.entities or says(r"how (long|many \w+) after")
            return str(abs(numbers[self._pick(other, first if follows else -1)] - numbers[first]))
        if says(r"times|how often") and self._question.offset:
            edge = self._pick(other)
            self._within = range(edge + 1, self._within.stop) if self._question.offset > 0 else range(edge)
            self._question.between = self._question.between or (0, 0)
            return self._count(one)
        first, second = self._pick(one), self._pick(other)
        if first == second:
            return None
        if says(r"(before|after|earlier|later) or (before|after|earlier|later)"):
            return "before" if first < second else "after"
        later = self._question.offset > 0 or (says(r"\^-1") and one.occurrence is other.occurrence is None)
        if says(r"or|vs|versus|which|\^1"):
            return (one if (first < second) != later else other).label
        return (
            ("yes" if (first < second) != later else "no")
            if self._question.offset and says("^(did|was|were|is|had|has)")
            else None
        )

    def _stay(self, anchor: Anchor) -> str:
        start, locations = self._pick(anchor), self._log.locations
        if anchor.occurrence is None:
            self.places += self.occurrences(anchor)
            return str(sum(map(locations[self._within.start : self._within.stop].count, anchor.entities)))
        end = next(
            (place for place in range(start, len(locations)) if locations[place] != locations[start]), len(locations)
        )
        self.places += [end] * (end < len(locations))
        return str(end - start)

    def _route(self, start: Anchor, goal: Anchor) -> str:
        """The shortest, along ways that were really taken."""
        for anchor in (start, goal):
            if not anchor.entities & self._log.events["entered"].keys():
                raise _FalsePremise(f"the log never shows: entered {anchor.label}")
        came: dict[str, str | None] = dict.fromkeys(sorted(start.entities))
        queue = deque(came)
        while queue and queue[0] not in goal.entities:
            here = queue.popleft()
            fresh = [there for there in self._log.ways.get(here, ()) if there not in came]
            came |= dict.fromkeys(fresh, here)
            queue += fresh
        if not queue:
            raise _FalsePremise(f"the log has no way from {start.label} to {goal.label}")
        route = [queue[0]]
        while before := came[route[0]]:
            self.places.insert(0, self._log.ways[before][route[0]])
            route.insert(0, before)
        self.chain.append(" -> ".join(route))
        return str(len(route) - 1) if self._says("how many") else self.chain[-1]

    def _tally(self, kind: str) -> dict[str, list[int]]:
        found = {
            name: self.occurrences(Anchor(name, 0, {name}, kind)) for name in self._log.events.get(kind, ()) if name
        }
        return {name: places for name, places in found.items() if places}

    def _most(self, anchor: Anchor | None) -> str | None:
        if self._says(_HOLDING):
            sizes = [(len(held), -place) for place, held in self._log.inventories() if place in self._within]
            self.places += [-max(sizes)[1]] if sizes else []
            return str(self._log.numbers[self.places[0]]) if sizes else None
        if anchor and anchor.kind and not self._says("actions?"):
            tally = self._tally(anchor.kind)
            counts, firsts = Counter({name: len(places) for name, places in tally.items()}), tally.__getitem__
        else:
            actions = self._log.actions[self._within.start : self._within.stop]
            counts, firsts = Counter(filter(None, actions)), lambda action: [self._within.start + actions.index(action)]
        most = max(counts.values(), default=0)
        best = [name for name, count in counts.items() if count == most]
        self.places += [place for name in best[:_MOST_LISTED] for place in firsts(name)]
        self.chain += [f"{name}: {most} times" for name in best[:_MOST_LISTED]]
        return _listing(best, str) or None

    def _survey(self, anchor: Anchor | None) -> str | None:
        """Questions about all of a kind, or about a stretch of steps."""
        says, log = self._says, self._log
        kind = anchor.kind if anchor else "entered" if says("locations|places|rooms") else None
        if kind and not self._question.offset and says("locations|places|rooms|items|objects|files"):
            tally = self._tally(kind)
            self.places += [places[0] for places in tally.values()]
            return str(len(tally)) if says("how many|number of|count") else _listing(list(tally), str) or "none"
        if anchor is None and says("how many steps|how long") and not self._question.between:
            self.places += [len(log.numbers) - 1]
            return str(len(log.numbers))
        if anchor is None and self._question.between:
            if not self._within:
                raise _FalsePremise("the log has no such steps")
            self.places += self._within[:_MOST_LISTED]
            return _listing(self._within, log.actions.__getitem__, "; ")
        if anchor is None and says(r"\^-?1 (action|step|move|command|thing)"):
            self.places.append(len(log.numbers) - 1 if says(r"\^-1") else 0)
            return log.actions[self.places[0]] or None
        return None


def _listing(values: Sequence[T], spell: Callable[[T], str], separator: str = ", ") -> str:
    more = len(values) - _MOST_LISTED
    return separator.join([*map(spell, values[:_MOST_LISTED]), *[f"and {more:,} more"] * (more > 0)])


def _describe(anchor: Anchor) -> str:
    return anchor.label if anchor.number is not None else f"{anchor.verb or anchor.kind} {anchor.label}".strip()
