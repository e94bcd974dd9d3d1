"""The words with which people steer an agent, as against those that say what the work is about."""

import re

from scrubjay.index.terms import query_terms

# A prompt of only these asks for nothing, however many turns have said the same.
_PLEASANTRIES = frozenset(
    query_terms(
        """thanks thank thx ok okay yes yeah yep nope sure great good nice cool perfect awesome fine please hi hello hey
        bye morning evening night continue go ahead proceed done sounds looks lgtm right got much lot sorry wow well let
        try keep going now next stop wait see anyway quick question one thing hope today welcome
        谢谢 好的 继续 你好 ありがとう"""
    ).content
)
# A sentence of only these, such as "commit and push" or "All tests pass. Now lint:", holds no answer.
STEERING = frozenset(
    query_terms(
        """yes yeah ok okay sure please thanks great good perfect done continue go ahead let now next first change
        commit push create pr test lint check build run pass clean green fix verify everything look work summary
        noted"""
    ).content
)
# What is done on any branch, whatever it is for.
CHORES = [
    *STEERING,
    *query_terms(
        """review branch workspace address comment feedback open fail failure ci log attach implement plan follow merge
        rebase main draft update debug investigate issue pull github com https file code read mark help"""
    ).content,
]
_NO_SUBJECT = _PLEASANTRIES | STEERING
_PAPERWORK = query_terms("changelog changeset readme docs release version ticket description new").content
_GOODBYE = re.compile(
    r"(?i)\b(?:(?:good)?bye|good ?night|i'?m (?:off|out|done|leaving|heading)|(?:sign|logg)(?:ing)? off"
    r"|got(?:ta| to) (?:go|run)|call(?:ing)? it a (?:day|night)|(?:see|talk to) (?:you|ya)"
    r"|(?:all|enough|it|done|stop\w*) for (?:today|tonight|now|the day)"
    r"|have a (?:good|nice|great)|(?:stop|leave it|pause) (?:here|there))\b"
)
_GOODBYE_CHARS = 240
# A longer message is about something, whatever its words.
_STEERING_CHARS = 120


def topic_terms(text: str) -> list[int]:
    """Return a text's terms without its stop words and pleasantries."""
    return [term for term in query_terms(text).content if term not in _PLEASANTRIES]


def subject_terms(text: str) -> set[int]:
    """Return the terms that tell this piece of work from any other."""
    return set(query_terms(text).content) - _NO_SUBJECT


def is_a_chore(text: str) -> bool:
    """Return whether a request could be made of any work, as "review this branch" and "update the changelog" can."""
    return len(subject_terms(text[:_STEERING_CHARS]).difference(CHORES, _PAPERWORK)) < 2


def is_goodbye(text: str) -> bool:
    return len(text) <= _GOODBYE_CHARS and bool(_GOODBYE.search(text.replace("’", "'")))


def is_steering(text: str) -> bool:
    """Return whether a message only moves the work along, as "yes, commit it" does. One other word may be a typo."""
    return len(text) <= _STEERING_CHARS and len(subject_terms(text)) < 2
