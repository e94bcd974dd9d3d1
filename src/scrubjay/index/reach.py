"""Decides how far a claim may go unasked, from what it says, whom it is about and who stated it."""

from enum import Enum, auto

from scrubjay.domain import personal_words as words
from scrubjay.domain.claim import Claim
from scrubjay.domain.text import name_key
from scrubjay.domain.writes import DEFAULT_SUBJECT
from scrubjay.index.rows import BOUNDARY, EVERYWHERE, PERSONAL
from scrubjay.index.sources import Source

_THE_USER = ("user", "the-user", "me", "myself", "about-me", "identity")
_MOST_WORDS_IN_A_NAME = 3


class Subject(Enum):
    """Whom or what a page is about."""

    USER = auto()
    PERSON = auto()
    # It is titled like a name, and nothing says whose.
    NAME = auto()
    PRIVATE_LIFE = auto()
    THING = auto()


def subject_of(page: Source) -> Subject:
    header, title = page.header, page.header.title
    is_personal, is_in_core = header.labels.project is None, page.path.casefold().startswith("core/")
    name = name_key(page.slug.partition("@")[0])
    # In a project, "identity" is more likely a part of the program.
    if name in _THE_USER and (name != "identity" or is_in_core):
        return Subject.USER
    if header.type == "person" or "people" in page.path.casefold().split("/")[:-1] or "person" in header.tags:
        return Subject.PERSON
    if words.speaks_of_private_life(title):
        return Subject.PRIVATE_LIFE
    if header.type not in ("", "note", "entity") or is_in_core or title == DEFAULT_SUBJECT:
        return Subject.THING
    parts = title.split()
    if words.speaks_of_people(title) or any(map(words.is_given_name, parts[:1])):
        return Subject.PERSON
    is_like_a_name = len(parts) <= _MOST_WORDS_IN_A_NAME and title.istitle() and not words.speaks_of_work(title)
    return Subject.NAME if is_personal and is_like_a_name else Subject.THING


def reach_flags(claim: Claim, subject: Subject, title: str) -> int:
    """Return BOUNDARY, PERSONAL and EVERYWHERE, as far as they hold for a claim on a page with this subject."""
    text, is_marked = claim.text, claim.everywhere == "true"
    is_boundary, is_of_work = words.sets_a_boundary(text), words.speaks_of_work(text)
    is_preference = claim.kind == "preference" or words.states_a_preference(text)
    if subject is Subject.NAME:
        is_personal = not (is_marked or f"the {title}".casefold() in text.casefold())
    elif subject is Subject.USER or words.speaks_of_the_user(text):
        is_personal = not (is_marked or is_boundary or is_preference or is_of_work)
    else:
        is_personal = False
    if (
        is_personal
        or subject in (Subject.PERSON, Subject.PRIVATE_LIFE)
        or words.speaks_of_people(text)
        or words.speaks_of_private_life(text)
    ):
        return PERSONAL | BOUNDARY * is_boundary
    # What an agent picked up in a personal chat may be about anything, so it must show that it is about work.
    is_for_all = is_marked or claim.by == "user" or is_boundary or (is_preference and is_of_work)
    return EVERYWHERE * is_for_all | BOUNDARY * is_boundary
