"""The user's time zone, in which every date is shown and resolved. It is that of the current call.

A date without a time is stored as midnight UTC. It is the same day in every zone.
"""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from scrubjay.domain.errors import Invalid
from scrubjay.domain.machine_zone import machine_zone

DAY = 86_400
_CURRENT: ContextVar[str | None] = ContextVar("zone", default=None)
_OFFSET_AND_NAME = re.compile(r"([+-]\d\d:\d\d)(?:\[(.*)\])?")


@lru_cache(maxsize=64)
def zone_named(name: str) -> tzinfo:
    """Read `America/Los_Angeles`, a Windows name, `-08:00`, or an offset with a name in brackets, which goes first."""
    # Most commands show no date, and this would add 3 ms to each.
    from zoneinfo import ZoneInfo

    offset, key = match.groups() if (match := _OFFSET_AND_NAME.fullmatch(name)) else (None, name)
    with suppress(KeyError, ValueError, OSError):
        if key and " " in key:
            from tzlocal.windows_tz import win_tz

            key = win_tz[key]
        return ZoneInfo(key or "")
    with suppress(ValueError):
        if offset:
            return datetime.fromisoformat(f"2000-01-01T00:00{offset}").tzinfo or UTC
    raise Invalid("invalid_timezone", f"{name[:60]!r} is no time zone. Write it as Europe/Berlin or +01:00.")


@contextmanager
def in_zone(name: str | None) -> Iterator[None]:
    """Make this the user's zone for a while. None leaves the zone as it is."""
    zone_named(name := name or zone_name())
    before = _CURRENT.set(name)
    try:
        yield
    finally:
        _CURRENT.reset(before)


def zone_name() -> str:
    return _CURRENT.get() or machine_zone()


def zone() -> tzinfo:
    return zone_named(zone_name())


def now() -> datetime:
    """Return the present on the user's clock."""
    return datetime.fromtimestamp(time.time(), zone())


def local(timestamp: float) -> datetime:
    """Return a time as the user's own clock shows it. A date gives the start of that day."""
    if timestamp % DAY:
        # An offset may take a time beyond the first or the last year.
        with suppress(OverflowError, ValueError):
            return datetime.fromtimestamp(timestamp, zone())
    return datetime.fromtimestamp(timestamp, UTC).replace(tzinfo=zone())


def day(moment: float | datetime | str) -> str:
    """Return the user's day of a timestamp or of a stored time, as 2024-03-15. Without a time it is empty."""
    if moment == "":
        return ""
    return local(seconds(moment) if isinstance(moment, datetime | str) else moment).date().isoformat()


def clock(at: str) -> str:
    """Return a stored time as 2024-03-15 09:30 on the user's clock. A date has no time of day."""
    return f"{day(at)} {local(seconds(at)):%H:%M}" if at and seconds(at) % DAY else day(at)


def seconds(moment: datetime | str) -> float:
    """Return the timestamp. A time such as 16:00-08:00 gains a float's least step, or it would pass for a date."""
    moment = moment if isinstance(moment, datetime) else datetime.fromisoformat(moment)
    timestamp = moment.timestamp()
    return math.nextafter(timestamp, math.inf) if moment.utcoffset() and not timestamp % DAY else timestamp


def clock_seconds(moment: datetime | str) -> float:
    """Return the timestamp that a time would have without its offset, which is what a stored date is compared with."""
    moment = moment if isinstance(moment, datetime) else datetime.fromisoformat(moment)
    return moment.replace(tzinfo=UTC).timestamp()


def as_spoken(moment: datetime) -> datetime:
    """Return a time on the clock by which its "yesterday" is meant: its own offset, or with `Z` the user's zone."""
    here = local(seconds(moment))
    return moment if moment.utcoffset() and moment.utcoffset() != here.utcoffset() else here
