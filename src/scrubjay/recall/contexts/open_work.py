"""Which earlier work still waits, now that other conversations have come after it."""

from dataclasses import replace

from scrubjay.domain.routines import still_failing
from scrubjay.index.cards import Card
from scrubjay.recall.contexts.card_items import Work

TRUNKS = ("", "main", "master", "trunk", "develop")
# Work on another branch that has lain so long, while other work went on, is no longer waiting.
_OPEN_SECONDS = 14 * 86_400
# Anything less than a to-do or a failed check waits through so many other pieces of work.
_OUTLASTS = 3
# A conversation with fewer tool calls, and no check or to-do, only touched a file.
_TAKES_OVER_CALLS = 6


def implements(later: Card, earlier: Card) -> bool:
    """Hosts begin a new conversation to carry out a plan."""
    return bool(later.planned) and (later.planned == earlier.planned or later.planned in earlier.last.outcome)


def _after(earlier: Card, later: Card) -> Card:
    """Return a card without the open items that a later conversation has made stale."""
    is_same_branch = later.branch == earlier.branch or not (later.branch and earlier.branch)
    shared = len(set(later.files) & set(earlier.files))
    is_same_work = shared > 0 and 2 * shared >= min(len(later.files), len(earlier.files))
    is_weighty = later.calls >= _TAKES_OVER_CALLS or later.routines or later.failing or later.todos
    is_own_branch = is_same_branch and earlier.branch not in TRUNKS
    failing = earlier.failing
    for command, purpose in (later.routines | later.failing).items() if failing and is_same_branch else ():
        failing = still_failing(failing, purpose, command)
    if (
        implements(later, earlier)
        or (is_weighty and is_same_branch and is_same_work)
        or (is_own_branch and not earlier.files)
    ):
        return replace(earlier, failing=failing, todos={}, left=[], question="", cut_off="")
    # A remark in a report may outlast other work on a trunk. A question or a broken-off turn does not.
    left = [] if is_weighty and (is_own_branch or is_same_work) else earlier.left
    if is_same_branch or is_same_work:
        return replace(earlier, failing=failing, left=left, question="", cut_off="")
    return earlier


def still_waiting(works: list[Work], branch: str | None) -> list[Work]:
    """Return those of these, the latest first, that are neither taken over nor left behind, with what is still open."""
    waiting = []
    for place, (source, card) in enumerate(works):
        for later in reversed(works[:place]):
            if card.is_unfinished:
                card = _after(card, later.card)
        if not place or card.branch == branch not in TRUNKS:
            waits = card.is_unfinished
        elif card.todos or card.failing:
            waits = works[0].source.worked_until - source.worked_until < _OPEN_SECONDS
        else:
            # People often answer a closing offer by doing the thing themselves.
            waits = place <= _OUTLASTS and bool(card.left or card.cut_off)
        if waits:
            waiting.append(Work(source, card))
    return waiting
