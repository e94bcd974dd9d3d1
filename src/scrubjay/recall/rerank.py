"""The second stage: compares the query with the best passages token by token, with the model that is already loaded."""

from dataclasses import replace

import numpy as np

from scrubjay.index.index import Index
from scrubjay.index.passages import text_to_embed
from scrubjay.recall.rank import Ranking

# Each costs a run of the model, and little that is right lies further down.
_RERANKED = 30
# Set by hand: fits gave about 2 on chats and notes and 3.5 on coding conversations, and at 10 LongMemEval lost recall.
_WEIGHT = 4.5


def best_texts(index: Index, ranking: Ranking) -> dict[int, str]:
    """Return the texts to compare, by their hashes. Those outlive the space's lock, as rows do not."""
    ids = ranking.ids[:_RERANKED]
    pairs = zip(index.rows["text_hash"][ids].tolist(), index.catalog.stored(ids.tolist()), strict=True)
    return {name: text_to_embed(stored.context, stored.text) for name, stored in pairs if name}


def reranked(index: Index, ranking: Ranking, closeness: dict[int, float], trust: float) -> Ranking:
    """Return the ranking with its best passages lifted by their closeness. `trust` is how well the model reads."""
    gains, least = np.zeros(len(ranking.ids), np.float32), min(closeness.values(), default=0)
    for place, row in enumerate(ranking.ids[:_RERANKED].tolist()):
        # A turn that a claim has overtaken must stay behind that claim.
        if row not in ranking.outdated:
            gains[place] = _WEIGHT * trust * (closeness.get(int(index.rows["text_hash"][row]), least) - least)
    signal = np.zeros(ranking.order.max(initial=-1) + 1, np.float32)
    signal[ranking.order] = gains
    scores = ranking.scores + gains
    order = np.argsort(-scores, kind="stable")
    return replace(
        ranking,
        ids=ranking.ids[order],
        scores=scores[order],
        signals=ranking.signals | {"tokens": signal},
        order=ranking.order[order],
        strength=ranking.strength[order],
    )
