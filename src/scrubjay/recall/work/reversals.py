"""Follows the best answer to a later turn that took it back. That turn seldom has the words of the question."""

import re

import numpy as np

from scrubjay.index.index import Index
from scrubjay.index.marks import MARKS
from scrubjay.index.rows import Ids, Kind, Mask
from scrubjay.index.terms import query_terms

# What was chosen, as in "we use Celery" or "sessions are stored in Redis".
_CHOICE = re.compile(
    r"\b(?:[Uu]s(?:e|es|ing)|[Cc]hose|[Pp]icked|(?:go|going|went) with|(?:stored|kept|runs?|lives?) (?:in|on)"
    r"|(?:[Ss]witched|[Mm]oved|[Mm]igrated) to|[Ss]et up) [`*]{0,2}([A-Za-z][\w.@/-]{1,40}\w)"
)
_TAKEN_BACK = (
    r"(?i)\b(?:replac(?:e|ed|ing)|drop(?:ped|ping)?|removed|ditched|no longer us\w+|stop(?:ped)? using|got rid of"
    r"|(?:switch|mov|migrat)\w* (?:\w+ ){{0,3}}(?:from|off)) [`*]{{0,2}}{0}[`*]{{0,2}}"
    r"(?: (?:with|by|for|to|and|because|in)\b|[.,;](?!\w)|$)"
    r"|(?<![\w./-]){0}[`*]{{0,2}} (?:is|was|has been) (?:now )?(?:removed|gone|dropped|replaced|no longer used)"
)
_NOT_DONE = MARKS["asks"] | MARKS["introduces"] | MARKS["guesses"]
# A word that more of the passages have is no name of one thing.
_COMMON, _FEW = 0.005, 20
_READ = 12


def reversal_of(index: Index, visible: Mask, best: Ids) -> int | None:
    """Return the latest passage of a later conversation that drops what one of these passages chose."""
    rows = index.rows
    for row, stored in zip(best.tolist(), index.catalog.stored(best.tolist()), strict=True):
        names = [name for name in dict.fromkeys(_CHOICE.findall(stored.text)) if _is_a_name(index, name)]
        if not names or rows["kind"][row] > Kind.COMMIT:
            continue
        later = visible & (rows["marks"] & MARKS["reverses"] > 0) & (rows["at"] > rows["at"][row])
        later &= (rows["kind"] <= Kind.COMMIT) & (rows["kind"] != Kind.PLAN) & (rows["source"] != rows["source"][row])
        match = index.keywords.match(query_terms(" ".join(names)))
        ids = np.concatenate(index.keywords.best(match, later, _READ)) if later.any() else best[:0]
        ids = ids[np.argsort(-rows["at"][ids], kind="stable")].tolist()
        taken_back = re.compile(_TAKEN_BACK.format(f"(?:{'|'.join(map(re.escape, names))})"), re.MULTILINE)
        for other, said in zip(ids, index.catalog.stored(ids), strict=True):
            if taken_back.search(said.text) and not rows["marks"][other] & _NOT_DONE:
                return int(other)
    return None


def _is_a_name(index: Index, word: str) -> bool:
    if not (terms := query_terms(word).content[:1]):
        return False
    return index.keywords.count(terms[0]) <= max(_FEW, _COMMON * index.rows.count)
