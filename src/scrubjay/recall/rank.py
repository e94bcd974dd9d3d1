"""The one ranker for steps, claims and pages: a weighted sum of a few named signals."""

from dataclasses import dataclass

import numpy as np

from scrubjay.index.keywords import Match
from scrubjay.index.rows import NO_IDS, Ids, Mask, Scores
from scrubjay.index.space import Space
from scrubjay.recall.salience import strengths

WEIGHTS = {"keywords": 1.0, "meaning": 1.0, "window": 1.0, "salience": 0.1}
# Each of the two indexes proposes at least this many passages.
_CANDIDATES = 60


@dataclass(frozen=True)
class Dense:
    """Each row's cosine with the query, which rows have one, and how well the model reads the query."""

    cosines: Scores
    valid: Mask
    coverage: float


@dataclass(frozen=True)
class Ranking:
    """Passages, best first."""

    ids: Ids
    scores: Scores
    signals: dict[str, Scores]
    # From 0 to 1, and comparable across queries, as scores are not.
    strength: Scores


def top(scores: Scores, allowed: Mask, count: int) -> Ids:
    scores = np.where(allowed, scores, -np.inf)
    best = np.argpartition(scores, -count)[-count:] if len(scores) > count else np.arange(len(scores))
    return best[allowed[best]]


def rank(space: Space, allowed: Mask, match: Match | None, dense: Dense | None, count: int) -> Ranking:
    index = space.index
    rows, count = index.rows, max(_CANDIDATES, 3 * count)
    by_keyword = index.keywords.best(match, allowed, count) if match else NO_IDS
    by_meaning = top(dense.cosines, allowed & dense.valid, count) if dense else NO_IDS
    ids = np.unique(np.concatenate([by_keyword, by_meaning]))
    signals, strength = {}, np.zeros(len(ids), np.float32)
    if match and len(match.terms) and len(ids):
        around = np.stack([ids, rows["previous"][ids], rows["next"][ids]])
        present = (around >= 0) & allowed[around]
        frequencies = rows.frequencies(around.ravel(), match.terms, match.stop_words).reshape(3, len(ids), -1)
        frequencies *= present[:, :, None]
        lengths = rows["content_terms"][around] * present
        signals["keywords"] = _scaled(match.bm25(frequencies[0], lengths[0]))
        signals["window"] = _scaled(match.bm25(frequencies.sum(axis=0), lengths.sum(axis=0), passages=3))
        # Only terms that the caller could find count, or confidence would tell which words hidden text has.
        weights = match.idf * frequencies[0].any(axis=0)
        strength = (frequencies[0] > 0) @ weights / max(weights.sum(), 1e-9) * np.count_nonzero(weights) / match.asked
    if dense and len(by_meaning):
        known = dense.valid[ids]
        cosines = np.where(known, dense.cosines[ids], dense.cosines[by_meaning].mean())
        signals["meaning"] = _scaled(cosines - cosines.min()) * dense.coverage**2
        strength = np.maximum(strength, cosines * known * dense.coverage)
    signals["salience"] = strengths(space, ids)
    signals = {name: values * WEIGHTS[name] for name, values in signals.items()}
    scores = sum(signals.values(), np.zeros(len(ids), np.float32))
    order = np.lexsort((ids, -scores))
    return Ranking(ids[order], scores[order], {name: part[order] for name, part in signals.items()}, strength[order])


def _scaled(scores: Scores) -> Scores:
    scaled: Scores = scores / max(scores.max(), 1e-9)
    return scaled
