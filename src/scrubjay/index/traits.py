"""What the ranker wants to know of a passage besides its terms, worked out once when it is indexed."""

import math
import re
from datetime import datetime

from scrubjay.domain.episode import plain_role
from scrubjay.domain.periods import stated_periods
from scrubjay.index.passages import Passage
from scrubjay.index.rows import ASKS, ASSISTANT, PREFERENCE, TIMED, Kind
from scrubjay.index.terms import query_terms

_TIME_WORD = re.compile(r"\b(?:ago|recently|since|lately|soon|(?:day|week|month|year)s|the other day)\b")


def speaker_term(speaker: str) -> int:
    """People are asked about by their first name."""
    return next(iter(query_terms(speaker).content), 0)


def traits(passage: Passage) -> tuple[int, int, float, float]:
    """Its flags, its speaker, and the start and end of the first period that it speaks of."""
    text = passage.text
    # The dates in a tool's output or a coding agent's reply are a log's or a listing's, and there is much of both.
    is_told = not passage.external and passage.kind <= Kind.REQUEST
    at = passage.at if is_told else None
    # The index is the same in every zone, so a time in UTC is taken as it stands. Ranking corrects for the user's day.
    period = next(stated_periods(text, datetime.fromisoformat(at)), None) if at else None
    flags = (
        ASKS * ("?" in text[-100:] or "？" in text[-100:])
        | ASSISTANT * (plain_role(passage.role) == "assistant")
        | PREFERENCE * bool(passage.claim and passage.claim.kind == "preference")
        | TIMED * bool(period or (is_told and _TIME_WORD.search(text)))
    )
    speaker = speaker_term(passage.context) if passage.step >= 0 and passage.context else 0
    return flags, speaker, *(period[:2] if period else (math.nan, math.nan))
