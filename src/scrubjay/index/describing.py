"""Works out what the index keeps of a new passage: its row of numbers, its terms and its text."""

import math
from array import array
from collections.abc import Sequence
from urllib.parse import quote

import numpy as np
import xxhash
from numpy.typing import NDArray

from scrubjay.domain.change import target_number
from scrubjay.domain.moments import seconds
from scrubjay.index.catalog import Stored, succession_fields
from scrubjay.index.passages import Passage
from scrubjay.index.reach import reach_flags, subject_of
from scrubjay.index.rows import ALIVE, CLAIM, CONTESTED, CONTINUES, EXTERNAL, PINNED, QUIET, ROW, Kind
from scrubjay.index.sources import Source
from scrubjay.index.terms import text_terms
from scrubjay.index.traits import traits

_BY_KEYWORD_ONLY = (Kind.CODE, Kind.EDIT, Kind.OUTPUT)


def _until(passage: Passage) -> float:
    if passage.claim and passage.claim.until and not passage.forgotten:
        return seconds(passage.claim.until)
    return -math.inf if passage.forgotten or (passage.claim and not passage.claim.is_current) else math.inf


def _text_hash(passage: Passage, context: str) -> int:
    """Name the text to embed. Code, paths and tool output are found by their words, and get no vector."""
    if passage.quiet or passage.kind in _BY_KEYWORD_ONLY:
        return 0
    return xxhash.xxh3_64_intdigest(f"{context}\0{passage.text}".encode()) or 1


def describe(
    source: Source, ids: list[int], new: Sequence[tuple[int, Passage]]
) -> tuple[NDArray[np.void], list[tuple[bytes, Stored]]]:
    records, contents, title, last_step = [], [], source.header.title, -1
    subject = subject_of(source) if any(passage.claim for _, passage in new) else None
    for row, (order, passage) in zip(ids, new, strict=True):
        context, claim = passage.context, passage.claim
        if source.episode is None and not (context == title or context.startswith(f"{title} > ")):
            context = f"{title} > {context}" if context else title
        content, stop = ([], []) if passage.quiet else text_terms(f"{context}\n{passage.keywords}\n{passage.text}")
        flags = ALIVE | QUIET * passage.quiet | CONTINUES * (passage.step == last_step >= 0)
        flags |= EXTERNAL * passage.external
        if claim and subject:
            flags |= reach_flags(claim, subject, title)
            flags |= CLAIM | PINNED * (claim.pinned == "true") | CONTESTED * (claim.status == "contested")
        last_step, (more_flags, *other_traits) = passage.step, traits(passage)
        records.append(
            (
                row,
                source.id,
                order,
                passage.first_line,
                passage.last_line,
                passage.step,
                seconds(passage.at) if passage.at else math.nan,
                _until(passage),
                passage.offset,
                target_number(claim.id) if claim else 0,
                passage.key,
                _text_hash(passage, context),
                len(content),
                len(content) + len(stop),
                flags | more_flags,
                *other_traits,
                passage.step_hash,
                passage.kind,
                passage.turn,
                passage.marks,
            )
        )
        stored = Stored(
            context,
            claim.id if claim else None,
            " ".join(map(quote, claim.src)) if claim else None,
            passage.role,
            passage.at,
            passage.text,
            *succession_fields(claim),
        )
        contents.append((array("I", content + stop).tobytes(), stored))
    return np.array(records, ROW), contents
