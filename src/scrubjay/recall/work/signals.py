"""The signals that rank the passages of coding conversations, each in the light of its turn."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scrubjay.index.keywords import Match
from scrubjay.index.marks import MARKS
from scrubjay.index.rows import Ids, Kind, Mask, Scores
from scrubjay.index.space import Space
from scrubjay.recall.signals import Dense, keyword_strength, scaled
from scrubjay.recall.work.intents import topic_weights
from scrubjay.recall.work.pool import Groups, Pool, gather

Signals = dict[str, NDArray[Any]]

# In passages: how soon a match, and a matching request or error, cease to speak for what follows.
_MATCH_HALF_LIFE, _LEAD_HALF_LIFE = 15, 30
# A passage within this share of the best match says something on the subject.
_ON_THE_SUBJECT = 0.7
# The signals of a match that count differently for the user's words and for a command.
_BY_KIND = ("keywords", "words", "meaning", "cosine", "turn_keywords", "after_a_match")
_USERS_MARKS = ("prescribes", "corrects", "speaks_for_all", "asks", "negates", "explains", "reverses")


class Measured(NamedTuple):
    ids: Ids
    signals: Signals
    # How strong a match each is in itself.
    strength: Scores
    # The weights that suit these signals.
    model: str


def measure_work(
    space: Space, visible: Mask, topic: str, match: Match | None, dense: Dense | None, count: int, literal: bool
) -> Measured | None:
    """Measure the passages that may answer, if there are any. With `literal`, each has a word of the query."""
    match = match if match and len(match.asked) else None
    pool, floor = gather(space.index, visible, match, dense, count)
    if not len(pool.ids):
        return None
    signals: Signals = {}
    strength = matching = np.zeros(len(pool.ids), np.float32)
    if match:
        counts, closeness = space.index.rows.compare(
            pool.ids, match.asked, match.stop_words, space.embedding.related(match)
        )
        signals |= _by_words(pool, match, counts, closeness)
        strength, matching = keyword_strength(counts, topic, dense), signals["keywords"]
    if dense:
        known, cosines = dense.closeness.valid[pool.ids], dense.closeness.of(pool.ids)
        strength = np.maximum(strength, cosines * known * dense.coverage)
        # Vectors that are mostly missing, or a model that cannot read the query, would mislead.
        if not match or (
            dense.coverage > 0.5 and known[pool.kinds <= Kind.COMMAND].sum() * 2 > (pool.kinds <= Kind.COMMAND).sum()
        ):
            signals |= _by_meaning(pool, np.where(known, cosines, floor), floor)
            matching = (matching + signals["meaning"].clip(0)) / 2
    signals |= _by_position(pool, matching) | _by_wording(pool)
    for kind, name in ((Kind.REQUEST, "request"), (Kind.COMMAND, "command")):
        signals |= {f"{name}_{other}": signals[other] * (pool.kinds == kind) for other in _BY_KIND if other in signals}
    answers = (pool.kinds < Kind.EDIT) & (signals["keywords"] > 0 if literal and match else True)
    if not len(places := np.flatnonzero(answers)):
        return None
    model = "passages" if "meaning" in signals else "passages_by_keyword"
    return Measured(
        pool.ids[places], {name: values[places] for name, values in signals.items()}, strength[places], model
    )


def _by_words(pool: Pool, match: Match, counts: Scores, closeness: Scores) -> Signals:
    weights, lengths = topic_weights(match), pool["content_terms"]
    shares, keywords = weights / weights.sum(), scaled(match.bm25(counts, lengths, weights))

    def together(groups: Groups) -> tuple[Scores, Scores]:
        """Return BM25 and the share of the query covered, with each group taken as one text."""
        summed, sizes = groups.sums(counts), groups.sums(lengths)
        scores = match.bm25(summed, sizes * match.mean_length / max(sizes.mean(), 1), weights)
        return scaled(scores)[groups.of], (summed.clip(max=1) @ shares)[groups.of]

    nearby = np.maximum.reduce([closeness, *(closeness[pool.beside(distance)] for distance in (-2, -1, 1))])
    signals = {
        "keywords": keywords,
        "words": closeness @ shares,
        "nearby_words": nearby @ shares,
        "focus": (counts.clip(max=1) @ (weights / weights.max())) / lengths.clip(4),
        "edited_file": pool.turns.best(keywords * (pool.kinds == Kind.EDIT)),
        "turn_best": pool.turns.best(keywords),
        "conversation_best": pool.conversations.best(keywords),
    }
    for name, groups in (("message", pool.steps), ("turn", pool.turns), ("conversation", pool.conversations)):
        signals[f"{name}_keywords"], signals[f"{name}_words"] = together(groups)
    return signals


def _by_meaning(pool: Pool, cosines: Scores, floor: float) -> Signals:
    meaning = ((cosines - floor) / max(cosines.max() - floor, 0.05)).clip(-1.5)
    return {
        "meaning": meaning,
        "cosine": 3 * cosines,
        "turn_meaning": pool.turns.best(meaning).clip(0),
        "conversation_meaning": pool.conversations.best(meaning).clip(0),
    }


def _by_position(pool: Pool, matching: Scores) -> Signals:
    """Return the signals of where a passage stands: after what, before what, and how late."""
    kinds, at, steps, turns = pool.kinds, np.nan_to_num(pool["at"]), pool.steps, pool.turns
    leads = np.isin(kinds, (Kind.REQUEST, Kind.PASTED, Kind.ERROR))
    on_the_subject = matching >= _ON_THE_SUBJECT * matching.max()
    times = np.sort(at[on_the_subject])
    lateness = np.searchsorted(times, at, side="right") / len(times)
    reverses = pool["marks"] & MARKS["reverses"] > 0
    reversals = on_the_subject & reverses
    is_reply, places = kinds == Kind.REPLY, np.arange(len(kinds))
    complaints = (pool["marks"] & MARKS["complains"] > 0) & (kinds == Kind.REQUEST)
    is_last_turn = turns.of == pool.conversations.best(turns.of)
    _, copy, copies = np.unique(pool["key"], return_inverse=True, return_counts=True)
    return {
        "message_best": steps.best(matching),
        "opening_match": matching[steps.starts][steps.of],
        "previous": matching[pool.beside(-1)],
        "next": matching[pool.beside(1)],
        "after_a_match": pool.fading(matching, _MATCH_HALF_LIFE),
        "after_a_lead": pool.fading(matching**2 * leads, _LEAD_HALF_LIFE),
        "after_an_error": pool.fading(matching**2 * (leads & (kinds != Kind.REQUEST)), _MATCH_HALF_LIFE),
        "asked_for": turns.best(matching * leads * (kinds != Kind.ERROR)) * ~leads,
        "turn_matches": np.log1p(turns.sums(matching**3))[turns.of],
        "conversation_matches": np.log1p(pool.conversations.sums(matching**3))[pool.conversations.of],
        "conversation_length": np.log1p(pool.conversations.best(pool.order)) / 2,
        "turn_length": np.log(turns.sums(np.ones(len(kinds))))[turns.of] / 2,
        "late": lateness,
        "late_match": lateness * matching,
        "late_reversal": lateness * matching * reverses,
        "reversed_since": turns.best(at) < at[reversals].max(initial=0),
        "taken_up_again": pool.conversations.best(turns.of * on_the_subject) > turns.of,
        "closing": is_reply & (steps.of == turns.best(steps.of * is_reply)),
        "disputed": np.append(turns.sums(complaints)[1:] > 0, False)[turns.of] & is_reply & ~is_last_turn,
        "after_a_complaint": turns.best(complaints) & is_reply,
        "turn_edits": turns.best(kinds == Kind.EDIT),
        "turn_commits": turns.best(kinds == Kind.COMMIT),
        "deep_in_message": np.log1p(places - steps.starts[steps.of]),
        "message_length": np.log(steps.sums(np.ones(len(kinds))))[steps.of],
        "first_request": (kinds == Kind.REQUEST) & (pool["turn"] == 0),
        "times_run": np.log(copies[copy]) * (kinds == Kind.COMMAND),
    }


def _by_wording(pool: Pool) -> Signals:
    """Return the signals of what a passage is, whatever the query."""
    marks, is_request = pool["marks"], pool.kinds == Kind.REQUEST
    length = np.log(pool["all_terms"].clip(1) / 35)
    signals: Signals = {kind.name.lower(): pool.kinds == kind for kind in Kind if Kind.NONE < kind < Kind.EDIT}
    signals |= {name: (marks & bit > 0) & ~is_request for name, bit in MARKS.items()}
    signals |= {f"request_{name}": (marks & MARKS[name] > 0) & is_request for name in _USERS_MARKS}
    return signals | {
        "length": length,
        "request_length": length * is_request,
        "command_length": length * (pool.kinds == Kind.COMMAND),
        "request_is_steering": is_request & (pool["content_terms"] < 3),
        "request_agreed": is_request & pool.turns.best(signals["agrees"]),
        "request_acted_on": is_request & pool.turns.best(pool.kinds == Kind.EDIT),
    }
