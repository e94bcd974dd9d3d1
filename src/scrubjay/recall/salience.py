"""How much a memory still stands out. It is computed on read, by the day, and never deletes or filters anything."""

import time

import numpy as np

from scrubjay.domain.page import MEMORY_TYPES, MemoryType
from scrubjay.index.rows import PINNED, Ids, Scores
from scrubjay.index.space import Space
from scrubjay.recall.selection import times

HALF_LIFE_DAYS: dict[MemoryType, float] = {
    "episodic": 30,
    "working": 7,
    "entity": 365,
    "semantic": 180,
    "competence": 365,
    "plan_graph": 90,
}
_HALF_LIVES = np.array([HALF_LIFE_DAYS[name] for name in MEMORY_TYPES])
# A new memory has 1. There is room above, so that reinforcing or pinning one still lifts it over its equals.
_LEAST, _MOST = 0.05, 2.0
_DAY = 86_400


def strengths(space: Space, ids: Ids) -> Scores:
    index, nudges, today = space.index, space.store.standing.nudges, time.time() // _DAY
    sources = index.rows["source"][ids]
    half_lives = _HALF_LIVES[index.sources["type"][sources]]
    since, levels = times(index, ids) // _DAY, np.ones(len(ids))
    if nudges:
        targets = zip(index.rows["claim"][ids].tolist(), index.sources["number"][sources].tolist(), strict=True)
        for place, (claim, page) in enumerate(targets):
            if claim in nudges or page in nudges:
                for at, amount in sorted(nudges.get(claim, []) + nudges.get(page, [])):
                    faded = levels[place] * 0.5 ** (max(at // _DAY - since[place], 0) / half_lives[place])
                    levels[place], since[place] = min(max(faded + amount, _LEAST), _MOST), at // _DAY
    levels = np.maximum(levels * 0.5 ** (np.maximum(today - since, 0) / half_lives), _LEAST)
    levels[(index.rows["flags"][ids] & PINNED > 0) | index.sources["pinned"][sources]] = _MOST
    return np.asarray(levels, np.float32)


def salience(space: Space, row: int) -> float:
    """From 0 to 1."""
    return round(min(float(strengths(space, np.array([row]))[0]), 1), 3)
