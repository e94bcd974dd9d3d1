"""A superseded claim is never a hit. It leads to the claim that holds now, and marks the turns that said it."""

from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from scrubjay.index.rows import Ids, Rows, Scores
from scrubjay.index.space import Space
from scrubjay.index.successors import successors
from scrubjay.recall.selection import Selection

# In place of a row, where what replaced a claim is forgotten, out of the caller's sight or not recorded.
NO_SUCCESSOR = -1

_MOST_FOLLOWED = 12
_MARGIN = 0.01


def _content(rows: Rows, row: int) -> set[int]:
    return set(rows.content(row).tolist())


class _Succession(NamedTuple):
    """Rows of a superseded claim and of what came after it."""

    old: int
    # The claim that holds now, or NO_SUCCESSOR.
    new: int
    # The claim against which the old one's own words stand out, even if it is forgotten; or NO_SUCCESSOR.
    contrast: int
    # Whether the new claim becomes a hit in the old one's place.
    promoted: bool


class Successions:
    """The superseded claims among a search's candidates. It is false if there are none."""

    def __init__(self, space: Space, selection: Selection, candidates: Ids, literal: bool) -> None:
        """With `literal`, a successor is a hit only if it is a candidate by its own words."""
        self._space = space
        self._found: list[_Succession] = []
        for old in candidates[~selection.allowed[candidates]][:_MOST_FOLLOWED].tolist():
            new = contrast = NO_SUCCESSOR
            for contrast in successors(space.index, old):
                if selection.allowed[contrast]:
                    new = contrast
                    break
            promoted = new != NO_SUCCESSOR and (not literal or new in candidates)
            self._found.append(_Succession(old, new, contrast, promoted))
        self.current: Ids = np.array([found.new for found in self._found if found.promoted], np.intp)

    def __bool__(self) -> bool:
        return bool(self._found)

    def adjust(self, ids: Ids, scores: Scores, strength: Scores) -> tuple[Scores, dict[int, int]]:
        """Return what to add to each score, and for each outdated step the claim that holds now or NO_SUCCESSOR."""
        adjusted, outdated = scores.copy(), dict[int, int]()
        for old, new, contrast, promoted in self._found:
            places = self._saying(ids, old, contrast)
            for step in ids[places].tolist():
                if outdated.get(step, NO_SUCCESSOR) == NO_SUCCESSOR:
                    outdated[step] = new
            if not promoted:
                continue
            before, after = np.searchsorted(ids, [old, new])
            adjusted[after], strength[after] = max(adjusted[after], scores[before]), max(strength[[before, after]])
            for place in places:
                # The question that found the old turn is answered by the new claim.
                adjusted[after], strength[after] = max(adjusted[after], scores[place]), max(strength[[place, after]])
                adjusted[place] = min(adjusted[place], adjusted[after] - _MARGIN)
        return adjusted - scores, outdated

    def _saying(self, ids: Ids, old: int, contrast: int) -> list[int]:
        """The earlier steps that the old claim cites, or that have most of its words and of what set it apart."""
        index = self._space.index
        rows, cited = index.rows, set(map(unquote, (index.catalog.stored([old])[0].evidence or "").split()))
        words = _content(rows, old)
        wanted = np.array(sorted(words), np.uint32)
        own = words if contrast == NO_SUCCESSOR else words - _content(rows, contrast)
        steps = np.flatnonzero((rows["step"][ids] >= 0) & (rows["at"][ids] < rows["until"][old]))
        alike = np.zeros(len(steps), np.bool_)
        if own:
            has = rows.frequencies(ids[steps], wanted, stop_words=False) > 0
            alike = (has[:, np.isin(wanted, list(own))].mean(axis=1) > 0.6) & (has.mean(axis=1) >= 0.4)
        for place, row in enumerate(ids[steps].tolist()) if cited else ():
            alike[place] |= f"{index.sources.by_id[rows['source'][row]].episode}#{rows['step'][row]}" in cited
        found: list[int] = steps[alike].tolist()
        return found
