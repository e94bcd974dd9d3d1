"""What a query says besides its topic: whose words it wants, and from when."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from scrubjay.domain.periods import Period, periods
from scrubjay.index.rows import Mask, Rows
from scrubjay.index.terms import Terms, matches, query_terms

_ASKS_WHEN = re.compile(
    r"(?i)\b(when|how long|(what|which) (date|day|week|month|year|time)|how many (days|weeks|months|years))\b"
    r"|什么时候|いつ"
)
_AGENTS = r"the (assistant|agent|ai|model|bot)|claude|codex|chatgpt|gpt|gemini|copilot|opencode|openclaw|hermes"
# "you" before a past tense, but not in "can you speed up" or "do you need".
_ASKS_THE_ASSISTANT = re.compile(
    r"(?i)\b(you('ve|'d| have| had)? (\w+ly |once |just )?(\w+[^e\W]ed|agreed|said|told|gave|wrote|made|ran|came up)"
    r"(?<!embed)(?<!shred)|did you|your (answer|suggestion|recommendation|advice)|remind me|(did|have) we"
    rf"|the (assistant|agent)|(did|has|had) ({_AGENTS})|({_AGENTS}) (\w+[^e\W]ed|said|told|gave|wrote|made|ran)"
    rf"|({_AGENTS})['’]s (answer|suggestion|recommendation|advice))\b"
)
# These label a turn, and are ordinary words in a question.
_NOT_NAMES = frozenset(query_terms("user assistant system agent bot human tool model").content)
_MOST_PERIODS = 4


@dataclass(frozen=True)
class Cues:
    # The query without its speakers' names, which would otherwise draw in every turn that greets them.
    topic: str
    terms: Terms
    speakers: list[int]
    periods: list[Period]
    asked_at: datetime
    asks_when: bool
    asks_the_assistant: bool


def may_name_a_speaker(rows: Rows, terms: Terms) -> list[int]:
    return [term for term in terms.content if term in rows.speakers and term not in _NOT_NAMES]


def read_cues(query: str, terms: Terms, asked_at: datetime, rows: Rows, allowed: Mask) -> Cues:
    speakers = [term for term in may_name_a_speaker(rows, terms) if np.any(allowed & (rows["speaker"] == term))]
    topic = query
    if speakers and len(speakers) < len(terms.content):
        for start, end in reversed(matches(query, speakers)):
            topic = topic[:start] + topic[end:].lstrip()
    return Cues(
        topic,
        terms,
        speakers,
        list(periods(query, asked_at))[:_MOST_PERIODS],
        asked_at,
        bool(_ASKS_WHEN.search(query)),
        bool(_ASKS_THE_ASSISTANT.search(query)),
    )
