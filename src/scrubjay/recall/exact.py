"""Search for a substring of a passage or a path, in any letter case."""

import re
import unicodedata

import numpy as np

from scrubjay.domain.errors import Invalid
from scrubjay.index.index import Index
from scrubjay.index.rows import QUIET, Mask
from scrubjay.recall.rank import Ranking

# SQLite refuses patterns of over 50,000 bytes, and a letter can take 14 of them.
_MOST_CHARS = 3000


def _spellings(query: str) -> set[str]:
    return {query, unicodedata.normalize("NFC", query), unicodedata.normalize("NFD", query), query.replace("\xa0", " ")}


def find_exact(index: Index, allowed: Mask, query: str) -> Ranking:
    """Matches in the text come first, then those in the path; pages before episodes; then the newest."""
    if len(query) > _MOST_CHARS:
        raise Invalid("query_too_long", f"An exact search takes at most {_MOST_CHARS} characters.")
    rows, query = index.rows, query.replace("\r\n", "\n").replace("\0", " ")
    scores = np.zeros(rows.size, np.float32)
    in_path = exact_pattern(query).search
    for source in index.sources:
        if in_path(source.path):
            members = rows.members(source.id)
            members = members[allowed[members]]
            scores[members[np.argsort(rows["flags"][members] & QUIET, kind="stable")[:1]]] = 0.5
    scores[[row for spelling in _spellings(query) for row in index.catalog.containing(spelling)]] = 1
    ids = np.flatnonzero(allowed & (scores > 0))
    sources = rows["source"][ids]
    ids = ids[np.lexsort((rows["order"][ids], -index.sources["date"][sources], rows["step"][ids] >= 0, -scores[ids]))]
    return Ranking(ids, scores[ids], {"exact": scores}, ids, scores[ids])


def exact_pattern(query: str) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, _spellings(query))), re.IGNORECASE)
