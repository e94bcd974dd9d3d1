from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrubjay.domain.moments import day
from scrubjay.domain.periods import periods

MONDAY = datetime(2023, 5, 8, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("I went yesterday.", "2023-05-07", "2023-05-07"),
        ("昨天去了", "2023-05-07", "2023-05-07"),
        ("last Friday", "2023-05-05", "2023-05-05"),
        ("Tuesday", "2023-05-02", "2023-05-02"),
        ("What did I work on on Tuesday?", "2023-05-02", "2023-05-02"),
        ("what broke on Monday", "2023-05-01", "2023-05-01"),
        ("since Friday", "2023-05-05", "2023-05-08"),
        ("What did I do on Tuesday, 7 March 2021?", "2021-03-07", "2021-03-07"),
        ("last week", "2023-05-01", "2023-05-07"),
        ("last weekend", "2023-05-06", "2023-05-07"),
        ("next month", "2023-06-01", "2023-06-30"),
        ("last summer", "2022-06-01", "2022-08-31"),
        ("3 days ago", "2023-05-05", "2023-05-05"),
        ("two weeks ago", "2023-04-21", "2023-04-27"),
        ("in the past month", "2023-04-08", "2023-05-08"),
        ("on 7th of March, 2021", "2021-03-07", "2021-03-07"),
        ("on Mar 7, 2021", "2021-03-07", "2021-03-07"),
        ("in March 2021", "2021-03-01", "2021-03-31"),
        ("in December", "2022-12-01", "2022-12-31"),
        ("2021-03-07 or so", "2021-03-07", "2021-03-07"),
        ("2021年3月", "2021-03-01", "2021-03-31"),
        ("during 2020", "2020-01-01", "2020-12-31"),
    ],
)
def test_a_phrase_is_resolved_against_the_time_of_speaking(text, first, last):
    assert [(day(period.start), day(period.end - 1)) for period in periods(text, MONDAY)] == [(first, last)]


@pytest.mark.parametrize(
    "text",
    [
        "May I ask?",
        "we sat down",
        "What do I have on Tuesday?",
        "I said I'll ship on Tuesday",
        "What did I do on Tuesdays?",
        "Where was I on Tuesday evenings?",
        "What did I buy on Black Friday?",
        "It was open from Monday to Friday",
        "What happened on Tuesday the 3rd?",
        "these 5 may fail",
        "port 2020",
        "a long march",
        "31 February 2021",
        "the last day of school",
    ],
)
def test_other_words_are_no_dates(text):
    assert list(periods(text, MONDAY)) == []


def test_days_are_the_speakers_own():
    tokyo = datetime(2023, 5, 8, 1, tzinfo=timezone(timedelta(hours=9)))
    assert next(periods("today", tokyo)).start == datetime(2023, 5, 7, 15, tzinfo=UTC).timestamp()


WORDS = [
    "last",
    "next",
    "the",
    "past",
    "999",
    "0",
    "31",
    "2099",
    "years",
    "ago",
    "week",
    "winter",
    "feb",
    "in",
    "of",
    "1900-00",
    "月",
]


@given(st.lists(st.sampled_from(WORDS)).map(" ".join), st.datetimes(timezones=st.just(UTC)))
def test_any_period_found_is_a_real_one(text, now):
    assert all(period.start < period.end for period in periods(text, now))
