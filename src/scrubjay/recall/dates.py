"""How well passages fit the periods that a query names, on the clock of whoever asks."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from scrubjay.domain.periods import stated_periods
from scrubjay.domain.zones import DAY
from scrubjay.index.rows import Ids, Mask
from scrubjay.index.space import Space
from scrubjay.recall.cues import Cues
from scrubjay.recall.selection import is_date, times, without_zone

_YEAR = 31_557_600


def _offset(moment: datetime) -> float:
    return offset.total_seconds() if (offset := moment.utcoffset()) else 0


def told_then(space: Space, ids: Ids, cues: Cues) -> NDArray[np.float64]:
    """Return how near each passage's own time is to one of the periods."""
    when = times(space.index, ids) - _offset(cues.asked_at) * without_zone(space.index, ids)
    near = np.zeros(len(when))
    for period in cues.periods:
        shift = np.rint((when - period.start) / _YEAR) * _YEAR if period.yearless else 0
        start, end = period.start + shift, period.end + shift
        # Events are mostly told in the days after them.
        near = np.maximum(near, np.exp(-np.maximum(np.maximum(start - when, (when - end) / 3), 0) / (3 * DAY)))
    return near


def about_then(space: Space, ids: Ids, cues: Cues) -> Mask:
    """Return whether each passage's text speaks of one of the periods."""
    when, (first, last) = times(space.index, ids), _days_spoken_of(space, ids, cues.asked_at)
    about = np.zeros(len(when), np.bool_)
    for period in cues.periods:
        shift = np.rint((when - period.start) / _YEAR) * _YEAR if period.yearless else 0
        start, end = _as_dates(np.array(period[:2]), cues.asked_at)
        is_as_short = last - first < max(40 * DAY, 2 * (end - start))
        about |= (first < end + shift) & (last > start + shift) & is_as_short
    return about


def _as_dates(midnights: NDArray[np.float64], asked_at: datetime) -> NDArray[np.float64]:
    """Turn midnights on the asker's clock into stored dates. Rounding takes up daylight saving."""
    dates: NDArray[np.float64] = np.rint((midnights + _offset(asked_at)) / DAY) * DAY
    return dates


def _days_spoken_of(space: Space, ids: Ids, asked_at: datetime) -> NDArray[np.float64]:
    """Return the starts and the ends of the periods that the passages speak of, as stored dates.

    The index resolved a time in UTC against its day in UTC. Where the user's day was another, the text is read again.
    """
    rows = space.index.rows
    spoken = np.array([rows["about_from"][ids], rows["about_to"][ids]], np.float64)
    in_utc, when = is_date(spoken[0]), rows["at"][ids]
    spoken[:, ~in_utc] = _as_dates(spoken[:, ~in_utc], asked_at)
    said = {}
    for place in np.flatnonzero(in_utc & ~is_date(when)):
        with suppress(OverflowError, ValueError):
            clock = datetime.fromtimestamp(when[place], asked_at.tzinfo).replace(tzinfo=UTC)
            if clock.timestamp() // DAY != when[place] // DAY:
                said[place] = clock
    for (place, clock), stored in zip(said.items(), space.index.catalog.stored(ids[list(said)].tolist()), strict=True):
        if period := next(stated_periods(stored.text, clock), None):
            spoken[:, place] = period[:2]
    return spoken
