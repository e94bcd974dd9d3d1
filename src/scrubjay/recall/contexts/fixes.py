"""Recall for a command that has just failed: how this project got past the same error before, or nothing."""

import re
import textwrap
import time
from collections import Counter
from dataclasses import replace
from itertools import islice

import xxhash

from scrubjay.domain.blocks import BlockResponse, KnownFixRequest
from scrubjay.domain.logs import error_lines
from scrubjay.domain.text import estimate_tokens
from scrubjay.index.marks import MARKS, marks_of
from scrubjay.index.rows import Mask
from scrubjay.index.space import Space
from scrubjay.index.steering import STEERING
from scrubjay.index.terms import query_terms
from scrubjay.index.turns import bare_command, error_text
from scrubjay.recall.contexts.excerpts import Excerpts, edits_item
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import FRAME, Item, Packed, Section, pack
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import select
from scrubjay.recall.work.recoveries import Recovery, command_likeness, recoveries, telling_terms
from scrubjay.recall.work.sentences import Sentence, sentences_of

_TITLE = "This error was got past before"
_TRIED, _MOST_SENTENCES = 6, 4
# How much a sentence's wording says that it is a diagnosis or a fix.
_WORDING = {"explains": 1.0, "fixes": 0.5, "negates": 0.4, "weighs": 0.3, "guesses": -0.5, "narrates": -0.3, "asks": -2}
_LEAST_WORTH = 1.2
# A statement with so many terms beyond the error's has found something out, whatever its wording.
_FINDING_TERMS = 5
# How much it counts that the error and the command are like the present ones, against how well the fix is told.
_ALIKE = 4
_COMMAND_CHARS = 120
_A_WAY = MARKS["explains"] | MARKS["fixes"] | MARKS["weighs"]
_PRESCRIBES = re.compile(r"(?i)\b(?:needs?|have to|must|requires?|use|means|missing|expects?|never|cannot)\b|n't")
_TELLS_THE_FIX = re.compile(r"(?i)\W*(?:I |the )?(?:fix(?:ed)?|(?:root )?cause|solution|problem was|issue was)\b")
# That an error was somebody else's then says nothing about it now.
_SHRUGS = re.compile(r"(?i)pre-?existing|unrelated|not (?:from|caused by|related to) (?:our|my|this|these)")
_IN_ANY_ERROR = STEERING | frozenset(query_terms("error failed exit code script file src").content)


def known_fix(asking: Asking, request: KnownFixRequest) -> BlockResponse:
    space, packed = asking.space, Packed()
    asking.shortfalls.deadline = time.monotonic() + request.timeout_ms / 1000
    await_index(space, asking.shortfalls)
    asking, memo = asking.beyond_its_context(compacted=False)
    error = error_text(request.output, error_lines(request.output))
    with space.lock:
        selection = select(space.index, asking.wanted)
        if selection.work is not None and asking.profile.recall:
            found = list(islice(recoveries(space.index, selection.work, error), _TRIED))
            # Each is named by its stored error, so that the same error in other words gets no second block.
            keys = space.index.rows["key"][[recovery.error for recovery in found]].tolist()
            names = [xxhash.xxh3_64_hexdigest(f"error {key}".encode())[:12] for key in keys]
            if not (memo and set(names) & set(memo.given)):
                items = _best_account(space, selection.allowed, found, error, request)
                packed = pack([Section(_TITLE, items)], request.budget_tokens)
            if memo and packed.block:
                space.store.conversations.add(memo, names + packed.digests)
    return BlockResponse(**asking.answer(packed))


def _best_account(
    space: Space, allowed: Mask, found: list[Recovery], error: str, request: KnownFixRequest
) -> list[Item]:
    """Return the items of the recovery that is told best: its diagnosis, its edits and the commands that helped."""
    about = telling_terms(error) - _IN_ANY_ERROR
    told = [(_telling(space, recovery, about), recovery) for recovery in found]
    # "It was edited until it passed" tells nothing, and neither does a command among edits.
    told = [(said, recovery) for said, recovery in told if said or (len(recovery.commands) and not len(recovery.edits))]
    if not told:
        return []

    helped = Counter(key for _, recovery in told for key in space.index.rows["key"][recovery.commands].tolist())

    def merit(said: list[tuple[float, Sentence]], recovery: Recovery) -> float:
        alike = recovery.likeness + command_likeness(recovery.failed, request.command)
        # A command that has helped several times is the habit of the project.
        habit = sum(helped[key] for key in space.index.rows["key"][recovery.commands].tolist())
        return _ALIKE * alike + min(habit, 3) + sum(worth for worth, _ in said[:2])

    said, recovery = max(told, key=lambda pair: merit(*pair))
    label = f"after `{textwrap.shorten(recovery.failed, _COMMAND_CHARS, placeholder='…')}` failed, this worked:"
    others = edits_item(space, recovery.edits)
    for item in items_of(space, recovery.commands):
        others.append(replace(item, label="ran:" if others else label, text=bare_command(item.text)))
    room = request.budget_tokens - estimate_tokens(
        "\n".join([FRAME, f"# {_TITLE}", *(item.line for item in others), ""])
    )
    excerpts = Excerpts(space, allowed, room, estimate_tokens, names_requests=False)
    for _, sentence in said[:_MOST_SENTENCES]:
        excerpts.add(sentence)
    return sorted([*excerpts.items(), *others], key=lambda item: space.index.rows["order"][item.row])


def _telling(space: Space, recovery: Recovery, about: frozenset[int]) -> list[tuple[float, Sentence]]:
    """Return the sentences that diagnose or fix the error, best first."""
    found: list[tuple[float, Sentence]] = []
    names_a_way, steps = bool(len(recovery.commands)), space.index.rows["step"]
    for sentence in sentences_of(space.index, recovery.replies):
        if _SHRUGS.search(sentence.text):
            return []
        marks, shared = marks_of(sentence.text), len(sentence.terms & about)
        new = len(sentence.terms - about - STEERING)
        # The next reply is about the error whatever its words, and so is a cause that is named before any edit.
        # Other replies have moved on, unless they speak of it.
        is_next = steps[sentence.row] <= steps[recovery.error] + 1
        is_cause = steps[sentence.row] < recovery.acted_at and bool(marks & MARKS["explains"]) and (shared or not found)
        is_summary = steps[sentence.row] > recovery.acted_at
        is_fix = is_summary and bool(_TELLS_THE_FIX.match(sentence.text) or (shared and marks & MARKS["explains"]))
        is_finding = is_next and new >= _FINDING_TERMS and not marks & MARKS["narrates"]
        is_way = bool(is_finding or marks & _A_WAY or _PRESCRIBES.search(sentence.text))
        worth = sum(weight for name, weight in _WORDING.items() if marks & MARKS[name])
        worth += 0.7 * (is_next or is_fix) + 0.4 * is_finding + 0.4 * min(shared, 3) + 0.04 * min(new, 10)
        is_about_it = is_next or is_cause or is_fix or (is_way and shared >= min(3, max(len(about), 1)))
        if is_about_it and worth >= _LEAST_WORTH and new >= 3:
            found.append((worth, sentence))
            names_a_way |= is_way
    # To say the error again in other words is no diagnosis.
    return sorted(found, key=lambda pair: -pair[0]) if names_a_way else []
