"""A superseded claim is never a hit. It leads to the claim that holds now, and marks the turns that said it."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from scrubjay.index.rows import ASSISTANT, Ids, Rows, Scores
from scrubjay.index.space import Space
from scrubjay.index.successors import successors
from scrubjay.recall.selection import Selection
from scrubjay.recall.statements import Statement, terms_in

# In place of a row, where what replaced a claim is forgotten, out of the caller's sight or not recorded.
NO_SUCCESSOR = -1

_MOST_FOLLOWED = 12
_MARGIN = 0.01
# The best steps are read for repeats of a superseded value. They must have this share of its claim's words.
_STEPS_READ, _LEAST_SHARE = 20, 0.25
# The reply to a correction may still give the old value.
_REPLY_SECONDS = 600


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
        self._space, self._selection = space, selection
        self._found: list[_Succession] = []
        for old in candidates[~selection.allowed[candidates]][:_MOST_FOLLOWED].tolist():
            new, contrast = self._follow(old)
            promoted = new != NO_SUCCESSOR and (not literal or new in candidates)
            self._found.append(_Succession(old, new, contrast, promoted))
        self.current: Ids = np.array([found.new for found in self._found if found.promoted], np.intp)
        self._best: list[int] = []

    def _follow(self, old: int) -> tuple[int, int]:
        contrast = NO_SUCCESSOR
        for contrast in successors(self._space.index, old):
            if self._selection.allowed[contrast]:
                return contrast, contrast
        return NO_SUCCESSOR, contrast

    def notice(self, ids: Ids, scores: Scores) -> None:
        """Add the superseded claims that the best steps may say, though the query found those by other words."""
        rows, selection = self._space.index.rows, self._selection
        steps = np.flatnonzero(rows["step"][ids] >= 0)
        if not (len(steps) and len(selection.superseded)):
            return
        self._best = steps[np.argsort(-scores[steps], kind="stable")[:_STEPS_READ]].tolist()
        said = np.unique(np.concatenate([rows.content(row) for row in ids[self._best].tolist()]))
        others = np.setdiff1d(selection.superseded, [found.old for found in self._found]).astype(np.intp)
        shared = rows.shared(others, said)
        shares = shared * (shared > 1) / rows["content_terms"][others].clip(min=1)
        for place in np.argsort(-shares, kind="stable")[:_MOST_FOLLOWED].tolist():
            if shares[place] >= _LEAST_SHARE:
                self._found.append(_Succession(int(others[place]), *self._follow(int(others[place])), promoted=False))

    def __bool__(self) -> bool:
        return bool(self._found)

    def adjust(self, ids: Ids, scores: Scores, strength: Scores) -> tuple[Scores, dict[int, int]]:
        """Return what to add to each score, and for each outdated step the claim that holds now or NO_SUCCESSOR."""
        adjusted, outdated = scores.copy(), dict[int, int]()
        for old, new, contrast, promoted in self._found:
            places = list({*self._saying(ids, old, contrast), *self._repeating(ids, old, contrast)})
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

    def _repeating(self, ids: Ids, old: int, contrast: int) -> Iterator[int]:
        """Yield the best replies that give the old value and not the new, to a request about the claim's subject."""
        index, rows = self._space.index, self._space.index.rows
        best = ids[self._best]
        is_likely = (rows["flags"][best] & ASSISTANT > 0) & (rows["at"][best] < rows["until"][old] + _REPLY_SECONDS)
        is_likely &= rows.shared(best, np.unique(rows.content(old))) > 0
        if not is_likely.any():
            return
        claims = index.catalog.stored([old, old if contrast == NO_SUCCESSOR else contrast])
        was, now = (Statement(claim.text, "") for claim in claims)
        # A correction may name the old value too.
        stale, fresh = was.values - now.values or was.values, now.values - was.values
        if not stale or (was.values == now.values and contrast != NO_SUCCESSOR):
            return
        for place, row in zip(np.array(self._best)[is_likely].tolist(), best[is_likely].tolist(), strict=True):
            request = int(rows.members(rows["source"][row])[rows["turn"][row]]) if rows["kind"][row] else None
            before = int(rows["previous"][row]) if request is None else request
            reply, asked = (set(terms_in(s.text)) for s in index.catalog.stored([row, before if before >= 0 else row]))
            if stale <= reply and not fresh & reply and 2 * len(was.terms & (reply | asked)) > len(was.terms):
                yield place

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
