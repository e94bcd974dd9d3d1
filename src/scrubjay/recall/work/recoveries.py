"""Finds the times that an error was met before, and what was said and done then until it stopped."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scrubjay.domain.coding import command_line, tool_call
from scrubjay.domain.logs import error_lines
from scrubjay.index.index import Index
from scrubjay.index.rows import NO_IDS, Ids, Kind, Mask
from scrubjay.index.terms import text_terms
from scrubjay.index.turns import bare_command, error_text

# Two errors are the same if each has this share of the other's telling words.
SAME_ERROR, _SAME_OUTPUT = 0.7, 0.9
# So many of the latest errors are compared by their terms, and so many of those by their text.
_MOST_ERRORS, _READ = 5000, 24
_LEAST_TERMS = 3
# A fix is looked for in so many passages after the error.
_REACH = 60
# One of the next few commands is a variant of the failed one if they have this share of their words in common.
_VARIANTS, _SAME_COMMAND, _NEXT_COMMAND = 3, 0.55, 0.25
# What differs from one run to the next: folders, places in files, times, ids and hashes.
_INCIDENTAL = re.compile(
    r"(?<![\w./@~-])[\w./@~-]+\.\w+(?=:\d)|(?<![\w./@~-])(?:[\w.@~-]*/){2,}|\b(?=[a-f]*\d)[\da-f]{6,}\b|(?<![A-Za-z\d])\d[\d.]*(?:m?s\b)?"
)
_HELPERS = 2
# A path that a command is to work on.
_TARGET = re.compile(r"(?<!cd)(?<!&&) ([\w.]+/[\w./-]*)")
_ONLY_ASKS = re.compile(r" (?:--help|-h|--version|--dry-run)(?![\w-])")


class Recovery(NamedTuple):
    """Rows of one time that an error was got past."""

    error: int
    likeness: float
    # The command that failed, or "" if the user ran it.
    failed: str
    # From the error to the command that then worked, with the reply that sums it up.
    replies: Ids
    edits: Ids
    # What worked in the failed command's place, or was run before it worked.
    commands: Ids
    # The step of the first edit or of the command that worked, before which replies diagnose.
    acted_at: float


def telling_terms(error: str) -> frozenset[int]:
    return frozenset(text_terms(_INCIDENTAL.sub(" ", error)).content)


def _likenesses(index: Index, errors: Ids, wanted: frozenset[int]) -> dict[int, float]:
    """Return the stored errors that are most like this one. A word that most errors have counts for little."""
    rows = index.rows

    def rarities(terms: frozenset[int]) -> tuple[Mask, dict[int, float]]:
        listed = np.array(sorted(terms), np.uint32)
        has = rows.frequencies(errors, listed, stop_words=False) > 0
        return has, dict(zip(listed.tolist(), np.log((len(errors) + 4) / (has.sum(axis=0) + 1)).tolist(), strict=True))

    has, rarity = rarities(wanted)
    covered = has @ np.array(list(rarity.values())) / sum(rarity.values())
    best = np.lexsort((-rows["at"][errors], rows["content_terms"][errors], -covered))[:_READ]
    ids = errors[best[covered[best] >= SAME_ERROR]].tolist()
    texts = (error_text(stored.text, error_lines(stored.text)) for stored in index.catalog.stored(ids))
    others = dict(zip(ids, map(telling_terms, texts), strict=True))
    rarity = rarities(wanted.union(*others.values()))[1]

    def weight(terms: frozenset[int]) -> float:
        return sum(map(rarity.__getitem__, terms))

    return {row: weight(wanted & terms) / max(weight(wanted), weight(terms)) for row, terms in others.items()}


def recoveries(index: Index, visible: Mask, error: str) -> Iterator[Recovery]:
    """Yield the times that this error was got past, the most alike first and then the latest."""
    rows, wanted = index.rows, telling_terms(error)
    errors = np.flatnonzero(visible & ((rows["kind"] == Kind.ERROR) | (rows["kind"] == Kind.PASTED)))
    if len(wanted) < _LEAST_TERMS or not len(errors):
        return
    errors = errors[np.argsort(rows["at"][errors])[-_MOST_ERRORS:]]
    # An output that states no error may be a listing or a report, and those resemble each other.
    least = SAME_ERROR if error_lines(error) else _SAME_OUTPUT
    alike = {row: likeness for row, likeness in _likenesses(index, errors, wanted).items() if likeness >= least}
    for row in sorted(alike, key=lambda row: (-round(alike[row], 1), -rows["at"][row])):
        after = rows.members(int(rows["source"][row]))[rows["order"][row] + 1 :][:_REACH]
        after = after[visible[after] & (rows["step"][after] != rows["step"][row])]
        recurs = np.isin(after, list(alike)) | (rows["key"][after] == rows["key"][row])
        if recovery := _recovery(index, row, alike[row], after, recurs):
            yield recovery


def command_likeness(first: str, second: str) -> float:
    """Return the share of their words that two commands have in common."""
    ours, theirs = (telling_terms(bare_command(command)) for command in (first, second))
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _is_the_same(failed: str, command: str) -> bool:
    """Return whether two commands differ at most in what comes before them, such as a wrapper or a `cd`."""
    ours, theirs = (
        {part.strip() for part in text.split("&&") if not part.startswith("cd ")} for text in (failed, command)
    )
    return bool(failed) and (failed.endswith(f" {command}") or command.endswith(failed) or ours <= theirs)


def _is_a_variant(failed: str, command: str, is_next: bool) -> bool:
    runs_other_tests = "test" in failed and set(_TARGET.findall(command)) - set(_TARGET.findall(failed))
    if runs_other_tests or (failed != command and failed.startswith(command)):
        # To do something else, or less, as `build` does for `build:prod`, is to give up on the error.
        return False
    same_program = failed.replace(" run ", " ").split()[:2] == command.replace(" run ", " ").split()[:2]
    return command_likeness(failed, command) >= (_NEXT_COMMAND if is_next and same_program else _SAME_COMMAND)


def _recovery(index: Index, error: int, likeness: float, after: Ids, recurs: Mask) -> Recovery | None:
    """What was tried before the error came back was no fix, so only its last time counts."""
    rows = index.rows
    kinds, steps = rows["kind"][after], rows["step"][after]
    is_reply, is_edit = kinds == Kind.REPLY, kinds == Kind.EDIT
    if rows["kind"][error] == Kind.PASTED:
        # The user ran it, so all that shows is that they did not paste it again.
        in_turn = rows["turn"][after] == rows["turn"][error]
        edits = after[in_turn & is_edit]
        told = Recovery(
            error, likeness, "", after[in_turn & is_reply], edits, NO_IDS, min(rows["step"][edits], default=math.inf)
        )
        return None if recurs.any() else told
    found = index.step(index.sources.by_id[int(rows["source"][error])], int(rows["step"][error]))
    failed = bare_command(command_line(tool_call(found[1].get("action"))[1])) if found else ""
    runs = np.flatnonzero((kinds == Kind.COMMAND) | (kinds == Kind.COMMIT))
    texts = [bare_command(stored.text) for stored in index.catalog.stored(after[runs].tolist())]
    for number, (place, command) in enumerate(zip(runs.tolist(), texts, strict=True)):
        is_again = "git commit" in failed if kinds[place] == Kind.COMMIT else _is_the_same(failed, command)
        # One link of a chain of commands may pass where the next still fails.
        is_link = command in map(str.strip, failed.split("&&")) and not failed.startswith("cd ")
        if _ONLY_ASKS.search(command):
            continue
        is_variant = not is_link and number < _VARIANTS and not is_edit[:place].any() and kinds[place] == Kind.COMMAND
        if not (is_again or (is_variant and _is_a_variant(failed, command, number == 0))):
            continue
        if recurs[:place].any():
            return None
        # Another error in between shows that this one was over by then, and what followed was about that one.
        end = next(iter(np.flatnonzero(kinds[:place] == Kind.ERROR).tolist()), place)
        edits, replies = after[:end][is_edit[:end]], after[:end][is_reply[:end]]
        if end == place:
            closing = steps == next(iter(steps[place:][is_reply[place:]]), -1)
            replies = np.concatenate([replies, after[is_reply & closing]])
        # What helped is the variant, or the one or two other commands that came before the same one worked.
        helped = (
            runs[number : number + 1]
            if is_variant and command != failed
            else runs[:number][: _HELPERS * (number <= _HELPERS)]
        )
        helped = helped[kinds[helped] == Kind.COMMAND]
        return Recovery(
            error, likeness, failed, replies, edits, after[helped], min([steps[place], *rows["step"][edits]])
        )
    return None
