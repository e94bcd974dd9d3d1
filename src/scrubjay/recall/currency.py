"""A superseded claim is never a hit. It leads to the claim that holds now, and marks the turns that said it."""

from urllib.parse import unquote

import numpy as np

from scrubjay.index.rows import Ids, Rows, Scores
from scrubjay.index.space import Space
from scrubjay.recall.selection import Selection

_MOST_FOLLOWED = 12
_MARGIN = 0.01


def _content(rows: Rows, row: int) -> set[int]:
    return set(rows.terms(row)[: rows["content_terms"][row]].tolist())


class Successions:
    def __init__(self, space: Space, selection: Selection, candidates: Ids, literal: bool) -> None:
        """With `literal`, a successor counts only if it is a candidate by its own words."""
        self._space, rows = space, space.index.rows
        self._pairs: list[tuple[int, int]] = []
        for old in candidates[~selection.allowed[candidates]][:_MOST_FOLLOWED].tolist():
            page, row, seen = rows.members(rows["source"][old]), old, {old}
            # A claim's successor begins at the moment at which it ends.
            while following := [
                other for other in page[rows["at"][page] == rows["until"][row]].tolist() if other not in seen
            ]:
                row = max(following, key=lambda other: len(_content(rows, other) & _content(rows, old)))
                seen.add(row)
                if selection.allowed[row]:
                    self._pairs += [(old, row)] if not literal or row in candidates else []
                    break
        self.current: Ids = np.array([row for _, row in self._pairs], np.intp)

    def adjust(self, ids: Ids, scores: Scores, strength: Scores) -> tuple[Scores, dict[int, int]]:
        """What to add to each score, and the steps that are out of date."""
        adjusted, outdated = scores.copy(), {}
        for old, new in self._pairs:
            before, after = np.searchsorted(ids, [old, new])
            adjusted[after], strength[after] = max(adjusted[after], scores[before]), max(strength[[before, after]])
            for place in self._saying(ids, old, new):
                outdated[int(ids[place])] = new
                # The question that found the old turn is answered by the new claim.
                adjusted[after], strength[after] = max(adjusted[after], scores[place]), max(strength[[place, after]])
                adjusted[place] = min(adjusted[place], adjusted[after] - _MARGIN)
        return adjusted - scores, outdated

    def _saying(self, ids: Ids, old: int, new: int) -> list[int]:
        """The earlier steps that the old claim cites, or that have most of its words and of what set it apart."""
        index = self._space.index
        rows, cited = index.rows, set(map(unquote, (index.catalog.stored([old])[0].evidence or "").split()))
        words = _content(rows, old)
        wanted, own = np.array(sorted(words), np.uint32), words - _content(rows, new)
        steps = np.flatnonzero((rows["step"][ids] >= 0) & (rows["at"][ids] < rows["until"][old]))
        alike = np.zeros(len(steps), np.bool_)
        if own:
            has = rows.frequencies(ids[steps], wanted, stop_words=False) > 0
            alike = (has[:, np.isin(wanted, list(own))].mean(axis=1) > 0.6) & (has.mean(axis=1) >= 0.4)
        for place, row in enumerate(ids[steps].tolist()) if cited else ():
            alike[place] |= f"{index.sources.by_id[rows['source'][row]].episode}#{rows['step'][row]}" in cited
        found: list[int] = steps[alike].tolist()
        return found
