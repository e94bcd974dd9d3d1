"""The signals that rank a passage, and their weights. `python -m benchmarks DATA fit` fits and ablates them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scrubjay.index.keywords import Match
from scrubjay.index.rows import ASKS, ASSISTANT, CLAIM, CONTINUES, EXTERNAL, TIMED, Ids, Mask, Rows, Scores
from scrubjay.index.space import Space
from scrubjay.index.terms import character_terms
from scrubjay.index.vectors import Closeness
from scrubjay.recall.cues import Cues
from scrubjay.recall.dates import about_then, told_then
from scrubjay.recall.salience import strengths

WEIGHTS = {
    # BM25 of the passage.
    "keywords": 1.4,
    # The share of the query that it covers, where a related word counts in part.
    "words": 1.4,
    # The same, with the two passages before it and the one after.
    "nearby_words": 4.9,
    # BM25 over single CJK characters.
    "characters": 8.0,
    # Its cosine with the query.
    "meaning": 1.0,
    # The best cosine in its page or episode.
    "source_meaning": 1.7,
    # The match of a question that it follows.
    "answers": 1.4,
    # It was said by, or names, a speaker whom the query names.
    "speaker": 2.9,
    # It is not an assistant's or a tool's, unless the query asks what the assistant said or did.
    "role": 3.8,
    # Its time is near a period in the query.
    "told_then": 3.4,
    # It speaks of such a period.
    "about_then": 1.2,
    # It speaks of a time, and the query asks when.
    "tells_when": 1.4,
    # News comes early in a conversation.
    "opening": 1.2,
    "asks": -0.4,
    "continuation": -0.9,
    # A long page has more chances to match by luck.
    "page_length": -1.2,
    # The public data has no claims, no salience and no mix of pages with chats. These three are set by hand.
    "page": 2.0,
    "claim": 1.0,
    "salience": 0.3,
}
SET_BY_HAND = ("page", "claim", "salience")

_LONG_PAGE = 64


@dataclass(frozen=True)
class Dense:
    closeness: Closeness
    # How well the model reads the query.
    coverage: float


def scaled(scores: Scores) -> Scores:
    scaled: Scores = scores / max(scores.max(initial=0), 1e-9)
    return scaled


def neighbours(rows: Rows, side: str, ids: Ids, allowed: Mask) -> Ids:
    """Each passage's previous or next one, or itself if there is none. Claims stand alone."""
    others = rows[side][ids]
    linked = (others >= 0) & allowed[others] & ((rows["flags"][ids] | rows["flags"][others]) & CLAIM == 0)
    return np.where(linked, others, ids)


def measure(
    space: Space, ids: Ids, allowed: Mask, cues: Cues, match: Match | None, dense: Dense | None, floor: float
) -> tuple[dict[str, NDArray[np.generic]], Scores]:
    """Each signal for each passage, and how strong a match each is in itself. `floor` is a weak candidate's cosine."""
    rows = space.index.rows
    flags, is_step = rows["flags"][ids], rows["step"][ids] >= 0
    previous = neighbours(rows, "previous", ids, allowed)
    around = [ids, previous, neighbours(rows, "previous", previous, allowed), neighbours(rows, "next", ids, allowed)]
    signals: dict[str, NDArray[np.generic]] = {}
    strength = np.zeros(len(ids), np.float32)
    if match and len(match.asked):
        pool, places = np.unique(around, return_inverse=True)
        places = places.reshape(len(around), -1)
        counts, closeness = rows.compare(pool, match.asked, match.stop_words, space.embedding.related(match))
        named = np.array([term in cues.speakers for term in match.asked.tolist()])
        weights = match.weights * ~named if not named.all() else match.weights
        keywords = scaled(match.bm25(counts, rows["content_terms"][pool], weights))
        shares = weights / weights.sum()
        signals["keywords"] = keywords[places[0]]
        signals["words"] = closeness[places[0]] @ shares
        signals["nearby_words"] = closeness[places].max(axis=0) @ shares
        signals["answers"] = keywords[places[1]] * (rows["flags"][previous] & ASKS > 0) * (previous != ids)
        if cues.speakers:
            mentions = counts[places[0]][:, named].any(axis=1)
            signals["speaker"] = np.where(
                rows["speaker"][ids], (rows["speaker"][ids, None] == cues.speakers).any(axis=1), mentions
            )
        strength = keyword_strength(counts[places[0]][:, weights > 0], cues.topic, dense)
        if len(characters := np.unique(np.array(character_terms(cues.topic), np.uint32))):
            counts = rows.frequencies(ids, characters, stop_words=False)
            rarity = space.index.keywords.rarity(characters, (counts > 0).sum(axis=0))
            signals["characters"] = scaled(match.bm25(counts, rows["content_terms"][ids], rarity))
    sources = np.unique(rows["source"][ids], return_inverse=True)
    if dense:
        # One that still waits for its vector is taken to be a fair candidate, and one that gets none a weak one.
        known, cosines, trust = dense.closeness.valid[ids], dense.closeness.of(ids), dense.coverage**2
        above = (cosines - floor) / max(cosines.max() - floor, 0.05)
        meaning = np.where(known, above.clip(-1), 0.3 * (rows["text_hash"][ids] != 0)) * trust
        best = np.full(len(sources[0]), -1.0)
        np.maximum.at(best, sources[1], meaning.astype(np.float64))
        signals |= {"meaning": meaning, "source_meaning": best[sources[1]]}
        strength = np.maximum(strength, cosines * known * dense.coverage)
    if cues.periods:
        signals["told_then"], signals["about_then"] = told_then(space, ids, cues), about_then(space, ids, cues)
    if cues.asks_when:
        signals["tells_when"] = flags & TIMED > 0
    is_claim = flags & CLAIM > 0
    lengths = np.array([len(rows.members(source)) for source in sources[0].tolist()])[sources[1]]
    signals |= {
        "role": (flags & (ASSISTANT | EXTERNAL) == 0) | cues.asks_the_assistant,
        "opening": (is_step & (flags & EXTERNAL == 0)) / (1 + rows["order"][ids] / 2),
        "asks": is_step & (flags & ASKS > 0),
        "continuation": flags & CONTINUES > 0,
        "page_length": np.log(lengths.clip(max=_LONG_PAGE)) * ~(is_step | is_claim),
        "page": ~is_step,
        "claim": is_claim,
        "salience": strengths(space, ids),
    }
    return signals, strength


def keyword_strength(counts: Scores, topic: str, dense: Dense | None) -> Scores:
    """By the number of terms and not their rarity, or this would tell which words hidden text has."""
    matched = np.count_nonzero(counts, axis=1)
    # Most pairs of characters span two words, and no answer has them.
    share = matched / counts.shape[1] * (3 if character_terms(topic) else 1.25)
    # One word in common is often chance, which the model can tell if it reads the query.
    return np.asarray(
        np.where(matched > 1, share, share.clip(max=1) * (0.35 if dense and dense.coverage > 0.5 else 0.7)).clip(max=1),
        np.float32,
    )
