"""Finds the claims that took a claim's place. It reads what was recorded, and never goes by likeness or time alone."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from scrubjay.index.index import Index


def successors(index: Index, row: int) -> Iterator[int]:
    """Yield the rows of the claims that replaced this one, then of those that replaced them, forgotten ones too."""
    seen, waiting = {row}, deque([row])
    # One look-up gives all of a key's later values, so these rows need none of their own.
    found_by_key: set[int] = set()
    while waiting:
        old = waiting.popleft()
        (claim,) = index.catalog.stored([old])
        if index.rows["until"][old] == np.inf or not claim.claim_id:
            continue
        found = _with_id(index, old, claim.superseded_by)
        found += _on_page(index, old, index.catalog.superseding(claim.claim_id))
        if old not in found_by_key:
            values = _later_values(index, old, claim.claim_key) if claim.claim_key else []
            found_by_key.update(values)
            found = found + values or _with_id(index, old, _journaled(index, claim.claim_id))
        for successor in found:
            if successor not in seen:
                seen.add(successor)
                waiting.append(successor)
                yield successor


def _later_values(index: Index, row: int, key: str) -> list[int]:
    """Return the page's claims with this key that begin once the claim has ended, oldest first."""
    starts, end = index.rows["at"], index.rows["until"][row]
    if end == -np.inf:
        # The rows do not say when a forgotten claim ended.
        end = starts[row]
    values = _on_page(index, row, index.catalog.with_claim_key(key))
    return sorted((other for other in values if other != row and starts[other] >= end), key=starts.item)


def _journaled(index: Index, claim_id: str) -> str | None:
    """Return the successor's id from the journal, which is the only record of merges made before `superseded_by`."""
    events = index.store.records.events_of(claim_id)
    named = [event.detail.get("by") for event in events if event.event == "superseded" and event.state == "done"]
    return named[-1] if named else None


def _with_id(index: Index, row: int, claim_id: str | None) -> list[int]:
    """Return a claim's copies on the page of `row`, or else anywhere: a merge may go to a more restricted page."""
    copies = index.catalog.with_claim_id(claim_id) if claim_id else []
    return _on_page(index, row, copies) or copies


def _on_page(index: Index, row: int, others: list[int]) -> list[int]:
    pages = index.rows["source"]
    return [other for other in others if pages[other] == pages[row]]
