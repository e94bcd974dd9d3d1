"""From a question's anchors to the steps that support it and, where the log settles it, to the answer."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from scrubjay.domain.episode import field_text
from scrubjay.recall.trajectory.anchors import Anchor
from scrubjay.recall.trajectory.log import MOST_COUNTED, Log, words
from scrubjay.recall.trajectory.question import Question

# With more words than this unexplained, a question asks for more than events, and anchors only lead the search.
_MOST_UNEXPLAINED = 6
_MOST_LISTED = 50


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
    named = [anchor for anchor in question.anchors if not anchor.is_anything]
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
        self._question, self._log, self._step_at = question, log, step_at
        self.places: list[int] = []
        self.chain: list[str] = []
        first, last = question.between or (-1, 2**60)
        self._within = range(bisect_left(log.numbers, first), bisect_right(log.numbers, last))

    def answer(self) -> str | None:
        anchors, events, log = self._question.anchors, self._question.events, self._log
        match asks := self._question.asks:
            case "detail":
                return self._at(anchors[0])
            case "mentions":
                self.places += [place for anchor in anchors for place in self.occurrences(anchor)[-_MOST_LISTED:]]
            case "steps":
                self._pick(events[0])
                self.places = self.occurrences(events[0])
                return _listing([log.numbers[place] for place in self.places])
            case "count":
                return self._count(events[0], may_be_none=bool(self._question.between))
            case "count beyond":
                edge = self._pick(anchors[1])
                self._within = range(edge + 1, self._within.stop) if self._question.offset > 0 else range(edge)
                return self._count(anchors[0], may_be_none=True)
            case "stay":
                return self._stay(events[0])
            case "whether held":
                held = log.inventory_at(self._pick(next(anchor for anchor in anchors if anchor.number is not None)))
                return None if held is None else "no" if events[0].entities.isdisjoint(held) else "yes"
            case "gap" | "gap to next":
                first = self._pick(anchors[0])
                second = self._pick(anchors[1], after=first if asks == "gap to next" else -1)
                return str(abs(log.numbers[second] - log.numbers[first]))
            case "order" | "which" | "whether in order" | "both":
                return self._compare(*anchors)
            case "route" | "route length":
                route = self._route(*events)
                return " -> ".join(route) if asks == "route" else str(len(route) - 1)
            case "fullest step":
                sizes = {place: len(held) for place, held in log.inventories() if place in self._within}
                if sizes:
                    self.places.append(max(sizes, key=sizes.__getitem__))
                    return str(log.numbers[self.places[0]])
            case "commonest entity" | "commonest action":
                return self._commonest()
            case "entities" | "entity count":
                tally = self._tally()
                self.places += [places[0] for places in tally.values()]
                return str(len(tally)) if asks == "entity count" else _listing(list(tally)) or "none"
            case "length":
                self.places.append(len(log.numbers) - 1)
                return str(len(log.numbers))
            case "actions":
                if not self._within:
                    raise _FalsePremise("the log has no such steps")
                self.places += self._within[:_MOST_LISTED]
                return _listing(log.actions[self._within.start : self._within.stop], "; ")
            case "first action" | "last action":
                self.places.append(0 if asks == "first action" else len(log.numbers) - 1)
                return log.actions[self.places[0]] or None
        return None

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
            raise _missing(anchor)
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
        offset, log, start = self._question.offset, self._log, self._pick(anchor)
        target = log.place_of(log.numbers[start] + offset)
        if self._question.offset_in == "moves":
            if (target := self._next_move(start)) is None:
                return None
            offset = log.numbers[target] - log.numbers[start]
        elif self._question.offset_in == "steps" and 0 <= start + offset < len(log.numbers):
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
        values = [self._detail(place, anchor) for place in places[:_MOST_LISTED]]
        return None if None in values else _listing(values, "; ", total=len(places))

    def _next_move(self, start: int) -> int | None:
        locations = self._log.locations
        return next((place for place in range(start, len(locations)) if locations[place] != locations[start]), None)

    def _detail(self, place: int, anchor: Anchor) -> str | None:
        log, held = self._log, self._log.inventory_at(place)
        match self._question.detail:
            case "action" if log.actions[place]:
                return field_text(self._step_at(place).get("action")) or None
            case "inventory" if held is not None:
                return ", ".join(held) or "nothing"
            case "items held" if held is not None and len(held) < MOST_COUNTED:
                return str(len(held))
            case "location":
                return log.locations[place]
            case "entity":
                return ", ".join(name for kind, name in log.events_at.get(place, ()) if kind == anchor.kind) or None
            case "reward":
                reward = (self._step_at(place).get("info") or {}).get("reward")
                return None if reward is None else str(reward)
            case "observation":
                return field_text(self._step_at(place).get("observation"))[:1000] or None
            case "number":
                return str(log.numbers[place])
            case "yes":
                return "yes"
        return None

    def _count(self, anchor: Anchor, may_be_none: bool) -> str:
        places = self.occurrences(anchor)
        if not places and not may_be_none:
            raise _missing(anchor)
        self.places += places
        self.chain.append(f"{_describe(anchor)}: {len(places)} times")
        return str(len(places))

    def _compare(self, one: Anchor, other: Anchor) -> str | None:
        first, second = self._pick(one), self._pick(other)
        if first == second:
            return None
        is_the_one = (first < second) != self._question.later
        match self._question.asks:
            case "order":
                return "before" if first < second else "after"
            case "which":
                return one.label if is_the_one else other.label
            case "whether in order":
                return "yes" if is_the_one else "no"
        return None

    def _stay(self, anchor: Anchor) -> str:
        start, locations = self._pick(anchor), self._log.locations
        if anchor.occurrence is None:
            self.places += self.occurrences(anchor)
            return str(sum(map(locations[self._within.start : self._within.stop].count, anchor.entities)))
        if (end := self._next_move(start)) is None:
            return str(len(locations) - start)
        self.places.append(end)
        return str(end - start)

    def _route(self, start: Anchor, goal: Anchor) -> list[str]:
        """The shortest, along ways that were really taken."""
        for anchor in (start, goal):
            if not anchor.occurs_as("entered", self._log):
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
        return route

    def _tally(self) -> dict[str, list[int]]:
        """The places of each entity that has the question's kind of event. With no event, it is about locations."""
        kind = next((event.kind for event in self._question.events), None) or "entered"
        found = {
            name: self.occurrences(Anchor(name, 0, {name}, kind)) for name in self._log.events.get(kind, ()) if name
        }
        return {name: places for name, places in found.items() if places}

    def _commonest(self) -> str | None:
        if self._question.asks == "commonest entity":
            tally = self._tally()
            counts, shown = Counter({name: len(places) for name, places in tally.items()}), tally.__getitem__
        else:
            actions = self._log.actions[self._within.start : self._within.stop]
            counts, shown = Counter(filter(None, actions)), lambda action: [self._within.start + actions.index(action)]
        most = max(counts.values(), default=0)
        best = [name for name, count in counts.items() if count == most]
        self.places += [place for name in best[:_MOST_LISTED] for place in shown(name)]
        self.chain += [f"{name}: {most} times" for name in best[:_MOST_LISTED]]
        return _listing(best) or None


def _listing(values: Sequence[object], separator: str = ", ", total: int = 0) -> str:
    """`total` is how many there are, if `values` has only the first."""
    more = (total or len(values)) - _MOST_LISTED
    return separator.join([*map(str, values[:_MOST_LISTED]), *[f"and {more:,} more"] * (more > 0)])


def _missing(anchor: Anchor) -> _FalsePremise:
    return _FalsePremise(
        f"the log has no {anchor.label}" if anchor.number is not None else f"the log never shows: {_describe(anchor)}"
    )


def _describe(anchor: Anchor) -> str:
    return anchor.label if anchor.number is not None else f"{anchor.verb or anchor.kind} {anchor.label}".strip()
