"""The signals that decide whether to say anything: how good the evidence is, and what the conversation already has.

None of them reads the prompt's style. A terse prompt may need memory, and a long one may not.
"""

import numpy as np

from scrubjay.index.embedders import DEFAULT_MODEL
from scrubjay.index.rows import Ids, Kind, Scores
from scrubjay.index.space import Space
from scrubjay.recall.search import Found
from scrubjay.recall.work.intents import topic_weights

# So many of the best passages stand for the evidence.
_BEST = 8
# Of the asking conversation, so many passages are compared in all, and so many count as the work in hand.
_OWN, _IN_HAND = 600, 25


def speaking_model(space: Space, found: Found, ids: Ids) -> str:
    """Return the weights to use. Cosines mean something else for each model, and only the default's are fitted."""
    dense = found.dense
    if dense and dense.coverage > 0.5 and space.embedding.name == DEFAULT_MODEL and dense.closeness.valid[ids].mean() > 0.5:
        return "speaking"
    return "speaking_by_keyword"


def measure_evidence(space: Space, found: Found, ids: Ids, chances: Scores, own: Ids) -> dict[str, float]:
    """`ids` are ranked passages with their `chances`, and `own` are those that the asking conversation still has."""
    assert found.match
    rows, match, own = space.index.rows, found.match, own[-_OWN:]
    best, trust = ids[:_BEST], chances[:_BEST] / chances[:_BEST].sum()
    weights = topic_weights(match)
    shares, rarest = weights / weights.sum(), np.log1p(rows.count)
    has = rows.frequencies(np.concatenate([best, own]), match.asked, match.stop_words) > 0
    theirs, ours = has[: len(best)], has[len(best) :]
    conversations = np.bincount(np.unique(rows["source"][ids], return_inverse=True)[1], chances)
    signals = {
        "always": 1.0,
        "words": trust @ (theirs @ shares),
        "best_words": (theirs @ shares).max(),
        "all_words": theirs.any(axis=0) @ shares,
        "rare_words": np.log1p(trust @ (theirs @ weights) / rarest),
        "all_rare_words": np.log1p(theirs.any(axis=0) @ weights / rarest),
        "rarest_word": (theirs.any(axis=0) * weights).max() / rarest,
        "unknown_words": ~match.present @ shares,
        "spread": -chances @ np.log(chances.clip(1e-9)) / np.log(max(len(ids), 2)),
        "one_conversation": conversations.max(),
        "requests": trust @ (rows["kind"][best] == Kind.REQUEST),
        "commands": trust @ (rows["kind"][best] == Kind.COMMAND),
        "substance": trust @ np.log(rows["content_terms"][best].clip(1, 40)) / 3,
    }
    cosines = found.dense.closeness.of(np.concatenate([best, own])) if found.dense else None
    if cosines is not None:
        signals |= {"cosine": 3 * trust @ cosines[: len(best)], "best_cosine": 3 * cosines[: len(best)].max()}
    if len(own):
        said = np.concatenate([rows.terms(row)[: rows["content_terms"][row]] for row in own.tolist()])
        told = [np.isin(rows.terms(row)[: rows["content_terms"][row]], said) for row in best[:3].tolist()]
        signals |= {
            "under_way": 1.0,
            "own_words": (ours @ shares).max() - signals["best_words"],
            "own_all_words": ours.any(axis=0) @ shares,
            "words_in_hand": ours[-_IN_HAND:].any(axis=0) @ shares,
            "new_rare_words": np.log1p((theirs.any(axis=0) & ~ours.any(axis=0)) @ weights / rarest),
            "already_said": np.mean([known.mean() if len(known) else 1 for known in told]),
        }
        if cosines is not None:
            signals["own_cosine"] = 3 * cosines[len(best) :].max() - signals["best_cosine"]
    return {name: float(value) for name, value in signals.items()}
