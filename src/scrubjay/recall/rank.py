"""The one ranker for steps, claims and pages: gather candidates, add their neighbours, and sum weighted signals."""

from dataclasses import dataclass, field

import numpy as np

from scrubjay.index.keywords import Match
from scrubjay.index.rows import ASSISTANT, NO_IDS, Ids, Mask, Rows, Scores
from scrubjay.index.space import Space
from scrubjay.index.vectors import among
from scrubjay.recall.cues import Cues
from scrubjay.recall.selection import Selection
from scrubjay.recall.signals import WEIGHTS, Dense, measure, neighbours
from scrubjay.recall.supersession import Successions

# Each way of finding candidates proposes at least this many passages.
_CANDIDATES = 50
# Keyword candidates are drawn this many times over, to find enough of those that the query's cues favour.
_DEPTH = 2
_MOST_ALIKE, _MOST_RETRIES = 2, 2
# The strength from which a hit has medium confidence.
GOOD_MATCH = 0.35
_WEEK = 7 * 86_400


@dataclass(frozen=True)
class Ranking:
    """Passages, best first."""

    ids: Ids
    scores: Scores
    # What each signal gave, at the places that `order` says.
    signals: dict[str, Scores]
    order: Ids
    # From 0 to 1, and comparable across queries, as scores are not.
    strength: Scores
    # For each step that a later claim has overtaken, that claim's row or NO_SUCCESSOR.
    outdated: dict[int, int] = field(default_factory=dict)


def _favoured(rows: Rows, cues: Cues) -> Mask:
    """Passages that the query's strongest cue will lift, so that weaker matches among them are worth a look."""
    if cues.periods and not cues.periods[0].yearless:
        start, end, _ = cues.periods[0]
        return (rows["at"] >= start) & (rows["at"] < end + _WEEK) | (rows["about_from"] < end) & (
            rows["about_to"] > start
        )
    favoured: Mask = rows["speaker"] == cues.speakers[0] if cues.speakers else rows["flags"] & ASSISTANT == 0
    return favoured


def _candidates(
    space: Space, searched: Mask, favoured: Mask, match: Match | None, dense: Dense | None, count: int
) -> tuple[Ids, float]:
    """With the closeness of the last one that the vectors proposed."""
    found, floor = [NO_IDS], 0.0
    if match:
        committed, recent = space.index.keywords.best(match, searched, _DEPTH * count)
        found += [part for ids in (committed, recent) for part in (ids[:count], ids[favoured[ids]][:count])]
    if dense:
        embedded = searched & dense.closeness.valid
        found += [
            closest := dense.closeness.nearest(embedded, count),
            dense.closeness.nearest(embedded & favoured, count),
        ]
        floor = float(dense.closeness.of(closest).min(initial=1)) if len(closest) == count else 0.0
    return np.unique(np.concatenate(found)), floor


def _for_repeats(rows: Rows, ids: Ids, scores: Scores, strength: Scores, latest_first: Scores) -> Scores:
    """Steps that say just what a few better or later ones say go behind the other good matches."""
    order = np.lexsort((latest_first, -scores, texts := rows["text_hash"][ids]))
    repeated = np.zeros(len(ids), np.bool_)
    repeated[order[_MOST_ALIKE:]] = texts[order[_MOST_ALIKE:]] == texts[order[:-_MOST_ALIKE]]
    repeated &= rows["step"][ids] >= 0
    behind = scores[~repeated & (strength >= GOOD_MATCH)].min(initial=np.inf) - 0.001
    # They keep their order among themselves.
    penalty: Scores = np.minimum(behind - (scores.max() - scores) / 1000 - scores, 0) * repeated
    return penalty


def rank(
    space: Space, selection: Selection, cues: Cues, match: Match | None, dense: Dense | None, count: int, literal: bool
) -> Ranking:
    rows, count = space.index.rows, max(_CANDIDATES, 2 * count)
    allowed, searched, favoured = selection.allowed, selection.with_past, _favoured(rows, cues)
    ids, floor = found = _candidates(space, searched, favoured, match, dense, count)
    for _ in range(_MOST_RETRIES):
        # What is said in every conversation, such as "run the tests", must not crowd out all else.
        if len(found[0]) < count or 2 * len(set((texts := rows["text_hash"][found[0]]).tolist())) > count:
            break
        searched = searched & ~among(rows["text_hash"], texts)
        found = _candidates(space, searched, favoured, match, dense, count)
        ids, floor = np.union1d(ids, found[0]), min(floor, found[1])
    successions = Successions(space, selection, ids, literal)
    # By keywords alone, a hit has one of them. Only vectors can vouch for a neighbour that has none.
    beside = [neighbours(rows, side, ids, allowed) for side in ("previous", "next") if dense]
    ids = np.unique(np.concatenate([ids, *beside, successions.current]))
    if not len(ids):
        return Ranking(ids, np.zeros(0, np.float32), {}, ids, np.zeros(0, np.float32))
    measured, strength = measure(space, ids, allowed, cues, match, dense, floor)
    signals = {name: np.multiply(values, WEIGHTS[name], dtype=np.float32) for name, values in measured.items()}
    scores = np.sum(list(signals.values()), axis=0)
    outdated: dict[int, int] = {}
    if successions:
        signals["currency"], outdated = successions.adjust(ids, scores, strength)
        scores += signals["currency"]
    latest_first = -np.nan_to_num(rows["at"][ids])
    has_repeats = len(set(rows["text_hash"][ids].tolist())) <= len(ids) - _MOST_ALIKE
    if has_repeats and (penalty := _for_repeats(rows, ids, scores, strength, latest_first)).any():
        signals["repeated"] = penalty
        scores += penalty
    order = np.lexsort((ids, latest_first, -scores))
    order = order[allowed[ids[order]]]
    return Ranking(ids[order], scores[order], signals, order, strength[order], outdated)
