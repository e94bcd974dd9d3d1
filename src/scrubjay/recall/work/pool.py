"""Gathers the turns that a query may be about. An answer often has few of its words, but its turn has many."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scrubjay.index.index import Index
from scrubjay.index.keywords import Match
from scrubjay.index.rows import NO_IDS, Ids, Kind, Mask, Rows, Scores
from scrubjay.recall.signals import Dense

_BY_KEYWORD, _BY_MEANING, _REQUESTS = 200, 100, 60
_TURNS = 40
# Of a very long turn, so many passages on either side of its best match are taken.
_REACH = 200
# The start of the next turn comes too, as that is where the user corrects what was done.
_BEYOND = 10
# How slowly a match's vote for its turn falls with its rank.
_RANK_DAMPING = 10


class Groups:
    """Runs of neighbouring passages in a pool: its steps, its turns or its conversations."""

    def __init__(self, begins: Mask) -> None:
        self.starts = np.flatnonzero(begins)
        # The group of each passage.
        self.of = np.cumsum(begins) - 1

    def best(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return, for each passage, the highest value in its group."""
        return np.maximum.reduceat(values, self.starts).take(self.of)

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return each group's sum."""
        return np.add.reduceat(values, self.starts, dtype=np.float32)


class Pool:
    """Passages of coding conversations, in the order in which they were said."""

    def __init__(self, rows: Rows, ids: Ids) -> None:
        ids = np.unique(ids)
        self._rows, self.ids = rows, ids[np.lexsort((rows["order"][ids], rows["source"][ids]))]
        self.kinds, self.order = self["kind"], self["order"]

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._rows[column][self.ids]

    def _changes(self, column: str) -> Mask:
        changes: Mask = np.diff(self[column], prepend=-1) != 0
        return changes

    @cached_property
    def conversations(self) -> Groups:
        return Groups(self._changes("source"))

    @cached_property
    def turns(self) -> Groups:
        return Groups(self._changes("source") | self._changes("turn"))

    @cached_property
    def steps(self) -> Groups:
        return Groups(self._changes("source") | self._changes("step"))

    def beside(self, distance: int) -> Ids:
        """Return the place of the passage so far from each one in its turn, or its own place if there is none."""
        places = np.arange(len(self.ids))
        others = (places + distance).clip(0, len(places) - 1)
        return np.where(self.turns.of[others] == self.turns.of, others, places)

    def fading(self, values: Scores, half_life: float) -> Scores:
        """Return the highest of the earlier values in each one's conversation, halved for every so many passages."""
        # As logarithms, a running maximum does it. The gap between conversations lets nothing across.
        age = self.order / half_life + self.conversations.of * (self.order.max() / half_life + 40)
        running = np.maximum.accumulate(np.log2(values.clip(1e-6)) + age)
        return np.asarray(np.exp2(np.concatenate([[-np.inf], running[:-1]]) - age), np.float32)


def gather(index: Index, visible: Mask, match: Match | None, dense: Dense | None, count: int) -> tuple[Pool, float]:
    """Return the best matches with the best of their turns, and the cosine of a weak match."""
    rows, floor = index.rows, 0.0
    ranked = list(index.keywords.best(match, visible, max(_BY_KEYWORD, count))) if match else []
    requests = NO_IDS
    if dense:
        embedded, wanted = visible & dense.closeness.valid, max(_BY_MEANING, count)
        cosines = dense.closeness.of(nearest := dense.closeness.nearest(embedded, wanted))
        ranked.append(nearest[np.argsort(-cosines)])
        floor = float(cosines.min()) if len(nearest) == wanted else 0.0
        # A correction is short, and seldom has the words of the task that it bears on.
        requests = dense.closeness.nearest(embedded & (rows["kind"] == Kind.REQUEST), _REQUESTS)
    turns = np.concatenate([NO_IDS, *(turn_around(rows, row, _BEYOND) for row in _best_turns(rows, ranked))])
    return Pool(rows, np.concatenate([*ranked, requests, turns[visible[turns]]])), floor


def _best_turns(rows: Rows, ranked: list[Ids]) -> list[int]:
    """Return the best match in each of the turns that match most."""
    votes, best = defaultdict[tuple[int, int], float](float), dict[tuple[int, int], tuple[int, int]]()
    for ids in ranked:
        turns = zip(rows["source"][ids].tolist(), rows["turn"][ids].tolist(), strict=True)
        for place, (turn, row) in enumerate(zip(turns, ids.tolist(), strict=True)):
            votes[turn] += 1 / (place + _RANK_DAMPING)
            best[turn] = min(best.get(turn, (place, row)), (place, row))
    return [best[turn][1] for turn in sorted(votes, key=votes.__getitem__, reverse=True)[:_TURNS]]


def turn_around(rows: Rows, row: int, beyond: int = 0) -> Ids:
    """Return the passages of a passage's turn that are within reach of it, and so many more after them."""
    members, order, turn = rows.members(int(rows["source"][row])), int(rows["order"][row]), int(rows["turn"][row])
    near = members[max(turn, order - _REACH) : order + _REACH]
    return near[: np.searchsorted(rows["turn"][near], turn, side="right") + beyond]
