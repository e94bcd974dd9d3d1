"""Reads the period that someone asks the timeline for. Every word must be understood, or it names none."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from scrubjay.domain.periods import Period, bounds, days_of_phrase

Days = tuple[date, date]

_LONGEST = 160
_FILLER = re.compile(
    r"^(?:(?:on|in|during|over|for|from|between|back|earlier) )+|(?<=day) (?:morning|afternoon|evening|night)$| so far$"
)
_TODAY = ("this afternoon", "this evening", "earlier")
_OPEN_ENDED = re.compile(r"(since|after|before|until|up to) (.+)")
_RANGE = re.compile(r"(.+?) (?:to|until|till|through|and|-) (.+)")
_DAYS_OF_A_MONTH = re.compile(r"([a-z]+ )(\d\d?) ?(?:-|to) ?(\d\d?)(,? \d{4})?")
_MONTH_BY_NUMBER = re.compile(r"(\d{4})-(\d\d)")
_WEEK_OF = re.compile(r"(?:the )?week of (.+)")
_DAY_OF_A_WEEK = re.compile(r"(?P<day>[a-z]+day),? (?:of )?(?P<week>(?:last|this) week)")
_DAY_IN_A_WEEK = re.compile(r"(?P<week>(?:last|this) week),? (?:on )?(?P<day>[a-z]+day)")
_WHAT_WAS_DONE = re.compile(
    r"(?:(?:so|hey|ok|please|can you|remind me|tell me|show me|list|summari[sz]e|recap),? )*"
    r"(?:(?:what (?:(?:did|have|had|was|were) )?(?:i|we|you) (?:(?:was|were|been|have) )?"
    r"(?:work(?:ed|ing)? on|do|did|done|doing|(?:get|got) done|up to|ship(?:ped)?)|what happened|what was done"
    r"|(?:my|our|the) (?:work|conversations|sessions))(?: here| in this (?:project|repo))? (?P<when>.+)"
    r"|(?P<whose>.+)'s work)"
)


def _plain(text: str) -> str:
    return " ".join(text[:_LONGEST].lower().replace("’", "'").replace("–", "-").split()).strip("?.! ")


def _days(words: str, today: date) -> Days | None:
    words = "today" if words in _TODAY else _FILLER.sub("", words)
    if month := _MONTH_BY_NUMBER.fullmatch(words):
        words = f"{date(int(month[1]), int(month[2]), 1):%Y年%m月}"
    if (week := _WEEK_OF.fullmatch(words)) and (days := days_of_phrase(week[1], today)) and days[0] == days[1]:
        monday = days[0] - timedelta(days[0].weekday())
        return monday, monday + timedelta(6)
    if (named := _DAY_OF_A_WEEK.fullmatch(words) or _DAY_IN_A_WEEK.fullmatch(words)) and (
        days := days_of_phrase(named["week"], today)
    ):
        return days_of_phrase(named["day"], days[1] + timedelta(1))
    return days_of_phrase(words, today)


def _range(words: str, today: date) -> Days | None:
    if short := _DAYS_OF_A_MONTH.fullmatch(_FILLER.sub("", words)):
        words = " to ".join(f"{short[1]}{day}{short[4] or ''}" for day in (short[2], short[3]))
    if not ((ends := _RANGE.fullmatch(words)) and (last := _days(ends[2], today)) and (first := _days(ends[1], today))):
        return None
    if first[0] > last[1]:
        # In "Monday to Wednesday" it is the Monday before that Wednesday.
        first = _days(ends[1], last[1])
    return (first[0], last[1]) if first and first[0] <= last[1] else None


def period_named(text: str, now: datetime) -> Period | None:
    """Return the period of words such as "last Tuesday", "Feb 10-12" or "since March", on the clock of `now`."""
    words = _plain(text)
    side, words = open_ended.groups() if (open_ended := _OPEN_ENDED.fullmatch(words)) else ("", words)
    with suppress(ValueError, OverflowError):
        if days := _days(words, now.date()) or _range(words, now.date()):
            start, end = bounds(*days, now)
            sides = {
                "since": (start, math.inf),
                "after": (end, math.inf),
                "before": (-math.inf, start),
                "": (start, end),
            }
            return Period(*sides.get(side, (-math.inf, end)))
    return None


def period_asked_about(question: str, now: datetime) -> Period | None:
    """Return the period of a question such as "what did I work on last Tuesday?", and None for any other."""
    asked = len(question) <= _LONGEST and _WHAT_WAS_DONE.fullmatch(_plain(question))
    return period_named(asked["when"] or asked["whose"], now) if asked else None
