"""The one ranker for steps, claims and pages: gather candidates with what is around them, and sum weighted signals.

Coding conversations have signals and weights of their own, in `work`.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scrubjay.index.keywords import Match
from scrubjay.index.rows import ASSISTANT, NO_IDS, Ids, Mask, Rows, Scores
from scrubjay.index.space import Space
from scrubjay.index.vectors import among
from scrubjay.recall.cues import Cues
from scrubjay.recall.dates import told_then
from scrubjay.recall.selection import Selection
from scrubjay.recall.signals import WEIGHTS, Dense, measure, neighbours
from scrubjay.recall.supersession import Successions
from scrubjay.recall.work.intents import intents_of
from scrubjay.recall.work.reversals import reversal_of
from scrubjay.recall.work.signals import measure_work
from scrubjay.recall.work.weights import weighted

# Each way of finding candidates proposes at least this many passages.
_CANDIDATES = 50
# Keyword candidates are drawn this many times over, to find enough of those that the query's cues favour.
_DEPTH = 2
_MOST_ALIKE, _MOST_RETRIES = 2, 2
# The strength from which a hit has medium confidence.
GOOD_MATCH = 0.35
# Of coding conversations, so many passages are ranked, and so many of the best are compared with other kinds.
_WORK_KEPT, _YARDSTICKS = 100, 8
_WORK_REPEAT, _OUTPUT, _ONLY_IN_OUTPUT = -10, -6, 6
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


class _Scored(NamedTuple):
    ids: Ids
    # What each signal gave to each passage.
    signals: dict[str, Scores]
    strength: Scores

    @property
    def scores(self) -> Scores:
        scores: Scores = np.sum(list(self.signals.values()), axis=0)
        return scores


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
    """Return one round of candidates, and the lowest cosine among the nearest."""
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


def _texts(rows: Rows, ids: Ids | slice) -> NDArray[np.uint64]:
    """Return a name for each passage's text, also where it is not embedded."""
    return np.where(rows["text_hash"][ids], rows["text_hash"][ids], rows["key"][ids])


def _for_repeats(rows: Rows, ids: Ids, scores: Scores, strength: Scores, latest_first: Scores) -> Scores:
    """Steps that say just what a few better or later ones say go behind the other good matches."""
    order = np.lexsort((latest_first, -scores, texts := _texts(rows, ids)))
    repeated = np.zeros(len(ids), np.bool_)
    repeated[order[_MOST_ALIKE:]] = texts[order[_MOST_ALIKE:]] == texts[order[:-_MOST_ALIKE]]
    repeated &= rows["step"][ids] >= 0
    behind = scores[~repeated & (strength >= GOOD_MATCH)].min(initial=np.inf) - 0.001
    # They keep their order among themselves.
    penalty: Scores = np.minimum(behind - (scores.max() - scores) / 1000 - scores, 0) * repeated
    return penalty


def _general_candidates(
    space: Space, searched: Mask, cues: Cues, match: Match | None, dense: Dense | None, count: int
) -> tuple[Ids, float]:
    """Return the candidates, and the lowest cosine among the nearest."""
    rows = space.index.rows
    if not searched.any():
        return NO_IDS, 0.0
    favoured = _favoured(rows, cues)
    ids, floor = found = _candidates(space, searched, favoured, match, dense, count)
    for _ in range(_MOST_RETRIES):
        # What is said in every conversation, such as "run the tests", must not crowd out all else.
        if len(found[0]) < count or 2 * len(set((texts := _texts(rows, found[0])).tolist())) > count:
            break
        searched = searched & ~among(_texts(rows, slice(None)), texts)
        found = _candidates(space, searched, favoured, match, dense, count)
        ids, floor = np.union1d(ids, found[0]), min(floor, found[1])
    return ids, floor


def _score_work(
    space: Space, visible: Mask, cues: Cues, match: Match | None, dense: Dense | None, count: int, literal: bool
) -> _Scored | None:
    """Return the best passages of coding conversations, best first."""
    if not (measured := measure_work(space, visible, cues.topic, match, dense, count, literal)):
        return None
    ids, signals = measured.ids, weighted(measured.model, measured.signals, intents_of(cues.topic))
    if cues.periods:
        signals["told_then"] = (told_then(space, ids, cues) * WEIGHTS["told_then"]).astype(np.float32)
    scores = np.sum(list(signals.values()), axis=0)
    best = np.lexsort((-np.nan_to_num(space.index.rows["at"][ids]), -scores))
    # A fork repeats its parent, and a command is run again and again. All but the best copy go far behind.
    signals["repeated"] = np.full(len(ids), _WORK_REPEAT, np.float32)
    signals["repeated"][best[np.unique(space.index.rows["key"][ids[best]], return_index=True)[1]]] = 0
    best = best[np.argsort(-(scores + signals["repeated"])[best], kind="stable")][: max(_WORK_KEPT, 2 * count)]
    scored = _Scored(ids[best], {name: values[best] for name, values in signals.items()}, measured.strength[best])
    return scored if literal else _with_its_reversal(space, visible, scored)


def _with_its_reversal(space: Space, visible: Mask, scored: _Scored) -> _Scored:
    """Put first a later turn that took back what the best passages chose."""
    scores = scored.scores
    if (row := reversal_of(space.index, visible, scored.ids[:3][scores[:3] > scores[0] - 1])) is None:
        return scored
    others = scored.ids != row
    signals = {name: np.insert(values[others], 0, 0) for name, values in scored.signals.items()}
    signals["reversal"] = np.insert(np.zeros(np.count_nonzero(others), np.float32), 0, scores[0] + 0.01)
    return _Scored(
        np.insert(scored.ids[others], 0, row), signals, np.insert(scored.strength[others], 0, scored.strength[0])
    )


def _joined(rows: Rows, general: _Scored, work: _Scored) -> _Scored:
    """Put both on one scale, in the order of their ids.

    The general signals have measured the best of `work` too. They say how high that stands among pages and chats, and
    its own signals give the order within it.
    """
    is_work = np.isin(general.ids, work.ids)
    level = (general.scores - general.signals["role"])[is_work].max() + WEIGHTS["role"]
    own = work.signals | {"work": np.full(len(work.ids), level - work.scores.max(), np.float32)}
    # Tool output is seldom the answer, unless it alone has all that was asked for, such as a name in a file.
    has_all = general.signals.get("words", np.zeros(len(is_work))) > 0.99 * WEIGHTS["words"]
    output = np.where(has_all & ~has_all[is_work].any(), _ONLY_IN_OUTPUT, _OUTPUT) * (rows["kind"][general.ids] > 0)
    general = general._replace(signals=general.signals | {"output": output.astype(np.float32)})
    ids = np.concatenate([general.ids[~is_work], work.ids])
    order, blank = np.argsort(ids), np.zeros(len(general.ids) + len(work.ids), np.float32)
    signals = {
        name: np.concatenate(
            [general.signals.get(name, blank[: len(is_work)])[~is_work], own.get(name, blank[: len(work.ids)])]
        )[order]
        for name in general.signals | own
    }
    return _Scored(ids[order], signals, np.concatenate([general.strength[~is_work], work.strength])[order])


def rank(
    space: Space, selection: Selection, cues: Cues, match: Match | None, dense: Dense | None, count: int, literal: bool
) -> Ranking:
    rows, count, allowed = space.index.rows, max(_CANDIDATES, 2 * count), selection.allowed
    ids, floor = _general_candidates(space, selection.general, cues, match, dense, count)
    work = None if selection.work is None else _score_work(space, selection.work, cues, match, dense, count, literal)
    successions = Successions(space, selection, ids, literal)
    # By keywords alone, a hit has one of them. Only vectors can vouch for a neighbour that has none.
    sides = ("previous", "next") if dense else ()
    beside = np.concatenate([NO_IDS, *(neighbours(rows, side, ids, allowed) for side in sides)])
    yardsticks = work.ids[:_YARDSTICKS] if work else NO_IDS
    ids = np.unique(np.concatenate([ids, beside[selection.general[beside]], successions.current, yardsticks]))
    if not len(ids):
        return Ranking(ids, np.zeros(0, np.float32), {}, ids, np.zeros(0, np.float32))
    measured, strength = measure(space, ids, allowed, cues, match, dense, floor)
    signals = {name: np.multiply(values, WEIGHTS[name], dtype=np.float32) for name, values in measured.items()}
    scored = _joined(rows, _Scored(ids, signals, strength), work) if work else _Scored(ids, signals, strength)
    (ids, signals, strength), scores = scored, scored.scores
    outdated: dict[int, int] = {}
    successions.notice(ids, scores)
    if successions:
        signals["currency"], outdated = successions.adjust(ids, scores, strength)
        scores += signals["currency"]
    latest_first = -np.nan_to_num(rows["at"][ids])
    has_repeats = len(set(_texts(rows, ids).tolist())) <= len(ids) - _MOST_ALIKE
    if has_repeats and (penalty := _for_repeats(rows, ids, scores, strength, latest_first)).any():
        signals["repeated"] = signals.get("repeated", 0) + penalty
        scores += penalty
    order = np.lexsort((ids, latest_first, -scores))
    order = order[allowed[ids[order]]]
    return Ranking(ids[order], scores[order], signals, order, strength[order], outdated)
