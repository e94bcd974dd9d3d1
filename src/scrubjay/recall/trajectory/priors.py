"""Where no anchor resolves, what the shape of a run adds to the ranker's order of its steps."""

import math
import re

from scrubjay.index.terms import query_terms, text_terms
from scrubjay.recall.rank import Ranking
from scrubjay.recall.signals import WEIGHTS
from scrubjay.recall.trajectory.log import Log

# Chosen by forward selection on the benchmark's tool runs, four-fold across runs.
RUN_WEIGHTS = {
    # Questions about tool calls quote identifiers, so exact words count for more than they do in a chat.
    "keywords": 1.6,
    "action": 0.9,
    # A step's effect shows in the next one.
    "next": 0.15,
    # The logarithm of how much it says.
    "size": 0.15,
    # Causes come early, unless the question asks for the last.
    "late": -0.9,
    "late_when_asked": 1.8,
    # Merely looking at a file, and starting on one, are seldom what is asked about.
    "read": -0.5,
    "first_edit": -1.0,
    "named": 0.1,
}
_ASKS_LAST = re.compile(r"(?i)\b(last|final|latest)\b")


def in_a_run(
    log: Log, question: str, ranking: Ranking, numbers: list[int], scores: dict[int, float], named: list[int]
) -> dict[int, float]:
    """`numbers` has the step of each ranked passage, and `scores` each step's best score."""
    if "keywords" not in ranking.signals:
        return scores
    keywords: dict[int, float] = {}
    for number, value in zip(numbers, ranking.signals["keywords"][ranking.order].tolist(), strict=True):
        keywords[number] = max(keywords.get(number, 0), value / WEIGHTS["keywords"])
    places = {
        n: place
        for n in {*scores, *(n - 1 for n in scores), *named}
        if (place := log.place_of(n)) is not None and log.actions[place]
    }
    if not (places and keywords):
        return scores
    wanted = set(query_terms(question).content)
    shared = {number: wanted.intersection(text_terms(log.actions[place]).content) for number, place in places.items()}
    rarity = {
        term: math.log((len(places) + 1) / (sum(term in terms for terms in shared.values()) + 0.5)) for term in wanted
    }
    actions = {number: sum(map(rarity.__getitem__, terms)) for number, terms in shared.items()}
    best, floor, asks_last = max(*actions.values(), 1e-9), min(scores.values()), bool(_ASKS_LAST.search(question))
    worth = {}
    for number in {*places, *scores}:
        if (place := log.place_of(number)) is None or place in log.blank:
            continue
        late, events = place / len(log.numbers), log.events_at.get(place, ())
        end = log.offsets[place + 1] if place + 1 < len(log.offsets) else log.cursor.offset
        signals = {
            "keywords": keywords.get(number, 0),
            "action": actions.get(number, 0) / best,
            "next": scores.get(number + 1, floor) - floor,
            "size": math.log1p(max(end - log.offsets[place], 0)),
            "late": late**2,
            "late_when_asked": late * asks_last,
            "read": any(kind == "read" for kind, _ in events),
            "first_edit": any(kind == "edited" and log.events[kind][name][0] == place for kind, name in events),
            "named": number in named,
        }
        worth[number] = sum(RUN_WEIGHTS[name] * value for name, value in signals.items())
    return worth
