"""Points in time: how they are read, stored and shown."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from scrubjay.domain.zones import as_spoken, day, local, now, seconds, zone

__all__ = [
    "EndMoment",
    "Moment",
    "StoredMoment",
    "day",
    "format_moment",
    "has_zone",
    "local",
    "now",
    "parse_moment",
    "seconds",
    "stored_now",
    "time_of_asking",
]

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T ]\s*(\d{1,2})(:.*))?", re.IGNORECASE)
_MONTH_NAMED = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")
# As seconds this is the year 5138, so anything larger counts milliseconds.
_MILLISECONDS_FROM = 1e11


def parse_moment(value: object, assumed: tzinfo = UTC) -> datetime:
    """Read any spelling of a time that has one meaning. `01/02/2024` has two, and is refused."""
    try:
        moment = _parse(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=assumed)
        moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"{str(value)[:40]!r} is not a clear time; write it as 2024-03-15T09:30:00Z") from None
    return moment


def _parse(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if isinstance(value, int | float) and not isinstance(value, bool):
        return datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_FROM else value, UTC)
    text = str(value).strip().upper().replace(" UTC", "Z")
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest = match.groups()
        clock = f"T{hour:0>2}{rest.replace(' ', '')}" if hour else ""
        return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{clock}")
    words = " ".join(re.sub(r"(?<=\d)(ST|ND|RD|TH)\b|[,-]", " ", text).split())
    for spelling in _MONTH_NAMED:
        try:
            return datetime.strptime(words, spelling)  # noqa: DTZ007
        except ValueError:
            continue
    return datetime.fromisoformat(text)


def format_moment(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def stored_now() -> str:
    """Return the present as it is stored, in UTC."""
    return format_moment(now().astimezone(UTC))


def time_of_asking(asked_at: datetime | str | None) -> datetime:
    """Return the time against which a query's "yesterday" is resolved."""
    return as_spoken(parse_moment(asked_at)) if asked_at else now()


def has_zone(value: str) -> bool:
    """Return whether a clear time states its zone."""
    return _parse(value).tzinfo is not None


def _spell_stored(value: object) -> str:
    return format_moment(parse_moment(value))


def _spell(value: object) -> str:
    with suppress(ValueError):
        return format_moment(parse_moment(value, zone()))
    # An offset takes 9999-12-31 beyond the calendar.
    return _spell_stored(value)


def _spell_end(value: object) -> str:
    whole_day = not isinstance(value, datetime | int | float) and ":" not in str(value)
    # Where the clock is put back at midnight, the day ends with the second of its last hours.
    return _spell(datetime.combine(parse_moment(value), time.max.replace(fold=1)) if whole_day else value)


_ON_THE_WIRE = WithJsonSchema({"type": "string"})
# A caller may pass a datetime or any clear spelling. Once validated, each is ISO 8601 text with an offset.
# A time to store, which is in UTC unless it has a zone.
StoredMoment = Annotated[datetime | str, PlainValidator(_spell_stored), PlainSerializer(str), _ON_THE_WIRE]
# A time to ask with, which is in the user's zone unless it has one.
Moment = Annotated[datetime | str, PlainValidator(_spell), PlainSerializer(str), _ON_THE_WIRE]
# The end of a period: a bare date includes that whole day.
EndMoment = Annotated[datetime | str, PlainValidator(_spell_end), PlainSerializer(str), _ON_THE_WIRE]
