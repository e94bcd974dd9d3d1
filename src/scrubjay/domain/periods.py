"""Finds the days that a text speaks of. Only phrases with one meaning count: "May I" and "we sat" are no dates."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = {"a": 1, "an": 1, "couple": 2, "few": 3} | {
    word: number
    for number, word in enumerate(("one two three four five six seven eight nine ten eleven twelve").split(), 1)  # noqa: SIM905
}
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}
_SEASONS = {"spring": 3, "summer": 6, "fall": 9, "autumn": 9, "winter": 12}
_SHIFTS = {"last": -1, "past": -1, "previous": -1, "this past": -1, "this": 0, "next": 1}
_DAY_WORDS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_DAY_WORDS |= {"this morning": 0, "前天": -2, "昨天": -1, "昨日": -1, "今天": 0, "今日": 0, "明天": 1, "明日": 1}
_CJK_SPANS = {
    "上周": "last week",
    "先週": "last week",
    "上个月": "last month",
    "先月": "last month",
    "去年": "last year",
}

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d(?=(?:st|nd|rd|th)?\b)"
_COUNT, _UNIT = rf"\d{{1,3}}|{'|'.join(_NUMBERS)}", "day|weekend|week|month|year"
_PHRASE = re.compile(
    r"(?<![a-z0-9])(?:"
    rf"(?P<y1>{_YEAR})[-/年](?P<m1>[01]?\d)(?:[-/月](?P<d1>[0-3]?\d)(?!\d)|月)"
    rf"|(?P<d2>{_DAY})\w* (?:of )?(?P<m2>{_MONTH})(?:,? (?P<y2>{_YEAR}))?"
    rf"|(?P<m3>{_MONTH}) (?:(?P<d3>{_DAY})\w*)?(?:,? ?(?:of )?(?P<y3>{_YEAR}))?(?<=[\dtdh])"
    rf"|(?:in|of|during|since|early|late|mid|last)[ -](?P<m4>{_MONTH})(?!,? (?:of )?\d)"
    rf"|(?P<season>{'|'.join(_SEASONS)}),? (?:of )?(?P<y5>{_YEAR})"
    rf"|(?:in|during|of|since) (?P<y6>{_YEAR})(?![\d/-])"
    rf"|(?P<word>{'|'.join(_DAY_WORDS)})(?![a-z])|(?P<cjk>{'|'.join(_CJK_SPANS)})"
    rf"|(?P<count>{_COUNT}) (?:of )?(?P<unit>{_UNIT})s? ago"
    rf"|the (?:last|past) (?:(?P<within>{_COUNT}) (?:of )?)?(?P<span>{_UNIT})s?\b(?! of| before)"
    rf"|(?<!the )(?P<shift>{'|'.join(_SHIFTS)}) (?P<what>{_UNIT}|{'|'.join((*_WEEKDAYS, *_SEASONS))})\b"
    r")"
)
# Far cheaper than the pattern, and most text has none of these.
_HINT = re.compile(rf"\d|ago|last|past|prev|this|next|day|tonight|tomorrow|[天日周週月年]|{'|'.join(_MONTHS)}")
_BARE_WEEKDAY = re.compile(
    rf"\b(?:(?P<lead>on|since|from|do|did) )?(?P<weekday>{'|'.join(_WEEKDAYS)})\b"
    r"(?!,? (?:the )?\d|-| (?:to|until|through|before|after|of|\w+(?:ing|noon|night)s|nights)\b)"
)
_LOOKS_BACK = re.compile(r"\b(?:did|was|were|had|since|went|made|said|ran|wrote|broke|\w{2,}[^e\W]ed)\b")
# A plan, or a habit.
_NOT_ONE_PAST_DAY = re.compile(
    r"\b(?:will|would|shall|should|going to|plan\w*|schedul\w+|due|upcoming|every|each|usually|always)\b|['’]ll\b"
)


class Period(NamedTuple):
    """From the start of its first day to the end of its last, in seconds."""

    start: float
    end: float
    # The text gave no year, so it is the latest such period before the time of speaking.
    yearless: bool = False


def periods(text: str, now: datetime) -> Iterator[Period]:
    """Yield the periods that a text names, on the clock of `now`. A bare weekday counts where there is no other."""
    yield from list(stated_periods(text, now)) or _bare_weekdays(text.lower(), now)


def stated_periods(text: str, now: datetime) -> Iterator[Period]:
    """Yield those that are clear from their own words, whatever the rest of the text says."""
    lowered = text.lower()
    for match in _PHRASE.finditer(lowered) if _HINT.search(lowered) else ():
        parts = _parts(match)
        # "5 may fail" and "may 2 people" are verbs.
        if parts.get("m") == "may" and "y" not in parts and "d" in parts and "May" not in text:
            continue
        try:
            start, end = bounds(*_days(parts, now.date()), now)
        except (ValueError, OverflowError):
            continue
        yield Period(start, end, "m" in parts and "y" not in parts)


def days_of_phrase(words: str, today: date) -> tuple[date, date] | None:
    """Return the first and last day of the past period that these words name, if all of them are needed to name it."""
    if words in _WEEKDAYS:
        return _shifted(-1, words, today)
    if not (match := _PHRASE.fullmatch(words) or _PHRASE.fullmatch(f"in {words}") or _PHRASE.fullmatch(f"the {words}")):
        return None
    parts = _parts(match)
    first, last = _days(parts, today)
    if "m" in parts and "y" not in parts and (first > today or (words.startswith("last ") and last >= today)):
        return _days(parts | {"y": str(first.year - 1)}, today)
    return first, last


def _parts(match: re.Match[str]) -> dict[str, str]:
    return {name.rstrip("123456"): value for name, value in match.groupdict().items() if value}


def bounds(first: date, last: date, now: datetime) -> tuple[float, float]:
    start, end = (datetime.combine(day, time(), now.tzinfo).timestamp() for day in (first, last + timedelta(1)))
    return start, end


def _bare_weekdays(lowered: str, now: datetime) -> Iterator[Period]:
    """Yield the latest such day before today, if the text is only that phrase or looks back."""
    for match in _BARE_WEEKDAY.finditer(lowered) if "day" in lowered else ():
        is_alone = match[0] == lowered.strip(" ?.")
        if is_alone or (match["lead"] and _LOOKS_BACK.search(lowered) and not _NOT_ONE_PAST_DAY.search(lowered)):
            with suppress(ValueError, OverflowError):
                day, _ = _shifted(-1, match["weekday"], now.date())
                yield Period(*bounds(day, now.date() if match["lead"] == "since" else day, now))


def _months(year: int, month: int, count: int = 1) -> tuple[date, date]:
    (year, first), (last_year, last) = divmod(year * 12 + month - 1, 12), divmod(year * 12 + month + count - 2, 12)
    return date(year, first + 1, 1), date(last_year, last + 1, calendar.monthrange(last_year, last + 1)[1])


def _days(parts: dict[str, str], today: date) -> tuple[date, date]:
    if "m" in parts:
        month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.index(parts["m"][:3]) + 1
        day = date(int(parts.get("y", today.year - (month > today.month))), month, int(parts.get("d", 1)))
        return (day, day) if "d" in parts else _months(day.year, month)
    if "y" in parts:
        return _months(int(parts["y"]), *((_SEASONS[parts["season"]], 3) if "season" in parts else (1, 12)))
    if "word" in parts:
        day = today + timedelta(_DAY_WORDS[parts["word"]])
        return day, day
    if "count" in parts:
        # "Two weeks ago" is a round figure.
        unit = _UNIT_DAYS[parts["unit"]]
        day = today - timedelta(unit * _number(parts["count"]))
        return day - timedelta(unit // 2), day + timedelta(unit // 2)
    if "span" in parts:
        return today - timedelta(_UNIT_DAYS[parts["span"]] * _number(parts.get("within", "1"))), today
    shift, what = _CJK_SPANS[parts["cjk"]].split() if "cjk" in parts else (parts["shift"], parts["what"])
    return _shifted(_SHIFTS[shift], what, today)


def _number(word: str) -> int:
    return _NUMBERS.get(word) or int(word)


def _shifted(shift: int, what: str, today: date) -> tuple[date, date]:
    monday = today - timedelta(today.weekday() - 7 * shift)
    if what in _WEEKDAYS:
        ahead = (_WEEKDAYS.index(what) - today.weekday()) % 7
        day = today + timedelta(ahead - 7 if shift < 0 else ahead or 7 * shift)
        return day, day
    if what in _SEASONS:
        return _months(today.year + shift + (shift < 0 and today.month >= _SEASONS[what] + 3), _SEASONS[what], 3)
    if what in ("week", "weekend"):
        return monday + timedelta(5 * (what == "weekend")), monday + timedelta(6)
    if what == "day":
        return today + timedelta(shift), today + timedelta(shift)
    return _months(today.year, today.month + shift) if what == "month" else _months(today.year + shift, 1, 12)
