"""Points in time. One without a zone is in UTC."""

import re
import time as clock
from datetime import UTC, date, datetime, time
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T ]\s*(\d{1,2})(:.*))?", re.IGNORECASE)
_MONTH_NAMED = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")
# As seconds this is the year 5138, so anything larger counts milliseconds.
_MILLISECONDS_FROM = 1e11


def parse_moment(value: object) -> datetime:
    """Read any spelling of a time that has one meaning. `01/02/2024` has two, and is refused."""
    try:
        moment = _parse(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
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
            return datetime.strptime(words, spelling).replace(tzinfo=UTC)
        except ValueError:
            continue
    return datetime.fromisoformat(text)


def format_moment(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def now() -> datetime:
    return datetime.fromtimestamp(clock.time(), UTC)


def local(timestamp: float) -> datetime:
    """Return a time as the user's own clock shows it."""
    return datetime.fromtimestamp(timestamp, UTC).astimezone()


def day(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).date().isoformat()


def seconds(moment: datetime | str) -> float:
    return (moment if isinstance(moment, datetime) else datetime.fromisoformat(moment)).timestamp()


def _spell(value: object) -> str:
    return format_moment(parse_moment(value))


def _spell_end(value: object) -> str:
    whole_day = not isinstance(value, datetime | int | float) and ":" not in str(value)
    return _spell(datetime.combine(parse_moment(value), time.max, UTC) if whole_day else value)


_ON_THE_WIRE = WithJsonSchema({"type": "string"})
# A caller may pass a datetime or any clear spelling. Once validated, both are ISO 8601 text.
Moment = Annotated[datetime | str, PlainValidator(_spell), PlainSerializer(str), _ON_THE_WIRE]
# The end of a period: a bare date includes that whole day.
EndMoment = Annotated[datetime | str, PlainValidator(_spell_end), PlainSerializer(str), _ON_THE_WIRE]
