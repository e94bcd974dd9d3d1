"""The signals that decide whether to say anything: how good the evidence is, and what the conversation already has.

None of them reads the prompt's style. A terse prompt may need memory, and a long one may not.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scrubjay.index.embedders import DEFAULT_MODEL
from scrubjay.index.marks import MARKS
from scrubjay.index.rows import Ids, Kind, Mask, Scores
from scrubjay.index.space import Space
from scrubjay.index.steering import CHORES
from scrubjay.index.terms import text_terms
from scrubjay.index.turns import is_document
from scrubjay.recall.search import Found
from scrubjay.recall.work.intents import intents_of, topic_weights
from scrubjay.recall.work.pool import turn_around
from scrubjay.recall.work.weights import total

# So many of the best passages stand for the evidence.
_BEST = 8
# Of the asking conversation, so many passages are compared in all, and so many count as the work in hand.
_OWN, _IN_HAND = 600, 25
# A passage with this share of what the prompt is about has all of it.
_WHOLE = 0.85
# Of 2,500 questions that had an answer, 3 in 1,000 had no match this near; of unrelated prompts, 7 in 10.
_LEAST_COSINE = 0.3
# Gives cosines about the range of the other signals.
_COSINE_SCALE = 3
_RULE = MARKS["prescribes"] | MARKS["corrects"]


def _share(terms: NDArray[np.uint32], known: ArrayLike) -> float:
    return float(np.isin(terms, known).mean()) if len(terms) else 1.0


def chance_of_use(model: str, evidence: Mapping[str, float]) -> float:
    """Return the chance that a block would help. Without a match in meaning or in full, no other signal counts."""
    if model == "speaking" and evidence["best_cosine"] < _LEAST_COSINE * _COSINE_SCALE:
        is_literal = evidence["lead_words"] > _WHOLE or evidence["whole_subject"] > 0
        if not is_literal:
            return 0.0
    return 1 / (1 + math.exp(-float(total(model, evidence))))


def speaking_model(space: Space, found: Found, ids: Ids) -> str:
    """Return the weights to use. Cosines mean something else for each model, and only the default's are fitted."""
    dense = found.dense
    if (
        dense
        and dense.coverage > 0.5
        and space.embedding.name == DEFAULT_MODEL
        and dense.closeness.valid[ids].mean() > 0.5
    ):
        return "speaking"
    return "speaking_by_keyword"


def measure_evidence(
    space: Space, visible: Mask, found: Found, ids: Ids, chances: Scores, own: Ids, prompt: str
) -> dict[str, float]:
    """Measure ranked passages against the asking conversation's `own` passages and its `prompt`."""
    assert found.match
    rows, match, own = space.index.rows, found.match, own[-_OWN:]
    best, trust = ids[:_BEST], chances[:_BEST] / chances[:_BEST].sum()
    weights = topic_weights(match)
    shares, rarest = weights / weights.sum(), np.log1p(rows.count)
    has = rows.frequencies(np.concatenate([best, own]), match.asked, match.stop_words) > 0
    theirs, ours = has[: len(best)], has[len(best) :]
    conversations = np.bincount(np.unique(rows["source"][ids], return_inverse=True)[1], chances)
    # A match on "review the changes on this branch" is a match on the chore, and not on its subject.
    # But to ask how a chore is done makes it the subject.
    asks_how = {"how", "question"} <= set(intents_of(found.cues.topic))
    subject = weights * (asks_how | ~np.isin(match.asked, CHORES))
    contents = [rows.content(row) for row in best.tolist()]
    marks, is_request = rows["marks"][best], rows["kind"][best] == Kind.REQUEST
    told = np.unique(text_terms(prompt).content)
    signals = {
        "always": 1.0,
        "words": trust @ (theirs @ shares),
        "all_words": theirs.any(axis=0) @ shares,
        "rare_words": np.log1p(trust @ (theirs @ weights) / rarest),
        "rarest_word": (theirs.any(axis=0) * weights).max() / rarest,
        "spread": -chances @ np.log(chances.clip(1e-9)) / np.log(max(len(ids), 2)),
        "one_conversation": conversations.max(),
        "subject_words": np.log1p(theirs.any(axis=0) @ subject / rarest),
        "best_subject_words": np.log1p(trust @ (theirs @ subject) / rarest),
        "chores": 1 - subject.sum() / weights.sum(),
        "in_the_prompt": 3 * trust @ [_share(terms, told) * min(len(terms) / 20, 1) for terms in contents],
        # A pasted plan comes of an inquiry into the very code that memory would speak of.
        "has_a_plan": is_document(prompt),
        "requests": trust @ is_request,
        "rules": trust @ (is_request & (marks & _RULE > 0)),
        "explanations": trust @ (marks & (MARKS["explains"] | MARKS["fixes"]) > 0),
        "rare_conversation": -np.log(np.count_nonzero(conversations > 0.02) or 1) / 2,
        "commands": trust @ (rows["kind"][best] == Kind.COMMAND),
        "substance": trust @ np.log(rows["content_terms"][best].clip(1, 40)) / 3,
    }
    # A diagnosis has few of its error's words, and a summary may not name the file that it is about.
    turns = np.unique(np.concatenate([turn_around(rows, row) for row in best[:3].tolist()]))
    turns = turns[visible[turns]]
    in_turn = rows.frequencies(turns, match.asked, match.stop_words) > 0
    leads = in_turn[rows["kind"][turns] >= Kind.PASTED]
    fullest = (np.concatenate([theirs, in_turn]) @ subject).max() / max(subject.sum(), 1e-9)
    signals |= {
        "lead_words": (leads @ shares).max(initial=0),
        "lead_subject_words": np.log1p((leads @ subject).max(initial=0) / rarest),
        "whole_subject": (fullest > _WHOLE and np.count_nonzero(subject) > 1) * (1 - signals["chores"]),
    }
    cosines = found.dense.closeness.of(np.concatenate([best, own])) if found.dense else None
    if cosines is not None:
        signals |= {
            "cosine": _COSINE_SCALE * trust @ cosines[: len(best)],
            "best_cosine": _COSINE_SCALE * cosines[: len(best)].max(),
        }
    if len(own):
        said = np.concatenate([rows.content(row) for row in own.tolist()])
        signals |= {
            "under_way": 1.0,
            "own_words": (ours @ shares).max() - (theirs @ shares).max(),
            "own_all_words": ours.any(axis=0) @ shares,
            "words_in_hand": ours[-_IN_HAND:].any(axis=0) @ shares,
            "new_rare_words": np.log1p((theirs.any(axis=0) & ~ours.any(axis=0)) @ weights / rarest),
            "already_said": np.mean([_share(terms, said) for terms in contents[:3]]),
            "own_subject_words": np.log1p(ours.any(axis=0) @ subject / rarest),
        }
        if cosines is not None:
            signals["own_cosine"] = _COSINE_SCALE * cosines[len(best) :].max() - signals["best_cosine"]
    return {name: float(value) for name, value in signals.items()}
